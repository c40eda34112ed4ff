"""For programs that send events to restock, or act on its decisions.

async with connect(Kafka("localhost:9092")) as client:  # or connect(Path("shop")), the folder of `serve --data`
    await client.publish([Sale(id="t9-1", sku="A12", quantity=2)])
    async with client.triggers() as feed:
        triggers = await feed.poll()
"""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any, Generic, TypeVar

from restock.bus.connection import Kafka
from restock.bus.log import KafkaLog
from restock.contract.decisions import Answer, ApprovedOrder, OrderLineState, Trigger, Withdrawal
from restock.contract.decoding import decode
from restock.contract.events import Event, encode
from restock.local.log import LocalLog
from restock.runtime.log import Follower, Log, places_of, source_of
from restock.runtime.records import Place, decoded
from restock.runtime.sending import Sender, open_sender
from restock.runtime.streams import ANSWERS, ORDER_LINES, ORDERS, TRIGGERS, WITHDRAWALS, Decisions

__all__ = ["Client", "Feed", "Kafka", "connect"]
_Decision = TypeVar("_Decision")


class Feed(Generic[_Decision]):
    """Reads one kind of decision.

    It skips the records of aborted transactions, which a worker that dies leaves behind.
    """

    def __init__(self, log: Log, kind: Decisions, follower: Follower, positions: Mapping[int, int]) -> None:
        self._log, self._kind, self._follower = log, kind, follower
        self.positions = dict(positions)
        """By partition, the offset after the last record returned. Store it with what you did, in one transaction."""

    async def poll(self, seconds: float = 1) -> list[_Decision]:
        """Return the new decisions, waiting up to `seconds` for the first. Those of one series are in order."""
        decisions = []
        for partition, records in (await self._follower.poll(seconds)).items():
            source = source_of(self._log, Place(self._kind.stream, partition))
            decisions += [decision for _, decision in decoded(records, self._kind.type, source)]
            self.positions[partition] = records[-1].offset + 1
        return decisions

    async def catch_up(self) -> list[_Decision]:
        """Return every unread decision that was made before this call, and maybe later ones."""
        places = places_of(self._kind.stream, (await self._log.prepare())[self._kind.stream])
        decisions = []
        for place, held in zip(places, await self._log.extents(places), strict=True):
            while await self._follower.reached(place.partition) < held.stop:
                decisions += await self.poll(0.05)
        return decisions


class Client:
    def __init__(self, log: Log, sender: Sender) -> None:
        self._log, self._sender = log, sender

    async def publish(self, events: Iterable[Event]) -> None:
        """Send events, and return once all are durably stored.

        If one is not valid, raise `InputError` and send none.
        """
        await self._sender.send([decode(encode(event)) for event in events])

    def triggers(self, positions: Mapping[int, int] | None = None) -> AbstractAsyncContextManager[Feed[Trigger]]:
        """Follow the triggers, from an earlier feed's `positions` or from the first ever raised."""
        return self._feed(TRIGGERS, positions or {})

    def orders(self, positions: Mapping[int, int] | None = None) -> AbstractAsyncContextManager[Feed[ApprovedOrder]]:
        """The orders that planners approved. Buy from these or from the triggers, never both."""
        return self._feed(ORDERS, positions or {})

    def order_lines(
        self, positions: Mapping[int, int] | None = None
    ) -> AbstractAsyncContextManager[Feed[OrderLineState]]:
        """Each change to a line of a purchase order: its quantity, its date, what has come, a cancellation."""
        return self._feed(ORDER_LINES, positions or {})

    def withdrawals(self, positions: Mapping[int, int] | None = None) -> AbstractAsyncContextManager[Feed[Withdrawal]]:
        """The triggers whose need has gone. Dismiss each that you have not bought."""
        return self._feed(WITHDRAWALS, positions or {})

    def answers(self, positions: Mapping[int, int] | None = None) -> AbstractAsyncContextManager[Feed[Answer]]:
        """What is left of each trigger that has been ordered, delivered or dismissed, by you or anyone else."""
        return self._feed(ANSWERS, positions or {})

    @asynccontextmanager
    async def _feed(self, kind: Decisions, positions: Mapping[int, int]) -> AsyncIterator[Feed[Any]]:
        async with self._log.follow(kind.stream, positions) as follower:
            yield Feed(self._log, kind, follower, positions)


@asynccontextmanager
async def connect(home: Kafka | Path) -> AsyncIterator[Client]:
    """Open a client on Kafka, or on the folder of a `restock serve --data` on this machine, running or not."""
    with ExitStack() as stack:
        log: Log = KafkaLog(home) if isinstance(home, Kafka) else stack.enter_context(closing(LocalLog(Path(home))))
        async with open_sender(log) as sender:
            yield Client(log, sender)
