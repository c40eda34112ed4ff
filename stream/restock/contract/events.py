"""Every event that the engine accepts."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from restock.contract.fields import MAX_QUANTITY, Money, Quantity, Signed, Text, Time, about
from restock.contract.terms import PriceBreaks, Terms, price_tiers

MAIN_LOCATION = "main"
MAX_SERIES = 1_000_000
MAX_LOTS = 1000
MAX_COMPONENTS = 200
MAX_UPLIFT = 1000
MAX_PLANNED_DAYS = 1100


Promo = Annotated[float, Meta(ge=0, le=1)] | bool
PageAction = Annotated[Text, Meta(description="Set by the page, which is then told whether the event took effect.")]
AsOf = Annotated[
    int, Meta(ge=0, description="The revision that the page showed. Reject it if the series has been ordered since.")
]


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
    """Units sold. They are demand, and leave the stock."""

    id: Text
    quantity: Annotated[Quantity, about("Units. It may be 0, to report only a price or an empty shelf.")]
    price: Annotated[Money | None, about("Of one unit.")] = None
    promo: Annotated[Promo | None, about("Whether it was on promotion, or for what share of the period.")] = None
    in_stock: Annotated[bool, about("False if the shelf was empty for some or all of the period.")] = True


class Return(_Trade, tag="return", kw_only=True, frozen=True):
    """Units brought back. They come off the period's demand, down to zero."""

    id: Text
    quantity: Annotated[Quantity, about("Units.")]
    restocked: Annotated[bool, about("False if they cannot be sold again.")] = True


class Count(_SeriesEvent, tag="count", kw_only=True, frozen=True):
    """Sets the stock. It includes every event up to and at its time."""

    id: Text | None = None
    on_hand: Annotated[Signed, about("Units. Below zero, they are owed to customers or the books are wrong.")]
    reserved: Annotated[Quantity | None, about("The part of `on_hand` that is already promised.")] = None
    expires: Annotated[Time | None, about("Makes it the count of one lot, with this last day of sale.")] = None
    lots: Annotated[
        dict[Time, Quantity], Meta(max_length=MAX_LOTS), about("Parts of `on_hand`, by their last day of sale.")
    ] = {}

    def __post_init__(self) -> None:
        if self.lots and (self.expires is not None or round(sum(self.lots.values()) - self.on_hand, 6) > 0):
            raise ValueError("`lots` is in place of `expires`, and must not come to more than `on_hand`")


class Adjustment(_SeriesEvent, tag="adjustment", kw_only=True, frozen=True):
    """A signed change of stock that is never demand, such as waste or theft."""

    id: Text
    quantity: Annotated[Signed, about("Units added to the stock. Negative for a loss.")]


class Order(_SeriesEvent, tag="order", kw_only=True, frozen=True):
    """A purchase order line. A later one with the same `order_id` replaces it, and a quantity of 0 cancels it.

    With `placed_earlier`, goods that came by its `time` count towards it only if their receipt names it.
    """

    id: Text | None = None
    order_id: Annotated[Text, about("The purchase order's number, which its lines share.")]
    quantity: Annotated[Quantity, about("All that is to be delivered, with what has been received already.")]
    due: Annotated[Time | None, about("By default, the lead time after it was placed.")] = None
    unit_cost: Annotated[Money | None, about("As agreed for this order. By default, the item's.")] = None
    short_closed: Annotated[Quantity, about("Units that were ordered beyond `quantity`, and will never come.")] = 0.0
    trigger_id: Annotated[Text | None, about("The trigger that it answers.")] = None
    placed_earlier: Annotated[
        bool, about("It is an older order that is still open at `time`. It teaches no lead time.")
    ] = False


class Receipt(_SeriesEvent, tag="receipt", kw_only=True, frozen=True):
    """Units delivered by a supplier. Lines of one delivery note share an `id`, and differ in `lot` or `expires`."""

    id: Text
    quantity: Annotated[Quantity, about("Units.")]
    order_id: Annotated[Text | None, about("The order or transfer that it is for. By default, the soonest due.")] = None
    received_before: Annotated[
        Quantity | None, about("Reject it if more than this has been received of the order.")
    ] = None
    lot: Annotated[Text | None, about("The supplier's lot number.")] = None
    expires: Annotated[Time | None, about("The last day on which it may be sold.")] = None


class Transfer(_SeriesEvent, tag="transfer", kw_only=True, frozen=True):
    """Stock leaves `source` for `location`. A `receipt` ends it, with this `id` as its `order_id`.

    With `shipped: false` it is only approved: the units are set aside at the source until the same `id` is shipped.
    """

    id: Text
    source: Annotated[Text, about("The location that it leaves.")]
    quantity: Annotated[Quantity, about("Units.")]
    due: Annotated[Time | None, about("By default, the lead time after it was sent.")] = None
    shipped: Annotated[bool, about("False while it is only approved.")] = True
    as_of: AsOf | None = None

    def __post_init__(self) -> None:
        if self.source == self.location:
            raise ValueError("`source` and `location` must differ")


class Confirm(_SeriesEvent, tag="confirm", kw_only=True, frozen=True):
    """Says whether an order that a count made "probably arrived" really has."""

    id: Text | None = None
    order_id: Annotated[Text, about("The order.")]
    arrived: Annotated[bool, about("True books the receipt. False opens the order again.")] = True


class Delivery(_SeriesEvent, tag="delivery", kw_only=True, frozen=True):
    """When a past order was placed and when it came. It teaches the lead time, and moves no stock."""

    id: Text
    ordered: Annotated[Time, about("When it was placed.")]
    received: Annotated[Time, about("When it came.")]


class Dismiss(_SeriesEvent, tag="dismiss", kw_only=True, frozen=True):
    """Closes a trigger, or with none named all, and takes the item off the order list for a time."""

    id: Text | None = None
    trigger_id: Annotated[Text | None, about("By default, all the series' open triggers.")] = None
    until: Annotated[Time | None, about("By default, one review period from now.")] = None
    as_of: AsOf | None = None


class Approve(_SeriesEvent, tag="approve", kw_only=True, frozen=True):
    """A planner places an order, which is announced on `restock.orders`.

    It is rejected unless each of `trigger_ids` is still open. With `as_of`, it answers every trigger that is open.
    """

    id: Text
    quantity: Annotated[float, Meta(gt=0, le=MAX_QUANTITY), about("Units to order.")]
    trigger_ids: Annotated[tuple[Text, ...], Meta(max_length=1000), about("The triggers that it answers.")] = ()
    order_id: Annotated[Text | None, about("The purchase order that it is a line of. By default, `id`.")] = None
    as_of: AsOf | None = None


class Review(_SeriesEvent, tag="review", kw_only=True, frozen=True):
    """A planner's verdict on an unusual period. It has nothing to do with the review period.

    Once the period is sealed, only `one_off` is accepted, and it leaves out the whole week.
    """

    id: Text | None = None
    date: Annotated[Time, about("A day in the period.")]
    verdict: Annotated[
        Literal["one_off", "new_normal"],
        about("`one_off` learns nothing from it. `new_normal` takes it as the new level."),
    ]


class Item(Terms, tag_field="type", tag="item", kw_only=True, frozen=True):
    """Settings of an SKU: at one location or, with none given, at all. For each field the latest time wins."""

    time: Time | None = None
    location: Annotated[Text | None, about("By default, every location that has no value of its own.")] = None
    sku: Text
    id: Text | None = None
    page_action: PageAction | None = None
    everywhere: Annotated[bool, about("With no `location`: also replace the locations' own values.")] = False
    expected_daily_demand: Annotated[Quantity | None, about("A first estimate for a new item.")] = None
    price: Annotated[Money | None, about("What one unit sells for. It ranks the order list.")] = None
    supplier: Annotated[Text | None, about("Orders are grouped, and lead times learned, by supplier.")] = None
    supplier_sku: Annotated[Text | None, about("The supplier's own code, for purchase orders.")] = None
    source: Annotated[Text | None, about("The location that supplies it, in place of a supplier.")] = None
    price_breaks: Annotated[PriceBreaks | None, about("Lower unit costs for larger orders.")] = None
    category: Annotated[Text | None, about("Items of one category share what is learned of their seasons.")] = None
    name: Annotated[Text | None, about("What to call it in lists and on purchase orders.")] = None
    active: Annotated[bool | None, about("False for a discontinued item, which is never ordered.")] = None
    replaces: Annotated[
        Text | None, about("The SKU whose demand it inherits. That one is used up, and no longer bought.")
    ] = None
    clear: Annotated[tuple[Text, ...], Meta(max_length=50), about("Settings to put back to their defaults.")] = ()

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


_NOT_SETTINGS = ("time", "location", "sku", "id", "page_action", "everywhere", "clear")
ITEM_SETTINGS = tuple(name for name in Item.__struct_fields__ if name not in _NOT_SETTINGS)


class Recipe(_Answerable, tag="recipe", kw_only=True, frozen=True):
    """One unit of `sku` uses so much of each component, at every location. With no components, it is no longer made."""

    sku: Text
    id: Text | None = None
    components: Annotated[
        dict[Text, Annotated[float, Meta(gt=0, le=MAX_QUANTITY)]],
        Meta(max_length=MAX_COMPONENTS),
        about("How much of each, by SKU."),
    ]
    start: Annotated[Time | None, about("From when it holds. By default, its `time`.")] = None

    @property
    def location(self) -> None:
        return None


class Plan(_Answerable, tag="plan", kw_only=True, frozen=True):
    """What is known ahead of an item's demand. Where plans overlap, the later one stands."""

    location: Annotated[Text | None, about("By default, all.")] = None
    sku: Text
    id: Text | None = None
    start: Annotated[Time, about("Its first day.")]
    end: Annotated[Time, about("Its last day.")]
    price: Annotated[Money | None, about("Of one unit.")] = None
    promo: Annotated[Promo | None, about("Whether it is on promotion, or for what share of the time.")] = None
    uplift: Annotated[
        Annotated[float, Meta(ge=0, le=MAX_UPLIFT)] | None, about("Multiplies the forecast: 1.5 is 50% more.")
    ] = None
    daily_demand: Annotated[Quantity | None, about("The planner's own forecast for those days. 0 ends a season.")] = (
        None
    )


class Closure(_Answerable, tag="closure", kw_only=True, frozen=True):
    """Days on which a location is closed. Their demand is zero, and nothing is learned from them."""

    location: Annotated[Text | None, about("By default, all.")] = None
    id: Text | None = None
    start: Annotated[Time, about("The first day closed.")]
    end: Annotated[Time, about("The last day closed.")]


class Void(_Answerable, tag="void", kw_only=True, frozen=True):
    """Takes back the event of the type `of` that has this `id`, `location` and `sku`.

    An order may be named by its `order_id`. A plan or a closure that has no id is named by its `start`.
    """

    of: Annotated[
        Literal[
            "sale",
            "return",
            "count",
            "adjustment",
            "order",
            "receipt",
            "confirm",
            "delivery",
            "dismiss",
            "approve",
            "review",
            "item",
            "plan",
            "closure",
            "transfer",
            "recipe",
        ],
        about("The type of the event to take back."),
    ]
    id: Annotated[Text | None, about("Of that event.")] = None
    location: Annotated[Text | None, about("Of that event.")] = None
    sku: Annotated[Text | None, about("Of that event. A closure has none.")] = None
    start: Annotated[Time | None, about("Of a plan or a closure that has no `id`.")] = None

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
    start: Annotated[Time, about("Its first day.")]
    end: Annotated[Time, about("Its last day.")]
    cut_at: Annotated[Time | None, about("The time of the last sale, if the last day is not all there.")] = None


class Traded(_Event, tag="traded", kw_only=True, frozen=True):
    """Tells every shard that a location sold something on the day of `time`."""

    location: Text


class Relearn(_Event, tag="relearn", kw_only=True, frozen=True):
    """Tells a shard to learn now from the events that came out of order."""

    before: Annotated[
        Annotated[int, Meta(ge=0, le=2**62)] | None,
        about("Also learn from the events that were set aside before this offset."),
    ] = None


class PlannedDays(Struct, frozen=True, gc=False):
    """Days on which the same is planned. `replaced` is the share of the forecast that `daily_demand` stands in for."""

    first: Annotated[int, Meta(ge=0, le=MAX_PLANNED_DAYS)]
    last: Annotated[int, Meta(ge=0, le=MAX_PLANNED_DAYS)]
    uplift: Annotated[float, Meta(ge=0, le=MAX_UPLIFT)]
    promo: Annotated[float, Meta(ge=0, le=1)]
    replaced: Annotated[float, Meta(ge=0, le=1)]
    daily_demand: Quantity


class PlannedUse(_Event, tag="planned_use", kw_only=True, frozen=True):
    """Tells a component's shard all that is planned for one of its parents, in place of what it was told before."""

    location: Text
    sku: Text
    parent: Annotated[Text, about("The SKU whose recipe uses it.")]
    quantity: Annotated[Quantity, about("How much one unit of the parent uses.")]
    level: Annotated[int, Meta(ge=1, le=100), about("How many recipes the plans have come through.")]
    start: Annotated[Time, about("The first day of the open period.")]
    sold: Annotated[tuple[Quantity, ...], Meta(max_length=100), about("The parent's sales in the periods before.")]
    days: Annotated[
        tuple[PlannedDays, ...], Meta(max_length=MAX_PLANNED_DAYS), about("Its plans, with days counted from `start`.")
    ]


Signal = Tick | Export | Traded | Relearn | PlannedUse
"""What restock itself writes to the log. They have no id."""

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
    """The SKU that decides an event's shard. None if it is for every shard: it has no SKU, or is about a recipe."""
    if type(event) is Sale:  # Most are, and an `isinstance` that fails is slow.
        return event.sku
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
