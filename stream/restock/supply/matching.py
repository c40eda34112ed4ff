"""Matching the goods that came to the orders and triggers (the *lines*) that they were for.

A receipt is a fact, and uses them up unit for unit. A count that finds more than the books is only a sign of a
delivery: it takes a whole order or trigger, or none of it, and only if its time and size are plausible.
"""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from operator import attrgetter

from restock.supply.book import Book, BookedCount, BookedOrder, BookedReceipt, BookedTrigger, Inference, Supply

_HOUR = 3_600_000_000
RECOUNT = 2 * _HOUR
"""Microseconds. A count this soon after another may be a correction of it."""
_LEAST_SHARE = 0.5
"""The share of a line's open quantity that a count must find to be taken for its delivery."""
_CLOSE = 0.02
"""A count that is within this share of a line's quantity has found that line, whatever else is open."""
_EARLY_DAYS = 7
"""A delivery may come this long before it is due, or half its lead time if that is more."""
_COUNTS_WEIGHED = 40
"""How many recent counts are matched. A till may count after every sale, and this bounds the work for each."""
_RECEIPTS_WEIGHED = 40
"""How many recent receipts that name no order are matched afresh. Older ones keep the orders that they went to."""


@dataclass
class _Finding:
    """A count's difference from the books, less what other counts show to have been a slip."""

    count: BookedCount
    units: float
    first: bool
    """It is the series' first count, so there were no books to differ from."""
    corrects: bool = False
    """It comes soon after a count that differed from the books."""
    missed: float = 0.0
    """Units that the count before was short by.

    Either that was a miscount, which this one corrects, or they are gone.
    """


def match(book: Book, shelf_life: float, final_before: int) -> list[tuple[BookedReceipt, BookedOrder]]:
    """Set each line's `open` quantity, and settle for good the goods that came before the instant `final_before`.

    Return which receipt went to which order. `shelf_life` is in days, and infinite for goods that keep.
    """
    lines: list[Supply] = [*book.orders.values(), *book.triggers.values()]
    for line in lines:
        line.open = max(round(line.quantity - line.settled, 6), 0.0)
    for order in book.orders.values():
        order.inference, order.matched = None, []
    uses = _allot(book, [line for line in lines if line.open > 0], shelf_life, final_before) if lines else []
    for count in book.counts:
        if count.time >= final_before:
            break
        count.difference = 0.0
    return uses


def _allot(
    book: Book, lines: list[Supply], shelf_life: float, final_before: int
) -> list[tuple[BookedReceipt, BookedOrder]]:
    """Give each receipt and count, in time order, to the lines that were waiting for it."""
    findings = {id(finding.count): finding for finding in _findings(_telling(book.counts))}
    deliveries: list[BookedReceipt | BookedCount] = [*book.receipts, *(finding.count for finding in findings.values())]
    deliveries.sort(key=attrgetter("time", "rank"))
    old_receipts, joining = (
        {id(each) for each in book.receipts[:-_RECEIPTS_WEIGHED]},
        _by_first_goods(lines, deliveries),
    )
    uses: list[tuple[BookedReceipt, BookedOrder]] = []
    credit: dict[str, float] = {}
    queue, sorted_on = list[Supply](), None
    for place, goods in enumerate(deliveries):
        if goods.day != sorted_on:
            key, sorted_on = partial(_place_in_queue, day=goods.day, shelf_life=shelf_life), goods.day
            queue.sort(key=key)
        for line in joining[place]:
            insort(queue, line, key=key)
        if not queue:
            continue
        waiting = (line for line in queue if _came_before(line, goods))
        if isinstance(goods, BookedReceipt):
            taken = _receive(goods, waiting)
            uses += [(goods, line) for line, _ in taken if isinstance(line, BookedOrder)]
            if taken and id(goods) in old_receipts:
                book.receipts.remove(goods)
        else:
            finding = findings[id(goods)]
            taken = _infer(finding, list(waiting), credit) if finding.units > 0 or credit else []
            goods.found_goods |= bool(taken)
        for line, units in taken:
            line.open = round(line.open - units, 6)
            is_final = goods.time < final_before or id(goods) in old_receipts
            if isinstance(line, BookedOrder) and line.source:
                (line.arrivals if is_final else line.matched).append((goods.time, units))
            if is_final:
                line.settled = round(line.settled + units, 6)
            elif isinstance(goods, BookedCount) and isinstance(line, BookedOrder):
                line.inference = Inference(goods.time, goods.day, units)
        if taken:
            queue = [line for line in queue if line.open > 0]
    return uses


def _by_first_goods(
    lines: list[Supply], deliveries: list[BookedReceipt | BookedCount]
) -> defaultdict[int, list[Supply]]:
    """Group the lines by the index of the first of `deliveries` that came after them, in time or in the log."""
    times, ranks = [goods.time for goods in deliveries], list(accumulate((goods.rank for goods in deliveries), max))
    found = defaultdict(list)
    for line in lines:
        found[min(bisect_left(times, line.placed), bisect_left(ranks, line.rank))].append(line)
    return found


def _receive(receipt: BookedReceipt, waiting: Iterator[Supply]) -> list[tuple[Supply, float]]:
    """Share a receipt among the waiting lines in turn. Return each line with its units."""
    left, taken = receipt.quantity, []
    while left > 0 and (line := next(waiting, None)):
        taken.append((line, min(left, line.open)))
        left = round(left - line.open, 6)
    return taken


def _infer(finding: _Finding, waiting: list[Supply], credit: dict[str, float]) -> list[tuple[Supply, float]]:
    """Return the lines that a count has probably found, each with its units.

    A find that is too small or too early for any line is added to the oldest trigger's `credit`, so that a delivery
    that comes in parts is recognised once they add up.
    """
    count, left = finding.count, finding.units
    if left < 0:
        credit.update({id: max(units + left, 0.0) for id, units in credit.items()})
    left, taken = max(left, 0.0), []
    plausible = [line for line in waiting if _could_have_come(line, count)]
    if finding.missed:
        totals = [0.0, *accumulate(line.open for line in plausible), *(line.open for line in plausible)]
        left = min(left, max(left - finding.missed, 0.0), key=lambda units: min(abs(units - each) for each in totals))
    for line in sorted(plausible, key=lambda line: not _is_close(left, line)):
        found = left + credit.get(line.id, 0.0)
        in_doubt = count.time - count.previous <= RECOUNT and (finding.corrects or count.day < line.due)
        if _is_close(found, line) if in_doubt else found >= _LEAST_SHARE * line.open:
            taken.append((line, line.open))
            left = max(found - line.open, 0.0)
    still_open = [
        line for line in waiting if isinstance(line, BookedTrigger) and all(line is not other for other, _ in taken)
    ]
    if left > 0 and still_open:
        credit[still_open[0].id] = credit.get(still_open[0].id, 0.0) + left
    return taken


def _telling(counts: list[BookedCount]) -> list[BookedCount]:
    """The counts worth matching: the latest, recent ones that differ from the books, and any that found a delivery."""
    differing = [count for count in counts[:-1] if count.difference]
    older, recent = differing[:-_COUNTS_WEIGHED], differing[-_COUNTS_WEIGHED:]
    return [count for count in older if count.found_goods] + recent + counts[-1:]


def _findings(counts: list[BookedCount]) -> list[_Finding]:
    """What each count found, once counts of single lots are joined and corrections are netted off."""
    findings: list[_Finding] = []
    for count in counts:
        first = math.isnan(count.difference)
        units = 0.0 if first else max(count.difference - count.explained, min(count.difference, 0.0))
        if count.joins and findings and count.time - findings[-1].count.time <= RECOUNT:
            findings[-1].units += units * (not findings[-1].first)
        else:
            findings.append(_Finding(count, units, first))

    for place, finding in enumerate(findings):
        count, before = finding.count, findings[place - 1]
        follows = place > 0 and count.previous - before.count.time <= RECOUNT
        finding.corrects = follows and count.time - before.count.time <= RECOUNT
        if finding.corrects and before.first:
            finding.units, finding.first = 0.0, True
        elif finding.corrects and before.units < 0:
            finding.units, before.units = round(finding.units + before.units, 6), 0.0
        elif follows and before.units < 0 < finding.units:
            finding.missed = -before.units
        if finding.units < 0:
            _take_back(findings, place, follows)
    return findings


def _take_back(findings: list[_Finding], place: int, follows: bool) -> None:
    """Net a count's shortfall off what earlier counts found.

    A count of 120 and then one of 20 is a correction, not a delivery and a loss. That holds for the count just before,
    and for any within a day. But a count of zero, hours later, is taken as fresh goods thrown out.
    """
    missing = findings[place]
    for back in range(place - 1, -1, -1):
        earlier = findings[back]
        gap = missing.count.time - earlier.count.time
        just_before = follows and back == place - 1
        if gap > RECOUNT and not (missing.count.on_hand and (just_before or gap <= 24 * _HOUR)):
            return
        if earlier.units > 0:
            units = min(earlier.units, -missing.units)
            earlier.units, missing.units = round(earlier.units - units, 6), round(missing.units + units, 6)
        if missing.units == 0:
            return


def _came_before(line: Supply, goods: BookedReceipt | BookedCount) -> bool:
    """Whether the line was already waiting when these goods came.

    A trigger allows for all goods that were reported before it, so those can be neither its own nor its order's.
    """
    if isinstance(line, BookedOrder):
        if goods.time <= max([line.listed, *(line.denials if isinstance(goods, BookedCount) else ())]):
            return False
        if not line.names_trigger:
            return (line.placed, line.rank) < (goods.time, goods.rank)
    return line.rank < goods.rank


def _earliest_day(line: Supply) -> float:
    return line.due - max(_EARLY_DAYS, (line.expected - line.day) / 2)


def _could_have_come(line: Supply, count: BookedCount) -> bool:
    """Whether a count's day is plausible for the delivery: after the day of ordering or due, and not far too early."""
    return (count.day > line.day or count.day >= line.due) and count.day >= _earliest_day(line)


def _place_in_queue(line: Supply, day: int, shelf_life: float) -> tuple[bool, float, bool, int, int]:
    """A sort key: orders before triggers, soonest due first.

    Last come lines that are far off, or would have expired.
    """
    return (
        day >= line.due + shelf_life,
        max(_earliest_day(line), day),
        isinstance(line, BookedTrigger),
        line.due,
        line.rank,
    )


def _is_close(units: float, line: Supply) -> bool:
    return abs(units - line.open) <= _CLOSE * line.open
