"""What Shopify and Square have in common."""

import base64
import hmac
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any, Protocol, TypeVar
from urllib.parse import urlsplit

import httpx
import msgspec

from restock.contract.decisions import Rejection
from restock.contract.errors import InputError
from restock.contract.events import Count, Event, decode, encode
from restock.engine.calendar import SEAL_DAYS

Moment = Annotated[datetime, msgspec.Meta(tz=True)]
SKEW = timedelta(seconds=5)
"""A vendor may date a stock level a moment before the sale or refund that caused it."""
REMEMBERED = timedelta(days=SEAL_DAYS)
"""A notice about an older order repeats a sale whose id the engine may have let go."""
CACHE_SECONDS = 600
_Answer = TypeVar("_Answer")


class LookupFailed(Exception):
    """The vendor's API did not answer as it should. The vendor is to deliver the webhook again."""


@dataclass
class Translation:
    """What one webhook says. A rejection quotes the line at fault, never the customer."""

    source: str
    events: list[Event] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)

    def add(self, kind: Callable[..., Event], line: int, name: str | None, sku: str | None, **fields: Any) -> bool:
        """Add the event of a line, or report why there is none."""
        try:
            if not (sku := (sku or "").strip()):
                raise InputError("the line has no SKU")
            self.events.append(decode(encode(kind(sku=sku, **fields))))
        except InputError as cause:
            self.reject(line, str(cause), {"type": kind.__name__.lower(), "name": name, **fields})
            return False
        return True

    def add_level(self, line: int, item: str, sku: str | None, location: str, moment: datetime, level: float) -> None:
        """A count covers what happened up to its time, so dated late enough it includes the sale that caused it."""
        time = (moment + SKEW).isoformat()
        self.add(Count, line, item, sku, id=f"{item}:{time}:{level}", time=time, location=location, on_hand=level)

    def reject(self, line: int, cause: str, record: object) -> None:
        self.rejections.append(Rejection(self.source, line, cause, encode(record).decode()[:2000]))


class Till(Protocol):
    api: "Api"

    def is_genuine(self, headers: Mapping[str, str], body: bytes) -> bool: ...

    async def translate(self, headers: Mapping[str, str], body: bytes) -> Translation:
        """Raises `LookupFailed`, or `msgspec.DecodeError` for a body that is not as the vendor describes it."""
        ...


def is_signed(secret: str, content: bytes, signature: str) -> bool:
    expected = base64.b64encode(hmac.digest(secret.encode(), content, "sha256"))
    return hmac.compare_digest(expected, signature.encode())


class Api:
    """A vendor's API, at the address that was configured. No redirect is followed, so a token goes nowhere else."""

    def __init__(self, url: str) -> None:
        self._client = httpx.AsyncClient(base_url=url, timeout=10, trust_env=url.startswith("https:"))
        self._cache: dict[str, Any] = {}
        self._cached_at = time.monotonic()

    async def call(self, kind: type[_Answer], method: str, path: str, **options: Any) -> _Answer:
        try:
            response = await self._client.request(method, path, **options)
        except httpx.HTTPError as error:
            raise LookupFailed(f"{path} did not answer ({type(error).__name__})") from None
        if response.status_code != 200:
            raise LookupFailed(f"{path} answered {response.status_code}")
        try:
            return msgspec.json.decode(response.content, type=kind, strict=False)
        except msgspec.DecodeError as error:
            raise LookupFailed(f"{path} gave an unexpected answer: {error}") from None

    async def cached(self, key: str, look_up: Callable[[], Awaitable[_Answer]]) -> _Answer:
        """An empty answer is not kept: someone may be about to fill in the SKU."""
        if time.monotonic() > self._cached_at + CACHE_SECONDS:
            self._cache, self._cached_at = {}, time.monotonic()
        answer: _Answer = self._cache.get(key) or await look_up()
        self._cache[key] = answer
        return answer

    async def close(self) -> None:
        await self._client.aclose()


class Variables:
    """One vendor's settings. They are read from the environment alone, which keeps secrets off the command line."""

    def __init__(self, environment: Mapping[str, str], vendor: str) -> None:
        self._environment, self.prefix = environment, f"RESTOCK_{vendor}_"

    def get(self, name: str) -> str:
        return self._environment.get(self.prefix + name, "").strip()

    def required(self, name: str, what: str) -> str:
        if not (value := self.get(name)):
            raise InputError(f"{self.prefix}SECRET is set, so {self.prefix}{name} must be too: {what}")
        return value

    def api(self, default: str) -> Api:
        url = self.get("API_URL") or default
        try:
            parts = urlsplit(url)
            is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
            if is_local or (parts.scheme == "https" and parts.hostname):
                return Api(url)
        except (ValueError, httpx.InvalidURL):
            pass
        raise InputError(f"{self.prefix}API_URL must be an https:// address, since the token is sent to it")

    def locations(self) -> dict[str, str]:
        pairs = [
            [part.strip() for part in pair.split("=", 1)] for pair in self.get("LOCATIONS").split(";") if pair.strip()
        ]
        if not all(len(pair) == 2 and all(pair) for pair in pairs):
            raise InputError(f"{self.prefix}LOCATIONS must be like `ID=main;ID=High Street`")
        return dict(pairs)
