"""Triggers, and what uses them up."""

import pytest

from restock.contract.events import Adjustment, Approve, Dismiss, Item
from restock.views.open_supply import overdue
from restock.views.order_list import order_list
from restock.views.points import points
from restock.views.surplus import surplus
from tests.engine.shop import at, on, order, receipt


@pytest.fixture
def trigger(shop):
    (raised,) = shop.count(100, 250).triggers
    return raised


def test_a_series_that_was_never_counted_has_a_reorder_point_and_no_trigger(shop):
    point = shop.point()
    assert 280 < point.reorder_point < 340
    assert point.order_up_to == pytest.approx(point.reorder_point + 140, abs=7)
    assert (point.position, point.status, shop.triggers) == (None, "uncounted", [])


def test_a_series_in_its_first_period_of_sales_is_new_and_not_dead_stock(shop):
    shop.count(100, 500, sku="B")
    assert [line.kind for line in surplus(shop.engine)] == ["dead"]
    shop.sell(100.5, 9, sku="B")
    assert (points(shop.engine)[1].status, surplus(shop.engine)) == ("new", [])
    shop.tick(101)
    assert points(shop.engine)[1].status == "ok"


def test_the_sale_that_reaches_the_reorder_point_raises_the_trigger(shop):
    point = shop.point()
    assert not shop.count(100, point.reorder_point + 2).triggers
    assert not shop.sell(100.3, 1).triggers
    (trigger,) = shop.sell(100.4, 1).triggers
    assert (trigger.position, trigger.quantity) == (point.reorder_point, point.order_up_to - point.reorder_point)
    assert trigger.time.isoformat() == at(100.4)
    assert shop.point().position == point.order_up_to


def test_a_trigger_says_when_stock_runs_out_and_why(trigger):
    assert trigger.needed_by == on(112)
    assert "95% service" in trigger.reason
    assert "The position is 250" in trigger.reason


def test_stock_that_stays_under_the_reorder_point_raises_no_second_trigger(shop, trigger):
    shop.trade(range(100, 105), steady=True)
    assert shop.point().on_hand == 150
    assert shop.triggers == [trigger]


def test_a_slow_supplier_is_chased_and_not_bought_from_again(shop, trigger):
    shop.send(100.2, order(trigger.quantity, due=at(107), trigger_id=trigger.id))
    shop.tick(115)
    assert shop.triggers == [trigger]
    (late,) = overdue(shop.engine)
    assert (late.kind, late.id, late.quantity, late.days_late) == ("order", "po", trigger.quantity, 8)


def test_a_trigger_that_nobody_answers_never_expires(shop):
    """The first leaves out the week's lost sales, so a second follows when it is due. Together they fill the shelf."""
    shop.count(100, 0)
    shop.count(300, 0)
    assert [each.time.date() for each in shop.triggers] == [on(100), on(107)]
    assert sum(each.quantity for each in shop.triggers) == pytest.approx(shop.point().order_up_to, rel=0.05)
    assert [late.id for late in overdue(shop.engine)] == [each.id for each in shop.triggers]


@pytest.mark.parametrize("named", [True, False])
def test_a_postponed_order_raises_no_second_trigger(shop, trigger, named):
    shop.send(100.2, order(trigger.quantity, due=at(107), trigger_id=trigger.id if named else None))
    shop.send(101, order(trigger.quantity, due=at(200)))
    shop.trade(range(101, 104), steady=True)
    assert shop.triggers == [trigger]


@pytest.mark.parametrize("order_id", ["po", None])
def test_a_part_delivery_leaves_the_rest_on_order(shop, trigger, order_id):
    shop.send(100.2, order(trigger.quantity, trigger_id=trigger.id))
    shop.send(100.4, receipt(30, order_id=order_id))
    point = shop.point()
    assert (point.on_hand, point.on_order) == (280, trigger.quantity - 30)
    assert shop.triggers == [trigger]


def test_an_order_of_the_buyers_own_for_months_ahead_does_not_suppress_todays(shop):
    shop.send(100, order(5000, due=at(190)))
    assert len(shop.count(100, 250).triggers) == 1


def test_an_order_for_months_ahead_takes_neither_an_open_trigger_nor_its_goods(shop, trigger):
    shop.send(100.1, order(5000, due=at(190)))
    assert [line.quantity for line in order_list(shop.engine)] == [trigger.quantity]
    shop.send(100.2, receipt(trigger.quantity))
    assert (order_list(shop.engine), shop.point().on_order) == ([], 0)


def test_an_order_said_to_be_open_is_not_among_the_goods_counted_at_that_time(shop):
    shop.count(100, 1000, time=at(99))
    shop.send(100, order(300, placed_earlier=True))
    shop.count(100, 1500)
    assert shop.point().on_order == 300


def test_a_discontinued_item_leaves_the_order_list(shop, trigger):
    shop.send(100.1, Item(sku="A", active=False))
    assert order_list(shop.engine) == []


def test_an_order_due_soon_counts_towards_the_position(shop):
    shop.send(100, order(200, due=at(104)))
    assert not shop.count(100, 250).triggers
    assert shop.point().position == 450


def test_cancelling_the_order_raises_a_new_trigger(shop, trigger):
    shop.send(100.1, order(trigger.quantity, trigger_id=trigger.id))
    (again,) = shop.send(100.2, order(0)).triggers
    assert again.quantity == trigger.quantity
    assert again.id != trigger.id


def test_of_two_versions_of_an_order_the_later_time_wins(shop):
    shop.send(100.5, order(300, time=at(100.4)), order(100, time=at(100.2)))
    assert shop.point().on_order == 300


def test_an_order_uses_up_the_trigger_that_it_names_before_the_oldest(shop, trigger):
    (second,) = shop.send(100.1, Item(sku="A", min_stock=500)).triggers
    shop.send(100.2, order(second.quantity, trigger_id=second.id))
    shop.tick(120)
    assert {late.id for late in overdue(shop.engine) if late.kind == "trigger"} == {trigger.id}


def test_one_order_may_answer_several_triggers(shop, trigger):
    (second,) = shop.send(100.1, Item(sku="A", min_stock=500)).triggers
    total = trigger.quantity + second.quantity
    assert [line.quantity for line in order_list(shop.engine)] == [total]
    shop.send(100.2, order(total, trigger_id=trigger.id))
    assert (shop.point().on_order, order_list(shop.engine)) == (total, [])


@pytest.mark.parametrize("order_id", ["po", None])
def test_a_receipt_may_arrive_before_its_order(shop, trigger, order_id):
    shop.send(101, receipt(trigger.quantity, order_id=order_id))
    shop.send(102, order(trigger.quantity, time=at(100.2), trigger_id=trigger.id))
    assert shop.point().on_order == 0


def test_a_count_that_finds_more_is_taken_as_the_delivery(shop, trigger):
    shop.count(106, 250 + trigger.quantity)
    assert shop.point().on_order == 0
    assert shop.triggers == [trigger]


@pytest.mark.parametrize(("on_hand", "typed", "hours"), [(250, 2500, 0.2), (250, 350, 20), (0, 400, 0.5)])
def test_a_mistyped_count_that_is_corrected_orders_nothing_again(shop, on_hand, typed, hours):
    (trigger,) = shop.count(100, on_hand).triggers
    shop.count(100.1, typed)
    shop.count(100.101, typed)
    shop.count(100.1 + hours / 24, on_hand)
    assert (shop.point().on_order, shop.triggers) == (trigger.quantity, [trigger])


def test_goods_that_are_counted_in_and_thrown_out_that_night_were_delivered(shop):
    (first,) = shop.count(100, 0).triggers
    shop.count(106.3, first.quantity)
    assert shop.count(106.8, 0).triggers
    assert shop.point().on_order == sum(later.quantity for later in shop.triggers[1:])


@pytest.mark.parametrize("counted_in", [True, False])
def test_a_receipt_with_only_a_date_counts_once_whether_or_not_that_days_count_saw_it(shop, trigger, counted_in):
    shop.count(101.4, 250 + trigger.quantity * counted_in)
    shop.send(101.7, receipt(trigger.quantity, time=str(on(101))))
    assert (shop.point().on_hand, shop.point().on_order) == (250 + trigger.quantity, 0)
    assert shop.triggers == [trigger]


@pytest.mark.parametrize("named", [True, False])
def test_goods_that_a_trigger_already_knew_of_do_not_use_up_its_order(shop, named):
    shop.count(100, 1000)
    shop.send(100.2, Adjustment(sku="A", id="1", quantity=-500), Item(sku="A", active=False))
    shop.count(100.3, 600)
    (trigger,) = shop.send(100.3, Item(sku="A", active=True, lead_time_days=30)).triggers
    shop.send(100.3, order(trigger.quantity, trigger_id=trigger.id if named else None))
    assert (shop.point().on_order, shop.triggers) == (trigger.quantity, [trigger])


@pytest.mark.parametrize("reported", [102, 130])
def test_a_receipt_reported_after_a_count_saw_it_is_not_used_twice(shop, trigger, reported):
    shop.count(101, 250 + trigger.quantity)
    (second,) = shop.count(101.5, 0).triggers
    shop.send(reported, receipt(trigger.quantity, time=at(100.5)))
    assert (shop.point().on_hand, shop.point().on_order) == (0, sum(each.quantity for each in shop.triggers[1:]))
    assert shop.triggers[:2] == [trigger, second] and shop.point().position <= shop.point().order_up_to + 3


def test_a_receipt_booked_after_a_count_saw_its_goods_does_not_erase_the_next_order(shop):
    shop.send(100, order(300, "first"), order(300, "second"))
    shop.count(100.1, 20)
    shop.count(100.2, 320)
    shop.send(100.3, receipt(300, order_id="first"))
    shop.count(100.4, 320)
    assert (shop.point().position, shop.triggers) == (620, [])


def test_a_buyer_who_reports_only_counts_orders_what_was_sold_and_no_more(shop):
    on_hand, arriving = 400, {}
    for day in range(100, 400):
        on_hand += arriving.pop(day, 0)
        seen = len(shop.triggers)
        if day % 5 == 0:
            shop.count(day + 0.1, on_hand)
        shop.sell(day + 0.5, 20)
        on_hand -= 20
        shop.tick(day + 1)
        arriving[day + 7] = sum(trigger.quantity for trigger in shop.triggers[seen:])
        assert on_hand >= 0
        assert on_hand + sum(arriving.values()) <= shop.point().order_up_to + 20
    book = shop.engine.state.stock.books[0]
    assert len(book.triggers) + len(book.past_triggers) < 20 < len(shop.triggers), "old triggers are forgotten"


def test_a_dismissal_keeps_the_series_quiet_until_the_next_review(shop, trigger):
    shop.send(100.5, Dismiss(sku="A", trigger_id=trigger.id))
    shop.trade(range(101, 107), steady=True)
    assert (shop.triggers, shop.point().on_order) == ([trigger], 0)
    assert len(shop.sell(107.6, 1).triggers) == 1


def test_a_dismissal_may_name_its_own_end(shop, trigger):
    shop.send(100.5, Dismiss(sku="A", trigger_id=trigger.id, until=at(102)))
    assert not shop.sell(101.5, 20).triggers
    assert len(shop.tick(102).triggers) == 1


def test_a_double_click_or_a_second_tab_orders_once(shop, trigger):
    click = Approve(sku="A", id="1", quantity=500, trigger_ids=(trigger.id,))
    (approved,) = shop.send(100.5, click, click, Approve(sku="A", id="2", quantity=9, trigger_ids=(trigger.id,))).orders
    assert (approved.order_id, approved.quantity, approved.due) == ("1", 500, on(107))
    assert (shop.point().on_order, order_list(shop.engine), len(shop.rejected)) == (500, [], 1)
    shop.send(101, order(500, "1"), receipt(500, order_id="1"))
    assert shop.point().on_order == 0


def test_a_planner_who_approves_most_of_a_need_is_not_asked_again_until_the_next_review(shop):
    (trigger,) = shop.count(100, 0).triggers
    shop.send(100.5, Approve(sku="A", id="1", quantity=trigger.quantity // 2 + 9, trigger_ids=(trigger.id,)))
    assert (shop.triggers, order_list(shop.engine)) == ([trigger], [])
    assert shop.point().position < shop.point().reorder_point
    assert len(shop.tick(108).triggers) == 1


def test_approving_a_small_part_of_a_need_leaves_the_rest_on_the_list(shop):
    (trigger,) = shop.count(100, 0).triggers
    shop.send(100, Approve(sku="A", id="1", quantity=2, trigger_ids=(trigger.id,)))
    assert [line.quantity for line in order_list(shop.engine)] == [trigger.quantity - 2]


def test_dismissing_an_unknown_trigger_is_rejected(shop):
    shop.send(100, Dismiss(sku="A", trigger_id="nothing"))
    assert "no trigger with that id" in shop.rejected[0]
