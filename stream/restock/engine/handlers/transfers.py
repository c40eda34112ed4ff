"""Stock on its way from one location to another.

At the store a transfer is an order, which a receipt ends. At the source its units are promised from approval until
they are shipped, and then gone. They take with them the expiry dates that the source's books show at that time.
"""

from restock.contract.events import Adjustment, Confirm, Receipt, Transfer
from restock.engine.facts import Refused
from restock.engine.handlers import goods, purchases
from restock.engine.handlers.moment import Moment
from restock.engine.state import State
from restock.supply import book as record
from restock.supply.reasons import number


def transfer(state: State, event: Transfer, when: Moment) -> list[int]:
    """Approve or ship a transfer.

    Return the rows of the store and the source. An approval after shipment does nothing.
    """
    known = purchases.book_of(state, event).order(event.id)
    if known and known.source != event.source:
        what = f"a transfer from {known.source}" if known.source else "an order"
        raise Refused(f"this location and SKU already have {what} with that id")
    if not (event.shipped or known or state.late.replaying):
        if event.as_of is not None and purchases.book_of(state, event).ordered_since(event.as_of):
            raise Refused("something has been ordered or sent for it since")
        _require_stock(state, event)
    row, source = state.row((event.location, event.sku)), state.row((event.source, event.sku))
    if event.shipped or not known:
        line = state.stock.book(row).reopen(event.id) or purchases.add_order(state, row, event.id, when.time)
        due = (
            state.calendar.day_at(state.calendar.instant(event.due, event.location), event.location)
            if event.due
            else None
        )
        if not known:
            line.source, line.teaches = event.source, event.source == state.series.sources.get(row)
        line.versions = [record.OrderVersion(when.time, event.quantity, due or line.stated_due, None)]
        line.quantity = event.quantity
        if event.shipped:
            _ship(state, row, line, when)
        else:
            state.stock.promise(source, _key(event.location, line), event.quantity)
        state.stock.match(row, when.clock)
        state.ledger.restate(row)
    return [row, source]


def being_picked(state: State, event: Receipt | Confirm) -> list[record.BookedOrder]:
    return [line for line in purchases.book_of(state, event).orders.values() if line.is_being_picked]


def ship_received(state: State, event: Receipt | Confirm, picked: list[record.BookedOrder], clock: int) -> list[int]:
    """Ship the approved transfers that the store has now received. Return the rows of their sources."""
    row = state.series.rows[event.location, event.sku]
    received = [line for line in picked if line.open < line.quantity and not line.inference]
    return [_ship(state, row, line, Moment(line.placed, clock)) for line in received]


def source_row(state: State, row: int, line: record.BookedOrder) -> int:
    return state.row((line.source or "", state.series.keys[row][1]))


def release(state: State, row: int, line: record.BookedOrder) -> None:
    """Free the units that a transfer had set aside at its source."""
    state.stock.promise(source_row(state, row, line), _key(state.series.keys[row][0], line), 0.0)


def _ship(state: State, row: int, line: record.BookedOrder, when: Moment) -> int:
    release(state, row, line)
    units = round(line.quantity - sum(units for _, units in line.shipped), 6)
    line.shipped = [*line.shipped, (when.time, units)]
    source = source_row(state, row, line)
    line.lots = sorted(line.lots + state.shelves.ship(source, row, when.time, units, line.due))
    if units:
        goods.adjustment(state, movement(state, row, line, units), when)
    return source


def movement(state: State, row: int, line: record.BookedOrder, units: float) -> Adjustment:
    """The adjustment that takes `units` out of the source's stock."""
    return Adjustment(id=line.id, location=line.source or "", sku=state.series.keys[row][1], quantity=-units)


def _require_stock(state: State, event: Transfer) -> None:
    source = state.series.rows.get((event.source, event.sku))
    if source is None or not state.stock.is_counted(source):
        raise Refused(f"the stock at {event.source} has not been counted")
    if event.quantity > (free := state.positions.own_shelf(source).available(backorders=False)):
        raise Refused(f"{event.source} has only {number(free)} that are neither promised nor expired")


def _key(location: str, line: record.BookedOrder) -> str:
    return f"{location}\t{line.id}"
