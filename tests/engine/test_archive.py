"""Sales keep every digit, and their identity, when their period closes and they are packed."""

import numpy as np
import pytest

from restock.contract.events import Return, Sale
from restock.engine.archive import Archive
from restock.engine.entries import ENTRY, SALE
from restock.engine.facts import CONFLICT
from restock.views.points import points
from tests.engine.shop import Shop, at, instant, sold_by_period


def sales(size, step):
    rng, entries = np.random.default_rng(step), np.zeros(size, ENTRY)
    entries["key"], entries["kind"] = rng.integers(1, 2**64, size, np.uint64), SALE
    entries["time"] = instant(0) + step * rng.integers(0, (instant(7) - instant(0)) // step, size)
    entries["quantity"], entries["price"] = rng.uniform(0, 1e9, size).round(3), rng.choice([np.nan, 1.99], size)
    entries["promo"], entries["stocked"] = rng.choice([0, 0.25], size), rng.random(size) < 0.9
    entries["row"], entries["period"] = rng.choice([0, 1, 5, 40], size), rng.choice([7, 9], size)
    return entries


@pytest.mark.parametrize("step", [1, 1000, 86_400_000_000])
@pytest.mark.parametrize("size", [1, 257, 70_000])
def test_what_is_packed_comes_back_the_same(size, step):
    entries, packed, archive = sales(size, step), Archive(), Archive()
    packed.add(entries, np.ones(size, bool))
    archive.load(packed.arrays())

    back = np.concatenate([part for period in (7, 8, 9) for part in archive.of_period(period, np.ones(41, bool))])
    assert np.sort(back, order="key").tobytes() == np.sort(entries, order="key").tobytes()
    assert archive.quantities(entries).tolist() == entries["quantity"].tolist()
    entries["row"] += 1
    assert np.isnan(archive.quantities(entries)).all()


def test_a_sale_of_a_closed_period_is_still_known_by_its_id():
    shop, sale = Shop(), Sale(id="7", sku="A", quantity=3)
    shop.count(0.1, 50)
    shop.send(0.5, sale)
    shop.send(3.5, sale, Sale(id="7", sku="A", quantity=4), Return(id="7", sku="A", quantity=1))
    assert shop.rejected == [CONFLICT]
    assert points(shop.engine)[0].on_hand == 48


def test_late_counts_and_returns_meet_the_sales_of_a_closed_period():
    shop = Shop()
    for day, quantity in ((0.2, 2), (0.6, 5), (0.7, 3), (1.5, 1)):
        shop.sell(day, quantity)
    shop.count(3.5, 50, time=at(0.4))
    shop.send(3.6, Return(id="r", sku="A", quantity=5, time=at(0.9)))
    shop.tick(4)
    assert points(shop.engine)[0].on_hand == 46
    assert sold_by_period(shop.engine)[0, -4:].tolist() == [5, 1, 0, 0]


def test_what_a_series_sold_over_any_span_adds_up_across_blocks():
    entries, archive = sales(3000, 1000), Archive()
    entries["quantity"] = np.random.default_rng(0).integers(1, 9000, len(entries)) / 1000
    for day in range(7):
        archive.add(entries, (instant(day) <= entries["time"]) & (entries["time"] < instant(day + 1)))
    own = entries[entries["row"] == 5]
    for after, until in ((-1, 9), (1, 3), (0.5, 4.25), (2.1, 2.2), (8, 9)):
        within = (instant(after) < own["time"]) & (own["time"] <= instant(until))
        assert archive.sold(5, instant(after), instant(until)) == pytest.approx(own["quantity"][within].sum())
    assert archive.sold(4, instant(-1), instant(9)) == archive.sold(99, instant(-1), instant(9)) == 0
