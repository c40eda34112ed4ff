"""A purchase order as its supplier sees it: no stock, forecast or reason. As a table, a workbook or an email."""

import io
from dataclasses import dataclass
from urllib.parse import quote

import xlsxwriter
import xxhash

from restock.contract.events import MAIN_LOCATION, encode
from restock.files.output import to_csv
from restock.report.page import cents, day, exact
from restock.views.purchase_orders import PurchaseOrder, PurchaseOrderLine

COLUMNS = {
    "supplier_sku": "Your code",
    "sku": "Our code",
    "name": "Item",
    "packs": "Packs",
    "pack_size": "Units a pack",
    "quantity": "Units",
    "unit_cost": "Unit cost",
    "total": "Total",
    "due": "Deliver by",
    "location": "Deliver to",
}
_MAIL_CHARACTERS = 1900
"""Windows and some mail programs cut a link at about 2,000."""


@dataclass(frozen=True)
class Document:
    """An order, with what was entered on the page of the business, the supplier and the delivery address."""

    order: PurchaseOrder
    business: dict[str, str]
    supplier: dict[str, str]
    location: dict[str, str]
    note: str
    was_sent: bool

    @property
    def title(self) -> str:
        return f"Purchase order {self.order.number}{', cancelled' * (self.order.status == 'cancelled')}"

    @property
    def lines(self) -> list[PurchaseOrderLine]:
        return [line for line in self.order.lines if line.wanted]

    @property
    def dropped(self) -> list[PurchaseOrderLine]:
        """What the supplier may have been sent, and is no longer to deliver."""
        return [line for line in (*self.order.cancelled, *self.order.lines) if not line.wanted and self.was_sent]

    @property
    def fingerprint(self) -> str:
        """A hash of all that the supplier needs to be told, to see whether the order has changed since it was sent."""
        asked = [(line.location, line.sku, line.quantity, line.unit_cost, line.due) for line in self.order.lines]
        return xxhash.xxh3_64_hexdigest(encode([asked, self.note]))

    def parties(self) -> dict[str, list[str]]:
        """The lines of each address that has any."""
        business, supplier, place = self.business, self.supplier, self.order.location
        account = supplier.get("account") and f"Our account: {supplier['account']}"
        own_address = self.location.get("address") or (business.get("address") if place == MAIN_LOCATION else None)
        blocks = {
            "Supplier": [self.order.supplier, *map(supplier.get, ("contact", "address", "email", "phone")), account],
            "From": [business.get(name) for name in ("name", "address", "email", "phone", "tax_number")],
            "Deliver to": [business.get("name") if place == MAIN_LOCATION else place, own_address],
        }
        filled = {title: "\n".join(filter(None, parts)).splitlines() for title, parts in blocks.items()}
        return {title: lines for title, lines in filled.items() if lines}

    def total(self) -> str | None:
        """With the currency, and with a word on any lines that it leaves out."""
        if self.order.total is None:
            return None
        amount = f"{self.business.get('currency', '')} {cents(self.order.total)}".strip()
        return f"{amount}, without the lines that have no cost" if self.order.uncosted else amount


def row_of(line: PurchaseOrderLine) -> list[object]:
    """In the order of `COLUMNS`."""
    return [
        *(line.supplier_sku, line.sku, line.name, line.packs, line.pack_size if line.packs is not None else None),
        *(line.wanted, line.unit_cost, line.total, line.due, line.location),
    ]


def as_csv(document: Document) -> bytes:
    order = document.order
    rows = ([order.number, order.placed, line.supplier, *row_of(line)] for line in document.lines)
    return to_csv(["order", "date", "supplier", *COLUMNS], rows)


def as_xlsx(document: Document) -> bytes:
    file, order = io.BytesIO(), document.order
    shown = list(COLUMNS)[: -1 if order.location else None]
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        sheet, bold = book.add_worksheet("Purchase order"), book.add_format({"bold": True})
        sheet.add_write_handler(str, type(sheet).write_string)  # No text is to run as a formula.
        money = book.add_format({"num_format": "#,##0.00##"})
        for place, name in enumerate(shown):
            width = 40 if name == "name" else 18 if name.endswith("sku") else 13
            sheet.set_column(place, place, width, money if name in ("unit_cost", "total") else None)
        sheet.write(0, 0, document.title, book.add_format({"bold": True, "font_size": 16}))
        facts = {"Date": day(order.placed), **{name: ", ".join(lines) for name, lines in document.parties().items()}}
        facts |= {"Note": document.note, "Currency": document.business.get("currency", "")}
        at = 1
        for name, text in facts.items():
            if text:
                sheet.write(at, 0, name, bold)
                sheet.write(at, 1, text)
                at += 1
        sheet.write_row(at := at + 1, 0, map(COLUMNS.get, shown), book.add_format({"bold": True, "bottom": 1}))
        sheet.repeat_rows(at)
        for line in document.lines:
            sheet.write_row(at := at + 1, 0, row_of(line)[: len(shown)])
        total = book.add_format({"bold": True, "top": 1, "num_format": "#,##0.00"})
        label = "Total, without the lines that have no cost" if order.uncosted else "Total"
        sheet.write_row(at := at + 1, 0, [label, *[None] * (shown.index("total") - 1), order.total], total)
        for line in document.dropped:
            sheet.write_row(at := at + 1, 0, [line.supplier_sku, line.sku, line.name, "Cancelled"])
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
    return file.getvalue()


def mail_link(document: Document) -> str:
    """A mailto link to the supplier. A link cannot attach a file, so it holds the lines where they fit."""
    order, parties = document.order, document.parties()
    listed = [
        f"{exact(line.wanted)} x {line.name or line.sku} ({line.supplier_sku or line.sku})"
        + (f", {exact(line.packs)} packs of {exact(line.pack_size or 0)}" if line.packs else "")
        + (f", by {day(line.due)}" if line.due != order.due else "")
        + (f", to {line.location}" if order.location is None else "")
        for line in document.lines
    ]
    listed += [f"Cancelled: {line.name or line.sku} ({line.supplier_sku or line.sku})" for line in document.dropped]
    address = "Deliver to: " + ", ".join(parties["Deliver to"]) if "Deliver to" in parties else ""
    total = f"Total: {document.total()}" if document.total() and document.lines else ""
    asked = f"Please deliver by {day(order.due)}:" if document.lines else "Please cancel this order."
    start = f"mailto:{quote(document.supplier.get('email', ''), safe='@')}?subject={quote(document.title, safe='')}"

    def link(*paragraphs: str) -> str:
        body = "\n\n".join(filter(None, (*paragraphs, document.business.get("name"))))
        return f"{start}&body=" + quote("\r\n".join(body.splitlines()), safe="")

    whole = link(document.title, asked, "\n".join(listed), total, address, document.note)
    return whole if len(whole) <= _MAIL_CHARACTERS else link(f"{document.title} is attached.")
