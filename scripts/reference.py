"""The manual's tables of settings and events, made from the types in `restock.contract`.

In a page, what lies between `<!-- NAME -->` and `<!-- end -->` is the section NAME of `sections()`.
"""

import inspect
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import msgspec

from restock.contract.events import ITEM_SETTINGS, Event, Item, Signal
from restock.contract.fields import Time
from restock.contract.settings import DEFAULT_TERMS, Settings
from restock.contract.terms import Terms

PAGES = [Path(__file__).resolve().parents[1] / "docs" / name for name in ("settings.md", "event-reference.md")]
_COMMON = ("id", "location", "sku")
"""Fields that the page explains once, unless an event gives them a meaning of its own."""
_KINDS = {"string": "Text", "number": "Number", "integer": "Whole number", "boolean": "True or false"}
_KINDS |= {"array": "List", "object": "Table"}

Schema = dict[str, Any]


def refreshed(page: Path) -> str:
    """The page's text, with its generated sections as the types now are."""
    made, text = sections(), page.read_text(encoding="utf-8")
    return re.sub(r"(?s)(<!-- (\w+) -->).*?(<!-- end -->)", lambda at: f"{at[1]}\n\n{made[at[2]]}\n\n{at[3]}", text)


def sections() -> dict[str, str]:
    terms, item, defaults = Terms.__struct_fields__, _schema(Item), msgspec.to_builtins(DEFAULT_TERMS)
    for name, value in defaults.items():
        item["properties"][name]["default"] = value
    signals = get_args(Signal)
    return {
        "shop": _table(_schema(Settings), [name for name in Settings.__struct_fields__ if name not in terms]),
        "terms": _table(item, terms),
        "item": _table(item, [name for name in ITEM_SETTINGS if name not in terms]),
        "events": "\n\n".join(_event(kind) for kind in get_args(Event) if kind not in signals),
        "signals": "\n\n".join(map(_event, signals)),
    }


def _schema(kind: type) -> Schema:
    schema: Schema = msgspec.json.schema(kind)["$defs"][kind.__name__]
    return schema


def _event(kind: Any) -> str:
    schema, parts = _schema(kind), [f"### `{kind.__struct_config__.tag}`", inspect.cleandoc(kind.__doc__)]
    fields = {
        name: field for name, field in schema["properties"].items() if name not in ("type", "time", "page_action")
    }
    if kind is Item:
        fields = {name: field for name, field in fields.items() if name not in ITEM_SETTINGS}
        parts.append("It also takes any [term or setting of an item](settings.md#terms).")
    if needed := [name for name in schema["required"] if name != "type"]:
        parts.append(f"Needs {', '.join(f'`{name}`' for name in needed)}.")
    if own := [name for name, field in fields.items() if name not in _COMMON or "description" in field]:
        parts.append(_table(schema, own))
    return "\n\n".join(parts)


def _table(schema: Schema, names: Iterable[str]) -> str:
    rows = ["| Field | Holds | Default | Meaning |", "|---|---|---|---|"]
    for name in names:
        field = schema["properties"][name]
        choices = [each for each in field.get("anyOf", [field]) if each.get("type") != "null"]
        kinds = ", or ".join(map(_kind, choices)).capitalize()
        default = "" if field.get("default") in (None, [], (), {}) else f"`{json.dumps(field['default'])}`"
        meanings = [field.get("description"), *(each.get("description") for each in choices if not _is_time(each))]
        if not (meaning := " ".join(dict.fromkeys(filter(None, meanings)))):
            raise ValueError(f"`{name}` of {schema['title']} needs a description: see `about` in contract/fields.py")
        rows.append(f"| `{name}` | {kinds} | {default} | {meaning} |")
    return "\n".join(rows)


def _kind(field: Schema) -> str:
    if "enum" in field:
        return ", ".join(f"`{each}`" for each in sorted(field["enum"]))
    if field.get("maximum", field.get("exclusiveMaximum")) == 1:
        return "0 to 1"
    return "Time" if _is_time(field) else _KINDS[field["type"]]


def _is_time(field: Schema) -> bool:
    return bool(field.get("maxLength") == msgspec.json.schema(Time)["maxLength"])
