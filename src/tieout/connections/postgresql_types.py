"""PostgreSQL's types, and the SQL that reads each exactly, by whichever driver."""

from tieout.connections import base
from tieout.connections.base import Column
from tieout.values.types import TEXT, ColumnType

SETTINGS = (
    "SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres'; "
    "SET extra_float_digits = 3; SET standard_conforming_strings = on"
)
"""The text of a value depends on these."""
_WHOLE = {"int2": base.SMALLINT, "int4": base.INTEGER, "int8": base.BIGINT, "oid": base.BIGINT}
_PLAIN = {"date": base.DATE, "time": base.TIME, "uuid": base.UUID}


def column(name: str, sql: str, declared: str, precision: int | None, scale: int | None) -> Column:
    """`declared` is the name in pg_type, where an array's begins with _, or `record`."""
    text = f"{sql}::text"
    if declared in _WHOLE:
        return Column(name, _WHOLE[declared], sql, sql, f"{sql}::int8::numeric", text)
    if declared in ("numeric", "money"):
        exact = sql if declared == "numeric" else f"{sql}::numeric"
        found = base.number_type(precision, scale) if declared == "numeric" else base.ANY_NUMBER
        return Column(name, found, exact, exact, exact, f"trim_scale({exact})::text")
    if declared in ("float4", "float8"):
        found = base.FLOAT if declared == "float4" else base.DOUBLE
        return Column(name, found, sql, sql, None, f"({sql}::float8 + 0)::text")
    if declared == "bool":
        return Column(name, base.BOOLEAN, sql, sql, None, f"{sql}::int::text")
    if declared in _PLAIN:
        return Column(name, _PLAIN[declared], sql, sql, None, text)
    if declared in ("timestamp", "timestamptz"):
        found = base.TIMESTAMP if declared == "timestamp" else base.INSTANT
        return Column(
            name, found, sql, sql, None, f"replace({sql}::timestamp::text, ' 00:00:00', '')"
        )
    if declared == "bytea":
        return _as_text(name, base.BINARY, f"upper(encode({sql}, 'hex'))")
    if declared in ("json", "jsonb"):
        return _as_text(name, base.JSON, text)
    if declared in ("_timestamp", "_timestamptz"):
        bare = f"""regexp_replace(to_json({sql})::text, '(T00:00:00)?([+]00:00)?"', '"', 'g')"""
        return _as_text(name, base.JSON, f"replace({bare}, 'T', ' ')")
    if declared.startswith("_") or declared == "record":
        return _as_text(name, base.JSON, f"to_json({sql})::text")
    if declared == "interval":
        return _as_text(name, TEXT, f"replace({text}, ' mon', ' month')")
    if declared == "inet":  # Its cast to text adds a /32 that nobody wrote.
        return _as_text(name, TEXT, f"abbrev({sql})")
    return _as_text(name, TEXT, text)  # This also takes the padding off a CHAR(n).


def _as_text(name: str, found: ColumnType, text: str) -> Column:
    bytewise = f'({text} COLLATE "C")'
    return Column(name, found, bytewise, bytewise, None, bytewise)
