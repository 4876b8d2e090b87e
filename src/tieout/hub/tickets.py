"""One ticket for each check and cause, and the daily summary from which it has its figures."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import reduce
from typing import Any

import sqlalchemy as sa

from tieout.errors import counted
from tieout.hub import dimensions
from tieout.hub import tables as t
from tieout.hub.columns import ExactSum
from tieout.hub.versions import Stamp, item
from tieout.spec.amounts import EXACT

OPEN, IN_PROGRESS, CLOSED = "open", "in_progress", "closed"
ROOT_CAUSES = {
    "source_system": "source system",
    "interface": "technical fault in the interface",
    "human_error": "human error",
}
FLOWS = ("opened", "reopened", "resolved")
_CURRENCY = sa.func.coalesce(item.currency, "")
_IS_ONE_CURRENCY = sa.func.min(_CURRENCY) == sa.func.max(_CURRENCY)
ticket, daily = t.dim_ticket.c, t.fact_daily_summary.c


def log(
    link: sa.Connection, key: int, stamp: Stamp, action: str, detail: str | None = None
) -> None:
    link.execute(
        t.ticket_event.insert().values(
            ticket_key=key, happened_at=stamp.at, who=stamp.who, action=action, detail=detail
        )
    )


def require(
    link: sa.Connection, check: str, code: str, title: str, assignee: str | None, stamp: Stamp
) -> None:
    mine = sa.and_(ticket.check_name == check, ticket.cause_code == code)
    if link.scalar(sa.select(ticket.ticket_key).where(mine)) is not None:
        link.execute(t.dim_ticket.update().where(mine, ticket.state == CLOSED).values(title=title))
        return
    key = dimensions.key_of(
        link,
        t.dim_ticket,
        {"check_name": check, "cause_code": code},
        title=title,
        state=OPEN,
        assignee=assignee,
        opened_on=stamp.day,
        open_count=0,
    )
    log(link, key, stamp, "opened", assignee and f"Assigned to {assignee}.")


def settle(link: sa.Connection, series_id: int, after_key: int, stamp: Stamp) -> dict[str, int]:
    """Brings summary and tickets in line with the versions after a key, and counts those."""
    days = sa.select(daily.ticket_key, sa.func.max(daily.date_key).label("date_key"))
    latest = days.where(daily.series_id == series_id).group_by(daily.ticket_key).subquery()
    rows = sa.select(t.fact_daily_summary).join(
        latest,
        sa.and_(latest.c.ticket_key == daily.ticket_key, latest.c.date_key == daily.date_key),
    )
    before = {row.ticket_key: row for row in link.execute(rows.where(daily.series_id == series_id))}
    changes: dict[int, dict[str, int]] = defaultdict(dict)
    tally = sa.select(item.ticket_key, item.change, sa.func.count()).where(
        item.discrepancy_key > after_key,
        item.series_id + 0 == series_id,  # By key, not by series.
    )
    for key, change, count in link.execute(tally.group_by(item.ticket_key, item.change)):
        changes[key][change] = count
    still = {key: row for key, row in before.items() if row.open_count}
    levels = (
        _levels(link, series_id, still.keys() | changes.keys())
        if changes
        else {
            key: (row.open_count, row.accepted_count, row.open_amount) for key, row in still.items()
        }
    )
    today = dimensions.date_key(stamp.day)
    for key in sorted(still.keys() | changes.keys()):
        flows = {name: changes.get(key, {}).get(name, 0) for name in FLOWS}
        where = {"series_id": series_id, "ticket_key": key, "date_key": today}
        if key in before and before[key].date_key == today:
            flows = {name: count + getattr(before[key], name) for name, count in flows.items()}
            link.execute(t.fact_daily_summary.delete().filter_by(**where))
        count, accepted, amount = levels.get(key, (0, 0, None))
        link.execute(
            t.fact_daily_summary.insert().values(
                **where, **flows, open_count=count, accepted_count=accepted, open_amount=amount
            )
        )
        if changes:
            _refresh(link, key, changes.get(key, {}), stamp)
    totals: dict[str, int] = defaultdict(int)
    for change, count in (each for found in changes.values() for each in found.items()):
        totals[change] += count
    return {**totals, "unresolved": sum(count for count, _, _ in levels.values())}


def _levels(link: sa.Connection, series_id: int, keys: Iterable[int]) -> dict[int, Any]:
    figures = (
        sa.func.count(),
        sa.func.count(item.accepted_until),
        sa.case((_IS_ONE_CURRENCY, ExactSum(item.difference))),
    )
    rows = sa.select(item.ticket_key, *figures).where(
        t.IS_UNRESOLVED, item.ticket_key.in_(keys), item.series_id + 0 == series_id
    )
    return {key: rest for key, *rest in link.execute(rows.group_by(item.ticket_key))}


def _refresh(link: sa.Connection, key: int, changes: dict[str, int], stamp: Stamp) -> None:
    """A ticket closes with its last discrepancy, in whichever series, and reopens with any."""
    newest_first = sa.func.row_number().over(
        partition_by=daily.series_id, order_by=daily.date_key.desc()
    )
    ranked = sa.select(daily.open_count, daily.open_amount, newest_first.label("place"))
    found = ranked.where(daily.ticket_key == key).subquery()
    levels = link.execute(
        sa.select(found.c.open_count, found.c.open_amount).where(found.c.place == 1)
    ).all()
    count = sum(each.open_count for each in levels)
    amounts: list[Decimal] = [each.open_amount for each in levels if each.open_amount is not None]
    is_alike = sa.select(_IS_ONE_CURRENCY).where(t.IS_UNRESOLVED, item.ticket_key == key)
    if sum(bool(each.open_count) for each in levels) > 1 and not link.scalar(is_alike):
        amounts = []
    values: dict[str, Any] = {
        "open_count": count,
        "open_amount": reduce(EXACT.add, amounts) if amounts else None,
    }
    state = link.scalar(sa.select(ticket.state).where(ticket.ticket_key == key))
    if count and state == CLOSED:
        values |= {"state": OPEN, "closed_on": None}
        log(link, key, stamp, "reopened")
    if stamp.run_id is not None and changes:
        said = ", ".join(f"{number:,} {change}" for change, number in sorted(changes.items()))
        log(link, key, stamp, "run", f"Run {stamp.run_id} of {stamp.day}: {said}; {count:,} open.")
    if not count and state != CLOSED:
        values |= {"state": CLOSED, "closed_on": stamp.day}
        log(link, key, stamp, "closed", "Its last discrepancy is resolved, or has another cause.")
    link.execute(t.dim_ticket.update().where(ticket.ticket_key == key).values(values))


def discrepancies(count: int) -> str:
    return counted(count, "discrepancy").replace("ys", "ies")
