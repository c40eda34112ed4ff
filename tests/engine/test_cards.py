"""Cards hold all that the page shows of a series, and need writing again only when more than its stock has changed."""

import pytest
from msgspec import msgpack

from restock.contract.events import Dismiss, Item, Plan, Receipt, Return, Review, Sale
from restock.engine import snapshot
from restock.engine.recent import FLAGGED, KNOWN, PERIODS, expected
from restock.views.cards import Card, cards
from restock.views.order_list import order_lines, order_list
from restock.views.points import points
from restock.views.prospects import prospects_of
from tests.engine.shop import Shop, at, on


def stored(engine):
    """As they come back from Redis."""
    return msgpack.decode(msgpack.encode(cards(engine, engine.state.all_rows())), type=list[Card])


@pytest.fixture
def shop():
    shop = Shop().trade(range(28), skus="AB", steady=True)
    shop.count(28.1, 200, "A")
    shop.count(28.1, 900, "B")
    shop.engine.state.ledger.take_restated(len(shop.engine.series))
    return shop


def restated(shop):
    return [sku for (_, sku), flag in zip(shop.engine.series, shop.engine.state.ledger.restated, strict=False) if flag]


def test_an_ordinary_sale_asks_for_no_new_card(shop):
    shop.count(28.1, 600, "A")
    shop.engine.state.ledger.take_restated(len(shop.engine.series))
    shop.sell(28.2, 1, "A")
    shop.sell(28.2, 1, "B")
    assert restated(shop) == []


@pytest.mark.parametrize(
    "event",
    [
        lambda shop: Dismiss(sku="A", trigger_id=shop.triggers[0].id),
        lambda _: Receipt(id="r", sku="A", quantity=5),
        lambda _: Item(sku="A", name="Tea"),
        lambda _: Plan(sku="A", start=at(30), end=at(31), uplift=2),
        lambda _: Review(sku="A", date=at(27), verdict="one_off"),
        lambda _: Sale(id="spike", sku="A", quantity=90),
    ],
)
def test_anything_else_that_a_card_shows_asks_for_a_new_one(shop, event):
    before = msgpack.encode(stored(shop.engine)[1])
    shop.send(28.2, event(shop))
    assert restated(shop) == ["A"]
    assert msgpack.encode(stored(shop.engine)[1]) == before


def test_a_series_first_sale_asks_for_its_card_however_many_came_before(shop):
    for number in range(40):
        shop.sell(28.2, 1, f"new {number}")
        assert shop.engine.state.ledger.take_restated(len(shop.engine.series))[-1]


def test_an_old_card_and_the_new_point_give_the_engines_own_order_list(shop):
    shop.send(28.1, *(Item(sku=sku, supplier="S", unit_cost=1, min_order_value=500) for sku in "AB"))
    old = stored(shop.engine)
    shop.sell(28.2, 15, "A")
    shop.sell(28.2, 15, "B")
    now = [card.at(point).standing for card, point in zip(old, points(shop.engine), strict=True)]
    lines = order_lines(prospects_of(now, shop.engine.clock))
    assert lines == order_list(shop.engine)
    assert lines[0].on_hand == 185 and sum(line.top_up for line in lines) > 0


def test_history_anomalies_and_verdicts_survive_a_snapshot(shop):
    shop.sell(28.5, 200, "B")
    shop.send(29.1, Review(sku="B", date=at(28), verdict="one_off"))
    card = stored(snapshot.load(snapshot.dump(shop.engine)))[1]
    assert msgpack.encode(card) == msgpack.encode(stored(shop.engine)[1])
    assert card.past["sold"][-3:].tolist() == [20, 20, 200] and card.past["flags"][-1] & FLAGGED
    assert [(each.anomaly.date, each.sold, each.verdict) for each in card.surprises] == [(on(28), 200, "one_off")]
    assert expected(card.past, card.standing.target["family"]).mean[-1] == pytest.approx(
        card.surprises[0].anomaly.expected, 0.01
    )


def test_a_late_sale_reaches_the_chart_at_the_next_close(shop):
    shop.sell(28.5, 3, "B", time=at(26.5))
    shop.tick(29)
    assert stored(shop.engine)[1].past["sold"][-3] == 23


def test_a_spike_that_was_cancelled_is_not_shown(shop):
    shop.sell(28.5, 200, "B")
    assert [each.sold for each in stored(shop.engine)[1].surprises] == [200]
    shop.send(28.6, Return(id="oops", sku="B", quantity=200))
    shop.trade([28], skus="AB", steady=True)
    assert stored(shop.engine)[1].surprises == []


def test_only_the_last_periods_are_kept():
    shop = Shop().trade(range(28), steady=True).trade([28], rate=200, steady=True)
    assert stored(shop.engine)[0].surprises
    shop.trade(range(29, 29 + PERIODS), steady=True)
    (card,) = stored(shop.engine)
    assert card.past["sold"].tolist() == [20] * PERIODS and (card.past["flags"] & KNOWN).all()
    assert on(28) not in [each.anomaly.date for each in card.surprises]
    assert sum(name.startswith("recent.") for name in shop.engine.state.learner.recent.arrays()) == PERIODS
