"""With one partition, what comes out of either home is what `restock replay` writes."""

import csv
import random
from datetime import date, datetime, timedelta

import pytest

from tests.live.rig import eventually


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def same(cell, value):
    if isinstance(value, int | float):
        return float(cell) == pytest.approx(value, abs=1e-3)
    if value and "T" in value and value[:4].isdigit():
        return datetime.fromisoformat(cell) == datetime.fromisoformat(value)
    return cell == (value or "")


def assert_same(rows, records):
    assert len(rows) == len(records) > 0
    for row, record in zip(rows, records, strict=True):
        assert all(same(row[field], value) for field, value in record.items()), (row, record)


def assert_equals_replay(live, out):
    points = live.settle()
    assert_same(table(out / "reorders.csv"), live.read("reorders"))
    assert_same(table(out / "anomalies.csv"), live.read("anomalies"))
    rows = table(out / "reorder_points.csv")
    assert_same(rows, [points.pop((row["location"], row["sku"])) for row in rows])
    assert not points


def test_the_bakerys_till_lines_give_replays_decisions_even_across_a_kill(home, shared_data, tmp_path):
    till, stock = shared_data / "bakery_till.csv.gz", tmp_path / "stock.csv"
    stock.write_text("sku,on_hand\nBAGUETTE,40\nCROISSANT,12\nTRADITIONAL BAGUETTE,9000\nPAIN AU CHOCOLAT,0\n")
    options = (till, "--stock", stock, "--timezone", "Europe/Paris")
    home.run("replay", *options, "--out", tmp_path / "out")
    home.run("publish", *options)

    worker = home.worker("--timezone", "Europe/Paris")
    eventually(lambda: not worker.running or any(home.offsets()[0]), "a first commit")
    worker.kill()
    home.worker("--timezone", "Europe/Paris")

    assert_equals_replay(home, tmp_path / "out")


def test_publishing_twice_counts_once_and_a_bad_row_is_reported(home, tmp_path):
    rng, sales, stock = random.Random(1), tmp_path / "sales.csv", tmp_path / "stock.csv"
    rows = [
        f"{date(2025, 3, 1) + timedelta(day)},{shop},{sku},{rng.randint(5, 15) * (9 if day == 100 else 1)}"
        for day in range(120)
        for shop in ("north", "a:b/c")
        for sku in ("007", "tea bags")
    ]
    sales.write_text("\n".join(["date,location,sku,quantity", *rows, "2025-04-01,north,007,lots"]))
    stock.write_text("location,sku,on_hand\nnorth,007,3\na:b/c,tea bags,5000\n")
    home.run("replay", sales, "--stock", stock, "--out", tmp_path / "out")
    home.worker()

    assert "line 482" in home.run("publish", sales, "--stock", stock)
    assert_equals_replay(home, tmp_path / "out")
    assert [rejection["line"] for rejection in home.read("rejected")] == [482]
    assert f"{home.prefix}:point:a%3Ab%2Fc:tea%20bags" in home.cached_points()

    home.run("publish", sales, "--stock", stock)
    assert_equals_replay(home, tmp_path / "out")
