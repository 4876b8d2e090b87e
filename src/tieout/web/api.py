"""The JSON API. Amounts are strings, so that none is rounded."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, UploadFile
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field, StrictInt, create_model

from tieout.hub import queries, standing
from tieout.hub.columns import Moment
from tieout.reports import document, listings
from tieout.runner import jobs
from tieout.runner.workspace import Workspace
from tieout.web import comparing
from tieout.web.filters import (
    Exploring,
    Filters,
    Groups,
    InPath,
    Listing,
    Number,
    RunListing,
    Text,
    TicketListing,
)
from tieout.web.guard import Analyst, TheBoard, Viewer
from tieout.web.work import TicketChange

router = APIRouter(prefix="/api")


def answer(data: Mapping[str, Any], status: int = 200) -> Response:
    return Response(listings.as_json(data, indent=None), status, media_type="application/json")


def _list_of(name: str, title: str, query: Any) -> type[BaseModel]:
    """Describes an answer by the query that gives its rows."""

    def held(column: str, kind: Any) -> Any:
        kinds = {sa.Integer: int, sa.Date: date, Moment: datetime}
        return (
            Any
            if column in queries.JSON_COLUMNS
            else next((each for own, each in kinds.items() if isinstance(kind, own)), str) | None
        )

    columns: dict[str, Any] = {
        column: (held(column, each.type), ...) for column, each in query.selected_columns.items()
    }
    rows: dict[str, Any] = {name: (list[create_model(title, **columns)], ...)}  # type: ignore[misc]
    return create_model(f"{title}List", total=(int, Field(0, description="On all pages.")), **rows)


class Strict(BaseModel):
    """A misspelt filter must not widen what is changed."""

    model_config = ConfigDict(extra="forbid")


class Which(Filters, Strict):
    pass


class Change(Strict):
    which: Which
    reason: str = ""
    until: date | None = Field(None, description="The last day of an acceptance.")
    assignee: str = ""
    expected: Number | None = Field(None, description="Do nothing unless so many fit.")


class StrictTicketChange(TicketChange, Strict):
    pass


class Counts(Strict):
    job: Text
    run: Text | None = Field(None, description="By default the date.")
    counts: dict[Text, StrictInt] = Field({}, examples=[{"source_count": 10, "insert_count": 10}])


class Balancing(Counts):
    entity: Text
    as_of: date | None = None
    owner: Text | None = None


@router.get("/checks")
def checks(board: TheBoard) -> Response:
    """Each check's latest status, whether it is overdue, and how many discrepancies are open."""
    return answer({"checks": board.checks()})


@router.get("/trend")
def trend(board: TheBoard, check: Text | None = None) -> Response:
    """By day: how many discrepancies were opened, resolved and open."""
    return answer({"days": board.read(standing.trend, check)})


@router.get("/runs", response_model=_list_of("runs", "Run", queries.run_rows()))
def runs(board: TheBoard, given: Annotated[RunListing, Query()]) -> Response:
    """The latest first."""
    return answer({"runs": board.read(queries.runs, given.check, given.limit, given.offset)})


@router.get("/runs/{number}")
def run(board: TheBoard, number: InPath) -> Response:
    """With its report, its inputs' provenance, its SQL, and the records of failed groups."""
    return answer(board.read(standing.one_run, number))


@router.get("/runs/{number}/totals")
def totals(board: TheBoard, number: InPath, given: Annotated[Groups, Query()]) -> Response:
    """The groups of a totals check, or the keys that differ in one."""
    rows, total = board.read(
        standing.totals,
        board.read(standing.one_run, number),
        given.group,
        given.offset,
        given.limit,
    )
    return answer({"total": total, "totals": rows})


@router.get("/loads")
def loads(board: TheBoard, given: Annotated[RunListing, Query()]) -> Response:
    """The attempts of the load that `check` names, the latest first."""
    return answer({"loads": board.read(standing.loads, given.check, given.limit)})


@router.get(
    "/discrepancies", response_model=_list_of("discrepancies", "Discrepancy", queries.versions())
)
def discrepancies(board: TheBoard, given: Annotated[Listing, Query()]) -> Response:
    """Filtered, searched and sorted, now or on a past day."""
    rows, total = board.discrepancies(given.selection(), given.sort, given.offset, given.limit)
    return answer({"total": total, "discrepancies": rows})


@router.get("/discrepancies/{number}")
def discrepancy(board: TheBoard, number: InPath) -> Response:
    """With every version under `history`."""
    versions = board.hub.history(number)
    return answer(versions[-1] | {"history": versions})


@router.post("/discrepancies/{action}")
def change_discrepancies(
    board: TheBoard,
    user: Analyst,
    action: Literal["accept", "withdraw", "resolve", "assign"],
    asked: Change,
) -> Response:
    """All but `assign` need a `reason`. `assign` changes their tickets, and counts those."""
    return answer(
        {
            "changed": board.change(
                user.name, action, asked.which.selection(), **asked.model_dump(exclude={"which"})
            )
        }
    )


@router.get("/tickets", response_model=_list_of("tickets", "Ticket", queries.ticket_rows()))
def tickets(board: TheBoard, given: Annotated[TicketListing, Query()]) -> Response:
    """Those with the most open discrepancies first."""
    rows, total = board.read(
        queries.ticket_page,
        given.offset,
        given.limit,
        **given.model_dump(exclude={"offset", "limit"}),
    )
    return answer({"total": total, "tickets": rows})


@router.get("/tickets/{number}")
def ticket(board: TheBoard, number: InPath) -> Response:
    """With its log under `events`."""
    return answer(board.hub.ticket(number))


@router.patch("/tickets/{number}")
def change_ticket(
    board: TheBoard, user: Analyst, number: InPath, asked: StrictTicketChange
) -> Response:
    """Assigns it, comments, or notes its state, its root cause or a step."""
    board.hub.acting_as(user.name).update(number, **asked.model_dump())
    return answer(board.hub.ticket(number))


@router.get("/explore")
def explore(board: TheBoard, given: Annotated[Exploring, Query()]) -> Response:
    """Count, amount and days open, `by` some dimensions. Each row has the filters that pick it."""
    by, figures = board.explore(given.selection(), given.by, with_amounts="amount" in given.measure)
    return answer(
        {"by": by, "rows": [vars(each) for each in figures[:10_000]], "total": len(figures)}
    )


@router.post("/flow/record")
def record_counts(board: TheBoard, _: Analyst, asked: Counts) -> Response:
    """Keeps some of a job's counts, and gives all that its run has."""
    return answer(
        {"job": asked.job, "counts": board.hub.record(asked.job, asked.counts, asked.run)}
    )


@router.post("/flow/check")
def check_counts(board: TheBoard, user: Analyst, asked: Balancing) -> Response:
    """Balances these counts and those recorded, and answers as `tieout flow check --json`."""
    with Workspace() as workspace:
        more = asked.model_dump(exclude={"entity", "counts"})
        result = jobs.check_job(
            workspace, board.spec, asked.entity, asked.counts, user=user.name, **more
        )
    return answer(document.as_dict([result]))


@router.post("/compare")
def compare(
    request: Request,
    user: Viewer,
    source: UploadFile,
    target: UploadFile,
    given: Annotated[comparing.Settings, Query()],
) -> Response:
    """Compares two files, and answers as `tieout diff --json`. Nothing is kept."""
    uploads = request.app.state.uploads
    name = uploads.keep(user.name, [source, target])
    try:
        with comparing.compared(uploads, uploads.get(user.name, name), given) as result:
            return answer(document.as_dict([result]), 400 if result.status == "ERROR" else 200)
    finally:
        uploads.drop(name)
