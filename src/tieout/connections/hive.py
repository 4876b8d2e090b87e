"""Hive, and Spark's Thrift server, through HiveServer2. Neither has snapshots."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from impala.dbapi import connect
from impala.error import HiveServer2Error

from tieout.connections import address, base, python_rows
from tieout.connections.base import Column, Connection, Extract, TableName
from tieout.errors import TieoutError
from tieout.values.types import TEXT, ColumnType

_TYPES = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), base.BIGINT),
    "float": base.FLOAT,
    "double": base.DOUBLE,
    "boolean": base.BOOLEAN,
    "date": base.DATE,
    "timestamp_ntz": base.TIMESTAMP,
    "binary": base.BINARY,
}
_NESTED = ("array", "map", "struct", "variant")
_OPTIONS = ("auth_mechanism", "use_ssl", "ca_cert", "http_path", "kerberos_service_name")

logging.getLogger("impala").addHandler(logging.NullHandler())


class Database(Connection):
    product = "Hive"
    quote = "`"
    backslash_escapes = True

    def _connect(self) -> None:
        found = address.parse(self.spec.url)
        if unknown := found.options.keys() - set(_OPTIONS):
            raise TieoutError(
                f"A Hive URL has no option '{min(unknown)}'. Choose from: {', '.join(_OPTIONS)}."
            )
        options: dict[str, Any] = {"auth_mechanism": "PLAIN", **found.options}
        options["use_ssl"] = options.get("use_ssl", "").lower() in ("1", "true", "yes")
        self._link = connect(
            found.host or "localhost",
            found.port or 10000,
            user=self.spec.user or found.user,
            password=self.spec.password or found.password,
            use_http_transport="http_path" in options,
            verify_cert=options["use_ssl"],
            retries=1,  # A fetch that is tried again may skip the rows that were on their way.
            **options,
        )
        # The driver's own conversion would cut nanoseconds off.
        self._cursor = self._link.cursor(convert_types=False)
        self._cursor.set_arraysize(python_rows.ROWS_PER_BATCH)
        self.default_schema = (self.spec.schema or found.database or "default").lower()
        self._cursor.execute(f"USE {self.quoted(self.default_schema)}")
        self._is_spark = len(self._rows("SET spark.sql.session.timeZone")[0]) == 2
        if self._is_spark:
            self._rows("SET spark.sql.session.timeZone = UTC")

    def _rows(self, statement: str) -> list[Any]:
        try:
            self._cursor.execute(statement)
        except HiveServer2Error as error:  # The rest is a trace of the server's stack.
            raise HiveServer2Error(str(error).partition("\n\tat ")[0]) from None
        return list(self._cursor.fetchall())

    def _close(self) -> None:
        self._cursor.close()
        self._link.close()

    def _cancel(self) -> None:
        self._link.close()

    def _list_tables(self) -> list[TableName]:
        self._cursor.get_tables(".*")
        return [
            TableName(schema, name, "VIEW" in kind)
            for _, schema, name, kind, *_ in self._cursor.fetchall()
        ]

    def _columns(self, query: str, table: TableName | None) -> list[Column]:
        if self._is_spark:  # Only here does it tell an instant from a local time.
            found = [row[:2] for row in self._rows(f"DESCRIBE QUERY {query}")]
            if table is not None:  # And only here a CHAR(n) from a string.
                declared = dict(row[:2] for row in self._rows(f"DESCRIBE {self.qualified(table)}"))
                found = [(name, declared.get(name, kind)) for name, kind in found]
        else:
            self._rows(query)
            found = [
                (name.partition(".")[2] or name, f"{kind}({digits},{scale})")
                for name, kind, _, _, digits, scale, _ in self._cursor.description
            ]
        return [self._column(name, declared.lower()) for name, declared in found]

    def _column(self, name: str, declared: str) -> Column:
        sql, (kind, *sizes) = self.quoted(name), re.findall(r"\w+", declared)
        if kind == "decimal":
            return Column(name, base.number_type(int(sizes[0]), int(sizes[1])), sql, sql, sql)
        if kind in _NESTED:
            # Spark's own text for these does not escape quotes.
            as_json = f"to_json({sql}, map('ignoreNullFields', 'false'))"
            return Column(name, base.JSON, as_json if self._is_spark else sql)
        found: ColumnType = _TYPES.get(kind, TEXT)
        if kind == "timestamp":
            found = base.INSTANT if self._is_spark else base.ANY_MOMENT
        if found == base.BINARY:
            sql = f"hex({sql})"
        elif kind == "char":
            sql = f"rtrim(CAST({sql} AS STRING))"
        elif found == TEXT or kind.startswith(("date", "timestamp")):
            sql = f"CAST({sql} AS STRING)"
        number = f"CAST({sql} AS DECIMAL(28, 0))" if found == base.BIGINT else None
        return Column(name, found, sql, None if "collate" in sizes else sql, number)

    def _primary_key(self, table: TableName) -> list[str]:
        return []

    def _extract(self, query: str, columns: Sequence[Column] | None, to: Path) -> Extract:
        assert columns is not None
        self._cursor.execute(query)
        names, declared = [each.name for each in columns], [each.type for each in columns]
        return python_rows.extract(self._cursor.fetchmany, names, declared, to)
