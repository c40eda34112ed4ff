"""After a relearning or a rebuild: giving the new engine the old one's orders and triggers.

The log alone cannot give those, since they were decided on other beliefs. The new engine keeps its own beliefs. A
series keeps its old stock, unless late events for it were set aside.
"""

from collections.abc import Callable

from restock.engine.state import State
from restock.supply.book import Book


def carry_over(state: State, old: State, owns: Callable[[str], bool]) -> None:
    """Copy from `old` into `state`, for the SKUs that `owns` accepts."""
    assert state.clock is not None
    late_orders: dict[tuple[str, str], list[str]] = {}
    for location, sku, id in sorted(old.late.orders):
        late_orders.setdefault((location, sku), []).append(id)
    rows = {was: state.row(key) for was, key in enumerate(old.series.keys) if owns(key[1])}
    for was, row in rows.items():
        key, stock, book = old.series.keys[was], old.ledger.stock[was], old.stock.books.get(was)
        if book and old.stock.is_counted(was) and key not in old.late.series:
            state.stock.take_over(row, book, float(stock["on_hand"]), int(stock["counted_at"]))
            if old.shelves.expires(was):
                state.shelves.take_over(row, old.shelves, was)
        elif book:
            _take_counts(book, state.stock.book(row))
            _take_orders(book, state.stock.book(row), late_orders.get(key, []))
            state.stock.adopt(row, book)
            state.stock.match(row, state.clock)
        for delivery in old.suppliers.deliveries.get(was, ()):
            state.suppliers.add_delivery(row, *delivery)

    state.suppliers.outdated = True
    state.stock.order_lines.all_are_due |= old.stock.order_lines.some_are_due
    state.suppliers.learn(state.stock.books, state.calendar.closes_at(state.learner.window.open - 1))
    state.learner.flagged |= {
        (period, rows[was], kind)
        for period, was, kind in old.learner.flagged
        if was in rows and old.calendar.period_days == state.calendar.period_days
    }
    waiting = {rows[was]: until for was, until in old.triggers.postponed.items() if was in rows}
    state.triggers.postponed = dict(sorted((state.triggers.postponed | waiting).items(), key=lambda each: each[1]))
    seen = state.facts.seen | old.facts.seen
    state.facts.seen = dict(sorted(seen.items(), key=lambda each: (each[1][0].arrived, each[1][0].content)))
    state.reconsider(state.all_rows(), past=True)
    state.planned_uses.pass_on_all(state.clock)  # A component may now be in another shard than its parent.
    state.late.pending = True
    state.late.refused |= old.late.refused


def _take_counts(book: Book, replayed: Book) -> None:
    """Put the replayed counts in the old book, since late sales change what each count found.

    A count that is new to the book is ranked before the orders and triggers that came after it, so it cannot find them.
    """
    known = {(count.time, count.on_hand): count for count in book.counts}
    lines = [*book.orders.values(), *book.triggers.values()]
    for count in replayed.counts:
        if was := known.get((count.time, count.on_hand)):
            count.rank, count.explained = was.rank, was.explained
        else:
            count.rank = min((line.rank for line in lines if line.placed > count.time), default=book.next_rank())
    book.counts = replayed.counts


def _take_orders(book: Book, replayed: Book, ids: list[str]) -> None:
    """Put the replayed orders with these `ids`, which late events named, in the old book."""
    for id in ids:
        if order := replayed.order(id):
            was = book.reopen(id)
            order.rank = was.rank if was else book.next_rank()
            order.serial, order.announced = was.serial if was else order.rank, []
            if was:
                order.claimed, order.answers_trigger = was.claimed, was.answers_trigger
                order.names_trigger = was.names_trigger
            book.orders[id] = order
