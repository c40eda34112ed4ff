"""Pages from the templates in this package. A page extends `page.html`, and loads nothing from elsewhere."""

from datetime import date, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

_UNITS = ((86_400, "days"), (3600, "hours"), (60, "min"), (1, "s"))


def number(value: float | None) -> str:
    """A quantity with as many decimals as matter at its size."""
    if value is None or value != value:
        return "–"
    digits = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    text = f"{value:,.{digits}f}"
    return text.rstrip("0").rstrip(".") if digits else text


def exact(value: float) -> str:
    """A quantity to act on, which must not be rounded."""
    return f"{value:,.6f}".rstrip("0").rstrip(".")


def plain(value: float) -> str:
    """A quantity for a form's field."""
    return exact(value).replace(",", "")


def money(value: float | None) -> str:
    return "–" if value is None or value != value else f"{value:,.{0 if abs(value) >= 1000 else 2}f}"


def cents(value: float | None) -> str:
    """Money in a column, where the decimal points must line up."""
    return "–" if value is None else f"{value:,.2f}"


def unit_money(value: float | None) -> str:
    """The cost of one unit, which may have fractions of a cent."""
    return cents(value) if value is None or round(value, 2) == value else exact(value)


def percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f}%"


def whole(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


def day(value: date) -> str:
    return f"{value:%a} {value.day} {value:%b %Y}"


def short_day(value: date) -> str:
    return f"{value.day} {value:%b}"


def moment(value: datetime) -> str:
    return f"{short_day(value)}, {value:%H:%M}"


def duration(seconds: float) -> str:
    size, unit = next(each for each in _UNITS if seconds >= 2 * each[0] or each[0] == 1)
    return f"{max(seconds, 0) // size:,.0f} {unit}"


def count(amount: int, singular: str, plural: str | None = None) -> str:
    return f"{amount:,} {singular if amount == 1 else plural or singular + 's'}"


_templates = Environment(
    loader=PackageLoader("restock.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_FILTERS = (number, exact, plain, money, cents, unit_money, percent, whole, day, short_day, moment, duration)
_templates.filters |= {function.__name__: function for function in _FILTERS}
_templates.filters["count_of"] = count


def render(template: str, **values: object) -> Markup:
    return Markup(_templates.get_template(template).render(**values))
