"""Transfers: what to ship, what is being picked, and what is on its way. A card is one source's lines for one store."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from fastapi import APIRouter, Response
from msgspec import Struct

from restock.contract.events import Receipt, Transfer, Void
from restock.report.page import count, exact
from restock.runtime.lists import ToShipEntry, TransferEntry
from restock.runtime.read_model import Query
from restock.web.forms import hidden, mistake, typed_number
from restock.web.planner.doing import Acting, Doing
from restock.web.planner.frame import Framed
from restock.web.services import Cached

router = APIRouter(include_in_schema=False)
LINES_A_PAGE = 500
Step = Literal["advised", "picking", "transit"]


class ShownLine(Struct, frozen=True, array_like=True):
    """What a form sends back of a line, as the page showed it."""

    source: str
    location: str
    sku: str
    id: str = ""
    revision: int = 0
    """The store's, for a line that is only advised."""
    quantity: float = 0.0
    received: float = 0.0
    shipped: bool = False

    @classmethod
    def of(cls, entry: ToShipEntry | TransferEntry) -> "ShownLine":
        if isinstance(entry, ToShipEntry):
            return cls(entry.source, *entry.key, revision=entry.revision)
        received = round(entry.quantity - entry.open, 6)
        return cls(entry.source, *entry.key, entry.order_id, 0, entry.quantity, received, not entry.picking)

    def transfer(self, id: str, quantity: float, shipped: bool, as_of: int | None = None) -> Transfer:
        source, location, sku = self.source, self.location, self.sku
        return Transfer(
            id=id, source=source, location=location, sku=sku, quantity=quantity, shipped=shipped, as_of=as_of
        )


@router.get("/transfers")
async def transfers(
    frame: Framed, views: Cached, step: Step = "advised", q: str = "", location: str = "", source: str = ""
) -> Response:
    fields = {"location": location or None, "source": source or None}
    entries: Sequence[ToShipEntry | TransferEntry]
    if step == "advised":
        entries = (await views.find(ToShipEntry, Query(fields=fields, search=q), LINES_A_PAGE + 1)).entries
    else:
        query = Query([step == "transit"], fields=fields, search=q)
        entries = (await views.find(TransferEntry, query, LINES_A_PAGE + 1)).entries
    cards = [(key, list(lines)) for key, lines in groupby(entries, lambda each: (each.source, each.location))]
    more = len(entries) > LINES_A_PAGE
    (advised,) = await views.counts(ToShipEntry, [Query()])
    picking, transit = await views.counts(TransferEntry, [Query([False]), Query([True])])
    return frame.show(
        "transfers",
        step=step,
        counts={"advised": advised, "picking": picking, "transit": transit},
        cards=cards[:-1] if more and len(cards) > 1 else cards,
        more=more,
        as_sent=ShownLine.of,
        pending=frame.pending_keys(Transfer, Receipt),
    )


@router.post("/actions/transfer")
async def approve(doing: Acting) -> Response:
    if not (lines := {line: units for line, units in _lines(doing).items() if units}):
        raise mistake("Enter a quantity above 0 to send.")
    events = [line.transfer(doing.id, units, shipped=False, as_of=line.revision) for line, units in lines.items()]
    return await doing.perform(f"Approved {_what(lines)}.", events, "/transfers?step=picking")


@router.post("/actions/ship")
async def ship(doing: Acting) -> Response:
    """A quantity of 0 ends a line that could not be picked. Undoing it takes back the whole transfer."""
    lines = _lines(doing)
    doing.ask([_too_many(line, units, "approved") for line, units in lines.items() if units > line.quantity])
    events = [line.transfer(line.id, units, shipped=True) for line, units in lines.items()]
    return await doing.perform(f"Shipped {_what(lines)}.", events, "/transfers?step=transit")


@router.post("/actions/receive-transfer")
async def receive(doing: Acting) -> Response:
    if not (lines := {line: units for line, units in _lines(doing).items() if units}):
        raise mistake("Enter a quantity above 0 to receive.")
    totals = {line: round(line.received + units, 6) for line, units in lines.items()}
    doing.ask([_too_many(line, units, "shipped") for line, units in totals.items() if units > line.quantity])
    events = [
        Receipt(
            id=f"{doing.id}/{place}",
            location=line.location,
            sku=line.sku,
            order_id=line.id,
            quantity=units,
            received_before=line.received,
        )
        for place, (line, units) in enumerate(lines.items())
    ]
    return await doing.perform(f"Received {_what(lines)}.", events)


@router.post("/actions/cancel-transfer")
async def cancel(doing: Acting) -> Response:
    lines = _lines(doing)
    events = [Void(of="transfer", id=line.id, location=line.location, sku=line.sku) for line in lines]
    again = [
        line.transfer(f"{doing.id}/{place}", line.quantity, line.shipped)
        for place, line in enumerate(lines)
        if not line.received  # The engine will not cancel that one.
    ]
    return await doing.perform(f"Cancelled {_what(lines)}.", events, inverse=again)


def _lines(doing: Doing) -> dict[ShownLine, float]:
    rows: list[tuple[ShownLine, str]] = [
        (hidden(line, ShownLine), typed) for line, typed in doing.form.rows("line", "quantity")
    ]
    if not rows or any(line.source == line.location for line, _ in rows):
        raise mistake("The form is not as the page made it. Reload the page.")
    return {line: typed_number(typed, f"Quantity of {line.sku}") or 0.0 for line, typed in rows}


def _too_many(line: ShownLine, units: float, step: str) -> str:
    return f"{line.sku}: that makes {exact(units)}, and only {exact(line.quantity)} were {step}."


def _what(lines: dict[ShownLine, float]) -> str:
    first = next(iter(lines))
    return f"{count(len(lines), 'line')} from {first.source} to {first.location}"
