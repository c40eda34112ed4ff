"""Gathers, from every filter, what the blend is told."""

from datetime import date
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table
from restock.demand import candidates, hedge, record, shelf, standing, traits
from restock.demand.blend import Evidence, block_ends
from restock.demand.count_level import CountLevel
from restock.demand.days import periods_from
from restock.demand.filters import Filters
from restock.demand.inputs import Catalog, Conditions
from restock.demand.parameters import ODD_DAYS


class Gathered(NamedTuple):
    evidence: Evidence
    extract: record.Extract
    last_year: Table
    """By row and period: the rate of sale about the same days of earlier years, or NaN."""
    agreement: Floats
    """By row: see `standing.agreement`."""
    held: Floats
    """By row: see `candidates.hold_to_season`."""
    own: tuple[Floats, Floats, Floats, Floats]
    """The filters' own forecast, as `hedge.of_filters` takes it."""
    own_share: Floats


def gather(
    filters: Filters,
    day: date,
    catalog: Catalog,
    rows: Ints,
    periods: int,
    conditions: Conditions | None = None,
    sold_out: Bools | None = None,
) -> Gathered:
    """For rows that have sold, over `periods` that make whole blocks. With no `conditions`, at usual prices.

    The `sold_out` rows are read as they were at their last sale.
    """
    assert isinstance(filters.levels, CountLevel)
    step, cohorts = filters.period_days, filters.cohorts
    days, clock, ends = periods_from(day, step, periods), (day.toordinal(), step), block_ends(periods, step)
    drivers = filters.drivers(days, catalog, rows, conditions)
    path = filters.levels.ahead(rows, filters.start(day, catalog, rows, rows[:0]), drivers, catalog.fractional[rows])
    sold, levels, habits = extract = filters.record.extract(rows, day)
    summary, presence = filters.levels.summary[rows], filters.shelf.state[rows]
    if sold_out is not None and len(places := np.flatnonzero(sold_out)):
        record.forgive(extract, places, day)
        shelf.forgive(presence, places)
    on, gone = filters.shelf.ahead(presence, np.arange(len(rows)), periods)

    countries, location = tuple(dict.fromkeys(catalog.countries)), catalog.location[rows]
    country = np.array([countries.index(each) for each in catalog.countries])[location]
    feasts, opened = candidates.feast_table(countries, day.year, day.year + 2), cohorts.opened[location]
    rates = candidates.mean_rates(sold, levels, filters.levels.level[rows], candidates.week_so_far(day))
    then, compared = candidates.earlier_years(sold, habits, opened, country, feasts, clock[0], periods, step)
    factors = drivers.factor, drivers.lift * conditions.open if conditions else drivers.lift
    groups = *filters.factors.untrusted_seasons(days, catalog, rows), filters.factors.skus.lately(catalog.sku[rows])
    past, agreement = (habits, rates, then, compared, cohorts.launches, opened), standing.agreement(extract)
    paths, plain = candidates.paths(*past, path.mean, on, *factors, *groups, *clock)
    held = candidates.hold_to_season(paths, sold, then, compared, agreement, plain)

    own = summary, presence, filters.runs.state[rows], sold, levels, habits, rates, compared
    kind = filters.factors.hints(catalog, rows), catalog.fractional[rows], catalog.vouched(rows), opened
    business = cohorts.typical, cohorts.comeback_share, int(np.count_nonzero(cohorts.opened))
    series, scales = traits.of_series(*own, *kind, *business, *clock)
    ahead = path.variance, gone, *factors
    blocks, totals = traits.of_blocks(ends, paths, then, habits, scales, cohorts.launches, *ahead, *clock)
    series, blocks = (np.clip(each, -traits.LARGEST, traits.LARGEST, out=each) for each in (series, blocks))
    evidence = Evidence(ends, series, scales, blocks, totals, paths, path.variance)
    odd = day.toordinal() - habits["odd_day"] <= ODD_DAYS
    share = hedge.filters_share(habits, presence["gap"], held, odd, periods, step)
    return Gathered(evidence, extract, then[:, :, 2], agreement, held, (path.mean, path.added, on, gone), share)
