"""One series' open supply: its triggers and orders, less what has used them up.

What an order, a dismissal or a receipt for a known order uses up is settled at once. Any other receipt, and what a
count finds beyond the books, is only matched for now: an order or a sale that is reported late can change what it
meant. These are kept for 90 days, and matched afresh after each change. Times are microseconds since 1970.
"""

from msgspec import Struct

_MINUTE = 60_000_000
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_NEAR = 14 * _DAY


class Line(Struct, array_like=True, gc=False):
    """A trigger or an order."""

    id: str
    is_order: bool
    quantity: float
    placed: int
    rank: int
    """Its place in the order of arrival. An order that names a trigger takes the trigger's."""
    changed: int
    due: int | None = None
    answers_trigger: bool = False
    teaches: bool = False
    """Its delivery, not yet seen, will be evidence of the lead time."""
    names_trigger: bool = False
    ahead: bool = False
    claimed: float = 0.0
    """The largest quantity that the order ever had. So much has been taken from triggers."""
    settled: float = 0.0
    open: float = 0.0
    listed: int = 0
    """When it was last said to be open. No goods up to then are its own, unless they name it."""


class Arrival(Struct, array_like=True, gc=False):
    """Goods that came: a receipt, or what a count found beyond the books (NaN for the first count)."""

    time: int
    rank: int
    quantity: float
    order_id: str | None = None
    on_hand: float | None = None
    """What the count found in all. None for a receipt."""


Use = tuple[Arrival, Line]


class Book(Struct, array_like=True, gc=False):
    triggers: dict[str, Line] = {}
    orders: dict[str, Line] = {}
    past_triggers: dict[str, Line] = {}
    past_orders: dict[str, Line] = {}
    """Wholly settled, oldest first. A late event may still name them."""
    receipts: list[Arrival] = []
    counts: list[Arrival] = []
    """In time order."""
    received: float = 0.0
    """By receipts since the latest count."""
    changes: int = 0
    quiet_until: int = 0

    def open_lines(self) -> list[Line]:
        return [line for line in (*self.orders.values(), *self.triggers.values()) if line.open > 0]

    def supply(self, horizon: int) -> float:
        """What counts towards the position: everything open, except orders of the buyer's own due after `horizon`."""
        total = 0.0
        for line in (*self.orders.values(), *self.triggers.values()):
            if line.answers_trigger or (line.due or 0) <= horizon:
                total += line.open
        return round(total, 6)

    def trigger(self, id: str | None) -> Line | None:
        return self.triggers.get(id or "") or self.past_triggers.get(id or "")

    def order(self, id: str | None) -> Line | None:
        return self.orders.get(id or "") or self.past_orders.get(id or "")

    def add_trigger(self, id: str, quantity: float, time: int) -> None:
        self.triggers[id] = Line(id, False, quantity, time, self._next(), time, open=quantity)

    def add_order(
        self, id: str, quantity: float, time: int, due: int | None, trigger_id: str | None, prompt_until: int
    ) -> Line:
        """Record one version of an order. Cutting or cancelling it does not bring back the trigger that it answered.

        An order that is due after `prompt_until` is placed ahead: it answers no trigger unless it names one.
        """
        order = self.orders[id] = self.order(id) or Line(id, True, quantity, time, self._next(), time)
        self.past_orders.pop(id, None)
        if time >= order.changed:
            order.quantity, order.changed, order.due = quantity, time, order.due if due is None else due
        order.placed = min(order.placed, time)
        order.answers_trigger |= trigger_id is not None
        order.ahead = not order.answers_trigger and (order.due or 0) > prompt_until
        if order.ahead:
            return order

        claim, order.claimed = max(round(quantity - order.claimed, 6), 0), max(order.claimed, quantity)
        if named := self.trigger(trigger_id):
            order.rank, order.names_trigger = min(order.rank, named.rank), True
            claim = _settle(named, claim, named.quantity - named.settled)
        if claim > 0 and self.triggers:
            self._match()
            for trigger in self.triggers.values():
                order.answers_trigger |= claim > 0 and trigger.open > 0
                claim = _settle(trigger, claim, trigger.open)
        return order

    def approve(self, id: str, quantity: float, time: int, triggers: list[Line]) -> Line:
        """Place an order that answers exactly these triggers, whatever its quantity."""
        for trigger in triggers:
            _settle(trigger, trigger.open, trigger.open)
        order = self.orders[id] = Line(id, True, quantity, time, self._next(), time, claimed=quantity)
        order.answers_trigger = order.names_trigger = order.teaches = True
        return order

    def add_receipt(self, quantity: float, time: int, order_id: str | None) -> None:
        self.receipts.append(Arrival(time, self._next(), quantity, order_id))
        if self.counts and time > self.counts[-1].time:
            self.received += quantity

    def dismiss(self, trigger: Line, until: int) -> None:
        _settle(trigger, trigger.open, trigger.open)
        self.quiet_until = max(self.quiet_until, until)

    def add_count(self, on_hand: float, time: int, books: float, moved: float) -> None:
        """`moved` is the net change in stock from `time` to the next count, or with no such count, to now.

        `books` is the stock on hand now: NaN if it was never counted.
        """
        place = sum(count.time <= time for count in self.counts)
        if place < len(self.counts):
            later = self.counts[place]
            found = later.on_hand or 0.0
            books, later.quantity = found - later.quantity, round(found - on_hand - moved, 6)
        surplus = round(on_hand + moved - books, 6)
        count = Arrival(time, self._next(), surplus, on_hand=on_hand)
        if place == len(self.counts):
            if place and surplus < 0:
                # Goods that one count found, a receipt then booked and this count misses were one delivery, not two.
                _take_back(self.counts[-1], count, self.received)
                for earlier in reversed(self.counts):
                    if _was_mistyped(earlier, count):
                        _take_back(earlier, count, earlier.quantity)
            self.received = 0.0
        self.counts.insert(place, count)

    def time_of_receipt(self, quantity: float, midnight: int) -> int:
        """Goods with a date and no time came after that day's counts, unless one of those may have seen them."""
        counts = [count for count in self.counts if midnight <= count.time < midnight + _DAY]
        return counts[-1].time + 1 if counts and all(count.quantity < quantity / 2 for count in counts) else midnight

    def count_covering(self, time: int) -> Arrival | None:
        """The first count that already includes what happened at `time`."""
        return next((count for count in self.counts if count.time >= time), None)

    def match(self, final_before: int, sealed_before: int) -> list[Use]:
        """Work out what is open after a change, and return which goods went to which line."""
        uses = self._match(final_before)
        self.receipts = [receipt for receipt in self.receipts if receipt.time >= final_before]
        for count in self.counts:
            if count.time < final_before:
                count.quantity = 0.0
        # Of the sealed counts, two kinds still matter: the newest, and those that a back-dated receipt may explain.
        sealed = sum(count.time < sealed_before for count in self.counts)
        while 0 < sealed < len(self.counts) and self.counts[sealed].time - self.counts[sealed - 1].time <= _MINUTE:
            sealed -= 1
        self.counts[:sealed] = _netted(self.counts[:sealed])
        self.counts = [count for place, count in enumerate(self.counts) if place >= sealed - 1 or count.quantity > 0]

        for lines, past in ((self.triggers, self.past_triggers), (self.orders, self.past_orders)):
            for line in [line for line in lines.values() if line.settled >= line.quantity]:
                past[line.id] = lines.pop(line.id)
            while past and (oldest := next(iter(past.values()))).changed < final_before:
                del past[oldest.id]
        return uses

    def _match(self, final_before: int = 0) -> list[Use]:
        """Unnamed goods go to the orders that came before them, soonest due first, then to such triggers.

        An order placed ahead takes only what is left, until its day is near.
        """
        uses, unnamed = [], []
        for receipt in self.receipts:
            if order := self.order(receipt.order_id):
                order.settled = round(order.settled + receipt.quantity, 6)
                uses.append((receipt, order))
            else:
                unnamed.append(receipt)
        self.receipts = unnamed

        orders = sorted(self.orders.values(), key=lambda order: (order.due or order.placed, order.rank))
        lines = [*orders, *self.triggers.values()]
        for line in lines:
            line.open = max(round(line.quantity - line.settled, 6), 0.0)
        for goods in sorted([*unnamed, *_netted(self.counts)], key=lambda goods: goods.rank):
            left, place = goods.quantity, 0
            if left > 0 and any(order.ahead for order in orders):
                lines = sorted([*orders, *self.triggers.values()], key=lambda line: _is_far_off(line, goods))
            while left > 0 and place < len(lines):
                line = lines[place]
                if line.open > 0 and _came_before(line, goods):
                    taken = min(left, line.open)
                    line.open, left = round(line.open - taken, 6), round(left - taken, 6)
                    line.settled = round(line.settled + taken * (goods.time < final_before), 6)
                    uses.append((goods, line))
                if line.open == 0:
                    del lines[place]
                else:
                    place += 1
        return uses

    def _next(self) -> int:
        self.changes += 1
        return self.changes


def _take_back(found: Arrival, missed: Arrival, most: float) -> None:
    """Cancel what one count found against what a later one misses."""
    if found.quantity > 0 and (amount := min(found.quantity, -missed.quantity, most)) > 0:
        found.quantity, missed.quantity = round(found.quantity - amount, 6), round(missed.quantity + amount, 6)


def _was_mistyped(found: Arrival, missed: Arrival) -> bool:
    """Nearly all that it found is soon missing. But a count of nothing, hours later, may be fresh goods thrown out."""
    soon = missed.time - found.time <= (_DAY if missed.on_hand else _HOUR)
    return soon and -missed.quantity >= 0.9 * found.quantity


def _netted(counts: list[Arrival]) -> list[Arrival]:
    """What a count finds is no delivery if the counts that follow, at most a minute apart, take it back.

    It may have been a till's level that did not yet show a sale of the same moment.
    """
    netted: list[Arrival] = []
    missing = 0.0
    for count in reversed(counts):
        if netted and netted[-1].time - count.time > _MINUTE:
            missing = 0.0
        found = round(count.quantity - missing, 6)
        missing = -found if found < 0 else 0.0
        netted.append(Arrival(count.time, count.rank, 0.0 if found < 0 else found, on_hand=count.on_hand))
    return netted[::-1]


def _is_far_off(line: Line, goods: Arrival) -> bool:
    return line.ahead and (line.due or 0) > goods.time + _NEAR


def _came_before(line: Line, goods: Arrival) -> bool:
    """A trigger was raised knowing of all goods reported before it, so those cannot be its own, nor its order's."""
    if goods.time <= line.listed:
        return False
    if line.is_order and not line.names_trigger:
        return (line.placed, line.rank) < (goods.time, goods.rank)
    return line.rank < goods.rank


def _settle(trigger: Line, quantity: float, available: float) -> float:
    """Use up a trigger for good, and return what is left of `quantity`."""
    taken = min(quantity, available)
    trigger.settled = round(trigger.settled + taken, 6)
    return round(quantity - taken, 6)
