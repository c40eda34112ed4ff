import json
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from jsonschema import Draft7Validator, Draft202012Validator
from openapi_spec_validator import validate

from restock.cli.documents import documents
from restock.contract.decisions import Trigger
from restock.contract.events import encode
from tests.live.rig import sale

FOLDER = Path(__file__).parents[2] / "schemas"


def stored(name):
    return json.loads((FOLDER / name).read_text(encoding="utf-8"))


def resolved(document, reference):
    for part in reference.removeprefix("#/").split("/"):
        document = document[part]
    return document


def references(value):
    if isinstance(value, dict):
        yield from [value["$ref"]] if "$ref" in value else references(list(value.values()))
    elif isinstance(value, list):
        for each in value:
            yield from references(each)


@pytest.mark.parametrize("name", ["asyncapi.json", "openapi.json"])
def test_a_document_matches_the_code_and_all_its_references_lead_somewhere(name):
    document = stored(name)
    assert document == json.loads(json.dumps(documents()[name])), "run scripts/schemas"
    assert all(resolved(document, reference) for reference in references(document))


def test_the_openapi_document_is_valid_and_describes_what_may_be_posted():
    document = stored("openapi.json")
    validate(document)
    body = document["paths"]["/events"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    fits = Draft202012Validator(body | {"components": document["components"]}).is_valid
    assert (fits(sale("A", "1")), fits([sale("A", "1")]), fits([sale("A", "1", -1)])) == (True, True, False)


@pytest.mark.filterwarnings("ignore:Field name")
def test_the_asyncapi_document_is_valid_and_each_record_fits_one_message_of_its_topic():
    from asyncapi3 import AsyncAPI3

    document = stored("asyncapi.json")
    AsyncAPI3.model_validate(document)

    def fitting(topic, record):
        (channel,) = (channel for channel in document["channels"].values() if channel["address"] == topic)
        payloads = {name: resolved(document, each["$ref"])["payload"] for name, each in channel["messages"].items()}
        whole = {"components": document["components"]}
        return [name for name, payload in payloads.items() if Draft7Validator(payload | whole).is_valid(record)]

    trigger = Trigger("t", datetime(2026, 3, 1, tzinfo=UTC), "s1", "A", 6, 2, 3, None, date(2026, 3, 4), "Low.")
    assert fitting("restock.reorders", json.loads(encode(trigger))) == ["Trigger"]
    assert (fitting("restock.events", sale("A", "1")), fitting("restock.events", sale("A", "1", -1))) == (["Sale"], [])
