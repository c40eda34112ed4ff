"""When an event happened and arrived."""

from typing import NamedTuple


class Moment(NamedTuple):
    time: int
    """When it happened."""
    clock: int
    """The shard's clock as it arrived."""
