"""Business days, the clock, repeats and lateness."""

from datetime import date, datetime

import pytest

from restock.contract.events import Batch, Item, Receipt, Sale, Tick
from restock.contract.settings import Location, Settings
from restock.engine.calendar import to_instant
from restock.engine.shard import Engine
from restock.views.points import points
from tests.engine.shop import Shop, at, sold_by_period


def business_days(settings, *sales):
    """Where each sale, given as a location and a time, is counted."""
    engine = Engine(settings)
    events = [Sale(id="1", location=where, sku=str(n), time=time, quantity=1) for n, (where, time) in enumerate(sales)]
    first = min(engine.state.calendar.instant(time, where) for where, time in sales)
    arrivals = [engine.state.calendar.instant(time, where) for where, time in sales]
    outcome = engine.apply(Batch([*events, Tick()], [*arrivals, first + 20 * 86_400_000_000], range(len(sales) + 1)))
    assert not outcome.rejected
    periods = engine.state.learner.window.open - 1 - sold_by_period(engine)[:, ::-1].argmax(axis=1)
    return [engine.state.calendar.first_day(int(period)) for period in periods]


@pytest.mark.parametrize(
    ("time", "day"),
    [
        ("2025-03-29T22:59:59Z", date(2025, 3, 29)),
        ("2025-03-29T23:00:00Z", date(2025, 3, 30)),
        ("2025-03-30T21:59:59Z", date(2025, 3, 30)),  # a day of 23 hours
        ("2025-03-30T22:00:00Z", date(2025, 3, 31)),
        ("2025-10-25T22:00:00Z", date(2025, 10, 26)),
        ("2025-10-26T22:59:59Z", date(2025, 10, 26)),  # a day of 25 hours
        ("2025-10-26T23:00:00Z", date(2025, 10, 27)),
        ("2025-03-30T02:30:00", date(2025, 3, 30)),  # a local time that never was
        ("2025-10-26T23:59:00", date(2025, 10, 26)),
        ("2025-10-26", date(2025, 10, 26)),
    ],
)
def test_business_days_follow_daylight_saving(time, day):
    assert business_days(Settings(timezone="Europe/Paris"), ("main", time)) == [day]


def test_a_day_that_has_no_midnight_starts_at_one():
    sales = [("main", "2024-09-08T03:59:59Z"), ("main", "2024-09-08T04:00:00Z")]
    assert business_days(Settings(timezone="America/Santiago"), *sales) == [date(2024, 9, 7), date(2024, 9, 8)]


def test_each_shop_has_its_own_business_day():
    zones = {"east": "Pacific/Kiritimati", "west": "Pacific/Pago_Pago"}
    settings = Settings(locations={name: Location(timezone=zone) for name, zone in zones.items()})
    sales = [(where, "2025-06-10T10:30:00Z") for where in ("east", "main", "west")]
    assert business_days(settings, *sales) == [date(2025, 6, 11), date(2025, 6, 10), date(2025, 6, 9)]


def test_weeks_start_on_monday():
    sales = [("main", "2025-06-08T23:59:00"), ("main", "2025-06-09T00:00:00")]
    assert business_days(Settings(period="week"), *sales) == [date(2025, 6, 2), date(2025, 6, 9)]


def test_a_period_closes_when_the_clock_reaches_its_end():
    engine = Engine(Settings(timezone="Asia/Tokyo"))
    for time, day in [("2025-06-10T14:59:59Z", 10), ("2025-06-10T15:00:00Z", 11)]:
        engine.apply(Batch([Tick()], [to_instant(datetime.fromisoformat(time))], [0]))
        assert engine.state.calendar.first_day(engine.state.learner.window.open) == date(2025, 6, day)


@pytest.mark.parametrize(("time", "cause"), [("2099-01-01T00:00:00Z", "after it arrived"), ("1970-01-01", "late")])
@pytest.mark.parametrize("sku", ["A", "new"])
def test_a_sale_with_a_wild_date_changes_nothing_else(time, cause, sku):
    wild, usual = Shop().trade(range(50)), Shop().trade(range(50))
    wild.sell(50, 500, sku, time=time)
    for shop in (wild, usual):
        shop.count(50, 100)
        shop.trade(range(50, 60))
    assert (points(wild.engine), wild.triggers, wild.anomalies) == (
        points(usual.engine),
        usual.triggers,
        usual.anomalies,
    )
    (rejection,) = wild.rejected
    assert cause in rejection


def test_a_sale_is_taken_until_its_period_is_sealed():
    shop = Shop()
    shop.count(0, 100)
    shop.sell(8.999, 1, time=at(1.5))
    shop.sell(9, 10, time=at(1.5))
    assert shop.point().on_hand == 99
    assert shop.rejected == ["late: its period was sealed 7 days after it ended"]


def test_a_repeat_counts_once_even_with_no_time_of_its_own():
    shop = Shop()
    shop.count(0, 100)
    for day in (1, 1, 2, 8.9):
        shop.send(day, Sale(id="t", sku="A", quantity=3))
    for day in (9, 9, 95):
        shop.send(day, Receipt(id="t", sku="A", quantity=20))
    assert (shop.point().on_hand, shop.rejected) == (117, [])


def test_one_id_may_serve_several_skus_and_locations():
    shop = Shop()
    keys = [("main", "A"), ("main", "B"), ("north", "A")]
    for location, sku in keys:
        shop.count(0, 10, sku, location=location)
        shop.send(0.5, Sale(id="t", location=location, sku=sku, quantity=3))
    assert [point.on_hand for point in points(shop.engine)] == [7, 7, 7]


@pytest.mark.parametrize("kind", [Sale, Receipt])
def test_the_same_id_with_another_quantity_is_a_conflict(kind):
    shop = Shop()
    shop.count(0, 100)
    outcome = shop.send(1, kind(id="t", sku="A", quantity=3), kind(id="t", sku="A", quantity=4))
    ((line, cause, _),) = outcome.rejected
    assert (line, cause.split(":")[0], abs(shop.point().on_hand - 100)) == (1, "conflict", 3)


def test_settings_never_expire():
    shop = Shop()
    shop.send(500, Item(location="main", sku="A", supplier="Mill", time=at(0)))
    assert shop.engine.item(0).supplier == "Mill"


def test_memory_is_bounded_by_the_open_window():
    shop = Shop()
    for day in range(200):
        shop.send(day + 0.5, *(Sale(id=f"{day}-{n}", sku="A", quantity=1) for n in range(50)))
        shop.send(day + 0.6, Receipt(id=str(day), sku="A", quantity=50))
        shop.count(day + 0.7, 1000)
    state = shop.engine.state
    assert (len(state.ledger.entries()), len(state.ledger.archive)) == (50 + 8 * 2, 8 * 50)
    assert len(state.facts.seen) < 95
    assert len(state.stock.books[0].receipts) < 95
    assert len(state.stock.books[0].counts) < 10
