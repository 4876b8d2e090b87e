"""A connection that writes: one transaction, which nothing but `commit` makes last."""

import hashlib
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from tieout.connections import address
from tieout.connections.base import Connection, TableName
from tieout.connections.pool import route_of
from tieout.engines.base import Engine, TextScan
from tieout.errors import TieoutError
from tieout.loads import slots
from tieout.loads.slots import Slot
from tieout.spec.connections import ConnectionSpec
from tieout.sql import Sql, select
from tieout.values.types import Kind

if TYPE_CHECKING:
    import pyarrow as pa

_Answer = TypeVar("_Answer")
_PAUSE = 0.005
_ROUTES = ("sqlite", "duck", "postgresql", "mysql")


@dataclass(frozen=True)
class Rows:
    """Finished rows in a CSV file with a header. Binary values are in hexadecimal."""

    engine: Engine
    path: Path
    slots: Sequence[Slot]
    writing: Future[int]

    @property
    def count(self) -> int:
        return self.writing.result()

    def chunks(self) -> Iterator[bytes]:
        """The file's bytes while it is still being written, so that the server need not wait."""
        while not self.path.exists() and not self.writing.done():
            time.sleep(_PAUSE)
        with ExitStack() as stack, suppress(FileNotFoundError):
            file = stack.enter_context(self.path.open("rb"))
            while True:
                was_whole = self.writing.done()
                if chunk := file.read(2**17):
                    yield chunk
                elif was_whole:
                    break
                else:
                    time.sleep(_PAUSE)
        self.writing.result()

    @property
    def source(self) -> Sql:
        self.writing.result()
        scan = TextScan((self.path,), len(self.slots), has_header=True, keeps_empty_text=True)
        return self.engine.attach(replace(scan, longest=4 * scan.longest)).source

    def batches(self) -> "pa.RecordBatchReader":
        return self.engine.batches(select(None, self.source))

    def tuples(self, parser: Callable[[Slot], Callable[[str], Any] | None]) -> Iterator[list[Any]]:
        """In batches, for a driver that takes Python's values."""
        parsers = [
            bytes.fromhex if each.kind is Kind.BINARY else parser(each) for each in self.slots
        ]
        for batch in self.batches():
            columns = (
                texts
                if parse is None
                else [None if each is None else parse(each) for each in texts]
                for parse, texts in zip(parsers, batch.to_pydict().values(), strict=True)
            )
            yield list(zip(*columns, strict=True))


class Warehouse(Connection):
    types: ClassVar[Mapping[str, Slot]]
    bare_decimal: ClassVar[tuple[int, int] | None] = None
    spellings: ClassVar[Mapping[str, str]] = {}
    """Its own names for the types that we give to new columns."""
    binary_prefix: ClassVar[str] = ""
    table_options: ClassVar[str] = ""
    streams: ClassVar[bool] = False
    """Whether it takes rows before the last is finished."""
    is_dry = False
    """Nothing is to be written, not even an empty database."""

    def begin(self, table: str) -> None:
        """Waits until no other load of that table is under way."""
        self._numbers = count()
        self._writing(lambda: self._begin_writing(lock_key(table)))

    def commit(self) -> None:
        self._guarded(
            lambda: self._execute("COMMIT"),
            "did not confirm the load. Run it again: it cannot be doubled",
        )

    def execute(self, statement: str) -> int:
        """Gives how many rows it changed."""
        return self._writing(lambda: self._execute(self._shown(statement)))

    def query(self, statement: str) -> list[Any]:
        return self._writing(lambda: self._query(self._shown(statement)))

    def place_of(self, name: str) -> TableName:
        """Where a table is, or would be created."""
        if found := self.find(name):
            return found
        *above, last = address.name_parts(name)
        schema = ".".join(above) or self.spec.schema
        return TableName(
            (schema and (self.schema_called(schema) or schema)) or self.default_schema, last
        )

    def exists(self, table: TableName) -> bool:
        return table in self.tables()

    def slot(self, name: str, declared: str) -> Slot:
        found = slots.parsed(declared, self.types, bare_decimal=self.bare_decimal)
        return replace(found, name=name, declared=declared)

    def new_slot(self, name: str, portable: str, is_wide: bool = False) -> Slot:
        """`whole` is for numbers that have shown no fraction so far."""
        return self.slot(name, {"whole": "bigint", **self.spellings}.get(portable, portable))

    def slots(self, table: TableName) -> list[Slot]:
        return [
            replace(
                self.slot(name, declared), is_required=bool(required), has_default=bool(default)
            )
            for name, declared, required, default in self._writing(lambda: self._declared(table))
        ]

    def key_of(self, table: TableName) -> list[str]:
        return self._writing(lambda: self._primary_key(table))

    def create(self, table: TableName, columns: Sequence[Slot], key: str | None = None) -> None:
        """Before any row is written, since MySQL commits at this point."""
        self.execute(f"CREATE TABLE {self._definition(table, columns, key)}")

    def create_shared(self, table: TableName, columns: Sequence[Slot]) -> None:
        """A table that the load of another may be creating too."""
        self.execute(f"CREATE TABLE IF NOT EXISTS {self._definition(table, columns, None)}")

    def insert(self, table: str, rows: Rows) -> int:
        """`table` is in the database's own SQL."""
        into = f"{table} ({self.listing(rows.slots)})"
        return self._writing(lambda: self._insert(into, rows))

    def staged(self, table: TableName, rows: Rows) -> str:
        """A temporary table of some of a table's columns."""
        name, listing = f"tieout_staged_{next(self._numbers)}", self.listing(rows.slots)
        self.execute(
            f"CREATE TEMPORARY TABLE {name} AS SELECT {listing} FROM {self.qualified(table)} "
            "WHERE 1 = 0"
        )
        self.insert(name, rows)
        return name

    def holding(self, table: TableName, rows: Rows) -> str:
        """FROM and WHERE for the rows with these values, whatever the collation."""
        columns = {each.name: each for each in self.describe(self.qualified(table), table)[0]}
        exact = [columns[each.name].exact for each in rows.slots if each.kind is Kind.TEXT]
        values = ", ".join([self.listing(rows.slots), *filter(None, exact)])
        staged = self.staged(table, rows)
        return f"FROM {self.qualified(table)} WHERE ({values}) IN (SELECT {values} FROM {staged})"

    def update(self, table: TableName, rows: Rows) -> int:
        """The first column says which row."""
        key, *others = (self.quoted(each.name) for each in rows.slots)
        if not rows.count:
            return 0
        return self.execute(
            self._update(self.qualified(table), self.staged(table, rows), key, others)
        )

    def listing(self, columns: Sequence[Slot]) -> str:
        return ", ".join(self.quoted(each.name) for each in columns)

    def _update(self, table: str, staged: str, key: str, others: Sequence[str]) -> str:
        changes = ", ".join(f"{each} = s.{each}" for each in others)
        return f"UPDATE {table} AS t SET {changes} FROM {staged} AS s WHERE t.{key} = s.{key}"

    def _definition(self, table: TableName, columns: Sequence[Slot], key: str | None) -> str:
        parts = [f"{self.quoted(each.name)} {each.declared}" for each in columns]
        parts += [f"PRIMARY KEY ({self.quoted(key)})"] if key else []
        return f"{self.qualified(table)} ({', '.join(parts)}){self.table_options}"

    def _writing(self, work: Callable[[], _Answer]) -> _Answer:
        return self._guarded(work, "refused the load, and is as it was")

    @abstractmethod
    def _begin_writing(self, lock: int) -> None: ...

    @abstractmethod
    def _execute(self, statement: str) -> int: ...

    @abstractmethod
    def _query(self, statement: str) -> list[Any]: ...

    @abstractmethod
    def _declared(self, table: TableName) -> list[Any]:
        """Of each column: name, type, whether it is NOT NULL, and whether it has a default."""

    @abstractmethod
    def _insert(self, into: str, rows: Rows) -> int: ...


def lock_key(table: str) -> int:
    """The same however the table is spelt."""
    name = f"tieout {address.name_parts(table)[-1].casefold()}"
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])


def warehouse_for(spec: ConnectionSpec, on_sql: Callable[[str], None]) -> Warehouse:
    if spec.delta or (route := route_of(spec.url)) not in _ROUTES:
        raise TieoutError(
            "A load writes to SQLite, DuckDB, PostgreSQL or MySQL. Give it such a connection."
        )
    found: Warehouse = import_module(f"tieout.loads.warehouses.{route}").Writer(spec, on_sql)
    return found
