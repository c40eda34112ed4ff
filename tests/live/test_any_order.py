"""Whatever order things happen in, the result is the same. Real runners, on a log in memory."""

import asyncio
from datetime import timedelta
from unittest.mock import Mock

import numpy as np
import pytest

from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.engine.calendar import to_datetime
from restock.files.history import read_history
from restock.files.sources import Sources
from restock.runtime import publishing
from restock.runtime.rebuild import rebuild
from restock.runtime.records import Place, partition_of
from restock.runtime.timeline import Timeline
from tests.live.rig import count, sale
from tests.live.simulation.memory import START, World

SKUS = [f"sku {number}" for number in range(8)]
TODAY = to_datetime(START).date()
SOLD = np.random.default_rng(1).poisson(9, (len(SKUS), 100)) + 1
"""By SKU, and how many days ago."""


def daily(first, last, skus=SKUS):
    """Rows from `first` to `last` days ago."""
    days = range(first, last - 1, -1)
    return [f"{TODAY - timedelta(ago)},{sku},{SOLD[SKUS.index(sku), ago]}" for ago in days for sku in skus]


@pytest.fixture
def publish(tmp_path):
    async def publish(world, rows, stock=None, orders=None, **options):
        (sales := tmp_path / "sales.csv").write_text("\n".join(["date,sku,quantity", *rows]))
        for name, header, lines in (("stock", "sku,on_hand", stock), ("open_orders", "sku,quantity,po", orders)):
            if lines:
                options[name] = tmp_path / f"{name}.csv"
                options[name].write_text("\n".join([header, *lines]))
        history = read_history(Sources([sales], **options), world.settings, now=world.log.now)
        await publishing.send(plan := await publishing.fit(history, world.log), world.log, lambda _: None)
        await world.settle()
        await publishing.follow_up(plan, world.log)
        return plan

    return publish


def figures(points):
    return {key: {name: value for name, value in point.items() if name != "as_of"} for key, point in points.items()}


def demand(points):
    return {sku: point["daily_demand"] for (_, sku), point in points.items()}


def trade(world, days, skus=SKUS, partition=lambda sku: None):
    for day in range(days):
        for sku in skus:
            world.send(
                sale(sku, world.time(), int(SOLD[SKUS.index(sku), day]), time=world.time()), partition=partition(sku)
            )
        world.wait(1)


STOCK = [f"{sku},{60 * number}" for number, sku in enumerate(SKUS)]


@pytest.mark.parametrize(
    ("partitions", "period", "ago"), [(1, "day", 1), (2, "day", 1), (1, "week", 1), (1, "day", 12), (1, "day", 95)]
)
def test_history_after_a_tills_first_sale_gives_what_history_first_does(publish, partitions, period, ago):
    async def story(world, history_first):
        if not history_first:
            world.send(sale(SKUS[7], "first", 2), {"type": "item", "sku": SKUS[0], "name": "Tea"})
            await world.settle()
        plan = await publish(world, daily(min(ago + 40, 99), ago), STOCK, [f"{SKUS[1]},25,PO-1"])
        assert (plan.applied, plan.rejected, plan.repeated) == (True, [], 0)
        if history_first:
            world.send(sale(SKUS[7], "first", 2), {"type": "item", "sku": SKUS[0], "name": "Tea"})
        return figures(await world.settle()), world.read("reorders")

    (first, _), (late, asked_late) = (
        World(partitions, period=period).run(lambda world, order=order: story(world, order)) for order in (True, False)
    )
    assert late["main", SKUS[7]]["on_hand"] == 60 * 7 - 2
    if ago > 1:  # Then the triggers were raised on different days.
        for point in (*first.values(), *late.values()):
            del point["on_order"], point["position"]
    assert late == first
    assert len({each["sku"] for each in asked_late}) == len(asked_late) > 0


@pytest.mark.parametrize("days", [5, 20])
def test_a_click_between_two_exports_changes_nothing(publish, days):
    async def story(world, clicks):
        await publish(world, daily(60, days + 1))
        if clicks:
            world.send({"type": "item", "sku": SKUS[0], "name": "Tea"})
            assert min(demand(await world.settle()).values()) > 8, "the days since the export are unknown"
        plan = await publish(world, daily(days + 10, 1), STOCK)
        assert plan.repeated == 10 * len(SKUS)
        return figures(await world.settle())

    assert World().run(lambda world: story(world, True)) == World().run(lambda world: story(world, False))


def test_a_till_that_was_offline_for_weeks_counts_once_and_its_voids_and_conflicts_too():
    async def story(world):
        world.send(count("tea", 100), sale("tea", "sent in time", 5, time=(sent := world.time(-0.0001))))
        await world.settle()
        world.wait(20)
        backlog = [sale("tea", f"day {ago}", 2, time=world.time(ago)) for ago in range(19, 0, -1)]
        void = {"type": "void", "of": "sale", "sku": "tea"}
        world.send(sale("tea", "sent in time", 5, time=sent), *backlog, void | {"id": "day 15"})
        assert (await world.settle())["main", "tea"]["on_hand"] == 100 - 5 - 2 * 18
        world.send(*backlog, sale("tea", "day 18", 3, time=backlog[1]["time"]), void | {"id": "never sent"})
        assert (await world.settle())["main", "tea"]["on_hand"] == 100 - 5 - 2 * 18
        assert sorted(each["cause"][:8] for each in world.read("rejected")) == ["conflict", "no sale "]

    World().run(story)


@pytest.mark.parametrize("found", [0, 60], ids=["accepted", "refused"])
def test_late_sales_do_not_change_the_verdict_on_a_receipt(found):
    """With the late sale, the count would have found the order's 60 units where it did not, or the other way round."""

    async def story(world):
        world.send(count("tea", 100), {"type": "order", "sku": "tea", "order_id": "PO-1", "quantity": 60})
        world.wait(20)
        world.send(count("tea", 100 + found))
        world.wait(0.1)
        world.send(sale("tea", "r", 60, type="receipt", order_id="PO-1", received_before=0, time=world.time()))
        assert (await world.settle())["main", "tea"]["on_hand"] == 160
        world.send(sale("tea", "late", 60, type="return" if found else "sale", time=world.time(15)))
        assert (await world.settle())["main", "tea"]["on_hand"] == 160
        assert len(world.read("rejected")) == bool(found)

    World().run(story)


def test_a_relearning_that_fails_holds_up_no_trigger_and_is_tried_again(monkeypatch):
    async def story(world):
        world.send({"type": "item", "sku": "tea", "expected_daily_demand": 5}, count("tea", 900, time=world.time(40)))
        await world.settle()
        with monkeypatch.context() as patch:
            patch.setattr(Timeline, "add", Mock(side_effect=OSError("No space left on device")))
            world.send(sale("tea", "old", 3, time=world.time(30)), sale("tea", "new", 890))
            await asyncio.sleep(5)
        assert len(world.read("reorders")) == 1
        assert (await world.settle())["main", "tea"]["on_hand"] == 7

    World().run(story)


def test_next_weeks_export_is_fitted_to_the_end_of_the_log_alone(publish):
    async def story(world):
        world.wait(-21)
        await publish(world, daily(60, 22))
        world.wait(14)
        await publish(world, daily(21, 8))
        world.wait(7)
        plan = await publish(world, daily(10, 1))
        assert (plan.used, plan.repeated) == (7 * len(SKUS), 3 * len(SKUS))
        assert sum(event["type"] == "closure" for event in world.read("events")) == 1

    World(period="week").run(story)


def test_late_sales_are_rejected_where_the_start_of_the_log_has_been_deleted():
    async def story(world):
        world.send(count("tea", 100))
        await world.settle()
        world.log.starts[Place("events", 0)] = 1
        world.send(sale("tea", "old", time=world.time(30)))
        assert (await world.settle())["main", "tea"]["on_hand"] == 100
        assert ["has been deleted" in each["cause"] for each in world.read("rejected")] == [True]

    World().run(story)


@pytest.mark.parametrize("days", [4, 10])
def test_sales_forwarded_behind_a_backlog_give_what_the_right_partitioner_does(days):
    async def story(world, partition):
        world.send(*(count(sku, 5000) for sku in SKUS))
        for _ in range(12):
            trade(world, 1, partition=partition)
            await world.settle()
        await world.kill()
        trade(world, days, partition=partition)
        points = await world.settle()
        assert world.read("rejected") == []
        return points

    right, wrong = (
        World(2).run(lambda world, partition=partition: story(world, partition))
        for partition in (lambda sku: None, lambda sku: SKUS.index(sku) % 2)
    )
    assert [point["on_hand"] for point in wrong.values()] == [right[key]["on_hand"] for key in wrong]
    assert demand(wrong) == pytest.approx(demand(right), rel=1e-3)


@pytest.mark.parametrize(("partitions", "skus"), [(1, SKUS[:1]), (4, SKUS)])
def test_a_gap_in_the_feed_lowers_no_demand_however_few_series_a_shard_has(partitions, skus):
    async def story(world):
        trade(world, 20, skus)
        before = demand(await world.settle())
        world.wait(10)
        world.send({"type": "tick"}, partition=0)
        assert demand(await world.settle()) == pytest.approx(before, rel=0.1)
        assert not [each for each in world.read("anomalies") if each["observed"] == 0]

    World(partitions).run(story)


def test_a_shard_that_sells_nothing_while_another_trades_learns_that():
    async def story(world):
        trade(world, 20)
        await world.settle()
        for _ in range(10):
            trade(world, 1, [sku for sku in SKUS if partition_of(sku, 2) == 0])
            points = await world.settle()
        assert all((rate < 5) == (partition_of(sku, 2) == 1) for sku, rate in demand(points).items())

    World(2).run(story)


def test_a_shop_that_often_sells_nothing_all_day_learns_from_those_days():
    async def story(world):
        for _ in range(20):
            world.send(sale("tea", world.time(), 3))
            world.wait(3)
        assert demand(await world.settle())["tea"] == pytest.approx(1, rel=0.3)

    World().run(story)


def test_a_count_from_a_fast_clock_overrides_no_later_one_even_when_it_is_sent_again():
    async def story(world):
        world.send(early := count("tea", 270, time=world.time(-0.5)))
        world.wait(0.01)
        world.send(count("tea", 10), sale("tea", "1", 2, time=world.time(-0.5)), early)
        world.wait(1)
        world.send(early)
        assert (await world.settle())["main", "tea"]["on_hand"] == 8

    World().run(story)


async def sold(world):
    """Of the first SKU, since its count of 1,000."""
    return 1000 - (await world.settle())["main", SKUS[0]]["on_hand"]


def test_an_export_adds_only_what_tills_and_earlier_exports_have_not_brought(publish):
    async def story(world):
        day, sku = (lambda ago: TODAY - timedelta(ago)), SKUS[0]
        world.send(count(sku, 1000, time=world.time(30)))
        world.send(*(sale(sku, f"till {ago}", 4, time=f"{day(ago)}T10:00") for ago in (12, 11, 3)))
        plan = await publish(
            world, [f"{day(13)},{sku},5", f"{day(12)},{sku},4", f"{day(11)},{sku},10", f"{day(3)},{sku},1"]
        )
        assert await sold(world) == 5 + 4 + 10 + 4
        assert plan.repeated == 2 and "3 row(s) were left out or cut" in plan.notes[0]

        rows = [f"{day(13)},{sku},5", f"{day(12)},{sku},4", f"{day(11)},{sku},10", f"{day(2)},{sku},3"]
        for quantity in (3, 9, 9, 20, 6, 6, 7):
            await publish(world, [*rows[:-1], f"{day(2)},{sku},{quantity}"])
            assert await sold(world) == 23 + quantity
        await publish(world, [f"{day(13)},{sku},2", *rows[1:-1], f"{day(2)},{sku},7"])
        assert await sold(world) == 20 + 7
        plan = await publish(world, [f"{day(13)},{sku},1", rows[1]])
        assert await sold(world) == 20 + 7 and "which stands" in plan.notes[-1]
        assert world.read("rejected") == []

    World().run(story)


def test_an_export_of_single_sales_fills_the_hours_that_a_till_missed(publish):
    async def story(world):
        day, sku = TODAY - timedelta(1), SKUS[0]
        world.send(count(sku, 1000, time=world.time(3)), count(sku, 997, time=f"{day}T12:00"))
        world.send(sale(sku, "a", 3, time=f"{day}T09:00:20"), sale(sku, "b", 2, time=f"{day}T19:00"))
        for _ in range(2):
            await publish(world, [f"{day}T09:00,{sku},3", f"{day}T14:00,{sku},3", f"{day}T15:00,{sku},1"])
            assert await sold(world) == 3 + 3 + 1 + 2

    World().run(story)


def test_another_tills_daily_totals_are_not_taken_for_corrections(publish):
    async def story(world):
        await publish(world, daily(20, 1))
        with pytest.raises(InputError, match="--till"):
            await publish(world, other := [f"{row}0" for row in daily(20, 1)])
        assert (await publish(world, other, till="kiosk")).used == len(other)

    World().run(story)


def test_a_newer_exports_settings_stand_though_its_sales_begin_earlier(publish, tmp_path):
    async def story(world):
        for first, pack in ((10, 6), (40, 1000)):
            (tmp_path / "items.csv").write_text(f"sku,pack_size\n{SKUS[0]},{pack}")
            await publish(world, daily(first, 1), items=tmp_path / "items.csv")
        world.send(count(SKUS[0], 0))
        await world.settle()
        assert [trigger["quantity"] for trigger in world.read("reorders")] == [1000]

    World().run(story)


def test_half_a_day_in_an_export_is_no_drop(publish):
    async def story(world):
        await publish(world, [*daily(30, 1), *(f"{TODAY},{sku},1" for sku in SKUS)])
        before = demand(await world.settle())
        world.wait(3)
        world.send({"type": "tick"}, partition=0)
        assert demand(await world.settle()) == pytest.approx(before, rel=0.05)

    World().run(story)


def test_a_rebuild_leaves_strays_out_checks_every_series_and_late_sales_still_count_after_it(publish):
    async def story(world):
        await publish(world, daily(30, 1), [f"{sku},300" for sku in SKUS])
        world.send(*(sale(SKUS[0], str(day), 50, time=f"1970-01-0{day}") for day in range(1, 9)))
        world.send(sale(SKUS[0], "slow clock", 50, time=world.time(2000)))
        await world.settle()
        assert (len(world.read("rejected")), world.read("reorders")) == (9, [])
        await world.kill()

        world.settings = Settings(lead_time_days=30)
        assert (await rebuild(world.log, world.settings, 3, print)).strays == 9
        before = demand(await world.settle())
        assert sorted(each["sku"] for each in world.read("reorders")) == SKUS

        world.send(*(sale(sku, "late", 1, time=world.time(20)) for sku in SKUS))
        assert demand(await world.settle()) == pytest.approx(before, rel=0.02)
        assert len(world.read("reorders")) == len(SKUS)

    World().run(story)


def test_decades_with_no_event_are_crossed_in_a_years_closes_and_a_restart_agrees():
    async def story(world):
        world.send(count(SKUS[0], 400))
        trade(world, 20, SKUS[:1])
        await world.settle()
        world.wait(30 * 365)
        world.send(sale(SKUS[0], "back", 390))
        points = await world.settle()
        await world.kill()
        await world.start()
        await asyncio.sleep(1)
        assert await world.settle() == points and len(world.read("reorders")) == 1

    World(period="week").run(story)
