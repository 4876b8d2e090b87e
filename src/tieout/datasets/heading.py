"""Finds where the table begins among the first rows of a text file or a sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tieout.errors import counted
from tieout.spec.files import FileSpec
from tieout.values import spelling

MAX_TITLES = 40
Row = Sequence[str]


@dataclass(frozen=True)
class Heading:
    start: int
    """The index of the header, or of the first row where there is none."""
    has_header: bool


def find(rows: Sequence[Row], spec: FileSpec, named: frozenset[str]) -> Heading:
    """`rows` begin after any stated titles, and may be empty ones."""
    present = [index for index, row in enumerate(rows) if _filled(row)]
    if not present:
        return Heading(len(rows), has_header=False)
    table = [rows[index] for index in present[: MAX_TITLES + 50]]
    wanted = frozenset(folded(name) for name in named)
    titles = 0
    if spec.skip is None and spec.header is not False:
        titles = _count_titles(table, present, wanted)
    has_header = spec.header
    if has_header is None:
        has_header = titles > 0 or _names_any(table[0], wanted) or not _is_data(table[0], table[1:])
    return Heading(present[titles], has_header)


def skipped_notices(label: str, titles: int, footer: int, has_header: bool) -> list[str]:
    notices = []
    if titles:
        notices.append(f"{label}: skipped {counted(titles, 'line')} above the table.")
    if footer:
        notices.append(f"{label}: skipped {counted(footer, 'footer line')}.")
    if not has_header:
        notices.append(
            f"{label} has no header: its first line is a row. If it is one, use --header yes."
        )
    return notices


def total_notices(label: str, last_line: str) -> list[str]:
    if not re.match(r"(?i)\W*(grand )?(totals?|summe?)\b", last_line):
        return []
    return [f"The last line of {label} looks like a total. If it is no row, use --footer 1."]


def folded(name: str) -> str:
    """A column's name without what people vary: case, blanks and underscores."""
    return "".join(name.casefold().replace("_", " ").split())


def _count_titles(table: Sequence[Row], present: Sequence[int], wanted: frozenset[str]) -> int:
    """A line is a title only above a real header, since taking a row for one would hide it."""
    top = table[: MAX_TITLES + 1]
    named = [n for n, row in enumerate(top) if _names_any(row, wanted)]
    if not any(named) and _filled(top[0]) == max(map(_filled, top)):
        return 0
    wordy = [n for n, row in enumerate(top) if not any(map(_kind, row)) or _is_years(row)]

    def is_set_apart(n: int) -> bool:
        return present[n] - present[n - 1] > 1

    fullest = max(wordy, key=lambda n: _filled(top[n]), default=0)
    above, below = top[:fullest], table[fullest + 1 :]
    if fullest and all(_filled(row) < _filled(top[fullest]) for row in above):
        if fullest in named:
            return fullest
        are_one_liners = all(_filled(row) == 1 for row in above) and len(below) > fullest
        heads_rows = (is_set_apart(fullest) and bool(below)) or _stands_out(top[fullest], below)
        if 0 not in named and (are_one_liners or heads_rows):
            return fullest
    # Titles as full as the table are told from it only by a named column and an empty line.
    first = min(named, default=0)
    is_header = first in wordy and _stands_out(top[first], table[first + 1 :])
    return first if first and is_header and is_set_apart(first) else 0


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _names_any(row: Row, wanted: frozenset[str]) -> bool:
    return any(folded(cell) in wanted for cell in row)


def _is_years(row: Row) -> bool:
    """Like `region, 2023, 2024`."""
    years = [cell for cell in row if _kind(cell)]
    return (
        not _kind(row[0])
        and len(years) > 1
        and all(len(cell) == 4 and cell[:2] in ("19", "20") for cell in years)
    )


def _kind(cell: str) -> str | None:
    if len(cell) > 64 or not (cell := cell.strip()):
        return None
    if not any(character.isdigit() for character in cell):
        return "boolean" if spelling.is_boolean(cell) else None
    return (
        "number"
        if cell.isdigit() or spelling.is_number(cell)
        else "date"
        if spelling.is_date(cell)
        else None
    )


def _typed_columns(row: Row, below: Sequence[Row]) -> list[tuple[str | None, str]]:
    """For each filled cell of `row` above a column of values: its own kind and the column's."""
    found = []
    for position, cell in enumerate(row):
        kinds = [
            _kind(each[position])
            for each in below[:10]
            if each[position : position + 1] not in ([], [""])
        ]
        commonest = max(kinds, key=kinds.count, default=None)
        if commonest and cell.strip():
            found.append((_kind(cell), commonest))
    return found


def _stands_out(row: Row, below: Sequence[Row]) -> bool:
    return any(own != others for own, others in _typed_columns(row, below))


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    if not any(map(_kind, row)):
        return False
    return not below or (bool(_typed_columns(row, below)) and not _stands_out(row, below))
