import csv
from datetime import date, timedelta
from pathlib import Path

import pytest


def table(path="allocation.csv"):
    return {row["sku"]: row for row in csv.DictReader(Path(path).read_text().splitlines())}


def quantities(path="allocation.csv"):
    return {sku: int(row["quantity"]) for sku, row in table(path).items()}


@pytest.mark.parametrize(
    "text",
    [
        "sku,quantity\n007,300\nB,150.0\nC,18\n",
        "Plan 2027\n\nArtikel;Forecast\n007;300,0\nB;150\nC;18\n\nTotal;468\n",
        "location,sku,week,quantity\nx,007,2027-01-04,100.125\ny,007,2027-01-04,199.875\nx,B,,150\nx,C,,18\n",
        "store,sku,quantity\nx,007,100\ny,007,200\nTotal,007,300\nx,B,150\nx,C,18\nTotal,,468\n",
    ],
)
def test_a_forecast_is_fitted_to_the_total_however_it_was_saved(restock, text):
    Path("f.csv").write_text(text)
    code, printed = restock("allocate f.csv --total 234")
    assert code == 0
    assert quantities() == {"007": 150, "B": 75, "C": 9}
    assert all(way in printed for way in ("Exact", "Sample", "Cut by", "best sellers", "Equal shares"))


def test_replays_forecast_is_summed_by_sku(restock):
    rates = {("x", "a"): 20, ("y", "a"): 10, ("x", "b"): 10}
    days = [date(2025, 1, 6) + timedelta(n) for n in range(120)]
    rows = [f"{day},{location},{sku},{rate}" for day in days for (location, sku), rate in rates.items()]
    Path("s.csv").write_text("\n".join(["date,location,sku,quantity", *rows]))
    assert restock("replay s.csv --out out")[0] == restock("allocate out/forecast.csv --total 40")[0] == 0
    assert quantities() == pytest.approx({"a": 30, "b": 10}, abs=1)


def test_costs_in_the_items_file_come_before_those_in_the_forecast(restock):
    Path("f.csv").write_text("sku,quantity,unit_cost\na,10,1\nb,10,100\n")
    Path("items.csv").write_text("location,sku,cost\nx,b,$2\ny,b,$3\n")
    assert restock("allocate f.csv --budget 42 --items items.csv")[0] == 0
    assert quantities() == {"a": 11, "b": 10}


def test_a_sample_comes_with_intervals(restock):
    Path("f.csv").write_text("sku,quantity\na,30\nb,10\nz,0\n")
    assert restock("allocate f.csv --total 20 --method sample --prior haldane")[0] == 0
    assert [(row["q05"], row["q95"]) for row in table().values()] == [("11", "19"), ("1", "9"), ("0", "0")]


def test_a_skus_name_stays_text(restock):
    Path("f.csv").write_text("sku,quantity\n<script>x</script>,3\n=1+1,3\n")
    restock("allocate f.csv --total 2")
    assert "'=1+1" in table()
    assert "<script>" not in Path("allocation.report.html").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("sku,quantity\n", "empty"),
        ("sku,quantity\na,0\nb,0\n", "zero"),
        ("sku,quantity\na,-5\n", "negative"),
        ("sku,quantity\na,9\na,-5\nb,1\n", "line 3: the quantity is negative"),
        ("sku,quantity\na,9\nb,lots\nc,1\n", "line 3: quantity 'lots' is not a number"),
        ("sku,quantity\na,9\nb,\nc,1\n", "line 3: no quantity"),
    ],
)
def test_a_bad_forecast_is_refused_and_nothing_is_written(restock, text, cause):
    Path("f.csv").write_text(text)
    code, printed = restock("allocate f.csv --total 5")
    assert code == 2
    assert cause in printed
    assert not Path("allocation.csv").exists()


def test_the_forecast_is_not_written_over(restock):
    Path("f.csv").write_text("sku,quantity\na,9\n")
    assert restock("allocate f.csv --total 5 --out f.csv")[0] == 2
    assert quantities("f.csv") == {"a": 9}


def test_a_budget_keeps_locations_packs_and_minimums(restock):
    Path("f.csv").write_text("store,sku,quantity\nn,a,100\nn,a,100\ns,a,100\ns,b,40\ns,c,60\n")
    Path("items.csv").write_text("sku,cost,pack size,moq\na,1,10,\nb,2,8,\nc,1,,500\n")
    assert restock("allocate f.csv --budget 200 --items items.csv")[0] == 0
    lines = [line.split(",")[:3] for line in Path("allocation.csv").read_text().splitlines()]
    assert lines[1:] == [["n", "a", "100"], ["s", "a", "50"], ["s", "b", "24"], ["s", "c", "0"]]


@pytest.mark.parametrize("first", ["", "1"])
def test_a_price_break_is_no_minimum_order(restock, first):
    Path("f.csv").write_text("sku,quantity\nA,100\nB,100\n")
    Path("i.csv").write_text(f"sku,min_order,unit_cost\nA,{first},2\nA,5000,1.5\nB,,2\n")
    assert restock("allocate f.csv --budget 200 --items i.csv")[0] == 0
    assert quantities() == {"A": 50, "B": 50}
