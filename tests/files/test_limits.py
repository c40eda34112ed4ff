"""What is over a limit is refused by name, before it takes the memory."""

import gzip
import io
import tracemalloc
import zipfile

import polars as pl
import pytest
import xlsxwriter

from restock.contract.decoding import MAX_EVENT_BYTES, decode
from restock.contract.errors import InputError
from restock.files.limits import MAX_COLUMNS, MAX_LINE
from tests.files.helpers import daily, rejected

HEADER = b"date,sku,quantity\n"
MEGABYTE = 1 << 20


def bomb(start, repeated):
    """Four gigabytes in about ten megabytes: gzip members may simply follow each other."""
    return gzip.compress(start) + gzip.compress(repeated * (MEGABYTE // len(repeated))) * 4096


def far_flung_sheet():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["date", "sku", "quantity"])
        sheet.write("XFD1048576", 1)
    return file.getvalue()


def zipped_spaces():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 20 * MEGABYTE)
    return file.getvalue()


def many_columns():
    pl.DataFrame({str(n): pl.Series(dtype=pl.Int8) for n in range(MAX_COLUMNS + 1)}).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        ("csv", lambda: HEADER + b"x" * (MAX_LINE + 1) + b"\n", "line 2 is over the limit of 1,000,000 characters"),
        ("jsonl", lambda: b"\n\n" + b"[" * 20 * MEGABYTE, "line 3 is over the limit of 1,000,000 characters"),
        ("csv", lambda: b"date,sku" + b"," * 999_000, "limit of 20,000 columns"),
        ("csv", lambda: b",".join(b"c%d" % n for n in range(10**6)), "line 1 is over the limit"),
        ("csv", lambda: HEADER + b"".join(b",%d,\n" % n for n in range(10**6 + 1)), "limit of 1,000,000 series"),
        ("parquet", many_columns, "limit of 20,000 columns"),
        ("csv.gz", lambda: bomb(HEADER, b"2026-01-05,A,1\n"), "unzips to over 200 times its size"),
        ("csv.gz", lambda: bomb(HEADER, b"\n"), "unzips to over 200 times its size"),
        ("jsonl.gz", lambda: bomb(b"", b'{"type":"tick"}\n'), "unzips to over 200 times its size"),
        ("xlsx", zipped_spaces, "unzips to over 200 times its size"),
        ("xlsx", far_flung_sheet, "reaches cell XFD1048576, is over the limit of 50,000,000 cells"),
    ],
)
def test_an_oversized_file_is_refused_in_little_memory(read, suffix, content, cause):
    content = content()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            read(content, suffix=suffix)
        assert tracemalloc.get_traced_memory()[1] < 400 * MEGABYTE
    finally:
        tracemalloc.stop()


def test_short_rows_under_a_very_wide_header_are_refused(read):
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        read(daily(3), items="sku" + ",x" * 9000 + "\nA" * 9000)


def test_a_long_cell_spoils_only_its_own_row(read):
    long = 100_000
    rows = f"2026-01-05,{'A' * long},1\n2026-01-05,A,{'1' * long}\n2026-01-05{' ' * long}x,A,1\n"
    history = read(daily(5) + rows + f"2026-01-05,{'A' * 5 * long},1\n")
    assert history.sales.height == 5
    assert [line for line, _ in rejected(history)] == [7, 8, 9, 10]


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ms"), pl.Datetime("ms", "Asia/Tokyo")])
def test_a_date_past_any_calendar_spoils_only_its_own_row(read, dtype):
    days = pl.Series([20458, 20459, 10**8]) * (1 if dtype == pl.Date else 86_400_000)
    pl.DataFrame({"date": days.cast(dtype), "sku": "A", "quantity": 1}).write_parquet(file := io.BytesIO())
    assert rejected(read(file.getvalue(), suffix="parquet")) == [(3, "no date")]


def test_too_many_series_are_refused(read, monkeypatch):
    monkeypatch.setattr("restock.files.history.MAX_SERIES", 3)
    assert read(daily(2, skus="ABC")).sales.height == 6
    with pytest.raises(InputError, match=r"4 series .* the limit is 3"):
        read(daily(2, skus="ABCD"))


@pytest.mark.parametrize(
    ("suffix", "content", "first"),
    [
        ("csv", daily(99) + "2026-01-05,A,lots\n" * 4, "Line 101: quantity 'lots'"),
        ("csv", daily(99) + "2026-01-05,A\n" * 4, "Line 101: the header has 3 cells"),
        ("jsonl", '{"type":"tick"}\n' * 99 + "{\n" * 4, "Line 100: not a valid event"),
    ],
)
def test_too_many_bad_rows_are_refused_with_the_first(read, monkeypatch, suffix, content, first):
    monkeypatch.setattr("restock.files.limits.MAX_BAD_ROWS", 3)
    with pytest.raises(InputError, match=f"over the limit of 3 bad rows. {first}"):
        read(content, suffix=suffix)


def test_an_event_over_a_megabyte_is_refused():
    record = b'{"type":"tick"}'.ljust(MAX_EVENT_BYTES)
    decode(record)
    with pytest.raises(InputError, match="over the limit of 1,048,576 bytes"):
        decode(record + b" ")
