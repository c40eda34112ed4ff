"""Pages of a list: by a cursor where the read model keeps the order, and by number where the server ranks it."""

import base64
from typing import Any, TypeVar

from fastapi import HTTPException
from msgspec import json

_Item = TypeVar("_Item")


def to_cursor(rest: bytes | None) -> str | None:
    return base64.urlsafe_b64encode(rest).decode().rstrip("=") if rest else None


def from_cursor(cursor: str) -> bytes:
    try:
        after = base64.urlsafe_b64decode(cursor + "==")
        if cursor:
            json.decode(after, type=list[Any])
    except (ValueError, RecursionError):
        raise HTTPException(422, "`after` must be the `next` of an earlier answer.") from None
    return after


def paged(items: list[_Item], page: int, size: int) -> tuple[list[_Item], bool]:
    """One page, counted from 0, and whether there is another."""
    return items[page * size : (page + 1) * size], len(items) > (page + 1) * size
