"""The `restock` command."""

import sys

import typer

from restock.contract.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _restock() -> None:
    """Sales in, reorder decisions out."""


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"restock: {error}", file=sys.stderr)
        raise SystemExit(2) from None
