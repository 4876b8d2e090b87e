"""Reads scans with DuckDB, every option stated and every type exact."""

import glob
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from tieout.engines.base import NeedsArrow, ParquetScan, TextScan
from tieout.errors import TieoutError
from tieout.values.types import MAX_DIGITS, TEXT, ColumnType, Kind, decimal_type

_INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "integer": 10, "bigint": 19, "hugeint": 39}
_STORED_AS_IS = {
    "float": ColumnType(Kind.NUMBER, "FLOAT"),
    "double": ColumnType(Kind.NUMBER, "DOUBLE"),
    "boolean": ColumnType(Kind.BOOLEAN, "BOOLEAN"),
    "date": ColumnType(Kind.DATE, "DATE"),
    "timestamp": ColumnType(Kind.DATE, "TIMESTAMP"),
    "timestamp_ns": ColumnType(Kind.DATE, "TIMESTAMP_NS"),
    "timestamp with time zone": ColumnType(Kind.DATE, "TIMESTAMPTZ"),
    "timestamptz_ns": ColumnType(Kind.DATE, "TIMESTAMPTZ_NS"),
    "time": ColumnType(Kind.TIME, "TIME"),
    "time_ns": ColumnType(Kind.TIME, "TIME_NS"),
    "uuid": ColumnType(Kind.UUID, "UUID"),
    "blob": ColumnType(Kind.BINARY, "BLOB"),
}
_INT96 = 'STRUCT(date DATE, "time" TIME_NS)'


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def text_reader(scan: TextScan) -> str:
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(scan.width))
    return (
        f"read_csv({_paths(scan.paths)}, columns={{{columns}}}, delim={quoted(scan.delimiter)}, "
        f"quote={quoted(scan.quote)}, escape={quoted(scan.quote)}, "
        f"header={scan.has_header}, auto_detect=false, strict_mode=true, compression='none', "
        f"hive_partitioning=false, max_line_size={scan.longest}, "
        f"buffer_size={2 * scan.longest}, allow_quoted_nulls={not scan.keeps_empty_text})"
    )


def parquet_reader(scan: ParquetScan, fetch: Callable[[str], list[tuple[Any, ...]]]) -> str:
    paths = _paths(scan.paths)
    schema = fetch(
        "SELECT name, list(DISTINCT duckdb_type), arg_min(file_name, duckdb_type), "
        "arg_max(file_name, duckdb_type), max(precision), bool_or(type = 'INT96'), "
        "bool_or(logical_type LIKE 'Float16%') "
        f"FROM (SELECT *, row_number() OVER (PARTITION BY file_name, name ORDER BY column_id) AS n "
        f"FROM parquet_schema({paths})) WHERE type IS NOT NULL GROUP BY name, n"
    )
    int96_as = "timestamp"
    for name, types, one_file, other_file, precision, is_int96, is_half in schema:
        if (precision or 0) > MAX_DIGITS or is_half:
            raise NeedsArrow(f"Column '{name}' of {one_file} cannot be read exactly.")
        if len(known := set(types) - {'"NULL"'}) > 1 and not _widens_exactly(known):
            raise TieoutError(
                f"Column '{name}' is {min(known)} in {one_file} and {max(known)} in {other_file}. "
                "Write the files with one type, or compare them apart."
            )
        if is_int96:
            int96_as = "struct"
    # INT96 can hold nanoseconds and the year 9999, which no one type does. Spark stops at micros.
    by_spark = f"FROM parquet_kv_metadata({paths}) WHERE key = 'org.apache.spark.version'"
    if int96_as == "struct" and len(fetch(by_spark)) == len(scan.paths):
        int96_as = "timestamp"
    return (
        f"read_parquet({paths}, union_by_name={len(scan.paths) > 1}, int96_as='{int96_as}', "
        f"hive_partitioning={scan.partitioned}, hive_types_autocast=false)"
    )


def exact_column(name: str, found: DuckDBPyType) -> tuple[str, ColumnType]:
    """How to select a column, and its type then. What we have no rule for becomes text."""
    if str(found) == _INT96:
        return f"{name}.date || ' ' || {name}.time", ColumnType(Kind.DATE)
    # Sums come as HUGEINT, which Parquet and Arrow have no exact type for.
    column_type = decimal_type(MAX_DIGITS, 0) if found.id == "hugeint" else _column_type(found)
    if column_type.parts or str(found) == column_type.stored_as or column_type.is_zoned:
        return name, column_type
    if found.id == "variant":
        name = f"CAST({name} AS JSON)"
    return f"CAST({name} AS {column_type.stored_as})", column_type


def _column_type(found: DuckDBPyType) -> ColumnType:
    if found.id in _STORED_AS_IS:
        return _STORED_AS_IS[found.id]
    if (digits := _INTEGER_DIGITS.get(found.id.removeprefix("u"))) is not None:
        return ColumnType(Kind.NUMBER, str(found), digits + (found.id == "ubigint"))
    if found.id in ("timestamp_s", "timestamp_ms"):
        return _STORED_AS_IS["timestamp"]
    if found.id == "decimal":
        sizes: dict[str, Any] = dict(found.children)
        return decimal_type(sizes["precision"], sizes["scale"])
    if found.id in ("list", "array", "struct", "map"):
        children: list[Any] = found.children
        if found.id in ("list", "array"):
            return ColumnType(Kind.JSON, "LIST", parts=(("element", _column_type(children[0][1])),))
        parts = tuple((name, _column_type(child)) for name, child in children)
        return ColumnType(Kind.JSON, found.id.upper(), parts=parts)
    kinds = {"JSON": Kind.JSON, "VARIANT": Kind.JSON, "BIGNUM": Kind.NUMBER, '"NULL"': Kind.NULL}
    return ColumnType(kinds[str(found)]) if str(found) in kinds else TEXT


def _widens_exactly(types: set[str]) -> bool:
    return types <= {"TINYINT", "SMALLINT", "INTEGER", "BIGINT"}


def _paths(paths: Sequence[Path]) -> str:
    return "[" + ", ".join(quoted(glob.escape(str(path.absolute()))) for path in paths) + "]"
