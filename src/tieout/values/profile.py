"""What the cells of a text column look like, in a few examples."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tieout.sql import (
    Sql,
    as_text,
    call,
    case,
    column,
    count_rows,
    less,
    matches,
    plus,
    select,
    times,
)
from tieout.values.dates import FORMS, MONTH_NAME, WEEKDAY
from tieout.values.numbers import BLANKS, CURRENCY, NOT_FINITE

# Generous: it only keeps free text out of the profile.
_PIECE = f"[-−+.,:/'’(){BLANKS}TZE]|[AP]M|UTC|GMT|st|nd|rd|th|{MONTH_NAME}|{WEEKDAY}|{CURRENCY}"
VALUE_LIKE = f"(?i)(?:{_PIECE})*[0-9](?:[0-9]|{_PIECE})*|true|false|{NOT_FINITE}"
# The usual cells. Their size and where their marks stand give their shape more cheaply.
_PLAIN = (
    r"-?[0-9]{1,40}(?:\.[0-9]{1,40})?|[0-9]{4}-[0-9]{2}-[0-9]{2}(?: [0-9]{2}:[0-9]{2}:[0-9]{2})?"
)
_ABOVE_12 = "(?:1[3-9]|[23][0-9])[^0-9].*"
# What the digits decide that the shape does not: a leading zero, and what can be a month.
_TRAITS = (
    f" *{_ABOVE_12}",
    f" *[0-9]{{1,2}}[^0-9]{_ABOVE_12}",
    "[^0-9]*0.*",
    FORMS["compact"][0],
)


@dataclass(frozen=True)
class Profile:
    examples: tuple[tuple[str, int], ...] = ()
    """For each shape of cell that could be a value, one such cell and how many there are."""
    cells: int = 0
    """All cells that are not empty."""

    def count(self, fits: Callable[[str], object]) -> int:
        return sum(count for example, count in self.examples if fits(example))

    def those(self, fits: Callable[[str], object]) -> list[str]:
        return [example for example, _ in self.examples if fits(example)]

    def share_spelt_unlike(self, other: "Profile") -> float:
        """The share of cells in a style (10.50, 10.5, TRUE) that `other` never uses."""
        styles = {_style(example) for example, _ in other.examples}
        return self.count(lambda example: _style(example) not in styles) / max(self.cells, 1)


def query(cells: Sequence[Sql], source: Sql) -> Sql:
    """One pass over some text columns. `profiles` reads its rows."""
    cell, position, shape = column("cell"), column("position"), column("shape")
    traits = [case((matches(cell, trait), "y"), otherwise="n") for trait in _TRAITS]
    marks = plus(times(call("instr", cell, "."), 100), call("instr", cell, "-"))
    by_size = call("concat", "#", as_text(plus(times(marks, 100), call("byte_length", cell))))
    digits_alike = case(
        (matches(cell, _PLAIN), by_size),
        (matches(cell, VALUE_LIKE), call("replace_all", cell, "[0-9]", "9")),
    )
    shaped = select(
        {
            "position": position,
            "cell": cell,
            "shape": call("concat", digits_alike, *traits),
        },
        select([call("unpivot", *cells)], source),
        where=less(0, call("byte_length", cell)),
    )
    return select(
        [position, shape, call("max", cell), count_rows()], shaped, group_by=[position, shape]
    )


def profiles(rows: Iterable[tuple[Any, ...]], columns: int) -> list[Profile]:
    examples: list[list[tuple[str, int]]] = [[] for _ in range(columns)]
    cells = [0] * columns
    for position, shape, example, count in rows:
        cells[position] += count
        if shape is not None:
            examples[position].append((example, count))
    return [
        Profile(tuple(sorted(each)), total) for each, total in zip(examples, cells, strict=True)
    ]


def _style(example: str) -> str:
    return re.sub("[0-9]", "9", example.lstrip("-0123456789"))


def together(columns: Iterable[Profile]) -> Profile:
    """The columns of one file that are mostly values, which show how that file spells them."""
    valued = [each for each in columns if 2 * each.count(bool) > each.cells]
    return Profile(tuple(example for each in valued for example in each.examples))
