"""A set of whole numbers that come in runs, such as the days on which a shop traded."""

from bisect import bisect_left, bisect_right

from msgspec import Struct


class IntRanges(Struct, array_like=True, gc=False):
    edges: list[int] = []
    """The first number of each run and the one after its last, in rising order."""

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __contains__(self, number: int) -> bool:
        return bisect_right(self.edges, number) % 2 == 1

    def add(self, start: int, stop: int) -> None:
        """Add the numbers from `start` to just before `stop`."""
        left, right = bisect_left(self.edges, start), bisect_right(self.edges, stop)
        self.edges[left:right] = [start] * (left % 2 == 0) + [stop] * (right % 2 == 0)

    def run_of(self, member: int) -> range:
        place = bisect_right(self.edges, member)
        return range(self.edges[place - 1], self.edges[place])

    def last_before(self, stop: int) -> int:
        """The largest member below `stop`, or -1 if there is none."""
        place = bisect_left(self.edges, stop)
        return stop - 1 if place % 2 else self.edges[place - 1] - 1 if place else -1

    def has_any(self, start: int, stop: int) -> bool:
        return self.last_before(stop) >= start

    def numbers(self) -> set[int]:
        return {each for run in zip(self.edges[::2], self.edges[1::2], strict=True) for each in range(*run)}
