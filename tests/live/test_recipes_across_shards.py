"""A parent's sale reaches each component once, whichever shard has it. Real runners, on a log in memory."""

import asyncio
from datetime import timedelta

import pytest

from restock.engine.calendar import to_datetime
from restock.files.history import read_history
from restock.files.sources import Sources
from restock.runtime import publishing
from restock.runtime.rebuild import rebuild
from restock.runtime.records import partition_of
from tests.live.rig import count, sale
from tests.live.simulation.memory import START, World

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


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_plan_reaches_each_component_through_a_crash_and_a_rebuild_until_it_is_voided(partitions):
    async def story(world):
        await sell(world, 20)
        usual = of_parts(await world.settle(), "daily_demand")
        doubled = pytest.approx([2 * each for each in usual], rel=0.1)
        world.send(
            {"type": "plan", "id": "p", "sku": "kit", "uplift": 2, "start": world.time(), "end": world.time(-60)}
        )
        assert of_parts(await world.settle(), "daily_demand") == doubled
        await world.kill()
        await rebuild(world.log, world.settings, 3, print)
        assert of_parts(await world.settle(), "daily_demand") == doubled
        await world.kill()
        world.send({"type": "void", "of": "plan", "sku": "kit", "id": "p"})
        assert of_parts(await world.settle(), "daily_demand") == pytest.approx(usual, rel=0.1)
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


def test_a_published_history_teaches_components_the_same_on_any_number_of_shards(tmp_path):
    days = [to_datetime(START).date() - timedelta(ago) for ago in range(60, 0, -1)]
    uses = [f"{each['sku']},{part},{units}" for each in RECIPES for part, units in each["components"].items()]
    files = {
        "sales": ["date,sku,quantity", *(f"{day},kit,{8 + day.day % 5}" for day in days)],
        "stock": ["sku,on_hand", *(f"{part},30" for part in PARTS)],
        "recipes": ["sku,component,quantity", *uses],
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines))

    async def story(world):
        sources = Sources([tmp_path / "sales"], tmp_path / "stock", recipes=tmp_path / "recipes")
        for _ in range(2):
            plan = await publishing.fit(read_history(sources, world.settings, now=world.log.now), world.log)
            await publishing.send(plan, world.log, lambda _: None)
            points = await world.settle()
        assert (of_parts(points, "on_hand"), world.read("rejected")) == ([30] * 6, [])
        assert sorted(each["sku"] for each in world.read("reorders")) == PARTS
        return of_parts(points, "daily_demand")

    assert World(3).run(story) == pytest.approx(World(1).run(story), rel=0.05)


def test_transfers_come_through_a_rebuild_and_a_relearning():
    def transfer(id, quantity, **fields):
        return {"type": "transfer", "id": id, "source": "dc", "sku": "A", "quantity": quantity, **fields}

    async def story(world):
        world.send({"type": "item", "sku": "A", "source": "dc"}, count("A", 500, location="dc"), count("A", 300))
        for day in range(20):
            world.wait(1)
            world.send(sale("A", str(day), 10, time=world.time()))
        world.send(transfer("gone", 40), transfer("picked", 60, shipped=False))
        await world.settle()
        await world.kill()
        await rebuild(world.log, world.settings, 2, print)
        await world.settle()
        world.send(sale("A", "late", 5, location="dc", time=world.time(15)))
        await world.settle()
        world.send(transfer("gone", 40), transfer("too many", 400, shipped=False), transfer("picked", 60))
        points = await world.settle()
        assert (points["dc", "A"]["on_hand"], points["main", "A"]["on_order"]) == (395, 100)
        assert [each["cause"] for each in world.read("rejected")] == [
            "dc has only 395 that are neither promised nor expired"
        ]

    World().run(story)
