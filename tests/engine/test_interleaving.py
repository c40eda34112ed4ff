"""Sales and checks wait while other SKUs' events are handled. No decision, and no order of decisions, shows it."""

import random

import pytest

from restock.contract import events as e
from restock.contract.settings import Settings
from restock.engine import snapshot
from restock.engine.shard import Engine
from restock.views.points import points
from tests.engine.shop import at, instant, on

SERIES = [{"location": location, "sku": f"sku-{n}"} for location in ("north", "south") for n in range(40)]
TODAY, LISTS = 28, ("raised", "withdrawn", "answers", "order_lines", "anomalies", "rejected")


def opened_shop(rng):
    sales = [(day, e.Sale(id=str(day), quantity=rng.randrange(3, 9), **key)) for day in range(TODAY) for key in SERIES]
    counts = [(TODAY, e.Count(on_hand=rng.randrange(70, 130), **key)) for key in SERIES]
    (engine := Engine(Settings())).go_live()
    engine.apply(batch(sales + counts))
    return snapshot.dump(engine)


def busy_day(rng, size=1500):
    for number in range(size):
        day, key, id = TODAY + 0.3 + number // 7 / size, rng.choice(SERIES), f"today-{number}"
        sales = [
            e.Sale(id=id, quantity=rng.randrange(1, 5), **key),
            e.Sale(id=id, quantity=2, time=at(day - rng.random()), **key),
            e.Sale(id=str(TODAY - 1), quantity=99, time=at(TODAY - 1), **key),
            e.Sale(id=id, quantity=1, sku=f"new-{number % 9}"),
        ]
        others = [
            e.Count(on_hand=rng.randrange(40, 130), **key),
            e.Receipt(id=id, quantity=rng.choice([6, 60]), **key),
            e.Order(order_id=id, quantity=rng.choice([6, 60]), **key),
            e.Return(id=id, quantity=1, **key),
            e.Adjustment(id=id, quantity=-8, **key),
            e.Plan(sku=key["sku"], start=str(on(TODAY)), end=str(on(TODAY + 9)), uplift=rng.choice([0.5, 2])),
            e.Receipt(id=id, quantity=1, time=at(day + 2), **key),
        ]
        yield day, rng.choice(others) if rng.random() < 0.2 else rng.choices(sales, [30, 6, 1, 1])[0]


def batch(log):
    return e.Batch([event for _, event in log], [instant(day) for day, _ in log], range(len(log)))


@pytest.mark.parametrize("seed", range(3))
def test_a_busy_day_in_one_batch_gives_what_it_gives_one_event_at_a_time(seed):
    shop, log = opened_shop(rng := random.Random(seed)), batch(list(busy_day(rng)))
    together, singly = snapshot.load(shop), snapshot.load(shop)
    whole, each = together.apply(log), [singly.apply(log.cut(n, n + 1)) for n in range(len(log.events))]
    for name in LISTS:
        assert len(getattr(whole, name)) > 5, f"the day has several of {name}"
        assert getattr(whole, name) == [decision for outcome in each for decision in getattr(outcome, name)]
    assert points(together) == points(singly)
