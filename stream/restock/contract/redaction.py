"""What may be shown of a record that was rejected.

A till can send a customer's email or phone beside the fields that restock uses. Rejected records are stored, and are
shown on the page, so they keep those fields alone.
"""

import re
from typing import get_args

from restock.contract.events import Event

MAX_RECORD = 1000
"""Characters of a rejected record that are kept: enough for any event that a person would read."""
_SEARCHED_BYTES = 1 << 16
"""A longer record is searched only this far, so that a huge one costs no more than a large one."""
_FIELDS = {b"type", *(name.encode() for kind in get_args(Event) for name in kind.__struct_fields__)}
_STRING = rb'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rb"(%s)\s*:\s*(%s|[\w.+-]+)?|%s?|[\[\]{}]" % (_STRING, _STRING, _STRING))
"""A name with its plain value; any other string, whose last quote may be missing; or a bracket."""
_IS_ITEM = (b'"type"', b'"item"')


def used_fields(record: bytes) -> str:
    """The record's own fields that some event has, as they were written. It need not be valid JSON.

    `{"sku": "A", "email": "a@b.c", "customer": {"id": 7}, "quantity": 1` gives `{"sku":"A","quantity":1}`.
    """
    fields, depth = [], 0
    for token in _TOKEN.finditer(record[:_SEARCHED_BYTES]):
        depth += (token[0] in (b"{", b"[")) - (token[0] in (b"}", b"]"))
        if depth == 1 and token[2] and token[1][1:-1] in _FIELDS:
            fields.append((token[1], token[2]))
    # Only an item has a name. In any other event it is as likely to be the customer's.
    kept = [b"%s:%s" % (name, value) for name, value in fields if name != b'"name"' or _IS_ITEM in fields]
    if not kept:
        return f"({len(record):,} bytes, with no field of an event)"
    return (b"{%s}" % b",".join(kept)).decode(errors="replace")[:MAX_RECORD]
