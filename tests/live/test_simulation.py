import asyncio
from collections import Counter

import pytest

from restock.engine.shard import Engine
from restock.runtime import stored
from restock.runtime.commit import Committer
from tests.live.simulation import memory
from tests.live.simulation.schedule import Schedule

SEEDS = range(200)


def test_no_schedule_loses_or_doubles_anything():
    seen = Counter()
    for seed in SEEDS:
        schedule = Schedule(seed)
        assert schedule.run() == [], f"seed {seed}"
        seen += schedule.seen
    assert min(seen[name] for name in ("order", "void", "relearn", "failure after a commit")) > len(SEEDS) / 5


def test_a_runner_that_is_cancelled_just_as_its_log_fails_does_not_take_its_shard_back():
    async def story(world):
        await world.start()
        await asyncio.sleep(1)
        (task,) = world.tasks

        def fail_once(step):
            world.log.fault = lambda step: None
            task.cancel()
            raise OSError(step)

        world.log.fault = fail_once
        await asyncio.sleep(10)
        return task.cancelled()

    assert memory.World().run(story)


def without_fencing(patch):
    patch.setattr(memory._Ownership, "is_fenced", lambda _: False)


def without_a_journal(patch):
    records = stored.journal_records
    patch.setattr(stored, "journal_records", lambda _, progress: records({}, progress))


def without_forwarding(patch):
    decisions = Committer._decisions

    def forgetful(self, partition, done):
        done.forwards = [(home, record) for home, record in done.forwards if home == partition]
        return decisions(self, partition, done)

    patch.setattr(Committer, "_decisions", forgetful)


def without_orders_after_relearning(patch):
    patch.setattr(Engine, "carry_over", lambda engine, *_: setattr(engine.late, "pending", True))


@pytest.mark.parametrize(
    "breaking", [without_fencing, without_a_journal, without_forwarding, without_orders_after_relearning]
)
def test_the_simulation_catches_a_runner(breaking, monkeypatch):
    breaking(monkeypatch)
    assert any(Schedule(seed).run() for seed in SEEDS)
