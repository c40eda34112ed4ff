"""Cards, lists and each shard's pulse in Redis: how they are written, and how they are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct, json, msgpack
from redis.asyncio import Redis

from restock.bus.cache import point_key
from restock.bus.indexes import Entry, SeriesEntry, StockedEntry, searchable
from restock.contract.decisions import ReorderPoint
from restock.engine.cards import Card

Key = tuple[str, str]
_Entry = TypeVar("_Entry", bound=Entry | StockedEntry)
_AT_ONCE = 4000
"""Redis serves nobody else while it runs a script, so long reads go in pieces of a few milliseconds."""

_WRITE = """
local ticket, pulses, filed = unpack(KEYS)
if redis.call('GET', ticket) ~= ARGV[1] then return 0 end
for i = 5, #ARGV, 3 do
  local card, new = ARGV[i], ARGV[i + 2]
  local old = redis.call('HGET', filed, card) or ''
  if old ~= new then
    for index, member in old:gmatch('([^\\t]+)\\t([^\\n]+)\\n') do redis.call('ZREM', ARGV[2] .. index, member) end
    for index, member in new:gmatch('([^\\t]+)\\t([^\\n]+)\\n') do redis.call('ZADD', ARGV[2] .. index, 0, member) end
    redis.call('HSET', filed, card, new)
  end
  redis.call('SET', card, ARGV[i + 1])
end
redis.call('HSET', pulses, ARGV[3], ARGV[4])
return 1
"""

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


class Pulse(Struct, frozen=True):
    """What a shard's worker says every second: Redis has all that Kafka had at the time `at`, but for `lag`."""

    at: datetime
    partitions: int
    lag: int
    clock: datetime | None
    opens: date | None
    series: int
    cards_due: int
    silent: list[str]


class Freshness(Struct, frozen=True):
    """How far Redis may be behind Kafka."""

    checked_at: datetime | None
    """When the slowest shard last compared itself with Kafka. Null if some shard has not yet."""
    age_seconds: float | None
    lag: int
    """Offsets of the events topic that the workers had still to read then."""
    clock: datetime | None
    """The arrival of the newest event applied."""
    updating: int
    """Series whose entries in the lists are yet to be rewritten."""
    complete: bool
    """The lists hold every series. False while Redis is being filled."""


@dataclass(frozen=True)
class Shards:
    pulses: list[Pulse]
    listed: int

    @property
    def opens(self) -> date | None:
        """The first day of the open period."""
        return max((pulse.opens for pulse in self.pulses if pulse.opens), default=None)

    @property
    def freshness(self) -> Freshness:
        pulses = self.pulses
        heard = bool(pulses) and len(pulses) >= max(pulse.partitions for pulse in pulses)
        checked_at = min(pulse.at for pulse in pulses) if heard else None
        return Freshness(
            checked_at,
            max(round((datetime.now(UTC) - checked_at).total_seconds(), 3), 0.0) if checked_at else None,
            sum(pulse.lag for pulse in pulses),
            max((pulse.clock for pulse in pulses if pulse.clock), default=None),
            sum(pulse.cards_due for pulse in pulses),
            heard and self.listed >= sum(pulse.series for pulse in pulses),
        )


@dataclass(frozen=True)
class Query:
    starts: Sequence[object] = ()
    """The first values of what the list is sorted by."""
    until: object = None
    """The last value, of the first thing that it is sorted by."""
    fields: Mapping[str, str | None] = field(default_factory=dict)
    """Text that the entry's fields must equal. None asks nothing."""
    search: str = ""


@dataclass(frozen=True)
class Found(Generic[_Entry]):
    entries: list[_Entry]
    rest: bytes | None
    """Where to go on from, if there may be more."""


class Views:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis, self._prefix, self._names = redis, prefix, f"{prefix}:view:"

    def ticket_key(self, partition: int) -> bytes:
        return f"{self._names}ticket:{partition}".encode()

    def _card_key(self, key: Key) -> bytes:
        return point_key(f"{self._names}card", *key)

    async def write(
        self, partition: int, ticket: bytes, pulse: Pulse, cards: Sequence[tuple[Key, bytes, bytes]]
    ) -> bool:
        """Replace some series' cards and members of lists, all at once, if the shard's ticket is this one."""
        keys = (self.ticket_key(partition), f"{self._names}pulses", f"{self._names}filed")
        values = [value for key, card, members in cards for value in (self._card_key(key), card, members)]
        arguments: list[bytes | str] = [ticket, self._names, str(partition), json.encode(pulse), *values]
        return bool(await self._redis.eval(_WRITE, len(keys), *keys, *arguments))

    async def shards(self) -> Shards:
        pulses, listed = await self._redis.eval(_SHARDS, 2, f"{self._names}pulses", self._names + SeriesEntry.index)
        return Shards([json.decode(pulse, type=Pulse) for pulse in pulses], listed)

    async def points(self, keys: Sequence[Key]) -> dict[Key, ReorderPoint]:
        found = await self._fetch(keys, [point_key(self._prefix, *key) for key in keys])
        return {key: json.decode(value, type=ReorderPoint) for key, value in found.items()}

    async def cards(self, keys: Sequence[Key]) -> dict[Key, Card]:
        """With the stock as it is now."""
        found = await self._fetch(keys, [self._card_key(key) for key in keys])
        points = await self.points(list(found))
        return {key: msgpack.decode(found[key], type=Card).at(point) for key, point in points.items()}

    async def _fetch(self, keys: Sequence[Key], names: list[bytes]) -> dict[Key, bytes]:
        values: list[Any] = []
        for start in range(0, len(names), _AT_ONCE):
            values += await self._redis.mget(names[start : start + _AT_ONCE])
        return {key: value for key, value in zip(keys, values, strict=True) if value}

    async def find(self, kind: type[_Entry], query: Query, limit: int = 1 << 30, after: bytes = b"") -> Found[_Entry]:
        low, high = _range(query)
        asked = {name: value for name, value in query.fields.items() if value is not None}
        words = [word.encode() for word in searchable(query.search)]
        tests = [*(json.encode({name: value})[1:-1] for name, value in asked.items()), *words]
        # Text that any match holds somewhere. Looking for it first is the quick way to rule out the rest.
        hint = max([*(json.encode(value)[1:] for value in asked.values()), *words], key=len, default=b"")
        entries: list[_Entry] = []
        while True:
            wanted = limit - len(entries)
            looked_at = _AT_ONCE if tests else min(wanted + 1, _AT_ONCE)
            start = max(low, after + b"\xff") if after else low
            bounds, name = (b"[" + start, b"[" + high), self._names + kind.index
            packed, last = await self._redis.eval(_SCAN, 1, name, *bounds, looked_at, wanted, hint, len(asked), *tests)
            text = ",".join(msgpack.decode(packed))  # Lua's table.concat would take as long as all the rest.
            entries += json.decode(f"[{text}]", type=list[kind])  # type: ignore[valid-type]
            if not last or len(entries) == limit:
                return Found(entries, last or None)
            after = last

    async def counts(self, kind: type[_Entry], queries: Sequence[Query]) -> list[int]:
        """Of the members in each query's range."""
        async with self._redis.pipeline(transaction=False) as each:
            for low, high in map(_range, queries):
                each.zlexcount(self._names + kind.index, b"[" + low, b"[" + high)
            return await each.execute()

    async def minimums(self, orders: Sequence[tuple[str, str]]) -> list[float]:
        """The minimum order value for each supplier and location."""
        async with self._redis.pipeline(transaction=False) as each:
            for low, high in (_range(Query(order)) for order in orders):
                each.zrangebylex(self._names + StockedEntry.index, b"[" + low, b"[" + high, 0, 1)
            firsts = await each.execute()
        return [json.decode(first[0].split(b"\t")[1], type=StockedEntry).minimum if first else 0 for first in firsts]


def _range(query: Query) -> tuple[bytes, bytes]:
    low = json.encode(query.starts)[:-1]
    return low, (low if query.until is None else json.encode([query.until])[:-1]) + b"\xff"
