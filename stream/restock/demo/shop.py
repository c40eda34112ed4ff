"""The demo's shop: a seeded year and a half of a small grocer, as the files that a planner would have."""

from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from restock.contract.arrays import Floats
from restock.files.output import to_csv, write_files
from restock.files.sources import Sources

DAYS = 78 * 7
SPIKED, SHIFTED, SOLD_OUT, DROPPED, UNCOUNTED = "PAN-01", "DRK-02", "DRK-01", "HOM-05", "SNK-05"
_WEEK = np.array([0.8, 0.8, 0.9, 1.0, 1.25, 1.45, 0.8])
SUPPLIERS = {
    "DRK": ("Drinks wholesaler", 3),
    "PAN": ("Dry goods importer", 10),
    "SNK": ("Snack maker", 5),
    "HOM": ("Household depot", 7),
}
CATEGORIES = {"DRK": "Drinks", "PAN": "Pantry", "SNK": "Snacks", "HOM": "Household"}


class Product(NamedTuple):
    sku: str
    name: str
    daily: float
    price: float
    pack: int
    days_in_stock: float


PRODUCTS = [
    Product("DRK-01", "Sparkling water 1 l", 34, 0.95, 12, 6),
    Product("DRK-02", "Oat milk 1 l", 11, 2.40, 6, 5),
    Product("DRK-03", "Orange juice 1 l", 16, 2.90, 6, 19),
    Product("DRK-04", "Ginger beer 330 ml", 7, 1.60, 24, 9),
    Product("DRK-05", "Cold brew coffee", 4, 3.20, 12, 25),
    Product("DRK-06", "Lemonade 750 ml", 9, 2.10, 6, 22),
    Product("PAN-01", "Plain flour 1 kg", 12, 1.50, 10, 14),
    Product("PAN-02", "Olive oil 500 ml", 6, 8.90, 6, 8),
    Product("PAN-03", "Spaghetti 500 g", 21, 1.30, 20, 30),
    Product("PAN-04", "Chopped tomatoes", 26, 0.85, 24, 4),
    Product("PAN-05", "Basmati rice 1 kg", 8, 3.10, 10, 12),
    Product("PAN-06", "Saffron 1 g", 0.15, 7.50, 5, 10),
    Product("PAN-07", "Truffle salt", 0.4, 6.20, 6, 300),
    Product("SNK-01", "Salted crisps", 28, 1.20, 24, 10),
    Product("SNK-02", "Dark chocolate 100 g", 14, 2.60, 15, 24),
    Product("SNK-03", "Oat biscuits", 9, 1.80, 12, 3),
    Product("SNK-04", "Roasted almonds", 5, 3.90, 10, 28),
    Product("SNK-05", "Rice cakes", 3, 1.40, 12, 20),
    Product("HOM-01", "Kitchen roll", 10, 2.20, 12, 12),
    Product("HOM-02", "Washing-up liquid", 5, 1.90, 8, 35),
    Product("HOM-03", "Bin bags", 3, 2.80, 10, 26),
    Product("HOM-04", "Light bulb E27", 0.7, 4.50, 4, 7),
    Product("HOM-05", "Scented candle", 2, 6.90, 6, 30),
]
BUNDLE = Product("BOX-01", "Picnic box", 2, 6.50, 1, 0)
"""It is put together as it sells."""
IN_THE_BUNDLE = {"DRK-06": 1.0, "SNK-01": 2.0, "SNK-02": 1.0}
SHOP, WAREHOUSE, SHIPPING_DAYS = "Shop", "Warehouse", 2
VIA_THE_WAREHOUSE = [product for product in PRODUCTS if product.sku.startswith("HOM") and product.sku != DROPPED]


def write_shop(folder: Path, today: date, seed: int = 7) -> Sources:
    """Write the shop's files. Its sales end on the last Sunday before `today`."""
    random = np.random.default_rng(seed)
    monday = today - timedelta(today.weekday())
    days = [monday - timedelta(DAYS - n) for n in range(DAYS)]
    sales, stock, items = [], [], list[tuple[object, ...]]()
    for product in (*PRODUCTS, BUNDLE):
        sold = random.poisson(demand_of(product) * random.gamma(40, 1 / 40, DAYS))
        empty = range(DAYS - 33, DAYS - 27) if product.sku == SOLD_OUT else ()
        sales += [
            (day, SHOP, product.sku, 0 if n in empty else int(sold[n]), product.price, "no" if n in empty else "yes")
            for n, day in enumerate(days)
            if sold[n] or n in empty
        ]
    for product in PRODUCTS:
        if product.sku != UNCOUNTED:
            stock.append((SHOP, product.sku, round(product.daily * product.days_in_stock)))
        supplier, lead_time = SUPPLIERS[product.sku[:3]]
        category, cost = CATEGORIES[product.sku[:3]], round(0.6 * product.price, 2)
        items.append((None, product.sku, product.name, category, supplier, lead_time, product.pack, cost, None))
    items.append((None, BUNDLE.sku, BUNDLE.name, *[None] * 6))
    for product in VIA_THE_WAREHOUSE:
        stock.append((WAREHOUSE, product.sku, product.pack * round(product.daily * 10 / product.pack)))
        items.append((SHOP, product.sku, None, None, None, SHIPPING_DAYS, None, None, WAREHOUSE))
    terms = ("name", "category", "supplier", "lead_time_days", "pack_size", "unit_cost", "source")
    orders = [("PO-1041", "PAN-04", 480, monday + timedelta(2)), ("PO-1033", "PAN-05", 100, monday - timedelta(4))]
    files = {
        "sales.csv": to_csv(("date", "location", "sku", "quantity", "price", "in_stock"), sorted(sales)),
        "stock.csv": to_csv(("location", "sku", "on_hand"), stock),
        "open_orders.csv": to_csv(("order_id", "sku", "quantity", "due"), orders),
        "items.csv": to_csv(("location", "sku", *terms), items),
        "recipes.csv": to_csv(
            ("sku", "component", "quantity"), [(BUNDLE.sku, *part) for part in IN_THE_BUNDLE.items()]
        ),
    }
    write_files(folder, files)
    paths = [folder / name for name in files]
    return Sources(paths[:1], stock=paths[1], open_orders=paths[2], items=paths[3], recipes=paths[4])


def demand_of(product: Product) -> Floats:
    """Busy weekends and a gentle year, and for a few products a story that the report should tell."""
    swing = 0.2 if product.sku.startswith("DRK") else 0.05
    demand: Floats = product.daily * np.resize(_WEEK, DAYS) * (1 + swing * np.sin(2 * np.pi * np.arange(DAYS) / 365))
    if product.sku == SPIKED:
        demand[-12] *= 9
    if product.sku == SHIFTED:
        demand[-25:] *= 3.2
    if product.sku == DROPPED:
        demand[-150:] = 0
    return demand
