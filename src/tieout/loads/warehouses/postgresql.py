"""PostgreSQL, by COPY under an advisory lock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

from psycopg.generators import send

from tieout.connections import postgresql, postgresql_types
from tieout.connections.base import TableName
from tieout.loads import slots
from tieout.loads.slots import Slot
from tieout.loads.warehouses.base import Rows, Warehouse, lock_key
from tieout.values.types import Kind

_COLUMNS = """
    SELECT attname,
        CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod)
            WHEN typtype = 'e' THEN (
                SELECT 'enum(' || string_agg('''' || replace(enumlabel, '''', '''''') || '''', ',')
                    || ')' FROM pg_enum WHERE enumtypid = atttypid)
            ELSE format_type(atttypid, atttypmod) END,
        attnotnull OR typnotnull, atthasdef OR attidentity <> ''
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""


class Writer(Warehouse, postgresql.Database):
    types: ClassVar = {
        **slots.TYPES,
        **dict.fromkeys(("decimal", "numeric"), replace(slots.DECIMAL, takes_nan=True)),
        **dict.fromkeys(("citext", "xml", "inet", "bpchar"), slots.TEXT),
        "float": slots.DOUBLE,
        "money": Slot(Kind.NUMBER, digits=(16, 2)),
        "jsonb": Slot(Kind.JSON),
    }
    spellings: ClassVar = {"decimal": "numeric", "blob": "bytea", "timestamp(9)": "text"}
    streams = True
    binary_prefix = "\\x"

    def slot(self, name: str, declared: str) -> Slot:
        return replace(super().slot(name, declared), takes_nul=False)

    def _connect(self) -> None:
        self._holder = postgresql.connect(self.spec)
        self._sessions.append(self._holder)
        [(self.default_schema,)] = self._holder.execute("SELECT current_schema()")

    def _cancel(self) -> None:
        self._holder.cancel_safe(timeout=5)
        self._holder.close()

    @contextmanager
    def _session(self) -> Iterator[Any]:
        yield self._holder

    def _begin_writing(self, lock: int) -> None:
        # Each statement must see what the load that we waited for has committed.
        settings = f"{postgresql_types.SETTINGS}; SET jit = off".replace("SET ", "SET LOCAL ")
        self._execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; {settings}")
        if not self.is_dry:
            self._execute(f"SELECT pg_advisory_xact_lock({lock})")

    def create_shared(self, table: TableName, columns: Sequence[Slot]) -> None:
        self.execute(f"SELECT pg_advisory_xact_lock({lock_key(self.quoted(table.name))})")
        super().create_shared(table, columns)

    def _execute(self, statement: str) -> int:
        return self._holder.execute(statement.encode()).rowcount

    def _query(self, statement: str) -> list[Any]:
        return self._holder.execute(statement.encode()).fetchall()

    def _declared(self, table: TableName) -> list[Any]:
        return self._holder.execute(_COLUMNS, [self.qualified(table)]).fetchall()

    def _insert(self, into: str, rows: Rows) -> int:
        statement = self._shown(f"COPY {into} FROM STDIN (FORMAT csv, HEADER)")
        with self._holder.cursor() as cursor:
            with cursor.copy(statement.encode()) as copy:
                for chunk in rows.chunks():
                    copy.write(chunk)
                    # libpq would otherwise hold all that the server has not yet taken.
                    self._holder.wait(send(self._holder.pgconn))
            return cursor.rowcount
