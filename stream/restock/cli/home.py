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
REMEMBERED = ("period", "model", "timezone", "country", "locations")
"""What describes the shop rather than its terms. A server keeps them from one start to the next."""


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


def remembered(
    log: "Log", given: Settings, context: Context, names: tuple[str, ...] = Settings.__struct_fields__
) -> Settings:
    """`given`, with a data folder's own value for each of `names` that no option, variable or config file states."""
    from restock.local.log import LocalLog

    if not isinstance(log, LocalLog) or (stored := log.settings()) is None:
        return given
    stated = {name for name, value in context.params.items() if value is not None}
    if config := context.params["config"]:
        stated |= tomllib.loads(Path(config).read_text(encoding="utf-8-sig")).keys()
    return structs.replace(given, **{name: getattr(stored, name) for name in names if name not in stated})
