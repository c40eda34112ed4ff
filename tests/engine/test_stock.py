"""What moves stock on hand."""

from restock.contract.events import Adjustment, Return
from tests.engine.shop import at, receipt


def test_returns_and_adjustments_move_stock(shop):
    shop.count(100, 1000)
    shop.send(100.5, Return(sku="A", id="1", quantity=3), Return(sku="A", id="2", quantity=50, restocked=False))
    shop.send(100.5, Adjustment(sku="A", id="1", quantity=-10))
    assert shop.point().on_hand == 993


def test_a_sale_made_before_a_count_and_delivered_after_it_is_not_subtracted_again(shop):
    shop.count(100.5, 1000)
    shop.sell(101, 5, time=at(100.5))
    shop.sell(101, 7, time=at(100.6))
    assert shop.point().on_hand == 993


def test_a_count_delivered_late_keeps_the_sales_made_since(shop):
    shop.count(100, 1000, time=at(98))
    assert shop.point().on_hand == 960
    shop.count(100, 5000, time=at(97))
    assert shop.point().on_hand == 960


def test_a_receipt_may_be_back_dated_ninety_days_unless_a_count_covers_it(shop):
    shop.count(100, 1000)
    shop.send(150, receipt(5, "a", time=at(101)), receipt(70, "b", time=at(99)), receipt(900, "c", time=at(59)))
    assert shop.point().on_hand == 1005
    assert shop.rejected == ["late: dated more than 90 days ago"]


def test_a_sale_that_the_books_had_no_stock_for_marks_the_series_for_a_count(shop):
    shop.count(100, 5)
    shop.sell(100.5, 20)
    assert (shop.point().status, shop.point().position) == ("recount", shop.point().on_order)
    shop.send(101.5, receipt(100))
    assert shop.point().status == "recount"
    shop.count(101.6, 90)
    assert shop.point().status == "ok"
