import csv
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

from restock.cli.main import app
from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.files.history import read_history
from restock.files.sources import Sources
from restock.studies.simulation.baselines import Textbook
from restock.studies.simulation.scores import score
from restock.studies.simulation.setup import prepare
from restock.studies.simulation.world import Play, play
from tests.files.helpers import daily

FIRST, START = date(2024, 1, 1), date(2024, 7, 1)
COSTS = {"holding_cost": 1.0, "order_cost": 10, "stockout_cost": 12, "service_level": 0.95}


def write_sales(path, growth=0.0, extra=""):
    rng = np.random.default_rng(0)
    rows = [
        f"{FIRST + timedelta(day)},{sku},{rng.poisson(rate * (1 + growth * day))}\n"
        for day in range(364)
        for sku, rate in zip("ABCD", (0.5, 3, 10, 30), strict=True)
    ]
    path.write_text("date,sku,quantity\n" + "".join(rows) + extra)
    return path


def prepared(path, start=START, **settings):
    return prepare(read_history(Sources([path]), Settings(**settings)), start)


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    return write_sales(tmp_path_factory.mktemp("sales") / "sales.csv", growth=0.004, extra="2024-09-01,NEW,5\n")


def test_the_textbook_rules_do_not_take_a_part_of_a_week_for_a_slow_one(tmp_path):
    (tmp_path / "sales.csv").write_text(daily(44, date(2026, 1, 10)))
    assert prepared(tmp_path / "sales.csv", date(2026, 2, 9), period="week").case.past.tolist() == [5 * [35]]


def test_by_default_the_last_quarter_is_played_and_rows_not_used_are_reported(restock):
    code, said = restock("simulate sales.csv --no-curve", sales=daily(60) + "2026-01-06,A,many\n")
    assert (code, "for 15 days, from 2026-02-19" in said, "Check: 1 row was not used" in said) == (0, True, True)


@pytest.mark.parametrize(
    ("first", "second", "name"), [("replay", "simulate", "simulation"), ("simulate", "replay", "replay")]
)
def test_a_report_states_its_terms_and_leaves_another_commands_alone(restock, tmp_path, first, second, name):
    def run(command):
        return restock(
            f"{command} sales.csv --out out --lead-time-days 3{' --no-curve' * (command == 'simulate')}",
            sales=daily(60),
        )

    run(first)
    before = (tmp_path / "out/report.html").read_text()
    assert f"{name}.html" in run(second)[1] and "report.html" in run(first)[1]
    assert (tmp_path / "out/report.html").read_text() == before
    assert "a lead time of 3 days" in before and "a lead time of 3 days" in (tmp_path / f"out/{name}.html").read_text()


class Scripted:
    """Orders 10 of everything at each review, and notes what it is told."""

    def __init__(self):
        self.sold, self.received = [], []

    def receive(self, period, deliveries):
        self.received.append(period)

    def order(self, period, reviewing, position):
        return 10.0 * reviewing

    def sell(self, period, sold, wasted):
        self.sold.append(sold)


def test_a_player_sees_only_the_sales_that_its_stock_allowed(sales):
    case, player = prepared(sales, lead_time_days=3).case, Scripted()
    result = play(case, player)
    sold = np.array(player.sold).T
    assert player.received[:3] == [3, 10, 17]
    assert np.array_equal(sold + result.lost, case.demand)
    assert result.lost[3].sum() > sold[3].sum()
    assert np.array_equal(case.opening + 10 * len(player.received) - sold.sum(axis=1), result.stock[:, -1])


def test_orders_go_out_on_the_suppliers_weekdays_only(sales):
    simulation = prepared(sales, order_days="tue, fri")
    for name in ("restock", "rolling"):
        periods = np.flatnonzero(simulation.play(name).ordered.any(axis=0))
        assert {simulation.case.dates[period].weekday() for period in periods} == {1, 4}


def test_a_score_adds_up_holding_orders_and_lost_sales(sales):
    case = prepared(sales, **COSTS).case
    stock, lost, ordered = np.zeros((3, *case.demand.shape))
    stock[0, :14], lost[0, [2, 3, 20]], ordered[0, [0, 7]] = 5, 2, 30
    delivered = np.roll(ordered, 7, axis=1) > 0
    found = score(
        "x", case, Play(stock=stock, lost=lost, wasted=0 * lost, ordered=ordered, delivered=delivered), slice(0, 1)
    )
    assert (found.holding_cost, found.order_cost, found.stockout_cost, found.cost) == (10, 20, 72, 102)
    assert (found.orders, found.stockout_periods, found.cycle_service) == (2, 3, pytest.approx(1 / 3, abs=1e-4))
    assert found.fill_rate == pytest.approx(1 - 6 / case.demand[0].sum(), abs=1e-5)


def test_the_textbook_rule_takes_sigma_from_totals_over_the_span_it_covers(sales):
    case = prepared(sales).case
    totals = np.convolve(case.past[3], np.ones(14), "valid")
    demand = Textbook.fit(case.past, case.terms, 1).total(np.full(4, 14.0))
    assert demand.mean[3] == pytest.approx(14 * case.past[3].mean())
    assert demand.variance[3] == pytest.approx(totals.var(ddof=1), rel=0.02)


def test_orders_before_a_day_do_not_depend_on_demand_after_it(sales, tmp_path):
    changed = write_sales(tmp_path / "changed.csv", growth=0.004, extra="2024-09-01,NEW,5\n2024-10-01,D,500\n")
    usual, other = prepared(sales), prepared(changed)
    day = usual.case.dates.index(date(2024, 10, 1))
    for name in ("restock", "fixed", "rolling"):
        before, after = usual.play(name).ordered, other.play(name).ordered
        assert np.array_equal(before[:, : day + 1], after[:, : day + 1])
        assert not np.array_equal(before, after)


@pytest.mark.parametrize("period", ["day", "week"])
def test_the_service_asked_for_is_given(tmp_path, period):
    simulation = prepared(write_sales(tmp_path / "sales.csv"), period=period)
    low, high = (
        score("", simulation.case, simulation.at_service_level(level).play("restock")) for level in (0.5, 0.95)
    )
    assert high.cycle_service >= 0.93
    assert low.mean_stock < high.mean_stock


@pytest.mark.parametrize("start", [date(2024, 1, 5), date(2025, 6, 1)])
def test_a_start_with_no_history_before_it_or_demand_after_it_is_refused(sales, start):
    with pytest.raises(InputError, match="--start must lie between 2024-01-29 and 2024-12-29"):
        prepared(sales, start)


def test_simulate_writes_its_tables_and_beats_a_fixed_point_on_growing_demand(sales, tmp_path):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in COSTS.items()]
    result = CliRunner().invoke(app, ["simulate", str(sales), f"--start={START}", f"--out={tmp_path}", *options])
    assert result.exit_code == 0, result.output
    assert "Left out: 1 series" in result.output
    with (tmp_path / "summary.csv").open(encoding="utf-8-sig") as file:
        rows = {row["policy"]: row for row in csv.DictReader(file)}
    assert list(rows) == ["restock", "fixed", "rolling"]
    assert {"cost", "mean_stock", "orders", "stockout_periods", "fill_rate", "cycle_service"} < rows["fixed"].keys()
    assert float(rows["restock"]["cost"]) < float(rows["fixed"]["cost"])
    assert (tmp_path / "report.html").read_text().count("<svg") == 2


def test_stock_spoils_and_every_unit_is_sold_wasted_or_left(sales):
    case, player = prepared(sales, lead_time_days=3, shelf_life_days=2).case, Scripted()
    result = play(case, player)
    sold = np.array(player.sold).T.sum(axis=1)
    assert result.wasted.sum() > 0 and not result.stock[:, 5:10].any(), "what came on day 3 is gone by day 5"
    assert np.allclose(case.opening + 10 * len(player.received), sold + result.wasted.sum(axis=1) + result.stock[:, -1])


@pytest.mark.parametrize("policy", ["restock", "rolling"])
def test_a_warehouse_supplies_the_stores_with_what_their_recipes_use(tmp_path, policy):
    rng = np.random.default_rng(0)
    rows = [f"{FIRST + timedelta(7 * week)},{at},loaf,{rng.poisson(40)}" for week in range(50) for at in ("n", "s")]
    files = {
        "sales": "\n".join(["date,store,sku,quantity", *rows]),
        "items": "store,sku,source,lead_time_days\n,flour,dc,7\ndc,flour,,21",
        "recipes": "sku,component,quantity\nloaf,flour,2",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    sources = Sources([tmp_path / "sales"], items=tmp_path / "items", recipes=tmp_path / "recipes")
    simulation = prepare(read_history(sources, Settings(period="week")), START)
    case, played = simulation.case, simulation.play(policy)
    dc, stores = case.keys.index(("dc", "flour")), case.source >= 0
    assert (len(case.keys), stores.sum(), simulation.left_out) == (3, 2, 0)
    assert case.demand[stores].mean() == pytest.approx(80, rel=0.05)
    assert score(policy, case, played).fill_rate > 0.97
    received, shipped = played.ordered[dc, :-3].sum(), played.ordered[stores].sum()
    assert case.opening[dc] + received - shipped == played.stock[dc, -1]
    assert shipped > 0.8 * case.demand.sum()


def test_a_shipment_keeps_its_age(sales):
    case = prepared(sales, lead_time_days=3, shelf_life_days=5).case
    source = np.where(np.arange(len(case.keys)) == 0, 1, -1)
    opening = 100.0 * (np.arange(len(case.keys)) == 1)
    result = play(replace(case, source=source, opening=opening, demand=0 * case.demand), Scripted())
    assert result.wasted[0, :8].tolist() == [0, 0, 0, 0, 10, 0, 0, 0], "shipped on day 0, and received on day 3"
    assert result.wasted[1, 4] == 90
