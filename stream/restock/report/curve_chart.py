"""A chart of one quantity against a percentage, for trade-offs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from restock.report.charts import Tone
from restock.report.page import number, render


class Curve(NamedTuple):
    label: str
    points: Sequence[tuple[float, float]]
    """Each a share between 0 and 1, for across, and a value, for up."""
    tone: Tone


def curve_chart(title: str, curves: Sequence[Curve]) -> Markup:
    shares, values = zip(*(point for curve in curves for point in curve.points), strict=True)
    left, top = min(math.floor(100 * min(shares)), 99) / 100, 1.05 * max(values) or 1
    shapes = []
    for curve in curves:
        places = [f"{1000 * (x - left) / (1 - left):.0f} {200 * (1 - y / top):.0f}" for x, y in curve.points]
        marks = "".join(f"M{place}m0 -4v8" for place in places)
        shapes.append({"label": curve.label, "style": f"line {curve.tone}", "path": f"M{'L'.join(places)}{marks}"})
    ticks = [(place, f"{number(100 * left + (1 - left) * place)}%") for place in (0, 25, 50, 75, 100)]
    return render(
        "time_chart.html", title=title, shapes=shapes, levels=[number(top), number(top / 2), "0"], ticks=ticks
    )
