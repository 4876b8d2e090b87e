"""Finds or adds the rows that facts refer to: days, sources, series and long texts."""

import hashlib
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

import sqlalchemy as sa

from tieout.hub import tables as t

FIRST_YEAR, LAST_YEAR = 1900, 2199
"""A transaction dated outside these is a mistake or a marker, and gets no day."""


def date_key(day: date) -> int:
    return day.year * 10_000 + day.month * 100 + day.day


def require_days(link: sa.Connection, *days: date) -> None:
    """Whole years, with none missing between."""
    year = t.dim_date.c.date_key // 10_000
    ends = (
        sa.select(year).order_by(way(t.dim_date.c.date_key)).limit(1) for way in (sa.asc, sa.desc)
    )
    known = [each for each in map(link.scalar, ends) if each]
    years = [*known, *(each.year for each in days)]
    for missing in range(min(years), max(years) + 1):
        if not known or not known[0] <= missing <= known[1]:
            ordinals = range(date(missing, 1, 1).toordinal(), date(missing + 1, 1, 1).toordinal())
            link.execute(t.dim_date.insert(), [_day(date.fromordinal(each)) for each in ordinals])


def _day(day: date) -> dict[str, Any]:
    return {
        "date_key": date_key(day),
        "date": day,
        "year": day.year,
        "quarter": (day.month + 2) // 3,
        "month": day.month,
        "day": day.day,
        "weekday": day.isoweekday(),
        "previous_day": day - timedelta(1),
        "next_day": day + timedelta(1),
    }


def key_of(link: sa.Connection, table: sa.Table, by: Mapping[str, Any], **more: Any) -> int:
    """Of the row with these values, which is added with `more` if there is none."""
    [key] = table.primary_key
    found = link.scalar(sa.select(key).filter_by(**by))
    return int(found or link.scalar(table.insert().values(**by, **more).returning(key)))


def text_id(link: sa.Connection, body: str) -> int:
    return key_of(link, t.text, {"digest": digest(body)}, body=body)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
