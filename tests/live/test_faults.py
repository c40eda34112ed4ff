import sys
from pathlib import Path

import pytest

from scripts.servers import Cluster, Redis
from tests.live.faults.schedule import WEIGHTS, Faults, schedule
from tests.live.rig import Installation

BROKEN = (sys.executable, str(Path(__file__).parent / "faults" / "broken.py"))


def test_no_fault_loses_or_doubles_anything(local_servers, tmp_path):
    with (
        local_servers(),
        Cluster(tmp_path / "kafka") as kafka,
        Redis(tmp_path / "redis") as redis,
        Installation(kafka.address, redis.url, tmp_path) as live,
    ):
        result = Faults(live, 1, kafka, redis).run(schedule(1, len(WEIGHTS)))
    assert result.problems == []
    assert all(result.checked.values()), result.checked
    assert result.traffic["aborted transaction"] and result.traffic["huge"]


@pytest.mark.parametrize(("safeguard", "fault"), [("fencing", "freeze"), ("transactions", "kill_in_commit")])
def test_the_verifier_catches_a_worker_without(live, safeguard, fault):
    problems = Faults(live, 1, command=(*BROKEN, safeguard)).run([fault] * 3).problems
    doubled = [problem for problem in problems if "doubled" in problem and ": 0 doubled" not in problem]
    assert doubled, problems
