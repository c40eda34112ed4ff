"""A field that was plainly meant as another is refused by name. Any other unknown field is ignored."""

import json

import pytest

from restock.contract.decoding import decode, decode_all
from restock.contract.errors import InputError

SALE = {"type": "sale", "id": "1", "sku": "A", "quantity": 1}
CLOSURE = {"type": "closure", "start": "2026-08-01", "end": "2026-08-21"}


@pytest.mark.parametrize(
    ("event", "right_name"),
    [
        (SALE | {"store": "north"}, "`location`"),
        (SALE | {"Locaton": "north"}, "`location`"),
        (SALE | {"timestamp": "2026-03-01"}, "`time`"),
        ({"type": "item", "sku": "A", "lead_time": 30}, "`lead_time_days`"),
        ({"type": "order", "sku": "A", "order_id": "1", "quantity": 5, "eta": "2026-03-01"}, "`due`"),
        (CLOSURE | {"supplier": "Mill"}, "`supplier_holidays`"),
    ],
)
def test_a_near_miss_is_rejected_with_the_right_name(event, right_name):
    record = json.dumps(event).encode()
    assert decode_all([record]) is None
    with pytest.raises(InputError, match=right_name):
        decode(record)


@pytest.mark.parametrize("extra", [{"cashier": "7"}, {"rotation": 1}, {"location": "north", "store": "North Street"}])
def test_other_unknown_fields_are_ignored(extra):
    assert decode(json.dumps(SALE | extra).encode()).location == extra.get("location", "main")
