"""A parent's sale reaches each component once, whichever shard has it. Real runners, on a log in memory."""

import asyncio

import pytest

from restock.runtime.rebuild import rebuild
from restock.runtime.records import partition_of
from tests.live.rig import count, sale
from tests.live.simulation.memory import World

PARTS = [f"part {number}" for number in range(6)]
RECIPES = [
    {"type": "recipe", "sku": "kit", "components": {"half": 2, PARTS[0]: 1}},
    {"type": "recipe", "sku": "half", "components": dict.fromkeys(PARTS[1:], 0.5)},
]


async def sell(world, days, disturb=False):
    world.send(*RECIPES, *(count(part, 1000) for part in PARTS))
    await world.settle()
    for day in range(days):
        world.wait(1)
        world.send(*[sale("kit", str(day), 10, time=world.time())] * 2)
        if disturb:
            await asyncio.sleep(0.03 * day)
            await world.kill()
        await world.settle()
    world.wait(1)
    world.send(*(sale(part, "nothing", 0) for part in PARTS))


def of_parts(points, field):
    return [points["main", part][field] for part in PARTS]


@pytest.mark.parametrize("partitions", [1, 3])
def test_repeats_crashes_late_sales_and_voids_leave_each_component_right(partitions):
    assert len({partition_of(sku, 3) for sku in ("kit", "half", *PARTS)}) == 3

    async def story(world):
        await sell(world, 20, disturb=True)
        points = await world.settle()
        assert of_parts(points, "on_hand") == [800] * 6
        assert of_parts(points, "daily_demand") == pytest.approx([10] * 6, rel=0.15)

        world.send({"type": "void", "of": "sale", "sku": "kit", "id": "19"})
        world.send(sale("kit", "late", 3, time=world.time(15)), sale("kit", "2", 10, time=world.time(18)))
        assert of_parts(await world.settle(), "on_hand") == [807] * 6
        assert world.read("rejected") == []

    World(partitions).run(story)


def test_a_cycle_over_several_shards_is_refused():
    async def story(world):
        await sell(world, 1)
        world.send(*({"type": "recipe", "sku": part, "components": {"kit": 1}} for part in PARTS))
        await world.settle()
        world.send(sale("kit", "after", 10))
        assert of_parts(await world.settle(), "on_hand") == [980] * 6
        assert all("form a cycle" in each["cause"] for each in world.read("rejected")) and world.read("rejected")

    World(3).run(story)


def test_components_keep_their_history_when_partitions_are_added():
    async def story(world):
        await sell(world, 20)
        before = await world.settle()
        await world.kill()
        await rebuild(world.log, world.settings, 3, print)
        await world.settle()
        world.send(sale("kit", "after", 10))
        after = await world.settle()
        assert of_parts(after, "on_hand") == [790] * 6
        assert of_parts(after, "daily_demand") == pytest.approx(of_parts(before, "daily_demand"), rel=0.1)

    World().run(story)
