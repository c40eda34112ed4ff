"""Reading events from JSON, and refusing those that are not valid."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw

from restock.contract.errors import InputError
from restock.contract.events import MAIN_LOCATION, Event, Sale
from restock.contract.near_misses import near_miss

MAX_EVENT_BYTES = 1 << 20
_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_DATE_FIELDS = ("due", "until", "start", "end", "ordered", "received", "date", "expires", "cut_at")


class Lines(Sequence[bytes]):
    """Records as one text, which is quicker to decode than they are apart.

    Each must begin with `{`, end with `}` and a line break, have no other break, and be within `MAX_EVENT_BYTES`. In
    JSON, `}` and `{` cannot meet across a line break inside a value, so no event can then span two records.
    """

    def __init__(self, text: memoryview, size: int) -> None:
        self.text, self._size = text, size

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[bytes]:
        return io.BytesIO(self.text)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


def decode(record: bytes, check_names: bool = True) -> Event:
    """Read one JSON record, or raise `InputError` with the field at fault."""
    if len(record) > MAX_EVENT_BYTES:
        raise InputError(f"not a valid event: it is over the limit of {MAX_EVENT_BYTES:,} bytes")
    if record[:1] == b"\0":  # Confluent's framing: a zero byte and a four-byte schema id, then the JSON
        record = record[5:]
    try:
        event = _decoder.decode(record)
        if check_names:
            _check_names([event], [record])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"not a valid event: {error}") from None
    if event.time is not None:
        _parse_time("time", event.time)
    if type(event) is not Sale:
        _check_dates(event)
    return event


def decode_all(records: Sequence[bytes]) -> list[Event] | None:
    """Decode many records, twice as fast as `decode`. None if any is invalid or framed: use `decode` on each then."""
    if not isinstance(records, Lines) and max(map(len, records), default=0) > MAX_EVENT_BYTES:
        return None
    try:
        events = _decoder.decode_lines(records.text) if isinstance(records, Lines) else [*map(_decoder.decode, records)]
        if len(events) != len(records):
            return None
        times = {each.time if type(each) is Sale and each.location is not MAIN_LOCATION else None for each in events}
        if None in times:  # Sales with a location and a time, as most are, have nothing else to check.
            _check_names(events, records)
            for event in [event for event in events if type(event) is not Sale]:
                _check_dates(event)
            times = {event.time for event in events}
        for text in times:
            if text is not None:
                datetime.fromisoformat(text)
    except (msgspec.DecodeError, ValueError, RecursionError, InputError):
        return None
    return events


def _check_names(events: Sequence[Event], records: Sequence[bytes]) -> None:
    """Refuse events with a near-miss field name."""
    in_doubt: dict[type[Event], list[bytes]] = defaultdict(list)
    for event, record in zip(events, records, strict=True):
        if type(event) is not Sale or event.time is None or event.location is MAIN_LOCATION:
            in_doubt[type(event)].append(record)
    for kind, own in in_doubt.items():
        try:
            list(map(_known_names_only(kind).decode, own))
        except msgspec.ValidationError:
            for given in {tuple(_decode_fields(record)) for record in own}:
                if cause := near_miss(str(kind.__struct_config__.tag), kind.__struct_fields__, given):
                    raise InputError(f"not a valid event: {cause}") from None


@cache
def _known_names_only(kind: type[Event]) -> msgspec.json.Decoder[Any]:
    """A decoder that fails at any name but this kind's own. It is much faster than listing a record's names."""
    fields = [(name, Raw, None) for name in ("type", *kind.__struct_fields__)]
    return msgspec.json.Decoder(msgspec.defstruct("Names", fields, forbid_unknown_fields=True, gc=False))


@cache
def _date_fields(kind: type[Event]) -> list[str]:
    return [name for name in kind.__struct_fields__ if name in _DATE_FIELDS]


def _check_dates(event: Event) -> None:
    dates = [(field, getattr(event, field)) for field in _date_fields(type(event))]
    for field, text in (*dates, *(("lots", day) for day in getattr(event, "lots", ()))):
        if text is not None and not 1970 <= _parse_time(field, text).year < 2200:
            raise InputError(f"not a valid event: `{field}` is {text!r}, outside the years 1970 to 2199")


def _parse_time(field: str, text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"not a valid event: `{field}` is {text!r}, which is not an ISO 8601 time") from None
