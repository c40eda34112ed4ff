"""A warehouse and recipes, from files."""

import csv
from pathlib import Path

import fastexcel
import pytest

from tests.files.helpers import daily


def table(name):
    return list(csv.DictReader(Path(f"out/{name}.csv").read_text().splitlines()))


def in_stores(*stores, **options):
    header, *rows = daily(90, quantity=10, **options).splitlines()
    return "\n".join([f"{header},store", *(f"{row},{store}" for store in stores for row in rows)])


def test_a_warehouse_buys_and_its_stores_get_pick_lists(restock):
    code, said = restock(
        "replay sales.csv --stock stock.csv --items items.csv --out out",
        sales=in_stores("North", "South", skus=["A"]),
        stock="store,sku,on_hand\ndepot,A,120\nNorth,A,0\nSouth,A,30\n",
        items="store,sku,source,lead_time_days,pack_size\n,A,Depot,2,6\nDepot,A,,14,\n",
    )
    assert (code, "no sales match" in said) == (0, False)
    assert "Ship now: 2 lines to 2 locations" in said
    assert (
        [row["location"] for row in table("order_now")] == [row["location"] for row in table("reorders")] == ["Depot"]
    )
    assert sum(float(row["quantity"]) for row in table("transfer_now")) == 120
    assert fastexcel.read_excel("out/pick_lists.xlsx").sheet_names == ["North from Depot", "South from Depot"]
    assert "Depot to North" in Path("out/report.html").read_text()


def test_a_source_column_that_names_no_location_is_left_out(restock):
    files = {
        "sales": daily(90, quantity=10, skus=["A"]),
        "stock": "sku,on_hand\nA,0\n",
        "items": "sku,source\nA,Import\n",
    }
    _, said = restock("replay sales.csv --stock stock.csv --items items.csv --out out", **files)
    assert "source was left out" in said
    assert [row["sku"] for row in table("order_now")] == ["A"]


def test_components_are_ordered_from_their_parents_sales(restock):
    code, said = restock(
        "replay sales.csv --stock stock.csv --recipes recipes.csv --out out",
        sales=daily(90, quantity=10, skus=["Loaf", "Bun"]),
        stock="sku,on_hand\nflour,5\n",
        recipes="Parent,Ingredient,Qty\nloaf,Dough,0.8\ndough,Flour,0.5\nBun,FLOUR,0.1\n",
    )
    assert (code, "no sales match" in said, "uncounted" in said) == (0, False, False)
    assert [row["sku"] for row in table("order_now")] == ["Flour"]
    (flour,) = (row for row in table("reorder_points") if row["sku"] == "Flour")
    assert float(flour["daily_demand"]) == pytest.approx(5, rel=0.05)


def test_a_recipes_file_with_a_cycle_is_refused(restock):
    files = {"sales": daily(40, skus=["A"]), "recipes": "sku,component,quantity\nA,B,1\nB,A,1\n"}
    code, said = restock("replay sales.csv --recipes recipes.csv", **files)
    assert code and "line 3: the recipes would form a cycle: B uses A uses B" in said
