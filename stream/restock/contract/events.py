"""Every event that the engine accepts, and its JSON form."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Raw, Struct

from restock.contract.errors import InputError
from restock.contract.near_misses import near_miss

MAIN_LOCATION = "main"
MAX_QUANTITY = 1e9
MAX_TEXT = 256
MAX_DAYS = 730
MAX_EVENT_BYTES = 1 << 20
MAX_SERIES = 1_000_000
MAX_LOTS = 1000
MAX_COMPONENTS = 200

Text = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)]
Time = Annotated[
    str, Meta(max_length=40, description="An ISO 8601 date, or date and time. With no offset it is local time.")
]
Quantity = Annotated[float, Meta(ge=0, le=MAX_QUANTITY)]
Signed = Annotated[float, Meta(ge=-MAX_QUANTITY, le=MAX_QUANTITY)]
Money = Annotated[float, Meta(ge=0, le=1e12)]
Days = Annotated[float, Meta(ge=0, le=MAX_DAYS)]
Probability = Annotated[float, Meta(gt=0, lt=1)]
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = "([Mm][Oo][Nn]|[Tt][Uu][Ee]|[Ww][Ee][Dd]|[Tt][Hh][Uu]|[Ff][Rr][Ii]|[Ss][Aa][Tt]|[Ss][Uu][Nn])[A-Za-z]*"
Weekdays = Annotated[
    str, Meta(max_length=80, pattern=f"^{_WEEKDAY}([ ,;/]+{_WEEKDAY})*$", description="Such as `mon, thu`.")
]
_SPAN = r"(\d{4}-\d\d-\d\d)(?: *(?:/|to) *(\d{4}-\d\d-\d\d))?"
Holidays = Annotated[str, Meta(max_length=2000, description="Such as `2026-08-03 to 2026-08-21, 2026-12-25`.")]
PriceBreaks = Annotated[
    str, Meta(max_length=1000, description="Unit costs from a quantity up, such as `100: 1.90; 1000: 1.75`.")
]
Promo = Annotated[float, Meta(ge=0, le=1)] | bool
PageAction = Annotated[Text, Meta(description="Set by the page, which is then told whether the event took effect.")]
AsOf = Annotated[
    int, Meta(ge=0, description="The series' revision that the planner saw. Rejected if it has been ordered since.")
]


class Terms(Struct, kw_only=True, frozen=True, omit_defaults=True, gc=False):
    """How an item is bought. A field left out is taken from the next more general level of settings."""

    lead_time_days: Days | None = None
    lead_time_working_days: (
        Annotated[Days, Meta(description="In place of lead_time_days: Monday to Friday, less holidays.")] | None
    ) = None
    review_days: Days | None = None
    cover_days: Days | None = None
    service_level: Probability | None = None
    fill_rate: (
        Annotated[Probability, Meta(description="The share of demand to serve, in place of service_level.")] | None
    ) = None
    order_days: Weekdays | None = None
    delivery_days: Weekdays | None = None
    supplier_holidays: Holidays | None = None
    backorders: Annotated[bool, Meta(description="Customers wait, so unmet demand is owed and not lost.")] | None = None
    shelf_life_days: Annotated[float, Meta(gt=0, le=36500)] | None = None
    min_stock: Annotated[Quantity, Meta(description="The reorder point is never lower.")] | None = None
    max_stock: Annotated[Quantity, Meta(description="No delivery takes the stock higher.")] | None = None
    min_order_value: Annotated[Money, Meta(description="Of one order to the supplier, over all its SKUs.")] | None = (
        None
    )
    pack_size: Annotated[float, Meta(ge=1e-6, le=MAX_QUANTITY)] | None = None
    min_order: Quantity | None = None
    unit_cost: Money | None = None
    holding_cost: Annotated[Money, Meta(description="To hold one unit for a week.")] | None = None
    order_cost: Annotated[Money, Meta(description="To place one order.")] | None = None
    stockout_cost: Annotated[Money, Meta(description="To lose the sale of one unit.")] | None = None
    transfer_cost: Annotated[Money, Meta(description="To bring one unit from another store.")] | None = None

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


class _Event(Struct, tag_field="type", kw_only=True, frozen=True, omit_defaults=True, gc=False):
    time: Time | None = None


class _Trade(_Event, kw_only=True, frozen=True):
    location: Text = MAIN_LOCATION
    sku: Text


class _Answerable(_Event, kw_only=True, frozen=True):
    page_action: PageAction | None = None


class _SeriesEvent(_Answerable, kw_only=True, frozen=True):
    location: Text = MAIN_LOCATION
    sku: Text


class Sale(_Trade, tag="sale", kw_only=True, frozen=True):
    """Units sold. `in_stock: false` says that the shelf was empty for some or all of the period."""

    id: Text
    quantity: Quantity
    price: Money | None = None
    promo: Promo | None = None
    in_stock: bool = True


class Return(_Trade, tag="return", kw_only=True, frozen=True):
    """Units brought back. It cancels the demand of a sale of the same quantity in the same period."""

    id: Text
    quantity: Quantity
    restocked: bool = True


class Count(_SeriesEvent, tag="count", kw_only=True, frozen=True):
    """Stock on hand, covering every event up to and including its time."""

    id: Text | None = None
    on_hand: Signed
    reserved: Annotated[Quantity, Meta(description="The part of `on_hand` that is already promised.")] | None = None
    expires: Annotated[Time, Meta(description="The last day on which it may be sold: it is one lot.")] | None = None
    lots: Annotated[
        dict[Time, Quantity], Meta(max_length=MAX_LOTS, description="Parts of `on_hand`, by their last day of sale.")
    ] = {}

    def __post_init__(self) -> None:
        if self.lots and (self.expires is not None or round(sum(self.lots.values()) - self.on_hand, 6) > 0):
            raise ValueError("`lots` is in place of `expires`, and must not come to more than `on_hand`")


class Adjustment(_SeriesEvent, tag="adjustment", kw_only=True, frozen=True):
    """A signed change of stock that is never demand, such as waste or theft."""

    id: Text
    quantity: Signed


class Order(_SeriesEvent, tag="order", kw_only=True, frozen=True):
    """A purchase order line. A later one with the same `order_id` replaces it, and a quantity of 0 cancels it."""

    id: Text | None = None
    order_id: Text
    quantity: Quantity
    due: Time | None = None
    unit_cost: Annotated[Money, Meta(description="As agreed for this order. By default, the item's.")] | None = None
    short_closed: Annotated[Quantity, Meta(description="Ordered beyond `quantity`, and never to come.")] = 0.0
    trigger_id: Text | None = None
    placed_earlier: Annotated[bool, Meta(description="It was placed before `time`, so it teaches no lead time.")] = (
        False
    )


class Receipt(_SeriesEvent, tag="receipt", kw_only=True, frozen=True):
    """Units delivered by a supplier. Lines of one delivery note share an `id`, and differ in `lot` or `expires`."""

    id: Text
    quantity: Quantity
    order_id: Text | None = None
    received_before: (
        Annotated[Quantity, Meta(description="Rejected if more than this has been received of the order.")] | None
    ) = None
    lot: Text | None = None
    expires: Annotated[Time, Meta(description="The last day on which it may be sold.")] | None = None


class Transfer(_SeriesEvent, tag="transfer", kw_only=True, frozen=True):
    """Stock leaves `source` for `location`. A `receipt` ends it, with this `id` as its `order_id`.

    With `shipped: false` it is only approved: the units are set aside at the source until the same `id` is shipped.
    """

    id: Text
    source: Text
    quantity: Quantity
    due: Time | None = None
    shipped: bool = True
    as_of: AsOf | None = None

    def __post_init__(self) -> None:
        if self.source == self.location:
            raise ValueError("`source` and `location` must differ")


class Confirm(_SeriesEvent, tag="confirm", kw_only=True, frozen=True):
    """Says whether an order that a count made "probably arrived" really has."""

    id: Text | None = None
    order_id: Text
    arrived: bool = True


class Delivery(_SeriesEvent, tag="delivery", kw_only=True, frozen=True):
    """When a past order was placed and when it came. It teaches the lead time, and moves no stock."""

    id: Text
    ordered: Time
    received: Time


class Dismiss(_SeriesEvent, tag="dismiss", kw_only=True, frozen=True):
    """Closes a trigger, or with none named all, and silences the need until `until`: by default, the next review."""

    id: Text | None = None
    trigger_id: Text | None = None
    until: Time | None = None
    as_of: AsOf | None = None


class Approve(_SeriesEvent, tag="approve", kw_only=True, frozen=True):
    """A planner orders `quantity` in answer to these triggers. It is rejected unless all of them are still open.

    With `as_of`, it answers every trigger that is open.
    """

    id: Text
    quantity: Annotated[float, Meta(gt=0, le=MAX_QUANTITY)]
    trigger_ids: Annotated[tuple[Text, ...], Meta(max_length=1000)] = ()
    order_id: Annotated[Text, Meta(description="The purchase order that it is a line of. By default, `id`.")] | None = (
        None
    )
    as_of: AsOf | None = None


class Review(_SeriesEvent, tag="review", kw_only=True, frozen=True):
    """A planner's verdict on the period that holds `date`: learn nothing from it, or take it as the new level."""

    id: Text | None = None
    date: Time
    verdict: Literal["one_off", "new_normal"]


class Item(Terms, tag_field="type", tag="item", kw_only=True, frozen=True):
    """Settings of an SKU: at one location or, with none given, at all. For each field the latest time wins."""

    time: Time | None = None
    location: Text | None = None
    sku: Text
    id: Text | None = None
    page_action: PageAction | None = None
    everywhere: Annotated[bool, Meta(description="With no location: also in place of locations' own values.")] = False
    expected_daily_demand: Quantity | None = None
    price: Money | None = None
    supplier: Text | None = None
    supplier_sku: Annotated[Text, Meta(description="The supplier's own code, for purchase orders.")] | None = None
    source: Annotated[Text, Meta(description="The location that supplies it, in place of a supplier.")] | None = None
    price_breaks: PriceBreaks | None = None
    category: Text | None = None
    name: Text | None = None
    active: bool | None = None
    replaces: Text | None = None
    clear: Annotated[tuple[Text, ...], Meta(max_length=50, description="Settings to put back to their defaults.")] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.price_breaks:
            price_tiers(self.price_breaks)
        for name in self.clear:
            if name not in ITEM_SETTINGS or getattr(self, name) is not None:
                raise ValueError(f"`clear` is to name settings that the event does not give, not {name!r}")

    def cost_of(self, quantity: float) -> float | None:
        """The unit cost in an order for so many. With no `unit_cost`, the first price break holds from zero."""
        if not (tiers := price_tiers(self.price_breaks or "")):
            return self.unit_cost
        below = tiers[0][1] if self.unit_cost is None else self.unit_cost
        return next((cost for least, cost in reversed(tiers) if quantity >= least), below)


@lru_cache(maxsize=4096)
def price_tiers(text: str) -> tuple[tuple[float, float], ...]:
    """Each tier's least quantity and its unit cost, smallest first."""
    tiers = []
    for part in filter(None, map(str.strip, text.split(";"))):
        if not (tier := re.fullmatch(r"(\d{1,9}(?:\.\d{1,6})?) *: *(\d{1,12}(?:\.\d{1,9})?)", part, re.ASCII)):
            raise ValueError(f"`price_breaks` has {part[:40]!r}: write it like 100: 1.90; 1000: 1.75")
        tiers.append((float(tier[1]), float(tier[2])))
    return tuple(sorted(tiers))


_NOT_SETTINGS = ("time", "location", "sku", "id", "page_action", "everywhere", "clear")
ITEM_SETTINGS = tuple(name for name in Item.__struct_fields__ if name not in _NOT_SETTINGS)


class Recipe(_Answerable, tag="recipe", kw_only=True, frozen=True):
    """One unit of `sku` uses so much of each component, at every location. With no components, it is no longer made."""

    sku: Text
    id: Text | None = None
    components: Annotated[
        dict[Text, Annotated[float, Meta(gt=0, le=MAX_QUANTITY)]],
        Meta(max_length=MAX_COMPONENTS, description="By SKU."),
    ]
    start: Annotated[Time, Meta(description="From when it holds. By default, its `time`.")] | None = None

    @property
    def location(self) -> None:
        return None


class Plan(_Answerable, tag="plan", kw_only=True, frozen=True):
    """What is known ahead, from the day `start` to the day `end` inclusive. An `uplift` of 1.5 is half as much more."""

    location: Text | None = None
    sku: Text
    id: Text | None = None
    start: Time
    end: Time
    price: Money | None = None
    promo: Promo | None = None
    uplift: Annotated[float, Meta(ge=0, le=1000)] | None = None
    daily_demand: Annotated[Quantity, Meta(description="The planner's own forecast for those days.")] | None = None


class Closure(_Answerable, tag="closure", kw_only=True, frozen=True):
    """A location, or with none given every one, is closed from the day `start` to the day `end` inclusive."""

    location: Text | None = None
    id: Text | None = None
    start: Time
    end: Time


class Void(_Answerable, tag="void", kw_only=True, frozen=True):
    """Takes back the event of the type `of` that has this `id`, `location` and `sku`.

    An order may be named by its `order_id`. A plan or a closure that has no id is named by its `start`.
    """

    of: Literal[
        "sale", "return", "count", "adjustment", "order", "receipt", "confirm", "delivery",
        "dismiss", "approve", "review", "item", "plan", "closure", "transfer", "recipe",
    ]  # fmt: skip
    id: Text | None = None
    location: Text | None = None
    sku: Text | None = None
    start: Time | None = None

    def __post_init__(self) -> None:
        if (self.sku is None) != (self.of == "closure"):
            raise ValueError("`sku` is needed to void any event but a closure, which has none")
        if self.id is None and not (self.start and self.of in ("plan", "closure")):
            raise ValueError("`id` is needed or, for a plan or a closure that has none, `start`")


class Tick(_Event, tag="tick", kw_only=True, frozen=True):
    """Carries nothing. Its arrival moves the clock, and so closes periods in which nothing else happens."""


class Export(_Event, tag="export", kw_only=True, frozen=True):
    """A location's sales from the day `start` to the day `end` follow. Later days are unknown until they are sent."""

    location: Text
    start: Time
    end: Time
    cut_at: Annotated[Time, Meta(description="The time of the last sale, if the last day is not all there.")] | None = (
        None
    )


class Traded(_Event, tag="traded", kw_only=True, frozen=True):
    """Tells every shard that a location sold something on the day of `time`."""

    location: Text


class Relearn(_Event, tag="relearn", kw_only=True, frozen=True):
    """Learn now from events that came out of order: with `before`, also from those set aside before that offset."""

    before: Annotated[int, Meta(ge=0, le=2**62)] | None = None


Signal = Tick | Export | Traded | Relearn
"""What restock itself writes to the log. They have no id and no SKU."""

Event = (
    Sale
    | Return
    | Count
    | Adjustment
    | Order
    | Receipt
    | Transfer
    | Confirm
    | Delivery
    | Dismiss
    | Approve
    | Review
    | Item
    | Recipe
    | Plan
    | Closure
    | Void
    | Signal
)


_MAY_BE_FOR_EVERY_SHARD = (Closure, Tick, Export, Traded, Relearn, Recipe, Void)


def sku_of(event: Event) -> str | None:
    """It decides the event's shard. None for one that is for every shard: it has no SKU, or is about a recipe."""
    if isinstance(event, _MAY_BE_FOR_EVERY_SHARD):
        return event.sku if isinstance(event, Void) and event.of != "recipe" else None
    return event.sku


class Batch(NamedTuple):
    """A stretch of one shard's log, as three parallel lists."""

    events: Sequence[Event]
    arrivals: Sequence[int]
    """Microseconds since 1970, UTC."""
    lines: Sequence[int]
    """Where each event came from, for `Rejection.line`: a file's line or a Kafka offset."""

    def cut(self, start: int, stop: int) -> "Batch":
        return Batch(self.events[start:stop], self.arrivals[start:stop], self.lines[start:stop])


encode = msgspec.json.Encoder().encode
_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_DATE_FIELDS = ("due", "until", "start", "end", "ordered", "received", "date", "expires", "cut_at")


def decode(record: bytes, check_names: bool = True) -> Event:
    """Read one JSON record, or raise `InputError` with the field at fault."""
    if len(record) > MAX_EVENT_BYTES:
        raise InputError(f"not a valid event: it is over the limit of {MAX_EVENT_BYTES:,} bytes")
    if record[:1] == b"\0":  # Confluent's framing: a zero byte and a four-byte schema id, then the JSON
        record = record[5:]
    try:
        event = _decoder.decode(record)
        if check_names:
            _check_names([event], [record])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"not a valid event: {error}") from None
    if event.time is not None:
        _parse_time("time", event.time)
    if type(event) is not Sale:
        _check_dates(event)
    return event


def decode_all(records: Sequence[bytes]) -> list[Event] | None:
    """Twice as fast as `decode` on each. None unless all are valid and unframed: `decode` then says which is not."""
    if max(map(len, records), default=0) > MAX_EVENT_BYTES:
        return None
    try:
        events = list(map(_decoder.decode, records))
        _check_names(events, records)
        for text in {event.time for event in events}:
            if text is not None:
                datetime.fromisoformat(text)
        for event in [event for event in events if type(event) is not Sale]:
            _check_dates(event)
    except (msgspec.DecodeError, ValueError, RecursionError, InputError):
        return None
    return events


def _check_names(events: Sequence[Event], records: Sequence[bytes]) -> None:
    """A sale that has its location and its time, as most do, needs no second look."""
    shapes = {
        (type(event), tuple(_decode_fields(record)))
        for event, record in zip(events, records, strict=True)
        if type(event) is not Sale or event.time is None or event.location is MAIN_LOCATION
    }
    for kind, given in shapes:
        if cause := near_miss(str(kind.__struct_config__.tag), kind.__struct_fields__, given):
            raise InputError(f"not a valid event: {cause}")


def _check_dates(event: Event) -> None:
    dates = [(field, getattr(event, field, None)) for field in _DATE_FIELDS]
    for field, text in (*dates, *(("lots", day) for day in getattr(event, "lots", ()))):
        if text is not None and not 1970 <= _parse_time(field, text).year < 2200:
            raise InputError(f"not a valid event: `{field}` is {text!r}, outside the years 1970 to 2199")


def _parse_time(field: str, text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"not a valid event: `{field}` is {text!r}, which is not an ISO 8601 time") from None
