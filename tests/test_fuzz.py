"""Whatever comes in is used or refused with a cause: nothing raises, hangs or makes a NaN.

The runs are seeded. For a longer one: FUZZ_SEEDS=0:2000 pytest tests/test_fuzz.py
"""

import gzip
import io
import json
import math
import os
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import get_args

import msgspec
import polars as pl
import pytest
from msgspec import inspect

from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import ITEM_SETTINGS, Batch, Count, Event, Item, Sale, Tick, encode
from restock.contract.settings import Location, Settings
from restock.engine import snapshot
from restock.engine.calendar import DAY, to_datetime, to_instant
from restock.engine.shard import Engine
from restock.files.history import read_history
from restock.files.output import to_xlsx
from restock.files.sources import Sources
from restock.report.series_charts import sales_chart, stock_chart
from restock.runtime.cards import packed
from restock.runtime.lists import NamedEntry, StockedEntry
from restock.studies.replay import replay, write_results
from restock.views.budget import within_budget
from restock.views.cards import Card
from restock.views.open_supply import overdue
from restock.views.order_list import order_list
from restock.views.points import changed_points, points
from restock.views.prospects import prospects
from restock.views.surplus import surplus
from restock.views.transfers import share

SEEDS = range(*map(int, os.environ.get("FUZZ_SEEDS", "0:12").split(":")))
START = to_instant(datetime(2025, 3, 3, tzinfo=UTC))
ODD_TIMES = [
    *("0001-01-01", "0001-01-01T00:00+23:59", "9999-12-31T23:59:59-23:59", "1970-01-01", "2199-12-31T23:59:59"),
    *("2025-03-09T02:30", "2025-W11-1", "20250310", "2025-03-10T24:00", "", "soon"),
]
ODD_BYTES = [b"\0", b"\xff", b'"', b"\\ud800", b"[" * 5000, b"1e999", b"NaN", b"-", b"null", b"{}", b"9" * 400]


def damaged(content, rng, pieces=ODD_BYTES):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content) + 1)
        content[at : at + rng.choice([0, 1, 1, 8])] = rng.choice([b"", rng.randbytes(1), *pieces])
    return bytes(content)


def value_for(field, rng, clock, triggers):
    """Mostly ordinary, and often at the very edge of what the field allows."""
    kind = field.type
    while isinstance(kind, inspect.Metadata | inspect.UnionType):
        kind = kind.type if isinstance(kind, inspect.Metadata) else kind.types[0]
    match field.name, kind:
        case _, inspect.FloatType():
            low = kind.ge if kind.ge is not None else math.nextafter(kind.gt, 1)
            high = kind.le if kind.le is not None else math.nextafter(kind.lt, 0)
            return min(max(rng.choice([low, high, high / 3, 5e-324, 1e-7, 0.5, 0.9, 1, 3, 14, 200]), low), high)
        case _, inspect.BoolType():
            return rng.random() < 0.5
        case _, inspect.LiteralType():
            return rng.choice(kind.values)
        case "trigger_ids", _:
            return triggers[-rng.randint(1, 2) :]
        case "trigger_id", _:
            return rng.choice(["none", *triggers[-3:]])
        case "lots", _:
            return {str((to_datetime(clock) + timedelta(rng.choice([-1, 0, 3, 900]))).date()): rng.choice([0, 0.5, 3])}
        case "price_breaks", _:
            return rng.choice(["5: 1; 50: 0.5", "0: 0", "999999999: 0.000000001; 1: 999999999999", " "])
        case "components", _:
            return {sku: rng.choice([1, 0.25, 1e9, 1e-9]) for sku in rng.sample("ABCZ", rng.randint(0, 2))}
        case "level" | "as_of" | "before", _:
            return rng.choice([1, 100])
        case "sold", _:
            return rng.choices([0, 5e-324, 3, 1e9], k=rng.choice([0, 4, 100]))
        case "days", _:
            edges = {"first": [0, 5], "last": [0, 9, 1100], "uplift": [0, 1e-7, 2, 1000], "promo": [0, 1]}
            edges |= {"replaced": [0, 0.5, 1], "daily_demand": [0, 5e-324, 3, 1e9]}
            return [{name: rng.choice(values) for name, values in edges.items()} for _ in range(rng.randrange(3))]
        case "clear", _:
            return rng.sample(ITEM_SETTINGS, 1)
        case "supplier_holidays", _:
            return f"{to_datetime(clock).date()} to {(to_datetime(clock) + timedelta(rng.choice([0, 9, 366]))).date()}"
        case "order_days" | "delivery_days", _:
            return rng.choice(["mon", "Sunday; TUE", "fri,fri"])
        case "location" | "source", _:
            return rng.choice(["main", "main", "east", "west"])
        case "sku" | "replaces" | "order_id" | "supplier" | "category", _:
            return rng.choice(["A", "A", "B", "C", "\0" * 256])
        case _, inspect.StrType(max_length=40):
            near = to_datetime(clock) + timedelta(rng.choice([0, 0, -0.3, 0.9, -6, -8, -89, 5, 900]))
            return rng.choice([near.isoformat(), near.isoformat()[:19], str(near.date()), rng.choice(ODD_TIMES)])
    return str(rng.randrange(rng.choice([5, 300])))


KINDS = [inspect.type_info(kind) for kind in get_args(Event)]


def record(rng, clock=START, triggers=()):
    kind = rng.choice([*KINDS, *(each for each in KINDS if each.tag in ("sale", "item", "count"))])
    fields = [field for field in kind.fields if field.required or rng.random() < 0.3]
    return json.dumps({"type": kind.tag} | {f.name: value_for(f, rng, clock, triggers) for f in fields}).encode()


def assert_finite(decisions):
    for decision in decisions:
        numbers = [value for value in msgspec.structs.astuple(decision) if isinstance(value, float)]
        assert all(map(math.isfinite, numbers)), decision
        encode(decision)


def assert_shown(engine):
    """The worker can write every card, and the server can read and draw it."""
    kinds = {
        kind.index.encode(): kind for kind in (*NamedEntry.__subclasses__(), StockedEntry) if "index" in vars(kind)
    }
    for (_, stored, members), point in zip(packed(engine, engine.state.all_rows()), points(engine), strict=True):
        for index, _, entry, _ in (line.split(b"\t") for line in members.split(b"\n")[:-1]):
            msgspec.json.decode(entry, type=kinds[index])
        card = msgspec.msgpack.decode(stored, type=Card).at(point)
        assert "nan" not in sales_chart(
            "", card.past, card.standing.target["family"], card.opens, card.period_days, card.forecast
        )
        assert point.on_hand is None or "nan" not in stock_chart(card.standing, 1)


def test_the_records_give_every_field_of_every_event_a_valid_value():
    rng, given = random.Random(0), set()
    for _ in range(4000):
        with suppress(InputError):
            fields = json.loads(encode(decode(record(rng, triggers=["t"]))))
            given |= {(fields["type"], name) for name in fields}
    assert {(kind.tag, field.name) for kind in KINDS for field in kind.fields} <= given


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_record_is_an_event_or_is_refused(seed):
    rng, decoded = random.Random(seed), 0
    for _ in range(1000):
        try:
            event = decode(damaged(record(rng), rng))
        except InputError:
            continue
        decoded += 1
        assert decode(encode(event)) == event
    assert decoded


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", SEEDS)
def test_any_event_is_applied_or_rejected_and_every_decision_is_finite(seed):
    rng = random.Random(seed)
    zones = {"east": Location(timezone="Pacific/Kiritimati", country="JP"), "west": Location(timezone="America/Adak")}
    period, model = rng.choice(["day", "day", "week"]), rng.choice(["counts", "counts", "normal"])
    engine, clock, triggers = Engine(Settings(period=period, model=model, locations=zones)), START, []
    usual = rng.choice(["", "AB", "AB", "ABCDEFGH"])
    if seed % 2:  # A warehouse, so that the events below have a network to upset.
        opening = [Item(sku=sku, source="west", unit_cost=2) for sku in "AB"]
        opening += [Count(location=at, sku=sku, on_hand=20) for at in ("main", "east", "west") for sku in "AB"]
        engine.apply(Batch(opening, [clock] * len(opening), range(len(opening))))
    for step in range(30):
        clock += int(rng.choice([0.2, 1, 1, 2]) * DAY * engine.settings.period_days)
        events = [Tick(), *(Sale(id=f"usual{step}", sku=sku, quantity=rng.randint(0, 9)) for sku in usual)]
        for _ in range(rng.choice([0, 3, 8])):
            try:
                events.append(decode(record(rng, clock, triggers)))
            except InputError:
                continue
        outcome = engine.apply(Batch(events, [clock] * len(events), range(len(events))))
        triggers += [trigger.id for trigger in outcome.triggers]
        assert all(trigger.quantity > 0 for trigger in outcome.triggers)
        assert_finite([*outcome.triggers, *outcome.anomalies, *outcome.orders, *changed_points(engine)])
        if step % 5 == 4:
            assert_finite([*order_list(engine), *overdue(engine), *surplus(engine), *share(prospects(engine))[1]])
            priced = [line for line in order_list(engine) if line.unit_cost is not None]
            budget = rng.random() * sum(line.quantity * line.unit_cost for line in priced)
            cut = within_budget(priced, {each.standing.key: each.standing for each in prospects(engine)}, budget)
            assert_finite([*cut.lines, *cut.left_out])
            assert sum(line.quantity * line.unit_cost for line in cut.lines) <= budget * (1 + 1e-9) + 1e-5
            assert_shown(engine)
    assert points(snapshot.load(snapshot.dump(engine))) == points(engine)


HEADER = ("date", "store", "sku", "qty", "price", "promo")
ROWS = [(f"2025-03-{day:02}", store, "A", day % 5, 1.5, 0) for day in range(1, 13) for store in ("n", "s")]
ODD_CELLS = [
    *(b",", b";", b"\n", b"\r", b'"', b"\0", b"\xff", b"\xef\xbb\xbf", b"Total", b"-", b"e99", b"inf", b"%", b"="),
    *(b" 23:59-23:59", b"T00:00+14", b"/", b"1970-01-01", b"sku", b"qty", b" " * 3000, b"9" * 400, "٣²".encode()),
]
LISTS = {
    "stock": "store,sku,on_hand,date\nn,A,3,2025-03-12\ns,A,1e9,\n",
    "open_orders": "store,sku,qty,due\nn,A,5,2025-04-01\n",
    "items": "sku,lead_time,service_level,pack,cost,active,order_days\nA,3,95%,6,1.5,yes,mon\n",
    "recipes": "sku,component,quantity,from\nA,B,0.5,\nB,C,2,2025-03-05\n",
    "plans": "sku,start,end,uplift\nA,2025-03-14,2025-03-20,2\n",
    "deliveries": "store,sku,ordered,received\nn,A,2025-03-01,2025-03-09\n",
}


def saved_forms():
    frame, parquet = pl.DataFrame(ROWS, HEADER, orient="row"), io.BytesIO()
    frame.write_parquet(parquet, compression="uncompressed")
    events = (Sale(id=str(n), time=row[0], location=row[1], sku="A", quantity=1) for n, row in enumerate(ROWS))
    return {
        "sales.csv": (text := frame.write_csv().encode()),
        "sales.txt": text.replace(b",", b";").replace(b".", b","),
        "wide.csv": frame.pivot("date", index=["store", "sku"], values="qty").write_csv().encode(),
        "sales.csv.gz": gzip.compress(text, mtime=0),
        "sales.jsonl": b"\n".join(map(encode, events)),
        "sales.parquet": parquet.getvalue(),
        "sales.xlsx": to_xlsx(HEADER, {"Sales": ROWS}, {}),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_files_are_replayed_or_refused(seed, tmp_path):
    rng = random.Random(seed)
    for name, content in saved_forms().items():
        (sales := tmp_path / name).write_bytes(damaged(content, rng, ODD_CELLS))
        kind, text = rng.choice(list(LISTS.items()))
        (other := tmp_path / "list.csv").write_bytes(damaged(text.encode(), rng, ODD_CELLS))
        try:
            history = read_history(
                Sources([sales], **{kind: other}), Settings(), follow_period=True, now=START + 30 * DAY
            )
        except InputError as refusal:
            assert str(refusal)
            continue
        results = replay(history)
        assert_finite([*results.points, *results.orders])
        write_results(results, tmp_path / "out")
