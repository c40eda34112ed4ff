"""The `restock` command."""

import gc
import io
import sys

import typer

from restock.cli.allocate import allocate
from restock.cli.backtest import backtest
from restock.cli.demo import demo
from restock.cli.folder import backup, move, restore
from restock.cli.outlook import outlook
from restock.cli.publish import publish
from restock.cli.rebuild import rebuild
from restock.cli.replay import replay
from restock.cli.serve import serve
from restock.cli.simulate import simulate
from restock.cli.status import status
from restock.cli.sync import sync
from restock.cli.worker import worker
from restock.contract.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (demo, replay, backtest, simulate, outlook, allocate, publish, sync, worker, serve, status, rebuild):
    app.command()(command)
for command in (backup, restore, move):
    app.command(rich_help_panel="Data folders")(command)


@app.callback()
def _restock() -> None:
    """Sales in, reorder decisions out."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal may lack a character of an item's name.
    gc.set_threshold(200_000)  # By default garbage is collected every 700 new objects, and a batch has thousands.
    try:
        app()
    except InputError as error:
        print(f"restock: {error}", file=sys.stderr)
        raise SystemExit(2) from None
