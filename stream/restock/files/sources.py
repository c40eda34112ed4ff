"""Which files make up a history, and what settles doubt about how they are written."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


class Sources(Struct, frozen=True):
    sales: list[Path]
    stock: Path | None = None
    open_orders: Path | None = None
    items: Path | None = None
    plans: Path | None = None
    deliveries: Path | None = None
    columns: dict[str, str] = {}
    """The header of each field whose name is not a usual one. An empty header says that there is no such column."""
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    sheet: str | None = None
    tickets: bool = False
    """Keep the sales' `ticket` column. Nearly every row has its own, so it is slow to read."""

    def paths(self) -> list[Path]:
        return [*self.sales, *filter(None, (self.stock, self.open_orders, self.items, self.plans, self.deliveries))]
