"""What the blend knows of a series, and of each block of days ahead: numbers of about -2 to 2, free of its units."""

import math
from typing import Any

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, compiled
from restock.demand import candidates
from restock.demand.candidates import CROSTON, GROWN, LAST_YEAR, ON_SHELF, SPANS
from restock.demand.cohorts import AGES, RELATIVE, ROOT, SELLING, WEEKS, age_class
from restock.demand.cohorts import RATE as RATE_SUM
from restock.demand.factors import HINTS
from restock.demand.record import WEEKS_KEPT

_OF_LEVEL, _OF_WEEKS, _OF_SALES, _OF_YEARS, _OF_SHARD = 23, 12, 17, 11, 10
OF_SERIES = _OF_LEVEL + _OF_WEEKS + _OF_SALES + _OF_YEARS + _OF_SHARD + HINTS
OF_BLOCK = candidates.COUNT + 18

LIFT = candidates.COUNT + 9
"""The place of a block's lift among its traits."""
LARGEST = 4.0

SERIES_BLUR, BLOCK_BLUR = np.ones(OF_SERIES, np.float32), np.ones(OF_BLOCK, np.float32)
"""How much training blurs each trait. Those of the business, of which it meets few, get more; plain facts get less."""
SERIES_BLUR[-HINTS - _OF_SHARD : -HINTS] = 0.3, 0.7, 1.7, 1.3, 1, 1, 1.7, 1.7, 1.7, 1
BLOCK_BLUR[[candidates.COUNT, candidates.COUNT + 1, LIFT]] = 0.3

SCALES = 5
RATE, CUSHION, SPREAD, DOUBT, LUMP = range(SCALES)
"""A series' scales: the rate that its other rates are compared with, a rate too small to matter, the relative standard
deviation of its next week and of its level, and the variance over the mean if its sales came at random."""


@compiled
def _ratio(value: float, other: float, cushion: float) -> float:
    """A log ratio, stretched near zero: for a steady series a few percent is much."""
    log = math.log((value + cushion) / (other + cushion))
    return log / (0.25 + abs(log)) + log / 4


@compiled
def of_lifts(lift: Floats) -> Floats:
    """The trait at `LIFT`."""
    return np.array([min(max(_ratio(each, 1.0, 1e-3), -LARGEST), LARGEST) for each in lift])


@compiled
def of_series(
    summary: Table,
    shelf: Table,
    runs: Table,
    sold: Table,
    levels: Table,
    habits: Table,
    rates: Floats,
    compared: Floats,
    hints: Floats,
    fractional: Bools,
    vouched: Bools,
    opened: Ints,
    typical: Floats,
    comeback_share: float,
    locations: int,
    today: int,
    period_days: int,
) -> tuple[Table, Floats]:
    """By row, its traits and its scales. `vouched` rows began from a planner's prior."""
    traits, scales = np.zeros((len(habits), OF_SERIES), np.float32), np.zeros((len(habits), SCALES))
    for i in range(len(habits)):
        own, level, scale, x = habits[i], summary[i], scales[i], traits[i]
        noise = level.scatter / level.mass + 1e-9
        doubt = max(level.level_doubt + 2 * level.both_doubt + level.wave_doubt, 0.0)
        scale[RATE] = (level.now * (1 - 0.9 * shelf[i].off) + rates[i, 2] + rates[i, 3]) / 3
        scale[CUSHION] = 0.003 * own.size * period_days + 0.01 * scale[RATE] + 1e-9
        scale[SPREAD] = math.sqrt(noise * period_days / (7 * level.now) + doubt)
        scale[DOUBT], scale[LUMP] = math.sqrt(doubt + 1e-4), own.size_square / (own.size + 1e-9)

        _of_level(x, level, shelf[i], runs[i], rates[i], scale, noise, fractional[i], period_days)
        x = x[_OF_LEVEL:]
        _of_weeks(x, levels[i], scale)
        x = x[_OF_WEEKS:]
        _of_sales(x, own, scale, noise, vouched[i], today, period_days)
        x = x[_OF_SALES:]
        _of_years(x, sold[i], compared[i], scale)
        x = x[_OF_YEARS:]
        youth = 1 / (1 + own.sales / 8)
        x[0], x[1] = period_days > 1, fractional[i]
        x[2] = math.log(min(today - opened[i], 900) / 7 + 1) - 3.5
        x[3] = youth * math.log1p((own.first_day - opened[i]) / 7) / 2
        if typical[2] >= 3:
            x[4] = youth * (math.log(level.now) - typical[0]) / 2
            x[5] = youth * (math.log(own.size + 1e-9) - typical[1]) / 2
        x[6] = 3 * comeback_share - 1.5
        x[7] = min(math.log(locations), 2.3)
        x[8] = 0.0 if typical[2] < 3 else 4 * typical[3] - 1
        x[9] = youth * (typical[4] - 1) * (typical[2] >= 3)
        for k, hint in enumerate(hints[i]):
            x[_OF_SHARD + k] = 2 * hint
    return traits, scales


@compiled
def _of_level(
    x: Table, level: Any, shelf: Any, run: Any, rates: Floats, scale: Floats, noise: float, fractional: bool, days: int
) -> None:
    """What the filters, the shelf and the run of anomalies hold."""
    rate, cushion = scale[RATE], scale[CUSHION]
    for k in range(len(SPANS)):
        x[k] = _ratio(rates[k], rate, cushion)
    x[6], x[7] = _ratio(level.now, rate, cushion), _ratio(level.slow, level.now, cushion)
    x[8], x[9] = math.log(scale[SPREAD] + 0.01) + 1, math.log(scale[DOUBT]) + 1.2
    if not fractional:
        x[10], x[11] = min(math.log(rate * 7 / days + 0.03), 7.0) / 2 - 1, min(math.log(noise + 0.1), 5.0) / 1.5 - 0.7
    x[12], x[13] = math.log(level.drift / days + 1e-9) / 2 + 3.5, math.log(level.stir / days + 1e-9) / 2 + 2.3
    x[14], x[15] = 2 * shelf.off, 4 * shelf.off * (1 - shelf.off)
    x[16], x[17] = math.log1p(shelf.gap / 7) / 1.5, math.log1p(shelf.surprise) / 2
    x[18] = (math.log((shelf.spells + 0.5) / (shelf.days_on + 100)) + 5) / 2
    x[19], x[20] = run.side * min(run.anomalies, 4.0) / 2, run.side * min(run.periods, 6.0) / 3
    x[21], x[22] = _ratio(rates[7], rates[6], cushion), _ratio(rates[7] * rates[2], rates[6] * rates[0], cushion**2)


@compiled
def _of_weeks(x: Table, weeks: Table, scale: Floats) -> None:
    """How even the weeks of the last quarter and year were, and each of the last four."""
    rate, cushion = scale[RATE], scale[CUSHION]
    for ago in range(1, 5):
        x[7 + ago] = 0.0 if np.isnan(weeks[ago]) else _ratio(weeks[ago], rate, cushion + 0.1 * rate)
    count = empty = total = roots = steps = peak = 0.0
    last = np.nan
    for ago in range(1, 53):
        week = weeks[ago]
        if not np.isnan(week):
            root = math.sqrt(week)
            count, empty, total, roots = count + 1, empty + (week == 0), total + week, roots + root
            steps += 0.0 if np.isnan(last) else abs(root - last)
            peak, last = max(peak, week), root
        if count and (ago == 13 or ago == 52):
            at = 0 if ago == 13 else 4
            x[at] = 3 * empty / count
            x[at + 1] = _ratio(total / count, (roots / count) ** 2, cushion)
            x[at + 2] = math.log((steps + scale[SPREAD] * roots / count / 2 + 1e-9) / (roots + 1e-9) + 0.01) + 1.3
            x[at + 3] = _ratio(peak, rate, cushion) - 0.8


@compiled
def _of_sales(x: Table, own: Any, scale: Floats, noise: float, vouched: bool, today: int, period_days: int) -> None:
    """The series' age, and how its sales are spaced and sized."""
    age, gap = today - own.first_day, max(own.gap, period_days)
    x[0], x[1], x[2] = math.log(min(age, 900) / 7 + 0.3) / 1.5 - 2, 3 / (1 + age / 7), 3 / own.sales
    x[3], x[4] = math.log(gap / period_days) / 1.5, 2 * min(own.gap_scatter / gap, 1.5) - 0.7
    x[5] = math.log(max(today - own.last_day - own.unseen, period_days) / gap) / 2
    x[6] = 2 * _ratio(own.first_size, own.size, 1e-9) / (1 + own.sales / 8)
    x[7] = 2 * math.sqrt(max(scale[LUMP] / (own.size + 1e-9) - 1, 0.0)) - 1
    x[8] = math.log(scale[LUMP] / noise + 1e-3) / 1.5 - 0.5
    x[9] = _ratio(own.last_size, own.size, 1e-9)
    x[10], x[11] = own.error / 2, 2 * own.error_size
    x[12] = 2 / (1 + (today - own.shift_day) / 28)
    x[13] = (3 * vouched - math.log1p(own.offered / 7)) / (1 + own.sales / 16)
    x[14] = _ratio(own.quick, scale[RATE], scale[CUSHION] + 0.2 * scale[RATE])
    x[15], x[16] = 2 * own.lift, 3 * own.usual_lift


@compiled
def _mean(weeks: Table) -> float:
    total = count = 0.0
    for week in weeks:
        if not np.isnan(week):
            total, count = total + week, count + 1
    return total / count


@compiled
def _of_years(x: Table, sold: Table, compared: Floats, scale: Floats) -> None:
    """How well the year before foretold the last one, and whether the last one had a season."""
    cushion = scale[CUSHION]
    pairs = now = then = now_square = then_square = both = 0.0
    for ago in range(1, WEEKS_KEPT - 53, 2):
        a, b = math.sqrt(sold[ago] + sold[ago + 1]), math.sqrt(sold[ago + 52] + sold[ago + 53])
        if not np.isnan(a + b):
            pairs, now, then = pairs + 1, now + a, then + b
            now_square, then_square, both = now_square + a * a, then_square + b * b, both + a * b
    if pairs >= 3:
        scatter = max(now_square - now * now / pairs, 0.0) * max(then_square - then * then / pairs, 0.0)
        agreement = min((both - now * then / pairs) / (math.sqrt(scatter) + cushion), 1.0)
        x[0], x[8] = (
            2.5 * agreement * pairs / (pairs + 5),
            -1.4 * math.log(1.03 - max(agreement, 0.0)) * pairs / (pairs + 8),
        )
        x[1], x[2] = pairs / 16, _ratio(now_square, then_square, pairs * cushion)
    x[3], x[4] = (
        _ratio(compared[0, 0], compared[0, 1], 4 * cushion),
        _ratio(compared[1, 0], compared[1, 1], 13 * cushion),
    )
    pairs = total = square = lagged = 0.0
    for ago in range(1, 54):
        a, b = math.sqrt(sold[ago]), math.sqrt(sold[ago + 1])
        if not np.isnan(a + b):
            pairs, total, square, lagged = pairs + 1, total + (a + b) / 2, square + (a * a + b * b) / 2, lagged + a * b
    if pairs >= 4:
        x[5] = 2 * (lagged - total * total / pairs) / (square - total * total / pairs + cushion * 0.01)
        x[6] = _ratio(square / pairs, scale[RATE], cushion)
    for ago in (52, 51, 50):
        if not np.isnan(sold[ago]):
            x[7] = _ratio(sold[ago], sold[1] if not np.isnan(sold[1]) else scale[RATE], cushion)
            break
    if pairs >= 30:  # Whether a peak or a trough has a precedent: now and a year ago are on one side of the usual.
        lately, earlier, usual = _mean(sold[1:3]), _mean(sold[51:54]), (total / pairs) ** 2
        if not np.isnan(lately + earlier):
            x[9] = 2 * max(_ratio(min(lately, earlier), usual, cushion), 0.0)
            x[10] = 2 * max(_ratio(usual, max(lately, earlier), cushion + 0.1 * usual), 0.0)


@compiled
def of_blocks(
    ends: Ints,
    paths: Table,
    then: Table,
    habits: Table,
    scales: Floats,
    launches: Floats,
    variance: Floats,
    gone: Floats,
    factor: Floats,
    lift: Floats,
    today: int,
    period_days: int,
) -> tuple[Table, Table]:
    """By row and block: its traits, and the total of each candidate followed by that of the filters' variance.

    `ends` has the period at which each block ends. A block may be empty.
    """
    count = candidates.COUNT
    traits = np.zeros((len(habits), len(ends), OF_BLOCK), np.float32)
    totals = np.zeros((len(habits), len(ends), count + 1), np.float32)
    for i in range(len(habits)):
        own, rate, cushion = habits[i], scales[i, RATE], scales[i, CUSHION]
        age_now = min(age_class(max((today - own.first_day) // 7 - 1, 1)), AGES - 1)
        start, so_far, last_year, usual = 0, 0.0, 0.0, 0.0
        for block, end in enumerate(ends):
            x, total = traits[i, block], totals[i, block]
            exposure = lifted = known = last = older = both = 0.0
            for t in range(start, end):
                exposure, lifted = exposure + factor[i, t], lifted + lift[i, t]
                total[count] += variance[i, t]
                known += not np.isnan(then[i, t, 0])
                if not np.isnan(then[i, t, 0] + then[i, t, 1]):
                    last, older, both = last + then[i, t, 0], older + then[i, t, 1], both + 1
                for k in range(count):
                    total[k] += paths[i, k, t]
            length, middle = end - start, (start + end) * period_days / 2
            x[count] = math.log(min(middle, 160.0) + 1) - 3
            x[count + 1] = start == 0
            start = end
            if exposure <= 0:
                continue
            for k in range(count):
                x[k] = _ratio(total[k] / exposure, rate, cushion)
            so_far, last_year, usual = so_far + exposure, last_year + total[LAST_YEAR], usual + total[CROSTON]
            x = x[count + 2 :]
            x[0], x[1] = (
                _ratio(last_year / so_far, rate, cushion),
                math.log(usual / (own.size + 1e-9) + 0.03) / 2 - 0.5,
            )
            x[2], x[3] = 2 * known / length - 1, 2 * both / length - 1
            x[4] = 2 * abs(_ratio(last, older, cushion * length)) - 2 * both / length
            x[5] = _ratio(total[GROWN], total[LAST_YEAR], cushion * length)
            x[6], x[7] = _ratio(exposure, lifted, 1e-9), _ratio(lifted / length, 1.0, 1e-3)
            x[8] = math.log(total[count] / (total[ON_SHELF] ** 2 + 1e-18) + 1e-4) / 2 + 1
            x[9] = 2 * gone[i, end - 1]
            x[10] = today + middle - 365 < own.first_day
            age = age_class(int(today + middle - own.first_day) // 7)
            if age < AGES and launches[age, WEEKS] > 0.5:
                sums, now = launches[age], launches[age_now]
                trust = sums[WEEKS] / (sums[WEEKS] + 5) / (1 + own.sales / 40)
                x[11], x[12] = 2 * trust, trust * (4 * sums[SELLING] / sums[WEEKS] - 2)
                x[13] = trust * _ratio(sums[RELATIVE] / sums[WEEKS], now[RELATIVE] / (now[WEEKS] + 1e-9), 0.05)
                x[14] = trust * (_ratio(sums[RATE_SUM] * sums[WEEKS], sums[ROOT] ** 2, 1e-9) * 2 - 2)
                x[15] = trust * (math.log(sums[RELATIVE] / sums[WEEKS] + 0.03) + 1)
    return traits, totals
