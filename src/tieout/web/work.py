"""The pages on which discrepancies and tickets are worked."""

import shutil
import tempfile
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from starlette.background import BackgroundTask

from tieout.errors import TieoutError
from tieout.hub import queries, standing
from tieout.hub.queries import Selection
from tieout.web.filters import Filters, Given, InPath, Listing, Number, TicketListing
from tieout.web.guard import Analyst, TheBoard
from tieout.web.rendering import back, page, url

router = APIRouter()
MAX_EXPORTED = {"xlsx": 100_000, "csv": 2_000_000}


class Action(Given):
    action: Literal["accept", "withdraw", "resolve", "assign"]
    chosen: list[Number] = []  # noqa: RUF012
    expected: Number | None = None
    """Set to act on all that the URL's filters pick."""
    reason: str = ""
    until: date | None = None
    assignee: str = ""
    back: str = "/discrepancies"


class TicketChange(Given):
    assignee: str | None = None
    state: Literal["open", "in_progress"] | None = None
    root_cause: Literal["source_system", "interface", "human_error"] | None = None
    step: str | None = None
    comment: str | None = None


@router.get("/discrepancies")
def discrepancies(
    request: Request, board: TheBoard, given: Annotated[Listing, Query()]
) -> HTMLResponse:
    rows, total = board.discrepancies(given.selection(), given.sort, given.offset, given.limit)
    return page(
        request,
        "discrepancies",
        rows=rows,
        total=total,
        given=given,
        choices=board.read(queries.choices),
        most=MAX_EXPORTED,
    )


@router.post("/discrepancies")
def act(
    board: TheBoard,
    user: Analyst,
    given: Annotated[Filters, Query()],
    asked: Annotated[Action, Form()],
) -> RedirectResponse:
    which = Selection(ids=tuple(asked.chosen)) if asked.expected is None else given.selection()
    if asked.expected is None and not asked.chosen:
        raise TieoutError("Tick the discrepancies first, or choose all that fit the filters.")
    board.change(
        user.name,
        asked.action,
        which,
        **asked.model_dump(include={"reason", "until", "assignee", "expected"}),
    )
    return back(asked.back, asked.action)


@router.get("/discrepancies.{ending}")
def export(
    board: TheBoard, ending: Literal["xlsx", "csv"], given: Annotated[Filters, Query()]
) -> FileResponse:
    if board.discrepancies(given.selection(), "id", 0, 1)[1] > MAX_EXPORTED[ending]:
        raise TieoutError(
            f"The server exports up to {MAX_EXPORTED[ending]:,} rows as {ending}. Narrow them "
            "down, or use `tieout discrepancies --out`."
        )
    folder = tempfile.mkdtemp(prefix="tieout-")
    removal, path = BackgroundTask(shutil.rmtree, folder), Path(folder, f"discrepancies.{ending}")
    try:
        board.hub.export(path, **{"ids": (), **given.stated()})
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(path, filename=path.name, background=removal)


@router.get("/discrepancies/{number}")
def discrepancy(request: Request, board: TheBoard, number: InPath) -> HTMLResponse:
    versions = board.hub.history(number)
    now, run = versions[-1], next((each["run"] for each in reversed(versions) if each["run"]), None)
    records = (
        board.read(standing.one_run, run)["records"].get(now["record"])
        if run and now["type"] == "rule_failed"
        else None
    )
    return page(request, "discrepancy", now=now, versions=versions, records=records)


@router.get("/tickets")
def tickets(
    request: Request, board: TheBoard, given: Annotated[TicketListing, Query()]
) -> HTMLResponse:
    which = given.model_dump(exclude={"offset", "limit"})
    rows, total = board.read(queries.ticket_page, given.offset, given.limit, **which)
    return page(
        request, "tickets", rows=rows, total=total, given=given, choices=board.read(queries.choices)
    )


@router.get("/tickets/{number}")
def ticket(request: Request, board: TheBoard, number: InPath) -> HTMLResponse:
    found = board.hub.ticket(number)
    rows, total = board.discrepancies(Selection(ticket=number), "-amount", 0, 10)
    return page(
        request, "ticket", ticket=found, rows=rows, total=total, choices=board.read(queries.choices)
    )


@router.post("/tickets/{number}")
def change_ticket(
    board: TheBoard, user: Analyst, number: InPath, asked: Annotated[TicketChange, Form()]
) -> RedirectResponse:
    now = board.hub.ticket(number)
    if changes := {name: value for name, value in asked if value and value != now.get(name)}:
        board.hub.acting_as(user.name).update(number, **changes)
    return back(url(f"/tickets/{number}"), "save")
