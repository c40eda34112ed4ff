"""The terms on which an item is bought, and reading those that are written as text."""

import re
from datetime import date
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Struct

from restock.contract.fields import MAX_QUANTITY, Days, Money, Probability, Quantity, about

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = "([Mm][Oo][Nn]|[Tt][Uu][Ee]|[Ww][Ee][Dd]|[Tt][Hh][Uu]|[Ff][Rr][Ii]|[Ss][Aa][Tt]|[Ss][Uu][Nn])[A-Za-z]*"
Weekdays = Annotated[
    str, Meta(max_length=80, pattern=f"^{_WEEKDAY}([ ,;/]+{_WEEKDAY})*$", description="Such as `mon, thu`.")
]
_SPAN = r"(\d{4}-\d\d-\d\d)(?: *(?:/|to) *(\d{4}-\d\d-\d\d))?"
Holidays = Annotated[str, Meta(max_length=2000, description="Such as `2026-08-03 to 2026-08-21, 2026-12-25`.")]
PriceBreaks = Annotated[str, Meta(max_length=1000, description="Such as `100: 1.90; 1000: 1.75`.")]


class Terms(Struct, kw_only=True, frozen=True, omit_defaults=True, gc=False):
    """How an item is bought. A field left out is taken from its supplier, its category or the shop."""

    lead_time_days: Annotated[
        Days | None, about("Days from placing an order to its delivery, until deliveries show otherwise.")
    ] = None
    lead_time_working_days: Annotated[
        Days | None, about("In place of `lead_time_days`: Monday to Friday, less public holidays.")
    ] = None
    review_days: Annotated[Days | None, about("Days between chances to order.")] = None
    cover_days: Annotated[
        Days | None, about("Days of demand to order above the reorder point, unless costs set the amount.")
    ] = None
    service_level: Annotated[
        Probability | None, about("The chance of not running out before the next order can be delivered.")
    ] = None
    fill_rate: Annotated[
        Probability | None, about("In place of `service_level`: the share of demand to serve from the shelf.")
    ] = None
    order_days: Annotated[
        Weekdays | None, about("When the supplier takes orders. They replace the default `review_days`.")
    ] = None
    delivery_days: Annotated[Weekdays | None, about("When the supplier delivers.")] = None
    supplier_holidays: Annotated[Holidays | None, about("When the supplier is shut.")] = None
    backorders: Annotated[bool | None, about("Customers wait, so unmet demand and stock below zero are owed.")] = None
    shelf_life_days: Annotated[
        Annotated[float, Meta(gt=0, le=36500)] | None,
        about("The days on which a delivery can be sold, its own day first."),
    ] = None
    min_stock: Annotated[Quantity | None, about("The reorder point is never lower.")] = None
    max_stock: Annotated[
        Quantity | None, about("No delivery takes the stock higher, but for the smallest to an empty shelf.")
    ] = None
    min_order_value: Annotated[Money | None, about("The smallest value of one location's order to the supplier.")] = (
        None
    )
    pack_size: Annotated[
        Annotated[float, Meta(ge=1e-06, le=MAX_QUANTITY)] | None,
        about("Orders are multiples of it. By default 1, or 0.1, 0.01 or 0.001 for goods sold in small fractions."),
    ] = None
    min_order: Annotated[Quantity | None, about("The smallest quantity of one SKU that can be ordered.")] = None
    unit_cost: Annotated[Money | None, about("What one unit costs to buy.")] = None
    holding_cost: Annotated[
        Money | None, about("To hold one unit for a week. By default, 25% of `unit_cost` a year.")
    ] = None
    order_cost: Annotated[Money | None, about("To place one order for one SKU.")] = None
    stockout_cost: Annotated[Money | None, about("To lose the sale of one unit.")] = None
    transfer_cost: Annotated[
        Money | None, about("To bring one unit from another store. By default, a fifth of `unit_cost`.")
    ] = None

    def __post_init__(self) -> None:
        if self.supplier_holidays:
            holiday_spans(self.supplier_holidays)


def holiday_spans(text: str) -> list[tuple[date, date]]:
    """The first and last day of each of a supplier's holidays."""
    spans = []
    for part in filter(None, map(str.strip, re.split("[,;]", text))):
        try:
            if not (days := re.fullmatch(_SPAN, part)):
                raise ValueError("write it like 2026-08-03 to 2026-08-21, 2026-12-25")
            first, last = date.fromisoformat(days[1]), date.fromisoformat(days[2] or days[1])
            if not 0 <= (last - first).days <= 366:
                raise ValueError("it must end on or after its first day, and within a year")
        except ValueError as error:
            raise ValueError(f"`supplier_holidays` has {part[:40]!r}: {error}") from None
        spans.append((first, last))
    return spans


@lru_cache(maxsize=4096)
def price_tiers(text: str) -> tuple[tuple[float, float], ...]:
    """Each tier's least quantity and its unit cost, smallest first."""
    tiers = []
    for part in filter(None, map(str.strip, text.split(";"))):
        if not (tier := re.fullmatch(r"(\d{1,9}(?:\.\d{1,6})?) *: *(\d{1,12}(?:\.\d{1,9})?)", part, re.ASCII)):
            raise ValueError(f"`price_breaks` has {part[:40]!r}: write it like 100: 1.90; 1000: 1.75")
        tiers.append((float(tier[1]), float(tier[2])))
    return tuple(sorted(tiers))
