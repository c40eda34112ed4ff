"""Carrying out what a planner does: once, on record, and with an answer that says whether it took effect.

1. The action is written to the activity stream, so every server shows it as pending and can undo it.
2. Its events are sent.
3. The answer waits for the engine's word on each of them.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal

import xxhash
from fastapi import Depends, HTTPException, Request, Response
from msgspec import Raw, Struct, json, structs

from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import Event, encode, sku_of
from restock.report.page import count
from restock.runtime.records import BATCH_BYTES
from restock.web.forms import Form, Sent, mistake
from restock.web.json_responses import Json
from restock.web.planner.frame import Framed, ScreenFrame
from restock.web.records.activity import Action, Details, Done, NewOrder
from restock.web.records.records import Records
from restock.web.services import Services, Using

WAIT_SECONDS = 3
"""How long a request waits for the engine. After that the action is shown as pending."""
_SHOWN_SECONDS = 0.5
"""How much longer it waits for the lists to show what the engine has done."""
_CAUSES_NAMED = 3


class ActionReply(Struct, omit_defaults=True):
    detail: str
    state: Literal["done", "partly", "pending", "refused", "asking"]
    undo: str | None = None
    """The id by which the action can be undone."""
    link: str = ""
    questions: list[str] = []
    sure: str = ""
    """With `questions`: send it back with the form to go ahead."""


class Answered(Exception):
    """Ends a request early with this answer."""

    def __init__(self, answer: ActionReply) -> None:
        self.answer = answer


class NumberTaken(Exception):
    """Another server has just given out the same order number."""


def respond(answer: ActionReply) -> Response:
    return Json(answer, {"pending": 202, "refused": 409, "asking": 409}.get(answer.state, 200))


def causes(done: Done) -> str:
    """Why events were rejected, as sentences."""
    rejected = [(place, cause.replace("`", "")) for place, cause in done.answers.items() if cause]
    named = len(done.action.events) > 1
    said = [
        f"{sku_of(done.events[place]) or 'All'}: {cause}." if named else f"{cause[0].upper()}{cause[1:]}."
        for place, cause in rejected[:_CAUSES_NAMED]
    ]
    return " ".join([*said, *[f"And {len(rejected) - len(said):,} more."] * (len(rejected) > len(said))])


@dataclass
class Doing:
    """One request's action. Until it has been sent, this server starts no other, so its checks still hold then."""

    id: str
    """The same for a repeat of the request. The action's events should have it too."""
    form: Form
    frame: ScreenFrame
    services: Services
    turn: AsyncExitStack

    @property
    def records(self) -> Records:
        return self.services.records

    def ask(self, questions: Sequence[str]) -> None:
        """Stop here, unless the planner has seen these very questions and said to go ahead."""
        if questions and self.form.text("sure") != (sure := xxhash.xxh3_64_hexdigest(json.encode(questions))):
            raise Answered(ActionReply("Nothing is saved yet.", "asking", questions=list(questions), sure=sure))

    async def perform(
        self,
        what: str,
        events: Sequence[Event] = (),
        link: str = "",
        *,
        inverse: Sequence[Event] = (),
        undoes: str | None = None,
        new_orders: Sequence[NewOrder] = (),
        details: Sequence[Details] = (),
    ) -> Response:
        """Record the action, send its events and answer with the outcome.

        `what` is a sentence in the past tense. Undoing the action voids its events, unless `inverse` is given.
        """
        stamped = [structs.replace(event, page_action=f"{self.id}/{place}") for place, event in enumerate(events)]
        action = Action(
            *(self.id, datetime.now(UTC), what, link, _checked(stamped), _checked(inverse), undoes),
            *(list(new_orders), list(details)),
        )
        if len(record := encode(action)) > BATCH_BYTES:
            raise mistake(f"{len(events):,} changes are too many for one go, so nothing was saved. Do them in parts.")
        await self.services.publisher.note(record)
        activity = self.records.activity
        if not await self.records.actions.wait(
            lambda: activity.one(self.id) or (self.id, action.time) in activity.ignored, WAIT_SECONDS
        ):
            raise HTTPException(503, "That could not be confirmed. It is safe to try again.", {"Retry-After": "5"})
        if (done := activity.one(self.id)) is None:
            raise NumberTaken
        return respond(await self.finish(done))

    async def finish(self, done: Done) -> ActionReply:
        """Send the events that the engine has not answered, and wait for it.

        Sending one twice is safe, as it has an id.
        """
        await self.services.publisher.send([event for n, event in enumerate(done.events) if n not in done.answers])
        await self.turn.aclose()
        id, activity = done.action.id, self.records.activity
        if await self.records.actions.wait(lambda: activity.is_answered(id), WAIT_SECONDS):
            done = activity.one(id) or done
            await asyncio.gather(self.records.order_lines.catch_up(_SHOWN_SECONDS), self._shown(done))
        return _answer(done)

    async def _shown(self, done: Done) -> None:
        with suppress(TimeoutError, *self.services.views.failures):
            async with asyncio.timeout(_SHOWN_SECONDS):
                while done.answers and not done.is_refused:
                    clock = (await self.services.views.shards()).freshness.clock
                    if clock and clock.timestamp() >= done.applied_at:
                        return
                    await asyncio.sleep(0.02)


def _answer(done: Done) -> ActionReply:
    what, undo, link = done.action.what, done.action.id if done.can_be_undone else None, done.action.link
    if done.is_pending:
        return ActionReply(
            f"Pending: {what} It is stored, and takes effect when restock has caught up.", "pending", undo
        )
    if done.is_refused:
        return ActionReply(f"Not saved. {causes(done)}", "refused")
    if rejected := sum(map(bool, done.answers.values())):
        return ActionReply(
            f"{what} But {count(rejected, 'change was', 'changes were')} not made. {causes(done)}", "partly", undo, link
        )
    return ActionReply(what, "done", undo, link)


def _checked(events: Sequence[Event]) -> list[Raw]:
    """Encode the events, refusing any that the engine could not read, since it would never answer that one."""
    records = list(map(encode, events))
    try:
        for record in records:
            decode(record)
    except InputError:
        raise mistake("Something in the form is too long or too large, so nothing was saved.") from None
    return list(map(Raw, records))


async def _doing(request: Request, form: Sent, frame: Framed, services: Using) -> AsyncIterator[Doing]:
    """Begin a request's action. Its id is a hash of the form, so a repeat is known and a corrected form is new.

    The page's script gives a form a new `attempt` after each answer, so the same thing can be done twice on purpose.
    """
    said = {"attempt": [secrets.token_hex(12)]} | {name: each for name, each in form.all.items() if name != "sure"}
    id = f"page-{xxhash.xxh3_128_hexdigest(json.encode([request.url.path, said]))[:24]}"
    records = services.records
    await records.require(records.actions, records.order_lines, current=False)
    async with AsyncExitStack() as turn:
        await turn.enter_async_context(records.turn)
        doing = Doing(id, form, frame, services, turn)
        if done := records.activity.one(id):
            raise Answered(await doing.finish(done))
        yield doing


Acting = Annotated[Doing, Depends(_doing)]
