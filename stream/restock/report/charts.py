"""Charts as HTML and SVG, styled by the page. Labels are HTML, so they keep their size on a narrow screen.

In every layer, NaN is a gap. A layer with an empty label is not in the legend.
"""

import math
from collections.abc import Sequence
from datetime import date
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from markupsafe import Markup

from restock.contract.arrays import Floats
from restock.report.page import number, render

Tone = Literal["main", "second", "third", "muted", "alert"]
_WIDTH, _HEIGHT = 1000, 200


class Band(NamedTuple):
    label: str
    low: Floats
    high: Floats
    tone: Tone = "main"


class ChartLine(NamedTuple):
    label: str
    values: Floats
    tone: Tone = "main"
    dashed: bool = False


class Bars(NamedTuple):
    label: str
    values: Floats
    tone: Tone = "muted"


class Shade(NamedTuple):
    """Shading over the chart's full height, wherever `values` is true."""

    label: str
    values: Floats
    tone: Tone = "third"


Layer = Band | ChartLine | Bars | Shade


def time_chart(title: str, dates: Sequence[date], layers: Sequence[Layer], top: float | None = None) -> Markup:
    """Layers over evenly spaced dates, the first at the back. Values over `top` run off the chart."""
    highs = [layer.high if isinstance(layer, Band) else layer.values for layer in layers]
    scaled = [high for high, layer in zip(highs, layers, strict=True) if not isinstance(layer, Shade)]
    top = _round_up(top or max(float(np.nanmax(high, initial=0)) for high in scaled))
    edges = np.linspace(0, _WIDTH, len(dates) + 1)
    shapes = [
        {"label": layer.label, "style": _style(layer), "path": path}
        for layer in layers
        if (path := _path(layer, edges, top))
    ]
    ticks = sorted({round(share * (len(dates) - 1)) for share in (0, 1 / 3, 2 / 3, 1)}) if dates else []
    form = "%b %Y" if dates and (dates[-1] - dates[0]).days > 300 else "%d %b"
    if 1 < len(dates) <= 6 and all(each.day == 1 for each in dates):
        ticks, form = list(range(len(dates))), "%b"
    return render(
        "time_chart.html",
        title=title,
        shapes=shapes,
        levels=[number(top), number(top / 2), "0"],
        ticks=[(round(100 * (tick + 0.5) / len(dates), 1), f"{dates[tick]:{form}}".lstrip("0")) for tick in ticks],
    )


def bar_chart(bars: Sequence[tuple[str, float, str]], tones: Sequence[Tone] = ()) -> Markup:
    """Horizontal bars, each a label, a value of zero or more, and that value as it should be shown."""
    longest = max((value for _, value, _ in bars), default=0) or 1
    rows = [
        (label, round(100 * value / longest, 1), shown, tones[n] if tones else "main")
        for n, (label, value, shown) in enumerate(bars)
    ]
    return render("bar_chart.html", rows=rows)


def _round_up(value: float) -> float:
    """Round up for the top of an axis, to a number whose half is round too."""
    if value <= 0:
        return 2.0
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if step * power >= value * (1 - 1e-9))


def _style(layer: Layer) -> str:
    if isinstance(layer, ChartLine):
        return f"line {layer.tone}{' dashed' * layer.dashed}"
    return f"{type(layer).__name__.lower()} {layer.tone}"


def _path(layer: Layer, edges: Floats, top: float) -> str:
    def heights(values: Floats) -> list[int]:
        return [round(_HEIGHT * (1 - value / top)) for value in np.clip(np.nan_to_num(values), 0, top).tolist()]

    x, middles = edges.round(1).tolist(), ((edges[:-1] + edges[1:]) / 2).round(1).tolist()
    if isinstance(layer, Band):
        low, high = heights(layer.low), heights(layer.high)
        return "".join(
            f"M{x[run[0]]:g} {low[run[0]]}"
            + "".join(f"V{high[n]}H{x[n + 1]:g}" for n in run)
            + "".join(f"V{low[n]}H{x[n]:g}" for n in reversed(run))
            + "Z"
            for run in _runs(~np.isnan(layer.high))
        )
    if isinstance(layer, Shade):
        return "".join(
            f"M{x[run[0]]:g} 0H{x[run[-1] + 1]:g}V{_HEIGHT}H{x[run[0]]:g}Z" for run in _runs(layer.values > 0)
        )
    y = heights(layer.values)
    if isinstance(layer, ChartLine):
        runs = _runs(~np.isnan(layer.values))
        return "".join("M" + "L".join(f"{middles[n]:g} {y[n]}" for n in run) + "h0" for run in runs)
    width = round(0.62 * (edges[-1] / max(len(middles), 1)), 1)
    return "".join(
        f"M{middles[n] - width / 2:.1f} {_HEIGHT}V{min(y[n], _HEIGHT - 2)}h{width:g}V{_HEIGHT}Z"
        for n in np.flatnonzero(layer.values >= 0)
    )


def _runs(present: np.ndarray) -> list[list[int]]:
    return [list(run) for shown, run in groupby(range(len(present)), lambda n: present[n]) if shown]
