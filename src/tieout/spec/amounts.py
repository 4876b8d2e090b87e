"""Quantities that users write with a unit: tolerances, allowances, spans of time."""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Context, Decimal
from typing import Literal

from tieout.spec.fields import SCALAR, Parsed

EXACT = Context(prec=2000)
"""Wide enough that nothing we add or multiply in Python is ever rounded."""

NANOSECONDS = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "min": 60 * 10**9,
    "h": 3600 * 10**9,
    "d": 86400 * 10**9,
    "w": 7 * 86400 * 10**9,
}
_LONGEST_SPAN = 36_525 * NANOSECONDS["d"]
_QUANTITY = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*(%|[a-z]*)\s*", re.I | re.A)


@dataclass(frozen=True)
class Tolerance:
    size: Decimal
    """In the column's own unit, as a fraction of the larger value, or in nanoseconds."""
    measure: Literal["absolute", "relative", "time"]
    spelling: str

    def __str__(self) -> str:
        return self.spelling


@dataclass(frozen=True)
class Allowance:
    """How many records may be invalid before a check fails."""

    size: Decimal
    is_percentage: bool

    def covers(self, invalid: int, total: int) -> bool:
        return invalid * 100 <= self.size * total if self.is_percentage else invalid <= self.size


def tolerance(value: object) -> Tolerance:
    if isinstance(value, Tolerance):
        return value
    if isinstance(value, timedelta):
        value = f"{value // timedelta(microseconds=1)}us"
    size, unit = _quantity(value, {"", "%", *NANOSECONDS}, "0.01, 1% or 2s")
    spelling = str(value).strip()
    if unit == "%":
        return Tolerance(size.scaleb(-2, EXACT), "relative", spelling)
    if unit:
        return Tolerance(EXACT.multiply(size, NANOSECONDS[unit]), "time", spelling)
    return Tolerance(size, "absolute", spelling)


def allowance(value: object) -> Allowance:
    size, unit = _quantity(value, {"", "%"}, "100 or 0.1%")
    if not unit and size != size.to_integral_value():
        raise ValueError(f"'{value}' is no number of records. For a share, write {value}%")
    return Allowance(size, unit == "%")


def duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    size, unit = _quantity(value, set(NANOSECONDS), "30m, 12h or 1d")
    if (span := size * NANOSECONDS[unit]) > _LONGEST_SPAN:
        raise ValueError(f"'{value}' is over 100 years, which is the limit")
    return timedelta(microseconds=int(span) // 1000)


def spelt_span(span: timedelta) -> str:
    seconds = int(span.total_seconds())
    parts = (
        (seconds // 86400, "d"),
        (seconds // 3600 % 24, "h"),
        (seconds // 60 % 60, "m"),
        (seconds % 60, "s"),
    )
    return " ".join([f"{count}{unit}" for count, unit in parts if count][:2]) or "0s"


def _quantity(value: object, units: set[str], examples: str) -> tuple[Decimal, str]:
    found = _QUANTITY.fullmatch(str(value))
    if not found or found[2].lower() not in units:
        raise ValueError(f"'{value}' cannot be read. Write it like {examples}")
    return Decimal(found[1]), found[2].lower()


TOLERANCE = Parsed(tolerance, SCALAR)
ALLOWANCE = Parsed(allowance, SCALAR)
DURATION = Parsed(duration, SCALAR)
