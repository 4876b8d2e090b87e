"""SQLite. It enforces no declared size, so we do: a load means the same in every database."""

import re
import sqlite3
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from tieout.connections import address, sqlite
from tieout.connections.base import TableName
from tieout.loads import slots
from tieout.loads.slots import Slot
from tieout.loads.warehouses.base import Rows, Warehouse
from tieout.values.types import Kind

_WHOLE = Slot(Kind.NUMBER, bits=64, takes_truths=True)
_REAL = Slot(Kind.NUMBER, float_type="DOUBLE")
_NUMERIC = replace(_REAL, bits=64)
# By its rules of affinity, in their order.
_BY_AFFINITY = {
    "INT": _WHOLE,
    "CHAR|CLOB|TEXT|^$": slots.TEXT,
    "REAL|FLOA|DOUB": _REAL,
    "": _NUMERIC,
}


class Writer(Warehouse, sqlite.Database):
    types: ClassVar = {
        **{name: each for name, each in slots.TYPES.items() if each.kind is not Kind.NUMBER},
        **dict.fromkeys(("timestamp", "datetime"), replace(slots.MOMENT, fraction=9)),
        **dict.fromkeys(("char", "nchar", "character"), Slot(Kind.TEXT, is_padded=True)),
        **dict.fromkeys(("decimal", "numeric"), _NUMERIC),
    }
    # A column that is declared as JSON would turn the text 1.0 into a number.
    spellings: ClassVar = {
        "bigint": "integer",
        "whole": "numeric",
        "decimal": "numeric",
        "json": "text",
    }

    def slot(self, name: str, declared: str) -> Slot:
        found = super().slot(name, declared)
        if found.kind is not None:
            return found
        held = next(
            each for words, each in _BY_AFFINITY.items() if re.search(words, declared.upper())
        )
        return replace(held, name=name, declared=declared, is_required=found.is_required)

    def new_slot(self, name: str, portable: str, is_wide: bool = False) -> Slot:
        """Past 15 digits only text is exact."""
        return super().new_slot(name, "text" if is_wide else portable)

    def _connect(self) -> None:
        path = Path(address.parse(self.spec.url).database).expanduser()
        self._link = sqlite3.connect(
            ":memory:" if self.is_dry and not path.exists() else path,
            self.spec.timeout.total_seconds(),
            isolation_level=None,
            check_same_thread=False,
        )

    def _begin_writing(self, lock: int) -> None:
        self._link.execute("BEGIN" if self.is_dry else "BEGIN IMMEDIATE")

    def _execute(self, statement: str) -> int:
        # A constraint's own ON CONFLICT REPLACE would delete rows without a word.
        return self._link.execute(re.sub("^UPDATE", "UPDATE OR ABORT", statement)).rowcount

    def _query(self, statement: str) -> list[Any]:
        return self._link.execute(statement).fetchall()

    def _declared(self, table: TableName) -> list[Any]:
        is_row_id = "pk AND upper(type) = 'INTEGER' AND (SELECT max(pk) FROM columns) = 1"
        query = (
            "WITH columns AS (SELECT * FROM pragma_table_info(?)) "
            f"SELECT name, type, `notnull` OR {is_row_id}, dflt_value IS NOT NULL OR {is_row_id} "
            "FROM columns ORDER BY cid"
        )
        return self._link.execute(query, [table.name]).fetchall()

    def _insert(self, into: str, rows: Rows) -> int:
        marks = ", ".join("?" * len(rows.slots))
        statement = self._shown(f"INSERT OR ABORT INTO {into} VALUES ({marks})")
        return sum(
            self._link.executemany(statement, each).rowcount for each in rows.tuples(_parser)
        )


def _parser(slot: Slot) -> Callable[[str], Any] | None:
    """SQLite's own reading of digits can be one bit off."""
    return _number if slot.kind in (Kind.NUMBER, Kind.BOOLEAN) else None


def _number(text: str) -> int | float:
    return (
        float(text) if "." in text or abs(number := int(text)) >= 2**63 + (number < 0) else number
    )
