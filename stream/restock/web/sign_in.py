"""Trading a token for a browser's cookie."""

import time

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from restock.report.page import render
from restock.web.forms import Sent
from restock.web.security import COOKIE, SESSION_SECONDS, Tokens, refuse_other_sites

router = APIRouter(include_in_schema=False, dependencies=[Depends(refuse_other_sites)])


def form(refused: bool = False) -> Response:
    return HTMLResponse(render("sign_in.html", refused=refused), 401, {"WWW-Authenticate": "Bearer"})


@router.post("/sign-in")
async def sign_in(request: Request, sent: Sent) -> Response:
    tokens: Tokens = request.app.state.tokens
    if (role := tokens.role_of(sent.text("token"))) is None:
        return form(refused=True)
    response = RedirectResponse("/", 303)
    secure = "https" in (request.url.scheme, request.headers.get("origin", "").partition(":")[0])
    session = tokens.session(role, int(time.time()) + SESSION_SECONDS)
    response.set_cookie(COOKIE, session, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE)
    return response
