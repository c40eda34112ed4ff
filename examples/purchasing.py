"""Turn restock's triggers into purchase orders in SQLite, and report orders and receipts back.

    python examples/purchasing.py run
    python examples/purchasing.py list
    python examples/purchasing.py receive ORDER DELIVERY_NOTE [--quantity N]

The loop itself is restock/bus/purchasing.py, which is short enough to copy into your own system.
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from restock.bus.client import Kafka, connect
from restock.bus.purchasing import Purchasing
from restock.cli.home import Data
from restock.cli.kafka import run_quietly, with_kafka
from restock.contract.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
Database = Annotated[Path, typer.Option(envvar="PURCHASING_DATABASE", help="The SQLite file.")]
DEFAULT = Path("purchasing.db")


@app.command()
@with_kafka
def run(kafka: Kafka, data: Data = None, database: Database = DEFAULT) -> None:
    """Order for each trigger, and report to restock, until stopped."""

    async def loop() -> None:
        with closing(Purchasing(database)) as purchasing:
            async with kafka.explained(), connect(data or kafka) as client:
                print(
                    f"Writing an order to {database} for each trigger in {data or kafka.topic('reorders')}.", flush=True
                )
                await purchasing.run(client)

    run_quietly(loop())


@app.command("list")
def list_orders(database: Database = DEFAULT) -> None:
    """Show the orders that have not wholly arrived."""
    with closing(Purchasing(database)) as purchasing:
        for order in purchasing.open_orders():
            print(f"{order.id}  {order.outstanding:,.10g} of {order.sku!r} for {order.location!r}")


@app.command()
def receive(order: str, delivery_note: str, quantity: float | None = None, database: Database = DEFAULT) -> None:
    """Book a delivery in: by default, all that is outstanding. `run` reports it."""
    with closing(Purchasing(database)) as purchasing:
        print("Booked." if purchasing.receive(order, delivery_note, quantity) else "That note was booked before.")


if __name__ == "__main__":
    try:
        app()
    except (InputError, sqlite3.OperationalError) as error:
        print(f"purchasing: {error}", file=sys.stderr)
        raise SystemExit(2) from None
