"""Seasonal, new, lumpy and sold-out items, through the engine."""

import numpy as np
import pytest

from restock.contract.events import Count, Item, Plan, Review, Void
from restock.demand.notes import Note
from restock.engine import snapshot
from tests.engine.shop import Shop, at, on


def sell(shop, sales, step=1):
    """`sales` is by SKU and period. The last period is closed."""
    for period, quantities in enumerate(zip(*sales.values(), strict=True)):
        for sku, quantity in zip(sales, quantities, strict=True):
            if quantity:
                shop.sell(period * step + 0.5, quantity, sku)
    shop.tick((period + 1) * step)
    return shop


def ahead(shop, days, sku="A"):
    return shop.engine.forecast(np.array([shop.engine.series.index(("main", sku))]), days)


def total(shop, days, sku="A"):
    return ahead(shop, days, sku).total(np.array([float(days)])).mean[0]


def notes(shop, days, sku="A"):
    return Note(int(ahead(shop, days, sku).notes_over(np.array([days]))[0]))


def winters(weeks, seasons=3):
    """140 a week in weeks 44 to 50 of the first `seasons` years, beside a staple."""
    week = np.arange(weeks)
    in_season = (week % 52 >= 44) & (week % 52 <= 50) & (week < 52 * seasons)
    return sell(Shop(period="week"), {"A": 140 * in_season, "B": [70] * weeks}, step=7)


def test_an_item_that_sells_only_in_its_season_is_forecast_for_it_and_not_before():
    eve, summer = winters(148), winters(130)
    assert eve.point().status != "faded" and Note.IN_SEASON in notes(eve, 14)
    assert total(eve, 14) == pytest.approx(280, rel=0.25)
    assert summer.point().status != "faded" and Note.OUT_OF_SEASON in notes(summer, 14)
    assert total(summer, 56) < 20 and total(summer, 182) == pytest.approx(980, rel=0.3)


@pytest.mark.parametrize("off_season", [0, 3])
def test_a_season_that_starts_in_midweek_is_forecast_from_its_first_day(off_season):
    day = np.arange(2 * 365 + 101)
    rate = np.where((day % 365 >= 101) & (day % 365 < 143), 30, off_season)
    shop = sell(Shop(), {"A": rate, "B": [10] * len(day)})
    assert total(shop, 14) == pytest.approx(420, rel=0.15)


def test_a_season_is_not_carried_past_its_end():
    shop = winters(153)
    assert total(shop, 91) - total(shop, 28) < 140


def test_an_item_that_missed_its_season_has_faded():
    assert winters(165, seasons=2).point().status == "faded"


@pytest.mark.parametrize("since", [1, 15, 29])
def test_a_regular_buyers_lot_is_ready_at_any_time(since):
    days = np.arange(150 + since)
    shop = sell(Shop(), {"A": 300 * (days % 30 == 0), "B": [10] * len(days)})
    point = shop.point()
    assert point.daily_demand == pytest.approx(10) and 300 <= point.reorder_point <= 600 and not shop.anomalies


@pytest.mark.parametrize("days", [7, 35])
def test_a_steady_seller_that_stopped_and_is_counted_at_zero_is_sold_out(days):
    shop = sell(Shop(), {"A": [10] * 100 + [0] * days, "B": [10] * (100 + days)})
    before = shop.point().daily_demand
    assert before < 6
    shop.send(100.1 + days, Count(sku="A", id="wrong", on_hand=0), Void(of="count", id="wrong", sku="A"))
    assert shop.point().daily_demand == before
    shop.count(100.2 + days, 0)
    assert shop.point().daily_demand == pytest.approx(10, rel=0.1) and Note.SOLD_OUT in notes(shop, 14)
    assert shop.trade(range(100 + days, 110 + days), skus="B").point().daily_demand == pytest.approx(10, rel=0.1)


def test_an_item_that_stopped_with_stock_on_the_shelf_has_faded():
    shop = sell(Shop(), {"A": [10] * 100 + [0] * 35, "B": [10] * 135})
    shop.count(135.1, 40)
    assert (shop.point().status, shop.point().daily_demand) == ("faded", 0)


def test_a_first_sale_among_slow_movers_gives_a_small_order_that_says_so():
    sales = dict(enumerate(np.random.default_rng(0).poisson(0.03, (200, 90)).tolist()))
    shop = sell(Shop(), {str(sku): each for sku, each in sales.items()} | {"A": [0] * 89 + [2]})
    assert shop.point().daily_demand < 0.3 and shop.point().reorder_point < 15
    assert Note.LITTLE_EVIDENCE in notes(shop, 14)


@pytest.mark.parametrize("period", ["day", "week"])
def test_a_slip_in_a_new_items_second_sale_orders_little(period):
    others = {f"B{size}": [size] * 12 for size in range(10, 40, 2)}
    shop = sell(Shop(period=period), {"A": [0] * 10 + [20, 20_000]} | others, 7 if period == "week" else 1)
    assert shop.point().order_up_to < 2000


def test_a_successor_is_about_as_sure_as_the_item_that_it_replaces():
    shop = Shop().trade(range(100))
    before = shop.point().reorder_point
    shop.send(100, Item(location="main", sku="B", replaces="A"))
    assert shop.point("B").reorder_point == pytest.approx(before, rel=0.25)


@pytest.mark.parametrize("model", ["counts", "normal"])
def test_a_one_off_from_a_month_ago_can_be_excluded_and_survives_a_snapshot(model):
    sales = {"A": [2000, 2000] + [0, 0, 1] * 12, "B": [10] * 38}
    kept, excluded = (sell(Shop(model=model), sales) for _ in range(2))
    excluded.send(38.1, Review(sku="A", date=str(on(0)), verdict="one_off"))
    excluded.engine = snapshot.load(snapshot.dump(excluded.engine))
    for shop in (kept, excluded):
        shop.trade([38], skus="B")
    assert excluded.point().reorder_point < 25 < kept.point().reorder_point and not excluded.rejected


def test_a_promotion_with_no_precedent_gets_the_stated_prior_and_a_note():
    shop = Shop().trade(range(60), steady=True, price=4.0)
    shop.send(60, Plan(sku="A", start=str(on(60)), end=str(on(66)), price=2.0))
    assert total(shop, 7) == pytest.approx(140 * 2.3, rel=0.1) and Note.UNTRIED_PROMOTION in notes(shop, 7)


def test_a_planners_own_forecast_revives_a_faded_item():
    shop = sell(Shop(), {"A": [10] * 50 + [0] * 60, "B": [10] * 110})
    shop.send(110, Plan(sku="A", start=str(on(110)), end=str(on(123)), daily_demand=30))
    assert shop.point().daily_demand == 30 and 420 < shop.point().reorder_point < 600


def test_a_worker_first_fed_in_midweek_does_not_read_a_slow_week():
    shop = Shop(period="week")
    for day in (4, 5, 6):
        shop.sell(day + 0.5, 20, time=at(day + 0.5))
    shop.tick(7)
    whole = Shop(period="week").trade(range(7), steady=True)
    assert shop.point().daily_demand == pytest.approx(whole.point().daily_demand, rel=0.1)
