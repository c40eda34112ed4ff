"""Reorder points in Redis."""

import asyncio
import re
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from restock.contract.errors import InputError

_UNRESERVED = re.compile(r"[\w.~-]*", re.ASCII)
_WRITE_IF_UNCHANGED = """
if redis.call('GET', KEYS[1]) ~= ARGV[#KEYS + 1] then return 0 end
for i = 1, #KEYS do redis.call('SET', KEYS[i], ARGV[i]) end
return 1
"""


def _encoded(part: str) -> str:
    """Most names need no quoting, which at a close would be a tenth of the work."""
    return part if _UNRESERVED.fullmatch(part) else quote(part, safe="")


def point_key(prefix: str, location: str, sku: str) -> bytes:
    """The series' key in Redis, and in the topic of reorder points."""
    return f"{prefix}:point:{_encoded(location)}:{_encoded(sku)}".encode()


def guard_key(prefix: str, partition: int) -> bytes:
    return f"{prefix}:shard:{partition}".encode()


class _Redis(Redis):
    async def execute_command(self, *args: Any, **options: Any) -> Any:
        """redis-py sends under `asyncio.wait_for`, which before Python 3.12 can swallow the task's cancellation."""
        task = asyncio.current_task()
        assert task is not None
        before = task.cancelling()
        try:
            return await super().execute_command(*args, **options)  # type: ignore[no-untyped-call]
        finally:
            if task.cancelling() > before:
                raise asyncio.CancelledError


def connect(url: str) -> Redis:
    """Connects on first use. `rediss://` is TLS, with the server's certificate and name checked."""
    try:
        if "@" in "".join(urlsplit(url)[2:]):
            raise ValueError
        client = _Redis.from_url(url, socket_timeout=5, socket_connect_timeout=2, retry=Retry(NoBackoff(), 0))
        client.connection_pool.make_connection()  # type: ignore[no-untyped-call]
    except (ValueError, TypeError):
        # The cause could quote a part of the password.
        raise InputError(
            "the Redis URL must be redis://[USER:PASSWORD@]HOST:PORT, or rediss:// for TLS, "
            "with any special character in the password percent-encoded"
        ) from None
    return client


class Guard:
    """The right to write one shard's points: a key that changes with every write.

    A write goes through only if the key is as this writer left it. So it fails once another worker has claimed the
    shard, or Redis has been flushed, restarted empty or put back to an older copy.
    """

    def __init__(self, redis: Redis, key: bytes) -> None:
        self._redis, self._key, self._token = redis, key, secrets.token_hex(8)

    async def claim(self) -> None:
        await self._redis.set(self._key, self._token)

    async def write(self, points: Mapping[bytes, bytes]) -> bool:
        last, self._token = self._token, secrets.token_hex(8)
        keys = [self._key, *points]
        values: list[bytes | str] = [self._token, *points.values(), last]
        return bool(await self._redis.eval(_WRITE_IF_UNCHANGED, len(keys), *keys, *values))
