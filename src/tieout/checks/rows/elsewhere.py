"""Rows that two databases found equal between themselves, and that were never fetched."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from tieout.engines.base import Relation


@dataclass(frozen=True)
class Elsewhere:
    count: int
    amount: Decimal
    """Their total in the amount column."""
    extremes: Callable[[int, int], Relation]
    """Of a side's column, its least and its greatest value among them. NULL if it is beyond us."""
    keys: Callable[[], Relation]
    """Their keys, as the source has them."""
