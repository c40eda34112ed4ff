"""The read model in Redis: points and cards are keys, and each list is a sorted set."""

import secrets
from collections.abc import Sequence
from itertools import chain
from typing import Any

from msgspec import json, msgpack
from redis.asyncio import Redis
from redis.exceptions import RedisError

from restock.runtime.lists import SeriesEntry
from restock.runtime.read_model import Bounds, Points, Pulse, ReadModel, Scan, Shards, Slice, just_after

_AT_ONCE = 4000
"""Redis serves nobody else while it runs a script, so long reads go in pieces of a few milliseconds."""

_WRITE = """
local guard, pulses, filed = unpack(KEYS)
local last, token, lists, partition, pulse, first_card = unpack(ARGV, 1, 6)
if redis.call('GET', guard) ~= last then return 0 end
redis.call('SET', guard, token)
for i = 7, first_card - 1, 2 do redis.call('SET', ARGV[i], ARGV[i + 1]) end
for i = tonumber(first_card), #ARGV, 3 do
  local card, new = ARGV[i], ARGV[i + 2]
  local old = redis.call('HGET', filed, card) or ''
  if old ~= new then
    for index, member in old:gmatch('([^\\t]+)\\t([^\\n]+)\\n') do redis.call('ZREM', lists .. index, member) end
    for index, member in new:gmatch('([^\\t]+)\\t([^\\n]+)\\n') do redis.call('ZADD', lists .. index, 0, member) end
    redis.call('HSET', filed, card, new)
  end
  redis.call('SET', card, ARGV[i + 1])
end
if pulse ~= '' then redis.call('HSET', pulses, partition, pulse) end
return 1
"""
_FIRST_POINT = 7
"""Its place among that script's arguments, which Lua counts from 1."""

_SHARDS = "return {redis.call('HVALS', KEYS[1]), redis.call('ZCARD', KEYS[2])}"

_SCAN = """
local most, wanted, hint, last_field = tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5], 6 + tonumber(ARGV[6])
local members, find, found = redis.call('ZRANGEBYLEX', KEYS[1], ARGV[1], ARGV[2], 'LIMIT', 0, most), string.find, {}
for place = 1, #members do
  local member = members[place]
  if find(member, hint, 1, true) then
    local entry = find(member, '\\t', 1, true)
    local words, passes = find(member, '\\t', entry + 1, true), true
    for i = 7, #ARGV do
      local at = find(member, ARGV[i], i > last_field and words or entry, true)
      if not at or (i <= last_field and at > words) then passes = false break end
    end
    if passes and #found == wanted then return {cmsgpack.pack(found), members[place - 1]:match('[^\\t]*')} end
    if passes then found[#found + 1] = member:sub(entry + 1, words - 1) end
  end
end
return {cmsgpack.pack(found), #members == most and members[most]:match('[^\\t]*') or ''}
"""

_MARKS = """
local marks = {}
for i, key in ipairs(KEYS) do
    local last = redis.call('GET', key)
    if not last or string.sub(last, 1, #ARGV[1]) ~= ARGV[1] then
        last = ARGV[1] .. ARGV[2]
        redis.call('SET', key, last, 'EX', ARGV[3])
    end
    marks[i] = string.sub(last, #ARGV[1] + 1)
end
return marks
"""


def guard_key(prefix: str, partition: int) -> bytes:
    return f"{prefix}:shard:{partition}".encode()


class RedisViews(ReadModel):
    name = "Redis"
    failures = (RedisError,)

    def __init__(self, redis: Redis, prefix: str) -> None:
        self.redis, self.prefix, self.names = redis, prefix, f"{prefix}:view:"

    async def claim(self, partition: int) -> "_Guard":
        await self.redis.set(guard_key(self.prefix, partition), token := secrets.token_hex(8))
        return _Guard(self, partition, token)

    async def shards(self) -> Shards:
        pulses, listed = await self.redis.eval(_SHARDS, 2, f"{self.names}pulses", self.names + SeriesEntry.index)
        return Shards([json.decode(pulse, type=Pulse) for pulse in pulses], listed)

    async def marks(self, subjects: Sequence[str], batch: str, mark: str, seconds: int) -> list[str]:
        keys = [f"{self.prefix}:posted:{subject}" for subject in subjects]
        return [each.decode() for each in await self.redis.eval(_MARKS, len(keys), *keys, batch, mark, seconds)]

    async def close(self) -> None:
        await self.redis.aclose()

    async def _values(self, keys: list[bytes]) -> list[bytes | None]:
        values: list[Any] = []
        for start in range(0, len(keys), _AT_ONCE):
            values += await self.redis.mget(keys[start : start + _AT_ONCE])
        return values

    async def _scan(self, scan: Scan, limit: int) -> tuple[str, bytes | None]:
        (low, high), tests = scan.bounds, [*scan.fields, *scan.words]
        # Text that any match holds somewhere. Looking for it first is the quick way to rule out the rest.
        hint = max([*(field.partition(b':"')[2] for field in scan.fields), *scan.words], key=len, default=b"")
        entries: list[str] = []
        while True:
            wanted = limit - len(entries)
            looked_at = _AT_ONCE if tests else min(wanted + 1, _AT_ONCE)
            arguments: list[bytes | int] = [b"[" + low, b"[" + high, looked_at, wanted, hint, len(scan.fields), *tests]
            packed, last = await self.redis.eval(_SCAN, 1, self.names + scan.name, *arguments)
            entries += msgpack.decode(packed)  # Lua's table.concat would take as long as all the rest.
            if not last or len(entries) == limit:
                return ",".join(entries), last or None
            low = just_after(last)

    async def _counts(self, index: str, bounds: list[Bounds]) -> list[int]:
        async with self.redis.pipeline(transaction=False) as each:
            for low, high in bounds:
                each.zlexcount(self.names + index, b"[" + low, b"[" + high)
            return await each.execute()

    async def _firsts(self, index: str, bounds: list[Bounds]) -> list[bytes | None]:
        async with self.redis.pipeline(transaction=False) as each:
            for low, high in bounds:
                each.zrangebylex(self.names + index, b"[" + low, b"[" + high, 0, 1)
            return [first[0].split(b"\t")[1] if first else None for first in await each.execute()]


class _Guard:
    """The right to write one shard's series: a key that changes with every write.

    A write goes through only if the key is as this writer left it. So it fails once another worker has claimed the
    shard, or Redis has been flushed, restarted empty or put back to an older copy.
    """

    def __init__(self, views: RedisViews, partition: int, token: str) -> None:
        self._views, self._partition, self._token = views, partition, token

    async def write(self, points: Points, cards: Slice | None) -> bool:
        views, last, self._token = self._views, self._token, secrets.token_hex(8)
        keys = (guard_key(views.prefix, self._partition), f"{views.names}pulses", f"{views.names}filed")
        pulse, first_card = json.encode(cards.pulse) if cards else b"", _FIRST_POINT + 2 * len(points)
        arguments: list[bytes | str | int] = [last, self._token, views.names, self._partition, pulse, first_card]
        arguments += chain.from_iterable(points.items())
        for key, card, members in cards.cards if cards else ():
            arguments += (views.card_key(key), card, members)
        return bool(await views.redis.eval(_WRITE, len(keys), *keys, *arguments))
