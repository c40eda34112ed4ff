"""`POST /events`."""

import codecs
import re
import secrets
from collections.abc import Iterator

import msgspec
import xxhash
from fastapi import APIRouter, HTTPException, Request, Response
from msgspec import Raw, Struct, structs

from restock.contract.decoding import decode, decode_all
from restock.contract.errors import InputError
from restock.contract.events import Event, Signal, encode
from restock.web.json_responses import Json, Problem
from restock.web.limits import MAX_BODY_BYTES
from restock.web.openapi_document import json_of
from restock.web.security import check_access
from restock.web.services import Services

MAX_EVENTS = 10_000
RETRY_SECONDS = 900
_FIELD = re.compile(r" - at `\$\.(\w+)[^`]*`$|missing required field `(\w+)`$|^`(\w+)` is ")
_decode_array, _decode_one = msgspec.json.Decoder(list[Raw]).decode, msgspec.json.Decoder(Raw).decode

router = APIRouter()


class Accepted(Struct):
    accepted: int


class BadEvent(Struct):
    """`index` counts from 0. `field` is null where the event as a whole is at fault."""

    index: int
    field: str | None
    cause: str


class BadEvents(Struct):
    detail: str
    errors: list[BadEvent]


@router.post(
    "/events",
    summary="Send one event, or an array of them",
    openapi_extra={"requestBody": json_of(Event | list[Event], f"At most {MAX_EVENTS:,} events.") | {"required": True}},
    responses={
        200: json_of(Accepted, "Every event is stored."),
        400: json_of(Problem, "The body is not JSON."),
        413: json_of(Problem, f"Over {MAX_EVENTS:,} events or {MAX_BODY_BYTES:,} bytes. None was sent."),
        422: json_of(BadEvents, "Some events are not valid. None was sent."),
        503: json_of(Problem, "The write was not confirmed. Send the same again."),
    },
)
async def post_events(request: Request) -> Response:
    """Succeeds only once the events are durably stored. Retrying is safe."""
    await check_access(request)  # Not as a dependency, which would add a tenth to the cost of a single event.
    services: Services = request.app.state.services
    body = (await request.body()).removeprefix(codecs.BOM_UTF8).strip()
    records = list(map(bytes, _records(body)))
    if (events := decode_all(records)) is None:
        errors = list(_errors(records))
        detail = f"{len(errors):,} of {len(records):,} event(s) are not valid, so none was sent."
        services.refusals.count("/events", 422, errors[0].cause)
        return Json(BadEvents(detail, errors), 422)
    await services.publisher.send(await _identified(events, services))
    return Json(Accepted(len(events)))


def _errors(records: list[bytes]) -> Iterator[BadEvent]:
    for index, record in enumerate(records):
        try:
            decode(record)
        except InputError as error:
            cause = str(error).removeprefix("not a valid event: ")
            named = _FIELD.search(cause)
            yield BadEvent(index, named[named.lastindex or 0] if named else None, cause[:300])


def _records(body: bytes) -> list[Raw]:
    try:
        records = _decode_array(body) if body[:1] == b"[" else [_decode_one(body)]
    except (msgspec.DecodeError, RecursionError) as error:
        raise HTTPException(400, f"The body must be one JSON event, or an array of them: {error}") from None
    if len(records) > MAX_EVENTS:
        raise HTTPException(413, f"The batch has {len(records):,} events, and the limit is {MAX_EVENTS:,}.")
    return records


async def _identified(events: list[Event], services: Services) -> list[Event]:
    """Give an id to each event that has neither an id nor a time, and the same id when it is sent again.

    Otherwise a retried count would be a new count, and undo the sales made since the first attempt. A batch is a retry
    if it is the latest to have said anything of its subject, so a setting can go from 3 to 5 and back to 3.
    """
    bare = {
        index: event
        for index, event in enumerate(events)
        if not isinstance(event, Signal) and event.id is None and event.time is None
    }
    if not bare:
        return events
    subjects, batch = list(map(_subject, bare.values())), xxhash.xxh3_128_hexdigest(encode(events))
    marks = await services.views.marks(subjects, batch, secrets.token_hex(12), RETRY_SECONDS)
    named = {
        index: structs.replace(event, id=f"http:{mark}:{index}")
        for (index, event), mark in zip(bare.items(), marks, strict=True)
    }
    return [named.get(index, event) for index, event in enumerate(events)]


def _subject(event: Event) -> str:
    fields = [getattr(event, name, None) for name in ("location", "sku", "order_id", "trigger_id")]
    return xxhash.xxh3_128_hexdigest(encode([type(event).__name__, *fields]))
