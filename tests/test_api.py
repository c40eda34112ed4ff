"""The Python API gives the commands' answers, in the kind of frame that it was given."""

import subprocess
import sys
import warnings
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import restock
from restock.cli.main import app

DAYS = [date(2025, 1, 6) + timedelta(n) for n in range(70)]
READERS = {pl.DataFrame: pl.read_csv, pd.DataFrame: pd.read_csv}
either_kind = pytest.mark.parametrize("kind", READERS, ids=["polars", "pandas"])


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(1)
    rows = [(day, store, sku, random.poisson(9), 2.5) for day in DAYS for store in (1, 2) for sku in ("tea", "jam")]
    rows[-9] = (*rows[-9][:3], 60, 2.5)
    pl.DataFrame(rows, ["Date", "Store", "Item", "Qty", "Price"], orient="row").write_csv("sales.csv")
    (tmp_path / "stock.csv").write_text("store,sku,on_hand\n1,tea,3\n1,jam,9000\n2,tea,40\n2,jam,\n")
    (tmp_path / "items.csv").write_text("sku,supplier,pack_size,unit_cost\ntea,Leaf,6,1.25\njam,,,2\n")


def command(line):
    assert CliRunner().invoke(app, line.split(), catch_exceptions=False).exit_code == 0


def assert_holds_file(frame, kind, path):
    assert type(frame) is kind
    found = pl.read_csv((frame.write_csv() if kind is pl.DataFrame else frame.to_csv(index=False)).encode())
    found, written = (
        each.with_columns(pl.col("^(time|as_of)$").str.head(19).str.replace(" ", "T")).drop("source", strict=False)
        for each in (found, pl.read_csv(path))
    )
    assert_frame_equal(found, written, check_dtypes=False, check_exact=True)


@either_kind
def test_replay_gives_the_commands_tables(kind):
    command("replay sales.csv --stock stock.csv --items items.csv --lead-time-days 3 --out out")
    sales, stock, items = map(READERS[kind], ("sales.csv", "stock.csv", "items.csv"))
    with pytest.warns(restock.InputWarning, match="1 row was not used.* line 4 of stock: no on_hand"):
        found = restock.replay(sales, stock=stock, items=items, lead_time_days=np.int64(3))
    for name in ("reorder_points", "order_now", "reorders", "anomalies", "forecast", "overdue", "overstock"):
        assert len(getattr(found, name)) or name == "overdue"
        assert_holds_file(getattr(found, name), kind, f"out/{name}.csv")
    assert list(found.rejected["cause"]) == ["no on_hand"]
    assert "Order now: 2 lines" in str(found)


def test_paths_give_polars_frames_and_the_same_files(tmp_path):
    command("replay sales.csv --items items.csv --out out")
    found = restock.replay("sales.csv", items=tmp_path / "items.csv")
    found.write("again")
    assert found.order_now.is_empty() and found.order_now.schema["needed_by"] == pl.Date
    for file in (*tmp_path.glob("out/*.csv"), tmp_path / "out/report.html"):
        assert file.read_bytes() == (tmp_path / "again" / file.name).read_bytes()


@either_kind
def test_backtest_gives_the_commands_forecasts(kind):
    command("backtest sales.csv --start 2025-02-17 --every 5 --horizon 7 --known-ahead price --forecasts f.csv")
    found = restock.backtest(READERS[kind]("sales.csv"), start=DAYS[42], every=5, horizon=7, known_ahead=["price"])
    assert_holds_file(found.forecasts, kind, "f.csv")
    assert list(found.scores["name"]) == ["restock", "textbook", "naive"]


@either_kind
def test_simulate_gives_the_commands_scores(kind):
    curve = kind is pl.DataFrame
    command(f"simulate sales.csv --start 2025-03-03 --items items.csv --out out {'' if curve else '--no-curve'}")
    found = restock.simulate(READERS[kind]("sales.csv"), start="2025-03-03", items="items.csv", curve=curve)
    for name in ("summary", "series", "curve"):
        assert_holds_file(getattr(found, name), kind, f"out/{name}.csv")


def test_outlook_gives_the_commands_months(monkeypatch):
    """Sampling has its own tests, and is slow: here each route must ask for the same fit, and gets the same draws."""
    from restock.planning import outlook

    fits, sample = {}, outlook.sample

    def sample_once(months, seed, draws, advance):
        key = (months.counts.tobytes(), seed, draws)
        return fits.get(key) or fits.setdefault(key, sample(months, seed, draws, advance))

    monkeypatch.setattr(outlook, "sample", sample_once)
    months = pd.date_range("2022-01-01", periods=24, freq="MS")
    sales = pd.DataFrame({"date": months, "sku": "A", "quantity": np.random.default_rng(0).poisson(300, 24)})
    sales.to_csv("monthly.csv", index=False)
    command("outlook monthly.csv --months 3 --seed 2 --out out")
    assert_holds_file(restock.outlook(sales, months=3, seed=2).outlook, pd.DataFrame, "out/outlook.csv")
    assert len(fits) == 1


@either_kind
def test_allocate_gives_the_commands_quantities(kind):
    command("allocate sales.csv --budget 500 --items items.csv --method sample --seed 3 --out a.csv")
    sales, items = map(READERS[kind], ("sales.csv", "items.csv"))
    assert_holds_file(restock.allocate(sales, budget=500, items=items, method="sample", seed=3), kind, "a.csv")
    assert restock.allocate(sales, 101)["quantity"].sum() == 101


_PLAIN = pd.DataFrame({"date": pd.to_datetime(DAYS[:9]), "sku": "7", "quantity": range(1, 10)})
_HELD = {
    "dates as the index": _PLAIN.set_index("date").rename_axis(None),
    "an index of two levels": _PLAIN.set_index(["date", "sku"]),
    "a filtered index": _PLAIN.set_axis(range(90, 0, -10)),
    "nullable types": _PLAIN.convert_dtypes(),
    "categories": _PLAIN.astype("category"),
    "mixed objects": _PLAIN.assign(sku=[7, 7.0, "7"] * 3, date=[DAYS[0], *map(str, DAYS[1:9])]),
    "numbers for SKUs": _PLAIN.assign(sku=7.0),
    "a zone": _PLAIN.assign(date=(_PLAIN["date"] - pd.Timedelta(hours=2)).dt.tz_localize("America/New_York")),
    "a column for each day": _PLAIN.pivot(index="sku", columns="date", values="quantity"),
    "missing prices": _PLAIN.assign(price=[np.nan] * 9, name=[None] * 9),
    "two overlapping parts": [_PLAIN[:6], _PLAIN[3:]],
    "polars with lists": pl.DataFrame(
        {"tags": [[1]] * 9, "date": DAYS[:9], "sku": 7, "qty": range(1, 10), "name": None}
    ),
}


@pytest.mark.parametrize("held", _HELD)
def test_a_frame_reads_the_same_however_it_is_held(held):
    with warnings.catch_warnings(action="ignore"):
        found, plain = (restock.replay(sales) for sales in (_HELD[held], _PLAIN))
    assert len(found.rejected) == 0
    for column in ("sku", "daily_demand", "reorder_point"):
        assert list(found.reorder_points[column]) == list(plain.reorder_points[column])


def test_a_frame_is_left_as_it_was():
    sales = pl.read_csv("sales.csv").reverse()
    before = sales.clone()
    restock.replay(sales)
    assert_frame_equal(sales, before)


@pytest.mark.parametrize(
    ("sales", "options", "error", "cause"),
    [
        (_PLAIN, {"lead_time": 3}, TypeError, "unexpected keyword argument 'lead_time'"),
        (_PLAIN, {"service_level": 95}, restock.InputError, "service_level"),
        (_PLAIN, {"date_order": "british"}, restock.InputError, "one of dmy, mdy, ymd"),
        (_PLAIN.drop(columns="sku"), {}, restock.InputError, "sales has no sku column"),
        (_PLAIN[["date", "sku", "sku"]], {}, restock.InputError, "two columns called 'sku'"),
        (_PLAIN[:0], {}, restock.InputError, "no sales"),
        (pl.DataFrame(), {}, restock.InputError, "sales is empty"),
        ({"sku": []}, {}, TypeError, "pandas or polars DataFrame, or a path, not dict"),
    ],
)
def test_a_mistake_is_named(sales, options, error, cause):
    with pytest.raises(error, match=cause):
        restock.replay(sales, **options)


def test_nothing_heavy_is_imported_until_it_is_needed():
    script = (
        "import sys, restock, restock.cli.main\n"
        "assert not {'numpy', 'polars', 'numba', 'faust', 'fastapi'} & sys.modules.keys()\n"
        "assert restock.allocate('sales.csv', 10).height == 2\n"
        "assert not {'pandas', 'jax'} & sys.modules.keys()\n"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_manuals_example_runs(capsys):
    manual = (Path(__file__).parents[1] / "docs/python.md").read_text()
    exec(manual.split("```python")[1].split("```")[0], {})
    assert "Order now: 1 line" in capsys.readouterr().out
