import csv
import io
import zipfile
from datetime import date

import fastexcel
import pytest

from restock.contract.errors import InputError
from restock.contract.events import Sale
from restock.files.output import to_csv, to_xlsx, write_files
from tests.files.helpers import events

RISKY = ["=1+1", "+A1", "-2", "@SUM(A1)", "'=quoted", "{=1+1}", "007", "'plain"]


def test_text_cannot_run_as_a_formula_yet_reads_back_the_same(read):
    content = to_csv(["date", "sku", "quantity"], [(date(2026, 1, 5), sku, 1.0) for sku in RISKY])
    assert not any(row[1].startswith(tuple("=+-@")) for row in csv.reader(io.StringIO(content.decode())))
    assert [sale.sku for sale in events(read(content), Sale)] == RISKY


def test_numbers_are_plain_and_whole_ones_print_whole():
    assert to_csv("abcd", [(3.0, -2.0, 0.25, None)]) == b"a,b,c,d\r\n3,-2,0.25,\r\n"


def test_a_workbook_holds_text_as_text_under_names_that_excel_takes():
    content = to_xlsx(["sku"], {"A/B: Ltd": [[sku] for sku in RISKY], "a b ltd": [], "'": []}, {})
    book = fastexcel.read_excel(content)
    assert book.sheet_names == ["A B Ltd", "a b ltd 2", "3"]
    assert book.load_sheet(0).to_polars()["sku"].to_list() == RISKY
    assert b"<f" not in zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")


def test_a_failed_write_leaves_earlier_output_whole(tmp_path):
    write_files(tmp_path, {"a.csv": b"old"})
    (tmp_path / "c.csv").mkdir()
    with pytest.raises(InputError, match="cannot write"):
        write_files(tmp_path, {"a.csv": b"new", "b.csv": b"new", "c.csv": b"new"})
    assert (tmp_path / "a.csv").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "c.csv"]


def test_an_input_is_never_written_over(tmp_path):
    with pytest.raises(InputError, match="is an input"):
        write_files(tmp_path, {"order_now.csv": b""}, [tmp_path / "order_now.csv"])
