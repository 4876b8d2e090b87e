"""Delimited text. A regular file is scanned where it lies; any other is first copied regular."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from tieout.datasets import dialect as dialects
from tieout.datasets import encoding, heading
from tieout.datasets.base import Context, File, Part, column_names
from tieout.datasets.dialect import Dialect, Start
from tieout.engines.base import MAX_RECORD_BYTES, TextScan
from tieout.errors import TieoutError, counted
from tieout.spec.files import FileSpec

_HEAD_CHARACTERS = 2**16
_CHUNK = 2**20


def read(file: File, spec: FileSpec, context: Context) -> Part:
    path, encoding_name = encoding.as_utf8(file, spec.encoding, context)
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as stream:
        head = _first_lines(file, stream, (spec.skip or 0) + spec.footer + 100)
        is_whole = not stream.read(1)
    end, footer = _footer(file, path, spec.footer)
    lines = head[: _lines_within(head, end)] if spec.footer else head
    start = dialects.find(lines, spec, context.named)
    if not start.rows:
        raise TieoutError(f"{file.label} is empty: it has not even a header. Export it again.")
    width = _width(start)
    names, notices = column_names(
        file.label, start.rows[0][:width] if start.has_header else [""] * width
    )
    titles = [line.strip() for line in lines[: start.lines_before]]
    notices += heading.skipped_notices(file.label, len(titles), len(footer), start.has_header)
    if is_whole and not footer:
        notices += heading.total_notices(file.label, lines[-1])

    begin = sum(len(line.encode(errors="surrogateescape")) for line in lines[: start.lines_before])
    if begin or footer:
        path = _copy_between(path, begin, end, context)
    scan = TextScan(
        (path,), width, start.dialect.delimiter, spec.quote, has_header=start.has_header
    )
    part = Part(
        scan,
        names,
        f"{encoding_name}, {start.dialect}",
        has_header=start.has_header,
        titles=tuple(titles),
        footer=footer,
        lines=lambda: (line for line, row in _rows(file, path, start) if not _is_empty(row, width)),
    )
    if context.careful or not _is_regular(start, lines[start.lines_before], width):
        scan, empty_lines, more = _regular_copy(file, path, start, width, context)
        return replace(part, scan=scan, notices=(*notices, *more), empty_lines=empty_lines)
    return replace(part, notices=tuple(notices), newline=min(start.line_ends, default="\n"))


def _first_lines(file: File, stream: TextIO, at_least: int) -> list[str]:
    lines: list[str] = []
    size = 0
    for line in bounded_lines(file, stream):
        lines.append(line)
        size += len(line)
        if len(lines) >= at_least and (size > _HEAD_CHARACTERS or len(lines) > at_least + 200):
            break
    return lines


def bounded_lines(file: File, stream: TextIO, first: int = 1) -> Iterator[str]:
    for number, line in enumerate(iter(partial(stream.readline, MAX_RECORD_BYTES), ""), first):
        if len(line) >= MAX_RECORD_BYTES:
            raise TieoutError(
                f"{file.label}, line {number:,} is longer than {MAX_RECORD_BYTES // 2**20} MiB, "
                "which is the limit. Check that the file is text, and its line ends."
            )
        yield line


def _lines_within(lines: list[str], size: int) -> int:
    for count, line in enumerate(lines):
        if (size := size - len(line.encode(errors="surrogateescape"))) < 0:
            return count
    return len(lines)


def _footer(file: File, path: Path, count: int) -> tuple[int, tuple[str, ...]]:
    """Where the rows end, and the last `count` lines that are not empty."""
    end = path.stat().st_size
    if not count:
        return end, ()
    with path.open("rb") as stream:
        stream.seek(max(end - MAX_RECORD_BYTES, 0))
        tail = stream.read().splitlines(keepends=True)
    footer: list[str] = []
    while tail and len(footer) < count:
        end -= len(line := tail.pop())
        if line.strip(b" \t\r\n,;|"):
            footer.insert(0, line.decode(errors="replace").strip())
    if not tail:
        raise TieoutError(
            f"{file.label} has nothing above its {counted(count, 'footer line')}. Lower --footer."
        )
    return end, tuple(footer)


def _copy_between(path: Path, begin: int, end: int, context: Context) -> Path:
    target = context.scratch()
    with path.open("rb") as stream, target.open("wb") as copy:
        stream.seek(begin)
        while chunk := stream.read(min(_CHUNK, end - stream.tell())):
            copy.write(chunk)
    return target


def _width(start: Start) -> int:
    """A separator at the end of every line adds no column."""
    rows = start.rows
    width = len(rows[0]) if start.has_header else max(map(len, rows))
    while width > 1 and not any(row[width - 1 : width] not in ([], [""]) for row in rows):
        width -= 1
    return width if start.has_header else max(width, len(rows[0]) - 1)


def _is_regular(start: Start, first_line: str, width: int) -> bool:
    try:
        next(start.dialect.reader([first_line], strict=True))
    except csv.Error:
        return False
    is_plain = not start.dialect.padded and len(start.line_ends) < 2
    return is_plain and all(len(row) >= width for row in start.rows if row)


def _regular_copy(
    file: File, path: Path, start: Start, width: int, context: Context
) -> tuple[TextScan, int, list[str]]:
    target = context.scratch()
    empty = short = first_short = 0
    with (
        target.open("w", encoding="utf-8", errors="surrogateescape", newline="") as copy,
    ):
        write = csv.writer(copy, lineterminator="\r\n").writerow
        write(range(width))
        for line, row in _rows(file, path, start):
            if _is_empty(row, width):
                empty += 1
                continue
            if len(row) < width:
                short, first_short = short + 1, first_short or line
                row += [""] * (width - len(row))
            elif len(row) > width and any(row[width:]):
                raise TieoutError(
                    f"{file.label}, line {line:,} has {len(row)} cells where {width} are expected. "
                    "Put quotes around cells that hold the separator, or state --delimiter or "
                    "--skip.",
                    excerpt=start.dialect.delimiter.join(row),
                )
            write(row[:width])
    notices = []
    if short:
        notices.append(
            f"{file.label}: padded {counted(short, 'short line')} with NULL, the first at line "
            f"{first_short:,}."
        )
    return TextScan((target,), width, has_header=True), empty, notices


def _is_empty(row: list[str], width: int) -> bool:
    return not any(row) or (len(row) == 1 < width and row[0].strip(" \t\x1a") == "")


def _rows(file: File, path: Path, start: Start) -> Iterator[tuple[int, list[str]]]:
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as stream:
        rows = _numbered_rows(file, stream, start.dialect, start.lines_before + 1)
        yield from islice(rows, start.has_header, None)


def _numbered_rows(
    file: File, stream: TextIO, dialect: Dialect, first: int
) -> Iterator[tuple[int, list[str]]]:
    reader = dialect.reader(bounded_lines(file, stream, first), strict=True)
    line = first
    try:
        for row in reader:
            yield line, row
            line = first + reader.line_num
    except csv.Error as error:
        raise TieoutError(
            f"{file.label}, line {line:,}: a quoted cell does not end where it should ({error}). "
            "Double any quote inside it, or use --quote none if quotes are plain text."
        ) from None
