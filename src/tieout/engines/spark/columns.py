"""Between Spark's types and ours. What it cannot hold is kept as text, or refused by name."""

from dataclasses import replace

from pyspark.sql import types as spark

from tieout.connections import base
from tieout.engines.base import Engine, Relation, cell
from tieout.errors import TieoutError
from tieout.sql import Sql, as_text, cast, count_rows, matches, select
from tieout.values import nested
from tieout.values.types import TEXT, ColumnType, Kind, decimal_type

_PLAIN = {
    "tinyint": ColumnType(Kind.NUMBER, "TINYINT", 3),
    "smallint": base.SMALLINT,
    "int": base.INTEGER,
    "bigint": base.BIGINT,
    "float": base.FLOAT,
    "double": base.DOUBLE,
    "boolean": base.BOOLEAN,
    "date": base.DATE,
    "timestamp_ntz": base.TIMESTAMP,
    "timestamp": base.INSTANT,
    "binary": base.BINARY,
    "string": TEXT,
}
_WIDER = {
    "UTINYINT": base.SMALLINT,
    "USMALLINT": base.INTEGER,
    "UINTEGER": base.BIGINT,
    "UBIGINT": decimal_type(20, 0),
    "TIMESTAMP_NS": base.TIMESTAMP,
    "TIMESTAMPTZ_NS": base.INSTANT,
}


def exact_column(name: str, sql: str, found: spark.DataType) -> tuple[str, ColumnType]:
    """How to select a column, and its type then."""
    kind = found.simpleString()
    if kind.startswith(("string ", "varchar")):  # A collation would make other texts equal.
        return f"collate(CAST({sql} AS STRING), 'UTF8_BINARY')", TEXT
    if kind.startswith("char"):
        return f"rtrim(CAST({sql} AS STRING))", TEXT
    if kind == "variant":
        return f"to_json({sql})", base.JSON
    if kind == "void" or kind.startswith("time("):
        return f"CAST({sql} AS STRING)", ColumnType(Kind.NULL if kind == "void" else Kind.TIME)
    return sql, _column_type(name, found)


def _column_type(name: str, found: spark.DataType) -> ColumnType:
    parts: dict[str, spark.DataType]
    match found:
        case spark.DecimalType():
            return decimal_type(found.precision, found.scale)
        case spark.ArrayType():
            stored_as, parts = "LIST", {"element": found.elementType}
        case spark.MapType():
            stored_as, parts = "MAP", {"key": found.keyType, "value": found.valueType}
        case spark.StructType():
            stored_as, parts = "STRUCT", {each.name: each.dataType for each in found.fields}
        case spark.NullType() | spark.StringType():
            return TEXT
        case _ if found.simpleString() in _PLAIN:
            return _PLAIN[found.simpleString()]
        case _:
            raise TieoutError(
                f"Column '{name}' is {found.simpleString()}, which Tieout cannot compare on Spark. "
                "Cast it to text."
            )
    return ColumnType(
        Kind.JSON,
        stored_as,
        parts=tuple((part, _column_type(name, each)) for part, each in parts.items()),
    )


def is_plain(held: ColumnType) -> bool:
    """Whether Spark reads it from Parquet as DuckDB does. It can neither sort nor group maps."""
    if held.parts:
        return held.stored_as != "MAP" and all(is_plain(each) for _, each in held.parts)
    return held in _PLAIN.values() or held.stored_as.startswith("DECIMAL")


def portable(local: Engine, relation: Relation) -> tuple[Sql, tuple[ColumnType, ...]]:
    """A query of the local engine, in types that Spark has."""
    columns, types = {}, []
    for n, (name, held) in enumerate(zip(relation.names, relation.types, strict=True)):
        value, text = cell(n), as_text(cell(n))
        if held.kind is Kind.DATE and not held.is_text:
            figures = [
                count_rows(matches(text, each))
                for each in (r".*\.[0-9]{7}.*", r"-?infinity|.*BC.*|[0-9]{5}.*")
            ]
            [(too_fine, too_far)] = local.rows(select(figures, relation.source))
            if too_fine:
                raise TieoutError(
                    f"Column '{name}' has nanoseconds, which Spark cannot hold. Use --engine "
                    "duckdb."
                )
            value, held = (text, ColumnType(Kind.DATE)) if too_far else (value, held)
        if held.stored_as in _WIDER:
            value = cast(value, (held := _WIDER[held.stored_as]).stored_as)
        elif held.parts and not is_plain(held):
            value, held = nested.as_plain_json(nested.from_typed(value, held)), base.JSON
        elif not is_plain(held):
            value, held = text, replace(held, stored_as="VARCHAR")
        columns[f"c{n}"] = value
        types.append(held)
    return select(columns, relation.source), tuple(types)
