"""One series' record of supply: its orders, receipts and counts, which are facts, and the triggers raised for it.

What an order, a dismissal or a receipt for a known order uses up is settled at once. What any other receipt is for, and
whether a count has found a delivery, is worked out afresh after each change, in `matching`. Times are microseconds
since 1970, and days are dates' ordinals.
"""

from bisect import bisect_left, bisect_right
from operator import attrgetter

from msgspec import Struct

_DAY = 86_400_000_000
_VERSIONS = 20
"""Of one order, kept so that the latest can be voided."""
_time = attrgetter("time")


class Supply(Struct, array_like=True, gc=False):
    """What an order and a trigger have in common."""

    id: str
    rank: int
    """Its place in the order of arrival. An order that names a trigger takes the trigger's."""
    placed: int
    day: int
    """Of `placed`."""
    expected: int
    """The day of delivery, if it takes the lead time."""
    quantity: float
    settled: float = 0.0
    """Used up for good."""
    open: float = 0.0
    """Neither settled nor, for now, matched with goods."""

    @property
    def due(self) -> int:
        return self.expected


class BookedTrigger(Supply):
    """A trigger."""

    withdrawn: bool = False
    answered: float = 0.0
    """How much of it has been announced as used up."""

    def use(self, units: float) -> float:
        """Settle up to so many, and return how many are over."""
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
    """The item as it was when ordered. What was not known then is filled in when it is."""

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
    versions: list[OrderVersion] = []
    """In time order. The last stands."""
    claimed: float = 0.0
    """The largest quantity that it ever had. So much has been taken from triggers."""
    answers_trigger: bool = False
    names_trigger: bool = False
    teaches: bool = False
    """Its delivery, not yet seen, will be evidence of the lead time."""
    listed: int = 0
    """When it was last said to be open. No goods up to then are its own, unless they name it."""
    denials: list[int] = []
    """When it was said not to have arrived. No count up to then has found it."""
    inference: Inference | None = None
    serial: int = 0
    """The book's count of changes when it was placed."""
    bought: Bought = Bought()
    received_on: int = 0
    """The day of its latest receipt."""
    announced: list[float | None] = []
    """Its figures when it was last announced."""
    source: str | None = None
    """Of a transfer: the location that it comes from."""
    shipped: list[tuple[int, float]] = []
    """Of a transfer: when units left the source, and how many."""

    @property
    def received(self) -> float:
        """By receipts. What a count has only probably found is left out."""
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

    def revise(self, version: OrderVersion) -> None:
        """A version with no date or cost keeps that of the one before."""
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
    """By the first day on which they cannot be sold."""
    by_lot: bool = False
    """It came as the count of one lot."""
    joins: bool = False
    """It adds a lot to the count before, and the two are one count."""
    rank: int = 0
    difference: float = 0.0
    """What it found beyond the books. NaN for the first count."""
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
    """How far the position was below the level to order up to. None if that was not recorded."""
    had_stock: bool

    def holds(self, clock: int, shortfall: float, available: float, daily_demand: float) -> bool:
        """Not once things are clearly worse: the shelf has emptied, or the need is half as much again as foreseen."""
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
    """Wholly settled, oldest first. A late event may still name them."""
    receipts: list[BookedReceipt] = []
    """Those that name no known order."""
    counts: list[BookedCount] = []
    """In time order."""
    dismissals: list[Dismissal] = []
    changes: int = 0
    promised: dict[str, float] = {}
    """To transfers that have been approved, and not yet shipped."""

    def trigger(self, id: str | None) -> BookedTrigger | None:
        return self.triggers.get(id or "") or self.past_triggers.get(id or "")

    def order(self, id: str | None) -> BookedOrder | None:
        return self.orders.get(id or "") or self.past_orders.get(id or "")

    def ordered_since(self, changes: int) -> BookedOrder | None:
        """An order that stands, and was placed after the book had had so many changes."""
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

    def has_goods_after(self, time: int) -> bool:
        return any(each.time > time for each in self.counts[-1:]) or any(each.time > time for each in self.receipts)

    def dismissal(self, clock: int) -> Dismissal | None:
        """The latest that has not run out."""
        return next((each for each in reversed(self.dismissals) if clock < each.until), None)

    def next_rank(self) -> int:
        self.changes += 1
        return self.changes

    def reopen(self, id: str | None) -> BookedOrder | None:
        """The order, brought back among those that are matched."""
        if id in self.past_orders:
            self.orders[id] = self.past_orders.pop(id)
        return self.orders.get(id or "")

    def add_order(self, order: BookedOrder) -> None:
        """Receipts may have named it before it was known."""
        self.orders[order.id] = order
        order.settled = round(sum(each.quantity for each in self.receipts if each.order_id == order.id), 6)
        self.receipts = [each for each in self.receipts if each.order_id != order.id]

    def answer_triggers(self, order: BookedOrder, quantity: float, trigger_id: str | None) -> None:
        """An order uses up the trigger that it names, then the oldest. Cutting it later does not bring them back."""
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
        """Return the order that it names, if that is known."""
        if (order := self.reopen(order_id)) is None:
            self.receipts.append(BookedReceipt(time, day, self.next_rank(), quantity, order_id))
            return None
        order.settled, order.received_on = round(order.settled + quantity, 6), max(order.received_on, day)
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

    def time_of_receipt(self, quantity: float, midnight: int) -> int:
        """Goods with a date and no time came after that day's counts, unless one of those may have seen them."""
        counts = [count for count in self.counts if midnight <= count.time < midnight + _DAY]
        unseen = counts and all(count.difference < quantity / 2 for count in counts)
        return counts[-1].time + 1 if unseen else midnight

    def count_covering(self, time: int) -> BookedCount | None:
        """The first count that already includes what happened at `time`."""
        place = bisect_left(self.counts, time, key=_time)
        return self.counts[place] if place < len(self.counts) else None

    def add_count(self, count: BookedCount, books: float, moved: float) -> None:
        """`moved` is the net change in stock from its time to the next count, or with no such count, to now.

        `books` is the stock on hand now: NaN if it was never counted.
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
        """Return what the stock on hand changes by: NaN if it is no longer known."""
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
    """An order is remembered for as long after its due day as after its last change, so its receipt can be voided."""
    changed = order.versions[-1].time if order.versions else order.placed
    return max(changed, order.placed + (order.due - order.day) * _DAY * (order.settled > 0))
