"""Trading a token for a browser's cookie."""

import re
import time

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from restock.contract.events import encode
from restock.report.page import render
from restock.web.forms import Sent
from restock.web.records.activity import SignedOut
from restock.web.security import COOKIE, SESSION_SECONDS, Tokens, refuse_other_sites, session_name
from restock.web.services import Using

router = APIRouter(include_in_schema=False, dependencies=[Depends(refuse_other_sites)])
_ON_THIS_SITE = re.compile(r"/(?![/\\])[!-~]*")
"""A path that is safe to redirect to.

A browser takes one that starts with two slashes, of either kind, for another site.
"""


def address_of(request: Request) -> str:
    path, query = (request.scope[part].decode("latin-1") for part in ("raw_path", "query_string"))
    return f"{path}?{query}" if query else path


def form(then: str, refused: bool = False) -> Response:
    return HTMLResponse(render("sign_in.html", then=then, refused=refused), 401, {"WWW-Authenticate": "Bearer"})


@router.post("/sign-in")
async def sign_in(request: Request, sent: Sent) -> Response:
    tokens: Tokens = request.app.state.tokens
    then = sent.text("then") if _ON_THIS_SITE.fullmatch(sent.text("then")) else "/"
    if (role := tokens.role_of(sent.text("token"))) is None:
        return form(then, refused=True)
    response = RedirectResponse(then, 303)
    secure = "https" in (request.url.scheme, request.headers.get("origin", "").partition(":")[0])
    session = tokens.session(role, int(time.time()) + SESSION_SECONDS)
    response.set_cookie(COOKIE, session, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
async def sign_out(request: Request, services: Using) -> Response:
    """End the session. That is recorded in the log, so a copy of the cookie is of no use on any server."""
    cookie = request.cookies.get(COOKIE, "")
    if request.app.state.tokens.role_of_session(cookie):
        services.records.activity.signed_out.add(name := session_name(cookie))
        await services.publisher.note(encode(SignedOut(name)))
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE)
    return response
