"""Settings from a TOML file, and the options that override them."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

import msgspec

from restock.contract.errors import InputError
from restock.contract.settings import Settings


def read_config(config: Path | None, given: Mapping[str, object]) -> Settings:
    """Read the file, if any, and lay the `given` options over it. An option of None leaves the file's value."""
    try:
        stored = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the config file {config}: {error}") from None
    try:
        settings = msgspec.convert(stored | {key: value for key, value in given.items() if value is not None}, Settings)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {error}") from None
    for country in filter(None, (settings.country, *(each.country for each in settings.locations.values()))):
        from holidays import list_supported_countries  # slow to import, and --help needs none

        if country.upper() not in list_supported_countries():
            raise InputError(f"bad setting: no holidays are known for {country!r}: give an ISO code such as FR")
    return settings
