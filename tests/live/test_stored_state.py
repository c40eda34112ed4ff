"""State that an earlier restock wrote must still load.

A sample is never replaced once its format has been released. For a new format, add one:

    python -m tests.live.test_stored_state
"""

import gzip
import io
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec import msgpack

from restock.contract.events import Batch, Count, Item, Order, Sale
from restock.contract.settings import Settings
from restock.engine import snapshot
from restock.engine.calendar import DAY, to_instant
from restock.engine.shard import Engine
from restock.runtime import stored as state
from restock.runtime.records import BATCH_BYTES
from restock.views.points import points

SAMPLES = Path(__file__).parent / "samples"
CURRENT = SAMPLES / f"state-{state.VERSION}.{snapshot.VERSION}.msgpack.gz"
START, DAYS = to_instant(datetime(2025, 1, 1, 12, tzinfo=UTC)), 100
END = START + DAYS * DAY
SINCE_SNAPSHOT = Batch([Sale(sku="tea", id="last", quantity=1), Count(sku="tea", on_hand=7)], [END + 1] * 2, [200, 201])


def write_sample():
    engine = Engine(Settings(timezone="Europe/Paris", lead_time_days=5))
    sales = [Sale(sku="tea", id=f"day {day}", quantity=10) for day in range(DAYS)]
    rest = [Item(sku="tea", pack_size=6), Count(sku="tea", on_hand=900), Order(sku="tea", order_id="po", quantity=12)]
    engine.apply(Batch([*sales, *rest], [*range(START, END, DAY), END, END, END], range(DAYS + len(rest))))
    records = [
        *state.snapshot_records(state.Header(state.VERSION, START, [(0, 1)], 200), False, snapshot.pieces(engine)),
        *state.journal_records({"raised": engine.apply(SINCE_SNAPSHOT).raised}, state.Progress(202, live=True)),
    ]
    SAMPLES.mkdir(exist_ok=True)
    CURRENT.write_bytes(gzip.compress(msgpack.encode([record[:2] for record in records]), mtime=0))


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*")), ids=lambda path: path.name)
def test_stored_state_gives_back_beliefs_stock_triggers_and_ids(sample):
    stored, file = None, io.BytesIO()
    for key, value in msgpack.decode(gzip.decompress(sample.read_bytes())):
        stored = state.fold(stored, key, value, file)
    file.seek(0)
    engine = snapshot.read(file)
    engine.recover(SINCE_SNAPSHOT, **stored.journal)
    repeat = engine.apply(Batch([Sale(sku="tea", id=f"day {DAYS - 1}", quantity=10)], [END + 2], [202]))

    (point,), (raised,) = points(engine), stored.journal["raised"]
    assert stored.progress == state.Progress(202, live=True)
    assert (engine.settings.lead_time_days, engine.item(0).pack_size) == (5, 6)
    assert point.daily_demand == pytest.approx(10, rel=0.1)
    assert (point.on_hand, point.on_order, repeat.raised) == (7, 12 + raised.trigger.quantity, [])


def test_a_snapshot_of_any_size_is_cut_into_records_that_a_broker_accepts():
    size = 3 * state.CHUNK_BYTES + 1
    records = list(state.snapshot_records(state.Header(1, 0, [(0, 1)], 0), False, [bytes(size)]))
    assert len(records) == 6
    assert max(len(value) for _, value, _ in records) < BATCH_BYTES < 2**20


if __name__ == "__main__":
    write_sample()
