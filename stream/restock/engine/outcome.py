"""All that an engine has to say of a batch of events."""

from dataclasses import dataclass, field

from restock.contract.decisions import Anomaly, Answer, Applied, ApprovedOrder, OrderLineState, Trigger, Withdrawal
from restock.contract.events import Event, Traded
from restock.engine.triggers import Raised, Withdrawn


@dataclass
class Outcome:
    raised: list[Raised] = field(default_factory=list)
    withdrawn: list[Withdrawn] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    anomalies: list[Anomaly] = field(default_factory=list)
    orders: list[ApprovedOrder] = field(default_factory=list)
    order_lines: list[OrderLineState] = field(default_factory=list)
    applied: list[Applied] = field(default_factory=list)
    rejected: list[tuple[int, str, Event]] = field(default_factory=list)
    """Line, cause and event."""
    traded: list[Traded] = field(default_factory=list)
    """For the other shards."""
    uses: list[tuple[int, Event]] = field(default_factory=list)
    """The arrival and event of each use, or planned use, of a component that is another shard's."""

    @property
    def triggers(self) -> list[Trigger]:
        return [raised.trigger for raised in self.raised]

    @property
    def withdrawals(self) -> list[Withdrawal]:
        return [withdrawn.withdrawal for withdrawn in self.withdrawn]
