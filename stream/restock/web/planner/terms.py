"""Saving an item's settings, a supplier's terms, and the addresses that go on a purchase order."""

import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import urlencode

from fastapi import APIRouter, Response

from restock.runtime.lists import SeriesEntry
from restock.runtime.read_model import Query
from restock.views.cards import Card
from restock.web.forms import hidden, mistake
from restock.web.planner import settings
from restock.web.planner.actions import card_of, item_link
from restock.web.planner.doing import Acting
from restock.web.planner.settings import SETTINGS, SUPPLIER_TERMS, Changes, label_of
from restock.web.planner.unusual_quantities import name_of
from restock.web.records.activity import DetailKind, Details
from restock.web.services import Cached

router = APIRouter(prefix="/actions", include_in_schema=False)
DETAILS: dict[DetailKind, dict[str, str]] = {
    "business": {
        "name": "Business name",
        "email": "Email",
        "phone": "Phone",
        "tax_number": "Tax number",
        "currency": "Currency",
        "address": "Address",
    },
    "supplier": {
        "contact": "Contact",
        "email": "Email",
        "phone": "Phone",
        "account": "Our account",
        "address": "Address",
    },
    "location": {"address": "Delivery address"},
}
_LONGEST_DETAIL = 500


def supplier_link(name: str) -> str:
    return f"/supplier?{urlencode({'name': name})}"


def _refuse_to_clear(changed: Changes, cards: Iterable[Card]) -> None:
    stated = {name for card in cards for name in (*card.stated_here, *card.stated_everywhere)}
    for name, value in changed.items():
        if value is None and name not in stated:
            raise mistake(f"“{label_of(name)}” comes from restock's configuration. Enter a value to use in its place.")


@router.post("/settings")
async def change_settings(doing: Acting, views: Cached) -> Response:
    card, form = await card_of(doing), doing.form
    item, (location, sku) = card.standing.item, card.standing.key
    changed = settings.changes(form, SETTINGS, {each.name: each.shown(item) for each in SETTINGS})
    others = [entry.key for entry in (await views.find(SeriesEntry, Query(fields={"sku": sku}))).entries]
    affected = list((await views.cards(others)).values()) if form.text("everywhere") else [card]
    _refuse_to_clear(changed, affected)
    if changed.get("source") and not (await views.counts(SeriesEntry, [Query([changed["source"]])]))[0]:
        raise mistake(f"There is no location named “{changed['source']}”.")
    for each in affected:
        settings.refuse_contradictions(each.standing.item, changed)
    # Emptying a field that was set for every location must clear it there, or it would come straight back.
    general = [
        name
        for name, value in changed.items()
        if value is None and name in card.stated_everywhere and (len(others) == 1 or name not in card.stated_here)
    ]
    if general and len(others) > 1 and not form.text("everywhere"):
        raise mistake(f"“{label_of(general[0])}” is set for every location. Tick “At every location” to clear it.")
    doing.ask(settings.questions(item, changed))
    everywhere = bool(form.text("everywhere") or general)
    event = settings.as_event(changed, doing.id, None if everywhere else location, sku)
    name = f"{item.name or sku} at every location" if form.text("everywhere") else name_of(card)
    return await doing.perform(f"Changed {name}: {settings.summary(changed)}.", [event], item_link(card))


@router.post("/supplier-terms")
async def change_terms(doing: Acting, views: Cached) -> Response:
    """Save a supplier's terms, as settings of each of its items at the locations that buy the item from it."""
    supplier = hidden(doing.form.text("supplier"), str)
    changed = settings.changes(doing.form, SUPPLIER_TERMS, hidden(doing.form.text("shown"), dict[str, str]))
    by_sku: dict[str, list[SeriesEntry]] = defaultdict(list)
    for entry in (await views.find(SeriesEntry, Query())).entries:
        by_sku[entry.sku].append(entry)
    events, keys = [], []
    for sku, entries in by_sku.items():
        if own := [entry for entry in entries if entry.supplier == supplier]:
            places = [None] if len(own) == len(entries) else [entry.location for entry in own]
            events += [settings.as_event(changed, doing.id, place, sku) for place in places]
            keys.append(own[0].key)
    if not events:
        raise mistake("No item has this supplier, so there is nothing to give these terms to.")
    _refuse_to_clear(changed, (await views.cards(keys)).values() if None in changed.values() else ())
    what = f"Changed the terms of {supplier}: {settings.summary(changed)}."
    return await doing.perform(what, events, supplier_link(supplier))


@router.post("/details")
async def change_details(doing: Acting) -> Response:
    kind, name = hidden(doing.form.text("of"), tuple[DetailKind, str])
    typed = {field: doing.form.words(field, label, _LONGEST_DETAIL) for field, label in DETAILS.get(kind, {}).items()}
    fields = {field: text for field, text in typed.items() if text}
    if "email" in fields and not re.fullmatch(r"[^\s@,;<>]+@[^\s@,;<>]+\.\w+", fields["email"]):
        raise mistake(f"“{fields['email'][:60]}” is not an email address.")
    if fields == doing.records.activity.details(kind, name) or kind not in DETAILS:
        raise mistake("Nothing was changed.")
    link = supplier_link(name) if kind == "supplier" else "/locations"
    what = f"Changed the details of {name or 'the business'}."
    return await doing.perform(what, link=link, details=[Details(kind, name, fields)])
