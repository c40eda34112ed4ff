"""The settings of an item that the page lets a planner edit, and how typed values are read."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from msgspec import structs

from restock.contract.events import Item
from restock.contract.fields import MAX_DAYS, MAX_QUANTITY
from restock.contract.settings import DEFAULT_TERMS
from restock.contract.terms import WEEKDAYS, holiday_spans, price_tiers
from restock.engine.statements import RIVALS
from restock.report.page import exact, plain
from restock.web.forms import Form, mistake, typed_number

Changes = dict[str, Any]
"""By setting. None clears it."""
_FULL_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class Setting(NamedTuple):
    name: str
    label: str
    kind: Literal["number", "size", "days", "percent", "text", "weekdays", "holidays", "breaks", "choice"] = "number"
    example: str = ""
    choices: tuple[str, str] = ("", "")
    """The words for true and for false."""

    def shown(self, item: Item) -> str:
        value = getattr(item, self.name)
        if self.kind == "choice":
            return "yes" if (self.name == "active" if value is None else value) else "no"
        if value is None or isinstance(value, str):
            return " ".join((value or "").split())
        return plain(value * 100 if self.kind == "percent" else value)

    def said(self, value: Any) -> str:
        label = self.label.removesuffix(", %")
        label = label[0].lower() + label[1:]
        if value is None:
            return f"{label} cleared"
        if self.kind == "choice":
            return f"{label}: {self.choices[not value].lower()}"
        if self.kind == "percent":
            return f"{label} {exact(100 * value)}%"
        return f"{label} {value if isinstance(value, str) else exact(value)}"

    def read(self, form: Form) -> Any:
        """None for an empty field."""
        if not (text := form.words(self.name, self.label, 2000 if self.kind == "holidays" else 256)):
            return None
        match self.kind:
            case "text":
                return text
            case "choice":
                return text == "yes"
            case "weekdays":
                return self._weekdays(text)
            case "holidays":
                return self._holidays(text)
            case "breaks":
                return self._price_breaks(text)
            case "percent":
                return self._share(text)
        most = MAX_DAYS if self.kind == "days" else 36_500 if self.name == "shelf_life_days" else MAX_QUANTITY
        if not (number := typed_number(text, self.label, most=most)) and self.kind == "size":
            raise mistake(f"“{self.label}” must be above 0. Leave it empty for none.")
        return number

    def _share(self, text: str) -> float:
        """Read a percentage as a share. Nobody wants a service level under 1%, so 0.95 means 95%."""
        number = typed_number(text.removesuffix("%"), self.label) or 0.0
        share = number if number < 1 and not text.endswith("%") else number / 100
        if not 0.01 < share < 1:
            raise mistake(f"“{self.label}” must be above 1 and below 100, such as 95. No stock is enough for 100%.")
        return round(share, 8)

    def _weekdays(self, text: str) -> str:
        words = [word for word in re.split(r"[\s,;/&.]+", text.lower()) if word not in ("", "and")]
        if not words or not all(
            len(word) > 2 and any(day.startswith(word) for day in _FULL_WEEKDAYS) for word in words
        ):
            raise mistake(f"“{self.label}” must name each day of the week, such as “mon, thu”.")
        return ", ".join(day for day in WEEKDAYS if any(word.startswith(day) for word in words))

    def _price_breaks(self, text: str) -> str:
        try:
            price_tiers(text)
        except ValueError:
            raise mistake(f"Write “{self.label}” like “{self.example}”: each quantity, then its unit cost.") from None
        return text

    def _holidays(self, text: str) -> str:
        try:
            holiday_spans(text)
        except ValueError:
            raise mistake(
                f"Write “{self.label}” like “2027-08-02 to 2027-08-20, 2027-12-24”. "
                "Each must end on or after its first day, and within a year."
            ) from None
        return text


SUPPLIER_TERMS = [
    Setting("lead_time_days", "Lead time, days", "days"),
    Setting("lead_time_working_days", "Or in working days", "days"),
    Setting("review_days", "Days between orders", "days"),
    Setting("order_days", "Order days", "weekdays", "mon, thu"),
    Setting("delivery_days", "Delivery days", "weekdays", "tue, fri"),
    Setting("min_order_value", "Minimum order value"),
    Setting("supplier_holidays", "Supplier's holidays", "holidays", "2027-08-02 to 2027-08-20, 2027-12-24"),
]
GROUPS = {
    "The item": [
        Setting("name", "Name", "text"),
        Setting("price", "Price"),
        Setting("shelf_life_days", "Shelf life, days", "size"),
        Setting("backorders", "When it is out", "choice", choices=("Customers wait", "The sale is lost")),
        Setting("active", "Reorder it", "choice", choices=("Yes", "No, discontinued")),
    ],
    "Buying it": [
        Setting("supplier", "Supplier", "text"),
        Setting("supplier_sku", "Supplier's code", "text"),
        Setting("unit_cost", "Unit cost"),
        Setting("price_breaks", "Cheaper from", "breaks", "100: 1.90; 500: 1.75"),
        Setting("pack_size", "Pack size", "size"),
        Setting("min_order", "Smallest order"),
        *(each for each in SUPPLIER_TERMS if each.name != "min_order_value"),
    ],
    "Or shipping it from another location": [
        Setting("source", "Supplied from", "text"),
        Setting("transfer_cost", "Cost to move a unit"),
    ],
    "How much to hold": [
        Setting("service_level", "Service level, %", "percent"),
        Setting("fill_rate", "Or fill rate, %", "percent"),
        Setting("cover_days", "Days of cover to order", "days"),
        Setting("min_stock", "Lowest reorder point"),
        Setting("max_stock", "Most stock"),
    ],
}
SETTINGS = [setting for group in GROUPS.values() for setting in group]
_BY_NAME = {setting.name: setting for setting in (*SETTINGS, *SUPPLIER_TERMS)}
_OWN_WORDS = {
    "lead_time_working_days": _BY_NAME["lead_time_working_days"]._replace(label="Lead time, working days"),
    "fill_rate": _BY_NAME["fill_rate"]._replace(label="Fill rate, %"),
}


def defaults_for(item: Item) -> dict[str, str]:
    """What holds where a field is empty, as it would be typed."""
    terms = Item(sku=item.sku, **structs.asdict(DEFAULT_TERMS))
    overruled = {first for first, second in RIVALS if getattr(item, second) is not None}
    overruled |= {"review_days"} if item.order_days else set()
    return {each.name: each.shown(terms) for each in SETTINGS if each.name not in overruled}


def label_of(name: str) -> str:
    return (_BY_NAME | _OWN_WORDS)[name].label


def changes(form: Form, settings: Sequence[Setting], shown: dict[str, str]) -> Changes:
    """Only the fields that differ from what was shown, so that the rest go on following more general terms."""
    changed = {
        each.name: each.read(form)
        for each in settings
        if each.name in form.all and " ".join(form.text(each.name).split()) != shown.get(each.name, "")
    }
    for first, second in RIVALS:
        if changed.get(first) is not None and changed.get(second) is not None:
            raise mistake(f"Give “{label_of(first)}” or “{label_of(second)}”, not both.")
        for one, other in ((first, second), (second, first)):
            if changed.get(one) is not None:  # It takes the other's place by itself.
                changed.pop(other, None)
    if not changed:
        raise mistake("Nothing was changed.")
    return changed


def refuse_contradictions(item: Item, changed: Changes) -> None:
    now = {name: changed.get(name, getattr(item, name)) for name in _BY_NAME}
    for name in ("min_stock", "min_order", "pack_size"):
        if (
            changed.keys() & {name, "max_stock"}
            and now["max_stock"] is not None
            and (now[name] or 0) > now["max_stock"]
        ):
            where = f" at {item.location}" if item.location != "main" else ""
            raise mistake(
                f"“{label_of(name)}” would be {exact(now[name])}{where}, "
                f"which is more than “Most stock”, {exact(now['max_stock'])}."
            )


def questions(item: Item, changed: Changes) -> list[str]:
    found = [
        f"“{label_of(name)}” of {exact(100 * changed[name])} means running out more often than not."
        for name in ("service_level", "fill_rate")
        if 0 < (changed.get(name) or 0) < 0.5
    ]
    cost, price = changed.get("unit_cost", item.unit_cost), changed.get("price", item.price)
    if changed.keys() & {"unit_cost", "price"} and cost and price and cost > price:
        found.append(f"The unit cost, {exact(cost)}, is above the price, {exact(price)}.")
    return found


def summary(changed: Changes) -> str:
    return "; ".join((_BY_NAME | _OWN_WORDS)[name].said(value) for name, value in changed.items())


def as_event(changed: Changes, id: str, location: str | None, sku: str) -> Item:
    """The `item` event for these changes. With no location, it also replaces the locations' own values."""
    given = {name: value for name, value in changed.items() if value is not None}
    cleared = tuple(name for name in changed if name not in given)
    return Item(id=id, location=location, sku=sku, everywhere=location is None, clear=cleared, **given)
