"""Figures by any of the dimensions that people think in. Each leads back to its discrepancies."""

import calendar
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from tieout.errors import TieoutError, suggestion
from tieout.evidence import AGE_BANDS, OLDEST_BAND
from tieout.hub import mirror, queries, tickets
from tieout.hub import tables as t
from tieout.hub.queries import NONE, Selection

MAX_DIMENSIONS = 3
MEASURES = {
    "count": "Discrepancies",
    "amount": "Amount, source less target",
    "days": "Average days open",
}
DIMENSIONS = {
    "check": "Check",
    "cause": "Cause",
    "type": "Type",
    "state": "State",
    "assignee": "Assignee",
    "root_cause": "Root cause",
    "source_system": "Source system",
    "target_system": "Target system",
    "age": "Age",
    "opened_day": "Day opened",
    "opened_month": "Month opened",
    "transaction_month": "Month of the transaction",
    "unit": "Metric or currency",
}
_Group = tuple[Any, str, dict[str, Any]]
"""What it sorts by, what it is called, and the filters that pick it."""


@dataclass(frozen=True)
class Figure:
    labels: tuple[str, ...]
    filters: Mapping[str, Any]
    count: int
    amount: Decimal | None
    days: float


def today_of(link: sa.Connection) -> date:
    """Ages are counted to the latest business date."""
    return link.scalar(sa.select(sa.func.max(t.series.c.latest_date))) or date.today()


def explore(
    reader: mirror.Reader, which: Selection, by: Sequence[str], *, with_amounts: bool = False
) -> tuple[list[str], list[Figure]]:
    """Amounts add the check and the unit to the dimensions, since only those add up."""
    for name in (each for each in by if each not in DIMENSIONS):
        raise TieoutError(f"There is no dimension '{name}'. {suggestion(name, DIMENSIONS)}")
    if len(by := list(dict.fromkeys(by))) > MAX_DIMENSIONS:
        raise TieoutError(f"Choose at most {MAX_DIMENSIONS} dimensions.")
    by += [each for each in ("check", "unit") if with_amounts and each not in by]
    today = which.on or today_of(reader.link)
    known = _dimensions(reader.link, today)
    columns = [known[name][0] for name in by]
    ended = (
        f"CASE WHEN state = 'resolved' THEN valid_from ELSE greatest(opened_on, DATE '{today}') END"
    )
    figures = ["count(*)", f"sum({ended} - opened_on)", mirror.AMOUNT if with_amounts else "NULL"]
    merged: dict[tuple[Any, ...], tuple[list[_Group], list[Any]]] = {}
    for *keys, count, days, parts in reader.rows(
        ", ".join([*columns, *figures]), which, "GROUP BY ALL"
    ):
        groups = [known[name][1](key) for name, key in zip(by, keys, strict=True)]
        sums = merged.setdefault(tuple(each[0] for each in groups), (groups, []))[1]
        sums.append((count, days or 0, parts))
    found = []
    for _, (groups, sums) in sorted(merged.items()):
        count, days = (sum(each[n] for each in sums) for n in (0, 1))
        filters = {name: value for group in groups for name, value in group[2].items()}
        total = _total([each[2] for each in sums]) if with_amounts else None
        found += (
            [
                Figure(
                    tuple(each[1] for each in groups),
                    _within(which, filters),
                    count,
                    total,
                    days / count,
                )
            ]
            if count
            else []
        )
    if "unit" in by and not any(each.labels[by.index("unit")] for each in found):
        at = by.index("unit")
        found = [replace(each, labels=each.labels[:at] + each.labels[at + 1 :]) for each in found]
        del by[at]
    return by, found


def _within(which: Selection, filters: dict[str, Any]) -> dict[str, Any]:
    """A month that is only partly chosen leads only to that part."""
    for name in (
        each for each in filters if each.endswith(("_from", "_to")) and getattr(which, each)
    ):
        filters[name] = (max if name.endswith("_from") else min)(
            filters[name], getattr(which, name)
        )
    return filters


def _total(parts: Sequence[Sequence[int | None]]) -> Decimal | None:
    whole, fraction, places, too_large = (
        [n for n in each if n is not None] for each in zip(*parts, strict=True)
    )
    return mirror.amount(
        [sum(whole) if whole else None, sum(fraction), max(places, default=0), sum(too_large)]
    )


def _dimensions(link: sa.Connection, today: date) -> dict[str, tuple[str, Callable[[Any], _Group]]]:
    """Of each: what to group the copy by, and the group that such a value belongs to."""
    of_ticket = {each.ticket_key: each for each in link.execute(sa.select(t.dim_ticket))}
    systems = queries.systems(link)

    def named(setting: str, value: str | None, absent: str, spelt: str | None = None) -> _Group:
        return (value is None, value or ""), spelt or value or absent, {setting: value or NONE}

    def root_cause(key: int) -> _Group:
        value = of_ticket[key].root_cause
        return named("root_cause", value, "Not yet known", tickets.ROOT_CAUSES.get(value))

    def month(prefix: str, day: date | None) -> _Group:
        if day is None:
            return date.max, "No date", {"undated": True}
        last = day.replace(day=calendar.monthrange(day.year, day.month)[1])
        return day, f"{day:%Y-%m}", {f"{prefix}_from": day, f"{prefix}_to": last}

    def age(opened: date) -> _Group:
        newest: dict[str, date] = {}
        for label, most in AGE_BANDS.items():
            if (today - opened).days <= most:
                return most, label, {"opened_from": today - timedelta(most), **newest}
            newest = {"opened_to": today - timedelta(most + 1)}
        return 10**6, OLDEST_BAND, dict(newest)

    def unit(parts: list[str | None]) -> _Group:
        label, part, currency = parts
        return label, label or "", {"currency": currency or NONE} | ({"part": part} if part else {})

    return {
        "check": ("ticket_key", lambda key: named("check", of_ticket[key].check_name, "")),
        "cause": ("ticket_key", lambda key: (key, of_ticket[key].title, {"ticket": key})),
        "type": ("type", lambda value: named("type", value, "", value.replace("_", " "))),
        "state": ("state", lambda value: named("state", value, "")),
        "assignee": (
            "ticket_key",
            lambda key: named("assignee", of_ticket[key].assignee, "Nobody"),
        ),
        "root_cause": ("ticket_key", root_cause),
        "source_system": (
            "series_id",
            lambda key: named("source_system", systems[key][0], "Not named"),
        ),
        "target_system": (
            "series_id",
            lambda key: named("target_system", systems[key][1], "Not named"),
        ),
        "age": ("opened_on", age),
        "opened_day": (
            "opened_on",
            lambda day: (day, str(day), {"opened_from": day, "opened_to": day}),
        ),
        "opened_month": ("date_trunc('month', opened_on)::DATE", lambda day: month("opened", day)),
        "transaction_month": (
            "date_trunc('month', transaction_date)::DATE",
            lambda day: month("dated", day),
        ),
        "unit": ("unit", lambda text: unit(_unit_parts(text))),
    }


def _unit_parts(text: str) -> list[str | None]:
    part, _, currency = text.partition("\n")
    return [" ".join(filter(None, [part, currency])), part, currency]
