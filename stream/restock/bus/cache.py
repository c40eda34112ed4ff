"""Connecting to Redis."""

import asyncio
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from restock.contract.errors import InputError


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
