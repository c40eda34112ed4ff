"""The settings of an item that the page lets a planner edit."""

from typing import Literal, NamedTuple

from restock.contract.events import Item
from restock.report.page import plain
from restock.web.forms import typed_number


class Setting(NamedTuple):
    name: str
    label: str
    kind: Literal["number", "percent", "text"] = "number"

    def shown(self, item: Item) -> str:
        if (value := getattr(item, self.name)) is None or self.kind == "text":
            return value or ""
        return plain(value * 100 if self.kind == "percent" else value)

    def read(self, typed: str) -> str | float:
        if self.kind == "text":
            return typed
        return (typed_number(typed) or 0) / (100 if self.kind == "percent" else 1)


SETTINGS = [
    Setting("name", "Name", "text"),
    Setting("supplier", "Supplier", "text"),
    Setting("lead_time_days", "Lead time, days"),
    Setting("review_days", "Days between orders"),
    Setting("cover_days", "Days of cover to order"),
    Setting("service_level", "Service level, %", "percent"),
    Setting("pack_size", "Pack size"),
    Setting("min_order", "Smallest order"),
    Setting("min_stock", "Lowest reorder point"),
    Setting("max_stock", "Most stock"),
    Setting("shelf_life_days", "Shelf life, days"),
    Setting("unit_cost", "Unit cost"),
    Setting("price", "Price"),
    Setting("order_days", "Order days", "text"),
]
