"""Turning events into ledger entries."""

import math
from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_digest, xxh3_64_intdigest

from restock.contract.arrays import Bools, Ints, Table, copied
from restock.contract.events import Adjustment, Count, Event, Receipt, Return, Sale
from restock.engine.calendar import SKEW
from restock.engine.entries import ADJUSTMENT, COUNT, ENTRY, NO_ID, RECEIPT, RETURN, SALE, EntryFields
from restock.engine.state import State
from restock.engine.table_events import TableEvents

_NO_SALE = Sale(id="", sku="", quantity=0)


def sale_entries(state: State, events: Sequence[Event], arrivals: Ints) -> tuple[Table, Bools]:
    """Return an `ENTRY` for each event, and which events are plain sales: of a known series, neither late nor early."""
    if isinstance(events, TableEvents):
        entries = copied(events.entries)
        entries["row"] = state.series.finder.by_index(events.series, entries["row"])
    else:
        entries = _by_column(state, [event if type(event) is Sale else _NO_SALE for event in events], arrivals)
    unsealed_everywhere, times = state.learner.window.starts[:, 0].max(), entries["time"]
    return entries, (entries["row"] >= 0) & (unsealed_everywhere <= times) & (times <= arrivals + SKEW)


def _by_column(state: State, sales: list[Sale], arrivals: Ints) -> Table:
    entries, size = np.zeros(len(sales), ENTRY), len(sales)
    locations = [sale.location for sale in sales]
    entries["row"] = state.series.finder.by_name(locations, [sale.sku for sale in sales])
    entries["key"] = np.frombuffer(b"".join([xxh3_64_digest(sale.id.encode()) for sale in sales]), ">u8")
    entries["time"] = state.calendar.instants([sale.time for sale in sales], locations, arrivals)
    entries["quantity"] = np.fromiter([sale.quantity for sale in sales], np.float64, size)
    entries["kind"], entries["price"], entries["stocked"] = SALE, math.nan, True
    if [sale for sale in sales if sale.price or sale.promo or not sale.in_stock]:
        entries["price"] = np.fromiter([sale.price or math.nan for sale in sales], np.float64, size)
        entries["promo"] = np.fromiter([sale.promo or 0.0 for sale in sales], np.float64, size)
        entries["stocked"] = np.frombuffer(bytes([sale.in_stock for sale in sales]), np.bool_)
    return entries


def entry_of(event: Sale | Return | Count | Receipt | Adjustment, time: int, row: int) -> EntryFields:
    """The ledger entry of one event. Receipts and adjustments go without their ids, which `Facts` keeps for longer."""
    key, stocked = NO_ID, True
    match event:
        case Sale():
            key, price = xxh3_64_intdigest(event.id.encode()), event.price or math.nan
            return (key, time, event.quantity, price, event.promo or 0.0, row, SALE, event.in_stock, 0)
        case Return():
            key, kind, quantity = xxh3_64_intdigest(event.id.encode()), RETURN, event.quantity
            stocked = event.restocked
        case Count():
            key = NO_ID if event.id is None else xxh3_64_intdigest(event.id.encode())
            kind, quantity = COUNT, event.on_hand
        case _:
            kind, quantity = RECEIPT if event.quantity > 0 else ADJUSTMENT, event.quantity
    return (key, time, quantity, math.nan, 0.0, row, kind, stocked, 0)
