"""Finds how a delimited file separates its cells, from its first lines."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from tieout.datasets import heading
from tieout.datasets.heading import Heading
from tieout.engines.base import MAX_RECORD_BYTES
from tieout.spec.files import FileSpec

# Where two fit equally, the first wins: a comma may be a decimal one.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
NO_SEPARATOR = "\x1f"
_ROWS_TO_JUDGE_BY = 200


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    padded: bool = False

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )

    def __str__(self) -> str:
        if self.delimiter == NO_SEPARATOR:
            return "one column"
        name = SEPARATORS.get(self.delimiter, repr(self.delimiter))
        return f"{name} and blanks" if self.padded else name


@dataclass(frozen=True)
class Start:
    """How a file begins."""

    dialect: Dialect
    lines_before: int
    """Titles and empty lines."""
    has_header: bool
    rows: Sequence[list[str]]
    """The first few, from the header on."""
    line_ends: frozenset[str]
    """Of those rows."""


def find(lines: Sequence[str], spec: FileSpec, named: frozenset[str]) -> Start:
    skipped, delimiter = spec.skip or 0, spec.delimiter
    if spec.skip is None and lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        skipped, delimiter = 1, delimiter or hint[1]  # Excel's own way to name the separator.
    lines = lines[skipped:]

    def start_with(separator: str) -> Start:
        dialect = Dialect(separator, spec.quote)
        padded = _is_padded(dialect, lines) if spec.padded is None else spec.padded
        dialect = replace(dialect, padded=padded)
        rows, first_lines = _first_rows(dialect, lines)
        found: Heading = heading.find(rows, spec, named)
        last_lines = (lines[after - 1] for after in first_lines[found.start + 1 :])
        ends = frozenset(line[len(line.rstrip("\r\n")) :] for line in last_lines) - {""}
        before = skipped + first_lines[found.start]
        return Start(dialect, before, found.has_header, rows[found.start :], ends)

    if delimiter is not None:
        return start_with(delimiter or NO_SEPARATOR)
    sample = "".join(lines[:_ROWS_TO_JUDGE_BY])
    starts = [start_with(each) for each in SEPARATORS if each in sample]
    tables = [start for start in starts if start.rows and len(start.rows[0]) > 1]
    # Decimal commas can make even rows under what then looks like a title, and is the header.
    fair = [
        each.lines_before
        for each in tables
        if each.dialect.delimiter != "," and _evenness(each)[0] > 0.5
    ]
    tables = [
        each
        for each in tables
        if each.dialect.delimiter != ","
        or each.lines_before <= min(fair, default=each.lines_before)
    ]
    return max(tables, key=_evenness) if tables else start_with(NO_SEPARATOR)


def _first_rows(dialect: Dialect, lines: Sequence[str]) -> tuple[list[list[str]], list[int]]:
    reader, rows, first_lines = dialect.reader(lines), [], [0]
    for row in islice(reader, _ROWS_TO_JUDGE_BY):
        rows.append(row)
        first_lines.append(reader.line_num)
    return rows, first_lines


def _is_padded(dialect: Dialect, lines: Sequence[str]) -> bool:
    """Only if a blank comes before every bare cell, the header's too: otherwise blanks are data."""
    text = "".join(lines[:_ROWS_TO_JUDGE_BY])
    outside_quotes = "\n".join(text.split(dialect.quote)[::2] if dialect.quote else [text]) + "\n"
    separator = re.escape(dialect.delimiter)
    is_bare = re.search(f"{separator}(?![ \r\n{separator}])", outside_quotes)
    return dialect.delimiter + " " in outside_quotes and not is_bare


def _evenness(start: Start) -> tuple[float, int]:
    widths = [len(row) for row in start.rows if any(row)]
    return round(widths.count(widths[0]) / len(widths), 1), -start.lines_before
