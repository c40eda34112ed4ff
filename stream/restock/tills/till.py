"""What a till is to the server: it checks a webhook's signature, and translates it into events."""

import base64
import hmac
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any, NamedTuple, Protocol

import msgspec

from restock.contract.decisions import Rejection
from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import Count, Event, encode
from restock.engine.calendar import SEAL_DAYS
from restock.files.tables.cells import read_label
from restock.tills.lookups import Api

Moment = Annotated[datetime, msgspec.Meta(tz=True)]
SKEW = timedelta(seconds=5)
"""A vendor may date a stock level a moment before the sale or refund that caused it."""
REMEMBERED = timedelta(days=SEAL_DAYS)
"""How long the engine is sure to know a sale's id. A notice about an older order may repeat a sale."""


@dataclass
class Translation:
    """What one webhook or order says. A rejection quotes the line at fault, never the customer."""

    source: str
    events: list[Event] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    came_to_nothing: bool = False
    """The order was cancelled, never paid, or refunded in full."""

    def add(self, kind: Callable[..., Event], line: int, name: str | None, sku: str | None, /, **fields: Any) -> bool:
        """Add the event of a line, or report why there is none. With no SKU it goes by its name, as in an export."""
        try:
            if not (sku := (sku or "").strip() or (name or "").strip()):
                raise InputError("the line has no SKU")
            self.events.append(decode(encode(kind(sku=sku, **fields))))
        except InputError as cause:
            self.reject(line, str(cause), {"type": kind.__name__.lower(), "name": name, **fields})
            return False
        return True

    def add_level(self, line: int, item: str, sku: str | None, location: str, moment: datetime, level: float) -> None:
        """Add a stock level as a count. It is dated `SKEW` late, so that it includes the sale that caused it."""
        time = (moment + SKEW).isoformat()
        self.add(Count, line, None, sku, id=f"{item}:{time}:{level}", time=time, location=location, on_hand=level)

    def reject(self, line: int, cause: str, record: object) -> None:
        self.rejections.append(Rejection(self.source, line, cause, encode(record).decode()[:2000]))


class StockLevel(NamedTuple):
    """Stock as a vendor's API gave it at `time`."""

    location: str
    sku: str
    time: datetime
    available: float
    incoming: float = 0


def label(text: str | None) -> str | None:
    return read_label(text or "")


class Till(Protocol):
    api: Api
    answer_seconds: float
    """Just inside the time after which the vendor counts a delivery as failed."""

    def is_genuine(self, headers: Mapping[str, str], body: bytes) -> bool: ...

    async def translate(self, headers: Mapping[str, str], body: bytes) -> Translation:
        """Turn a webhook into events. Raise `LookupFailed`, or `msgspec.DecodeError` for a body of the wrong shape."""
        ...


def is_signed(secret: str, content: bytes, signature: str) -> bool:
    expected = base64.b64encode(hmac.digest(secret.encode(), content, "sha256"))
    return hmac.compare_digest(expected, signature.encode())
