"""Lines of purchase orders: what is announced of them, and the checks that keep two planners from doubling one."""

import numpy as np
import pytest

from restock.contract.events import Approve, Dismiss, Item, Void
from restock.engine import snapshot
from restock.views.cards import cards
from restock.views.order_list import order_list
from tests.engine.shop import Shop, at, on, order, receipt


def seen(shop):
    return cards(shop.engine, np.array([0]))[0].revision


def figures(outcome):
    line = outcome.order_lines[-1]
    return line.quantity, line.received, line.open


@pytest.mark.parametrize("on_hand", [100, 5000], ids=["advised", "with no trigger"])
def test_two_planners_who_saw_the_same_line_order_once(shop, on_hand):
    shop.count(100, on_hand)
    first, second = (Approve(sku="A", id=n, order_id=f"PO-{n}", quantity=400, as_of=seen(shop)) for n in "12")
    late = Dismiss(sku="A", as_of=seen(shop), page_action="dismissal")
    assert len(shop.send(100.1, first, receipt(400, order_id="PO-1"), second).orders) == 1
    assert [each.cause for each in shop.send(100.1, late).applied] == ["it has been ordered already, on PO-1"]
    assert shop.send(100.2, Approve(sku="A", id="3", quantity=5, as_of=seen(shop))).orders


def test_an_approval_that_was_taken_back_can_be_made_again_on_the_same_order(shop):
    (trigger,), as_of = shop.count(100, 100).triggers, seen(shop)
    wrong, right = (Approve(sku="A", id=str(n), order_id="PO", quantity=n, as_of=as_of) for n in (4000, 400))
    undo = Void(of="approve", sku="A", id="4000")
    assert shop.send(100.1, wrong, order(3000, "PO")).orders[0].trigger_ids == (trigger.id,)
    assert figures(shop.send(100.1, undo)) == (0, 0, 0)
    assert figures(shop.send(100.1, right, undo)) == (400, 0, 400)
    assert (shop.point().on_order, shop.rejected) == (400, [])


def test_two_people_who_book_the_same_delivery_book_it_once(shop):
    shop.count(100, 500)
    shop.send(100, order(100))
    first, second, corrected = (receipt(50, id, order_id="po", received_before=0) for id in "abc")
    assert figures(shop.send(101, first, second)) == (100, 50, 50)
    assert (shop.point().on_hand, len(shop.rejected)) == (550, 1)
    assert figures(shop.send(101, Void(of="receipt", sku="A", id="a"))) == (100, 0, 100)
    assert shop.send(102, corrected).order_lines[-1].received_on == on(102)


def test_a_line_that_is_closed_short_remembers_what_was_ordered(shop):
    shop.send(100, order(100), receipt(70, order_id="po"))
    assert figures(shop.send(101, order(70, id="close", short_closed=30))) == (100, 70, 0)
    assert figures(shop.send(102, Void(of="order", sku="A", id="close"))) == (100, 70, 30)
    assert figures(shop.send(103, receipt(40, "more", order_id="po"))) == (100, 110, 0)
    assert figures(shop.send(104, receipt(5, "yet more", order_id="po"))) == (100, 115, 0)


def test_a_line_keeps_the_supplier_and_cost_that_it_was_ordered_at(shop):
    shop.send(100, order(10, due=at(105)))
    (line,) = shop.send(100, Item(sku="A", supplier="Mill", unit_cost=2)).order_lines
    assert (line.supplier, line.unit_cost, line.due) == ("Mill", 2, on(105))
    assert not shop.send(101, Item(sku="A", supplier="Farm", unit_cost=3, supplier_sku="F1")).order_lines
    shop.engine = snapshot.load(snapshot.dump(shop.engine))
    (line,) = shop.send(102, order(10, unit_cost=2.5)).order_lines
    assert (line.supplier, line.unit_cost, line.supplier_sku) == ("Mill", 2.5, None)


def test_a_setting_for_everywhere_reaches_locations_with_their_own_and_can_be_voided():
    shop = Shop()
    shop.send(0, Item(sku="A", location="east", fill_rate=0.9, pack_size=6), Item(sku="A", location="west"))
    shop.send(1, Item(sku="A", id="all", everywhere=True, service_level=0.99))
    aims = [(item.service_level, item.fill_rate, item.pack_size) for item in map(shop.engine.item, (0, 1))]
    assert aims == [(0.99, None, 6), (0.99, None, None)]
    shop.send(2, Void(of="item", sku="A", id="all"))
    assert (shop.engine.item(0).service_level, shop.engine.item(0).fill_rate) == (None, 0.9)


@pytest.fixture
def under_a_minimum():
    shop = Shop(min_order_value=1200)
    for sku, on_hand in (("A", 100), ("B", 300), ("C", 320)):
        shop.send(0, Item(sku=sku, location="main", supplier="Mill", unit_cost=2, expected_daily_demand=10))
        shop.count(0, on_hand, sku)
    return shop


def test_lines_approved_one_by_one_come_to_the_minimum_and_no_more(under_a_minimum):
    shop, spent = under_a_minimum, []
    whole = sum(2 * line.quantity for line in order_list(shop.engine))
    while lines := order_list(shop.engine):
        shop.send(0.1, Approve(sku=lines[0].sku, id="PO", quantity=lines[0].quantity, as_of=10**6))
        spent.append(2 * lines[0].quantity)
    assert len(spent) > 1 and sum(spent) == whole == 1200


def test_a_dismissed_line_does_not_return_as_a_top_up(under_a_minimum):
    under_a_minimum.send(0.1, Dismiss(sku="B"))
    assert {line.sku for line in order_list(under_a_minimum.engine)} == {"A", "C"}
