"""Whether the shard takes an event in at all, by its date and the room left, and when it then takes effect."""

from restock.contract.events import (
    MAX_SERIES,
    Adjustment,
    Approve,
    Confirm,
    Count,
    Dismiss,
    Event,
    Order,
    Plan,
    PlannedUse,
    Receipt,
    Return,
    Sale,
    Traded,
    Transfer,
)
from restock.engine.calendar import DAY, SEAL_DAYS, SKEW, SUPPLY_WINDOW_DAYS, WRONG_CLOCK, WRONG_CLOCK_YEARS
from restock.engine.facts import Refused, TooLate
from restock.engine.handlers.moment import Moment
from restock.engine.state import State

_MOVEMENTS = (Sale, Return, Count)
_OF_SUPPLY = (Transfer, Order, Receipt, Adjustment, Dismiss, Approve, Confirm)


def admit(state: State, event: Event, arrival: int, clock: int) -> Moment:
    """Raise `Refused` or `TooLate` if the event is not accepted."""
    kind, location = type(event), getattr(event, "location", None)
    time = arrival if event.time is None else state.calendar.instant(event.time, location)
    if time > arrival + DAY:
        raise Refused("dated more than a day after it arrived")
    if time < arrival - WRONG_CLOCK and kind in (*_MOVEMENTS, *_OF_SUPPLY, Traded):
        raise Refused(f"late: dated over {WRONG_CLOCK_YEARS} years before it arrived, so check the till's clock")
    time = arrival if time > arrival + SKEW else time
    if kind in _MOVEMENTS and time < state.learner.window.starts.item(state.calendar.zone_number(location), 0):
        raise TooLate(f"late: its period was sealed {SEAL_DAYS} days after it ended")
    if kind in _OF_SUPPLY and time < clock - SUPPLY_WINDOW_DAYS * DAY:
        refusal = TooLate if kind in (Order, Receipt, Adjustment) else Refused
        raise refusal(f"late: dated more than {SUPPLY_WINDOW_DAYS} days ago")
    if len(state.series.rows) >= MAX_SERIES and kind not in (Plan, PlannedUse):
        key = location, getattr(event, "sku", None)
        if None not in key and key not in state.series.rows:
            raise Refused(f"a new series, and this shard is at its limit of {MAX_SERIES:,}")
    return Moment(time, clock)
