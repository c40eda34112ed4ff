"""The order list and the warnings beside it. The shop sells 20 a day, and its reorder point is about 320."""

import pytest

from restock.contract.events import Batch, Closure, Count, Dismiss, Item, Plan, Sale, Void
from restock.engine import snapshot
from restock.views.order_list import order_list
from restock.views.prospects import prospects
from restock.views.warnings import held_back, running_out
from tests.engine.shop import at, instant, on, order


def advised(shop):
    return {line.sku: line.quantity for line in order_list(shop.engine)}


@pytest.mark.parametrize(
    ("cause", "undoing"),
    [
        (Count(id="1", sku="A", on_hand=50), Count(sku="A", on_hand=500)),
        (Count(id="1", sku="A", on_hand=50), Void(of="count", id="1", sku="A")),
        (Sale(id="slip", sku="A", quantity=400), Void(of="sale", id="slip", sku="A")),
        (Item(sku="A", lead_time_days=70), Item(sku="A", lead_time_days=7)),
        (Item(sku="A", lead_time_days=70), Item(sku="A", clear=("lead_time_days",))),
        (Item(id="1", sku="A", min_stock=900), Void(of="item", id="1", sku="A")),
        (Plan(id="1", sku="A", start=at(101), end=at(120), uplift=5), Void(of="plan", id="1", sku="A")),
    ],
)
def test_undoing_the_cause_takes_the_line_away_and_withdraws_its_trigger_once(shop, cause, undoing):
    shop.count(100, 500)
    (trigger,) = shop.send(100.3, cause).triggers
    assert advised(shop) == {"A": trigger.quantity}
    shop.send(100.4, undoing)
    assert advised(shop) == {}
    shop.trade(range(100, 102), steady=True)
    assert [(each.trigger_id, each.quantity) for each in shop.withdrawals] == [(trigger.id, trigger.quantity)]
    assert not shop.rejected


def test_a_withdrawn_trigger_counts_as_supply_until_it_is_dismissed_but_never_hides_advice(shop):
    (trigger,) = shop.count(100, 250).triggers
    shop.count(100.01, 500)
    shop.count(100.5, 250)
    assert (shop.triggers, advised(shop)) == ([trigger], {"A": trigger.quantity})
    (again,) = shop.send(100.6, Dismiss(sku="A", trigger_id=trigger.id)).triggers
    assert again.quantity == trigger.quantity


def test_each_change_to_what_is_left_of_a_trigger_is_announced(shop):
    (trigger,) = shop.count(100, 250).triggers
    answers = shop.send(100.1, order(50)).answers + shop.send(100.2, Dismiss(sku="A", trigger_id=trigger.id)).answers
    assert [(each.trigger_id, each.open) for each in answers] == [(trigger.id, trigger.quantity - 50), (trigger.id, 0)]


def test_sales_that_will_be_lost_before_the_delivery_are_not_bought(shop):
    shop.send(100, Item(sku="A", lead_time_days=90))
    shop.count(100, 0)
    assert 280 <= advised(shop)["A"] <= 450, "and not the 1,800 of the 90 days"


def test_with_backorders_all_that_is_owed_is_bought(shop):
    shop.send(100, Item(sku="A", lead_time_days=90, backorders=True))
    shop.count(100, -50)
    assert advised(shop)["A"] == shop.point().order_up_to + 50 > 104 * 20
    assert shop.point().status == "ok"


def test_reserved_stock_is_not_available(shop):
    shop.count(100, 500, reserved=250.0)
    assert advised(shop)["A"] == pytest.approx(shop.point().order_up_to - 250, abs=2)
    assert "less 250 reserved" in order_list(shop.engine)[0].reason


def test_a_gap_before_a_large_order_is_listed_with_the_order_to_expedite(shop):
    shop.send(100, Item(sku="A", lead_time_days=90, price=3), order(4000, due=at(170), placed_earlier=True))
    shop.count(100, 100)
    (gap,) = running_out(prospects(shop.engine))
    assert (gap.runs_out, gap.next_delivery, gap.expedite) == (on(105), on(170), "po")
    assert gap.units_short == pytest.approx(65 * 20, rel=0.1)
    assert gap.money_at_risk == pytest.approx(3 * gap.units_short, rel=0.01)
    assert advised(shop) == {}


def test_an_empty_shelf_is_sure_to_run_out_whatever_is_on_its_way(shop):
    shop.send(100, order(100, due=at(105), placed_earlier=True))
    shop.count(100, 0)
    (line,) = order_list(shop.engine)
    assert (line.needed_by, line.stockout_chance) == (on(100), 1)
    assert line.money_at_risk <= 7 * 20 + 5, "no more than sells between two deliveries"


def test_a_maximum_counts_at_delivery(shop):
    shop.send(100, Item(sku="A", max_stock=200))
    shop.count(100, 190)
    assert advised(shop)["A"] == pytest.approx(200 - (190 - 7 * 20), abs=3)
    assert "your maximum of 200" in order_list(shop.engine)[0].reason


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (Item(sku="A", max_stock=250, pack_size=200), "maximum"),
        (Dismiss(sku="A"), "dismissed"),
        (Closure(start=at(101), end="2199-01-01"), "closed"),
    ],
)
def test_an_order_that_is_held_back_is_listed_with_the_cause(shop, event, cause):
    shop.count(100, 250)
    shop.send(100.1, event)
    assert advised(shop) == {}
    assert [each.cause for each in held_back(prospects(shop.engine))] == [cause]


def test_a_closure_that_was_mistyped_shows_in_the_status_and_can_be_voided(shop):
    shop.count(100, 250)
    shop.send(100.1, Closure(start=at(101), end="2199-01-01"))
    assert shop.point().status == "closed"
    shop.send(100.2, Void(of="closure", start=at(101)))
    assert (shop.point().status, list(advised(shop))) == ("ok", ["A"])


def test_a_dismissed_line_comes_back_when_that_is_voided_or_the_shelf_empties(shop):
    shop.count(100, 250)
    shop.send(100.1, Dismiss(id="1", sku="A"), Void(of="dismiss", id="1", sku="A"))
    assert advised(shop)
    shop.send(100.2, Dismiss(id="2", sku="A"))
    assert not advised(shop)
    assert shop.count(100.5, 0).triggers and advised(shop)


def test_a_minimum_that_buys_years_of_stock_says_so(shop):
    shop.send(100, Item(sku="A", min_order=22_000))
    shop.count(100, 250)
    assert "the minimum order is 3 years of sales" in order_list(shop.engine)[0].reason


def test_a_replaced_item_is_used_up_and_not_bought_beside_its_successor(shop):
    shop.count(100, 900)
    shop.send(100, Item(location="main", sku="B", replaces="A"))
    shop.count(100, 0, sku="B")
    assert advised(shop) == {}
    shop.count(100.5, 100)
    assert list(advised(shop)) == ["B"] == [trigger.sku for trigger in shop.triggers]
    assert "100 of A, which it replaces" in order_list(shop.engine)[0].reason


def test_a_restore_knows_that_a_trigger_had_been_withdrawn_by_the_time_it_was_dismissed(shop):
    (trigger,) = shop.count(100, 250).triggers
    restored = snapshot.load(snapshot.dump(shop.engine))
    events = [Count(sku="A", on_hand=500), Dismiss(sku="A", trigger_id=trigger.id)]
    batch = Batch(events, [instant(100.01), instant(100.02)], [0, 1])
    journal = shop.engine.apply(batch)
    restored.recover(batch, journal.raised, journal.withdrawn)
    shop.engine = restored
    assert shop.count(100.5, 250).triggers, "dismissing a withdrawn trigger silences nothing"
