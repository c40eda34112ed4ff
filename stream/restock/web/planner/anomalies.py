"""Anomalies as a planner reads them: most money first, and one line for what struck a whole location."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from restock.runtime.lists import AnomalyEntry, SeriesEntry
from restock.runtime.read_model import Query, ReadModel

FEWEST_TO_FOLD = 5
SHARE_TO_FOLD = 0.05
"""Anomalies fold into one line if this share of a location's series have one alike. Chance flags up to 0.62%."""


@dataclass(frozen=True)
class Finding:
    """One anomaly, or all that share a day, a location and a direction."""

    entries: list[AnomalyEntry]

    @property
    def first(self) -> AnomalyEntry:
        return self.entries[0]

    @property
    def is_up(self) -> bool:
        return is_up(self.first)

    @property
    def worth(self) -> float | None:
        known = [entry.worth for entry in self.entries if entry.worth is not None]
        return sum(known) if known else None

    @property
    def verdict(self) -> str | None:
        verdicts = {entry.verdict for entry in self.entries}
        return verdicts.pop() if len(verdicts) == 1 else None


def is_up(entry: AnomalyEntry) -> bool:
    return entry.sold > entry.expected


def one_a_day(entries: list[AnomalyEntry]) -> list[AnomalyEntry]:
    """Keep one anomaly for each series and day. A spike that turned out to be part of a shift is shown as the shift."""
    latest: dict[tuple[date, str, str], AnomalyEntry] = {}
    for entry in entries:
        if (key := (entry.date, entry.location, entry.sku)) not in latest or entry.kind == "shift":
            latest[key] = entry
    return list(latest.values())


async def findings(views: ReadModel, entries: list[AnomalyEntry], fold: bool) -> list[Finding]:
    groups: dict[tuple[date, str, bool], list[AnomalyEntry]] = defaultdict(list)
    for entry in sorted(one_a_day(entries), key=_size, reverse=True):
        groups[entry.date, entry.location, is_up(entry)].append(entry)
    locations = list({location for (_, location, _), group in groups.items() if fold and len(group) >= FEWEST_TO_FOLD})
    sizes = dict(zip(locations, await views.counts(SeriesEntry, [Query([name]) for name in locations]), strict=True))
    found = []
    for (_, location, _), group in groups.items():
        if location in sizes and len(group) >= max(FEWEST_TO_FOLD, SHARE_TO_FOLD * sizes[location]):
            found.append((sum(map(_size, group)), group))
        else:
            found += [(_size(entry), [entry]) for entry in group]
    return [Finding(group) for _, group in sorted(found, key=lambda each: -each[0])]


def _size(entry: AnomalyEntry) -> float:
    """The money that an anomaly is ranked by. With no price or cost known, a unit counts as 1."""
    return abs(entry.sold - entry.expected) if entry.worth is None else entry.worth
