import csv
import gzip
import io
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from restock.contract.errors import InputError
from restock.contract.events import Count, Item, Return, Sale
from tests.files.helpers import events, rejected

CLEAN = "date,location,sku,quantity,price\n2026-01-02,Zürich,007,1200,2.5\n2026-01-13,Zürich,A12,0.25,1299.99\n"
ROWS = [(date(2026, 1, 2), "Zürich", "007", 1200, 2.5), (date(2026, 1, 13), "Zürich", "A12", 0.25, 1299.99)]
HEADER = ["date", "location", "sku", "quantity", "price"]


def dated(first, second):
    return CLEAN.replace("2026-01-02", first).replace("2026-01-13", second)


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for line, row in enumerate(rows):
                sheet.write_row(line, 0, row)
    return file.getvalue()


SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": "Datum;Filiale;Artikel;Menge;Preis\n"
    "02.01.2026;Zürich;007;1.200;2,50 €\n13.01.2026;Zürich;A12;0,25;1.299,99 €\n",
    "thousands and dollars": CLEAN.replace("1200,2.5", '"1,200",$2.50').replace("1299.99", '"$1,299.99"'),
    "spaces between thousands": CLEAN.replace("1200", "1\u202f200").replace("1299", "1'299"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows text": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title and blank rows": "Sales by day, January\n\n" + CLEAN.replace("2.5\n", "2.5\n,,,,\n\n"),
    "total row": CLEAN + "Total,,,1200.25,\n",
    "header repeated": CLEAN + CLEAN.splitlines()[0],
    "other case": CLEAN.replace("date,location,sku,quantity", "DATE, Store ,StockCode,Qty (units)"),
    "zeros kept for Excel": CLEAN.replace("007", '"=""007"""'),
    "day first": dated("2/1/2026", "13/1/2026"),
    "month first": dated("01/02/26", "01/13/26"),
    "month first with points": dated("01.02.2026", "01.13.2026"),
    "short year first": dated("26-01-02", "26-01-13"),
    "month names": dated("2-Jan-26", '"Tuesday, January 13, 2026"'),
    "midnight": dated("2026-01-02 00:00:00", "1/13/2026 12:00 AM"),
    "Excel's day numbers": dated("46024", "46035"),
    "newest first": "\n".join([CLEAN.splitlines()[0], *reversed(CLEAN.splitlines()[1:])]),
}


def test_a_clean_file_gives_its_own_values(read):
    sales = [(s.time, s.location, s.sku, s.quantity, s.price) for s in events(read(CLEAN), Sale)]
    assert sales == [("2026-01-02", "Zürich", "007", 1200, 2.5), ("2026-01-13", "Zürich", "A12", 0.25, 1299.99)]


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_saved_another_way_gives_the_same_events(read, saved):
    assert events(read(SAVED[saved])) == events(read(CLEAN))


def test_gzip_parquet_and_xlsx_give_the_same_events(read):
    parquet = io.BytesIO()
    pl.DataFrame(ROWS, schema=HEADER, orient="row").write_parquet(parquet)
    book = workbook(Notes=[["Read me"]], Sales=[["January"], [], HEADER, *ROWS])
    for suffix, content in {
        "csv.gz": gzip.compress(CLEAN.encode()),
        "parquet": parquet.getvalue(),
        "xlsx": book,
    }.items():
        assert events(read(content, suffix=suffix)) == events(read(CLEAN))


def test_a_workbook_names_the_true_row_of_a_bad_cell(read):
    book = workbook(Sales=[[], [], HEADER, *ROWS, [date(2026, 1, 14), "Zürich", "A12", "two", 1]])
    assert rejected(read(book, suffix="xlsx")) == [(6, "quantity 'two' is not a number")]


def test_sheets_that_look_alike_need_a_choice(read):
    book = workbook(January=[HEADER, ROWS[0]], February=[HEADER, ROWS[1]])
    with pytest.raises(InputError, match="--sheet"):
        read(book, suffix="xlsx")
    assert [sale.sku for sale in events(read(book, suffix="xlsx", sheet="February"), Sale)] == ["A12"]


def test_dates_that_could_be_either_way_stop_the_run_and_name_the_option(read):
    text = dated("01/02/2026", "02/02/2026")
    with pytest.raises(InputError, match=r"line 2.*01/02/2026.*--date-order"):
        read(text)
    assert events(read(text, date_order="dmy"), Sale)[0].time == "2026-02-01"
    assert events(read(text, date_order="mdy"), Sale)[0].time == "2026-01-02"


def test_the_stock_file_follows_the_date_order_of_the_sales(read):
    history = read(dated("2/1/2026", "13/1/2026"), stock="sku,on_hand,date\nA12,4,12/01/2026\n")
    assert events(history, Count)[0].time.startswith("2026-01-12")


def test_numbers_that_could_be_either_way_stop_the_run_and_name_the_option(read):
    text = "date;sku;quantity\n2026-01-02;A;1.234\n"
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        read(text)
    assert events(read(text, decimal="comma"), Sale)[0].quantity == 1234
    assert events(read(text, decimal="point"), Sale)[0].quantity == 1.234


def test_till_lines_with_no_quantity_are_one_unit_each(read):
    history = read("date,time,item\n2026-01-02,9:05 am,Bun\n2026-01-02,2:30 PM,Bun\n")
    assert [(s.time, s.quantity) for s in events(history, Sale)] == [
        ("2026-01-02T09:05:00", 1),
        ("2026-01-02T14:30:00", 1),
    ]


def test_a_quantity_under_an_unknown_header_is_never_taken_for_one_unit(read):
    text = "date,time,item,Stk\n2026-01-02,09:05,Bun,6\n"
    with pytest.raises(InputError, match="--column quantity=Stk"):
        read(text)
    assert events(read(text, columns={"quantity": "stk"}), Sale)[0].quantity == 6


def test_sales_is_the_quantity_unless_there_is_one_beside_it(read):
    assert events(read("date,item,sales\n2026-01-02,A,6\n"), Sale)[0].quantity == 6
    sale = events(read("date,item,sales,qty\n2026-01-02,A,6,4\n"), Sale)[0]
    assert (sale.quantity, sale.price) == (4, 1.5)
    with pytest.raises(InputError, match="money"):
        read("date,item,sales\n2026-01-02,A,$6.00\n")


def test_promotions_may_be_named_and_stock_outs_flagged_the_other_way(read):
    history = read("date,sku,qty,promotion,sold out\n2026-01-02,A,6,Winter 10% off,no\n2026-01-03,A,0,n/a,yes\n")
    assert [(sale.promo, sale.in_stock) for sale in events(history, Sale)] == [(1, True), (None, False)]


def test_times_may_be_numbers_as_programs_write_them(read):
    assert events(read("date,time,sku\n46024,0.5,A\n"), Sale)[0].time == "2026-01-02T12:00:00"
    assert events(read("timestamp,sku\n1767355200000,A\n"), Sale)[0].time == "2026-01-02T12:00:00+00:00"


def test_a_wide_sheet_has_a_column_for_each_period(read):
    wide = read("SKU,2 Jan 2026,3 Jan 2026,Total\nA,1,2,3\nB,,4,4\nTotal,1,6,7\n")
    assert events(wide) == events(read("date,sku,quantity\n2026-01-02,A,1\n2026-01-03,A,2\n2026-01-03,B,4\n"))


def test_a_location_typed_in_another_case_is_the_same_shop(read):
    history = read(
        "date,store,sku,qty\n2026-01-02,North,A1,1\n2026-01-03,NORTH.,A1,1\n2026-01-04,North,A1,1\n",
        stock="store,sku,on_hand\nnorth,a1,3\n",
    )
    assert {(event.location, event.sku) for event in events(history, Sale | Count)} == {("North", "A1")}


def test_a_shopify_export_is_read_as_it_comes(read):
    history = read(
        "Name,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Cancelled at,Location\n"
        "#1001,9,2026-01-02 10:15:00 -0500,2,Mug,3.00,M1,,High St\n"
        "#1001,,,1,Gift wrap,3.00,,,\n"
        "#1002,6,2026-01-02 11:00:00 -0500,1,Mug,3.00,M1,2026-01-02 12:00:00 -0500,\n"
        "#1002,,2026-01-02 11:00:00 -0500,1,Cup,3.00,C1,,\n"
        "#1003,3,2026-01-03 09:00:00 -0500,1,Mug,3.00,M1,,\n"
    )
    assert [(s.time, s.location, s.sku, s.quantity) for s in events(history, Sale)] == [
        ("2026-01-02T10:15:00-05:00", "High St", "M1", 2),
        ("2026-01-02T10:15:00-05:00", "High St", "Gift wrap", 1),
        ("2026-01-03T09:00:00-05:00", "High St", "M1", 1),
    ]
    assert events(history, Item)[0].name == "Mug"


def shopify(*locations, day=2):
    header = "Name,Created at,Lineitem quantity,Lineitem sku,Location\n"
    return header + "".join(f"#{day}{n},2026-01-0{day} 10:0{n},1,M1,{name}\n" for n, name in enumerate(locations))


@pytest.mark.parametrize(
    ("exports", "told", "locations"),
    [
        ([shopify("", "")], None, ["main", "main"]),
        ([shopify("", "High St")], None, ["High St", "High St"]),
        ([shopify(""), shopify("High St", day=3)], None, ["High St", "High St"]),
        ([shopify(""), shopify("", "High St")], None, ["High St", "High St"]),
        ([shopify("", "High St", "Mall")], None, ["online", "High St", "Mall"]),
        ([shopify("", "High St", "Mall")], "mall", ["Mall", "High St", "Mall"]),
        ([shopify("", "High St")], "Depot", ["Depot", "High St"]),
    ],
)
def test_shopifys_online_orders_count_at_the_only_shop_or_else_apart(read, exports, told, locations):
    history = read(*exports, online_location=told)
    assert [sale.location for sale in events(history, Sale)] == locations
    assert f"They count at {locations[0]!r}" in " ".join(history.reading.notes + history.reading.warnings)


def test_a_square_export_is_read_as_it_comes(read):
    history = read(
        "Date,Time,Time Zone,Category,Item,Qty,Price Point Name,SKU,Gross Sales,Event Type,Location\n"
        "2026-01-02,10:15:00,Pacific Time (US & Canada),Drinks,Latte,2.0,Large,,$9.00,Payment,Cafe\n"
        "2026-01-02,10:16:00,Pacific Time (US & Canada),Food,Bun,1.0,Regular,B1,$2.00,Payment,Cafe\n"
        "2026-01-02,10:20:00,Pacific Time (US & Canada),Food,Bun,-1.0,Regular,B1,-$2.00,Refund,Cafe\n"
    )
    assert [(s.sku, s.quantity, s.price) for s in events(history, Sale)] == [("Latte - Large", 2, 4.5), ("B1", 1, 2)]
    assert [(r.sku, r.quantity) for r in events(history, Return)] == [("B1", 1)]


@pytest.mark.parametrize("sku", ["A", "x^1", "a,b", 'a"b', "#1"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_text_comes_through_whole_however_it_is_quoted(read, sku, quoting):
    csv.writer(text := io.StringIO(), quoting=quoting).writerows(
        [("sku", "date", "qty"), *[(sku, "2026-01-05", 2)] * 3]
    )
    assert read(text.getvalue()).sales.select("sku", "quantity").rows() == [(sku, 2)] * 3
