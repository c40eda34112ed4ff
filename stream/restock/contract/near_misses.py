"""Fields that an event does not have, but that were plainly meant as one that it does.

Unknown fields are ignored, so that a till may send more than restock needs. Ignoring `store`, though, would book the
sale to the wrong shop.
"""

import re
from difflib import get_close_matches
from functools import lru_cache

_OTHER_NAMES = {
    "location": "store store_id store_code store_name shop shop_id branch branch_id site site_id outlet warehouse "
    "location_id location_name location_code loc",
    "sku": "item item_id product product_id article",
    "time": "timestamp date datetime date_time ts event_time occurred_at created_at sold_at counted_at received_at",
    "due": "due_date due_at eta expected expected_date expected_at delivery_date",
    "order_id": "po po_number purchase_order order order_number",
    "trigger_id": "trigger",
    "expires": "expiry expiry_date expiration expiration_date expires_at expires_on best_before use_by",
    "reserved": "committed allocated",
    "until": "end until_date",
    "lead_time_days": "lead_time lead_days lead",
    "review_days": "review review_period",
    "cover_days": "cover days_of_cover",
    "shelf_life_days": "shelf_life",
    "service_level": "service",
    "pack_size": "pack case_size case_pack",
    "min_order": "moq minimum_order min_order_qty min_order_quantity",
    "min_stock": "min minimum minimum_stock",
    "max_stock": "max maximum maximum_stock",
    "unit_cost": "cost cost_price",
    "supplier": "vendor supplier_name",
    "backorders": "backorder allow_backorders",
    "daily_demand": "demand forecast",
}
_LEAST_LIKENESS = 0.85
"""How alike a name must be to count as a misspelling: `locaton` passes for `location`, and `rotation` does not."""
SALE_FIELDS = ("location", "time")
"""The only names checked in a sale. A misspelt price does little harm, and rejecting the sale would lose it."""


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(maxsize=1024)
def near_miss(kind: str, fields: tuple[str, ...], given: tuple[str, ...]) -> str | None:
    """Why an event of this `kind` and `fields` cannot have the names `given`. None if it can."""
    missing = [field for field in (SALE_FIELDS if kind == "sale" else fields) if field not in given]
    if kind == "order" and "unit_cost" in missing:  # Its `cost` may as well be the total.
        missing.remove("unit_cost")
    meant = {_letters(name): field for field in missing for name in (field, *_OTHER_NAMES.get(field, "").split())}
    for name in given:
        if name in fields or name == "type":
            continue
        letters = _letters(name[:60])
        if kind == "closure" and letters.startswith(("supplier", "vendor")):
            return f"`{name}` is no field of a closure, which shuts shops: use the setting `supplier_holidays`"
        if kind == "closure" and letters in ("sku", "item", "product", "category"):
            return f"`{name}` is no field of a closure, which shuts whole shops: use a `plan` with an `uplift` of 0"
        typed = get_close_matches(letters, map(_letters, missing), n=1, cutoff=_LEAST_LIKENESS)
        if field := meant.get(letters) or (typed and meant[typed[0]]):
            return f"`{name[:60]}` is no field of this type: the name is `{field}`"
    return None
