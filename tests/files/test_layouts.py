from datetime import date

import pytest

from restock.contract.errors import InputError
from restock.contract.events import Sale
from tests.files.helpers import events, rejected, sold, table
from tests.files.test_as_people_save_them import workbook


def rows(history):
    return sorted((str(day), sku, units) for day, sku, units in history.sales.select("date", "sku", "quantity").rows())


TWO_DAYS = [("2026-01-05", "Bun", 1), ("2026-01-05", "Tea", 2), ("2026-01-06", "Bun", 3), ("2026-01-06", "Tea", 4)]


@pytest.mark.parametrize(
    "text",
    [
        "Date,Tea,Bun,Total,Year,Weekday\n2026-01-05,2,1,3,2026,Mon\n2026-01-06,4,3,7,2026,Tue\nTotal,6,4,10,,\n",
        "DATE,QTY_Tea,QTY_Bun,PROMO_Tea,PROMO_Bun\n2026-01-05,2,1,0,1\n2026-01-06,4,3,0,1\n",
        "date,Tea sold,Bun sold\n2026-01-05,2,1\n2026-01-06,4,3\n",
        "Cafe\n\nitem,qty,total\n2026-01-05,,\nTea,2,6\nBun,1,2\n,,8\n2026-01-06,,\nTea,4,9\nBun,3,6\n,,15\n",
        "item,qty\n2026-01-05,3\nTea,2\nBun,1\n2026-01-06,7\nTea,4\nBun,3\n",
        ",2026-01-05,2026-01-06\nTea,2,4\nBun,1,3\n",
        ",Tea,Bun\n2026-01-05,2,1\n2026-01-06,4,3\n",
        "item,46027,46028,46029,46030\nTea,2,4,,\nBun,1,3,,\n",
        "item,qty\nDate: 5 Jan 2026\nTea,2\nBun,1\nDate: 6 Jan 2026\nTea,4\nBun,3\n",
        "5 Jan 2026\nitem,qty\nTea,2\nBun,1\n\n6 Jan 2026\nitem,qty\nTea,4\nBun,3\n",
        "date,item,qty\n2026-01-05,Tea,2\n,Bun,1\n2026-01-06,Tea,4\n,Bun,3\n",
        "date,item,qty\n2026-01-05,,\n,Tea,2\n,Bun,1\n2026-01-06,,\n,Tea,4\n,Bun,3\n",
        "order,date,status,item,qty\nS1,2026-01-05,Done,Tea,2\n,,,Bun,1\nS2,2026-01-06,Done,Tea,4\n,,,Bun,3\n"
        "S3,2026-01-06,Draft,Tea,9\n,,,Bun,9\n",
        "Year,Month,Day,item,qty\n2026,1,5,Tea,2\n2026,1,5,Bun,1\n2026,Jan,6,Tea,4\n2026,Jan,6,Bun,3\n",
    ],
    ids=range(14),
)
def test_each_layout_gives_the_same_rows(read, text):
    assert rows(read(text)) == TWO_DAYS


def test_an_items_promotions_and_prices_go_with_its_column(read):
    history = read(table("day,QTY_A,QTY_B,PROMO_A,PROMO_B,PRICE_B", "{},3,5,0,1,2.5", days=1))
    assert [(s.sku, s.promo, s.price) for s in events(history, Sale)] == [("A", 0, None), ("B", 1, 2.5)]


def test_measures_of_one_item_are_not_taken_for_items(read):
    with pytest.raises(InputError, match="no sku column"):
        read(table("date,quantity,Footfall,Sunshine", "{},3,500,7"))


def test_one_missing_date_is_not_guessed(read):
    history = read(table("date,sku,qty", "{},A,1", "{},B,1") + ",C,1\n")
    assert (sold(history), rejected(history)) == ({"A": 3, "B": 3}, [(8, "no date")])


@pytest.mark.parametrize(
    "header",
    [
        "sku,NOV25,DEC25,JAN26",
        "sku,Nov-25,Dec-25,Jan-26",
        "sku,November 2025,December 2025,January 2026",
        "sku,2025-11,2025-12,2026-01",
        "sku,11/2025,12/2025,01/2026",
        "sku,202511,202512,202601",
        ",2025,,2026\nsku,Nov,Dec,Jan",
    ],
)
def test_months_as_headers_are_monthly_totals(read, header):
    text = f"{header}\nA,1,2,3\n"
    assert rows(read(text, allow_monthly=True)) == [
        (f"{m}-01", "A", n) for n, m in enumerate(("2025-11", "2025-12", "2026-01"), 1)
    ]
    with pytest.raises(InputError, match=r"monthly totals.*outlook"):
        read(text)


WEEKS = [(str(date.fromisocalendar(*week, 1)), "A", n) for n, week in enumerate([(2025, 52), (2026, 1), (2026, 2)], 1)]


@pytest.mark.parametrize(
    "text",
    [
        "SKU nr,lead time,2025,2026,2026\n,,week 52,week 1,week 2\n,(weeks),,,\nA,7,1,2,3\n",
        "sku,2025,2026,\n,W52,W01,W02\nA,1,2,3\n",
        "sku,2025-W52,2026-W01,2026-W02\nA,1,2,3\n",
        "year,week,sku,qty\n2025,52,A,1\n2026,1,A,2\n2026,2,A,3\n",
    ],
)
def test_week_numbers_with_a_year_are_weekly_totals(read, text):
    history = read(text, follow_period=True)
    assert (rows(history), history.row_days, rejected(history)) == (WEEKS, 7, [])


def test_a_workbook_may_have_its_years_in_merged_cells(read):
    book = workbook(Sales=[["", 2025, 2026], ["sku", "wk 52", "wk 1", "wk 2"], ["A", 1, 2, 3]])
    assert rows(read(book, suffix="xlsx", follow_period=True)) == WEEKS


@pytest.mark.parametrize(
    "periods", ["W0,W1,W2,W3", "Jan,Feb,Mar,Apr", "d_1,d_2,d_3,d_4", "Jan 10,Jan 11,Jan 12,Jan 13"]
)
def test_periods_with_no_year_are_named_as_the_cause(read, periods):
    with pytest.raises(InputError, match=r"a column for each period, but .* give no dates"):
        read(f"sku,{periods}\nA,1,2,3,4\n")
