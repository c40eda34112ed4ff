"""Asking a vendor for what its webhooks leave out."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import httpx
import msgspec

CACHE_SECONDS = 600
_Answer = TypeVar("_Answer")


class LookupFailed(Exception):
    """The vendor's API did not answer as it should. The vendor is to deliver the webhook again."""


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
