"""SQLite, where a column's declared type is only a hint and each value has its own."""

import re
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from tieout.connections import address, base, python_rows
from tieout.connections.base import CONNECT_SECONDS, Column, Connection, Extract, TableName
from tieout.errors import TieoutError
from tieout.values.types import ColumnType, Kind

_TABLES = r"""
    SELECT name, type = 'view' FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY 1"""
_HINTS = {
    "DATE|TIMESTAMP": Kind.DATE,
    "^TIME": Kind.TIME,
    "^JSON$": Kind.JSON,
    "UUID": Kind.UUID,
    "INT|DEC|NUM|REAL|FLOA|DOUB": Kind.NUMBER,
}


def file_of(url: str) -> Path:
    """Of a database that must exist: a driver would create it, and it would have no tables."""
    path = Path(address.parse(url).database).expanduser()
    if not path.is_file():
        raise TieoutError(
            f"{path} does not exist. A relative path follows three slashes, and an absolute one "
            "four."
        )
    return path


class Database(Connection):
    product = "SQLite"
    quote = "`"  # A name in double quotes that is no column would be taken for a string.
    default_schema = "main"

    def _connect(self) -> None:
        self._link = sqlite3.connect(
            f"{file_of(self.spec.url).absolute().as_uri()}?mode=ro",
            timeout=CONNECT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        self._link.execute("BEGIN")
        self._link.execute("SELECT count(*) FROM sqlite_master").fetchall()

    def _close(self) -> None:
        self._link.close()

    def _cancel(self) -> None:
        self._link.interrupt()

    def _list_tables(self) -> list[TableName]:
        return [TableName("main", name, bool(view)) for name, view in self._link.execute(_TABLES)]

    def _columns(self, query: str, table: TableName | None) -> list[Column]:
        # Only a view shows the declared types of a query. A temporary one changes no file.
        self._link.execute(f"CREATE TEMP VIEW tieout_described AS {query}")
        try:
            found = self._link.execute("PRAGMA temp.table_info(tieout_described)").fetchall()
        finally:
            self._link.execute("DROP VIEW temp.tieout_described")
        return [self._column(name, declared.upper()) for _, name, declared, *_ in found]

    def _column(self, name: str, declared: str) -> Column:
        sql = self.quoted(name)
        if re.fullmatch(r"(N|NATIVE )?CHAR(ACTER)? ?\(\d+\)", declared):
            sql = f"CASE WHEN typeof({sql}) = 'text' THEN rtrim({sql}, ' ') ELSE {sql} END"
        kind = next((kind for hint, kind in _HINTS.items() if re.search(hint, declared)), None)
        number = sql if "INT" in declared else None
        return Column(
            name, ColumnType(kind) if kind else None, sql, f"{sql} COLLATE BINARY", number
        )

    def computed(self, name: str, sql: str, of: Column | ColumnType | None) -> Column:
        # Any column may hold a real number or text, and the result is then not exact.
        return Column(name, base.BIGINT, f"CASE WHEN typeof({sql}) = 'integer' THEN {sql} END")

    def _primary_key(self, table: TableName) -> list[str]:
        query = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        return [name for (name,) in self._link.execute(query, [table.name])]

    def _extract(self, query: str, columns: Sequence[Column] | None, to: Path) -> Extract:
        assert columns is not None
        names, declared = [each.name for each in columns], [each.type for each in columns]
        return python_rows.extract(self._link.execute(query).fetchmany, names, declared, to)
