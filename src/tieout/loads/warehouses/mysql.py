"""MySQL and MariaDB, in strict mode under a named lock."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import pymysql

from tieout.connections import mysql
from tieout.connections.base import TableName
from tieout.errors import TieoutError
from tieout.loads import slots
from tieout.loads.slots import Slot
from tieout.loads.warehouses.base import Rows, Warehouse
from tieout.values.types import Kind

_ITS = "table_schema = %s AND table_name = %s"
_COLUMNS = f"""
    SELECT column_name, column_type, is_nullable = 'NO',
        coalesce(column_default, 'NULL') <> 'NULL' OR extra <> ''
    FROM information_schema.columns WHERE {_ITS} ORDER BY ordinal_position"""
_ENGINE = f"""
    SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE {_ITS} AND transactions <> 'YES'"""
_SIZES = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": None}
_TRUTH = Slot(Kind.NUMBER, bits=8, takes_truths=True)


class Writer(Warehouse, mysql.Database):
    types: ClassVar = {
        **slots.TYPES,
        **{f"{name}text": Slot(Kind.TEXT, size=size) for name, size in _SIZES.items()},
        **{f"{name}blob": Slot(Kind.BINARY, size=size) for name, size in _SIZES.items()},
        **dict.fromkeys(("tinyint(1)", "bool", "boolean"), _TRUTH),
        "mediumint": Slot(Kind.NUMBER, bits=24),
        "real": slots.DOUBLE,
        "datetime": Slot(Kind.DATE, fraction=0),
        "timestamp": Slot(Kind.DATE, fraction=0, is_zoned=True),
        "time": Slot(Kind.TIME, fraction=0),
    }
    bare_decimal = (10, 0)
    spellings: ClassVar = {
        **dict.fromkeys(("timestamp", "timestamptz"), "datetime(6)"),
        **dict.fromkeys(("text", "timestamp(9)"), "longtext"),
        "decimal": "decimal(38,10)",
        "time": "time(6)",
        "uuid": "char(36)",
        "blob": "longblob",
    }
    table_options = " ENGINE = InnoDB CHARACTER SET utf8mb4"
    _created: TableName | None = None

    def slot(self, name: str, declared: str) -> Slot:
        return replace(super().slot(name, declared), takes_nan=False)

    def commit(self) -> None:
        self._created = None
        super().commit()

    def _connect(self) -> None:
        self._log_in()

    def _close(self) -> None:
        with suppress(pymysql.Error):
            self._link.rollback()
            if self._created:
                self._execute(f"DROP TABLE {self.qualified(self._created)}")
        super()._close()

    def _begin_writing(self, lock: int) -> None:
        self._execute("SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 0")
        self._execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        seconds = int(self.spec.timeout.total_seconds()) + 5
        if not self.is_dry and self._rows(f"SELECT GET_LOCK('tieout {lock}', {seconds})") != [(1,)]:
            raise TieoutError(f"Another load holds the table in {self.label}. Run again later.")

    def create(self, table: TableName, columns: Sequence[Slot], key: str | None = None) -> None:
        """It is dropped again, unless the load is committed."""
        super().create(table, columns, key)
        self._created = table

    def _update(self, table: str, staged: str, key: str, others: Sequence[str]) -> str:
        changes = ", ".join(f"t.{each} = s.{each}" for each in others)
        return f"UPDATE {table} AS t JOIN {staged} AS s USING ({key}) SET {changes}"

    def _execute(self, statement: str) -> int:
        with self._link.cursor() as cursor:
            return int(cursor.execute(statement))

    def _query(self, statement: str) -> list[Any]:
        return self._rows(statement)

    def _declared(self, table: TableName) -> list[Any]:
        for (engine,) in self._rows(_ENGINE, table[:2]):
            raise TieoutError(
                f"{table.name} in {self.label} is a {engine} table, which cannot undo half a "
                "load. Change its engine to InnoDB."
            )
        return self._rows(_COLUMNS, table[:2])

    def _insert(self, into: str, rows: Rows) -> int:
        start, inserted = self._shown(f"INSERT INTO {into} VALUES "), 0
        for batch in rows.tuples(lambda _: None):
            values, size = list[str](), 0
            for number, row in enumerate(batch, 1):
                values.append(self._link.escape(row))
                if (size := size + len(values[-1])) > 2**19 or number == len(batch):
                    inserted += self._execute(start + ",".join(values))
                    values, size = [], 0
                    # Strict mode still only notes some of the changes that it makes.
                    for _, _, said in self._rows("SHOW WARNINGS LIMIT 1"):
                        raise pymysql.DataError(said)
        return inserted
