"""The activity list, and taking an action back."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from fastapi import Query as Parameter
from msgspec import convert, structs

from restock.contract.decoding import decode
from restock.contract.events import Approve, Event, Void, sku_of
from restock.web.planner.doing import Acting, Doing, causes, respond
from restock.web.planner.frame import Framed
from restock.web.records.activity import Done
from restock.web.services import Recorded

router = APIRouter(include_in_schema=False)
ACTIONS_A_PAGE = 50


@router.get("/activity")
async def activity(
    frame: Framed, records: Recorded, q: str = "", page: Annotated[int, Parameter(ge=0, le=10**6)] = 0
) -> Response:
    await records.require(records.actions, current=False)
    found = records.activity.latest(q, page * ACTIONS_A_PAGE, ACTIONS_A_PAGE + 1)
    return frame.show(
        "activity", actions=found[:ACTIONS_A_PAGE], page=page, more=len(found) > ACTIONS_A_PAGE, causes=causes
    )


@router.post("/actions/undo")
async def undo(doing: Acting) -> Response:
    """Take an action back. It is undone once, however many people ask."""
    activity = doing.records.activity
    if (done := activity.one(doing.form.text("undo"))) is None:
        raise HTTPException(404, "That is not in the activity list.")
    doing.id = f"undo-{done.action.id}"
    if begun := activity.one(doing.id):
        return respond(await doing.finish(begun))
    if not done.can_be_undone:
        raise HTTPException(409, "There is nothing to undo.")
    _check_orders(doing, done)
    inverse = [decode(bytes(each)) for each in done.action.inverse] or list(map(_void, done.standing_events[::-1]))
    return await doing.perform(f"Undone: {done.action.what}", inverse, done.action.link, undoes=done.action.id)


def _void(event: Event) -> Void:
    said = structs.asdict(event)
    of = event.__struct_config__.tag
    return convert({"of": of, "id": said["id"], "location": said["location"], "sku": sku_of(event)}, Void)


def _check_orders(doing: Doing, done: Done) -> None:
    lines = {(each.order_id, each.location, each.sku) for each in done.standing_events if isinstance(each, Approve)}
    questions = []
    for number in sorted({number or "" for number, _, _ in lines}):
        order = doing.records.orders.one(number)
        if order and any(line.received for line in order.lines if (number, line.location, line.sku) in lines):
            raise HTTPException(409, f"Goods have been received on {number}. Undo that first, or close the order.")
        if doing.records.activity.details("sent", number):
            questions.append(f"{number} has been sent, so you will need to tell the supplier.")
    doing.ask(questions)
