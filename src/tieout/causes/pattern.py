"""A way in which a cell is known to change, as a signature that SQL can work out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from tieout.causes.findings import Claim, Remedy
from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Pair
from tieout.sql import (
    Sql,
    as_text,
    column,
)
from tieout.values.rules import SOURCE, TARGET

NEAR_MISS = "near"
"""The signature of a cell that comes close. Noise makes more of these than it makes hits."""


class Proof(Enum):
    """What it takes to believe a signature, given that noise can produce it by chance."""

    ITSELF = auto()
    OUTNUMBERS_NEAR_MISSES = auto()
    STANDS_OUT = auto()
    """Among the other signatures of its pattern."""
    NO_EXCEPTION = auto()
    """No other paired row has the same source value."""


@dataclass(frozen=True)
class Pattern:
    signature: Sql
    """Text that says how the cell changed, or NULL where the pattern does not hold."""
    proof: Proof
    claim: Callable[[str], Claim]
    is_striking: Callable[[str], bool] = lambda _: False
    """Whether one cell among a few is enough, as a factor of 100 is."""


def exact_cell(pair: Pair, side: int) -> Sql:
    """A column that holds the cell as a decimal, which the search adds to the judged rows."""
    return column(f"{'ab'[side]}{pair.number}")


def cell_texts(pair: Pair) -> list[Sql]:
    cells = (pair.judged(side) for side in SIDES)
    return [
        cell if side.type.is_text else as_text(cell)
        for cell, side in zip(cells, pair.rule.sides, strict=True)
    ]


def either_way(cells: Sequence[Sql], changed: Callable[[Sql, Sql], Sql]) -> list[tuple[Sql, str]]:
    """Branches that name the side whose cell is the changed one."""
    return [(changed(cells[1 - side], cells[side]), SIDE_NAMES[side]) for side in (TARGET, SOURCE)]


def claim_about(pair: Pair, name: str, sentence: str, remedy: Remedy | None = None) -> Claim:
    return Claim(name, f"{pair.name} {sentence}", (pair.name,), remedy)
