"""One series' record of supply: its orders, receipts and counts, which are facts, and the triggers raised for it.

When an order or a dismissal uses up a trigger, or a receipt names its order, the units are *settled* at once. Other
receipts, and counts that may have found a delivery, are matched to orders afresh after each change: see `matching`.
Times are microseconds since 1970, and days are dates' ordinals.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Container
from operator import attrgetter

from msgspec import Struct

_DAY = 86_400_000_000
_VERSIONS = 20
"""How many versions of one order are kept, so that the latest can be voided."""
_time = attrgetter("time")


class Supply(Struct, array_like=True, gc=False):
    """What an order and a trigger have in common."""

    id: str
    rank: int
    """Its place in the order in which the book's events arrived. An order that names a trigger takes the trigger's."""
    placed: int
    day: int
    """The local date of `placed`."""
    expected: int
    """The day of delivery, if it takes the lead time."""
    quantity: float
    settled: float = 0.0
    """Units that are used up for good."""
    open: float = 0.0
    """Units still to come: neither settled nor, for now, matched with a receipt or a count."""

    @property
    def due(self) -> int:
        return self.expected


class BookedTrigger(Supply):
    """A trigger, and how much of it is still open."""

    withdrawn: bool = False
    answered: float = 0.0
    """How much of it has been announced as used up."""

    def use(self, units: float) -> float:
        """Settle up to `units` of the trigger. Return the units that were left over."""
        taken = min(units, self.quantity - self.settled)
        self.settled, self.open = round(self.settled + taken, 6), max(round(self.open - taken, 6), 0.0)
        return round(units - taken, 6)


class OrderVersion(Struct, array_like=True, gc=False):
    """What one `order` event said."""

    time: int
    quantity: float
    due: int | None
    id: str | None
    unit_cost: float | None = None
    short_closed: float = 0.0


class Bought(Struct, array_like=True, frozen=True, gc=False):
    """The item's details when it was ordered. One that was unknown then is filled in once it is known."""

    name: str | None = None
    supplier: str | None = None
    supplier_sku: str | None = None
    pack_size: float | None = None
    unit_cost: float | None = None


class Inference(Struct, array_like=True, gc=False):
    """An order has probably arrived: the count at `time` found about this much more than the books."""

    time: int
    day: int
    quantity: float


class BookedOrder(Supply):
    """A line of a purchase order, or a transfer to this location."""

    versions: list[OrderVersion] = []
    """In time order. The last stands."""
    claimed: float = 0.0
    """The largest quantity that the order ever had, and so the most that it has used up of triggers."""
    answers_trigger: bool = False
    names_trigger: bool = False
    teaches: bool = False
    """The day of its delivery, once seen, will be evidence of the supplier's lead time."""
    listed: int = 0
    """When a list of open orders last had it. Goods that came by then are for it only if their receipt names it."""
    denials: list[int] = []
    """The times at which a planner said that it had not come. Counts up to then cannot have found it."""
    inference: Inference | None = None
    serial: int = 0
    """`Book.changes` when it was placed."""
    bought: Bought = Bought()
    received_on: int = 0
    """The day of its latest receipt."""
    announced: list[float | None] = []
    """Its figures when it was last announced."""
    source: str | None = None
    """Of a transfer: the location that it comes from."""
    shipped: list[tuple[int, float]] = []
    """Of a transfer: when units left the source, and how many."""
    lots: list[tuple[int, float]] = []
    """Of a transfer whose goods expire, oldest first: the first day on which each lot cannot be sold, and its units."""
    arrivals: list[tuple[int, float]] = []
    """Of a transfer: the time and units of each receipt that is settled against it."""
    matched: list[tuple[int, float]] = []
    """The same, of the receipts and counts that are matched to it for now."""

    @property
    def received(self) -> float:
        """Units booked by receipts. What a count has only probably found is left out."""
        inferred = self.inference.quantity if self.inference else 0.0
        return round(max(self.settled, self.quantity - self.open - inferred), 6)

    @property
    def unit_cost(self) -> float | None:
        agreed = self.versions[-1].unit_cost if self.versions else None
        return self.bought.unit_cost if agreed is None else agreed

    @property
    def is_being_picked(self) -> bool:
        return bool(self.source and self.quantity and not self.shipped)

    @property
    def stated_due(self) -> int | None:
        return self.versions[-1].due if self.versions else None

    @property
    def due(self) -> int:
        return self.stated_due or self.expected

    def lots_among(self, start: float, units: float) -> list[tuple[int, float]]:
        """The `lots` of so many units, after the first `start`. The oldest are taken to arrive first."""
        found = []
        for ends, quantity in self.lots:
            if (part := round(min(quantity, start + units) - max(start, 0.0), 6)) > 0:
                found.append((ends, part))
            start -= quantity
        return found

    def revise(self, version: OrderVersion) -> None:
        """Add a version, in time order. One with no due date or cost keeps that of the one before."""
        place = bisect_right(self.versions, version.time, key=_time)
        version.due = version.due or (self.versions[place - 1].due if place else None)
        if version.unit_cost is None and place:
            version.unit_cost = self.versions[place - 1].unit_cost
        self.versions = [*self.versions[:place], version, *self.versions[place:]][-_VERSIONS:]
        self.quantity = self.versions[-1].quantity


class BookedReceipt(Struct, array_like=True, gc=False):
    time: int
    day: int
    rank: int
    quantity: float
    order_id: str | None


class BookedCount(Struct, array_like=True, gc=False):
    time: int
    day: int
    on_hand: float
    reserved: float = 0.0
    lots: dict[int, float] = {}
    """Units, by the first day on which they cannot be sold."""
    by_lot: bool = False
    """It came as the count of one lot."""
    joins: bool = False
    """It adds a lot to the count before, and the two are one count."""
    rank: int = 0
    difference: float = 0.0
    """Units counted, less the stock by the books. NaN for the first count."""
    explained: float = 0.0
    """The part of `difference` that a receipt has since booked."""
    previous: int = 0
    """The time of the count before."""
    found_goods: bool = False
    """It has at some time been taken for a delivery."""


class Dismissal(Struct, array_like=True, gc=False):
    """A planner has seen a need and turned it down, or ordered less than it."""

    id: str | None
    time: int
    until: int
    shortfall: float | None
    """How far the position was below the order-up-to level. None if that was not recorded."""
    had_stock: bool

    def holds(self, clock: int, shortfall: float, available: float, daily_demand: float) -> bool:
        """Whether the dismissal still applies.

        It ends early if the shelf has emptied, or if the shortfall has grown by half, beyond what expected sales
        explain.
        """
        if clock >= self.until or self.shortfall is None:
            return clock < self.until
        foreseen = daily_demand * ((clock - self.time) / _DAY + 1)
        worse = shortfall - foreseen > self.shortfall + max(abs(self.shortfall) / 2, 1)
        return not (worse or (self.had_stock and available <= 0))


class Book(Struct, array_like=True, gc=False):
    triggers: dict[str, BookedTrigger] = {}
    orders: dict[str, BookedOrder] = {}
    past_triggers: dict[str, BookedTrigger] = {}
    past_orders: dict[str, BookedOrder] = {}
    """Wholly settled, oldest first. They are kept because a late event may still name them."""
    receipts: list[BookedReceipt] = []
    """The receipts that name no known order."""
    counts: list[BookedCount] = []
    """In time order."""
    dismissals: list[Dismissal] = []
    changes: int = 0
    """A counter that rises with each order, trigger, receipt and count. The page calls it the revision."""
    promised: dict[str, float] = {}
    """Units set aside for each transfer that has been approved, and not yet shipped."""
    sent: list[tuple[int, float]] = []
    """Of goods that expire: the time and units of each shipment from here in the periods not yet sealed."""

    def trigger(self, id: str | None) -> BookedTrigger | None:
        return self.triggers.get(id or "") or self.past_triggers.get(id or "")

    def order(self, id: str | None) -> BookedOrder | None:
        return self.orders.get(id or "") or self.past_orders.get(id or "")

    def ordered_since(self, changes: int) -> BookedOrder | None:
        """An order, not cancelled, that was placed after the revision `changes`."""
        orders = (*self.orders.values(), *self.past_orders.values())
        return next((order for order in orders if order.serial > changes and order.quantity > 0), None)

    def open_triggers(self) -> list[BookedTrigger]:
        return [trigger for trigger in self.triggers.values() if trigger.open > 0]

    def open_orders(self) -> list[BookedOrder]:
        return [order for order in self.orders.values() if order.open > 0]

    @property
    def reserved(self) -> float:
        counted = self.counts[-1].reserved if self.counts else 0.0
        return round(counted + sum(self.promised.values()), 6) if self.promised else counted

    def lots_arrived(self, since: int, dated: Container[tuple[int, float]] = ()) -> dict[int, list[tuple[int, float]]]:
        """The lots that transfers have brought from the instant `since` on, by the time of the receipt or count.

        It leaves out the `dated` receipts, each a time and units, which state their own expiry.
        """
        found: dict[int, list[tuple[int, float]]] = {}
        for order in (*self.past_orders.values(), *self.orders.values()):
            before = 0.0
            for time, units in sorted(order.arrivals + order.matched) if order.lots else ():
                if time >= since and (time, units) not in dated:
                    found.setdefault(time, []).extend(order.lots_among(before, units))
                before += units
        return found

    def has_goods_after(self, time: int) -> bool:
        return any(each.time > time for each in self.counts[-1:]) or any(each.time > time for each in self.receipts)

    def dismissal(self, clock: int) -> Dismissal | None:
        """The latest dismissal that has not run out."""
        return next((each for each in reversed(self.dismissals) if clock < each.until), None)

    def next_rank(self) -> int:
        self.changes += 1
        return self.changes

    def reopen(self, id: str | None) -> BookedOrder | None:
        """Return the order, moving it back from the past orders if it is there, so that it is matched again."""
        if id in self.past_orders:
            self.orders[id] = self.past_orders.pop(id)
        return self.orders.get(id or "")

    def add_order(self, order: BookedOrder) -> None:
        """Add an order, and settle against it any receipts that named it before it was known."""
        self.orders[order.id] = order
        order.arrivals = [(each.time, each.quantity) for each in self.receipts if each.order_id == order.id]
        order.settled = round(sum(units for _, units in order.arrivals), 6)
        self.receipts = [each for each in self.receipts if each.order_id != order.id]

    def answer_triggers(self, order: BookedOrder, quantity: float, trigger_id: str | None) -> None:
        """Use up triggers with an order: the one that it names, then the oldest.

        Cutting it later does not reopen them.
        """
        claim, order.claimed = max(round(quantity - order.claimed, 6), 0), max(order.claimed, quantity)
        order.answers_trigger |= trigger_id is not None
        if named := self.trigger(trigger_id):
            order.rank, order.names_trigger = min(order.rank, named.rank), True
            claim = named.use(claim)
        for trigger in self.open_triggers():
            if taken := min(claim, trigger.open):
                order.answers_trigger, claim = True, round(claim - taken, 6)
                trigger.use(taken)

    def add_receipt(self, time: int, day: int, quantity: float, order_id: str | None) -> BookedOrder | None:
        """Record a receipt. Return the order that it names, if that is known."""
        if (order := self.reopen(order_id)) is None:
            self.receipts.append(BookedReceipt(time, day, self.next_rank(), quantity, order_id))
            return None
        order.settled, order.received_on = round(order.settled + quantity, 6), max(order.received_on, day)
        if order.source:
            order.arrivals.append((time, quantity))
        if (seen := order.inference) and seen.time < time:  # What that count found must not go to another order.
            for count in self.counts:
                count.explained += min(quantity, seen.quantity) * (count.time == seen.time)
        return order

    def void_receipt(self, time: int, quantity: float, order_id: str | None) -> None:
        unmatched = [
            each for each in self.receipts if (each.time, each.quantity, each.order_id) == (time, quantity, order_id)
        ]
        if unmatched:
            self.receipts.remove(unmatched[-1])
        elif order := self.reopen(order_id):
            order.settled = max(round(order.settled - quantity, 6), 0.0)
            if (time, quantity) in order.arrivals:
                order.arrivals.remove((time, quantity))

    def time_of_receipt(self, quantity: float, midnight: int) -> int:
        """The time to give a receipt that has only a date, which starts at `midnight`.

        It comes after that day's counts, unless one of them found at least half of its goods. Then it comes before
        them.
        """
        counts = [count for count in self.counts if midnight <= count.time < midnight + _DAY]
        unseen = counts and all(count.difference < quantity / 2 for count in counts)
        return counts[-1].time + 1 if unseen else midnight

    def count_covering(self, time: int) -> BookedCount | None:
        """The first count that already includes what happened at `time`."""
        place = bisect_left(self.counts, time, key=_time)
        return self.counts[place] if place < len(self.counts) else None

    def add_count(self, count: BookedCount, books: float, moved: float) -> None:
        """Insert a count in time order, and work out how far it and the next one differ from the books.

        `moved` is the net change in stock from its time to the next count or, with no such count, to now. `books` is
        the stock on hand now: NaN if it was never counted.
        """
        place = bisect_right(self.counts, count.time, key=_time)
        count.rank, count.previous = self.next_rank(), self.counts[place - 1].time if place else 0
        if place < len(self.counts):
            later = self.counts[place]
            books, later.previous = later.on_hand - later.difference, count.time
            later.difference = round(later.on_hand - count.on_hand - moved, 6)
        count.difference = round(count.on_hand + moved - books, 6)
        self.counts.insert(place, count)

    def void_count(self, place: int) -> float:
        """Remove the count at `place`. Return the change in the stock on hand: NaN if that is no longer known."""
        count = self.counts.pop(place)
        if place == len(self.counts):
            return -count.difference
        later = self.counts[place]
        later.difference, later.previous = round(later.difference + count.difference, 6), count.previous
        return 0.0

    def forget(self, final_before: int, sealed_before: int) -> None:
        """Let go of what no event can change any more. Call this after `matching.match`, which settles it."""
        self.receipts = [each for each in self.receipts if each.time >= final_before]
        self.dismissals = [each for each in self.dismissals if each.until >= sealed_before]
        self.sent = [each for each in self.sent if each[0] >= sealed_before]
        # Of the sealed counts, two kinds still matter: the newest, and those that differed from the books.
        if (sealed := bisect_left(self.counts, sealed_before, key=_time)) > 1:
            self.counts[: sealed - 1] = [
                count for count in self.counts[: sealed - 1] if count.difference and count.time >= final_before
            ]
        for order in [order for order in self.orders.values() if order.settled >= order.quantity]:
            self.past_orders[order.id] = self.orders.pop(order.id)
        for trigger in [trigger for trigger in self.triggers.values() if trigger.settled >= trigger.quantity]:
            self.past_triggers[trigger.id] = self.triggers.pop(trigger.id)
        while (past := next(iter(self.past_orders.values()), None)) and _last_word(past) < final_before:
            del self.past_orders[past.id]
        while (old := next(iter(self.past_triggers.values()), None)) and old.placed < final_before:
            del self.past_triggers[old.id]


def _last_word(order: BookedOrder) -> int:
    """When a finished order's age counts from: its last change or, if goods came, its due day if that is later."""
    changed = order.versions[-1].time if order.versions else order.placed
    return max(changed, order.placed + (order.due - order.day) * _DAY * (order.settled > 0))
