"""Trading a token for a browser's cookie."""

import time
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from restock.report.page import render
from restock.web.security import COOKIE, SESSION_SECONDS, Tokens, refuse_other_sites

router = APIRouter(include_in_schema=False)


def form(refused: bool = False) -> Response:
    return HTMLResponse(render("sign_in.html", refused=refused), 401, {"WWW-Authenticate": "Bearer"})


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    refuse_other_sites(request)
    tokens: Tokens = request.app.state.tokens
    fields = parse_qs((await request.body()).decode(errors="replace"))
    if (role := tokens.role_of(fields.get("token", [""])[0].strip())) is None:
        return form(refused=True)
    response = RedirectResponse("/", 303)
    secure = "https" in (request.url.scheme, request.headers.get("origin", "").partition(":")[0])
    session = tokens.session(role, int(time.time()) + SESSION_SECONDS)
    response.set_cookie(COOKIE, session, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    refuse_other_sites(request)
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE)
    return response
