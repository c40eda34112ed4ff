"""`POST /webhooks/shopify` and `/webhooks/square`. The vendor's signature stands in for a token."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Literal

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from restock.tills.exported import leave_out_exported
from restock.tills.lookups import LookupFailed
from restock.tills.shopify import Shopify
from restock.tills.square import Square
from restock.tills.till import Till, Translation
from restock.tills.variables import Variables
from restock.web.json_responses import Json, Problem
from restock.web.openapi_document import json_of
from restock.web.services import Using

log = logging.getLogger(__name__)

router = APIRouter()


class Translated(msgspec.Struct):
    accepted: int
    rejected: int


def configured_tills(environment: Mapping[str, str]) -> dict[str, Till]:
    """The vendors whose webhook secret is set, by name."""
    tills: dict[str, Till] = {}
    for name, kind in (("shopify", Shopify), ("square", Square)):
        if (variables := Variables(environment, name.upper())).get("SECRET"):
            tills[name] = kind(variables)
    return tills


@router.post(
    "/webhooks/{vendor}",
    summary="Receive a till's webhook",
    openapi_extra={"requestBody": json_of(dict, "As the vendor sends it."), "security": []},
    responses={
        200: json_of(Translated, "The events are stored, and so are the lines that could not be used."),
        401: json_of(Problem, "The signature is wrong."),
        404: json_of(Problem, "No secret is set for this vendor."),
        503: json_of(Problem, "The log or the vendor's API did not answer in time. The vendor will try again."),
    },
)
async def post_webhook(vendor: Literal["shopify", "square"], request: Request, services: Using) -> Response:
    """Needs the vendor's signature header, and no token."""
    if (till := services.tills.get(vendor)) is None:
        raise HTTPException(404, f"This webhook is off: RESTOCK_{vendor.upper()}_SECRET is not set.")
    body = await request.body()
    if not till.is_genuine(request.headers, body):
        raise HTTPException(401, "The signature is wrong, or is for another shop or address.")
    try:
        async with asyncio.timeout(till.answer_seconds):
            try:
                out = await till.translate(request.headers, body)
            except msgspec.DecodeError as error:
                # It would fail again each time, and Shopify ends a subscription that keeps failing.
                out = Translation(vendor)
                out.reject(0, f"the webhook cannot be read: {error}", {"topic": request.headers.get("x-shopify-topic")})
            await leave_out_exported(out, services.publisher.exported)
            await services.publisher.send(out.events, out.rejections)
    except (LookupFailed, TimeoutError) as error:
        cause = str(error) or "the log or the vendor's API did not answer in time"
        log.error("cannot take a webhook from %s: %s", vendor, cause)
        raise HTTPException(503, f"Try again: {cause}.") from None
    return Json(Translated(len(out.events), len(out.rejections)))
