"""Which files make up a history, and what settles doubt about how they are written."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    import polars as pl

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Overlap = Literal["add", "replace"]


class Frame(Struct, frozen=True, eq=False):
    """A table that is in memory already. Messages call it `name`, and number its rows from 1."""

    name: str
    rows: "pl.DataFrame"

    def __str__(self) -> str:
        return self.name


Source = Path | Frame


class Sources(Struct, frozen=True):
    sales: Sequence[Source]
    stock: Source | None = None
    open_orders: Source | None = None
    items: Source | None = None
    plans: Source | None = None
    deliveries: Source | None = None
    columns: dict[str, str] = {}
    """The header of each field whose name is not a usual one. An empty header says that there is no such column.

    `stock.location` is for that kind of file alone.
    """
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    sheet: str | None = None
    online_location: str | None = None
    """Where the online orders of a Shopify export are filled from."""
    overlap: Overlap | None = None
    """Whether sales files for the same days are from different tills, or the same sales exported again."""
    till: str | None = None
    """It goes into the id of each row, so that another till's rows, published later, are not taken for repeats."""
    keep: Sequence[str] = ()
    """Statuses, types, names and SKUs whose rows are demand, whatever they look like."""
    leave_out: Sequence[str] = ()
    """Those whose rows are not."""
    tickets: bool = False
    """Keep the sales' `ticket` column. Nearly every row has its own, so it is slow to read."""
    recipes: Source | None = None

    def columns_of(self, kind: str) -> dict[str, str]:
        """`columns`, as they apply to one kind of file."""
        prefix = f"{kind.replace(' ', '_')}."
        own = {key.removeprefix(prefix): header for key, header in self.columns.items() if key.startswith(prefix)}
        return {field: header for field, header in self.columns.items() if "." not in field} | own

    def paths(self) -> list[Path]:
        sources = (*self.sales, self.stock, self.open_orders, self.items, self.plans, self.deliveries, self.recipes)
        return [source for source in sources if isinstance(source, Path)]
