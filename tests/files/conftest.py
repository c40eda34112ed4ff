from datetime import UTC, datetime

import pytest

from restock.contract.settings import Settings
from restock.engine.calendar import to_instant
from restock.files.history import read_history
from restock.files.sources import Sources

_SIDE_FILES = ("stock", "open_orders", "items", "plans", "deliveries")


@pytest.fixture
def read(tmp_path):
    """Read a history from the text or bytes of its files, on 1 June 2026 unless told otherwise."""

    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    def read(*sales, suffix="csv", settings=None, now=datetime(2026, 6, 1, tzinfo=UTC), **options):
        paths = [save(f"sales{n or ''}.{suffix}", content) for n, content in enumerate(sales)]
        options |= {name: save(f"{name}.csv", options[name]) for name in _SIDE_FILES if name in options}
        sources = Sources(paths, **{name: options.pop(name) for name in Sources.__struct_fields__ if name in options})
        return read_history(sources, settings or Settings(), now=to_instant(now), **options)

    return read
