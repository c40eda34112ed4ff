"""A comparison as tables, a page and a summary for the terminal."""

from pathlib import Path

import numpy as np
from msgspec import structs

from restock.files.output import structs_to_csv, to_csv, write_files
from restock.files.reading import Reading
from restock.report.assumptions import played_terms
from restock.report.charts import ChartLine, Tone, bar_chart, time_chart
from restock.report.curve_chart import Curve, curve_chart
from restock.report.file_names import report_name
from restock.report.page import count, money, number, render
from restock.report.terminal import checks, paragraphs, preamble, table
from restock.studies.simulation.comparison import Comparison
from restock.studies.simulation.scores import PolicyScore

_TONES: dict[str, Tone] = {"restock": "main", "fixed": "muted", "rolling": "third"}


def write_results(results: Comparison, reading: Reading, folder: Path) -> Path:
    """Return the report's path."""
    report = report_name(folder, "simulation")
    series = [
        (*key, *structs.astuple(each))
        for scores in results.by_series.values()
        for key, each in zip(results.case.keys, scores, strict=True)
    ]
    curve = [(level, *structs.astuple(each)) for level, scores in results.curve.items() for each in scores]
    files = {
        "summary.csv": structs_to_csv(PolicyScore, results.scores.values()),
        "series.csv": to_csv(("location", "sku", *PolicyScore.__struct_fields__), sorted(series)),
        "curve.csv": to_csv(("service_level", *PolicyScore.__struct_fields__), curve),
        report: _page(results, reading).encode(),
    }
    write_files(folder, files, reading.sources.paths())
    return folder / report


def summary(results: Comparison, reading: Reading) -> str:
    rows: list[tuple[str, ...]] = [("", "cost", "mean stock", "orders", "stock-outs", "fill rate", "cycle service")]
    rows += [
        (
            *(each.policy, money(each.cost), number(each.mean_stock), f"{each.orders:,}"),
            *(f"{each.stockout_periods:,}", f"{each.fill_rate:.1%}", f"{each.cycle_service:.1%}"),
        )
        for each in results.scores.values()
    ]
    if _spoils(results):
        waste = ["waste", *(number(each.waste) for each in results.scores.values())]
        rows = [(*row, units) for row, units in zip(rows, waste, strict=True)]
    read = preamble(_played(results), reading.notes, checks(reading.warnings, reading.rejected))
    return paragraphs(*read, _notes(results), table(rows), _verdicts(results))


def _spoils(results: Comparison) -> bool:
    return bool((results.case.terms["shelf_life_days"] > 0).any())


def _played(results: Comparison) -> str:
    case = results.case
    periods = count(len(case.dates), "week" if case.period_days == 7 else "day")
    return f"Played {count(len(case.keys), 'series', 'series')} for {periods}, from {case.dates[0]}."


def _notes(results: Comparison) -> list[str]:
    terms, notes = results.case.terms, [played_terms(results.case.terms)]
    assumed = {
        "holding_cost": "holding a unit costs a quarter of its worth a year",
        "order_cost": "ordering is free",
        "stockout_cost": "a lost sale costs the unit's worth",
    }
    if np.isnan(terms["unit_cost"][terms["shelf_life_days"] > 0]).any():
        assumed["unit_cost"] = "a unit thrown away costs its worth"
    if missing := [words for field, words in assumed.items() if np.isnan(terms[field]).any()]:
        notes.append(
            f"Where costs were not given, the score assumes that {'; '.join(missing)}. A unit is worth its price, or "
            "else its cost, or else 1. Give --holding-cost, --order-cost and --stockout-cost, or --items."
        )
    if results.left_out:
        notes.append(f"Left out: {count(results.left_out, 'series', 'series')} that had not sold before the start.")
    return notes


def _verdicts(results: Comparison) -> list[str]:
    def change(ours: float, theirs: float) -> str:
        return f"{ours / theirs - 1:+.1%}" if theirs else f"{number(ours)} against 0"

    ours = results.scores["restock"]
    return [
        f"Against {name}: cost {change(ours.cost, theirs.cost)}, stock {change(ours.mean_stock, theirs.mean_stock)}, "
        f"stock-out periods {change(ours.stockout_periods, theirs.stockout_periods)}."
        for name, theirs in results.scores.items()
        if name != "restock"
    ]


def _page(results: Comparison, reading: Reading) -> str:
    scores = list(results.scores.values())
    parts = {"Holding": "holding_cost", "Ordering": "order_cost", "Lost sales": "stockout_cost"}
    parts |= {"Waste": "waste_cost", "Total": "cost"} if _spoils(results) else {"Total": "cost"}
    costs = [(f"{part}: {each.policy}", getattr(each, field)) for part, field in parts.items() for each in scores]
    lines = [ChartLine(name, results.stock[name], tone) for name, tone in reversed(_TONES.items())]
    played = [*scores, *(each for at_level in results.curve.values() for each in at_level)]
    curves = [
        Curve(name, sorted((each.fill_rate, each.mean_stock) for each in played if each.policy == name), tone)
        for name, tone in _TONES.items()
    ]
    return render(
        "simulation.html",
        played=_played(results),
        notes=[*checks(reading.warnings, reading.rejected), *_notes(results)],
        verdicts=_verdicts(results),
        scores=scores,
        spoils=_spoils(results),
        costs=bar_chart([(label, cost, money(cost)) for label, cost in costs], [*_TONES.values()] * len(parts)),
        stock=time_chart("Units on hand", results.case.dates, lines),
        curve=curve_chart("Mean stock against fill rate", curves) if results.curve else None,
        levels=list(results.curve),
    )
