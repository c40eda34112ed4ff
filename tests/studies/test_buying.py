"""A budget and price breaks, as the command's users meet them."""

import csv
from pathlib import Path

import pytest

from tests.files.helpers import daily

SALES = daily(120, quantity=10, skus=["rich", "thin", "bulk"])
EMPTY = "sku,on_hand\nrich,80\nthin,80\nbulk,80\n"
ITEMS = "sku,unit_cost,price,pack_size,min_order,supplier,min_order_value\n"


def table(name):
    return {row["sku"]: row for row in csv.DictReader(Path(f"out/{name}.csv").read_text().splitlines())}


def replay(restock, items, options=""):
    command = f"replay sales.csv --stock stock.csv --items items.csv --out out {options}"
    code, said = restock(command, sales=SALES, stock=EMPTY, items=items)
    assert code == 0, said
    return {sku: float(row["quantity"]) for sku, row in table("order_now").items()}, said


def test_a_budget_goes_to_the_best_margins_in_whole_packs_and_says_what_is_left_out(restock):
    items = ITEMS + "rich,2,10,12,,,\nthin,2,2.1,6,,,\nbulk,2,5,10,100,,\n"
    (full, _), (cut, said) = replay(restock, items), replay(restock, items, "--budget 190")
    assert 190 - 12 < 2 * sum(cut.values()) <= 190
    assert cut["rich"] in (72, 84) and "bulk" not in cut and cut["thin"] % 6 == 0
    left = table("left_out")
    assert {sku: cut.get(sku, 0) + float(row["quantity"]) for sku, row in left.items()} == full
    assert float(left["bulk"]["profit_lost"]) == pytest.approx(3 * 60, rel=0.15)
    assert "The budget of 190.00 cuts 3 lines" in said
    assert table("held_back")["bulk"]["cause"] == "budget"
    assert replay(restock, items, "--budget 1e6")[0] == full
    assert replay(restock, items, "--budget 0")[0] == {}


def test_a_budget_keeps_to_a_suppliers_minimum(restock):
    items = ITEMS + "rich,2,10,,,Mill,250\nthin,2,2.1,,,Mill,250\nbulk,2,3,,,,\n"
    assert replay(restock, items, "--budget 240")[0].keys() == {"bulk"}
    cut, _ = replay(restock, items, "--budget 300")
    assert 2 * (cut["rich"] + cut.get("thin", 0)) >= 250


def test_a_budget_needs_costs(restock):
    code, said = restock("replay sales.csv --stock stock.csv --budget 5", sales=SALES, stock=EMPTY)
    assert code and "a budget needs unit costs, and there is none for" in said


def test_a_price_break_is_taken_only_where_it_pays(restock):
    items = "sku,min_order,unit_cost\nrich,50,4\nrich,600,3.5\nrich,9000,1\nthin,,4\nthin,1500,3.98\n"
    ordered, said = replay(restock, items)
    lines = table("order_now")
    assert (ordered["rich"], lines["rich"]["unit_cost"]) == (600, "3.5")
    assert "raised to 600 at 3.50 for the price break, which saves 300.00" in lines["rich"]["reason"]
    assert "9,000 at 1.00 is not taken: it would not all sell within a year" in lines["rich"]["reason"]
    assert ordered["thin"] == ordered["bulk"]
    assert "1,500 at 3.98 is not taken: it saves 30.00, and costs" in lines["thin"]["reason"]
    assert "2 SKU(s) as price breaks" in said


def test_a_price_break_gives_way_to_a_shelf_life_and_a_maximum(restock):
    items = "sku,unit_cost,price_breaks,shelf_life_days,max_stock\n"
    items += "rich,4,600: 2,40,\nthin,4,600: 2,,400\nbulk,4,600: 2,,\n"
    ordered, _ = replay(restock, items)
    assert max(ordered["rich"], ordered["thin"]) < 200 < ordered["bulk"] == 600
