"""A replay in a few sentences, for the terminal and the head of the report."""

from collections.abc import Callable, Sequence

from restock.contract.decisions import ReorderPoint
from restock.contract.events import Item
from restock.contract.settings import DEFAULT_TERMS
from restock.files.event_logs import is_log
from restock.report.page import count, day, exact, money
from restock.report.results import Results, order_value
from restock.report.terminal import checks, paragraphs, preamble
from restock.supply.reasons import overbuying
from restock.views.warnings import HeldBack

HOW_TO_GET_ORDERS = (
    "No stock was given, so there are reorder points and no orders. "
    "For an order list, add --stock FILE with the columns sku, on_hand and, if there are several, location."
)
_LINES = 5
_HELD_BACK = {
    "closed": "because of a closure that lasts for months",
    "maximum": "because the smallest order would pass the maximum stock",
    "source": "because their source has none to spare",
    "dismissed": "because the need was dismissed",
    "faded": "because they have stopped selling, though none is in stock",
}
_DEFAULTS: dict[str, Callable[[Item], bool]] = {
    f"lead time {DEFAULT_TERMS.lead_time_days} days": lambda item: (
        item.lead_time_days is None and item.lead_time_working_days is None
    ),
    f"review every {DEFAULT_TERMS.review_days} days": lambda item: item.review_days is None and not item.order_days,
    f"service level {DEFAULT_TERMS.service_level}": lambda item: (
        item.service_level is None
        and item.fill_rate is None
        and (item.stockout_cost is None or not (item.holding_cost or item.unit_cost))
    ),
    f"{DEFAULT_TERMS.cover_days} days' cover": lambda item: (
        item.cover_days is None and (item.order_cost is None or not (item.holding_cost or item.unit_cost))
    ),
}


def assumed(results: Results) -> str | None:
    parts = []
    for default, applies in _DEFAULTS.items():
        if series := sum(map(applies, results.items)):
            parts.append(default if series == len(results.items) else f"{default} (for {series:,} series)")
            if default.startswith("lead time") and results.sources.deliveries:
                parts[-1] += " where deliveries do not show it"
    if results.sources.open_orders is None and not any(map(is_log, results.sources.sales)):
        parts.append("no open orders")
    return f"Assumed: {', '.join(parts)}." if parts else None


def scope(results: Results) -> str:
    locations = len({point.location for point in results.points})
    skus = len({point.sku for point in results.points})
    where = f" at {locations:,} locations ({len(results.points):,} series)" if locations > 1 else ""
    span = "from {} to {}".format(*map(day, results.sales_span)) if results.sales_span else "with no sales"
    return f"{count(skus, 'SKU')}{where}, by {results.settings.period}, {span}."


def warnings(results: Results) -> list[str]:
    found = checks(results.warnings, results.rejected, "rejected.csv")
    selling = {point.location for point in results.points if point.daily_demand or point.status == "new"}
    if selling and (idle := {point.location for point in results.points if point.on_hand} - selling):
        hint = "If it is a warehouse, name it as its stores' `source` in --items."
        found.append(f"{min(idle)} has stock and sells nothing. {hint}")
    for cause, words in _HELD_BACK.items():
        if held := [line for line in results.held_back if line.cause == cause]:
            found.append(f"Not ordered, {words}: {_names(results, held)}. See held_back.csv.")
    large = [
        (line, warning)
        for line in results.orders
        for each in [results.prospects[line.location, line.sku]]
        if (warning := overbuying(each.advice, each.standing.target, each.standing.terms))
    ]
    found += [f"{_name(results, line.location, line.sku)}: {warning}" for line, warning in large[:_LINES]]
    if more := len(large[_LINES:]):
        found.append(f"{count(more, 'more line buys', 'more lines buy')} too much: see the reasons in order_now.csv.")
    return found


def has_accents(results: Results) -> bool:
    names = (name for item in results.items for name in (item.location, item.sku, item.name, item.supplier))
    return not all(name.isascii() for name in names if name)


def summary(results: Results) -> str:
    """What was assumed, what was read and how, what needs a look, and what to order."""
    to_check = warnings(results)
    if uncounted := results.uncounted():
        to_check.insert(0, f"{len(uncounted):,} uncounted, so never ordered: {_names(results, uncounted)}")
    found = f"{count(len(results.points), 'reorder point')}, {count(len(results.anomalies), 'anomaly', 'anomalies')}"
    found += f", {len(results.overdue):,} overdue to chase" * bool(results.overdue)
    found += f", {count(len(results.expiring), 'lot')} to expire unsold" * bool(results.expiring)
    found += f", {len(results.surplus):,} overstocked" * bool(results.surplus)
    read = preamble(f"Read {scope(results)}", results.notes, to_check)
    return paragraphs(
        [assumed(results) or ""],
        *read,
        [f"{found}.", *_orders(results)],
        budget(results),
        _transfers(results),
        _running_out(results),
    )


def _orders(results: Results) -> list[str]:
    if not results.counted:
        return [HOW_TO_GET_ORDERS]
    if not results.orders:
        return ["Nothing to order within the budget." if results.left_out else "Nothing to order now."]
    cost = f", costing {money(value)}" if (value := order_value(results.orders)) else ""
    lines = [f"Order now: {count(len(results.orders), 'line')}{cost}. Most at risk:"]
    for line in results.orders[:_LINES]:
        name = _name(results, line.location, line.sku) + f" ({line.name})" * (line.name not in (None, "", line.sku))
        supplier = f" from {line.supplier}" if line.supplier else ""
        lines.append(f"  {exact(line.quantity):>7} × {name}{supplier}, needed by {line.needed_by}")
    return lines


def budget(results: Results) -> list[str]:
    if results.budget is None or not results.counted:
        return []
    if not (cuts := results.left_out):
        return [f"All of it fits the budget of {money(results.budget)}."]
    value, lost = sum(line.value for line in cuts), sum(line.profit_lost for line in cuts)
    return [
        f"The budget of {money(results.budget)} cuts {count(len(cuts), 'line')} by {money(value)} in all, which is "
        f"expected to lose {money(lost)} of profit before the next orders arrive. See left_out.csv."
    ]


def _transfers(results: Results) -> list[str]:
    lines = results.transfers
    stores, short = len({line.location for line in lines}), sum(line.quantity < line.needed for line in lines)
    less = f" {count(short, 'line')} for less than is needed." * bool(short)
    return [f"Ship now: {count(len(lines), 'line')} to {count(stores, 'location')}, in transfer_now.csv.{less}"] * bool(
        lines
    )


def _running_out(results: Results) -> list[str]:
    lines = [f"Running out before the next delivery: {len(results.running_out):,}. Most at risk:"]
    for line in results.running_out[:_LINES]:
        lines.append(f"  {_name(results, line.location, line.sku)}, on {line.runs_out}. {line.action}")
    return lines if results.running_out else []


def _names(results: Results, lines: Sequence[ReorderPoint | HeldBack]) -> str:
    return ", ".join(_name(results, line.location, line.sku) for line in lines[:_LINES]) + ", …" * (len(lines) > _LINES)


def _name(results: Results, location: str, sku: str) -> str:
    return f"{sku} at {location}" if any(point.location != location for point in results.points) else sku
