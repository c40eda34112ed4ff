"""The HTTP application."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response

from restock.web import api, ingest, purchase_orders, sign_in, webhooks
from restock.web.json_responses import Json, Problem, UntypedJson
from restock.web.limits import Limits
from restock.web.openapi_document import openapi
from restock.web.planner import (
    actions,
    approving,
    attention,
    budget,
    exports,
    files,
    frame,
    order_actions,
    order_screens,
    overview,
    parties,
    screens,
    terms,
    transfers,
    undoing,
)
from restock.web.planner.doing import Answered, respond
from restock.web.security import ACCESS, Tokens
from restock.web.services import Services

log = logging.getLogger(__name__)
_PAGE = (
    screens, overview, attention, order_screens, parties, exports, files,
    actions, approving, order_actions, terms, undoing, transfers, budget,
)  # fmt: skip
GUARDED: list[APIRouter] = [api.router, purchase_orders.router, *(module.router for module in _PAGE)]
"""GET needs the right to read, and any other method the right to write."""
_FEEDS = ("/events", "/webhooks/shopify", "/webhooks/square")


def create_app(services: Services, tokens: Tokens) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        services.records.start()
        yield
        await services.records.close()
        await services.publisher.close()
        await services.views.close()
        for till in services.tills.values():
            await till.api.close()

    # FastAPI's own documentation pages load scripts from another host.
    app = FastAPI(title="restock", version=version("restock"), lifespan=lifespan, openapi_url=None)
    app.state.services, app.state.tokens = services, tokens
    app.add_middleware(Limits)
    app.exception_handler(HTTPException)(_refused)
    app.exception_handler(Answered)(_answered)
    for failure in services.views.failures:
        app.exception_handler(failure)(_views_are_down)
    app.get("/health", summary="Whether the server runs", openapi_extra={"security": []})(_health)
    app.get("/openapi.json", include_in_schema=False, dependencies=[ACCESS])(lambda: UntypedJson(openapi(app)))
    app.include_router(sign_in.router)
    app.include_router(webhooks.router)
    app.include_router(ingest.router)
    for router in GUARDED:
        app.include_router(router, dependencies=[ACCESS])
    return app


async def _health() -> dict[str, str]:
    return {"status": "ok"}


async def _answered(_: Request, early: Answered) -> Response:
    return respond(early.answer)


async def _refused(request: Request, error: HTTPException) -> Response:
    if request.method == "POST" and (path := request.scope["path"]) in _FEEDS:
        request.app.state.services.refusals.count(path, error.status_code, error.detail)
    if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        if error.status_code == 401:
            return sign_in.form(sign_in.address_of(request))
        if error.status_code == 503:
            return frame.back_shortly(error.detail)
    return Json(Problem(error.detail), error.status_code, error.headers)


async def _views_are_down(request: Request, error: Exception) -> Response:
    name = request.app.state.services.views.name
    log.error("cannot use %s: %s", name, error)
    if "text/html" in request.headers.get("accept", ""):
        return frame.back_shortly(f"{name} is not answering. Nothing is lost: it is only a cache.")
    return Json(Problem(f"{name} is not answering. Try again shortly."), 503, {"Retry-After": "5"})
