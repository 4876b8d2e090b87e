"""The page on which unmatched items are matched by hand, and its calls in the API."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import Response
from pydantic import Field

from tieout.hub import matches, standing
from tieout.web.api import Strict, answer
from tieout.web.filters import MAX_PAGE_SIZE, Given, InPath, Number, RunListing, Text
from tieout.web.guard import Analyst, TheBoard
from tieout.web.rendering import back, page

pages, api = APIRouter(), APIRouter(prefix="/api")


class Listing(RunListing):
    search: Text | None = None
    show: Literal["open", "matched"] = "open"


class Chosen(Given):
    chosen: list[Number] = Field([], max_length=MAX_PAGE_SIZE)
    confirm: Text | None = Field(None, pattern=r"^\d{1,18}(,\d{1,18})*$")
    undo: Number | None = None
    reason: str = ""
    back: str = "/matching"


class ByHand(Strict):
    ids: list[Number] = Field(max_length=MAX_PAGE_SIZE, description="Of open items.")
    reason: str | None = Field(None, description="Needed if their amounts differ.")


class Undoing(Strict):
    reason: str


@pages.get("/matching")
def matching(request: Request, board: TheBoard, given: Annotated[Listing, Query()]) -> Response:
    checks = {
        each["check"]: each for each in board.checks() if each["kind"] == "match" and each["run"]
    }
    check = checks.get(given.check or next(iter(checks), ""))
    rows, total, statement = [], None, []
    if check and given.show == "open":
        rows, total = board.read(
            matches.open_items, check["check"], given.offset, given.limit, given.search
        )
        statement = board.read(standing.one_run, check["run"])["report"].get("statement", [])
    elif check:
        rows = board.read(
            matches.matches, check["check"], given.offset, given.limit + 1, given.search
        )
    return page(
        request,
        "matching",
        checks=list(checks),
        check=check,
        given=given,
        rows=rows,
        total=total,
        statement=statement,
    )


@pages.post("/matching")
def decide(board: TheBoard, user: Analyst, asked: Annotated[Chosen, Form()]) -> Response:
    hub = board.hub.acting_as(user.name)
    if asked.undo is not None:
        hub.unmatch(asked.undo, reason=asked.reason)
        return back(asked.back, "undo")
    hub.match(
        map(int, asked.confirm.split(",")) if asked.confirm else asked.chosen,
        reason=asked.reason or None,
    )
    return back(asked.back, "match")


@api.get("/matches")
def listed(board: TheBoard, given: Annotated[Listing, Query()]) -> Response:
    """A match check's open items with their suggestions, or with `show` its matches."""
    asked = (board.hub.match_check(given.check), given.offset, given.limit, given.search)
    if given.show == "matched":
        return answer({"matches": board.read(matches.matches, *asked)})
    rows, total = board.read(matches.open_items, *asked)
    return answer({"total": total, "items": rows})


@api.post("/matches")
def add(board: TheBoard, user: Analyst, asked: ByHand) -> Response:
    """Matches open items by hand."""
    return answer({"match": board.hub.acting_as(user.name).match(asked.ids, reason=asked.reason)})


@api.post("/matches/{number}/undo")
def undo(board: TheBoard, user: Analyst, number: InPath, asked: Undoing) -> Response:
    """Its items are open again, and no later run puts them together."""
    return answer({"opened": board.hub.acting_as(user.name).unmatch(number, reason=asked.reason)})
