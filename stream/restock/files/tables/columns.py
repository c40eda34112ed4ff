"""The columns of each kind of file, and the headers they usually go by."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from restock.contract.events import ITEM_SETTINGS

Holds = Literal["dates", "clocks", "numbers", "money", "days", "text"]


class Clue(NamedTuple):
    """How to know a field's column under a header that is not listed. The words are those of `header_words`."""

    holds: Holds
    words: str = "-"
    """Sets of words, the surest first. The header must have all of one set. `?` is any unknown word."""
    beside: str = ""
    """The other words that it may have."""


class Layout(NamedTuple):
    """`fields` lists each field's usual headers, the surest first. A field's own name always comes before them."""

    kind: str
    fields: dict[str, str]
    required: tuple[str, ...]
    typed: bool = True
    """It may be typed by hand, so a row may leave out its last cells. In an export, a short row is a broken one."""
    clues: Mapping[str, Clue] = {}


_SERIES = {
    "sku": "lineitem sku, variant sku, product variant sku, sku id, sku code, sku number, stock code, item code,"
    "item id, item number, item no, item nbr, product code, product id, product number, article number, article no,"
    "article id, part number, part no, artikelnummer, unique id, plu, barcode, ean, upc, gtin, item,"
    "product, article, artikel, produit, producto, articulo, code, item name, product name, product title",
    "location": "location id, location name, store, store id, store code, store number, store no, store nbr,"
    "store name, shop, shop id, shop name, branch, branch id, site, site id, outlet, warehouse, filiale, magasin",
}
_SERIES_CLUES = {
    "sku": Clue("text", "sku, sku code, sku ?, item code, item name, item, item code ?", "item order line sale sold"),
    "location": Clue("text", "location code, location name, location", "order sale stock"),
}
_ITEM_CLUES = {
    "name": Clue("text", "item name, sku name", "order line sold"),
    "category": Clue("text", "category name, category", "item code order line"),
    "price": Clue("money", "unit price, sale price, price", "item sale order line net currency sold current"),
}
VAGUE = {"sales", "y", "period", "time"}
"""Usual names that give way to a plainer header: beside `transaction_qty`, `sales` is money."""
_NAME = "lineitem name, item name, product name, product title, description, item description, item, product, article"
_CATEGORY = "product category, item category, category name, product type, department, dept, dept id, cat id, family"
_QUANTITY = (
    "lineitem quantity, qty, quantity sold, qty sold, units, units sold, sold units, unit sales, sales quantity,"
    "sales qty, sales units, net quantity, net items sold, items sold, order quantity, order qty, quantity ordered,"
    "pieces, pcs, menge, anzahl, quantite, qte, cantidad, aantal"
)
_PRICE = "lineitem price, unit price, sell price, selling price, sale price, retail price, item price, preis, prix"
_COST = "cost, cost price, cost per item, cost per unit, purchase price, buy price"
_PROMO = "promotion, on promotion, on promo, is promo, promo flag"
_EXPIRES = "expiry, expiry date, expiration, expiration date, expires on, best before, use by, sell by, mhd, dlc"
OUTSTANDING = "outstanding, outstanding qty, outstanding quantity, open quantity, open qty, remaining, on order"
"""Quantities of an order from which what has been received is already taken."""

SALES = Layout(
    "sales",
    {
        "date": "sale date, sales date, invoice date, transaction date, order date, business date, created at, sold at,"
        "date time, timestamp, day, week, week start, week starting, week commencing, week ending, ds, period, datum,"
        "fecha, jour, transaction time, time",
        "time": "time of day, sale time, transaction time, order time, uhrzeit, zeit, heure, hora",
        **_SERIES,
        "quantity": f"{_QUANTITY}, sold, demand, sales, y",
        "price": _PRICE,
        "amount": "gross sales, net sales, sales amount, line total, revenue, sales, total",
        "promo": _PROMO,
        "in_stock": "is in stock",
        "out_of_stock": "stockout, sold out, oos",
        "category": _CATEGORY,
        "name": _NAME,
        "ticket": "ticket number, ticket id, ticket no, invoice no, invoice, invoice number, receipt,"
        "receipt number, receipt no, receipt id, transaction id, transaction, order id, order number, order no, order",
        "till": "till id, till no, register, register id, register name, terminal, terminal id, device, device id,"
        "device name, pos id, kasse, caisse",
        "status": "order status, financial status",
    },
    ("date", "sku"),
    typed=False,
    clues={
        **_SERIES_CLUES,
        **_ITEM_CLUES,
        "date": Clue(
            "dates",
            "date sale, date order, date, date order ?, date ?, day, week, month year, month",
            "line code sold time",
        ),
        "time": Clue("clocks", "time", "sale order day"),
        "quantity": Clue(
            "numbers",
            "quantity sold, quantity, sold, sold code, quantity code, quantity ?, sold ?, quantity delivery, unit sale",
            "item sale order line total net day week",
        ),
        "amount": Clue("money", "amount, total sale, net sale, total price", "sale total net currency line item"),
        "ticket": Clue("text", "order code", "sale"),
    },
)
STOCK = Layout(
    "stock",
    {
        **_SERIES,
        "on_hand": "stock on hand, quantity on hand, qty on hand, on hand qty, on hand quantity, soh, stock, "
        "stock level, stock quantity, stock qty, current stock, in stock, inventory, inventory quantity,"
        "variant inventory qty, count, counted, bestand, available, quantity, qty, units, menge",
        "date": "count date, counted at, counted on, as of, stock date, timestamp, datum, time",
        "expires": _EXPIRES,
        "reserved": "reserved quantity, reserved qty, qty reserved, committed, allocated",
        "available": "",
        "incoming": "on order, qty on order, quantity on order, on order qty, incoming quantity",
    },
    ("sku", "on_hand"),
    clues={
        **_SERIES_CLUES,
        "on_hand": Clue(
            "numbers",
            "hand, hand stock, stock, available, available stock, quantity",
            "quantity item current total unit",
        ),
        "date": Clue("dates", "date", "stock quantity current time"),
        "expires": Clue("dates", "expiry", "date item"),
        "available": Clue("numbers", "available", "quantity stock sale"),
        "incoming": Clue("numbers"),
    },
)
OPEN_ORDERS = Layout(
    "open orders",
    {
        **_SERIES,
        "quantity": f"{OUTSTANDING}, {_QUANTITY}, ordered, qty ordered, ordered qty, ordered quantity",
        "received": "received qty, qty received, received quantity, quantity received, delivered qty, qty delivered",
        "status": "po status, order status, line status, state",
        "due": "due date, expected, expected date, expected delivery, delivery date, eta, arrival, arrival date",
        "unit_cost": _COST,
        "order_id": "po, po number, po no, purchase order, order number, order no, order",
    },
    ("sku", "quantity"),
    clues={
        **_SERIES_CLUES,
        "quantity": Clue("numbers", "quantity order, quantity", "item line total"),
        "due": Clue("dates", "due, due delivery, delivery date", "date order line"),
        "order_id": Clue("text", "order code"),
    },
)
ITEMS = Layout(
    "items",
    {
        **_SERIES,
        **dict.fromkeys(ITEM_SETTINGS, ""),
        "lead_time_days": "lead time, lead days, lead time in days",
        "lead_time_working_days": "lead time business days, lead time workdays",
        "backorders": "allow backorders, backorders allowed",
        "review_days": "review period, review period days, review",
        "cover_days": "days of cover, days cover, cover",
        "service_level": "service",
        "shelf_life_days": "shelf life",
        "pack_size": "pack, case size, case pack, case qty, pack qty, units per case, order multiple",
        "min_order": "moq, minimum order, minimum order quantity, min order qty, min order quantity, min qty",
        "unit_cost": _COST,
        "price": _PRICE,
        "order_cost": "ordering cost",
        "stockout_cost": "shortage cost",
        "supplier": "vendor, supplier name, vendor name, lieferant, fournisseur",
        "supplier_sku": "vendor sku, mpn",
        "category": _CATEGORY,
        "name": _NAME,
        "active": "is active",
        "status": "item status, product status",
        "discontinued": "archived, is discontinued, inactive",
        "item_type": "",
    },
    ("sku",),
    clues={
        **_SERIES_CLUES,
        **_ITEM_CLUES,
        "lead_time_days": Clue("days", "lead", "time day week supplier delivery order current"),
        "pack_size": Clue("numbers", "pack size, pack quantity, order size", "unit item supplier"),
        "min_order": Clue("numbers", "minimum order", "quantity unit supplier"),
        "unit_cost": Clue("money", "unit cost, cost", "item price current supplier currency net"),
        "supplier_sku": Clue("text", "supplier sku, supplier item code", "current item"),
        "supplier": Clue("text", "supplier name, supplier", "current item"),
    },
)
PLANS = Layout(
    "plans",
    {
        **_SERIES,
        "start": "start date, from, starts, first day",
        "end": "end date, to, until, ends, last day",
        "price": f"promo price, {_PRICE}",
        "promo": _PROMO,
        "uplift": "",
        "daily_demand": "demand per day, daily forecast",
    },
    ("sku", "start", "end"),
    clues=_SERIES_CLUES,
)
DELIVERIES = Layout(
    "deliveries",
    {
        **_SERIES,
        "ordered": "order date, ordered on, ordered at, date ordered, ordered date",
        "received": "received date, received on, received at, date received, delivered, delivery date, receipt date",
    },
    ("sku", "ordered", "received"),
    clues=_SERIES_CLUES,
)
RECIPES = Layout(
    "recipes",
    {
        "sku": f"parent, parent sku, bundle, bundle sku, kit, kit sku, recipe, dish, {_SERIES['sku']}",
        "component": "component sku, ingredient, ingredient sku, child, child sku, material, part",
        "quantity": "qty, amount, units, quantity per unit, qty per, component quantity, component qty",
        "start": "start date, from, valid from, effective date, effective from",
    },
    ("sku", "component", "quantity"),
)
LAYOUTS = {
    layout.kind.replace(" ", "_"): layout for layout in (SALES, STOCK, OPEN_ORDERS, ITEMS, PLANS, DELIVERIES, RECIPES)
}
"""By the field of `Sources` that holds such a file."""
FIELDS = {field for layout in LAYOUTS.values() for field in layout.fields}


@lru_cache(maxsize=4096)
def squash(header: str) -> str:
    """A header without its case, accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", header).casefold())
