"""A shop's own exports, under the vendors' headers, with no option."""

import pytest

from restock.contract.events import Count, Item, Order
from restock.contract.settings import Settings
from restock.files.history import read_history
from restock.files.sources import Sources
from tests.files.helpers import events, rejected, sold, table
from tests.files.test_as_people_save_them import workbook

ORDERS = table(
    "Name,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,"
    "Lineitem requires shipping,Cancelled at,Location",
    "#1{},paid,{} 10:00:00 +0000,2,Jug,9,00451,true,,",
    "#1{},,,1,Sock - Red / M,5,,true,,",
    "#1{},,,1,Engraving,5,ENG,false,,",
    "#1{},,,1,Tip,2,,false,,",
    "#2{},refunded,{} 11:00:00 +0000,7,Jug,9,00451,true,,",
    "#2{},,,7,Sock - Red / M,5,,true,,",
    "#3{},paid,{} 12:00:00 +0000,1,Jug,9,,true,,",
)
PRODUCTS = (
    "Handle,Title,Vendor,Type,Option1 Value,Option2 Value,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,"
    "Variant Price,Image Src,Cost per item,Status\n"
    "jug,Jug,Kiln,Pots,Default Title,,'00451,shopify,3,9,,4,active\n"
    "sock,Sock,Mill,Wear,Red,S,S-1,,0,5,,2,archived\n"
    "sock,,,,Red,M,,shopify,1,5,,2,\n"
    "sock,,,,,,,,,,b.jpg,,\n"
)
VARIANT = "Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value,SKU,HS Code,COO"
JUG, SOCK = "jug,Jug,Title,Default Title,,,00451,,", "sock,Sock,Colour,Red,Size,M,,,"
INVENTORY = (
    f"{VARIANT},Location,Incoming (not editable),Committed (not editable),Available (not editable),On hand (current),"
    f"On hand (new)\n{JUG},Depot,0,97,3,100,\n{SOCK},Depot,24,0,1,1,\n{SOCK},Attic{',not stocked' * 4},\n"
)


def test_shopifys_orders_hold_only_goods_that_were_sold(read):
    assert sold(read(ORDERS)) == {"00451": 9, "Sock - Red / M": 3}


def test_goods_handed_over_at_the_till_need_no_shipping(read):
    history = read(ORDERS + "#9,paid,2026-01-06 10:00:00 +0000,4,Scone,2,,false,,Market\n")
    assert sold(history)["Scone"] == 4


@pytest.mark.parametrize(
    "stock", [INVENTORY, PRODUCTS, f"{VARIANT},Depot,Attic\n{JUG},2,1\n{SOCK},1,not stocked\n"], ids=range(3)
)
def test_an_online_shops_stock_is_what_is_available(read, stock):
    history = read(ORDERS, stock=stock)
    assert {(count.location, count.sku, count.on_hand, count.reserved) for count in events(history, Count)} == {
        ("main", "00451", 3, None),
        ("main", "Sock - Red / M", 1, None),
    }
    assert rejected(history) == []


def test_what_shopify_shows_as_incoming_is_on_order(read):
    orders = events(read(ORDERS, stock=INVENTORY), Order)
    assert [(order.location, order.sku, order.quantity) for order in orders] == [("main", "Sock - Red / M", 24)]


def test_every_variant_has_its_products_vendor_and_status(read):
    history = read(ORDERS, items=PRODUCTS)
    assert [(i.sku, i.name, i.supplier, i.unit_cost, i.price, i.active) for i in events(history, Item)] == [
        ("00451", "Jug", "Kiln", 4, 9, True),
        ("S-1", "Sock - Red / S", "Mill", 2, 5, False),
        ("Sock - Red / M", "Sock - Red / M", "Mill", 2, 5, False),
    ]
    assert rejected(history) == []


ITEM_SALES = table(
    "Date,Time,Category,Item,Qty,Price Point Name,SKU,Gross Sales,Event Type,Location,Count,Itemization Type",
    "{},10:00:00,Pots,Jug,2.0,Regular,J1,$18.00,Payment,Quay,2,Physical Good",
    "{},10:00:00,Wear,Sock,1.0,M,,$5.00,Payment,Pier,1,Physical Good",
    "{},10:00:00,None,Repair,1.0,Regular,,$25.00,Payment,Quay,1,Service",
    "{},10:00:00,None,Custom Amount,1.0,,,$5.00,Payment,Quay,1,Custom Amount",
)
LIBRARY = (
    "Reference Handle,Item Name,Variation Name,SKU,Description,Reporting Category,Item Type,Price,Archived,"
    "Default Unit Cost,Default Vendor Name,Default Vendor Code,Current Quantity Quay,New Quantity Quay,"
    "Current Quantity Pier\n"
    "#j,Jug,Regular,J1,A fine jug,Pots,Physical good,9.00,N,4.00,Kiln,K-7,3,,\n"
    "#s,Sock,M,,,Wear,Physical good,variable,Y,2.00,Mill,,0,,1\n"
)


def test_squares_item_library_is_both_the_stock_and_the_items(read):
    history = read(ITEM_SALES, stock=LIBRARY, items=LIBRARY)
    assert sold(history) == {"J1": 6, "Sock - M": 3}
    assert {(count.location, count.sku, count.on_hand) for count in events(history, Count)} == {
        ("Quay", "J1", 3),
        ("Quay", "Sock - M", 0),
        ("Pier", "Sock - M", 1),
    }
    assert [(i.sku, i.name, i.supplier, i.unit_cost, i.active) for i in events(history, Item) if i.supplier] == [
        ("J1", "Jug", "Kiln", 4, True),
        ("Sock - M", "Sock - M", "Mill", 2, False),
    ]
    assert (rejected(history), history.reading.warnings) == ([], [])


def test_a_sell_by_unit_counts_for_the_item_that_is_stocked(tmp_path):
    locked = [f"{header}\n(locked)" for header in ("Token", "Item Name", "Variation Name", "SKU")]
    components = [
        [],
        [*locked, "Reference Handle", "Stock-by Reference Handle", "Sell-by Equivalent", "Stock-by Equivalent"],
        ["T1", "Jug", "Regular", "J1", "#j"],
        ["T2", "Sock", "M", "", "#s", "#j", 4, 1],
    ]
    sheets = {"Items": [[], *(line.split(",") for line in LIBRARY.splitlines())], "Component Inventory": components}
    (library := tmp_path / "catalog.xlsx").write_bytes(workbook(**sheets))
    (sales := tmp_path / "sales.csv").write_text(ITEM_SALES)
    history = read_history(Sources([sales], stock=library, items=library), Settings())
    assert (sold(history), len(events(history, Count))) == ({"J1": 6.75}, 3)
