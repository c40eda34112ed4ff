"""What is known ahead: planned prices, promotions and uplifts, and closures."""

from datetime import date

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Ints
from restock.demand.inputs import Conditions
from restock.engine.series import Series


class Span(Struct, array_like=True, gc=False):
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
        self.spans: dict[str | None, list[Span]] = {}
        """By SKU, in time order, so that a later plan is laid over an earlier one."""

    def add(self, span: Span) -> None:
        spans = self.spans.setdefault(span.sku, [])
        spans.append(span)
        if len(spans) > 1 and span.time < spans[-2].time:
            spans.sort(key=lambda span: span.time)

    def remove(self, span: Span) -> None:
        self.spans[span.sku].remove(span)

    def forget(self, before: date) -> None:
        kept = {sku: [span for span in spans if span.last >= before.toordinal()] for sku, spans in self.spans.items()}
        self.spans = {sku: spans for sku, spans in kept.items() if spans}

    def conditions(self, rows: Ints, start: date, periods: int) -> Conditions:
        """For rows in rising order. A plan for some days of a week counts for that share of it."""
        shape = (len(rows), periods)
        known = Conditions(np.full(shape, np.nan), np.zeros(shape), np.ones(shape), np.ones(shape))
        if not self.spans:
            return known
        days = periods * self._period_days
        first = start.toordinal()
        skus = {None, *(self._series.keys[row][1] for row in rows.tolist())} if len(rows) < 100 else self.spans
        for sku in skus:
            spans = [span for span in self.spans.get(sku, ()) if span.last >= first and span.first < first + days]
            if spans:
                self._lay(spans, rows, first, known)
        return known

    def _lay(self, spans: list[Span], rows: Ints, first: int, known: Conditions) -> None:
        """Write one SKU's plans, or the closures, into `known`."""
        periods = known.open.shape[1]
        everywhere = [span for span in spans if span.location is None]
        by_location: dict[str | None, list[Span]] = {None: []} if everywhere else {}
        for span in spans:
            if span.location is not None:
                by_location.setdefault(span.location, []).append(span)
        for location, own in by_location.items():
            affected = self._series.select(location, spans[0].sku)
            places = np.minimum(np.searchsorted(rows, affected), len(rows) - 1)
            places = places[rows[places] == affected]
            if not len(places):
                continue
            price, promo, uplift, is_open = np.tile([[np.nan], [0.0], [1.0], [1.0]], periods * self._period_days)
            for span in (*everywhere, *own):
                days = slice(max(span.first - first, 0), span.last - first + 1)
                is_open[days] = span.sku is not None
                for by_day, value in ((price, span.price), (promo, span.promo), (uplift, span.uplift)):
                    if value is not None:
                        by_day[days] = value
            if spans[0].sku is None:
                known.open[places] = is_open.reshape(periods, -1).mean(1)
            else:
                known.price[places] = np.fmin.reduce(price.reshape(periods, -1), 1)
                known.promo[places] = promo.reshape(periods, -1).mean(1)
                known.uplift[places] = uplift.reshape(periods, -1).mean(1)
