"""Answers in JSON."""

import orjson
from fastapi import Response
from msgspec import Struct

from restock.contract.events import encode


class Problem(Struct):
    """Why a request failed."""

    detail: str


class Json(Response):
    media_type = "application/json"

    def render(self, content: Struct) -> bytes:
        return encode(content)


class UntypedJson(Response):
    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return orjson.dumps(content)
