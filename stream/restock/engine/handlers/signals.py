"""What restock tells its own shards: what an export covers, where there was trade, and when to relearn."""

from restock.contract.decisions import Anomaly
from restock.contract.events import Export, Relearn, Traded
from restock.engine.calendar import DAY, WRONG_CLOCK
from restock.engine.facts import Refused
from restock.engine.handlers.plans import day_of
from restock.engine.state import State


def export(state: State, event: Export, line: int) -> None:
    first, last = (day_of(state, text, event.location) for text in (event.start, event.end))
    if not 0 <= last - first <= 3 * WRONG_CLOCK // DAY:
        raise Refused("`end` is before `start`, or a lifetime after it")
    news, state.late.exporting = state.feeds.note_export(event, first, last), True
    if news is not None and event.location in state.series.locations:
        _changed(state, event, news, line)


def traded(state: State, event: Traded, time: int, line: int) -> None:
    day = state.calendar.day_at(time, event.location)
    if state.feeds.note_trade(event, day, state.learner.window.open):
        _changed(state, event, day, line)


def _changed(state: State, event: Export | Traded, day: int, line: int) -> None:
    """Arrange to learn again a location's closed periods from `day` on, since more is now known of its trade."""
    window, first_day = state.learner.window, state.calendar.first_day
    if day < first_day(window.first).toordinal() and state.late.can_wait:
        state.late.set_aside(event, event.location, None, line)
    elif day < first_day(window.open).toordinal() and state.late.can_wait:
        state.late.hold(event.location, None)


def relearn(state: State, event: Relearn) -> list[Anomaly] | None:
    """Update the beliefs for events that came out of order, and return the anomalies found.

    None if nothing was done.

    While events are set aside, only the runner's own `relearn`, which has `before`, does anything.
    """
    late = state.late
    late.exporting, late.urgent = False, bool(late.lines) and event.before is None
    if late.urgent or not late.pending:
        return None
    anomalies = state.learner.revise() if late.held else []
    late.release()
    state.targets.reconsider(state.all_rows())
    return anomalies
