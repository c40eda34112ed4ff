"""Snapshots that commit f0551af wrote after 130 days of trade, each beside what that commit said of its series.

Of the four SKUs, A was approved and received by order, B ordered and received with no order named, C only counted, and
D sometimes dismissed. There are two time zones, a plan, a closure, and a part delivery.
"""

import gzip
from pathlib import Path

import numpy as np
import pytest
from msgspec import msgpack

from restock.contract.events import Batch, Receipt, Tick
from restock.engine import snapshot
from restock.views.cards import cards
from tests.engine.shop import Shop, instant


@pytest.fixture(params=["daily", "weekly", "normal"])
def sample(request):
    packed = (Path(__file__).parent / "samples" / f"format-1-{request.param}.msgpack.gz").read_bytes()
    stored, shop = msgpack.decode(gzip.decompress(packed)), Shop()
    shop.engine = snapshot.load(stored["snapshot"])
    return shop, stored["series"]


def stock_and_supply(engine):
    return [
        (*card.standing.key, card.standing.shelf.on_hand, {each.id: each.open for each in card.orders + card.triggers})
        for card in cards(engine, np.arange(len(engine.series)))
    ]


def test_stock_orders_and_triggers_open_whole_and_can_be_stored_again(sample):
    shop, released = sample
    expected = [(each["location"], each["sku"], each["on_hand"], each["open"]) for each in released]
    assert stock_and_supply(shop.engine) == expected
    assert stock_and_supply(snapshot.load(snapshot.dump(shop.engine))) == expected


def test_beliefs_plans_and_closures_give_about_the_same_forecast(sample):
    shop, released = sample
    rows = np.arange(len(released))
    fortnight = shop.engine.forecast(rows, 14).total(np.full(len(rows), 14.0)).mean
    assert fortnight.tolist() == pytest.approx([each["fortnight"] for each in released], rel=0.1)


def test_goods_that_were_matched_are_not_matched_again_and_old_ids_are_still_repeats(sample):
    shop, _ = sample
    before = stock_and_supply(shop.engine)
    shop.send(129.8, Receipt(id="part", sku="C", quantity=100, order_id="far"))
    for location, sku, on_hand, _ in before:
        shop.count(129.9, on_hand, sku, location=location)
    raised = {trigger.id for trigger in shop.triggers}
    after = [
        (*rest, {id: units for id, units in supply.items() if id not in raised})
        for *rest, supply in stock_and_supply(shop.engine)
    ]
    assert (after, shop.rejected) == (before, [])


def test_its_orders_are_announced_at_the_first_event_after_any_restore_and_only_then(sample):
    shop, _ = sample
    shop.engine.recover(Batch([Tick()], [instant(129.7)], [0]), [])
    shop.engine = snapshot.load(snapshot.dump(shop.engine))
    held = cards(shop.engine, np.arange(len(shop.engine.series)))
    announced = {
        (line.location, line.sku, line.order_id): line.open for line in shop.tick(129.8).order_lines if line.open
    }
    assert announced == {(*card.standing.key, order.id): order.open for card in held for order in card.orders} != {}
    assert not shop.tick(129.9).order_lines
