"""What every request must pass before it is served."""

import hashlib
import hmac
import ipaddress
import secrets
import threading
import time
from collections import deque
from collections.abc import Collection
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tieout.hub import users
from tieout.hub.users import User
from tieout.hub.versions import current_user
from tieout.web.board import Board

MAX_UPLOAD, MAX_BODY = 200 * 2**20, 2**18
SESSION, VISITOR = "tieout_session", "tieout_visitor"
LOGIN_LASTS = timedelta(hours=12)
_SAFE = ("GET", "HEAD")
_UPLOADS = ("/compare", "/api/compare")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Gate:
    """Checks Host and Origin, bounds the body, and adds the headers that bind the browser."""

    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        self._app, self._hosts = app, {each.lower() for each in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, received = Request(scope), 0
        most = MAX_UPLOAD if scope["path"] in _UPLOADS else MAX_BODY
        too_large = f"That is more than the {most // 2**10:,} KiB that can be sent at once."
        visitor = scope.setdefault("state", {})["visitor"] = request.cookies.get(
            VISITOR
        ) or secrets.token_urlsafe(24)

        async def bounded() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > most:
                raise HTTPException(413, too_large)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["Cache-Control"] = (
                    "no-cache" if scope["path"].startswith("/static/") else "no-store"
                )
                if VISITOR not in request.cookies and "html" in headers.get("content-type", ""):
                    headers.append(
                        "Set-Cookie", f"{VISITOR}={visitor}; Path=/; HttpOnly; SameSite=Lax"
                    )
            await send(message)

        length = request.headers.get("content-length", "")
        refusal = self._refusal(scope, request.headers)
        if refusal is None and length.isdigit() and int(length) > most:
            refusal = 413, too_large
        app = self._app if refusal is None else PlainTextResponse(refusal[1], refusal[0])
        return await app(scope, bounded, with_headers)

    def _refusal(self, scope: Scope, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "").lower()
        try:
            name, origin = (
                urlsplit(f"//{host}").hostname or "",
                urlsplit(headers.get("origin", f"//{host}").lower()).netloc,
            )
        except ValueError:
            return 400, "The Host or the Origin cannot be read."
        # Another site can make its own name lead here, but not an address.
        if (
            name not in self._hosts
            and not is_loopback(name)
            and not (self._hosts and _is_address(name))
        ):
            return 421, "The server does not go by that name. Start it with --allow-host."
        is_foreign = origin != host or headers.get("sec-fetch-site", "none") not in (
            "none",
            "same-origin",
        )
        is_link = headers.get("sec-fetch-mode") == "navigate" and scope["method"] in _SAFE
        return (
            (403, "Requests from other sites are refused.") if is_foreign and not is_link else None
        )


def _is_address(name: str) -> bool:
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return False


class Attempts:
    """Of logins, in the last quarter of an hour."""

    _SECONDS, _MOST_KEYS = 900, 100_000

    def __init__(self) -> None:
        self._lock, self._times = threading.Lock(), dict[tuple[str, str], deque[float]]()

    def count(self, name: str, client: str) -> None:
        """Before the password is looked at, so that guesses at once are counted too."""
        moment, limits = time.monotonic(), {(name, client): 5, ("", client): 30, (name, ""): 50}
        with self._lock:
            for key, most in limits.items():
                times = self._times.get(key, deque())
                if len(times) == most and moment - times[0] < self._SECONDS:
                    raise HTTPException(429, "Too many attempts. Try again in 15 minutes.")
            for key, most in limits.items():
                self._times.setdefault(key, deque(maxlen=most)).append(moment)
            while len(self._times) > self._MOST_KEYS:
                del self._times[next(iter(self._times))]

    def forgive(self, name: str, client: str) -> None:
        with self._lock:
            self._times.pop((name, client), None)
            for key in (("", client), (name, "")):
                if times := self._times.get(key):
                    times.pop()


def board_of(request: Request) -> Board:
    board: Board = request.app.state.board
    return board


TheBoard = Annotated[Board, Depends(board_of)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def viewer(request: Request, board: TheBoard, bearer: _Bearer) -> User:
    secret = bearer.credentials if bearer else request.cookies.get(SESSION, "")
    with board.store.reading() as link:
        # Once a login was needed it stays so, even if the last user is removed.
        request.app.state.needs_login = request.app.state.needs_login or users.exist(link)
        user = (
            users.by_token(link, secret)
            if request.app.state.needs_login
            else User(current_user(), users.ANALYST)
        )
    if user is None:
        raise HTTPException(401, "Log in, or send a token.", {"WWW-Authenticate": "Bearer"})
    request.state.user = user
    return user


Viewer = Annotated[User, Depends(viewer)]


def analyst(user: Viewer) -> User:
    if user.role != users.ANALYST:
        raise HTTPException(403, "Only an analyst can change things.")
    return user


Analyst = Annotated[User, Depends(analyst)]


def form_token(request: Request) -> str:
    """Another site can read neither cookie, and so cannot know this."""
    known = f"{request.state.visitor} {request.cookies.get(SESSION, '')}"
    return hashlib.sha256(f"form {known}".encode()).hexdigest()


async def from_our_form(request: Request) -> None:
    if request.method not in _SAFE:
        given = (await request.form(max_files=2)).get("csrf")
        if not isinstance(given, str) or not hmac.compare_digest(
            given.encode(), form_token(request).encode()
        ):
            raise HTTPException(403, "The form has expired. Load its page again.")


def not_by_cookie(request: Request, bearer: _Bearer) -> None:
    """A browser sends its cookie unasked, so that alone changes nothing through the API."""
    if request.method not in _SAFE and bearer is None and request.app.state.needs_login:
        raise HTTPException(401, "Send a token to change things.", {"WWW-Authenticate": "Bearer"})
