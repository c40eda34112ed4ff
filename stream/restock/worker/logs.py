"""Logs as JSON, one object a line, on standard error."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime

import orjson


class JsonFormatter(logging.Formatter):
    """Writes each record as a line of JSON. It blanks out `secrets`, in case a library quotes one."""

    def __init__(self, secrets: Iterable[str | None]) -> None:
        super().__init__()
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._blanked(record.getMessage()),
        }
        if hasattr(record, "partition"):
            line["partition"] = record.partition
        if record.exc_info:
            line["exception"] = self._blanked(self.formatException(record.exc_info))
        return orjson.dumps(line).decode()

    def _blanked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


class _NoRepeats(logging.Filter):
    """Drops repeated messages. While a broker is down, the Kafka client reports many attempts a second."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = (record.pathname, record.lineno)
        if record.name.startswith("aiokafka") and record.created < self._last.get(place, 0) + 5:
            return False
        self._last[place] = record.created
        return True


def configure(secrets: Iterable[str | None]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(secrets))
    handler.addFilter(_NoRepeats())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("restock").setLevel(logging.INFO)
    logging.captureWarnings(True)
