"""A warehouse and its stores: what it buys, what it ships, and where each unit is."""

from functools import cache

import numpy as np
import pytest

from restock.contract.events import Count, Item, Order, Receipt, Sale, Transfer, Void
from restock.engine import snapshot
from restock.supply import store_demand
from restock.views.order_list import order_list
from restock.views.prospects import prospects
from restock.views.surplus import surplus
from restock.views.transfers import share
from tests.engine.shop import Shop

DAY = 60
SOON = DAY + 0.001


@cache
def _trained(rates, swing):
    """`swing` is how far a week's sales stray: in every store alike or, below zero, in opposite ways."""
    shop = Shop()
    for day in range(DAY):
        if day % 7 == 0:
            mood = shop.random.choice([-1, 1])
        factors = [1 + mood * (swing if n % 2 else abs(swing)) for n in range(len(rates))]
        sold = [float(shop.random.poisson(rate * factor)) for rate, factor in zip(rates, factors, strict=True)]
        shop.send(day + 0.5, *(Sale(id=str(day), location=f"s{n}", sku="A", quantity=q) for n, q in enumerate(sold)))
    shop.tick(DAY)
    return snapshot.dump(shop.engine)


def chain(dc, stores, rates=(10, 10), swing=0.0, items=(), **terms):
    """Shipments take two days, and purchases two weeks."""
    shop = Shop()
    shop.engine = snapshot.load(_trained(rates, swing))
    shop.send(
        DAY, Item(sku="A", source="dc", lead_time_days=2, **terms), Item(sku="A", location="dc", lead_time_days=14)
    )
    stock = {"dc": dc} | {f"s{n}": units for n, units in enumerate(stores)}
    shop.send(DAY, *items, *(Count(sku="A", location=at, on_hand=n) for at, n in stock.items() if n is not None))
    shop.tick(SOON)
    return shop


def bought(shop):
    return {line.location: line.quantity for line in order_list(shop.engine)}


def shipped(shop):
    return {(line.source, line.location): line.quantity for line in share(prospects(shop.engine))[1]}


def transfer(quantity=50, id="t", **fields):
    return Transfer(id=id, source="dc", location="s0", sku="A", quantity=quantity, **fields)


def where(shop):
    """Units at the warehouse, on their way to the first store, and there."""
    return shop.point(location="dc").on_hand, shop.point(location="s0").on_order, shop.point(location="s0").on_hand


def test_only_the_warehouse_buys_and_it_is_asked_once():
    shop = chain(100, [20, 20], supplier="Mill")
    assert [(each.location, each.supplier, each.quantity) for each in shop.triggers] == [
        ("dc", "Mill", bought(shop)["dc"])
    ]
    assert list(bought(shop)) == ["dc"]
    assert shop.point(location="dc").daily_demand == pytest.approx(20, rel=0.15)
    assert 420 < bought(shop)["dc"] < 700  # 28 days of 20, and safety stock, less 100
    shop.tick(DAY + 1)
    assert len(shop.triggers) == 1


def test_sales_in_the_stores_bring_the_warehouse_to_its_point():
    shop = chain(400, [170, 170])
    assert not shop.triggers
    for day in range(DAY, DAY + 8):
        shop.send(day + 0.5, *(Sale(id=str(day), location=at, sku="A", quantity=10) for at in ("s0", "s1")))
    assert [each.location for each in shop.triggers] == ["dc"]


def test_one_stores_surplus_does_not_count_for_the_other():
    assert not bought(chain(0, [2500, 2500]))
    assert 250 < bought(chain(100, [5000, 0]))["dc"] < bought(chain(100, [0, 0]))["dc"]


def test_sales_lost_before_the_delivery_are_not_bought():
    assert bought(chain(0, [0, 0]))["dc"] < 0.75 * chain(0, [0, 0]).point(location="dc").order_up_to


def test_a_warehouse_buys_for_its_own_customers_too():
    own = [Item(sku="A", location=at, source="s0") for at in ("s1",)] + [Item(sku="A", clear=("source",))]
    assert chain(None, [50, 50], items=own).point(location="s0").daily_demand == pytest.approx(20, rel=0.15)


def test_only_stores_that_err_together_need_much_more_safety_stock_than_independent_ones(monkeypatch):
    def safety(swing):
        shop = chain(0, [0] * 6, rates=(40,) * 6, swing=swing)
        target = shop.engine.state.targets.one(shop.engine.series.index(("dc", "A")))
        return target["reorder_point"] - target["expected"] - target["downstream"]

    together, opposite = safety(0.3), safety(-0.3)
    monkeypatch.setattr(store_demand, "correlations", lambda errors, source, sources: np.zeros(sources))
    assert together / safety(0.3) > 1.6 > 1.35 > opposite / safety(-0.3)


def test_tiers_nest():
    tiers = [Item(sku="A", location="s1", source="hub"), Count(sku="A", location="hub", on_hand=30)]
    shop = chain(1000, [0, 0], items=tiers)
    assert shipped(shop).keys() == {("dc", "s0"), ("dc", "hub"), ("hub", "s1")}
    assert shipped(shop)["hub", "s1"] == 30
    assert shop.point(location="dc").daily_demand == pytest.approx(20, rel=0.15)
    assert shop.point(location="dc").reorder_point > chain(1000, [0, 0]).point(location="dc").reorder_point


def test_a_cycle_is_refused_by_name():
    items = [Item(sku="A", location=at, source=source) for at, source in (("s0", "s1"), ("s1", "dc"), ("dc", "s0"))]
    shop = chain(100, [0, 0], items=items)
    assert shop.rejected == ["the sources would form a cycle: dc is supplied by s0 is supplied by s1 is supplied by dc"]
    assert list(bought(shop)) == ["dc"]


def test_the_suppliers_minimum_is_not_the_shipments():
    shop = chain(2000, [0, 0], min_order=1000, pack_size=12)
    assert all(units < 250 and units % 12 == 0 for units in shipped(shop).values())


def test_a_short_warehouse_sends_no_more_than_it_has_and_first_to_the_emptiest_store():
    sent = shipped(chain(60, [0, 90], pack_size=6))
    assert sent == {("dc", "s0"): 60}
    even = shipped(chain(60, [0, 0]))
    assert sum(even.values()) == 60
    assert min(even.values()) > 20


def test_an_uncounted_warehouse_ships_nothing():
    assert shipped(chain(None, [0, 0])) == {}


def test_a_surplus_moves_to_a_store_that_runs_out_only_if_that_pays():
    def moved(cost):
        return shipped(chain(0, [900, 0], price=5, transfer_cost=cost)).get(("s0", "s1"), 0)

    assert 50 < moved(4) < moved(0.1) < 200
    assert moved(6) == moved(None) == 0


def test_a_warehouses_stock_is_not_dead_with_or_without_a_source():
    assert not surplus(chain(500, [100, 100]).engine)
    assert not surplus(chain(500, [100, 100], items=[Item(sku="A", clear=("source",))]).engine)
    assert [(each.location, each.kind) for each in surplus(chain(9000, [100, 100]).engine)] == [("dc", "overstock")]


def test_each_unit_of_a_transfer_is_in_one_place_and_none_is_demand():
    shop = chain(500, [10, 100])
    demand = shop.point(location="dc").daily_demand
    shop.send(SOON, transfer(shipped=False), transfer(shipped=False))
    assert where(shop) == (500, 50, 10)
    shop.send(SOON, transfer(48), transfer(48), transfer(shipped=False))
    assert where(shop) == (452, 48, 10)
    shop.send(SOON, Receipt(id="r", location="s0", sku="A", quantity=48, order_id="t"))
    assert where(shop) == (452, 0, 58)
    assert (shop.rejected, shop.point(location="dc").daily_demand) == ([], demand)


def test_shipping_what_is_advised_leaves_the_purchase_as_it_was():
    shop = chain(300, [60, 60])
    before = bought(shop)
    for (source, at), units in shipped(shop).items():
        shop.send(SOON, Transfer(id="t", source=source, location=at, sku="A", quantity=units))
    assert (shipped(shop), bought(shop)["dc"]) == ({}, pytest.approx(before["dc"], abs=2))


def test_approved_units_cannot_be_promised_again():
    shop = chain(60, [0, 0])
    shop.send(SOON, transfer(shipped=False), transfer(id="u", shipped=False))
    assert shop.rejected == ["dc has only 10 that are neither promised nor expired"]
    assert sum(shipped(shop).values()) == 10


def test_a_receipt_ships_a_transfer_that_was_only_approved():
    shop = chain(500, [10, 100])
    shop.send(SOON, transfer(shipped=False))
    shop.send(SOON + 0.1, Receipt(id="r", location="s0", sku="A", quantity=50))
    assert where(shop) == (450, 0, 60)
    shop.send(SOON + 0.2, transfer())
    assert where(shop) == (450, 0, 60)


@pytest.mark.parametrize("steps", [[False], [True], [False, True]])
def test_a_voided_transfer_is_back_at_its_source(steps):
    shop = chain(60, [0, 0])
    before = shipped(shop)
    shop.send(SOON, *(transfer(shipped=each) for each in steps))
    shop.engine = snapshot.load(snapshot.dump(shop.engine))
    shop.send(SOON, *[Void(of="transfer", id="t", location="s0", sku="A")] * 2, transfer(shipped=steps[-1]))
    assert (where(shop), shipped(shop), shop.rejected) == ((60, 0, 0), before, [])


def test_an_order_cannot_make_a_transfers_units_vanish():
    shop = chain(500, [10, 100])
    shop.send(SOON, transfer(), Order(order_id="t", location="s0", sku="A", quantity=0))
    shop.send(SOON, Void(of="order", id="t", location="s0", sku="A"))
    assert (where(shop), len(shop.rejected)) == ((450, 50, 10), 2)


def test_a_transfer_that_has_been_received_cannot_go_back_to_its_source_as_well():
    shop = chain(500, [10, 100])
    shop.send(SOON, transfer(), Receipt(id="r", location="s0", sku="A", quantity=20, order_id="t"))
    shop.send(SOON, Void(of="transfer", id="t", location="s0", sku="A"))
    assert (where(shop), len(shop.rejected)) == ((450, 30, 30), 1)


def test_a_stores_open_trigger_is_withdrawn_once_it_has_a_source():
    shop = chain(500, [0, 200], items=[Item(sku="A", clear=("source",))])
    shop.send(SOON, Item(sku="A", source="dc"))
    assert [(each.location, each.reason) for each in shop.withdrawals] == [("s0", "It is now supplied by dc.")]
