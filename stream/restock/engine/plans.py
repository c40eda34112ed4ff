"""What is known ahead: planned prices, promotions and uplifts, and closures."""

from collections.abc import Iterator
from datetime import date

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Floats, Ints
from restock.demand.inputs import Conditions, Stated
from restock.engine.series import Series

_FURTHEST_DAYS = 1100
"""A planned demand further ahead than this does not yet bring a faded item back."""


class DatedPlan(Struct, array_like=True, gc=False):
    """A plan or, with no SKU, a closure. Its days are ordinals, both included."""

    time: int
    location: str | None
    sku: str | None
    first: int
    last: int
    price: float | None = None
    promo: float | None = None
    uplift: float | None = None
    daily_demand: float | None = None
    id: str | None = None


class Plans:
    def __init__(self, series: Series, period_days: int) -> None:
        self._series, self._period_days = series, period_days
        self.spans: dict[str | None, list[DatedPlan]] = {}
        """By SKU, in time order, so that a later plan is laid over an earlier one."""

    def add(self, span: DatedPlan) -> None:
        spans = self.spans.setdefault(span.sku, [])
        spans.append(span)
        if len(spans) > 1 and span.time < spans[-2].time:
            spans.sort(key=lambda span: span.time)

    def remove(self, span: DatedPlan) -> None:
        self.spans[span.sku].remove(span)

    def forget(self, before: date) -> None:
        kept = {sku: [span for span in spans if span.last >= before.toordinal()] for sku, spans in self.spans.items()}
        self.spans = {sku: spans for sku, spans in kept.items() if spans}

    def conditions(self, rows: Ints, start: date, periods: int) -> Conditions:
        """The planned price, promotion, uplift and share of days open, each as rows by `periods` from `start`.

        Rows are in rising order. A plan for some days of a week counts for that share of it.
        """
        shape, first = (len(rows), periods), start.toordinal()
        known = Conditions(np.full(shape, np.nan), np.zeros(shape), np.ones(shape), np.ones(shape))
        for places, spans in self._bearing_on(rows, first, first + periods * self._period_days):
            if spans[0].sku is None:
                is_open = np.ones(periods * self._period_days)
                for span in spans:
                    is_open[_days(span, first)] = 0
                known.open[places] = is_open.reshape(periods, -1).mean(1)
            else:
                known.price[places] = np.fmin.reduce(self._by_day(spans, "price", np.nan, first, periods), 1)
                known.promo[places] = self._by_day(spans, "promo", 0.0, first, periods).mean(1)
                known.uplift[places] = self._by_day(spans, "uplift", 1.0, first, periods).mean(1)
        return known

    def stated(self, rows: Ints, start: date, is_open: Floats) -> Stated | None:
        """The planner's own forecasts for rows in rising order, if any. `is_open` is by row and period."""
        stated, first, periods = None, start.toordinal(), is_open.shape[1]
        for places, spans in self._bearing_on(rows, first, date.max.toordinal(), "daily_demand"):
            stated = stated or Stated(np.zeros(is_open.shape), np.zeros(is_open.shape), np.zeros(len(rows), np.bool_))
            reach = min(max(span.last for span in spans) - first, _FURTHEST_DAYS) // self._period_days + 1
            demand = self._by_day(spans, "daily_demand", np.nan, first, max(periods, reach))
            stated.demand[places] = np.nansum(demand[:periods], 1) * is_open[places]
            stated.share[places] = np.isfinite(demand[:periods]).mean(1)
            stated.expects_sales[places] = (demand[:reach] > 0).any()
        return stated

    def _bearing_on(
        self, rows: Ints, first: int, end: int, field: str = "time"
    ) -> Iterator[tuple[Ints, list[DatedPlan]]]:
        """Yield indexes into `rows`, with their plans that give `field` on some day from `first` to before `end`."""
        if not self.spans or not len(rows):
            return
        skus = {None, *(self._series.keys[row][1] for row in rows.tolist())} if len(rows) < 100 else self.spans
        for sku in skus:
            by_location: dict[str | None, list[DatedPlan]] = {None: []}
            for span in self.spans.get(sku, ()):
                if span.last >= first and span.first < end and getattr(span, field) is not None:
                    by_location.setdefault(span.location, []).append(span)
            for location, own in by_location.items():
                if own:
                    affected = self._series.select(location, sku)
                    places = np.minimum(np.searchsorted(rows, affected), len(rows) - 1)
                    if len(places := places[rows[places] == affected]):
                        yield places, own if location is None else by_location[None] + own

    def _by_day(self, spans: list[DatedPlan], field: str, blank: float, first: int, periods: int) -> Floats:
        """A field of the plans, by period and day of the period."""
        values = np.full(periods * self._period_days, blank)
        for span in spans:
            if (value := getattr(span, field)) is not None:
                values[_days(span, first)] = value
        return values.reshape(periods, -1)


def _days(span: DatedPlan, first: int) -> slice:
    return slice(max(span.first - first, 0), span.last - first + 1)
