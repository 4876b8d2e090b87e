"""How the checks stand, and what their runs found."""

import json
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from itertools import accumulate
from typing import Any

import sqlalchemy as sa

from tieout.hub import queries
from tieout.hub import tables as t
from tieout.hub.columns import now
from tieout.hub.queries import Row
from tieout.hub.tickets import daily, ticket

NEVER_RUN = "NEVER_RUN"
WORST_FIRST = ("ERROR", "INTERRUPTED", "FAILED", "WARNING", NEVER_RUN, "RUNNING", "SUCCESS")
_GRACE = 1.1
"""A nightly run does not end at the same minute each night."""
_MOST_SORTED = 20_000
Planned = Mapping[str, tuple[str, timedelta | None]]
"""By the name of each check in the project, its kind and how often it is due."""
run, series = t.run.c, t.series.c


def checks(link: sa.Connection, planned: Planned) -> list[Row]:
    """The worst first. Each has its worst run of the last day on which it ran."""
    days = sa.select(series.check_name, sa.func.max(run.as_of).label("day"))
    own, of = t.run.alias("own").c, t.series.alias("each").c
    last_runs = sa.select(
        sa.select(sa.func.max(own.run_id)).where(own.series_id == of.series_id).scalar_subquery()
    ).where(of.series_id.is_not(None))
    is_last = run.run_id.in_(last_runs)
    latest = days.join_from(t.run, t.series).where(is_last).group_by(series.check_name).subquery()
    rows = queries.run_rows().join(
        latest, sa.and_(latest.c.check_name == series.check_name, latest.c.day == run.as_of)
    )
    found: dict[str, Row] = {}
    for each in sorted(
        queries.fetch(link, rows.where(is_last)), key=lambda each: (_rank(each), -each["id"])
    ):
        found.setdefault(each["check"], each)
    never = {"id": None, "status": NEVER_RUN, "summary": None, "as_of": None, "finished_at": None}
    found |= {
        name: never | {"check": name, "kind": kind}
        for name, (kind, _) in planned.items()
        if name not in found
    }
    counts = sa.select(ticket.check_name, sa.func.sum(ticket.open_count)).group_by(
        ticket.check_name
    )
    open_counts = {name: int(count) for name, count in link.execute(counts)}
    schemas = [name for name, each in found.items() if each["kind"] == "schema"]
    standing = [
        {
            **{
                name: each[name]
                for name in ("check", "kind", "status", "summary", "as_of", "finished_at")
            },
            "run": each["id"],
            "is_overdue": _is_overdue(each, planned.get(name, ("", None))[1]),
            "open_count": sum(
                count
                for own, count in open_counts.items()
                if own == name or own.startswith(f"{name}.")
            )
            if name in schemas
            else open_counts.get(name, 0),
            "part_of": next((schema for schema in schemas if name.startswith(f"{schema}.")), None),
        }
        for name, each in found.items()
    ]
    return sorted(
        standing, key=lambda each: (min(_rank(each), 3 if each["is_overdue"] else 9), each["check"])
    )


def _rank(row: Row) -> int:
    return WORST_FIRST.index(row["status"])


def _is_overdue(row: Row, every: timedelta | None) -> bool:
    """A run for an earlier day counts as made at the end of that day."""
    if every is None or row["as_of"] is None:
        return False
    end_of_day = datetime.combine(row["as_of"] + timedelta(1), time()).astimezone()
    return bool(now() - min(row["finished_at"] or row["started_at"], end_of_day) > every * _GRACE)


def trend(link: sa.Connection, check: str | None = None) -> list[Row]:
    """For each day on which anything was open or happened."""
    flows = [sa.func.sum(each) for each in (daily.opened + daily.reopened, daily.resolved)]
    rows = sa.select(daily.date_key, *flows).group_by(daily.date_key).order_by(daily.date_key)
    if check:
        rows = rows.where(
            daily.series_id.in_(
                sa.select(series.series_id).where(queries.is_check(link, series.check_name, check))
            )
        )
    days = [
        (date(key // 10_000, key // 100 % 100, key % 100), int(opened), int(resolved))
        for key, opened, resolved in link.execute(rows)
    ]
    levels = accumulate(opened - resolved for _, opened, resolved in days)
    return [
        dict(zip(("date", "opened", "resolved", "open_count"), (*day, level), strict=True))
        for day, level in zip(days, levels, strict=True)
    ]


def one_run(link: sa.Connection, number: int) -> Row:
    more = [
        run.report,
        run.totals_run_id,
        _text(run.sql_text_id).label("sql"),
        _text(run.records_text_id).label("records"),
    ]
    if not (
        found := queries.fetch(
            link, queries.run_rows().add_columns(*more).where(run.run_id == number)
        )
    ):
        raise queries.NotFound(f"There is no run {number}. It may have been pruned.")
    row, report = found[0], found[0].pop("report") or {}
    keys = [each["source_key"] for each in report.get("inputs", ())]
    sources = {
        each.pop("source_key"): each
        for each in queries.fetch(
            link, sa.select(t.dim_source).where(t.dim_source.c.source_key.in_(keys))
        )
    }
    inputs = [sources.get(each.pop("source_key"), {}) | each for each in report.get("inputs", ())]
    return row | {
        "records": json.loads(row["records"] or "{}"),
        "report": report | {"inputs": inputs},
    }


def totals(
    link: sa.Connection, of_run: Row, group: str | None, offset: int, size: int
) -> tuple[list[Row], int]:
    """The groups of a totals check, those that differ first, or the keys that differ in one."""
    table = t.recon_summary if group is None else t.recon_detail
    rows = sa.select(*list(table.c)[1:]).filter_by(run_id=of_run["totals_run_id"])
    if group:
        rows = rows.where(sa.func.substr(table.c.group_values, 1, len(group)) == group[:-1] + ",")
    differing, agreeing = (
        rows.where(test(table.c.verdict, "agrees")).limit(_MOST_SORTED).subquery()
        for test in (sa.sql.operators.ne, sa.sql.operators.eq)
    )
    some = sa.union_all(sa.select(differing), sa.select(agreeing)).subquery()
    ordered = sa.select(some).order_by(
        some.c.verdict == "agrees", some.c.group_values, some.c.metric
    )
    return queries.fetch(link, ordered.offset(offset).limit(size)), link.scalar(
        sa.select(sa.func.count()).select_from(some)
    ) or 0


def loads(link: sa.Connection, name: str, limit: int) -> list[Row]:
    rows = sa.select(t.load).filter_by(load_name=name).order_by(t.load.c.loaded_at.desc())
    return queries.fetch(link, rows.limit(limit))


def _text(number: Any) -> Any:
    return sa.select(t.text.c.body).where(t.text.c.text_id == number).scalar_subquery()
