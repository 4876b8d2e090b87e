"""Templates, and how they spell values and links."""

import json
import re
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from tieout.hub import tickets
from tieout.hub.queries import NONE
from tieout.reports import listings, words
from tieout.web import guard

_MOST_TO_ALIGN = 400


def url(path: str, *given: Mapping[str, Any], **more: Any) -> str:
    merged = {name: value for each in (*given, more) for name, value in each.items()}
    query = urlencode(
        {name: value for name, value in merged.items() if value not in (None, "", [])}, doseq=True
    )
    return f"{path}?{query}" if query else path


def marked(source: str | None, target: str | None) -> list[list[tuple[str, bool]]]:
    """Each side in pieces, with whether the other side lacks that piece."""
    if source is None or target is None:
        return [[(words.value(each), source != target)] for each in (source, target)]
    left, right = words.change(source, target, _MOST_TO_ALIGN)
    steps = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    return [
        [(left[a:b], how != "equal") for how, a, b, _, _ in steps],
        [(right[a:b], how != "equal") for how, _, _, a, b in steps],
    ]


def _number(value: int | float | Decimal | str | None) -> str:
    if value is None:
        return ""
    return (
        f"{value:,.1f}"
        if isinstance(value, float)
        else format(Decimal(value), ",f").replace("-", "−")
    )


def _moment(value: datetime | date | None) -> str:
    return (
        f"{value.astimezone():%Y-%m-%d %H:%M}" if isinstance(value, datetime) else str(value or "")
    )


templates = Environment(
    loader=PackageLoader("tieout.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals.update(
    url=url,
    marked=marked,
    words=words,
    listings=listings,
    ROOT_CAUSES=tickets.ROOT_CAUSES,
    NONE=NONE,
)
templates.filters.update(
    number=_number,
    figure=lambda text: (
        _number(text)
        if re.fullmatch(r"-?[1-9][0-9]*(\.[0-9]+)?", text or "")
        else words.value(text)
    ),
    moment=_moment,
    loaded=json.loads,
    shown=lambda text: words.visible(str(text or "")),
    spaced=lambda name: str(name or "").replace("_", " ").lower(),
)


def page(request: Request, name: str, status: int = 200, **values: Any) -> HTMLResponse:
    user = getattr(request.state, "user", None)
    shared = {
        "user": user,
        "may_change": user is not None and user.role == "analyst",
        "needs_login": request.app.state.needs_login,
        "csrf": guard.form_token(request),
        "path": request.url.path,
        "here": request.url.path + f"?{request.url.query}" * bool(request.url.query),
        "done": DONE.get(request.cookies.get(_DONE, "")),
    }
    response = HTMLResponse(templates.get_template(f"{name}.html").render(shared | values), status)
    if _DONE in request.cookies:
        response.delete_cookie(_DONE)
    return response


_DONE = "tieout_done"
DONE = {
    "accept": "Accepted.",
    "withdraw": "The acceptance is withdrawn.",
    "resolve": "Resolved.",
    "assign": "Assigned.",
    "save": "Saved.",
    "match": "Matched.",
    "undo": "The match is undone, and its items are open.",
}


def back(to: str, done: str | None = None) -> RedirectResponse:
    """Only ever to a page of this server."""
    is_ours = to.startswith("/") and not to.startswith(("//", "/\\")) and to.isprintable()
    response = RedirectResponse(to if is_ours else "/", 303)
    if done:
        response.set_cookie(_DONE, done, max_age=30, httponly=True)
    return response
