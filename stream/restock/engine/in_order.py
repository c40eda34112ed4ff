"""Putting decisions in the order of the events that caused them, in whatever order those were handled."""

from typing import Any


class InOrder:
    def __init__(self, *lists: list[Any]) -> None:
        """Watch these lists of decisions. What they already hold stays where it is."""
        self._lists, self._held = lists, sum(map(len, lists))
        self._causes = [(decisions, len(decisions), list[int]()) for decisions in lists]

    def credit(self, index: int) -> None:
        """All that has been added since the last call comes from the event at `index`."""
        if (held := sum(map(len, self._lists))) > self._held:
            self._held = held
            for decisions, first, causes in self._causes:
                causes += [index] * (len(decisions) - first - len(causes))

    def sort(self) -> None:
        for decisions, first, causes in self._causes:
            if len(causes) > 1:
                decisions[first:] = [decisions[first + at] for at in sorted(range(len(causes)), key=causes.__getitem__)]
