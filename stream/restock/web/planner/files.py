"""The screen where a planner drops in exports, sees how their columns were read, and loads them."""

import asyncio
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response
from msgspec import Struct, ValidationError, convert, structs

from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.files.history import read_history
from restock.files.inspection import inspect_file
from restock.report.terminal import checks
from restock.runtime import publishing
from restock.tills.incoming import less_orders_placed
from restock.web.json_responses import Json
from restock.web.planner.frame import Framed, ScreenFrame
from restock.web.services import Services, Using
from restock.web.uploads import Upload, Uploaded

router = APIRouter(include_in_schema=False)
_SCRIPT = (files("restock.web.planner") / "files.js").read_bytes()
_LISTS_SECONDS = 60
"""To wait for the lists to show what was loaded."""
_ON_THE_PAGE: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"\badd (?=--)": "choose ",
    r"\bAdd (?=--)": "Choose ",
    r"--column (?:\w+\.)?(\w+)=HEADER": r"the right column for “\1”",
    r"--column (?:\w+\.)?(\w+)=(?![^\s,.)])": r"None for “\1”",
    r"--column (?:\w+\.)?(\w+)=": r"for “\1” the column ",
    r"--date-order dmy or --date-order mdy": "how the dates are written, under More choices",
    r"--decimal point or --decimal comma": "the decimal mark, under More choices",
    r"--overlap add": "“another till’s” under More choices",
    r"--overlap replace": "“a newer export” under More choices",
    r"--(sheet|till|keep|online-location)\b": lambda found: (
        f"“{found[1].replace('-', ' ').capitalize()}” under More choices"
    ),
    r": choose --period week| \(--period week\)": "",
    r": give your --timezone": ", which is this shop's time zone",
}
"""Rewordings for the file readers' messages, which name options of the command line."""


class Loaded(Struct):
    summary: list[str]
    to_check: list[str]
    """With none, the page goes straight to the order list."""


def screen(frame: ScreenFrame) -> Response:
    return frame.show("files", zone=frame.calendar.zone(None))


@router.get("/files")
async def show(frame: Framed) -> Response:
    return screen(frame)


@router.get("/files.js")
async def script() -> Response:
    return Response(_SCRIPT, media_type="text/javascript")


@router.post("/files/columns")
async def columns(upload: Uploaded) -> Response:
    """Say how the columns of the first uploaded file would be read."""
    try:
        found = await asyncio.to_thread(inspect_file, upload.paths[0], upload.manifest.files[0].kind, upload.sources)
    except InputError as error:
        raise HTTPException(422, _reworded(upload, str(error))) from None
    notes = [_reworded(upload, note) for note in found.notes]
    return Json(structs.replace(found, notes=notes, problem=found.problem and _reworded(upload, found.problem)))


@router.post("/files/load")
async def load(upload: Uploaded, services: Using) -> Response:
    if not upload.sources.sales:
        raise HTTPException(422, "Add the sales. The other files are as of the day on which they end.")
    try:
        async with services.loading:  # In a thread of its own, so that tills are not kept waiting.
            plan = await asyncio.to_thread(asyncio.run, _publish(upload, services))
    except InputError as error:
        raise HTTPException(422, _reworded(upload, str(error))) from None
    if plan.applied:
        await _lists_filled(services)
    reading = plan.history.reading
    to_check = [*checks(reading.warnings, reading.rejected, "Feeds"), *plan.notes]
    to_check += [f"{len(plan.rejected):,} row(s) were rejected: see Feeds."] * bool(plan.rejected)
    to_check += ["The files are stored, and will be applied when the engine is back."] * (not plan.applied)
    summary = [*reading.notes, plan.summary()[-1]]
    return Json(Loaded(*([_reworded(upload, line) for line in lines] for lines in (summary, to_check))))


async def _publish(upload: Upload, services: Services) -> publishing.Publication:
    """Publish the uploaded files. A data folder's first files also settle its time zone and its period."""
    log, settings = services.log, services.settings()
    async with log.explained():
        is_first = services.settle_on is not None and await publishing.is_empty(log)
        if is_first and (zone := upload.manifest.timezone):
            try:
                settings = convert(structs.asdict(settings) | {"timezone": zone}, Settings)
            except ValidationError as error:
                raise InputError(str(error)) from None
        history = read_history(upload.sources, settings, follow_period=is_first)
        rejected = history.reading.rejected
        rejected[:] = [structs.replace(each, source=upload.as_named(each.source)) for each in rejected]
        if is_first and services.settle_on:
            await services.settle_on(history.settings)
        history = await less_orders_placed(history, log)
        await publishing.send(plan := await publishing.fit(history, log), log, lambda _: None)
        await publishing.follow_up(plan, log)
    return plan


async def _lists_filled(services: Services) -> None:
    since = datetime.now(UTC)
    while datetime.now(UTC) < since + timedelta(seconds=_LISTS_SECONDS):
        said = (await services.views.shards()).freshness
        if said.checked_at and said.checked_at > since and said.complete and not said.updating:
            return
        await asyncio.sleep(0.1)


def _reworded(upload: Upload, text: str) -> str:
    text = upload.as_named(text)
    for option, words in _ON_THE_PAGE.items():
        text = re.sub(option, words, text)
    return text
