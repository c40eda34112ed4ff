"""Files that a browser sends: annotate a parameter with `Uploaded`. They are kept only until the request ends.

The body is one line of JSON, a `Manifest`, followed by the files that it lists, one after another.
"""

import re
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Request
from msgspec import Meta, MsgspecError, Struct, json

from restock.files.sources import DateOrder, DecimalMark, Overlap, Sources

Kind = Literal["sales", "stock", "items", "open_orders", "recipes"]
MOST_FILES = 200
_MANIFEST_BYTES = 1 << 20
_NOT_THE_PAGES = "The upload is not as the page sends it. Reload the page."


class UploadedFile(Struct):
    kind: Kind
    name: str
    size: Annotated[int, Meta(ge=0)]


class Manifest(Struct):
    """What an upload says of its files: the fields of `Sources`, and the time zone for a shop with no events yet."""

    files: Annotated[list[UploadedFile], Meta(min_length=1, max_length=MOST_FILES)]
    columns: dict[str, str] = {}
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    sheet: str | None = None
    till: str | None = None
    overlap: Overlap | None = None
    online_location: str | None = None
    keep: str | None = None
    leave_out: str | None = None
    """Like `keep`, with commas between."""
    timezone: str | None = None


@dataclass(frozen=True)
class Upload:
    manifest: Manifest
    paths: list[Path]

    @property
    def sources(self) -> Sources:
        said, files = self.manifest, list(zip(self.manifest.files, self.paths, strict=True))
        lists = {listed.kind: path for listed, path in files}
        return Sources(
            [path for listed, path in files if listed.kind == "sales"],
            stock=lists.get("stock"),
            open_orders=lists.get("open_orders"),
            items=lists.get("items"),
            recipes=lists.get("recipes"),
            columns=said.columns,
            date_order=said.date_order,
            decimal=said.decimal,
            sheet=said.sheet,
            overlap=said.overlap,
            till=said.till,
            online_location=said.online_location,
            keep=_listed(said.keep),
            leave_out=_listed(said.leave_out),
        )

    def as_named(self, text: str) -> str:
        """The text, with each temporary path replaced by the file's own name."""
        for path in self.paths:
            text = text.replace(str(path), path.name)
        return text


async def _upload(request: Request) -> AsyncIterator[Upload]:
    chunks, waiting = request.stream(), b""

    async def more() -> bytes:
        if not (chunk := await anext(chunks, b"")):
            raise HTTPException(400, _NOT_THE_PAGES)
        return chunk

    while b"\n" not in waiting and len(waiting) < _MANIFEST_BYTES:
        waiting += await more()
    line, _, waiting = waiting.partition(b"\n")
    try:
        upload = Upload(json.decode(line, type=Manifest), [])
    except (MsgspecError, UnicodeDecodeError):
        raise HTTPException(400, _NOT_THE_PAGES) from None
    with tempfile.TemporaryDirectory(prefix="restock-") as folder:
        for number, listed in enumerate(upload.manifest.files):
            upload.paths.append(path := Path(folder, str(number), _harmless(listed.name)))
            path.parent.mkdir()
            with path.open("wb") as file:
                while left := listed.size - file.tell():
                    waiting = waiting or await more()
                    file.write(waiting[:left])
                    waiting = waiting[left:]
        yield upload


def _listed(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def _harmless(name: str) -> str:
    """A file name that is safe to use on disk. It keeps the ending, which says what kind of file it is."""
    return re.sub(r"[^\w .()+-]", "_", name)[-60:].strip(". ") or "file"


Uploaded = Annotated[Upload, Depends(_upload)]
