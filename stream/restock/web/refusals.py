"""Posts of events that the server turned away, counted by cause for the Feeds screen and the log.

They are kept in memory and never written to the event log, which anyone without a token could otherwise fill.
"""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

logger = logging.getLogger(__name__)
MOST_CAUSES = 50
CAUSE_CHARACTERS = 200
LOG_EVERY = timedelta(minutes=1)
"""Each cause is logged at most this often."""
_NEVER = datetime.min.replace(tzinfo=UTC)
_OTHER = ("", 0, "other causes")


@dataclass
class Refusal:
    path: str
    status: int
    cause: str
    times: int = 0
    latest: datetime = _NEVER
    logged: datetime = _NEVER


class Refusals:
    def __init__(self) -> None:
        self._by_cause: dict[tuple[str, int, str], Refusal] = {}

    def count(self, path: str, status: int, cause: str) -> None:
        key = (path, status, cause[:CAUSE_CHARACTERS])
        if key not in self._by_cause and len(self._by_cause) >= MOST_CAUSES:
            key = _OTHER
        refusal = self._by_cause.setdefault(key, Refusal(*key))
        refusal.times, refusal.latest = refusal.times + 1, datetime.now(UTC)
        if refusal.latest - refusal.logged >= LOG_EVERY:
            refusal.logged = refusal.latest
            logger.warning("refused a post to %s with %d (%d so far): %r", path, status, refusal.times, key[2])

    def newest_first(self) -> list[Refusal]:
        return sorted(self._by_cause.values(), key=lambda refusal: refusal.latest, reverse=True)
