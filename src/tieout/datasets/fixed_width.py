"""Text in which each column has its stated place on the line."""

import csv
from array import array
from collections import deque
from dataclasses import replace
from itertools import islice

from tieout.datasets import encoding, heading
from tieout.datasets.base import Context, File, Part, column_names
from tieout.datasets.delimited import bounded_lines
from tieout.engines.base import TextScan
from tieout.errors import TieoutError, counted
from tieout.spec.files import FileSpec


def read(file: File, spec: FileSpec, context: Context) -> Part:
    if not spec.layout:
        raise TieoutError(
            f"{file.label} is fixed-width, so it needs a layout, such as --layout id:1-8,name:9-30."
        )
    path, encoding_name = encoding.as_utf8(file, spec.encoding, replace(context, careful=True))
    names, _ = column_names(file.label, spec.layout)
    places = [slice(first - 1, last) for first, last in spec.layout.values()]
    gaps = _gaps(places)
    target, held_back = context.scratch(), deque[tuple[int, str]]()
    empty_lines, short_lines, lines_with_more = 0, [0, 0], [0, 0]
    last_start = max(place.start for place in places)
    may_be_header, numbers = spec.header is not False, array("q")
    with (
        path.open(encoding="utf-8") as stream,
        target.open("w", encoding="utf-8", newline="") as copy,
    ):
        write = csv.writer(copy).writerow
        write(range(len(names)))
        lines = enumerate((line.rstrip("\n") for line in bounded_lines(file, stream)), 1)
        titles = [line for _, line in islice(lines, spec.skip or 0)]
        for numbered in lines:
            if not numbered[1].strip(" \t\x1a"):
                empty_lines += 1
                continue
            held_back.append(numbered)
            if len(held_back) <= spec.footer:
                continue
            number, line = held_back.popleft()
            cells = [line[place].strip(" ") for place in places]
            is_header = may_be_header and (
                spec.header or list(map(heading.folded, cells)) == list(map(heading.folded, names))
            )
            may_be_header = False
            if is_header:
                continue
            for tally, applies in (
                (short_lines, len(line) <= last_start),
                (lines_with_more, any(line[gap].strip() for gap in gaps)),
            ):
                if applies:
                    tally[:] = tally[0] + 1, tally[1] or number
            write([cell or None for cell in cells])
            numbers.append(number)
    notices = heading.skipped_notices(file.label, len(titles), len(held_back), has_header=True)
    for (count, first), what in (
        (short_lines, "padded {} with NULL"),
        (lines_with_more, "left out text that the layout does not cover on {}"),
    ):
        if count:
            notices.append(
                f"{file.label}: {what.format(counted(count, 'line'))}, the first at line {first:,}."
            )
    return Part(
        TextScan((target,), len(names), has_header=True),
        names,
        f"{encoding_name}, fixed width",
        notices=tuple(notices),
        empty_lines=empty_lines,
        titles=tuple(titles),
        footer=tuple(line for _, line in held_back),
        lines=lambda: iter(numbers),
    )


def _gaps(places: list[slice]) -> list[slice]:
    gaps, covered = [], 0
    for place in sorted(places, key=lambda each: each.start):
        if place.start > covered:
            gaps.append(slice(covered, place.start))
        covered = max(covered, place.stop)
    return [*gaps, slice(covered, None)]
