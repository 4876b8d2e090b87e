"""The pages of checks and runs, and the overview."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from tieout.hub import explore, queries, standing
from tieout.hub.queries import Row, Selection
from tieout.reports import words
from tieout.web import charts
from tieout.web.filters import Exploring, Groups, InPath, RunListing
from tieout.web.guard import TheBoard
from tieout.web.rendering import page, url

router = APIRouter()
_MOST_ROWS = 500


@router.get("/")
def overview(request: Request, board: TheBoard) -> HTMLResponse:
    every, days = board.checks(), board.read(standing.trend)
    today = board.read(explore.today_of)
    checks = [each for each in every if not each["part_of"]]
    migrations = [
        {
            "check": each["check"],
            "tables": [table for table in every if table["part_of"] == each["check"]],
            "chart": _trend(board.read(standing.trend, each["check"]), each["check"]),
        }
        for each in checks
        if each["kind"] == "schema" and each["run"]
    ][:4]
    return page(
        request,
        "overview",
        checks=checks,
        today=today,
        amounts=_amounts(board, Selection()),
        latest=days[-1]
        if days and days[-1]["date"] >= today
        else {"date": today, "opened": 0, "resolved": 0},
        new=_largest(board.explore(Selection(opened_from=today), ["check", "cause"])[1]),
        trend=_trend(days),
        ages=board.explore(Selection(), ["age"])[1],
        systems=_largest(board.explore(Selection(), ["source_system", "target_system"])[1]),
        causes=_largest(board.explore(Selection(), ["check", "cause"])[1]),
        migrations=migrations,
    )


def _amounts(board: TheBoard, which: Selection) -> dict[str, list[explore.Figure]]:
    by_check: dict[str, list[explore.Figure]] = {}
    for each in board.explore(which, [], with_amounts=True)[1]:
        if each.amount is not None:
            by_check.setdefault(each.labels[0], []).append(each)
    return by_check


def _largest(figures: Sequence[explore.Figure]) -> list[explore.Figure]:
    return sorted(figures, key=lambda each: -each.count)


def _trend(days: Sequence[Row], check: str | None = None) -> Markup | None:
    def link(day: date) -> str:
        return url("/discrepancies", check=check, on=day)

    levels = [(each["date"], each["open_count"]) for each in days]
    return charts.over_days(levels, link, "Open discrepancies by day") if levels else None


@router.get("/check")
def check(request: Request, board: TheBoard, given: Annotated[RunListing, Query()]) -> HTMLResponse:
    every, name = board.checks(), given.check
    if (found := next((each for each in every if each["check"] == name), None)) is None:
        raise queries.NotFound("There is no such check. The overview lists them.")
    values: dict[str, Any] = {"runs": [], "tickets": [], "trend": None, "amounts": {}, "loads": []}
    if found["run"]:
        values = {
            "runs": board.read(queries.runs, name, given.limit + 1, given.offset, exactly=True),
            "tickets": board.read(queries.ticket_page, 0, 50, check=name)[0],
            "trend": _trend(board.read(standing.trend, name), name),
            "amounts": _amounts(board, Selection(check=name)),
            "loads": board.read(standing.loads, name, 30),
        }
    tables = [each for each in every if each["part_of"] == name]
    return page(request, "check", check=found, tables=tables, given=given, **values)


@router.get("/runs/{number}")
def run(
    request: Request, board: TheBoard, number: InPath, given: Annotated[Groups, Query()]
) -> HTMLResponse:
    found = board.read(standing.one_run, number)
    totals, count = [], 0
    if found["totals_run_id"]:
        totals, count = board.read(standing.totals, found, given.group, given.offset, given.limit)
    return page(
        request, "run", run=found, report=found["report"], totals=totals, total=count, given=given
    )


@router.get("/explore")
def explorer(
    request: Request, board: TheBoard, given: Annotated[Exploring, Query()]
) -> HTMLResponse:
    chosen, measures = [each for each in given.by if each] or ["check"], given.measure or ["count"]
    by, figures = board.explore(given.selection(), chosen, with_amounts="amount" in measures)
    if not set(by) & {"age", "opened_day", "opened_month", "transaction_month"}:
        figures = _largest(figures)
    links = [url("/discrepancies", given.stated(), each.filters) for each in figures[:_MOST_ROWS]]
    # Bars side by side invite comparing, which amounts in different units do not allow.
    units = {
        (each.filters.get("check"), each.filters.get("part"), each.filters.get("currency"))
        for each in figures
    }
    drawn = "count" if measures[0] == "amount" and len(units) > 1 else measures[0]
    points = [
        (
            " · ".join(words.clipped(label, 42 // len(by)) for label in each.labels if label),
            getattr(each, drawn) or 0,
            link,
        )
        for each, link in zip(figures, links, strict=False)
    ]
    return page(
        request,
        "explore",
        given=given,
        chosen=chosen,
        by=by,
        measures=measures,
        rows=list(zip(figures, links, strict=False)),
        total=len(figures),
        drawn=drawn,
        chart=charts.bars(points, explore.MEASURES[drawn]) if points else None,
        checks=[each["check"] for each in board.checks() if each["run"] and not each["part_of"]],
        names=explore,
    )
