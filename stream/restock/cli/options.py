"""Options that several commands share. Each can also be set as RESTOCK_… in the environment."""

import functools
import inspect
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from restock.contract.settings import Settings
from restock.files.config import read_config

Broker = Annotated[str, Option(envvar="RESTOCK_BROKER", metavar="HOST:PORT", help="The Kafka broker.")]
Redis = Annotated[str, Option(envvar="RESTOCK_REDIS", metavar="URL", help="The Redis server.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the report and the tables.")]
Start = Annotated[
    datetime | None,
    Option(formats=["%Y-%m-%d"], metavar="DATE", help="The first day to test on. Default: the sales' last quarter."),
]
DEFAULT_BROKER = "localhost:9092"
DEFAULT_REDIS = "redis://localhost:6379"

Command = Callable[..., None]


def option_group(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command the options of `build`, and pass it what `build` returns as its argument `name`."""
    shared = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**options: Any) -> None:
            built = build(**{key: options.pop(key) for key in shared})
            command(**options, **{name: built})

        own = [parameter for key, parameter in inspect.signature(command).parameters.items() if key != name]
        parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *shared.values())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _setting(name: str, help: str) -> Any:
    return Option(envvar=f"RESTOCK_{name.upper()}", help=help, rich_help_panel="Settings")


def read_settings(
    config: Annotated[Path | None, _setting("config", "A TOML file of settings. Options override it.")] = None,
    period: Annotated[Literal["day", "week"] | None, _setting("period", "Default: day.")] = None,
    model: Annotated[Literal["counts", "normal"] | None, _setting("model", "Default: counts.")] = None,
    timezone: Annotated[str | None, _setting("timezone", "An IANA name. Default: UTC.")] = None,
    country: Annotated[str | None, _setting("country", "An ISO code such as FR, for public holidays.")] = None,
    lead_time_days: Annotated[float | None, _setting("lead_time_days", "Order to delivery. Default: 7.")] = None,
    review_days: Annotated[float | None, _setting("review_days", "Between chances to order. Default: 7.")] = None,
    cover_days: Annotated[float | None, _setting("cover_days", "To order above the reorder point. Default: 7.")] = None,
    service_level: Annotated[float | None, _setting("service_level", "Between 0 and 1. Default: 0.95.")] = None,
    fill_rate: Annotated[float | None, _setting("fill_rate", "Share of demand to serve, in place of that.")] = None,
    holding_cost: Annotated[float | None, _setting("holding_cost", "To hold a unit for a week.")] = None,
    order_cost: Annotated[float | None, _setting("order_cost", "To place an order.")] = None,
    stockout_cost: Annotated[float | None, _setting("stockout_cost", "To lose the sale of a unit.")] = None,
) -> Settings:
    return read_config(config, {key: value for key, value in locals().items() if key != "config"})


with_settings = option_group("settings", read_settings)
