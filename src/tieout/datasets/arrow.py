"""Anything with the Arrow stream interface: pandas, Polars, pyarrow, DuckDB."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from tieout.datasets.base import Dataset, column_names
from tieout.engines.base import ArrowScan, Engine, Relation
from tieout.errors import TieoutError
from tieout.values.types import MAX_DIGITS, ColumnType, Kind


def open_frame(data: Any, label: str, engine: Engine) -> Dataset:
    library = type(data).__module__.lstrip("_").partition(".")[0]
    if library == "polars" and hasattr(data, "collect"):
        data = data.collect()
    if not hasattr(data, "__arrow_c_stream__"):
        raise TieoutError(
            f"The {label} is a {type(data).__name__}. Give a path, or a table with the Arrow "
            "stream interface, such as a pandas or Polars frame."
        )
    try:
        stream = pa.RecordBatchReader.from_stream(data)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise TieoutError(
            f"The {label} cannot be turned into Arrow. Give each column one type and its own name.",
            excerpt=str(error),
        ) from None
    in_memory = library in ("pandas", "polars") or isinstance(data, (pa.Table, pa.RecordBatch))
    relation, notices = attach(stream, label, engine, in_memory=in_memory)
    return Dataset(label, relation, f"{library} {type(data).__name__}", notices=lambda: notices)


def attach(
    stream: pa.RecordBatchReader, label: str, engine: Engine, *, in_memory: bool = False
) -> tuple[Relation, list[str]]:
    # What is left of a pandas index with no name is not a column of the user's.
    kept = [
        n for n, name in enumerate(stream.schema.names) if not name.startswith("__index_level_")
    ]
    if not kept:
        raise TieoutError(f"The {label} has no columns.")
    fields = [stream.schema.field(position) for position in kept]
    names, notices = column_names(label, (field.name for field in fields))
    schema = pa.schema(
        pa.field(f"c{n}", _readable(field.type), metadata=field.metadata)
        for n, field in enumerate(fields)
    )

    def readable(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [
            _converted(batch.column(at), field.type) for at, field in zip(kept, schema, strict=True)
        ]
        return pa.RecordBatch.from_arrays(columns, schema=schema)

    batches = pa.RecordBatchReader.from_batches(schema, map(readable, stream))
    relation = engine.local.attach(
        ArrowScan(_in_pieces(batches.read_all()) if in_memory else batches)
    )
    types = tuple(
        ColumnType(Kind.NUMBER) if found.is_text and _is_number(field.type) else found
        for field, found in zip(fields, relation.types, strict=True)
    )
    return engine.adopt(replace(relation, names=names, types=types)), notices


def _in_pieces(table: pa.Table) -> pa.Table:
    """Threads share the work by batch, and a frame often comes as one."""
    return pa.Table.from_batches(table.to_batches(max_chunksize=122_880), table.schema)


def _is_number(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_decimal(arrow_type) or pa.types.is_floating(arrow_type))


def _readable(arrow_type: pa.DataType) -> pa.DataType:
    """The same type, or one that holds its values where the engine would refuse or round them."""
    types = pa.types
    if types.is_decimal256(arrow_type):
        fits = arrow_type.precision <= MAX_DIGITS
        return pa.decimal128(arrow_type.precision, arrow_type.scale) if fits else pa.string()
    if types.is_float16(arrow_type) or types.is_duration(arrow_type):
        return pa.string()
    if types.is_list(arrow_type) or types.is_large_list(arrow_type):
        element = _readable(arrow_type.value_type)
        return arrow_type if element == arrow_type.value_type else pa.large_list(element)
    if types.is_struct(arrow_type):
        return pa.struct([field.with_type(_readable(field.type)) for field in arrow_type])
    return arrow_type


def _converted(values: pa.Array, to: pa.DataType) -> pa.Array:
    if values.type == to:
        return values
    if pa.types.is_duration(values.type):
        return _durations(values)
    if pa.types.is_float16(values.type):
        return _halves(values)
    return values.cast(to)


def _durations(values: pa.Array) -> pa.Array:
    """As seconds, so that the unit does not matter: 90.000000000s."""
    import pyarrow.compute as pc

    places = {"s": 0, "ms": 3, "us": 6, "ns": 9}[values.type.unit]
    ticks = values.cast(pa.int64()).cast(pa.decimal128(19, 0))
    seconds = ticks.view(pa.decimal128(19, places)).cast(pa.decimal128(28, 9))
    return pc.binary_join_element_wise(seconds.cast(pa.string()), "s", "")


def _halves(values: pa.Array) -> pa.Array:
    """Each by its shortest spelling. There are only 65,536, so each is worked out once."""
    import struct

    def shortest(value: float) -> str:
        for digits in range(1, 5):
            near = float(f"{value:.{digits}g}")
            if abs(near) <= 65504 and struct.pack("e", near) == struct.pack("e", value):
                return repr(near)
        return f"{value:.5g}"

    coded = values.cast(pa.float32()).dictionary_encode()
    return pa.array(map(shortest, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
