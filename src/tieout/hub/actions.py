"""What people do in the hub. Every change is logged with who made it and when."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import sqlalchemy as sa

from tieout.errors import TieoutError, listed, suggestion
from tieout.hub import dimensions, queries, tickets, versions
from tieout.hub import tables as t
from tieout.hub.columns import ID
from tieout.hub.queries import Selection
from tieout.hub.tickets import ticket
from tieout.hub.versions import Stamp, item

MAX_TEXT = 10_000


def accept(link: sa.Connection, which: Selection, reason: str, until: date, stamp: Stamp) -> int:
    latest = sa.select(sa.func.max(t.series.c.latest_date)).join_from(t.dim_discrepancy, t.series)
    if (day := link.scalar(latest.where(*which.conditions(link)))) and until < day:
        raise TieoutError(
            f"An acceptance until {until} would be over: the check has run for {day}."
        )
    changes = {"state": t.ACCEPTED, "change": "accepted", "accepted_until": until}
    return _change(link, which, reason, stamp, changes, f" until {until}")


def resolve(link: sa.Connection, which: Selection, reason: str, stamp: Stamp) -> int:
    changes = {
        "state": t.RESOLVED,
        "change": "resolved",
        "resolution": "by_person",
        "accepted_until": None,
    }
    return _change(link, which, reason, stamp, changes)


def withdraw(link: sa.Connection, which: Selection, reason: str, stamp: Stamp) -> int:
    """Ends an acceptance early."""
    changes = {"state": t.OPEN, "change": "withdrawn", "accepted_until": None}
    return _change(link, replace(which, state=t.ACCEPTED), reason, stamp, changes)


def tickets_of(link: sa.Connection, which: Selection) -> list[int]:
    _require_some(link, which)
    keys = sa.select(item.ticket_key).where(*which.conditions(link)).distinct()
    return sorted(link.scalars(keys))


def update_tickets(
    link: sa.Connection,
    numbers: Sequence[int],
    stamp: Stamp,
    *,
    assignee: str | None = None,
    state: str | None = None,
    root_cause: str | None = None,
    step: str | None = None,
    comment: str | None = None,
) -> None:
    given = {
        "assignee": assignee,
        "state": state,
        "root_cause": root_cause,
        "step": step,
        "comment": comment,
    }
    stated = {name: text_of(name, value) for name, value in given.items() if value is not None}
    if not stated:
        raise TieoutError("Give an assignee, a state, a root cause, a step or a comment.")
    if root_cause is not None and root_cause not in tickets.ROOT_CAUSES:
        raise TieoutError(
            f"'{root_cause}' is no root cause. {suggestion(root_cause, tickets.ROOT_CAUSES)}"
        )
    for number in numbers:
        found = queries.one_ticket(link, number)
        if state is not None and (
            found["state"] == tickets.CLOSED or state not in (tickets.OPEN, tickets.IN_PROGRESS)
        ):
            raise TieoutError(
                "A ticket can be set to open or in_progress. It closes and reopens with its "
                f"discrepancies: see `tieout discrepancies resolve --ticket {number}`."
            )
        values = {name: value for name, value in stated.items() if name in ticket}
        if step is not None:
            values["steps_taken"] = "\n".join(filter(None, [found["steps_taken"], stated["step"]]))
        if values:
            link.execute(t.dim_ticket.update().filter_by(ticket_key=number).values(values))
        for name, value in stated.items():
            tickets.log(link, number, stamp, name, value)


def text_of(name: str, value: str) -> str:
    if not value.strip() or len(value) > MAX_TEXT or "\0" in value:
        raise TieoutError(
            f"The {name.replace('_', ' ')} must be text of 1 to {MAX_TEXT:,} characters."
        )
    return value.strip()


def dated(link: sa.Connection, series: Any, stamp: Stamp) -> Stamp:
    """A series may be dated ahead of the calendar, and its time never runs backward."""
    day = max(filter(None, [stamp.day, series.latest_date, series.acted_on]))
    dimensions.require_days(link, day)
    link.execute(t.series.update().filter_by(series_id=series.series_id).values(acted_on=day))
    return replace(stamp, day=day)


def _require_some(link: sa.Connection, which: Selection) -> None:
    if replace(which, state=Selection().state, ids=tuple(which.ids)) == Selection():
        raise TieoutError("Say which discrepancies: by their numbers, a ticket or a check.")
    if which.on is not None:
        raise TieoutError("The past cannot be changed. Leave out the date.")
    found = sa.select(item.discrepancy_id).where(*which.conditions(link))
    if which.ids and (missing := sorted(set(which.ids) - set(link.scalars(found)))):
        raise TieoutError(
            f"No {which.state} discrepancy has the number {listed(map(str, missing))}. Nothing "
            "was changed."
        )
    if link.scalar(found.limit(1)) is None:
        raise TieoutError(f"No {which.state} discrepancy fits that. Nothing was changed.")


def _change(
    link: sa.Connection,
    which: Selection,
    reason: str,
    stamp: Stamp,
    changes: dict[str, Any],
    more: str = "",
) -> int:
    reason, total = text_of("reason", reason), 0
    if which.state in (t.RESOLVED, "all"):
        raise TieoutError("A resolved discrepancy stays so until a run finds it again.")
    _require_some(link, which)
    conditions = which.conditions(link)
    affected = sa.select(t.series).where(
        t.series.c.series_id.in_(sa.select(item.series_id).where(*conditions))
    )
    for series in link.execute(affected).all():
        own = dated(link, series, stamp)
        mine, after_key = [*conditions, item.series_id == series.series_id], versions.last_key(link)
        by_ticket = sa.select(item.ticket_key, sa.func.count(), sa.func.min(item.discrepancy_id))
        for key, count, first in link.execute(
            by_ticket.where(*mine).group_by(item.ticket_key)
        ).all():
            what = f"Discrepancy {first}" if count == 1 else tickets.discrepancies(count)
            tickets.log(link, key, own, changes["change"], f"{what}{more}: {reason}")
            total += count
        with versions.temporary(link, "chosen", discrepancy_key=ID) as chosen:
            link.execute(
                chosen.insert().from_select(
                    list(chosen.c), sa.select(item.discrepancy_key).where(*mine)
                )
            )
            versions.supersede(link, chosen, own, reason=reason, **changes)
        tickets.settle(link, series.series_id, after_key, own)
    return total
