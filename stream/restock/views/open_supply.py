"""Orders and triggers that need a look: those to chase, and those that have probably arrived."""

from datetime import date
from typing import Literal

from msgspec import Struct

from restock.contract.decisions import Answer, Trigger
from restock.engine.calendar import to_datetime
from restock.engine.shard import Engine
from restock.supply.book import BookedTrigger


class Overdue(Struct, frozen=True):
    location: str
    sku: str
    name: str | None
    supplier: str | None
    kind: Literal["order", "trigger"]
    id: str
    quantity: float
    due: date
    days_late: int


class ProbablyArrived(Struct, frozen=True):
    """A count found about this much more than the books, so the order no longer counts as on its way."""

    location: str
    sku: str
    name: str | None
    supplier: str | None
    order_id: str
    quantity: float
    due: date
    counted_on: date


def overdue(engine: Engine) -> list[Overdue]:
    """Open orders and triggers that are past their due day, longest first.

    A trigger is given one review period more, in which to be ordered.
    """
    state, found = engine.state, []
    if state.clock is None:
        return []
    reviews = state.targets.terms(state.all_rows())["review_days"]
    for row, book in state.stock.books.items():
        for line in (*book.open_orders(), *book.open_triggers()):
            due = line.due + int(reviews[row]) * isinstance(line, BookedTrigger)
            if (late := state.targets.today(row) - due) > 0:
                item = engine.item(row)
                kind: Literal["order", "trigger"] = "trigger" if isinstance(line, BookedTrigger) else "order"
                named = (*engine.series[row], item.name, item.supplier)
                found.append(Overdue(*named, kind, line.id, line.open, date.fromordinal(due), late))
    return sorted(found, key=lambda line: (-line.days_late, line.location, line.sku, line.id))


def answer_to(engine: Engine, trigger: Trigger) -> Answer | None:
    """What is still open of a trigger. None if it is another shard's, or none of it has been used up."""
    state, key = engine.state, (trigger.location, trigger.sku)
    if (book := state.stock.books.get(state.series.rows.get(key, -1))) is None:
        return None
    left = asked.open if (asked := book.trigger(trigger.id)) else 0.0
    return Answer(trigger.id, to_datetime(engine.clock or 0), *key, left) if left < trigger.quantity else None


def probably_arrived(engine: Engine) -> list[ProbablyArrived]:
    """The orders that counts seem to have found, latest first."""
    found = [each for row in engine.state.stock.books for each in inferences(engine, row)]
    return sorted(found, key=lambda line: (-line.counted_on.toordinal(), line.location, line.sku, line.order_id))


def inferences(engine: Engine, row: int) -> list[ProbablyArrived]:
    book, found = engine.state.stock.books.get(row), []
    for order in book.orders.values() if book else ():
        if seen := order.inference:
            item, days = engine.item(row), map(date.fromordinal, (order.due, seen.day))
            found.append(ProbablyArrived(*engine.series[row], item.name, item.supplier, order.id, seen.quantity, *days))
    return found
