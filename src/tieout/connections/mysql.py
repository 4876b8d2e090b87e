"""MySQL and MariaDB. The server joins each row into a line of CSV, which spares the driver."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import FIELD_TYPE, FLAG
from pymysql.cursors import SSCursor

from tieout.connections import address, base
from tieout.connections.base import CONNECT_SECONDS, Column, Extract, TableName
from tieout.connections.checksums import UNDIGESTED, Checksumming
from tieout.errors import TieoutError
from tieout.spec.connections import ConnectionSpec
from tieout.values.types import TEXT, ColumnType, Kind, decimal_type

_BINARY_CHARSET = 63
_SMALL = (FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.YEAR)
_FLAGS = ("ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
_OPTIONS = (*_FLAGS, "ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password", "unix_socket")
_TABLES = """
    SELECT table_schema, table_name, table_type NOT IN ('BASE TABLE', 'SYSTEM VERSIONED')
    FROM information_schema.tables
    WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')
    ORDER BY 1, 2"""
# On the wire, MariaDB's JSON and UUID look like any text.
_MARIADB_TYPES = """
    SELECT column_name, 'uuid' FROM information_schema.columns
    WHERE table_schema = %(schema)s AND table_name = %(name)s AND data_type = 'uuid'
    UNION ALL SELECT constraint_name, 'json' FROM information_schema.check_constraints
    WHERE constraint_schema = %(schema)s AND table_name = %(name)s
        AND check_clause = concat('json_valid(`', constraint_name, '`)')"""


def connect(spec: ConnectionSpec) -> "pymysql.Connection[Any]":
    """A session in which values have their plain spelling, and no limit cuts a result short."""
    found = address.parse(spec.url)
    options: dict[str, Any] = {
        name: value.lower() in ("1", "true", "yes") if name in _FLAGS else value
        for name, value in found.options.items()
        if name in _OPTIONS
    }
    if unknown := found.options.keys() - {*_OPTIONS, "charset"}:
        raise TieoutError(
            f"A MySQL URL has no option '{min(unknown)}'. Choose from: {', '.join(_OPTIONS)}."
        )
    return pymysql.connect(
        host=found.host,
        port=found.port or 3306,
        user=spec.user or found.user,
        password=(spec.password or found.password or "").encode(),
        database=spec.schema or found.database or None,
        charset="utf8mb4",
        connect_timeout=CONNECT_SECONDS,
        init_command="SET sql_mode = '', time_zone = '+00:00', net_write_timeout = 600, "
        "sql_select_limit = 18446744073709551615",
        **options,
    )


class Database(Checksumming):
    product = "MySQL"
    quote = "`"
    backslash_escapes = True

    def select(self, columns: Sequence[Column], rest: str, to: Path) -> Extract:
        # CONCAT gives NULL for a row past max_allowed_packet, and the IF keeps that from hiding.
        cells = [
            f"IF({each.exact or each.read} IS NULL, '', {_csv_cell(each)})" for each in columns
        ]
        return self.extract(f"SELECT {self._joined(cells)} {rest}", columns, to)

    def grouping(self, column: Column) -> list[str]:
        # A sort may look only at the first max_sort_length bytes.
        return [column.exact or "", *[f"SHA2({column.exact}, 256)"] * self.is_free_text(column)]

    def computed(self, name: str, sql: str, of: Column | ColumnType | None) -> Column:
        is_instant = isinstance(of, Column) and of.type == base.INSTANT
        return replace(
            super().computed(name, f"CONCAT({sql}, '+00')" if is_instant else sql, of), exact=sql
        )

    def _log_in(self) -> None:
        self._link = connect(self.spec)
        [(self.default_schema, version, self._id)] = self._rows(
            "SELECT database(), version(), connection_id()"
        )
        self._is_mariadb = "mariadb" in version.lower()

    def _connect(self) -> None:
        self._log_in()
        seconds = int(self.spec.timeout.total_seconds()) + 5
        self._rows(
            f"SET max_statement_time = {seconds}"
            if self._is_mariadb
            else f"SET max_execution_time = {min(seconds * 1000, 2**32 - 1)}"
        )
        self._rows("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        self._rows("START TRANSACTION WITH CONSISTENT SNAPSHOT")

    def _rows(self, statement: str, values: Any = None) -> list[Any]:
        with self._link.cursor() as cursor:
            cursor.execute(statement, values)
            return list(cursor.fetchall())

    def _close(self) -> None:
        self._link.close()

    def _cancel(self) -> None:
        with connect(self.spec) as other:
            other.query(f"KILL {self._id}")

    def _list_tables(self) -> list[TableName]:
        return [TableName(schema, name, bool(view)) for schema, name, view in self._rows(_TABLES)]

    def _columns(self, query: str, table: TableName | None) -> list[Column]:
        special = {}
        if table and self._is_mariadb:
            special = dict(self._rows(_MARIADB_TYPES, {"schema": table.schema, "name": table.name}))
        with self._link.cursor() as cursor:
            cursor.execute(query)
            # The public description has neither signs nor character sets.
            fields = cursor._result.fields
        return [_column(each, self.quoted(each.name), special.get(each.name)) for each in fields]

    def _primary_key(self, table: TableName) -> list[str]:
        keys = self._rows(f"SHOW KEYS FROM {self.qualified(table)} WHERE Key_name = 'PRIMARY'")
        return [name for _, name in sorted(row[3:5] for row in keys)]

    def _extract(self, query: str, columns: Sequence[Column] | None, to: Path) -> Extract:
        assert columns is not None
        rows = longest = 0
        self._link.use_unicode = False
        try:
            with self._link.cursor(SSCursor) as cursor, to.open("wb") as file:
                cursor.execute(query)
                file.write(b",".join([b"c"] * len(columns)) + b"\n")
                while lines := [line for (line,) in cursor.fetchmany(2_000)]:
                    if None in lines:
                        raise TieoutError(
                            f"A row of {self.label} is longer than the server's "
                            "max_allowed_packet. Raise that, or leave the long column out."
                        )
                    file.write(b"\n".join(lines) + b"\n")
                    rows, longest = rows + len(lines), max(longest, *map(len, lines))
        finally:
            self._link.use_unicode = True
        names, types = [each.name for each in columns], [each.type or TEXT for each in columns]
        return Extract(to, "csv", names, types, rows, longest + 1)

    def _unless_null(self, column: Column, text: str | None) -> str:
        return f"IF({column.exact} IS NULL, '', {text})"

    def _joined(self, texts: Sequence[str]) -> str:
        return "CONCAT(" + ", ',', ".join(texts) + ")"

    def _counted(self, text: str) -> str:
        return f"CONCAT(CHAR_LENGTH({text}), ':', {text})"

    def _digest(self, text: str, bits: int) -> str:
        md5 = f"MD5(CONVERT({text} USING utf8mb4))"
        digest = f"CAST(CAST(CONV(LEFT({md5}, {bits // 4}), 16, 10) AS UNSIGNED) AS SIGNED)"
        return f"COALESCE({digest}, {UNDIGESTED})" if bits == 64 else digest


def _csv_cell(column: Column) -> str:
    if Checksumming.is_free_text(column):
        return f"""CONCAT('"', REPLACE({column.read}, '"', '""'), '"')"""
    return f"CONCAT({column.read})"


def _column(field: Any, sql: str, special: str | None) -> Column:
    name, code, is_unsigned = field.name, field.type_code, field.flags & FLAG.UNSIGNED

    def trimmed(text: str) -> str:
        return f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {text}))" if field.scale else text

    def number(found: ColumnType) -> Column:
        value = f"({sql} + 0)"  # This also takes off the zeros of ZEROFILL.
        wide = f"CAST({value} AS DECIMAL(65, {found.scale}))" if not found.is_text else None
        return Column(name, found, value, value, wide, trimmed(f"CONCAT({value})"))

    if code in _SMALL or code == FIELD_TYPE.LONG:
        return number(base.BIGINT if is_unsigned and code == FIELD_TYPE.LONG else base.INTEGER)
    if code in (FIELD_TYPE.LONGLONG, FIELD_TYPE.BIT):
        is_wide = is_unsigned or code == FIELD_TYPE.BIT
        return number(decimal_type(20, 0) if is_wide else base.BIGINT)
    if code in (FIELD_TYPE.NEWDECIMAL, FIELD_TYPE.DECIMAL):
        digits = field.length - bool(field.scale) - (not is_unsigned)
        return number(base.number_type(digits, field.scale))
    if code in (FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE):
        # As it stands, a FLOAT is sent with six digits, and a DOUBLE(8,2) with two places.
        value = f"({sql} + 0e0)"
        found = base.FLOAT if code == FIELD_TYPE.FLOAT else base.DOUBLE
        return Column(name, found, value, value, None, f"CONCAT({value})")
    if code in (FIELD_TYPE.DATE, FIELD_TYPE.NEWDATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP):
        # As text, since IS NULL can be true of a zero date.
        text = f"CONCAT({sql})"
        found = {FIELD_TYPE.DATETIME: base.TIMESTAMP, FIELD_TYPE.TIMESTAMP: base.INSTANT}.get(
            code, base.DATE
        )
        read = f"CONCAT({sql}, '+00')" if found.is_zoned else text
        return Column(name, found, read, text, None, f"REPLACE({trimmed(text)}, ' 00:00:00', '')")
    if code == FIELD_TYPE.TIME:
        return Column(name, base.TIME, sql, sql, None, trimmed(f"CONCAT({sql})"))
    if field.charsetnr == _BINARY_CHARSET and code != FIELD_TYPE.JSON:
        return Column(name, base.BINARY, f"HEX({sql})", sql, None, f"HEX({sql})")
    kind = Kind.JSON if code == FIELD_TYPE.JSON else Kind(special or "text")
    text = f"CONVERT({sql} USING utf8mb4)"
    found = base.UUID if kind is Kind.UUID else ColumnType(kind)
    return Column(name, found, text, f"CAST({text} AS BINARY)", None, text)
