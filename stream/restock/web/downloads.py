"""Answers that a browser saves as a file."""

import codecs
import re
from urllib.parse import quote

from fastapi import Response

MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "pdf": "application/pdf",
}


def download(stem: str, form: str, content: bytes) -> Response:
    """Excel reads a CSV file as UTF-8 only if it starts with a byte order mark, which plain ASCII has no need of."""
    if form == "csv" and not content.isascii():
        content = codecs.BOM_UTF8 + content
    name = re.sub(r"[^\w.-]+", "_", stem)[:100] + f".{form}"
    saved_as = f'filename="{name}"' if name.isascii() else f"filename*=UTF-8''{quote(name)}"
    return Response(content, media_type=MEDIA_TYPES[form], headers={"Content-Disposition": f"attachment; {saved_as}"})
