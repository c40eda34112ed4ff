"""The settings of an engine. A config file has the same shape."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Struct

from restock.contract.fields import about
from restock.contract.terms import Terms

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

    period: Annotated[Literal["day", "week"], about("How often beliefs are updated. Weekly totals need `week`.")] = (
        "day"
    )
    model: Annotated[
        Literal["counts", "normal"], about("`counts` suits any rate of sale. `normal` is the paper's model.")
    ] = "counts"
    timezone: Annotated[str, about("An IANA name, such as `Europe/Paris`. It says when a day ends.")] = "UTC"
    country: Annotated[str | None, about("An ISO code, such as `FR`, for public holidays.")] = None
    locations: Annotated[
        dict[str, Location], about("A `timezone` and `country` for each location that has its own.")
    ] = {}  # noqa: RUF012 (msgspec copies an empty default)
    suppliers: Annotated[dict[str, GroupTerms], about("Terms for every item of a supplier.")] = {}  # noqa: RUF012
    categories: Annotated[dict[str, GroupTerms], about("Terms for every item of a category.")] = {}  # noqa: RUF012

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
