"""`--data`: the embedded home, in place of Kafka and Redis."""

import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import structs
from typer import Context, Option

from restock.contract.errors import InputError
from restock.contract.settings import Settings

if TYPE_CHECKING:
    from restock.bus.connection import Kafka
    from restock.runtime.log import Log

Data = Annotated[
    Path | None,
    Option(
        envvar="RESTOCK_DATA", metavar="DIR", help="Keep everything in this folder, with no Kafka, Redis or worker."
    ),
]
_OF_THE_SHOP = ("period", "model", "timezone", "country", "locations")
"""The settings that are not terms."""


@contextmanager
def open_log(data: Path | None, kafka: "Kafka", partitions: int | None = None, create: bool = False) -> Iterator["Log"]:
    if data is None:
        from restock.bus.log import KafkaLog

        yield KafkaLog(kafka, partitions)
        return
    from restock.local.log import LocalLog

    if partitions not in (None, 1):
        raise InputError("a data folder has one partition: `restock move` takes it to Kafka, which can have more")
    with closing(LocalLog(data, create=create)) as log:
        log.refuse_if_moved()
        yield log


def remembered(log: "Log", given: Settings, context: Context) -> Settings:
    """`given`, with a data folder's own value for each setting that no option, variable or config file states.

    A config file replaces all the terms, so that one can be taken out.
    """
    from restock.engine.statements import RIVALS
    from restock.local.log import LocalLog

    if not isinstance(log, LocalLog) or (stored := log.settings()) is None:
        return given
    stated = {name for name, value in context.params.items() if value is not None}
    stated.update(*(rivals for rivals in RIVALS if stated.intersection(rivals)))
    names: tuple[str, ...] = Settings.__struct_fields__
    if config := context.params["config"]:
        names = _OF_THE_SHOP
        stated |= tomllib.loads(Path(config).read_text(encoding="utf-8-sig")).keys()
    return structs.replace(given, **{name: getattr(stored, name) for name in names if name not in stated})
