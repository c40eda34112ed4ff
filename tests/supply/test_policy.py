import math
from dataclasses import dataclass
from datetime import date

import numpy as np
import pytest
from scipy import stats

from restock.contract.events import Item
from restock.demand.distribution import COUNT, NORMAL, Distribution
from restock.supply import lead_times, packs, policy
from restock.supply.advice import advise
from restock.supply.standing import Coming, ShelfStock, Standing
from restock.supply.terms import TERMS, as_row
from tests.supply.exact import LostSales, Perishable


@dataclass
class Known:
    """Demand whose distribution is known: independent from day to day."""

    daily: float
    dispersion: float = 1.0
    family: int = COUNT
    faded = np.array([False])

    def total(self, days):
        mean = self.daily * days
        return Distribution(mean, mean * self.dispersion, np.array([self.family]), np.array([True]))


def terms_of(**fields):
    return np.array([as_row(Item(sku="A", **fields))], TERMS)


def target(demand, **fields):
    return policy.targets(demand, terms_of(**fields), np.array([False]))[0]


@pytest.mark.parametrize("level", [0.5, 0.9, 0.95, 0.99])
def test_the_reorder_point_is_the_quantile_of_demand_over_lead_time_and_review(level):
    found = target(Known(3), service_level=level, lead_time_days=4, review_days=2)
    assert found["reorder_point"] == stats.poisson(18).ppf(level)
    assert found["order_up_to"] == found["reorder_point"] + 21


def test_the_normal_reorder_point_is_mean_plus_z_sigma():
    assert target(Known(100, 4, NORMAL))["reorder_point"] == pytest.approx(1400 + 1.65 * math.sqrt(5600), abs=0.5)


def test_given_costs_the_mean_order_is_the_economic_quantity():
    found = target(Known(50), holding_cost=1.8, order_cost=45, review_days=1)
    assert found["order_up_to"] - found["reorder_point"] + 50 / 2 == pytest.approx(math.sqrt(2 * 45 * 350 / 1.8), abs=1)


def test_with_no_lead_time_cost_alone_is_the_newsvendor():
    found = target(Known(2), holding_cost=0.2, stockout_cost=1, lead_time_days=0)
    assert found["order_up_to"] == stats.poisson(14).ppf(1 / 1.2) == found["reorder_point"] + 1


def test_a_service_level_is_a_floor_that_a_dear_lost_sale_may_raise():
    points = [
        target(Known(2), holding_cost=1, stockout_cost=cost, service_level=0.9)["reorder_point"] for cost in (1, 5000)
    ]
    assert points[0] == stats.poisson(28).ppf(0.9) < points[1]


def test_an_item_that_costs_more_to_order_than_to_go_without_is_not_stocked():
    assert target(Known(0.05), holding_cost=2, order_cost=50, stockout_cost=1)["order_up_to"] == 0


def adviser(demand, **fields):
    """The quantity advised, as a function of the shelf and the orders on their way."""
    item, terms = Item(sku="A", **fields), terms_of(**fields)
    packed = policy.targets(demand, terms, np.array([False])), terms, np.full(60, demand.daily, np.float32)
    known = item, date(2026, 1, 5), *(each.tobytes() for each in packed), 0
    return lambda shelf, coming: int(advise([Standing(*known, shelf, coming)])["quantity"][0])


def engine_rule(demand, **fields):
    """The policy as a function of the stock on hand and the orders due in each coming week."""
    advised = adviser(demand, **fields)
    return lambda on_hand, *due: advised(
        ShelfStock(on_hand), [Coming(7 * n, units, "") for n, units in enumerate(due, 1)]
    )


@pytest.mark.parametrize(
    ("daily", "dispersion", "lead", "life", "lost_sale", "waste"),
    [(4, 1, 0, 2, 2, 1), (3, 2, 1, 2, 5, 1), (2, 1, 2, 2, 1, 1), (2, 1.5, 1, 3, 3, 2), (1.5, 1, 0, 4, 8, 3)],
)
def test_ordering_fresh_goods_is_close_to_the_exact_optimum(daily, dispersion, lead, life, lost_sale, waste):
    costs = {"stockout_cost": lost_sale, "unit_cost": waste, "holding_cost": 0.07}
    advised = adviser(Known(daily, dispersion), lead_time_days=lead, review_days=1, shelf_life_days=life, **costs)

    def rule(*lots):
        shelf = [(days, float(units)) for days, units in enumerate(lots[:life], 1) if units]
        coming = [Coming(due, units, "") for due, units in enumerate(lots[life:], 1)]
        return advised(ShelfStock(sum(units for _, units in shelf), lots=shelf), coming)

    problem = Perishable(daily, dispersion, lead, life, lost_sale, waste, holding=0.01)
    assert 1 - 1e-6 <= problem.cost(rule) / problem.cost() <= 1.06


@pytest.mark.parametrize(
    ("weekly", "dispersion", "lead_weeks", "lost_sale", "order_cost", "margin"),
    [
        (0.3, 1, 2, 5, 0, 0.02),
        (1, 2.5, 2, 19, 0, 0.02),
        (5, 1, 1, 9, 0, 0.02),
        (5, 3, 2, 4, 0, 0.02),
        (2, 1, 3, 9, 0, 0.02),
        (5, 1, 1, 14, 20, 0.03),
        (3, 2, 2, 19, 30, 0.03),
        (2, 1, 1, 39, 10, 0.03),
    ],
)
def test_ordering_by_cost_is_close_to_the_exact_optimum(weekly, dispersion, lead_weeks, lost_sale, order_cost, margin):
    problem = LostSales(weekly, dispersion, lead_weeks, lost_sale, order_cost)
    rule = engine_rule(
        Known(weekly / 7, dispersion),
        lead_time_days=7 * lead_weeks,
        holding_cost=1,
        stockout_cost=lost_sale,
        order_cost=order_cost,
    )
    assert 1 - 1e-6 <= problem.cost(rule) / problem.cost() <= 1 + margin


@pytest.mark.parametrize(("weekly", "fill_rate"), [(5, 0.9), (5, 0.98), (1, 0.95)])
def test_a_fill_rate_is_met_to_the_nearest_unit_of_stock(weekly, fill_rate):
    rule = engine_rule(Known(weekly / 7), fill_rate=fill_rate)
    lost = LostSales(weekly, 1, 1, lost_sale=1, order_cost=0, holding=0).cost(rule)
    assert lost / weekly == pytest.approx(1 - fill_rate, rel=0.5)


def test_a_steady_seller_whose_lot_lasts_just_over_one_review_gets_its_fill_rate():
    rule, demands = (
        engine_rule(Known(1000 / 7), fill_rate=0.9, cover_days=7.5),
        np.random.default_rng(0).poisson(1000, 500),
    )
    stock, lost = 2000, 0
    for demand in demands:
        stock, lost = max(stock - demand, 0) + rule(stock), lost + max(demand - stock, 0)
    assert lost / demands.sum() == pytest.approx(0.1, abs=0.015)


def test_the_dynamic_programme_prices_a_rule_as_playing_it_does():
    on_hand, due, total, weeks = 0, [0, 0], 0, np.random.default_rng(0).poisson(5, 100_000).tolist()
    for demand in weeks:
        on_hand += due.pop(0)
        due.append(min(max(16 - on_hand - due[0], 0), 8))
        total += max(on_hand - demand, 0) + 4 * max(demand - on_hand, 0)
        on_hand = max(on_hand - demand, 0)
    exact = LostSales(5, 1, 2, 4, 0).cost(lambda on_hand, due: min(max(16 - on_hand - due, 0), 8))
    assert exact == pytest.approx(total / len(weeks), rel=0.01)


@pytest.mark.parametrize(
    ("need", "at_delivery", "fields", "quantity"),
    [
        (10.2, 0, {}, 11),
        (13, 0, {"pack_size": 12}, 24),
        (0.1 + 0.2, 0, {"pack_size": 0.1}, 0.3),
        (3, 0, {"min_order": 10, "pack_size": 4}, 12),
        (20, 10, {"max_stock": 30, "pack_size": 12}, 12),
        (5, 25, {"max_stock": 30, "pack_size": 12}, 0),
        (5, 0, {"max_stock": 5, "pack_size": 12}, 12),
        (0, 10, {"min_order": 10}, 0),
    ],
)
def test_quantities_are_what_the_supplier_accepts(need, at_delivery, fields, quantity):
    assert packs.order_quantity(need, at_delivery, terms_of(**fields)[0], 1.0) == quantity


def test_a_planners_minimum_and_maximum_bound_the_targets():
    assert target(Known(1), min_stock=100)["reorder_point"] == 100
    capped = target(Known(10), max_stock=90)
    assert (capped["reorder_point"], capped["order_up_to"]) == (159, 160), "70 sell before the delivery"


def test_nothing_is_bought_for_beyond_its_shelf_life():
    found = target(Known(10), lead_time_days=1, review_days=1, shelf_life_days=3)
    assert found["order_up_to"] - found["reorder_point"] == 20
    assert target(Known(10), lead_time_days=1, shelf_life_days=2)["horizon"] == 3


def test_the_stated_lead_time_counts_as_two_punctual_deliveries():
    assert lead_times.delay([5, 5, 5], []) == (3, 6)
    assert lead_times.delay([30, 30], []) == (0, 0)


def test_an_open_order_hands_its_weight_to_the_longer_delays():
    mean, _ = lead_times.delay([2, 10], [4])
    assert mean == pytest.approx((2 + 2 * 10) / 5)


@pytest.mark.parametrize("daily", [1e5, 1e12, 1e14])
def test_a_fill_rate_for_a_huge_demand_is_met_without_summing_counts(daily, monkeypatch):
    terms = {"fill_rate": 1 - 0.4 / math.sqrt(daily), "lead_time_days": 10, "review_days": 1, "cover_days": 0}
    normal = target(Known(daily, 3, NORMAL), **terms)["reorder_point"]
    asked, shortage = [], Distribution.shortage
    monkeypatch.setattr(Distribution, "shortage", lambda self, x: asked.append(self) or shortage(self, x))
    assert target(Known(daily, 3), **terms)["reorder_point"] == pytest.approx(normal, abs=0.05 * math.sqrt(daily))
    assert not any(((each.family == COUNT) & (each.mean > 1e6)).any() for each in asked)
