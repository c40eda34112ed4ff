"""Tables out: safe to open in a spreadsheet, and written all together or not at all."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from shutil import rmtree
from uuid import uuid4

import msgspec
import xlsxwriter

from restock.contract.errors import InputError
from restock.files.tables.cells import guard

Rows = Iterable[Sequence[object]]


def to_csv(header: Sequence[str], rows: Rows) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def structs_to_csv(kind: type[msgspec.Struct], rows: Iterable[msgspec.Struct]) -> bytes:
    """A column for each field of `kind`, so that an empty table still has its header."""
    return to_csv(kind.__struct_fields__, map(msgspec.structs.astuple, rows))


def for_excel(content: bytes) -> bytes:
    """Put a byte order mark before a CSV file with accents. Without it, Excel shows é as Ã©."""
    return content if content.isascii() else codecs.BOM_UTF8 + content


def _cell(value: object) -> object:
    if isinstance(value, str):
        return guard(value)
    if isinstance(value, float):
        return int(value) if value.is_integer() else value if value == value else None
    return msgspec.to_builtins(value) if isinstance(value, date) else value


def to_xlsx(header: Sequence[str], sheets: Mapping[str, Rows], widths: Mapping[str, int]) -> bytes:
    """A workbook whose sheets share a header. Text is stored as text, so none of it runs as a formula."""
    file = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(file, options | {"in_memory": True}) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        for name, rows in zip(_sheet_names(sheets), sheets.values(), strict=True):
            sheet = book.add_worksheet(name)
            sheet.add_write_handler(str, type(sheet).write_string)  # write() runs {=…} as an array formula
            sheet.write_row(0, 0, header, bold)
            sheet.freeze_panes(1, 0)
            for column, field in enumerate(header):
                sheet.set_column(column, column, widths.get(field, 13))
            for line, row in enumerate(rows, 1):
                sheet.write_row(line, 0, row)
    return file.getvalue()


def _sheet_names(titles: Iterable[str]) -> list[str]:
    """Make titles into names that Excel accepts: distinct in any case, up to 31 characters, without some signs."""
    names: dict[str, str] = {}
    for number, title in enumerate(titles, 1):
        name = " ".join(re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", title).split())[:25].strip("' ")
        while name.lower() in ("", "history", *names):
            name = f"{name[:24]} {number}".strip()
            number += 1
        names[name.lower()] = name
    return list(names.values())


def write_files(folder: Path, files: Mapping[str, bytes], inputs: Iterable[Path] = ()) -> None:
    """Put every file into the folder or, if that fails, leave it as it was. None of `inputs` is written over."""
    for path in inputs:
        if any((folder / name).resolve() == path.resolve() for name in files):
            raise InputError(f"{path} is an input, and would be written over: move it, or choose another --out")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Not tempfile's: on Windows, a file made in its private folder stays private when it is moved out.
        (staging := folder / f".restock-{uuid4().hex}").mkdir()
        try:
            for name, content in files.items():
                (staging / name).write_bytes(content)
            _swap(folder, staging, list(files))
        finally:
            rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error}") from None


def _swap(folder: Path, staging: Path, names: list[str]) -> None:
    """Move the staged files into the folder, or undo every move if one fails, as it does for a file open in Excel."""
    earlier = [(folder / name, staging / f"{name}.old") for name in names if (folder / name).is_file()]
    done = []
    try:
        for source, target in (*earlier, *((staging / name, folder / name) for name in names)):
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise
