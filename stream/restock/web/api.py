"""Reorder points, open triggers and anomalies, from the read model."""

from datetime import date
from typing import Annotated, Any, Generic, Literal, TypeVar
from urllib.parse import unquote

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi import Query as Parameter
from msgspec import Struct, structs
from starlette.convertors import PathConvertor, register_url_convertor

from restock.contract.decisions import ReorderPoint, Status
from restock.contract.fields import MAX_TEXT
from restock.engine.calendar import to_instant
from restock.runtime.lists import AnomalyEntry, NamedEntry, SeriesEntry, TriggerEntry, newest_first
from restock.runtime.read_model import Found, Freshness, Query, ReadModel
from restock.views.order_list import order_lines
from restock.views.posterior import Posterior, posterior
from restock.views.prospects import prospects_of
from restock.web.json_responses import Json, Problem
from restock.web.openapi_document import json_of
from restock.web.paging import from_cursor, to_cursor
from restock.web.services import Cached

router = APIRouter(tags=["Reading"])
MAX_LIMIT = 1000
Text = Annotated[str | None, Parameter(max_length=MAX_TEXT)]
_Item = TypeVar("_Item")
_Entry = TypeVar("_Entry", bound=NamedEntry)


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"  # Starlette's `path` stops at a line break.


register_url_convertor("text", _AnyText())


class FreshPoint(ReorderPoint, frozen=True):
    freshness: Freshness


class FreshPosterior(Posterior, frozen=True):
    freshness: Freshness


class NamedPoint(ReorderPoint, frozen=True):
    name: str | None
    supplier: str | None
    category: str | None


class OpenTrigger(TriggerEntry, frozen=True):
    """A trigger, with the units that are still `open`. `needed_by` and `reason` are current, or null with no need."""

    needed_by: date | None
    reason: str | None


class Listing(Struct, Generic[_Item]):
    items: list[_Item]
    next: str | None
    """Pass it as `after`, with the same filters, for the next page. Null on the last."""
    freshness: Freshness


class Paging:
    """The parameters that every list takes."""

    def __init__(
        self,
        location: Text = None,
        sku: Text = None,
        supplier: Text = None,
        q: Annotated[
            str, Parameter(max_length=MAX_TEXT, description="Words in the location, SKU, name, supplier or category.")
        ] = "",
        limit: Annotated[int, Parameter(ge=1, le=MAX_LIMIT)] = 100,
        after: Annotated[str, Parameter(description="The `next` of the page before.")] = "",
    ) -> None:
        self.fields, self.search, self.limit = {"location": location, "sku": sku, "supplier": supplier}, q, limit
        self.after = from_cursor(after)
        self.series = [location, *([sku] if sku else [])] if location else []

    async def find(self, views: ReadModel, kind: type[_Entry], query: Query) -> Found[_Entry]:
        query = Query(query.starts, query.until, {**self.fields, **query.fields}, self.search)
        return await views.find(kind, query, self.limit, self.after)


def _answers(kind: Any, description: str) -> dict[int | str, dict[str, Any]]:
    return {200: json_of(kind, description), 503: json_of(Problem, "The lists cannot be read, or are being filled.")}


async def _filled(views: ReadModel) -> Freshness:
    """The read model's freshness.

    Answer 503 while it is being filled, so that a part never passes for the whole list.
    """
    freshness = (await views.shards()).freshness
    if not freshness.complete:
        raise HTTPException(
            503,
            "The lists are not filled yet. On Kafka, `restock worker` fills them. Try again shortly.",
            {"Retry-After": "2"},
        )
    return freshness


@router.get(
    "/reorder-points", summary="Reorder points", responses=_answers(Listing[NamedPoint], "By location and SKU.")
)
async def list_points(
    views: Cached, paging: Annotated[Paging, Depends()], category: Text = None, status: Status | None = None
) -> Response:
    freshness = await _filled(views)
    found = await paging.find(views, SeriesEntry, Query(paging.series, fields={"category": category, "status": status}))
    points = await views.points([entry.key for entry in found.entries])
    items = [
        NamedPoint(
            **structs.asdict(points[entry.key]), name=entry.name, supplier=entry.supplier, category=entry.category
        )
        for entry in found.entries
        if entry.key in points
    ]
    return Json(Listing(items, to_cursor(found.rest), freshness))


@router.get(
    "/reorder-points/{location}/{sku:text}",
    summary="One series' reorder point",
    description="Percent-encode both parts, a slash included.",
    responses=_answers(FreshPoint, "The point.") | {404: json_of(Problem, "No such series.")},
)
async def get_point(request: Request, views: Cached, location: str, sku: str) -> Response:
    location, sku = _series_in(request, "/reorder-points/")
    freshness = (await views.shards()).freshness
    if (point := (await views.points([(location, sku)])).get((location, sku))) is None:
        if freshness.checked_at is None:
            await _filled(views)
        raise HTTPException(404, "There is no such series.")
    return Json(FreshPoint(**structs.asdict(point), freshness=freshness))


@router.get(
    "/posteriors/{location}/{sku:text}",
    summary="One series' belief about demand in the open period",
    description="Percent-encode both parts, a slash included.",
    responses=_answers(FreshPosterior, "Its mean, spread and quantiles.") | {404: json_of(Problem, "No such series.")},
)
async def get_posterior(request: Request, views: Cached, location: str, sku: str) -> Response:
    key, freshness = _series_in(request, "/posteriors/"), (await views.shards()).freshness
    if (card := (await views.cards([key])).get(key)) is None:
        await _filled(views)
        raise HTTPException(404, "There is no such series.")
    found = posterior(key, card.opens, card.period_days, card.belief)
    return Json(FreshPosterior(**structs.asdict(found), freshness=freshness))


def _series_in(request: Request, after: str) -> tuple[str, str]:
    """The location and SKU, from the raw path. Once it is decoded, a slash in the location looks like a separator."""
    location, _, sku = request.scope["raw_path"].decode(errors="replace").partition(after)[2].partition("/")
    return unquote(location), unquote(sku)


@router.get("/triggers", summary="Open triggers", responses=_answers(Listing[OpenTrigger], "By location, SKU and age."))
async def list_triggers(views: Cached, paging: Annotated[Paging, Depends()]) -> Response:
    freshness = await _filled(views)
    found = await paging.find(views, TriggerEntry, Query(paging.series))
    cards = await views.cards(list({entry.key for entry in found.entries}))
    clock = to_instant(freshness.clock) if freshness.clock else 0
    lines = order_lines(prospects_of([card.standing for card in cards.values()], clock), reach_minimums=False)
    now = {(line.location, line.sku): (line.needed_by, line.reason) for line in lines}
    items = [OpenTrigger(*structs.astuple(entry), *now.get(entry.key, (None, None))) for entry in found.entries]
    return Json(Listing(items, to_cursor(found.rest), freshness))


@router.get(
    "/anomalies", summary="Anomalies of the last 56 periods", responses=_answers(Listing[AnomalyEntry], "Newest first.")
)
async def list_anomalies(
    views: Cached,
    paging: Annotated[Paging, Depends()],
    kind: Literal["spike", "drop", "shift"] | None = None,
    since: date | None = None,
) -> Response:
    freshness = await _filled(views)
    query = Query(until=newest_first(since) if since else None, fields={"kind": kind})
    found = await paging.find(views, AnomalyEntry, query)
    return Json(Listing(found.entries, to_cursor(found.rest), freshness))
