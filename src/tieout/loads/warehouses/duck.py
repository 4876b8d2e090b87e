"""A DuckDB file, which one process at a time can have open."""

import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import duckdb

from tieout.connections import address, duck
from tieout.connections.base import TableName
from tieout.loads import slots
from tieout.loads.slots import Slot
from tieout.loads.warehouses.base import Rows, Warehouse
from tieout.values.types import Kind

_COLUMNS = """
    SELECT column_name, data_type, NOT is_nullable, column_default IS NOT NULL FROM duckdb_columns()
    WHERE database_name = current_database() AND schema_name = ? AND table_name = ?
    ORDER BY column_index"""
_WHOLE = {"tinyint": 8, "smallint": 16, "integer": 32, "bigint": 64, "hugeint": 128}
_FRACTIONS = {"s": 0, "ms": 3, "ns": 9}
# The file's own lock does not keep out another thread.
_turns: dict[Path, threading.Lock] = {}


class Writer(Warehouse, duck.Database):
    types: ClassVar = {
        **slots.TYPES,
        **{
            "u" * unsigned + name: Slot(Kind.NUMBER, bits=bits, is_unsigned=unsigned)
            for name, bits in _WHOLE.items()
            for unsigned in (False, True)
        },
        **{
            f"timestamp_{unit}": replace(slots.MOMENT, fraction=n) for unit, n in _FRACTIONS.items()
        },
    }
    bare_decimal = (15, 3)
    spellings: ClassVar = {"decimal": "decimal(38,10)"}

    def _connect(self) -> None:
        path = Path(address.parse(self.spec.url).database).expanduser().resolve()
        with ExitStack() as held:
            held.enter_context(_turns.setdefault(path, threading.Lock()))
            while not self._is_abandoned:
                try:
                    self._attach(
                        path if path.exists() or not self.is_dry else None, is_read_only=self.is_dry
                    )
                except duckdb.IOException as error:
                    if "lock" not in str(error) and "already open" not in str(error):
                        raise
                    time.sleep(0.1)
                else:
                    self._held = held.pop_all()
                    return

    def open(self) -> None:
        self._guarded(self._connect, "cannot be opened. Check its path")

    def _close(self) -> None:
        with self._held:
            super()._close()

    def _cancel(self) -> None:
        self._link.interrupt()
        self._close()

    def _begin_writing(self, lock: int) -> None:
        self._link.execute("BEGIN")

    def _execute(self, statement: str) -> int:
        return int((self._link.execute(statement).fetchone() or [0])[0])

    def _query(self, statement: str) -> list[Any]:
        return self._link.execute(statement).fetchall()

    def _declared(self, table: TableName) -> list[Any]:
        return self._link.execute(_COLUMNS, table[:2]).fetchall()

    def _insert(self, into: str, rows: Rows) -> int:
        cells = (
            f"unhex(c{n})" if each.kind is Kind.BINARY else f"c{n}"
            for n, each in enumerate(rows.slots)
        )
        self._link.register("tieout_rows", rows.batches())
        return self._execute(
            self._shown(f"INSERT INTO {into} SELECT {', '.join(cells)} FROM tieout_rows")
        )
