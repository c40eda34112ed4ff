import csv
import io
import os
import subprocess
import sys
import zipfile
from datetime import date
from pathlib import Path

import fastexcel
import pytest

from restock.contract.errors import InputError
from restock.contract.events import Sale
from restock.files.output import to_csv, to_xlsx, write_files
from tests.files.helpers import daily, events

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


def test_files_are_not_made_in_a_private_folder(tmp_path, monkeypatch):
    """On Windows a file keeps the permissions of the folder that it was made in, so colleagues could not open it."""
    modes, write = [], Path.write_bytes
    monkeypatch.setattr(
        Path, "write_bytes", lambda path, data: (modes.append(path.parent.stat().st_mode), write(path, data))
    )
    write_files(tmp_path / "out", {"a.csv": b"x"})
    assert modes == [(tmp_path / "out").stat().st_mode]


def test_a_terminal_with_only_ascii_shows_the_summary(tmp_path):
    (sales := tmp_path / "sales.csv").write_text(daily(9, skus=["Thé"]), encoding="utf-8")
    (stock := tmp_path / "stock.csv").write_text("sku,on_hand\nThé,1\n", encoding="utf-8")
    command = [sys.executable, "-c", "from restock.cli.main import main; main()", "replay", sales, "--stock", stock]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert (done.returncode, b"Order now: 1 line" in done.stdout) == (0, True), done.stderr
