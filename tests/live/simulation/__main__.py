"""The long simulation: python -m tests.live.simulation [FIRST_SEED STOP_SEED]."""

import logging
import sys
from collections import Counter

from tests.live.simulation.schedule import Schedule

logging.disable(logging.ERROR)
seeds, seen, failed = range(*map(int, sys.argv[1:] or [10_000])), Counter(), 0
for seed in seeds:
    if problems := (schedule := Schedule(seed)).run():
        failed += 1
        print(f"Seed {seed}: {'; '.join(problems)}", flush=True)
    seen += schedule.seen
met = ", ".join(f"{times:,} {name}" for name, times in sorted(seen.items()))
print(f"{len(seeds):,} schedules, {failed:,} failed. Met: {met}")
sys.exit(bool(failed))
