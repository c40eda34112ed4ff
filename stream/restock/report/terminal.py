"""The parts that every command's summary is made of."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from restock.contract.decisions import Rejection
from restock.report.page import count


def checks(warnings: Iterable[str], rejected: Sequence[Rejection], listed_in: str | None = None) -> list[str]:
    """What needs a look: the warnings, and a sentence on the rows that were not used."""
    if not rejected:
        return list(warnings)
    first, see = rejected[0], f": see {listed_in}" if listed_in else ""
    return [
        *warnings,
        f"{count(len(rejected), 'row was', 'rows were')} not used{see}. "
        f"The first is line {first.line} of {Path(first.source).name}: {first.cause}.",
    ]


def preamble(heading: str, notes: Iterable[str], to_check: Iterable[str]) -> list[list[str]]:
    """Two paragraphs: what was read and how, and what needs a look."""
    return [[heading, *(f"  {note}" for note in notes)], [f"Check: {check}" for check in to_check]]


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column is set to the left, and the rest to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["   ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in rows]


def paragraphs(*blocks: Iterable[str]) -> str:
    """Each block is a paragraph's lines. An empty one is left out."""
    return "\n\n".join(filter(None, map("\n".join, blocks)))
