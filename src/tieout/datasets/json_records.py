"""JSON and JSON Lines. Numbers keep every digit, since they never leave their text."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TextIO

from tieout.datasets import encoding, staging
from tieout.datasets.base import MAX_NESTING, Context, File, Part
from tieout.datasets.heading import folded
from tieout.engines.base import MAX_RECORD_BYTES
from tieout.errors import TieoutError, listed, suggestion
from tieout.spec.files import FileSpec
from tieout.values.types import UNTYPED, ColumnType, Kind

_BLANKS = re.compile(r"\s*")
_LINES_ENDING = re.compile(r"\.(jsonl|ndjson)(\.\w+)?$", re.IGNORECASE)


class _Number(str):
    __slots__ = ()


class _Unfit(ValueError):
    pass


_KINDS = {
    _Number: Kind.NUMBER,
    str: Kind.TEXT,
    bool: Kind.BOOLEAN,
    list: Kind.JSON,
    dict: Kind.JSON,
}


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(members)
    if len(found) < len(members):
        names = [name for name, _ in members]
        raise _Unfit(
            "an object has "
            f"'{next(n for n, k in zip(names, [*found, None], strict=False) if n != k)}' twice"
        )
    return found


_DECODER = json.JSONDecoder(
    parse_float=_Number,
    parse_int=_Number,
    parse_constant=_Number,
    object_pairs_hook=_object,
    strict=False,
)


def read(
    file: File, spec: FileSpec, context: Context, as_json: frozenset[str] = frozenset()
) -> Part:
    """`as_json` names the fields whose strings stand among nested values, and so need quotes."""
    path, encoding_name = encoding.as_utf8(file, spec.encoding, replace(context, careful=True))
    kinds: dict[str, set[Kind]] = defaultdict(set)

    def as_text(name: str, values: list[Any]) -> list[str | None]:
        held = set(map(type, values)) - {type(None)}
        kinds[name] |= {_KINDS[each] for each in held}
        if held <= {str, _Number} and name not in as_json:
            return values
        return [
            v if v is None or (type(v) is str and name not in as_json) else _dumped(v)
            for v in values
        ]

    with path.open(encoding="utf-8") as stream:
        reader = _Reader(file, stream, spec.part, context.named)
        try:
            batches = staging.by_column(file.label, reader.records())
            scan = staging.stage(
                ([as_text(*each) for each in batch.items()] for batch in batches), context
            )
        except json.JSONDecodeError as error:
            raise TieoutError(
                f"{file.label}, line {reader.first_line + error.lineno - 1:,}: this is not JSON "
                f"({error.msg}). "
                "Mend it, or export the file again.",
                excerpt=error.doc[max(error.pos - 30, 0) : error.pos + 30].strip() or None,
            ) from None
        except (_Unfit, UnicodeEncodeError, RecursionError) as error:
            too_deep = f"values are nested more than {MAX_NESTING} deep, which is the limit"
            problem = {
                RecursionError: too_deep,
                UnicodeEncodeError: "a string holds half a character",
            }.get(type(error), error)
            raise TieoutError(
                f"{file.label}, by line {reader.line():,}: {problem}. Mend it, or export the file "
                "again."
            ) from None
    if (
        unquoted := {name for name, held in kinds.items() if {Kind.JSON, Kind.TEXT} <= held}
        - as_json
    ):
        return read(file, spec, context, as_json | unquoted)
    notices = reader.notices
    if mixed := [name for name, held in kinds.items() if len(held) > 1 and Kind.JSON not in held]:
        notices.append(
            f"{file.label}: values of several types are read like cells of a text file in "
            f"{listed(mixed)}."
        )
    types = tuple(map(_column_type, kinds.values()))
    return Part(
        scan, tuple(kinds), f"JSON, {encoding_name}", types, notices=tuple(notices), is_sparse=True
    )


def _column_type(kinds: set[Kind]) -> ColumnType:
    if kinds == {Kind.TEXT}:
        return ColumnType(Kind.TEXT, may_be_dates=True)
    if Kind.JSON in kinds:
        return ColumnType(Kind.JSON)
    return (
        replace(UNTYPED, has_native_cells=True)
        if len(kinds) > 1
        else ColumnType(next(iter(kinds), Kind.NULL))
    )


def _dumped(value: Any, depth: int = 0) -> str:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, dict):
        return (
            "{" + ",".join(f"{_dumped(k)}:{_dumped(v, depth + 1)}" for k, v in value.items()) + "}"
        )
    if isinstance(value, list):
        return "[" + ",".join(_dumped(each, depth + 1) for each in value) + "]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


class _Reader:
    """The records of a file: its lines, the items of its array, or those of an array inside it."""

    def __init__(self, file: File, stream: TextIO, part: str | None, named: frozenset[str]) -> None:
        self._file, self._stream, self._part = file, stream, part
        self._named = set(map(folded, named))
        self._text, self._at = "", 0
        self.first_line = 1
        self.notices: list[str] = []

    def line(self) -> int:
        return self.first_line + self._text.count("\n", 0, self._at)

    def records(self) -> Iterator[dict[str, Any]]:
        for record in self._lines() if self._is_lines() else self._document():
            if not isinstance(record, dict):
                raise _Unfit('each record must be an object, like {"id": 1}')
            yield record

    def _is_lines(self) -> bool:
        first, second = (self._stream.readline(MAX_RECORD_BYTES).strip() for _ in range(2))
        self._stream.seek(0)
        is_whole = first.startswith("{") and first.endswith("}")
        return (
            is_whole
            and self._part is None
            and bool(second or _LINES_ENDING.search(self._file.label))
        )

    def _lines(self) -> Iterator[Any]:
        for self.first_line, line in enumerate(self._stream, 1):  # noqa: B020
            if line := line.strip():
                yield _DECODER.decode(line)

    def _document(self) -> Iterator[Any]:
        self._text = self._stream.read()
        if not self._peek():
            if _LINES_ENDING.search(self._file.label):
                return
            raise TieoutError(f"{self._file.label} is empty. Export it again.")
        if self._peek() == "[" and self._part is None:
            yield from self._items()
        else:
            top = self._value()
            yield from [top] if self._peek() or not isinstance(top, dict) else self._unwrapped(top)
        while self._peek():
            yield self._value()

    def _items(self) -> Iterator[Any]:
        """One at a time, so that they are never all in memory."""
        self._at += 1
        while self._peek() != "]":
            yield self._value()
            if (following := self._peek()) not in (",", "]"):
                raise json.JSONDecodeError("Expecting , or ]", self._text, self._at)
            self._at += following == ","
        self._at += 1

    def _unwrapped(self, top: dict[str, Any]) -> list[Any]:
        arrays = dict(_arrays(top))
        if self._part is None and (not arrays or self._named & set(map(folded, top))):
            return [top]
        candidates = [path for path, items in arrays.items() if items] or list(arrays)
        if self._part is None and len(candidates) > 1:
            raise TieoutError(
                f"{self._file.label} holds several arrays of records: {listed(candidates)}. "
                f"Pick one, as in {self._file.label}#{candidates[0]}."
            )
        path = self._part or candidates[0]
        if path not in arrays:
            raise TieoutError(
                f"{self._file.label} has no array of records '{path}'. {suggestion(path, arrays)}"
            )
        if self._part is None and (len(top) > 1 or "." in path):
            self.notices.append(
                f"{self._file.label}: read the records in '{path}', and nothing beside them."
            )
        return arrays[path]

    def _peek(self) -> str:
        blanks = _BLANKS.match(self._text, self._at)
        self._at = blanks.end() if blanks else self._at
        return self._text[self._at : self._at + 1]

    def _value(self) -> Any:
        value, self._at = _DECODER.raw_decode(self._text, self._at)
        return value


def _arrays(holder: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for name, value in holder.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{name}.")
        elif isinstance(value, list) and all(isinstance(each, dict) for each in value[:1]):
            yield prefix + name, value
