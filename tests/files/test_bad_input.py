import gzip
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import Sale, encode
from tests.files.helpers import arrivals, daily, events, rejected


@pytest.mark.parametrize("block", [20, 1 << 19])
def test_a_bad_row_is_rejected_with_its_true_line_and_the_rest_go_on(read, monkeypatch, block):
    monkeypatch.setattr("restock.files.formats.text._BLOCK", block)
    history = read(
        "Sales report\n"
        "date,sku,quantity,name\n"
        '2026-01-05,A,1,"two\nlines"\n'
        "\n"
        "2026-01-05,A,lots,x\n"
        "2026-02-30,A,1,x\n"
        "2026-01-05,,1,x\n"
        "2026-01-05,A,1,x,extra\n"
        "2026-01-05,A\n"
        '2026-01-05,A,1,"never closed\n'
        "2026-01-05,A,1e12,x\n"
        "2026-01-06,A,2,x\n"
    )
    assert [sale.quantity for sale in events(history, Sale)] == [1, 2]
    assert rejected(history) == [
        (6, "quantity 'lots' is not a number"),
        (7, "date '2026-02-30' is not a date"),
        (8, "no sku"),
        (9, "the header has 4 cells, and this row 5"),
        (10, "the header has 4 cells, and this row 2"),
        (11, "broken quoting: unexpected end of data"),
        (12, "quantity '1e12' is over the limit of 1,000,000,000"),
    ]


@pytest.mark.parametrize(
    ("content", "suffix", "cause"),
    [
        ("", "csv", "is empty"),
        ("date,sku,qty,qty\n2026-01-05,A,1,2\n", "csv", "two different columns"),
        ("date,sku,quantity\n", "csv", "no sales"),
        ("what,quantity\nA,1\n", "csv", "no date column.*--column date="),
        ("date,sku,quantity\n" + "soon,A,1\n" * 9 + "2026-01-05,A,1\n", "csv", "9 of its 10 rows.*not a date"),
        ("date,sku,quantity\n2026-01-01,A,1\n2026-02-01,A,1\n2026-03-01,A,1\n", "csv", "monthly"),
        (gzip.compress(daily(50).encode())[:-20], "csv.gz", "cannot read"),
        (b"not a workbook", "xlsx", "cannot read"),
        (b"not parquet", "parquet", "cannot read"),
        ("[1, 2]\n", "jsonl", "not a valid event"),
    ],
    ids=range(10),
)
def test_a_file_that_cannot_be_understood_is_refused_with_the_cause(read, content, suffix, cause):
    with pytest.raises(InputError, match=cause):
        read(content, suffix=suffix)


def test_a_column_option_that_names_nothing_is_refused(read):
    with pytest.raises(InputError, match="no file has a column"):
        read(daily(3), columns={"location": "Shoppe"})
    with pytest.raises(InputError, match="no field 'skew'"):
        read(daily(3), columns={"skew": "sku"})


@pytest.mark.parametrize("stray", ["2099-01-01", "1970-01-01", "2025-01-07", "2026-05-20"])
@pytest.mark.parametrize("days", [3, 20])
def test_a_stray_date_is_rejected_and_moves_no_clock(read, stray, days):
    history = read(daily(days) + f"{stray},A,5\n")
    assert [line for line, _ in rejected(history)] == [days + 2]
    assert arrivals(history) == arrivals(read(daily(days)))


def test_a_shop_that_opens_again_after_a_long_gap_keeps_its_rows(read):
    history = read(daily(60, date(2025, 3, 1), "ABC") + daily(2, date(2026, 3, 1), "ABC", header=""))
    assert (len(events(history, Sale)), rejected(history)) == (186, [])


def test_an_item_that_sells_every_few_months_has_no_strays(read):
    assert len(events(read(daily(5, date(2025, 1, 6), step=100)), Sale)) == 5


def test_bad_and_stray_events_are_rejected_with_their_lines(read):
    sale = '{"type":"sale","id":"%d","sku":"A","quantity":%s,"time":"%s"}\n'
    lines = [sale % (n, 1, f"2026-01-0{n}T10:00:00Z") for n in (6, 5, 7)]
    history = read(
        "".join([*lines, "{oops\n", sale % (8, -1, "2026-01-07"), sale % (9, 1, "2099-01-01")]), suffix="jsonl"
    )
    assert [line for line, _ in rejected(history)] == [4, 5, 6]
    assert "quantity" in rejected(history)[1][1]
    assert [sale.id for sale in events(history, Sale)] == ["5", "6", "7"]
    assert arrivals(history)[-1] == ("Tick", "2026-01-08T00:00:00")


CELLS = st.sampled_from(
    [
        *(
            "2026-01-05",
            "13/1/26",
            "2026-01-06 25:00",
            "9999-12-31",
            "1",
            "-2",
            "0",
            "1,5",
            "1e999",
            "nan",
            "(3)",
            "5%",
        ),
        *("", " ", '"', "A", "Total", "yes", "\0", "x" * 300, "\r", "²", "Jan"),
    ]
) | st.text(max_size=4)


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 47), CELLS), max_size=6))
def test_any_damage_gives_valid_events_or_a_clear_refusal(read, damage):
    cells = ["date", "sku", "quantity", "price", "promo", "time"] + ["2026-01-05", "A", "2", "1.5", "no", "10:00"] * 7
    for at, cell in damage:
        cells[at] = cell
    text = "\n".join(",".join(cells[n : n + 6]) for n in range(0, 48, 6))
    try:
        history = read(text.encode(errors="replace"), stock="sku,on_hand\nA,1\n")
    except InputError:
        return
    assert [decode(encode(event)) for event in events(history)] == events(history)


@pytest.mark.parametrize("block", [20, 40, 1 << 19])
@pytest.mark.parametrize("extra", [",9", ","])
def test_a_row_too_long_does_not_make_up_for_one_too_short(read, monkeypatch, block, extra):
    monkeypatch.setattr("restock.files.formats.text._BLOCK", block)
    for rows in (f"2026-01-05,A,1{extra}\n2026-01-05,A\n", f"2026-01-05,A\n2026-01-05,A,1{extra}\n"):
        causes = [cause for _, cause in rejected(read(daily(40) + rows))]
        assert sorted(causes) == [
            f"the header has 3 cells, and this row {n}" for n in ((2, 4) if "9" in extra else (2,))
        ]


def test_a_rejected_row_holds_nothing_of_the_customer(read):
    good = "2026-01-05,Ann Lee,ann@example.com,555-0100,A,1\n"
    bad = [good.replace("Ann Lee", "Lee, Ann"), good.replace("Ann Lee,", ""), good.replace(",1", ",x"), '"' + good]
    history = read("date,customer,email,phone,sku,qty\n" + good * 5 + "".join(bad))
    event = '{"type":"sale","id":"1","sku":"A","quantity":%s,"time":"2026-01-05","email":"ann@example.com"}\n'
    rejections = history.reading.rejected + read(event % 1 + event % '"x"', suffix="jsonl").reading.rejected
    assert len(rejections) == 5
    assert not any(detail in str(rejections) for detail in ("Ann", "ann@", "555-0100"))
