"""`replay` and `simulate` both write a report.html, and may be given the same folder."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

_SIMULATION = re.compile(rb"<title>Ordering policies")
_REPLAY = re.compile(rb"<title>(What to order|Reorder points)")


def report_name(folder: Path, own: Literal["replay", "simulation"]) -> str:
    """The name for a report: report.html, unless the other command wrote the one that is there."""
    with suppress(OSError), (folder / "report.html").open("rb") as file:
        if (_SIMULATION if own == "replay" else _REPLAY).search(file.read(1024)):
            return f"{own}.html"
    return "report.html"
