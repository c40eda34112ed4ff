"""One series' open supply: its triggers and orders, less what has used them up.

Orders, receipts and counts arrive late and in any order, and each can change what an earlier one meant. So the book
keeps the facts of the last 90 days and matches them afresh after each change. Times are microseconds since 1970.
"""

import math
from typing import Literal

from msgspec import Struct


class Line(Struct, array_like=True, gc=False):
    """A trigger or an order."""

    id: str
    is_order: bool
    quantity: float
    placed: int
    """When the need was first known: only a receipt from then on can be this order's."""
    rank: int
    """Its place in the order of arrival."""
    changed: int
    due: int | None = None
    answers_trigger: bool = False
    teaches: bool = False
    """Its delivery, not yet seen, will be evidence of the lead time."""
    ordered: int = 0
    claimed: float = 0.0
    """The largest quantity that the order ever had. So much has been taken from triggers."""
    settled: float = 0.0
    """Used up by facts that have since been forgotten."""
    open: float = 0.0


class Fact(Struct, array_like=True, gc=False):
    """Something that uses supply up. A count's quantity is what it found beyond the books: NaN for the first."""

    kind: Literal["claim", "dismissal", "receipt", "count"]
    time: int
    rank: int
    quantity: float
    trigger_id: str | None = None
    order_id: str | None = None
    on_hand: float = 0.0


Use = tuple[Fact, Line, float]


class Book(Struct, array_like=True, gc=False):
    triggers: dict[str, Line] = {}
    orders: dict[str, Line] = {}
    facts: list[Fact] = []
    counts: list[Fact] = []
    """In time order."""
    arrivals: int = 0
    quiet_until: int = 0

    def open_lines(self) -> list[Line]:
        return [line for line in (*self.orders.values(), *self.triggers.values()) if line.open > 0]

    def supply(self, horizon: int) -> float:
        """What counts towards the position: everything open, except orders of the buyer's own due after `horizon`."""
        counted = (line for line in self.open_lines() if line.answers_trigger or (line.due or 0) <= horizon)
        return round(sum((line.open for line in counted), 0.0), 6)

    def add_trigger(self, id: str, quantity: float, time: int) -> None:
        self.triggers[id] = Line(id, False, quantity, time, self._next(), time, open=quantity)

    def add_order(self, id: str, quantity: float, time: int, due: int | None, trigger_id: str | None) -> Line:
        """Record one version of an order. Cutting or cancelling it does not bring back the trigger that it answered."""
        order = self.orders.setdefault(id, Line(id, True, quantity, time, self._next(), time, ordered=time))
        if time >= order.changed:
            order.quantity, order.changed, order.due = quantity, time, order.due if due is None else due
        order.ordered = min(order.ordered, time)
        order.placed = min(order.placed, time)
        if trigger_id is not None:
            order.answers_trigger = True
            if trigger_id in self.triggers:
                order.placed = min(order.placed, self.triggers[trigger_id].placed)
        if quantity > order.claimed:
            self.facts.append(Fact("claim", time, self._next(), quantity - order.claimed, trigger_id, id))
            order.claimed = quantity
        return order

    def add_receipt(self, quantity: float, time: int, order_id: str | None) -> None:
        self.facts.append(Fact("receipt", time, self._next(), quantity, order_id=order_id))

    def add_dismissal(self, trigger_id: str, time: int, until: int) -> None:
        self.facts.append(Fact("dismissal", time, self._next(), 0.0, trigger_id))
        self.quiet_until = max(self.quiet_until, until)

    def add_count(self, on_hand: float, time: int, books: float, moved: float) -> None:
        """`moved` is the net change in stock from `time` to the next count, or with no such count, to now.

        `books` is the stock on hand now: NaN if it was never counted.
        """
        place = sum(count.time <= time for count in self.counts)
        if place < len(self.counts):
            later = self.counts[place]
            books, later.quantity = later.on_hand - later.quantity, round(later.on_hand - on_hand - moved, 6)
        surplus = round(on_hand + moved - books, 6)
        self.counts.insert(place, Fact("count", time, self._next(), surplus, on_hand=on_hand))

    def count_covering(self, time: int) -> Fact | None:
        """The first count that already includes what happened at `time`."""
        return next((count for count in self.counts if count.time >= time), None)

    def match(self, forget_before: int, sealed_before: int) -> list[Use]:
        """Work out what is open, and return what each fact used up. Facts older than `forget_before` become final."""
        uses = self._match()
        for fact, line, quantity in uses:
            if fact.kind == "claim":
                self.orders[str(fact.order_id)].answers_trigger = True
            if fact.time < forget_before:
                line.settled = round(line.settled + quantity, 6)
        self._forget(forget_before, sealed_before, uses)
        return uses

    def _match(self) -> list[Use]:
        for line in (*self.triggers.values(), *self.orders.values()):
            line.open = max(round(line.quantity - line.settled, 6), 0.0)
        uses: list[Use] = []

        def use(fact: Fact, quantity: float, lines: list[Line]) -> float:
            for line in lines:
                if (taken := min(quantity, line.open)) > 0:
                    line.open, quantity = round(line.open - taken, 6), round(quantity - taken, 6)
                    uses.append((fact, line, taken))
            return quantity

        # What names its order or trigger goes first, so that nothing anonymous can take its place.
        rest = []
        for fact in sorted([*self.facts, *self.counts], key=lambda fact: fact.rank):
            if fact.kind == "receipt" and fact.order_id in self.orders:
                use(fact, fact.quantity, [self.orders[fact.order_id]])
            elif fact.kind == "claim" and fact.trigger_id in self.triggers:
                rest.append((fact, use(fact, fact.quantity, [self.triggers[fact.trigger_id]])))
            else:
                rest.append((fact, fact.quantity))

        orders = sorted(self.orders.values(), key=lambda order: (order.due or order.placed, order.id))
        for fact, quantity in rest:
            if fact.kind == "dismissal" and fact.trigger_id in self.triggers:
                use(fact, math.inf, [self.triggers[fact.trigger_id]])
            elif quantity > 0:
                if fact.kind != "claim":
                    quantity = use(fact, quantity, [order for order in orders if order.placed <= fact.time])
                use(fact, quantity, [trigger for trigger in self.triggers.values() if trigger.rank < fact.rank])
        return uses

    def _forget(self, before: int, sealed_before: int, uses: list[Use]) -> None:
        self.facts = [fact for fact in self.facts if fact.time >= before]
        in_use = {id(line) for fact, line, _ in uses if fact.time >= before}
        in_use |= {id(self.orders[str(fact.order_id)]) for fact in self.facts if fact.kind == "claim"}
        for lines in (self.triggers, self.orders):
            for line in list(lines.values()):
                if line.open == 0 and line.changed < before and id(line) not in in_use:
                    del lines[line.id]

        # Of the sealed counts, two kinds still matter: the newest, and those that a back-dated receipt may explain.
        sealed = sum(count.time < sealed_before for count in self.counts)
        for count in self.counts:
            if count.time < before:
                count.quantity = 0.0
        self.counts = [count for place, count in enumerate(self.counts) if place >= sealed - 1 or count.quantity > 0]

    def _next(self) -> int:
        self.arrivals += 1
        return self.arrivals
