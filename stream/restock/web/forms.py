"""Reading what a browser's form sends: annotate a parameter with `Sent`. A refusal names the field as shown."""

import re
from datetime import date
from typing import Annotated, Any
from urllib.parse import parse_qs

from fastapi import Depends, HTTPException, Request
from msgspec import MsgspecError, json

from restock.contract.fields import MAX_QUANTITY, MAX_TEXT
from restock.report.page import exact

_WITH_A_POINT = re.compile(r"[+-]?(?=.*\d)(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?", re.ASCII)
_WITH_A_COMMA = re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+", re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}", re.ASCII)


class Form:
    def __init__(self, body: bytes) -> None:
        self.all = parse_qs(body.decode(errors="replace"), keep_blank_values=True)

    def text(self, name: str) -> str:
        return self.all.get(name, [""])[0].strip()

    def words(self, name: str, label: str, longest: int = MAX_TEXT) -> str:
        if len(text := self.text(name).replace("\r\n", "\n")) > longest:
            raise mistake(f"“{label}” can have at most {longest:,} characters.")
        return text

    def number(self, name: str, label: str, least: float = 0, most: float = MAX_QUANTITY) -> float | None:
        return typed_number(self.text(name), label, least, most)

    def required(self, name: str, label: str) -> float:
        if (number := self.number(name, label)) is None:
            raise mistake(f"Enter a number for “{label}”.")
        return number

    def day(self, name: str, label: str) -> date:
        return typed_day(self.text(name), label)

    def rows(self, *names: str) -> list[tuple[str, ...]]:
        """The values of fields that repeat once for each line, as a tuple for each line."""
        columns = [self.all.get(name, []) for name in names]
        if len(set(map(len, columns))) > 1:
            raise mistake(_NOT_AS_MADE)
        return list(zip(*columns, strict=True))


async def _form(request: Request) -> Form:
    return Form(await request.body())


Sent = Annotated[Form, Depends(_form)]
_NOT_AS_MADE = "The form is not as the page made it. Reload the page."


def mistake(what: str) -> HTTPException:
    return HTTPException(422, what)


def typed_number(text: str, label: str, least: float = 0, most: float = MAX_QUANTITY) -> float | None:
    """Read a number as people type it: `1,5` is `1.5`, and `1 200` is `1200`. None for an empty field."""
    if not (digits := "".join(text.split())):
        return None
    if _EITHER.fullmatch(digits):
        readings = f"{digits.replace(',', '')} or {digits.replace(',', '.')}"
        raise mistake(f"“{label}” has {digits}, which could mean {readings}: write one of those.")
    if _WITH_A_POINT.fullmatch(digits):
        number = float(digits.replace(",", ""))
    elif _WITH_A_COMMA.fullmatch(digits):
        number = float(digits.replace(".", "").replace(",", "."))
    else:
        raise mistake(f"“{label}” has “{text.strip()[:40]}”, which is not a number.")
    if number < least:
        raise mistake(f"“{label}” cannot be below {exact(least)}.")
    if number > most:
        raise mistake(f"“{label}” cannot be above {exact(most)}.")
    return round(number, 6)


def typed_day(text: str, label: str) -> date:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise mistake(f"Enter a date for “{label}”.") from None
    if not 2000 <= day.year < 2200:
        raise mistake(f"“{label}” is in the year {day.year}.")
    return day


def hidden(text: str, kind: Any) -> Any:
    """Decode a value that the page put in the form. It is JSON, since a form would change a line break in an SKU."""
    try:
        return json.decode(text, type=kind)
    except MsgspecError:
        raise mistake(_NOT_AS_MADE) from None
