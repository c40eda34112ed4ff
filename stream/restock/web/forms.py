"""Reading what a browser's form sends: annotate a parameter with `Sent`."""

import math
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import parse_qs

from fastapi import Depends, HTTPException, Request
from msgspec import MsgspecError, json


class Form:
    def __init__(self, body: bytes) -> None:
        self.all = parse_qs(body.decode(errors="replace"), keep_blank_values=True)

    def text(self, name: str) -> str:
        return self.all.get(name, [""])[0].strip()

    def number(self, name: str) -> float | None:
        return typed_number(self.text(name))


async def _form(request: Request) -> Form:
    return Form(await request.body())


Sent = Annotated[Form, Depends(_form)]


def typed_number(text: str) -> float | None:
    """None for an empty field."""
    if not text.strip():
        return None
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise HTTPException(422, f"“{text[:40]}” is not a number.")


def hidden(text: str, kind: Any) -> Any:
    """A value that the page put in the form. It is JSON, since a form would change a line break in an SKU."""
    try:
        return json.decode(text, type=kind)
    except MsgspecError:
        raise HTTPException(422, "The form is not as the page made it. Reload the page.") from None
