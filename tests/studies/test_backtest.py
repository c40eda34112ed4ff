import csv
import io
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from restock.cli.main import app
from restock.contract.errors import InputError
from restock.studies.scoring import score

FIRST = date(2024, 1, 1)
DAILY = "--start 2024-04-01 --every 14 --horizon 7"


def shop(days=126, seed=0, step=1):
    """Three items whose price is cut on a fifth of the days, which doubles their sales."""
    random, rows = np.random.default_rng(seed), []
    for n in range(days):
        for sku, rate in (("007", 30), ("b", 8), ("c", 1)):
            cut = random.random() < 0.2
            rows.append(
                (FIRST + timedelta(n * step), sku, random.poisson(rate * (1 + cut)), 1.5 if cut else 2.0, "tea")
            )
    return pl.DataFrame(rows, ["date", "sku", "quantity", "price", "category"], orient="row")


@pytest.fixture
def backtest(tmp_path):
    """Return the forecasts, and what was printed."""

    def run(sales, options=DAILY):
        sales.write_csv(tmp_path / "sales.csv")
        files = [str(tmp_path / "sales.csv"), "--forecasts", str(tmp_path / "forecasts.csv")]
        result = CliRunner().invoke(app, ["backtest", *files, *options.split()], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return list(csv.DictReader(io.StringIO((tmp_path / "forecasts.csv").read_text()))), result.output

    return run


def figures(said, name):
    return next(line for line in said.splitlines() if line.startswith(name)).split()[1:]


def test_every_series_is_forecast_at_every_origin_and_scored_beside_the_baselines(backtest, tmp_path):
    forecasts, said = backtest(shop())
    assert list(forecasts[0]) == ["location", "sku", "origin", "mean", "q50", "q80", "q90", "q95", "q99"]
    assert [row["origin"] for row in forecasts if row["sku"] == "007"] == ["2024-04-01", "2024-04-15", "2024-04-29"]
    assert float(forecasts[0]["mean"]) == pytest.approx(7 * 36, rel=0.15)
    assert "9 forecasts of 7 days" in said
    assert [len(figures(said, name)) for name in ("restock", "textbook", "naive")] == [7, 7, 7]
    assert 'aria-label="Calibration"' in (tmp_path / "backtest.html").read_text()


@pytest.mark.parametrize("known_ahead", ["", "--known-ahead price"])
def test_changing_rows_after_an_origin_leaves_its_forecast_alone(backtest, known_ahead):
    sales, later = shop(), pl.col("date") >= date(2024, 4, 15)
    hidden = pl.col("date") >= date(2024, 4, 22) if known_ahead else later
    changed = sales.with_columns(
        quantity=pl.when(later).then(pl.col("quantity") * 5 + 0.5).otherwise("quantity"),
        price=pl.when(hidden).then(9.0).otherwise("price"),
        category=pl.when(later).then("sku").otherwise("category"),
    )
    newcomer = changed.filter(later, sku="b").with_columns(sku=pl.lit("new"))
    before, after = (backtest(each, f"{DAILY} {known_ahead}")[0] for each in (sales, pl.concat([changed, newcomer])))
    assert before[:6] == after[:6] and before[5]["origin"] == "2024-04-15"
    assert before[6] != after[6]


def test_a_forecast_sees_the_day_before_its_origin(backtest):
    sales = shop()
    busier = sales.with_columns(pl.col("quantity") + 9 * (pl.col("date") == date(2024, 3, 31)))
    assert float(backtest(busier)[0][0]["mean"]) > float(backtest(sales)[0][0]["mean"])


@pytest.mark.parametrize(("first", "start"), [(0, "2025-01-06"), (4, "2025-01-10")], ids=["Mondays", "Fridays"])
def test_prices_known_ahead_improve_weekly_forecasts(backtest, first, start):
    sales = shop(90, step=7).with_columns(pl.col("date") + timedelta(first))
    options = f"--period week --start {start} --horizon 1"
    (_, blind), (forecasts, told) = backtest(sales, options), backtest(sales, f"{options} --known-ahead price")
    assert forecasts[0]["origin"] == start
    assert float(figures(told, "restock")[0]) < 0.7 * float(figures(blind, "restock")[0])


def test_horizons_that_were_out_of_stock_and_items_under_four_weeks_old_are_not_scored(backtest):
    sales = shop().filter((pl.col("sku") != "b") | (pl.col("date") >= date(2024, 3, 25)))
    sales = sales.with_columns(in_stock=(pl.col("sku") != "007") | (pl.col("date") != date(2024, 4, 17)))
    forecasts, said = backtest(sales)
    assert len(forecasts) == 9 and "6 forecasts" in said


def test_the_baselines_are_the_last_total_and_the_mean_of_thirteen(backtest):
    days = [FIRST + timedelta(n) for n in range(98)]
    sales = pl.DataFrame({"date": days, "sku": "a", "quantity": [n // 7 + 1 for n in range(98)]})
    said = backtest(sales)[1]
    assert (figures(said, "naive")[4], figures(said, "textbook")[4]) == ("7", "49")


def test_scores_follow_their_definitions():
    table = pl.DataFrame(
        {"actual": [10.0, 0.0], **{name: [6.0, 2.0] for name in ["mean", "q50", "q80", "q90", "q95", "q99"]}}
    )
    result = score("x", table)
    assert result[1:7] == pytest.approx((2 * (4 * 0.828 + 2 * 0.172) / 10, 0.6, 0.4, 10**0.5, 3.0, -0.2))
    assert result.coverage[0.95] == 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--start 2023-01-01", "the sales cover 2024-01-01 to 2024-05-05"),
        ("--start 2024-05-01 --horizon 7", "leave a horizon of 7"),
        ("--known-ahead quantity", "takes price and promo"),
        ("--known-ahead price,promo", "no promo column"),
    ],
)
def test_options_that_cannot_work_are_refused_with_the_cause(backtest, options, cause):
    with pytest.raises(InputError, match=cause):
        backtest(shop(), options)


def test_the_baselines_do_not_take_a_part_of_a_week_for_a_slow_one(backtest):
    steady = pl.DataFrame({"date": [FIRST + timedelta(n) for n in range(5, 56)], "sku": "a", "quantity": 10})
    _, said = backtest(steady, "--period week")
    assert figures(said, "textbook")[:2] == figures(said, "naive")[:2] == ["0.0000", "0.0%"]
