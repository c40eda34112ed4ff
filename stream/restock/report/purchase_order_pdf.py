"""A purchase order as a PDF."""

import io
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any
from xml.sax.saxutils import escape

from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Paragraph, SimpleDocTemplate, Spacer, Table

from restock.report.page import cents, day, exact, unit_money
from restock.report.purchase_order import Document
from restock.views.purchase_orders import PurchaseOrderLine

_MARGIN = 44
_WIDTH = A4[0] - 2 * _MARGIN - 12
"""In points, inside the frame's own padding."""
_QUIET, _RULE = HexColor("#5c6776"), HexColor("#d0d5dd")
_ASIAN_FONTS = {"STSong-Light": "gbk", "HeiseiMin-W3": "cp932", "HYSMyeongJo-Medium": "cp949"}
"""Fonts that a PDF reader supplies, each with an encoding that has much the same characters."""
_TEXT = ParagraphStyle("text", fontName="Regular", fontSize=9.5, leading=12.5)
_NUMBER = ParagraphStyle("number", _TEXT, alignment=2)
_LABEL = ParagraphStyle("label", _TEXT, fontName="Semibold", fontSize=8.5, textColor=_QUIET)
_NUMBER_LABEL = ParagraphStyle("number label", _LABEL, alignment=2)
_TITLE = ParagraphStyle("title", _TEXT, fontName="Semibold", fontSize=20, leading=26)
_TOTAL = ParagraphStyle("total", _NUMBER, fontName="Semibold", fontSize=12, leading=16)
_FLUSH = [
    ("VALIGN", (0, 0), (-1, -1), "TOP"),
    ("LEFTPADDING", (0, 0), (0, -1), 0),
    ("RIGHTPADDING", (-1, 0), (-1, -1), 0),
]


def as_pdf(document: Document) -> bytes:
    order, file = document.order, io.BytesIO()
    dates = f"Ordered on {day(order.placed)}."
    if len({line.due for line in document.lines}) == 1:
        dates += f" Please deliver by {day(order.due)}."
    story = [_text(document.title, _TITLE), _text(dates), Spacer(0, 14)]
    if parties := document.parties():
        cells = [[_text(title, _LABEL), *map(_text, lines)] for title, lines in parties.items()]
        story += [Table([cells], [_WIDTH / 3] * len(cells), style=_FLUSH, hAlign="LEFT", splitInRow=1), Spacer(0, 14)]
    if document.lines:
        story += [_lines(document), Spacer(0, 8)]
        story += [_text(f"Total: {total}", _TOTAL)] if (total := document.total()) else []
    if document.dropped:
        story += [Spacer(0, 10), _text("Cancelled: please do not deliver", _LABEL)]
        story += [_text(f"{line.name or line.sku} ({line.supplier_sku or line.sku})") for line in document.dropped]
    if document.note:
        story += [Spacer(0, 10), _text("Note", _LABEL), *map(_text, document.note.splitlines())]

    def foot(canvas: Any, page: Any) -> None:
        footer = _text(f"{document.title[:80]} · page {page.page}", _NUMBER_LABEL)
        footer.wrapOn(canvas, _WIDTH, _MARGIN)
        footer.drawOn(canvas, _MARGIN + 6, _MARGIN / 2)

    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN)
    about = {"title": document.title, "author": document.business.get("name", ""), "subject": "", "creator": "restock"}
    SimpleDocTemplate(file, pagesize=A4, **margins, **about).build(story, onFirstPage=foot, onLaterPages=foot)
    return file.getvalue()


def _lines(document: Document) -> Table:
    """A column that no line needs is left out."""
    lines = document.lines
    dated, costed = len({line.due for line in lines}) > 1, any(line.total is not None for line in lines)
    # A heading, a width in points, whether it holds numbers, and the cells.
    columns: list[tuple[str, int, bool, list[str | None]]] = [
        ("Your code", 68, False, [line.supplier_sku for line in lines]),
        ("Item", 0, False, [f"{line.name} ({line.sku})" if line.name else line.sku for line in lines]),
        ("Deliver to", 56, False, [None if document.order.location else line.location for line in lines]),
        ("Deliver by", 56, False, [str(line.due) if dated else None for line in lines]),
        ("Packs", 52, True, list(map(_packs, lines))),
        ("Units", 44, True, [exact(line.wanted) for line in lines]),
        ("Unit cost", 50, True, [unit_money(line.unit_cost) if costed else None for line in lines]),
        ("Total", 58, True, [cents(line.total) if costed else None for line in lines]),
    ]
    columns = [column for column in columns if any(column[3])]
    spare = _WIDTH - sum(width for _, width, _, _ in columns)
    cells = [
        [
            _text(title, _NUMBER_LABEL if numeric else _LABEL),
            *(_text(t or "", _NUMBER if numeric else _TEXT) for t in texts),
        ]
        for title, _, numeric, texts in columns
    ]
    style = [
        *(("LEFTPADDING", (0, 0), (-1, -1), 3), ("RIGHTPADDING", (0, 0), (-1, -1), 3), *_FLUSH),
        *(("LINEBELOW", (0, 0), (-1, -1), 0.4, _RULE), ("LINEBELOW", (0, 0), (-1, 0), 0.8, _QUIET)),
    ]
    widths = [width or spare for _, width, _, _ in columns]
    return Table(list(map(list, zip(*cells, strict=True))), widths, style=style, repeatRows=1, splitInRow=1)


def _packs(line: PurchaseOrderLine) -> str | None:
    return f"{exact(line.packs)} × {exact(line.pack_size or 0)}" if line.packs else None


def _text(text: str, style: ParagraphStyle = _TEXT) -> Paragraph:
    runs = ((font, escape("".join(run))) for font, run in groupby(" ".join(text.split()), _font_for))
    _own_characters()
    return Paragraph("".join(f'<font name="{font}">{run}</font>' if font else run for font, run in runs), style)


@cache
def _font_for(character: str) -> str | None:
    """The Asian font that a character needs. None for the document's own font, which shows a box for one it lacks."""
    if ord(character) in _own_characters():
        return None
    return next((font for font, encoding in _ASIAN_FONTS.items() if character.encode(encoding, "ignore")), None)


@cache
def _own_characters() -> set[int]:
    """Registers the fonts. Source Sans has the Latin, Greek and Cyrillic alphabets."""
    for weight in ("Regular", "Semibold"):
        font = TTFont(weight, str(files("font_source_sans_pro") / "files" / f"SourceSansPro-{weight}.ttf"))
        pdfmetrics.registerFont(font)
    for name in _ASIAN_FONTS:
        pdfmetrics.registerFont(UnicodeCIDFont(name))
    return set(font.face.charToGlyph)
