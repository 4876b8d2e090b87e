"""The reconciliation statement, which leads from one side's total to the other's."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from tieout.engines.base import Engine
from tieout.errors import TieoutError
from tieout.evidence import AGE_BANDS, OLDEST_BAND
from tieout.spec.amounts import EXACT
from tieout.sql import Sql, template

_SUMS = """
    SELECT bucket, side, is_read,
        CASE WHEN match IS NOT NULL THEN 'now' WHEN earlier IS NOT NULL
            THEN 'earlier' ELSE 'open' END,
        CASE WHEN match IS NULL AND earlier IS NULL THEN CAST($day AS DATE) - day END,
        count(*), coalesce(sum(units), 0)::VARCHAR
    FROM judged GROUP BY ALL"""
_RESIDUALS = """
    SELECT bucket, count(*), sum(residual)::VARCHAR
    FROM (SELECT DISTINCT bucket, match, residual FROM judged WHERE residual <> 0) GROUP BY 1"""


@dataclass(frozen=True)
class Line:
    group: str
    """The values of the columns that must agree."""
    label: str
    items: int | None
    amount: str
    is_total: bool = False


@dataclass(frozen=True)
class _Sum:
    side: int
    is_read: bool
    state: str
    age: int | None
    count: int
    units: int


def draw_up(
    engine: Engine, judged: Sql, places: int, day: date, closing: Sequence[Decimal | None]
) -> list[Line]:
    """One for each bucket, since amounts of two currencies or accounts do not add up."""
    sums: dict[str, list[_Sum]] = defaultdict(list)
    for bucket, *figures, units in engine.rows(template(_SUMS, judged=judged, day=str(day))):
        sums[bucket].append(_Sum(*figures, int(units)))  # type: ignore[call-arg]
    residuals = {
        bucket: (count, int(units))
        for bucket, count, units in engine.rows(template(_RESIDUALS, judged=judged))
    }
    balances = [
        None if each is None or len(sums) > 1 else int(each.scaleb(places, EXACT))
        for each in closing
    ]
    return [
        Line(
            ", ".join(each or "NULL" for each in json.loads(bucket)),
            label,
            count,
            format(Decimal(units).scaleb(-places, EXACT), "f"),
            is_total,
        )
        for bucket in sorted(sums)
        for label, count, units, is_total in _lines(
            sums[bucket], residuals.get(bucket, (0, 0)), balances
        )
    ]


def _lines(
    sums: Sequence[_Sum], residuals: tuple[int, int], closing: Sequence[int | None]
) -> Iterator[tuple[str, int | None, int, bool]]:
    def total(side: int, **wanted: object) -> tuple[int, int]:
        found = [
            each
            for each in sums
            if each.side == side
            and all(getattr(each, name) == value for name, value in wanted.items())
        ]
        return sum(each.count for each in found), sum(each.units for each in found)

    read, carried, earlier = (
        [total(side, **wanted) for side in (0, 1)]
        for wanted in ({"is_read": True}, {"is_read": False}, {"state": "earlier"})
    )
    opening = [
        None if end is None else end - units for end, (_, units) in zip(closing, read, strict=True)
    ]
    steps: list[tuple[str, int | None, int]] = []
    for side, (name, sign) in enumerate((("source", -1), ("target", 1))):
        bands: dict[tuple[int, str], list[_Sum]] = defaultdict(list)
        for each in (each for each in sums if each.side == side and each.state == "open"):
            bands[_band(each.age)].append(each)
        steps += [
            (
                f"Only in the {name}, {band}",
                sum(each.count for each in found),
                sign * sum(each.units for each in found),
            )
            for (_, band), found in sorted(bands.items())
        ]
    steps.append(("Residuals of matches", residuals[0], -residuals[1]))
    brought = (carried[0][0] + carried[1][0], carried[0][1] - carried[1][1])
    settled = earlier[1][1] - earlier[0][1]
    if opening[0] is not None and opening[1] is not None:
        steps.append(
            (
                "Difference from before, which no open item explains",
                None,
                opening[1] - opening[0] + brought[1] + settled,
            )
        )
    else:
        steps += [
            ("Opening balance of the source", None, -(opening[0] or 0)),
            ("Opening balance of the target", None, opening[1] or 0),
            ("Brought forward from earlier runs", *brought),
            ("Matched earlier with rows of other files, or with a residual", None, settled),
        ]
    ends: list[tuple[str, int | None, int]] = [
        (f"Total of the {name}", count, units)
        if end is None
        else (f"Closing balance of the {name}", None, end)
        for name, end, (count, units) in zip(("source", "target"), closing, read, strict=True)
    ]
    if ends[0][2] + sum(each[2] for each in steps) != ends[1][2]:
        raise TieoutError("The statement does not add up. Report this as a fault.")
    yield *ends[0], True
    yield from ((*each, False) for each in steps if each[1] or each[2])
    yield *ends[1], True


def _band(age: int | None) -> tuple[int, str]:
    if age is None:
        return 10**6 + 1, "undated"
    return next(
        ((most, f"{label} old") for label, most in AGE_BANDS.items() if age <= most),
        (10**6, f"{OLDEST_BAND} old"),
    )
