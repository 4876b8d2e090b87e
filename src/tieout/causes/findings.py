"""What the searches for causes give back, and what they share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Plan
from tieout.sql import Sql, as_text, call, case, equal, is_null, literal, modulo
from tieout.values.rules import Rule
from tieout.values.types import Kind


@dataclass(frozen=True)
class Remedy:
    setting: str
    changes: tuple[tuple[int | None, Callable[[Rule], Rule]], ...] = ()
    """What it does to the rule of a column, or of all, to count the rows that it clears."""
    clears: int | None = None
    """That count, where it is already known."""


@dataclass(frozen=True)
class Claim:
    name: str
    sentence: str
    columns: tuple[str, ...] = ()
    remedy: Remedy | None = None


@dataclass(frozen=True)
class Finding:
    claim: Claim
    holds: Sql
    """True of exactly the judged rows for which the claim is made, unless an earlier one is."""
    number: int = field(default_factory=count(1).__next__)


def sampled(plan: Plan, rows: int, most: int) -> Sql:
    """Picks about `most` of some judged rows, the same ones at every run."""
    if rows <= most:
        return literal(True)
    # The first value keeps the many rows of one repeated key from all going the same way.
    pairs = [pair for pair in (*plan.keys[:4], *plan.values[:1]) if pair.rule.kind is not Kind.JSON]
    cells = [pair.judged(side) for pair in pairs for side in SIDES]
    return equal(modulo(call("hash_fixed", 1, *cells), -(-rows // most)), 0)


def packed(cell: Sql) -> Sql:
    """A cell as text that is never NULL, for grouping and for aggregates that skip NULL."""
    return case((is_null(cell), "n"), otherwise=call("concat", "v", as_text(cell)))


def unpacked(text: str) -> str | None:
    return None if text == "n" else text[1:]


def quoted(value: str | None) -> str:
    return "NULL" if value is None else f"'{value if len(value) <= 60 else value[:59] + '…'}'"


def flag(name: str, column: str, value: str) -> str:
    argument = f"{column}={value}"
    is_plain = all(character.isalnum() or character in "_-.=" for character in argument)
    return f"{name} {argument}" if is_plain else f'{name} "{argument}"'


def only_in(side: int) -> str:
    return f"Only in the {SIDE_NAMES[side]}"
