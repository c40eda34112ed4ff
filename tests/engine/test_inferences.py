"""Deliveries that show only as a higher count."""

import numpy as np
import pytest

from restock.contract.events import Confirm, Receipt, Void
from restock.views.open_supply import probably_arrived
from tests.engine.shop import at, order, receipt


@pytest.fixture
def waiting(shop):
    """400 on hand, and 144 ordered on day 100 for day 107."""
    shop.count(100, 400)
    shop.send(100.1, order(144, due=at(107)))
    return shop


def arrived(shop):
    return [(each.order_id, each.quantity) for each in probably_arrived(shop.engine)]


def test_a_count_that_finds_an_order_near_its_day_makes_it_probably_arrived_and_leaves_its_quantity(waiting):
    waiting.count(106.5, 400 + 140)
    assert (arrived(waiting), waiting.point().on_order) == ([("po", 144)], 0)
    assert waiting.engine.state.stock.books[0].order("po").quantity == 144


@pytest.mark.parametrize(
    "counts",
    [[(106, 406)], [(100.5, 544)], [(106, 16), (106.04, 160)], [(106, 544), (106.01, 400)]],
    ids=["six over the books", "on the day of the order", "16 corrected to 160", "a slip put right"],
)
def test_a_count_of_the_wrong_size_or_time_is_no_delivery(waiting, counts):
    for day, on_hand in counts:
        waiting.count(day, on_hand)
    assert arrived(waiting) == []
    assert waiting.engine.state.stock.books[0].order("po").open == 144


def test_an_inference_can_be_denied_and_the_denial_voided(waiting):
    waiting.count(106.5, 544)
    waiting.send(106.6, Confirm(id="1", sku="A", order_id="po", arrived=False))
    assert (arrived(waiting), waiting.point().position) == ([], 544 + 144)
    waiting.send(106.7, Void(of="confirm", id="1", sku="A"))
    assert arrived(waiting) == [("po", 144)]


def test_confirming_it_books_the_goods_once(waiting):
    waiting.count(106.5, 544)
    waiting.send(106.6, Confirm(sku="A", order_id="po"))
    assert (arrived(waiting), waiting.point().on_hand, waiting.point().on_order) == ([], 544, 0)


def test_a_receipt_with_no_time_books_the_goods_that_the_count_found_and_does_not_add_them_again(waiting):
    waiting.count(106.5, 544)
    waiting.send(107.5, Receipt(id="r", sku="A", quantity=144, order_id="po"))
    assert (arrived(waiting), waiting.point().on_hand, waiting.point().on_order) == ([], 544, 0)
    waiting.send(107.6, Void(of="receipt", id="r", sku="A"))
    assert (arrived(waiting), waiting.point().on_hand) == ([("po", 144)], 544)


def test_a_receipt_that_is_dated_after_the_count_is_other_goods(waiting):
    waiting.count(106.5, 544)
    waiting.send(107.5, Receipt(id="r", time=at(107.4), sku="A", quantity=144, order_id="po"))
    assert (waiting.point().on_hand, waiting.point().on_order) == (544 + 144, 0)


def test_voiding_the_count_opens_the_order_again(waiting):
    waiting.count(106.5, 544, id="c")
    waiting.send(108, Void(of="count", id="c", sku="A"))
    assert (waiting.point().on_hand, waiting.point().on_order) == (400, 144)


@pytest.mark.parametrize("order_id", ["po", None])
def test_voiding_a_receipt_takes_back_its_goods_and_what_it_taught(waiting, order_id):
    waiting.send(103, receipt(144, order_id=order_id))
    waiting.send(104, Void(of="receipt", id="r", sku="A"), Void(of="receipt", id="r", sku="A"))
    assert (waiting.point().on_hand, waiting.point().on_order, waiting.rejected) == (400, 144, [])
    assert waiting.engine.state.suppliers.deliveries[0] == []


def test_a_void_of_nothing_is_rejected_with_the_remedy(waiting):
    waiting.send(101, Void(of="sale", id="never", sku="A"))
    assert waiting.rejected == [
        "no sale of the last 7 days has that location, SKU and id: correct the stock with a count"
    ]


@pytest.mark.parametrize(("every", "seed"), [(1, 0), (3, 1), (7, 2)])
def test_a_shop_that_reports_only_counts_and_miscounts_stays_in_stock_for_months(shop, every, seed):
    """It buys each trigger. Deliveries come up to two days late, 2% is stolen, and a count in twenty is far out."""
    rng, on_hand, arriving, bought, lost, stocks = np.random.default_rng(seed), 400, {}, 0, 0, []
    for day in range(100, 340):
        on_hand += arriving.pop(day, 0)
        if day % every == 0:
            slip = rng.choice([0.5, 1.6]) if rng.random() < 0.05 else rng.normal(1, 0.02)
            shop.count(day + 0.3, round(on_hand * slip))
        sold = min(wanted := rng.poisson(20), on_hand)
        shop.sell(day + 0.5, sold)
        on_hand, lost = on_hand - sold - rng.binomial(min(on_hand - sold, 20), 0.02), lost + wanted - sold
        for trigger in shop.triggers[bought:]:
            due = day + 7 + rng.integers(3)
            arriving[due] = arriving.get(due, 0) + int(trigger.quantity)
        bought = len(shop.triggers)
        stocks.append(on_hand)
    assert lost <= 0.01 * 240 * 20
    assert np.mean(stocks) < 15 * 20, "a miscount may leave one order too many for some weeks, but no more"
    assert shop.point().on_order <= sum(arriving.values()) + 160, "at most one delivery is not yet seen"
