import json
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from restock.contract.decisions import Anomaly, Rejection, ReorderPoint, Trigger
from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import encode
from restock.contract.schemas import schemas
from scripts.reference import PAGES, refreshed, sections

FOLDER = Path(__file__).parents[1] / "schemas"
SALE = {"type": "sale", "id": "t9-1", "time": "2026-03-01T10:15:00Z", "location": "s1", "sku": "A12", "quantity": 2}
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def validator(name):
    schema = json.loads((FOLDER / name).read_text(encoding="utf-8"))
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_published_schemas_match_the_types():
    paths = [FOLDER / "event.json", *FOLDER.glob("events/*"), *FOLDER.glob("decisions/*")]
    stored = {path.relative_to(FOLDER).as_posix(): validator(path).schema for path in paths}
    assert stored == json.loads(json.dumps(schemas())), "run scripts/schemas"


def test_the_manuals_settings_and_events_match_the_types():
    texts = [page.read_text(encoding="utf-8") for page in PAGES]
    assert texts == list(map(refreshed, PAGES)), "run scripts/schemas"
    assert all(section in "".join(texts) for section in sections().values())


@pytest.mark.parametrize(
    ("event", "valid"),
    [
        (SALE, True),
        (SALE | {"till": 9}, True),
        ({"type": "item", "sku": "A12", "lead_time_days": 3}, True),
        ({"type": "closure", "start": "2026-12-25", "end": "2026-12-26"}, True),
        (SALE | {"quantity": -1}, False),
        (SALE | {"sku": 12}, False),
        (SALE | {"type": "sold"}, False),
        ({"type": "count", "sku": "A12"}, False),
    ],
)
def test_the_schemas_and_the_worker_agree_on_what_is_an_event(event, valid):
    assert validator("event.json").is_valid(event) is valid
    if valid:
        validator(f"events/{event['type']}.json").validate(event)
        assert json.loads(encode(decode(json.dumps(event).encode())))["type"] == event["type"]
    else:
        with pytest.raises(InputError):
            decode(json.dumps(event).encode())


@pytest.mark.parametrize(
    ("name", "decision"),
    [
        ("trigger", Trigger("t", NOON, "s1", "A12", 6, 2, 3, None, date(2026, 3, 4), "Low.")),
        ("anomaly", Anomaly(date(2026, 3, 1), "s1", "A12", "spike", 40, 4, 5.1, 0.1)),
        ("reorder-point", ReorderPoint("s1", "A12", NOON, 1.5, 20, 31, None, None, 0, "uncounted")),
        ("rejection", Rejection("sales.csv", 7, "no SKU", "2026-03-01,,2")),
    ],
)
def test_decisions_fit_their_schemas(name, decision):
    validator(f"decisions/{name}.json").validate(json.loads(encode(decision)))
