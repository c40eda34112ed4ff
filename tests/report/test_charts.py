import re
from datetime import date, timedelta

import numpy as np

from restock.report.charts import Band, Bars, ChartLine, bar_chart, time_chart

DAYS = [date(2026, 1, 5) + timedelta(n) for n in range(4)]


def path(chart, style):
    return re.search(f'<path class="{style}" d="([^"]*)"', chart)[1]


def test_a_line_is_drawn_to_scale_and_breaks_at_a_gap():
    chart = time_chart("t", DAYS, [ChartLine("sold", np.array([0, 5, np.nan, 10]))])
    assert path(chart, "line main") == "M125 200L375 100h0M875 0h0"
    assert "<span>10</span><span>5</span><span>0</span>" in chart


def test_a_band_spans_each_period_from_low_to_high():
    low, high = np.array([1, 2, np.nan, np.nan]), np.array([4, 3, np.nan, np.nan])
    assert path(time_chart("t", DAYS, [Band("b", low, high)]), "band main") == "M0 150V0H250V50H500V100H250V150H0Z"


def test_a_layer_with_nothing_to_draw_is_not_in_the_legend():
    chart = time_chart("t", DAYS, [Bars("sold", np.ones(4)), Bars("anomaly", np.full(4, np.nan))])
    assert "sold" in chart
    assert "anomaly" not in chart


def test_labels_stay_text():
    assert "<b>x" not in time_chart('"><b>x', DAYS, [Bars("<b>x", np.ones(4))]) + bar_chart([("<b>x", 1, "<b>x")])
