"""The settings of an engine. A config file has the same shape."""

from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct

from restock.contract.events import Terms

DEFAULT_TERMS = Terms(lead_time_days=7, review_days=7, cover_days=7, service_level=0.95)


class Location(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    timezone: str | None = None
    country: str | None = None

    def __post_init__(self) -> None:
        _check_zone(self.timezone)


class GroupTerms(Terms, forbid_unknown_fields=True, frozen=True):
    """Terms for every item of one supplier or category."""


class Settings(GroupTerms, kw_only=True, frozen=True):
    """The fields of `Terms` here hold for every item; those left out fall back on `DEFAULT_TERMS`."""

    period: Literal["day", "week"] = "day"
    model: Literal["counts", "normal"] = "counts"
    timezone: str = "UTC"
    country: str | None = None
    locations: dict[str, Location] = {}  # noqa: RUF012 (msgspec copies an empty default)
    suppliers: dict[str, GroupTerms] = {}  # noqa: RUF012
    categories: dict[str, GroupTerms] = {}  # noqa: RUF012

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_zone(self.timezone)

    @property
    def period_days(self) -> int:
        return 7 if self.period == "week" else 1

    def timezone_of(self, location: str | None) -> str:
        own = self.locations.get(location or "")
        return (own and own.timezone) or self.timezone

    def country_of(self, location: str) -> str | None:
        own = self.locations.get(location)
        return (own and own.country) or self.country


def _check_zone(name: str | None) -> None:
    try:
        ZoneInfo("UTC" if name is None else name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name!r}: use an IANA name such as Europe/Paris") from None
