"""Answers that a browser saves as a file."""

import re
from urllib.parse import quote

from fastapi import Response

from restock.files.output import for_excel

MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "pdf": "application/pdf",
}


def download(stem: str, form: str, content: bytes) -> Response:
    """A response that is saved as `stem.form`. A CSV file with accents gets the byte order mark that Excel needs."""
    if form == "csv":
        content = for_excel(content)
    name = re.sub(r"[^\w.-]+", "_", stem)[:100] + f".{form}"
    saved_as = f'filename="{name}"' if name.isascii() else f"filename*=UTF-8''{quote(name)}"
    return Response(content, media_type=MEDIA_TYPES[form], headers={"Content-Disposition": f"attachment; {saved_as}"})
