"""A DuckDB file, which writes its own rows as Parquet."""

import re
from collections.abc import Sequence
from pathlib import Path

import duckdb
from duckdb.sqltypes import DuckDBPyType

from tieout.connections import base
from tieout.connections.base import Column, Connection, Extract, TableName
from tieout.connections.sqlite import file_of
from tieout.values.types import TEXT, ColumnType, Kind

# Parquet would round these, or has no place for them.
_NOT_IN_PARQUET = re.compile(r"\b(U?HUGEINT|BIGNUM|INTERVAL|BIT|UNION|VARIANT|TIME WITH)\b")
_TABLES = """
    SELECT table_schema, table_name, table_type = 'VIEW' FROM information_schema.tables
    WHERE table_catalog = current_database() ORDER BY 1, 2"""
_PRIMARY_KEY = """
    SELECT unnest(constraint_column_names) FROM duckdb_constraints()
    WHERE database_name = current_database() AND schema_name = ? AND table_name = ?
        AND constraint_type = 'PRIMARY KEY'"""


class Database(Connection):
    product = "DuckDB"
    spans_schemas = multiplies_exactly = True
    default_schema = "main"

    def _connect(self) -> None:
        self._attach(file_of(self.spec.url), is_read_only=True)

    def _attach(self, path: Path | None, *, is_read_only: bool) -> None:
        """With no path, an empty database."""
        is_named = path and path.stem.lower() not in ("main", "temp", "system", "memory")
        self._name = path.stem if path and is_named else "db"
        self._link = duckdb.connect(
            config={"autoinstall_known_extensions": False, "python_enable_replacements": False}
        )
        self._link.execute(
            "SET TimeZone = 'UTC'; SET enable_progress_bar = false; "
            f"ATTACH {self.literal(str(path or ':memory:'))} AS {self.quoted(self._name)} "
            f"(TYPE duckdb{', READ_ONLY' * bool(path and is_read_only)}); USE "
            f"{self.quoted(self._name)}"
        )

    def _close(self) -> None:
        self._link.close()

    def _cancel(self) -> None:
        self._link.interrupt()

    def _list_tables(self) -> list[TableName]:
        return [TableName(*row) for row in self._link.execute(_TABLES).fetchall()]

    def _schema_of(self, stated: str) -> str | None:
        inner = re.sub(rf"(?i)^{re.escape(self._name)}\.", "", stated)
        return super()._schema_of(inner)

    def _columns(self, query: str, table: TableName | None) -> list[Column]:
        found = self._link.sql(query)
        return list(map(self._column, found.columns, found.types))

    def _column(self, name: str, declared: DuckDBPyType) -> Column:
        sql, kind = self.quoted(name), declared.id
        if kind in ("hugeint", "uhugeint", "bignum"):
            return Column(name, base.ANY_NUMBER, f"{sql}::VARCHAR", sql)
        if _NOT_IN_PARQUET.search(str(declared)) and kind != "enum":
            if kind in ("list", "array", "struct", "map", "variant"):
                return Column(name, base.JSON, f"{sql}::JSON::VARCHAR")
            return Column(name, TEXT, f"{sql}::VARCHAR")
        if kind == "varchar" or kind == "enum":
            return Column(name, None, sql, f"encode({sql}::VARCHAR)")
        if kind == "decimal" or kind.endswith(("int", "integer")):
            scale = int(str(dict(declared.children)["scale"])) if kind == "decimal" else 0
            found = base.number_type(38, scale)
            return Column(name, found, sql, sql, f"{sql}::{found.stored_as}")
        if kind.startswith(("date", "timestamp")):
            return Column(name, ColumnType(Kind.DATE, str(declared)), sql, sql)
        return Column(name, None, sql, sql if kind in ("boolean", "uuid") else None)

    def computed(self, name: str, sql: str, of: Column | ColumnType | None) -> Column:
        return super().computed(
            name, f"({sql})::{of.stored_as}" if isinstance(of, ColumnType) else sql, of
        )

    def _primary_key(self, table: TableName) -> list[str]:
        return [name for (name,) in self._link.execute(_PRIMARY_KEY, table[:2]).fetchall()]

    def _extract(self, query: str, columns: Sequence[Column] | None, to: Path) -> Extract:
        assert columns is not None
        [(rows,)] = self._link.execute(
            f"COPY ({query}) TO {self.literal(str(to))} (FORMAT parquet, COMPRESSION uncompressed)"
        ).fetchall()
        types = [each.type if each.type and each.type.is_text else None for each in columns]
        return Extract(to, "typed", [each.name for each in columns], types, rows)
