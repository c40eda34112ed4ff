"""Files that are published one after another into the same log."""

from datetime import date

import pytest

from restock.contract.events import Closure, Receipt, encode
from restock.contract.settings import Settings
from restock.engine.shard import Engine
from restock.files.republishing import fit_to_earlier_exports, listed_orders
from restock.views.points import points
from tests.files.helpers import daily, events

NUMBERED, PLAIN = "sku,quantity,po\n", "sku,quantity\n"


@pytest.fixture
def publish(read):
    """Apply files to one engine, as `restock publish` and a worker do. Return each series' stock and open orders."""
    engine, log = Engine(Settings()), []

    def publish(sales, **files):
        history = read(sales, **files)
        if log:
            history = fit_to_earlier_exports(history, list(listed_orders(log)))
        for batch in history.batches():
            outcome = engine.apply(batch)
            assert (outcome.rejected, outcome.triggers) == ([], [])
            log.extend(map(encode, batch.events))
        return [(point.on_hand, point.on_order) for point in points(engine)]

    return publish


@pytest.mark.parametrize("days", [5, 6], ids=["the same sales", "a day later"])
@pytest.mark.parametrize("found", [None, 0, 30], ids=["not counted", "cancelled", "delivered"])
@pytest.mark.parametrize(
    ("first", "second", "on_order"),
    [
        (NUMBERED + "A,30,P1\nA,50,P2\n", NUMBERED + "A,50,P2\n", 50),
        (NUMBERED + "A,80,P1\n", NUMBERED + "A,50,P1\n", 50),
        (PLAIN + "A,30\nA,50\n", PLAIN + "A,50\n", 50),
        (PLAIN + "A,30\n", PLAIN + "A,40\n", 40),
        (PLAIN + "A,30\n", PLAIN, 0),
    ],
    ids=["dropped", "cut", "dropped with no number", "another with no number", "none left"],
)
def test_what_is_on_order_is_what_the_latest_list_says(publish, first, second, on_order, found, days):
    publish(daily(5), stock="sku,on_hand\nA,500\n", open_orders=first)
    stock = 500 - 5 * (days - 5) + (found or 0)
    files = {"open_orders": second} | ({} if found is None else {"stock": f"sku,on_hand\nA,{stock}\n"})
    for _ in range(2):
        assert publish(daily(days), **files) == [(stock, on_order)]


def test_an_order_that_is_still_listed_is_not_among_the_goods_that_a_count_finds(publish):
    orders = NUMBERED + "A,80,P1\n"
    publish(daily(5), stock="sku,on_hand\nA,500\n", open_orders=orders)
    assert publish(daily(6), stock="sku,on_hand\nA,540\n", open_orders=orders) == [(540, 80)]


@pytest.mark.parametrize("orders", [NUMBERED + "A,30,P1\n", PLAIN + "A,30\n"])
def test_an_order_that_was_left_out_can_be_listed_again(publish, orders):
    lists = (orders, PLAIN, orders)
    found = [publish(daily(5), stock="sku,on_hand\nA,500\n", open_orders=listed) for listed in lists]
    assert found == [[(500, 30)], [(500, 0)], [(500, 30)]]


def test_orders_stand_at_other_locations_and_when_no_list_is_given(publish):
    north, south = (f"date,store,sku,quantity\n2026-01-05,{shop},A,5\n" for shop in ("north", "south"))
    publish(north, open_orders=PLAIN + "A,30\n")
    publish(north)
    assert publish(south, open_orders=PLAIN) == [(None, 30), (None, 0)]


def test_a_receipt_that_was_reported_is_not_booked_again(read):
    first, second = (read(daily(5), stock="sku,on_hand\nA,9\n", open_orders=f"{NUMBERED}A,{n},P1\n") for n in (80, 50))
    log = [*map(encode, [*events(first), *2 * [Receipt(id="r", sku="A", quantity=30, order_id="P1")]]), b'"order_id"']
    restated = list(listed_orders(map(encode, events(fit_to_earlier_exports(second, list(listed_orders(log)))))))
    assert [(type(event).__name__, event.quantity) for event in restated] == [("Order", 80)]


def test_a_later_export_that_starts_midweek_says_nothing_of_the_days_before(read):
    sales = daily(7, date(2026, 1, 7)) + "2026-01-13,B,1\n"
    history = read(sales, settings=Settings(period="week"))
    assert len(events(history, Closure)) == 1
    assert events(fit_to_earlier_exports(history, []), Closure) == []


def test_a_stock_files_incoming_units_replace_each_other_and_leave_a_list_of_orders_alone(publish):
    sales, stock = daily(5, skus="AB"), "sku,on_hand,incoming\nA,500,{}\nB,500,{}\n"
    publish(sales, stock="sku,on_hand\nA,500\nB,500\n", open_orders=NUMBERED + "A,30,P1\n")
    for incoming, on_order in (((30, 20), [30, 20]), ((0, 45), [30, 45]), ((0, 0), [30, 0])):
        assert [units for _, units in publish(sales, stock=stock.format(*incoming))] == on_order
