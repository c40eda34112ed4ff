"""The size of a workbook, found without loading it: a sheet takes memory for every cell up to its furthest."""

import io
import re
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from restock.files.limits import MAX_SHEET_CELLS, check_expansion, check_limit

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')
_PIECE = 1 << 24


def check_workbook(path: Path, content: bytes) -> None:
    if not is_zipfile(io.BytesIO(content)):
        return
    with ZipFile(io.BytesIO(content)) as book:
        check_expansion(path, len(content), sum(member.file_size for member in book.infolist()))
        for name in book.namelist():
            if name.startswith("xl/worksheets/"):
                with book.open(name) as sheet:
                    rows, columns, rest = 0, {b""}, b""
                    while piece := sheet.read(_PIECE):
                        if cells := _FILLED_CELL.findall(rest + piece):
                            rows, columns = max(rows, int(cells[-1][1])), columns | {cell[0] for cell in cells}
                        rest = piece[-200:]
                last = max(columns, key=_column_number)
                where = f"{path}, with a sheet that reaches cell {last.decode()}{rows},"
                check_limit(where, rows * _column_number(last), MAX_SHEET_CELLS, "cells")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
