"""Who may read and who may write.

With no token set, that is anyone on this machine who calls the server by a loopback name. With tokens, it is whoever
shows one, or a browser that has signed in with one.
"""

import hashlib
import hmac
import ipaddress
import os
import re
import secrets
import time
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

from fastapi import Depends, HTTPException, Request

from restock.contract.errors import InputError

Role = Literal["read", "write"]
COOKIE = "restock-session"
SESSION_SECONDS = 30 * 86_400
MIN_TOKEN = 16
_PROXY_HEADERS = {"forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip", "via"}
_PORT = re.compile(r":[0-9]*$")


@lru_cache
def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def same(one: str, other: str) -> bool:
    """Compare secrets in a time that does not tell how much of them matches."""
    return hmac.compare_digest(one.encode(), other.encode())


@dataclass(frozen=True)
class Tokens:
    """The read token and the write token. The write token also reads."""

    read: str | None = field(default=None, repr=False)
    write: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for role, token in self._by_role.items():
            if not re.fullmatch(rf"[!-~]{{{MIN_TOKEN},}}", token):
                raise InputError(
                    f"RESTOCK_{role.upper()}_TOKEN must be at least {MIN_TOKEN} ASCII characters, with no spaces. "
                    "`openssl rand -hex 24` makes one"
                )
        if self.read and self.read == self.write:
            raise InputError("RESTOCK_READ_TOKEN and RESTOCK_WRITE_TOKEN must differ, or every reader could write")

    def __bool__(self) -> bool:
        return bool(self._by_role)

    @property
    def _by_role(self) -> dict[Role, str]:
        tokens: dict[Role, str | None] = {"read": self.read, "write": self.write}
        return {role: token for role, token in tokens.items() if token}

    def role_of(self, shown: str) -> Role | None:
        return next((role for role, token in self._by_role.items() if same(token, shown)), None)

    def session(self, role: Role, expires: int, own: str | None = None) -> str:
        """A cookie's value. It does not give the token away, and a change of token ends it. `own` tells it apart."""
        signed = f"{expires}.{own or secrets.token_hex(8)}"
        return f"{signed}.{hmac.digest(self._by_role[role].encode(), f'session {signed}'.encode(), 'sha256').hex()}"

    def role_of_session(self, cookie: str) -> Role | None:
        parts = re.match(r"([0-9]{1,12})\.([0-9a-f]{16})\.", cookie)
        if parts is None or int(parts[1]) < time.time():
            return None
        return next((role for role in self._by_role if same(self.session(role, int(parts[1]), parts[2]), cookie)), None)


def session_name(cookie: str) -> str:
    """A hash of the cookie, which is all that the log holds of a session that has ended."""
    return hashlib.sha256(cookie.encode()).hexdigest()[:32]


def token_in(file: Path) -> str:
    """The token that a file holds. If there is no such file, it is made with a new one, for this user alone."""
    try:
        if not (file.exists() and file.stat().st_size):
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT, 0o600), "w") as opened:
                print(secrets.token_hex(24), file=opened)
        return file.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot use the token file {file}: {error}") from None


def role_of(request: Request) -> Role | None:
    tokens: Tokens = request.app.state.tokens
    if not tokens:
        _require_local(request)
        return "write"
    scheme, _, shown = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return tokens.role_of(shown.strip())
    cookie = request.cookies.get(COOKIE, "")
    if session_name(cookie) in request.app.state.services.records.activity.signed_out:
        return None
    return tokens.role_of_session(cookie)


def _require_local(request: Request) -> None:
    """Refuse a request whose Host is not loopback, or that came by a proxy. That stops DNS rebinding."""
    host = _PORT.sub("", request.headers.get("host", "")).strip("[]")
    if not is_loopback(host) or not _PROXY_HEADERS.isdisjoint(request.headers.keys()):
        raise HTTPException(
            403,
            "With no token set, the server answers only to localhost, and not through a proxy. "
            "Set RESTOCK_READ_TOKEN and RESTOCK_WRITE_TOKEN.",
        )


def refuse_other_sites(request: Request) -> None:
    """Another site, or another port of this one, may link to a page and do nothing else.

    Browsers send Sec-Fetch-Site to localhost and over HTTPS, and Origin with every write and cross-origin read.
    """
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        allowed = site in ("same-origin", "none") or is_link
    else:
        allowed = "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
    if not allowed:
        raise HTTPException(403, "Requests from another site's page are refused.")


def _require(request: Request, needed: Role) -> None:
    refuse_other_sites(request)
    if (role := role_of(request)) is None:
        raise HTTPException(401, "Send a valid token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})
    if needed == "write" and role != "write":
        raise HTTPException(403, "This needs the write token.")


async def check_access(request: Request) -> None:
    """Require the right token. Any method but GET and HEAD counts as a write, so a route cannot forget to say so."""
    if request.app.state.tokens.role_of_session(request.cookies.get(COOKIE, "")):
        records = request.app.state.services.records
        await records.require(records.actions, current=False)  # They say which sessions have ended.
    _require(request, "read" if request.method in ("GET", "HEAD") else "write")


ACCESS = Depends(check_access)
