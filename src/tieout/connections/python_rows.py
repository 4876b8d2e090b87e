"""Keeps the rows that a driver gives as Python values, each as text that loses nothing."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

from tieout.connections import base
from tieout.connections.base import Extract
from tieout.errors import TieoutError
from tieout.values.types import TEXT, ColumnType, Kind

ROWS_PER_BATCH = 5_000
_ROWS_PER_GROUP = 100_000
_BYTES_PER_GROUP = 32 * 2**20
_IN_BULK = {int: pa.int64(), float: pa.float64(), str: pa.large_string(), bool: pa.bool_()}


def write_texts(batches: Iterable[Sequence[pa.Array]], width: int, to: Path) -> int:
    """Each batch has an array of text for each column. Gives the count of rows."""
    schema = pa.schema({f"c{n}": pa.large_string() for n in range(width)})
    rows, held = 0, []
    with pq.ParquetWriter(
        to, schema, compression="none", use_dictionary=False, write_statistics=False
    ) as writer:
        for arrays in batches:
            held.append(pa.record_batch([each.cast(pa.large_string()) for each in arrays], schema))
            rows += len(held[-1])
            if (
                sum(map(len, held)) >= _ROWS_PER_GROUP
                or sum(each.nbytes for each in held) >= _BYTES_PER_GROUP
            ):
                writer.write_table(pa.Table.from_batches(held))
                held.clear()
        writer.write_table(pa.Table.from_batches(held, schema))
    return rows


def extract(
    fetch: Callable[[int], Sequence[Sequence[Any]]],
    names: Sequence[str],
    declared: Sequence[ColumnType | None],
    to: Path,
) -> Extract:
    """A column that has no declared type takes that of its values."""
    seen: list[set[ColumnType]] = [set() for _ in names]

    def batches() -> Iterable[list[pa.Array]]:
        while rows := fetch(ROWS_PER_BATCH):
            yield list(map(_texts, zip(*rows, strict=True), seen, names))

    count = write_texts(batches(), len(names), to)
    types = list(map(_settled, declared, seen))
    return Extract(to, "parquet", names, types, count)


def _texts(values: Sequence[Any], seen: set[ColumnType], name: str) -> pa.Array:
    classes = set(map(type, values)) - {type(None)}
    if len(classes) == 1 and (bulk := _IN_BULK.get(only := next(iter(classes)))):
        try:
            array = pa.array(values, bulk, from_pandas=False)
        except OverflowError:
            pass
        else:
            seen.add(_spelt(only(), name)[1])
            return array
    texts: list[str | None] = []
    for value in values:
        if value is None:
            texts.append(None)
        else:
            text, found = _spelt(value, name)
            texts.append(text)
            seen.add(found)
    return pa.array(texts, pa.large_string())


def _spelt(value: Any, name: str) -> tuple[str, ColumnType]:
    match value:
        case str():
            return value, TEXT
        case bool():
            return str(value).lower(), base.BOOLEAN
        case int():
            return str(value), base.BIGINT if -(2**63) <= value < 2**63 else base.ANY_NUMBER
        case float():
            return repr(value), base.DOUBLE
        case Decimal():
            return format(value, "f"), base.ANY_NUMBER
        case datetime():
            return value.isoformat(" "), base.INSTANT if value.tzinfo else base.TIMESTAMP
        case date():
            return value.isoformat(), base.DATE
        case time():
            return value.isoformat(), TEXT if value.tzinfo else base.TIME
        case timedelta():
            return f"{Decimal(value // timedelta(microseconds=1)).scaleb(-6):.9f}s", TEXT
        case bytes() | bytearray() | memoryview():
            return base.BLOB_MARK + value.hex(), base.BINARY
        case UUID():
            return str(value), base.UUID
        case list() | tuple() | dict():
            return as_json(value, name), base.JSON
    if str(value) == object.__repr__(value):
        raise TieoutError(
            f"Column '{name}' comes from its driver as {type(value).__name__}, which has no exact "
            "text. Cast it in a query, or leave it out."
        )
    return str(value), TEXT


def as_json(value: Any, name: str) -> str:
    """Unlike json.dumps, it keeps every digit of a decimal."""
    if isinstance(value, dict):
        members = (f"{json.dumps(str(key))}:{as_json(each, name)}" for key, each in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(as_json(each, name) for each in value) + "]"
    if value is None:
        return "null"
    text, found = _spelt(value, name)
    is_bare = found.kind is Kind.BOOLEAN or (found.kind is Kind.NUMBER and text[-1].isdigit())
    return text if is_bare else json.dumps(text)


def _settled(declared: ColumnType | None, seen: set[ColumnType]) -> ColumnType:
    """A declared type that is stored as text only suggests a kind, for values that allow it."""
    if declared is not None and not (declared.is_text and declared.kind is not Kind.TEXT):
        return declared
    kinds = {each.kind for each in seen}
    if declared is not None and (not seen or Kind.TEXT in kinds):
        return declared
    if len(seen) == 1:
        return next(iter(seen))
    return ColumnType(kinds.pop() if len(kinds) == 1 else Kind.TEXT if kinds else Kind.NULL)
