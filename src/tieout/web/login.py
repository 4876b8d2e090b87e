"""Logging in and out."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from tieout.hub import users
from tieout.web import guard
from tieout.web.guard import TheBoard
from tieout.web.rendering import back, page

router = APIRouter()
_Field = Annotated[str, Form(max_length=2000)]


@router.get("/login")
def form(request: Request, to: str = "/") -> Response:
    return page(request, "login", to=to, failed=False)


@router.post("/login")
def log_in(
    request: Request, board: TheBoard, name: _Field = "", password: _Field = "", to: _Field = "/"
) -> Response:
    attempt = (name[:100] or " ", request.client.host if request.client else "unknown")
    request.app.state.attempts.count(*attempt)
    if not board.read(users.has_password, name, password):
        return page(request, "login", 401, to=to, failed=True)
    request.app.state.attempts.forgive(*attempt)
    with board.store.writing() as link:
        secret = users.new_token(link, name, guard.LOGIN_LASTS)
    response = back(to)
    response.set_cookie(guard.SESSION, secret, httponly=True, secure=request.url.scheme == "https")
    return response


@router.post("/logout")
def log_out(request: Request, board: TheBoard) -> Response:
    with board.store.writing() as link:
        users.end_token(link, request.cookies.get(guard.SESSION, ""))
    response = back("/login")
    response.delete_cookie(guard.SESSION)
    return response
