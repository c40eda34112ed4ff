"""One cell of text, number or yes/no, as people write it. Each reader raises ValueError with what is wrong."""

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

from restock.contract.fields import MAX_TEXT
from restock.files.sources import DecimalMark

_NOTHING = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
_YES = {"1", "1.0", "true", "t", "yes", "y", "x", "oui", "vrai", "ja", "wahr", "si", "sí", "active", "on"}
_NO = {"0", "0.0", "false", "f", "no", "n", "non", "faux", "nein", "falsch", "inactive", "off"}
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\u200e\u200f\ufeff]")
_FORMULA = re.compile(r"'*[=+\-@\t\r]|'+\d[\d.-]*$")
"""What a `'` in front keeps as text in a spreadsheet: a formula, or digits such as Shopify's `'00123`."""
_DAYS = re.compile(r"(.*?)\s*(?:(d|days?)|(w|wks?|weeks?))?\.?", re.IGNORECASE | re.DOTALL)
_SHOWN = 5
_CURRENCY = re.compile(r"(?:US|CA|AU|NZ|[ACR])?[$€£¥₹₩₽₺]|USD|EUR|GBP|CAD|AUD|NZD|CHF|JPY|INR|[SND][EOK]K|PLN|kr\.?|zł")
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_PLAIN = re.compile(r"-?[0-9]+(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?")
_VOTES = 1000
_NUMBER = r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}})(?:{1}\d*)?|{1}\d+)(?:[eE][+-]?\d+)?"
_FORMS: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(_NUMBER.format(",", r"\.")),
    "comma": re.compile(_NUMBER.format(r"\.", ",")),
}


class AmbiguousError(Exception):
    """The cell can be read in two ways, and nothing says which. The message names the option that settles it."""


def is_nothing(cell: object) -> bool:
    """Whether the cell is one of the usual ways to leave a number, a date or a yes/no out."""
    return str(cell).strip().lower() in _NOTHING


def guard(text: str) -> str:
    """Keep a spreadsheet from running text as a formula. `read_text` undoes it."""
    return f"'{text}" if _FORMULA.match(text) else text


def read_text(cell: object) -> str | None:
    if isinstance(cell, float):
        return None if math.isnan(cell) else str(cell).removesuffix(".0")
    text = unicodedata.normalize("NFC", _UNSEEN.sub("", str(cell))).strip()
    if text.startswith("'") and _FORMULA.match(text):
        text = text[1:]
    elif quoted := re.fullmatch(r'="([^"]*)"', text):  # how exports keep Excel from dropping leading zeros
        text = quoted[1]
    if len(text) > MAX_TEXT:
        raise ValueError(f"is longer than {MAX_TEXT} characters")
    return text or None


def read_label(cell: object) -> str | None:
    """A name or the like: one line, cut short rather than refused."""
    return read_text(" ".join(cell.split())[:MAX_TEXT] if isinstance(cell, str) else cell)


def spelling(name: str) -> str:
    """A name without its case, spacing and final full stop, so that two ways of typing it are equal."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def without_accents(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))


def without_currency(text: str) -> str:
    return _CURRENCY.sub(" ", text)


def listed(names: Iterable[str]) -> str:
    """The first few, for a message."""
    names = list(names)
    return ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else "")


def split_days(cell: str) -> tuple[str, int | None]:
    """The number of `14 days` or `2 weeks`, and the days in its unit, if it has one."""
    parts = _DAYS.fullmatch(cell.strip()[:MAX_TEXT])
    assert parts
    return parts[1], 1 if parts[2] else 7 if parts[3] else None


def read_flag(cell: object) -> bool | None:
    word = str(cell).strip().lower()
    if word not in _YES | _NO | _NOTHING:
        raise ValueError("is neither yes nor no")
    return None if word in _NOTHING else word in _YES


def is_flag(cell: object) -> bool:
    return str(cell).strip().lower() in _YES | _NO


def is_money(cell: object) -> bool:
    return bool(_CURRENCY.search(str(cell)))


def readings(cell: str) -> dict[DecimalMark, float]:
    """The cell's value under each decimal mark that fits it: 1,234 has two, 1,5 has one, and a word has none."""
    if len(cell) > MAX_TEXT:
        return {}
    if _PLAIN.fullmatch(cell):
        return {"point": float(cell)} if "." in cell else {"point": float(cell), "comma": float(cell)}
    text = _GROUP_SPACE.sub("", _CURRENCY.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-")).strip()
    if negative := re.fullmatch(r"\((.*)\)|(.*)-|-\s+(.*)", text):
        text = "-" + "".join(negative.groups("")).strip()
    plain = {"point": text.replace(",", ""), "comma": text.replace(".", "").replace(",", ".")}
    return {mark: float(plain[mark]) for mark, form in _FORMS.items() if form.fullmatch(text)}


def decimal_mark(cells: Iterable[object]) -> DecimalMark | None:
    """The column's decimal mark, by a vote of the cells that can be read with only one."""
    fits = (readings(cell) for cell in cells if isinstance(cell, str) and not cell.isdigit())
    votes = list(islice((mark for fit in fits if len(fit) == 1 for mark in fit), _VOTES))
    return max(_FORMS, key=votes.count) if votes else None


def read_number(cell: object, mark: DecimalMark | None) -> float | None:
    if is_nothing(cell):
        return None
    if not isinstance(cell, str):
        cell, mark = str(cell), "point"
    values = readings(cell)
    if not values:
        raise ValueError("is not a number")
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    if mark is None:
        raise AmbiguousError(
            f"may be {values['point']:g} or {values['comma']:g}: add --decimal point or --decimal comma"
        )
    return values[mark]
