"""The order list, put together from every shard's cards."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import xxhash
from msgspec import Struct, json

from restock.contract.events import Item
from restock.contract.terms import price_tiers
from restock.runtime.lists import LineEntry, StockedEntry
from restock.runtime.read_model import Key, Query, ReadModel
from restock.views.cards import Card
from restock.views.order_list import OrderLine, most_at_risk, order_lines
from restock.views.prospects import prospects_of
from restock.web.paging import paged

LINES_A_PAGE = 200
SUPPLIERS_A_PAGE = 20
NO_SUPPLIER = "(none named)"
"""The filter's value for the lines that name no supplier."""
Pool = tuple[str, str]
"""A supplier and a location, whose lines count together towards a minimum order value."""


class Offer(Struct, frozen=True, array_like=True):
    """What a form sends back to order a series as the page showed it."""

    location: str
    sku: str
    as_of: int
    advised: float

    @classmethod
    def of(cls, card: Card, advised: float = 0.0) -> "Offer":
        return cls(*card.standing.key, card.revision, advised)

    @property
    def key(self) -> Key:
        return self.location, self.sku

    def stands(self, card: Card) -> bool:
        """Whether the line can still be ordered, since nothing has been ordered of its series after it was shown."""
        return card.ordered_at <= self.as_of

    def __str__(self) -> str:
        return json.encode(self).decode()


def need_of(card: Card) -> str:
    """An id for a series' current need. It stays the same as the advice changes, until an order is placed."""
    return f"need-{xxhash.xxh3_64_hexdigest(json.encode([card.standing.key, card.ordered_at]))}"


@dataclass(frozen=True)
class Offered:
    line: OrderLine
    offer: Offer
    need: str
    daily_demand: float
    on_order: float
    item: Item

    @property
    def minimum(self) -> float:
        return self.item.min_order_value or 0.0

    @property
    def costs(self) -> list[tuple[float, float]]:
        """The unit cost from each quantity on. Empty if it is not known."""
        first = self.item.cost_of(0)
        return [] if first is None else [(0, first), *price_tiers(self.item.price_breaks or "")]

    @property
    def value(self) -> float:
        return self.line.quantity * (self.line.unit_cost or 0)


@dataclass(frozen=True)
class SupplierList:
    supplier: str | None
    shown: list[Offered]
    hidden: list[LineEntry]
    """Its further lines."""

    @property
    def order_on(self) -> date:
        return min(each.line.order_on for each in self.shown)

    @property
    def minimums(self) -> dict[str, float]:
        """By location."""
        lines = sorted(self.shown, key=lambda each: (each.line.location, each.minimum))
        return {each.line.location: each.minimum for each in lines if each.minimum and self.supplier}

    @property
    def without_lead_time(self) -> int:
        return sum(each.item.lead_time_days is None and each.item.lead_time_working_days is None for each in self.shown)

    def hidden_value(self, location: str) -> float:
        return sum(entry.value or 0 for entry in self.hidden if entry.location == location)


@dataclass(frozen=True)
class Filter:
    q: str = ""
    supplier: str = ""
    location: str = ""
    urgent: bool = False

    @property
    def whole_orders(self) -> bool:
        """Whether the filter keeps each location's order to a supplier whole."""
        return not (self.q.strip() or self.urgent)

    async def search(self, views: ReadModel) -> list[LineEntry]:
        """Every supplier's and location's lines that hold the words."""
        return (await views.find(LineEntry, Query(search=self.q))).entries

    def among(self, pools: Sequence[Pool]) -> list[Pool]:
        return [pool for pool in pools if self.supplier in ("", pool[0]) and self.location in ("", pool[1])]

    def narrow(self, entries: list[LineEntry]) -> list[LineEntry]:
        if self.supplier:
            entries = [entry for entry in entries if (entry.supplier or NO_SUPPLIER) == self.supplier]
        if self.location:
            entries = [entry for entry in entries if entry.location == self.location]
        return [entry for entry in entries if entry.runs_out] if self.urgent else entries


async def supplier_lists(
    views: ReadModel, entries: list[LineEntry], wanted: Filter, page: int, clock: int, begun: Sequence[Pool]
) -> tuple[list[SupplierList], bool]:
    """One page, and whether there is another."""
    grouped: dict[str | None, list[LineEntry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: -entry.money_at_risk):
        grouped[entry.supplier].append(entry)
    ranked = sorted(grouped.values(), key=lambda lines: -sum(line.money_at_risk for line in lines))
    chosen, more = _page_of(ranked, page)

    shown: dict[str | None, list[Offered]] = defaultdict(list)
    for offered in await offers(
        views, chosen, clock, wanted.whole_orders, entries, [] if page else wanted.among(begun)
    ):
        shown[offered.line.supplier].append(offered)
    keys = {entry.key for entry in chosen}
    lists = [
        SupplierList(name, lines, [entry for entry in grouped[name] if entry.key not in keys])
        for name, lines in shown.items()
    ]
    rank = {lines[0].supplier: place for place, lines in enumerate(ranked)}
    return sorted(lists, key=lambda each: rank.get(each.supplier, len(rank))), more


def _page_of(ranked: list[list[LineEntry]], page: int) -> tuple[list[LineEntry], bool]:
    """One page of lines, and whether there is another. Pages go by supplier or, with only one, by line."""
    if len(ranked) == 1:
        return paged(ranked[0], page, LINES_A_PAGE)
    suppliers, more = paged(ranked, page, SUPPLIERS_A_PAGE)
    share = LINES_A_PAGE if sum(map(len, suppliers)) <= LINES_A_PAGE else LINES_A_PAGE // len(suppliers)
    return [entry for lines in suppliers for entry in lines[:share]], more


async def offers(
    views: ReadModel,
    entries: Sequence[LineEntry],
    clock: int,
    with_top_ups: bool,
    known: Sequence[LineEntry] = (),
    begun: Sequence[Pool] = (),
) -> list[Offered]:
    """These lines as they stand now, and with `with_top_ups` those that their suppliers' minimums add.

    `known` is any longer list that holds `entries`. An order that reaches its minimum there need not be read again.
    `begun` are orders that may need topping up although none of their lines is left on the list.
    """
    asked = {entry.key for entry in entries}
    values = {(entry.supplier, entry.location): 0.0 for entry in entries if entry.supplier} | dict.fromkeys(begun, 0.0)
    for entry in known or entries:
        if entry.supplier and (order := (entry.supplier, entry.location)) in values:
            values[order] += entry.value or 0
    pooled = await _short_of_minimum(views, values)
    cards = await views.cards(list(asked | pooled))
    return await asyncio.to_thread(_offers, cards, asked, pooled, clock, with_top_ups)


def _offers(cards: dict[Key, Card], asked: set[Key], pooled: set[Key], clock: int, with_top_ups: bool) -> list[Offered]:
    """Work out the lines from their cards. It runs in a thread, since an export can take seconds."""
    ahead = prospects_of([card.standing for card in cards.values()], clock)
    lines = order_lines([each for each in ahead if each.standing.key in pooled])
    lines += order_lines([each for each in ahead if each.standing.key not in pooled], reach_minimums=False)
    found = []
    for line in sorted(lines, key=most_at_risk):
        card = cards[key := (line.location, line.sku)]
        if key in asked or (with_top_ups and line.top_up == line.quantity):
            standing = card.standing
            on_order = sum(order.open for order in card.orders)
            daily_demand = float(standing.target["daily_demand"])
            found.append(
                Offered(line, Offer.of(card, line.quantity), need_of(card), daily_demand, on_order, standing.item)
            )
    return found


async def _short_of_minimum(views: ReadModel, known_values: dict[Pool, float]) -> set[Key]:
    """Every counted series of each supplier and location whose lines come to less than its minimum."""
    keys = set()
    for order, minimum in zip(known_values, await views.minimums(list(known_values)), strict=True):
        if minimum <= known_values[order]:
            continue
        if minimum > sum(line.value or 0 for line in (await views.find(LineEntry, Query(order))).entries):
            keys |= {(order[1], entry.sku) for entry in (await views.find(StockedEntry, Query(order))).entries}
    return keys
