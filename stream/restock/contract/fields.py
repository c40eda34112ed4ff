"""The kinds of value that events and terms hold, with their limits."""

from typing import Annotated

from msgspec import Meta

MAX_QUANTITY = 1e9
MAX_TEXT = 256
MAX_DAYS = 730


def about(text: str) -> Meta:
    """A field's description, which `scripts/schemas` copies into the schemas and the manual."""
    return Meta(description=text)


Text = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)]
Time = Annotated[
    str, Meta(max_length=40, description="An ISO 8601 date, or date and time. With no offset it is local time.")
]
Quantity = Annotated[float, Meta(ge=0, le=MAX_QUANTITY)]
Signed = Annotated[float, Meta(ge=-MAX_QUANTITY, le=MAX_QUANTITY)]
Money = Annotated[float, Meta(ge=0, le=1e12)]
Days = Annotated[float, Meta(ge=0, le=MAX_DAYS)]
Probability = Annotated[float, Meta(gt=0, lt=1)]
