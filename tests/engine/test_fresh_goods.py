"""Goods that expire. The shop sells 20 a day."""

import numpy as np
import pytest

from restock.contract.events import Adjustment, Count, Item, Receipt, Transfer, Void
from restock.engine import snapshot
from restock.views.order_list import order_list
from restock.views.prospects import prospects
from restock.views.warnings import expiring
from tests.engine.shop import at, on, receipt

BREAD = {"shelf_life_days": 2, "lead_time_days": 0, "review_days": 1}


def lot(on_hand, last_day):
    return Count(sku="A", on_hand=on_hand, expires=str(on(last_day)))


def unsold(shop):
    return [(each.expires, each.quantity) for each in expiring(prospects(shop.engine))]


def test_two_day_bread_is_not_bought_for_longer_than_it_keeps(shop):
    shop.send(100, Item(sku="A", shelf_life_days=2))
    (trigger,) = shop.count(100, 0).triggers
    assert 40 <= trigger.quantity <= 55


def test_the_more_a_wasted_unit_costs_the_fewer_are_bought(shop):
    shop.count(100, 0)
    quantities = []
    for cost in (0.1, 1, 10):
        shop.send(100, Item(sku="A", stockout_cost=1, unit_cost=cost, **BREAD | {"shelf_life_days": 1}))
        quantities += [line.quantity for line in order_list(shop.engine)]
    assert quantities[0] > 22 > quantities[1] > 17 > quantities[2]


def test_expired_stock_is_no_supply_and_is_listed(shop):
    shop.send(100, lot(900, 99), lot(100, 200))
    shop.tick(100.1)
    (trigger,) = shop.triggers
    assert (trigger.position, shop.point().on_hand) == (100, 1000)
    assert unsold(shop) == [(on(99), 900)]


def test_the_first_lot_of_a_count_raises_no_trigger_before_the_rest_has_come(shop):
    shop.send(100, lot(10, 150))
    shop.send(100 + 20 / 86400, lot(900, 200))
    shop.tick(100.1)
    assert (shop.triggers, shop.point().on_hand) == ([], 910)


def test_the_oldest_lot_sells_first_and_what_is_left_of_it_is_foreseen(shop):
    shop.send(100, lot(300, 104), lot(300, 200))
    ((expires, quantity),) = unsold(shop)
    assert (expires, quantity) == (on(104), pytest.approx(200, abs=5))
    shop.trade(range(100, 105), steady=True)
    assert unsold(shop) == [(on(104), 200)]
    assert shop.point().position - shop.point().on_order == 300


def test_with_no_dates_ages_come_from_the_receipts(shop):
    shop.send(100, Item(sku="A", **BREAD))
    shop.count(100, 0)
    shop.send(100.2, receipt(70))
    shop.trade(range(100, 102), steady=True)
    assert unsold(shop) == [(on(101), 30)]
    assert order_list(shop.engine)[0].quantity >= 20


def stocked_warehouse(shop, *items):
    """On day 100 it has 10 that have expired, 30 that sell until day 102, and 50 until day 104."""
    shop.send(100, *(items or [Item(sku="A", shelf_life_days=5)]), Count(sku="A", on_hand=0))
    shop.send(100, Count(sku="A", location="dc", on_hand=40, lots={str(on(99)): 10, str(on(102)): 30}))
    shop.send(100.1, Receipt(sku="A", location="dc", id="r", quantity=50, expires=None if not items else str(on(104))))


def shipment(quantity=40, id="t", due=101, **fields):
    return Transfer(id=id, source="dc", sku="A", quantity=quantity, due=str(on(due)), **fields)


def last_days(shop, location="main"):
    """The units on the shelf, by their last day of sale."""
    state = shop.engine.state
    row = state.series.rows[location, "A"]
    today = state.targets.today(row) - on(0).toordinal()
    return {today + days - 1: units for days, units in state.positions.own_shelf(row).lots}


@pytest.mark.parametrize(
    "events",
    [
        [shipment(), receipt(40, order_id="t")],
        [shipment(), receipt(40)],
        [shipment(), receipt(15, order_id="t"), receipt(25, "rest")],
        [shipment(), Count(sku="A", on_hand=40)],
        [shipment(shipped=False), receipt(40, order_id="t")],
        [receipt(40, order_id="t"), shipment()],
        [shipment(), receipt(30, "slip", order_id="t"), Void(of="receipt", sku="A", id="slip"), receipt(40)],
        [shipment(60, "slip"), Void(of="transfer", sku="A", id="slip"), shipment(), receipt(40, order_id="t")],
    ],
)
def test_a_transfer_takes_the_oldest_unexpired_lots_and_they_keep_their_dates(shop, events):
    stocked_warehouse(shop)
    for place, event in enumerate(events):
        shop.send(101 + place / 10, event)
    for day in (102, 115):
        shop.engine = snapshot.load(snapshot.dump(shop.engine))
        shop.tick(day)
        assert (last_days(shop), last_days(shop, "dc")) == ({102: 30, 104: 10}, {99: 10, 104: 40})
    assert (shop.rejected, shop.engine.state.positions.available(np.array([0]))) == ([], 0)


def test_goods_that_will_expire_on_the_way_are_no_supply(shop):
    stocked_warehouse(shop, Item(sku="A", lead_time_days=3))
    shop.send(100.5, shipment(due=103))
    assert (
        shop.point().position - sum(trigger.quantity for trigger in shop.triggers if trigger.location == "main") == 10
    )


def test_a_receipt_that_comes_weeks_late_still_has_the_shipments_dates(shop):
    stocked_warehouse(shop, Item(sku="A", lead_time_days=3))
    shop.send(100.5, shipment())
    shop.send(120, receipt(40, order_id="t", time=at(101)))
    assert last_days(shop) == {102: 30, 104: 10}


def test_a_receipts_own_date_stands_and_a_second_shipment_takes_the_next_lots(shop):
    stocked_warehouse(shop)
    shop.send(100.5, shipment(30), shipment(20, "next"), Adjustment(id="w", sku="A", location="dc", quantity=-10))
    shop.send(101, receipt(30, order_id="t", expires=str(on(103))), receipt(20, "next", order_id="next"))
    assert (last_days(shop), last_days(shop, "dc")) == ({103: 30, 104: 20}, {104: 30})


def test_a_store_that_thaws_its_goods_keeps_them_for_its_own_shorter_life(shop):
    stocked_warehouse(shop, Item(sku="A", shelf_life_days=180), Item(sku="A", location="main", shelf_life_days=3))
    shop.send(100.5, shipment())
    shop.send(101, receipt(40, order_id="t"))
    assert last_days(shop) == {102: 30, 103: 10}
