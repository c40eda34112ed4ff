from datetime import date

import pytest

from restock.contract.errors import InputError
from restock.contract.events import Count, Item, Order, Plan
from tests.files.helpers import daily, events, rejected, said

SALES = daily(3, skus="AB")


def test_rows_with_an_expiry_date_are_lots(read):
    stock = "sku,on_hand,Best before\nA,4,2026-01-20\nA,6,2026-01-12\nA,1,\nB,5,2026-01-12\nB,-2,\n"
    assert [(count.on_hand, count.lots) for count in events(read(SALES, stock=stock), Count)] == [
        (11, {"2026-01-12": 6, "2026-01-20": 4}),
        (3, {"2026-01-12": 3}),
    ]


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("on hand,committed", "100,98", (100, 98)),
        ("available,committed", "2,98", (2, None)),
        ("on hand,Available Qty", "100,2", (2, None)),
        ("on hand,reserved,available", "100,98,2", (100, 98)),
        ("on hand,available", "100,yes", (100, None)),
    ],
)
def test_what_is_reserved_is_taken_off_once(read, columns, cells, expected):
    (count,) = events(read(SALES, stock=f"sku,{columns}\nA,{cells}\n"), Count)
    assert (count.on_hand, count.reserved) == expected


def test_incoming_stock_is_on_order_unless_there_is_a_list_of_orders(read):
    stock = "sku,on_hand,On order\nA,1,30\nB,1,0\n"
    assert [(order.sku, order.quantity) for order in events(read(SALES, stock=stock), Order)] == [("A", 30)]
    assert [order.quantity for order in events(read(SALES, stock=stock, open_orders="sku,qty\nA,7\n"), Order)] == [7]


def test_only_what_is_still_to_come_is_on_order(read):
    orders = "po,sku,ordered,received,status\n1,A,10,4,Partially received\n2,A,10,10,Open\n3,A,10,,Cancelled\n4,B,5,,\n"
    history = read(SALES, open_orders=orders)
    assert [(order.order_id, order.quantity) for order in events(history, Order)] == [("1", 6), ("4", 5)]
    assert "left out 2 line(s) with nothing to come" in said(history)
    assert events(read(SALES, open_orders="sku,outstanding,received\nA,6,4\n"), Order)[0].quantity == 6


def test_an_item_may_have_backorders_and_its_suppliers_calendar(read):
    items = 'sku,backorders,order days,delivery days,supplier holidays\nA,yes,Mon,"tue, fri",2026-08-03 to 2026-08-21\n'
    calendar = {"order_days": "Mon", "delivery_days": "tue, fri", "supplier_holidays": "2026-08-03 to 2026-08-21"}
    assert events(read(SALES, items=items), Item) == [Item(sku="A", backorders=True, **calendar)]


def test_a_plan_may_give_the_planners_own_forecast(read):
    history = read(SALES, plans="sku,start,end,daily demand\nA,2026-02-01,2026-02-28,0\n")
    assert events(history, Plan) == [Plan(sku="A", start="2026-02-01", end="2026-02-28", daily_demand=0)]


def test_planning_starts_after_the_sales_or_on_the_stock_date_or_as_told(read):
    assert read(SALES).today == date(2026, 1, 8)
    assert read(SALES, stock="sku,on_hand,date\nA,1,2026-01-15\n").today == date(2026, 1, 15)
    earlier = read(SALES, today=date(2026, 1, 7))
    assert (earlier.today, earlier.sales.height) == (date(2026, 1, 7), 4)


def test_two_rows_for_one_sku_are_never_merged_in_silence(read):
    history = read(SALES, items="sku,supplier,lead time,moq\nA,Near,2,\nA,Far,30,500\nB,Mill,,\nB,,4,\n")
    assert events(history, Item)[0] == Item(sku="A", supplier="Near", lead_time_days=2)
    assert "'A' (lines 2, 3 disagree, so only line 2 was used), 'B' (lines 4, 5 were combined)" in said(history)


def test_a_retired_item_is_not_active(read):
    history = read(SALES, items="sku,status\nA,Discontinued\nB,Active\n")
    assert [item.active for item in events(history, Item)] == [False, True]


@pytest.mark.parametrize("cost", ["#DIV/0!", "-4", "1e99", "ask"])
def test_a_bad_optional_cell_costs_only_that_cell(read, cost):
    history = read(SALES, items=f"sku,lead_time_days,unit_cost\nA,30,{cost}\nB,3,1\n")
    assert events(history, Item) == [Item(sku="A", lead_time_days=30), Item(sku="B", lead_time_days=3, unit_cost=1)]
    assert rejected(history) == []
    assert "items.csv, line 2: unit_cost" in said(history)


def test_a_sale_outlives_its_bad_price_and_an_order_its_bad_date(read):
    history = read("date,sku,qty,price\n2026-01-05,A,2,#REF!\n", open_orders="sku,qty,due\nA,7,soon\n")
    assert (history.sales["quantity"].sum(), events(history, Order)[0].quantity) == (2, 7)


def test_a_setting_that_is_bad_in_every_row_is_refused(read):
    with pytest.raises(InputError, match="--column lead_time_days="):
        read(SALES, items="sku,lead time\n" + "".join(f"{sku},a fortnight\n" for sku in "ABCDE"))


def test_sales_with_no_location_draw_on_the_only_stock(read):
    assert events(read(SALES, stock="store,sku,on_hand\nDepot,A,4\n"), Count)[0].location == "main"
    with pytest.raises(InputError, match=r"--column stock\.location="):
        read(SALES, stock="store,sku,on_hand\nDepot,A,4\nShop,A,1\n")


def test_a_suppliers_own_code_and_an_orders_cost_are_read(read):
    history = read(SALES, items="sku,Supplier item no\nA,007\n", open_orders="sku,qty,cost\nA,5,1.25\n")
    assert (events(history, Item)[0].supplier_sku, events(history, Order)[0].unit_cost) == ("007", 1.25)
