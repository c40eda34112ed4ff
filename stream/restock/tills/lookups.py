"""Asking a vendor's API."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import httpx
import msgspec

CACHE_SECONDS = 600
FIRST_WAIT_SECONDS = 1.0
"""The wait before the first retry. It doubles with each failure, unless the vendor says how long to wait."""
_LONGEST_WAIT_SECONDS = 60
_Answer = TypeVar("_Answer")


class LookupFailed(Exception):
    """The vendor's API did not answer as it should. The vendor is to deliver the webhook again."""


class NotFound(LookupFailed):
    """The vendor has no such thing, and asking again will not change that."""


class Busy(LookupFailed):
    """A rate limit or an outage: the same request may succeed later."""

    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Api:
    """A vendor's API, at the address that was configured. No redirect is followed, so a token goes nowhere else."""

    def __init__(self, url: str) -> None:
        self._client = httpx.AsyncClient(base_url=url, timeout=30, trust_env=url.startswith("https:"))
        self._cache: dict[str, Any] = {}
        self._cached_at = time.monotonic()
        self.retries = 0
        """How often `patiently` tries again. It stays 0 for webhooks, which have no time."""

    async def call(self, kind: type[_Answer], method: str, path: str, **options: Any) -> _Answer:
        try:
            response = await self._client.request(method, path, **options)
        except httpx.HTTPError as error:
            raise Busy(f"{path} did not answer ({type(error).__name__})") from None
        cause, wait = f"{path} answered {response.status_code}", response.headers.get("retry-after", "")
        if response.status_code == 429 or response.is_server_error:
            raise Busy(cause, float(wait) if wait.replace(".", "", 1).isdecimal() else None)
        if response.status_code != 200:
            raise (NotFound if response.status_code == 404 else LookupFailed)(cause)
        try:
            return msgspec.json.decode(response.content, type=kind, strict=False)
        except msgspec.DecodeError as error:
            raise LookupFailed(f"{path} gave an unexpected answer: {error}") from None

    async def patiently(self, ask: Callable[[], Awaitable[_Answer]]) -> _Answer:
        for attempt in range(self.retries):
            try:
                return await ask()
            except Busy as busy:
                seconds = FIRST_WAIT_SECONDS * 2**attempt if busy.seconds is None else busy.seconds
                await asyncio.sleep(min(seconds, _LONGEST_WAIT_SECONDS))
        return await ask()

    async def cached(self, key: str, look_up: Callable[[], Awaitable[_Answer]]) -> _Answer:
        """Look something up, or reuse a recent answer.

        An empty one is not kept: someone may be about to fill in the SKU.
        """
        if time.monotonic() > self._cached_at + CACHE_SECONDS:
            self._cache, self._cached_at = {}, time.monotonic()
        answer: _Answer = self._cache.get(key) or await look_up()
        self._cache[key] = answer
        return answer

    async def close(self) -> None:
        await self._client.aclose()
