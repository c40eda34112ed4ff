"""How one file's columns would be read, for someone to look over and correct with `Sources.columns`."""

from msgspec import Struct

from restock.contract.errors import InputError
from restock.files.lists import layouts
from restock.files.reading import Reading
from restock.files.sales import rows
from restock.files.sources import Source, Sources
from restock.files.tables.columns import LAYOUTS
from restock.files.tables.table import Table

_SAMPLES = 3


class Columns(Struct, frozen=True):
    fields: list[str]
    """All that this kind of file can have."""
    required: list[str]
    chosen: dict[str, str]
    """The header of each field that was found. One that the layout gives, such as the dates across a sheet, has ""."""
    samples: dict[str, list[str]]
    """A few cells under each header. They may be about a customer: show them, and do not store them."""
    notes: list[str]
    problem: str | None
    """Why the file cannot be read with these choices."""


def inspect_file(source: Source, kind: str, sources: Sources | None = None) -> Columns:
    """Say how a file's columns would be read as the `kind` of `Sources`. Raise `InputError` if it cannot be opened."""
    reading, layout = Reading(sources or Sources([])), LAYOUTS[kind]
    table = Table(source, layout, reading)
    samples = {header: table.sample(name)[:_SAMPLES] for name, header in table.headers().items()}
    problem = None
    try:
        (rows.prepare if kind == "sales" else layouts.prepare)(table)
    except InputError as error:
        problem = str(error)
    chosen = {field: table.title(field) for field in table.columns}
    return Columns(
        list(layout.fields), list(layout.required), chosen, samples, reading.notes + reading.warnings, problem
    )
