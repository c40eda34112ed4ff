"""Opening files, and reading text a block of lines at a time."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

import fastexcel
import polars as pl
from charset_normalizer import from_bytes

from restock.contract.errors import InputError
from restock.files.limits import MAX_LINE, MAX_ROWS, check_expansion, check_limit

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ENCODING_SAMPLE = 1 << 27
_BLOCK = MAX_LINE
"""Characters read at a time. It is no more than the longest line, so only a block's last line can be over the limit."""
_UNREADABLE = (
    *(OSError, EOFError, zlib.error, BadZipFile, ValueError, RuntimeError),  # zipfile raises the last two as well
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException, fastexcel.FastExcelError),
)


@contextmanager
def refusing_unreadable(source: object) -> Iterator[None]:
    """Turn any failure to read the source into an `InputError`."""
    try:
        yield
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot read {source}: {cause}") from None


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    with refusing_unreadable(path), path.open("rb") as file:
        yield file


def _unzipped(path: Path, file: IO[bytes]) -> IO[bytes] | gzip.GzipFile:
    return gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file


def encoding_of(path: Path) -> str:
    with opened(path) as file:
        content = _unzipped(path, file)
        head = content.read(_ENCODING_SAMPLE)
        check_expansion(path, file.tell(), len(head))
        if content.read(1):
            head = head.rstrip(bytes(range(128, 256)))  # so as not to end inside a character
    # A chunk of one byte turns off guessing by looks, which takes a € in UTF-8 for Windows text. The first encoding
    # that decodes all of the sample is taken.
    text = from_bytes(head, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if text is None:
        raise InputError(f"cannot read {path}: it is not text in UTF-8, UTF-16 or Windows-1252")
    return text.encoding


def read_blocks(path: Path, encoding: str, errors: str = "strict") -> Iterator[str]:
    """The text of a file, gzipped or not, in blocks of whole lines."""
    characters = lines = 0
    with opened(path) as file, io.TextIOWrapper(_unzipped(path, file), encoding, errors, newline="") as text:
        while block := text.read(_BLOCK):
            block += text.readline(MAX_LINE + 2)
            body = block.removesuffix("\n").removesuffix("\r")
            characters, lines = characters + len(block), lines + (body.count("\n") or body.count("\r")) + 1
            last_line = len(body) - max(body.rfind("\n"), body.rfind("\r")) - 1
            check_limit(f"{path}, line {lines}", last_line, MAX_LINE, "characters")
            check_limit(path, lines, MAX_ROWS, "rows")
            check_expansion(path, file.tell(), characters)
            yield block


def lines_of(block: str) -> list[str]:
    """Split text into lines, with their endings.

    Unlike in `splitlines`, only a carriage return or a line feed ends one.
    """
    return io.StringIO(block, newline="").readlines()
