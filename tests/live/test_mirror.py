"""Redis never goes back to an older point, whatever a worker that has lost its shard still tries to write."""

import asyncio
from datetime import UTC, datetime

import pytest

from restock.bus import cache
from restock.bus.views import RedisViews, guard_key
from restock.runtime.read_model import Pulse, Slice, point_key


@pytest.fixture
async def redis(live):
    async with cache.connect(live.environment["RESTOCK_REDIS"]) as client:
        yield client


async def claimed(redis, live):
    return await RedisViews(redis, live.prefix).claim(0)


async def test_an_earlier_owner_cannot_write_even_after_a_flush(redis, live):
    key = point_key(live.prefix, "main", "tea")
    old, new = await claimed(redis, live), await claimed(redis, live)
    assert await new.write({key: b"new"}, None)
    assert not await old.write({key: b"old"}, None)
    cards = Slice(Pulse(datetime.now(UTC), 1, 0, None, None, 1, 0, []), [(("main", "tea"), b"old", b"")])
    assert not await old.write({}, cards)
    assert await redis.get(key) == b"new" and not await redis.keys(f"{live.prefix}:view:*")

    await redis.delete(key, guard_key(live.prefix, 0))
    assert not await old.write({key: b"old"}, None)
    assert await redis.get(key) is None


async def test_a_redis_put_back_to_an_older_copy_is_noticed(redis, live):
    guard, key = await claimed(redis, live), guard_key(live.prefix, 0)
    saved = await redis.get(key)
    assert await guard.write({}, None)
    await redis.set(key, saved)
    assert not await guard.write({}, None)


@pytest.mark.parametrize("turns", range(1, 9))
async def test_a_task_that_is_using_redis_can_be_cancelled_at_any_moment(redis, turns):
    await redis.ping()
    task = asyncio.create_task(redis.blpop(["nothing"], 0.2))
    for _ in range(turns):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
