"""The long fault run: python -m tests.live.faults [--faults N] [--seed N]. A failed run keeps its logs."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from scripts.servers import Cluster, Redis
from tests.live.faults.schedule import WEIGHTS, Faults, schedule
from tests.live.rig import Installation


def announce(fault, _):
    print(time.strftime("%H:%M:%S"), fault, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=WEIGHTS, help="These faults, in this order.")
    parser.add_argument("--keep", action="store_true", help="Keep the logs of a run that passes, too.")
    options = parser.parse_args()
    faults = options.only or schedule(options.seed, options.faults)
    folder = Path(tempfile.mkdtemp(prefix="restock-faults-"))
    print(f"Logs are in {folder}")
    with (
        Cluster(folder / "kafka") as kafka,
        Redis(folder / "redis") as redis,
        Installation(kafka.address, redis.url, folder) as live,
    ):
        result = Faults(live, options.seed, kafka, redis).run(faults, announce)
    for title, counts in (("Faults", result.faults), ("Input", result.traffic), ("Checked", result.checked)):
        print(f"{title}: {', '.join(f'{count:,} {name}' for name, count in sorted(counts.items()))}")
    for fault, seconds in result.stalls.items():
        print(f"After {fault}, every shard was moving again in {', '.join(map(str, seconds))} s")
    if result.problems:
        raise SystemExit("\n".join(result.problems))
    print("Nothing was lost or doubled.")
    if not options.keep:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
