"""Large delimited files as unparsed records.

Where two files are laid out alike, the same bytes are the same row. Cutting a file into records
costs a third of parsing it, and says where each lies, so only those that differ are read again.
Whatever is not plainly regular is left to the parser.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tieout.datasets.base import Context
from tieout.datasets.empty_lines import EmptyLines, empty_line_pattern
from tieout.engines.base import ArrowScan, Engine, TextScan, cell
from tieout.sql import Sql, any_of, call, case, let, minus, negate

_SCHEMA = pa.schema(
    {"record": pa.string(), "file": pa.int32(), "start": pa.int64(), "size": pa.int32()}
)
RECORD, FILE, START, SIZE = (cell(position) for position in range(4))
_CHUNK = 2**21
_CR, _LF = b"\r\n"
_Positions = NDArray[np.intp]


class Records:
    def __init__(
        self, scan: TextScan, newline: str, empty_lines: EmptyLines | None, context: Context
    ) -> None:
        """With no `empty_lines`, a line of empty cells is a row."""
        self._scan, self._newline, self._empty_lines, self._context = (
            scan,
            newline,
            empty_lines,
            context,
        )
        self._is_empty = re.compile(empty_line_pattern(scan) + b"\n").fullmatch
        self._empty_count = 0
        if empty_lines:
            empty_lines.stop()
        self.were_regular = False
        """Set once a pass has reached the end of every file."""

    def attach(self, engine: Engine) -> Sql:
        """RECORD, FILE, START and SIZE of every row. It can be read once."""
        batches = pa.RecordBatchReader.from_batches(_SCHEMA, self._batches())
        return engine.attach(ArrowScan(batches, read_once=True)).source

    def cell(self, position: int) -> Sql:
        """One cell of RECORD, as the parser would give it."""
        delimiter, quote = self._scan.delimiter, self._scan.quote
        plain = call("split_part", RECORD, delimiter, position + 1)
        if position == 0:  # The usual place of a key, and this stops at its end.
            plain = call(
                "left",
                RECORD,
                minus(
                    call("instr", RECORD, delimiter if self._scan.width > 1 else self._newline[0]),
                    1,
                ),
            )
        elif position + 1 == self._scan.width:
            plain = call("split_part", plain, self._newline[0], 1)
        if not quote:
            return _or_null(plain)
        d, q = re.escape(delimiter), re.escape(quote)
        bare, inside = f"[^{d}{q}\r\n]*", f"(?:[^{q}]|{q}{q})*"
        before_any_quote = call("regexp_matches", RECORD, f"^(?:{bare}{d}){{{position + 1}}}")
        found = call(
            "regexp_extract",
            RECORD,
            f"^(?:(?:{q}{inside}{q}|{bare}){d}){{{position}}}({q}{inside}{q}|{bare})",
            1,
        )
        unquoted = let(
            _or_null(found),
            lambda text: call(
                "replace", call("replace_all", text, f"^{q}|{q}$", ""), quote * 2, quote
            ),
        )
        is_plain = any_of([negate(call("contains", RECORD, quote)), before_any_quote])
        if self._scan.keeps_empty_text:
            return case((is_plain, _or_null(plain)), otherwise=unquoted)
        return _or_null(case((is_plain, plain), otherwise=unquoted))

    def fetch(self, engine: Engine, places: Sql) -> Sql:
        """The parsed rows at some places: a sorted query of FILE, START and SIZE."""
        target, newline = self._context.scratch(), self._newline.encode()
        with target.open("wb") as copy:
            copy.write(b"header" + newline)
            found = (each.to_pydict().values() for each in engine.batches(places))
            rows = (row for columns in found for row in zip(*columns, strict=True))
            for number, spans in groupby(rows, key=itemgetter(0)):
                with self._scan.paths[number].open("rb", buffering=0) as stream:
                    for _, start, size in spans:
                        stream.seek(start)
                        # A file's last record may lack the line end that its size counts.
                        copy.write((stream.read(size) + newline)[:size])
        return engine.attach(replace(self._scan, paths=(target,), has_header=True)).source

    def _batches(self) -> Iterator[pa.RecordBatch]:
        self._empty_count, self.were_regular = 0, False
        for number, path in enumerate(self._scan.paths):
            for batch in self._batches_of(number, path):
                if batch is None:
                    return
                yield batch
        if self._empty_lines:
            self._empty_lines.settle(self._empty_count)
        self.were_regular = True

    def _batches_of(self, number: int, path: Path) -> Iterator[pa.RecordBatch | None]:
        with path.open("rb") as stream:
            start = len(stream.readline()) if self._scan.has_header else 0
            while chunk := stream.read(_CHUNK):
                if len(chunk) < _CHUNK and chunk[-1] != _LF:
                    chunk += self._newline.encode()
                if (cut := self._cut(chunk)) is None:
                    yield None
                    return
                records, bounds, is_row = cut
                sizes = np.diff(bounds)
                places: tuple[NDArray[np.integer], ...] = (
                    np.full(len(sizes), number, np.int32),
                    bounds[:-1].astype(np.int64) + start,
                    sizes,
                )
                batch = pa.RecordBatch.from_arrays(
                    [records, *map(as_arrow, places)], schema=_SCHEMA
                )
                yield batch if is_row.all() else batch.filter(is_row)
                start = stream.seek(start + int(bounds[-1]))

    def _cut(self, chunk: bytes) -> tuple[pa.Array, NDArray[np.int32], NDArray[np.bool_]] | None:
        """The whole records in a chunk, their bounds, and which are rows. None if irregular."""
        data = np.frombuffer(chunk, np.uint8)
        quote, delimiter = self._scan.quote.encode(), ord(self._scan.delimiter)
        quotes = (
            np.flatnonzero(data == ord(quote)) if quote and quote in chunk else np.empty(0, np.intp)
        )
        ends = _outside(np.flatnonzero(data == _LF), quotes)
        if not len(ends):
            return None
        data, quotes = data[: ends[-1] + 1], quotes[quotes < ends[-1]]
        # Counting quotes tells inside from outside only if each opens, closes or doubles properly.
        edges = [delimiter, _LF, *quote]
        if (
            not np.isin(data[quotes[::2] - 1], edges).all()
            or not np.isin(data[quotes[1::2] + 1], [*edges, _CR]).all()
        ):
            return None
        returns = _outside(np.flatnonzero(data == _CR), quotes) if b"\r" in chunk else ends[:0]
        if not np.array_equal(returns, ends - 1 if self._newline == "\r\n" else ends[:0]):
            return None

        bounds = np.concatenate(([0], ends + 1)).astype(np.int32)
        is_row = np.ones(len(ends), np.bool_)
        is_delimiter = data == delimiter
        delimiters = (
            len(_outside(np.flatnonzero(is_delimiter), quotes))
            if len(quotes)
            else np.count_nonzero(is_delimiter)
        )
        short = np.flatnonzero(np.diff(bounds) <= 3 * self._scan.width + 1)
        for n in short[np.isin(data[bounds[short]], [*edges, _CR])]:
            if self._empty_lines and self._is_empty(record := chunk[bounds[n] : bounds[n + 1]]):
                is_row[n] = False
                delimiters -= record.count(delimiter)
                self._empty_count += 1
        if delimiters != (self._scan.width - 1) * np.count_nonzero(is_row):
            return None
        records = pa.StringArray.from_buffers(len(ends), pa.py_buffer(bounds), pa.py_buffer(chunk))
        try:
            records.validate(full=not chunk.isascii())
        except pa.ArrowInvalid:
            return None
        return records, bounds, is_row


class TypedRecords(Records):
    """Of a database's extract, whose cells are the texts of typed values."""

    def __init__(
        self,
        scan: TextScan,
        context: Context,
        typed: Callable[[int, Sql], Sql],
        as_dataset: Callable[[Sql], Sql],
    ) -> None:
        super().__init__(scan, "\n", None, context)
        self._typed, self._as_dataset = typed, as_dataset

    def cell(self, position: int) -> Sql:
        return self._typed(position, super().cell(position))

    def fetch(self, engine: Engine, places: Sql) -> Sql:
        return self._as_dataset(super().fetch(engine, places))


def _or_null(text: Sql) -> Sql:
    return let(text, lambda cell: call("nullif", cell, ""))


def as_arrow(numbers: NDArray[np.integer], is_valid: NDArray[np.bool_] | None = None) -> pa.Array:
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    # pa.array would load pandas, where it is installed, to ask whether these are its.
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(numbers.dtype), len(numbers), [validity, pa.py_buffer(numbers)]
    )


def _outside(positions: _Positions, quotes: _Positions) -> _Positions:
    return positions[np.searchsorted(quotes, positions) % 2 == 0] if len(quotes) else positions
