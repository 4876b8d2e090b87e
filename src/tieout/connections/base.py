"""What every database offers: its tables, their columns, and their rows as a file."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, TypeVar

from tieout.background import started
from tieout.connections import address
from tieout.errors import TieoutError, suggestion
from tieout.spec.connections import ConnectionSpec, SqlText
from tieout.values.types import MAX_DIGITS, ColumnType, Kind, decimal_type

CONNECT_SECONDS = 15
_Answer = TypeVar("_Answer")

SMALLINT = ColumnType(Kind.NUMBER, "SMALLINT", 5)
INTEGER = ColumnType(Kind.NUMBER, "INTEGER", 10)
BIGINT = ColumnType(Kind.NUMBER, "BIGINT", 19)
FLOAT = ColumnType(Kind.NUMBER, "FLOAT")
DOUBLE = ColumnType(Kind.NUMBER, "DOUBLE")
ANY_NUMBER = ColumnType(Kind.NUMBER)
"""Kept as text, which holds any number of digits."""
BOOLEAN = ColumnType(Kind.BOOLEAN, "BOOLEAN")
DATE = ColumnType(Kind.DATE, "DATE")
TIMESTAMP = ColumnType(Kind.DATE, "TIMESTAMP")
INSTANT = ColumnType(Kind.DATE, "TIMESTAMPTZ")
ANY_MOMENT = ColumnType(Kind.DATE)
TIME = ColumnType(Kind.TIME, "TIME")
UUID = ColumnType(Kind.UUID, "UUID")
JSON = ColumnType(Kind.JSON)
BINARY = ColumnType(Kind.BINARY, "BLOB")
"""It travels as hexadecimal text."""
BLOB_MARK = "\ufdd0"
"""May come before that text, so that a blob among other values cannot pass for its digits."""


def number_type(precision: int | None, scale: int | None) -> ColumnType:
    if not precision or scale is None or not 0 <= scale <= precision <= MAX_DIGITS:
        return ANY_NUMBER
    return decimal_type(precision, scale)


class TableName(NamedTuple):
    schema: str | None
    name: str
    is_view: bool = False
    """Or a partition: its rows are some table's too."""


@dataclass(frozen=True)
class Column:
    """A column, and the database's SQL for each use of it. None where that cannot be exact."""

    name: str
    type: ColumnType | None
    """None where only its values can tell."""
    read: str
    """Gives it with nothing lost."""
    exact: str | None = None
    """Groups and sorts by value, whatever the collation."""
    number: str | None = None
    """Adds and multiplies with no rounding."""
    encoded: str | None = None
    """As text that is one-to-one, and the same in every database that has checksums."""


@dataclass(frozen=True)
class Extract:
    """Rows in a file. Unless they are `typed`, each cell is the text of its value."""

    path: Path
    format: Literal["csv", "parquet", "typed"]
    names: Sequence[str]
    types: Sequence[ColumnType | None]
    rows: int
    longest: int = 0
    """Of the lines of a CSV file, in bytes."""
    may_misfit: bool = True
    """Whether a cell could be beyond the engine's type, as NaN is beyond a decimal."""


class Connection(ABC):
    """One read-only snapshot. Its methods raise `TieoutError`, with no secret in it."""

    product: ClassVar[str]
    quote: str = '"'
    backslash_escapes: ClassVar[bool | None] = False
    """Whether a backslash in a string escapes. None where that is not known."""
    nests_queries: bool = True
    """Whether any query can stand in another's FROM."""
    spans_schemas: ClassVar[bool] = False
    """Whether a URL stands for all the schemas that it reaches, or only for its own."""
    multiplies_exactly: ClassVar[bool] = False
    default_schema: str | None = None

    def __init__(self, spec: ConnectionSpec, on_sql: Callable[[str], None]) -> None:
        self.spec, self._on_sql = spec, on_sql
        self.label = address.label(spec.url)
        self._secrets = address.secrets_in(spec.url) | set(filter(None, [spec.password]))
        self._lock = threading.Lock()
        self._tables: list[TableName] | None = None
        self._is_abandoned = False
        self._busy: set[object] = set()

    def open(self) -> None:
        seconds = min(self.spec.timeout.total_seconds(), 4 * CONNECT_SECONDS)
        self._guarded(self._connect, "cannot be reached. Check the URL and the login", seconds)

    def interrupt(self) -> None:
        if self._busy:
            self._abandon()

    def close(self) -> None:
        self.interrupt()
        # Whatever goes wrong now changes no verdict.
        with suppress(Exception):
            if not self._is_abandoned:
                self._close()

    def tables(self) -> list[TableName]:
        if self._tables is None:
            self._tables = self._guarded(self._list_tables, "cannot list its tables")
        return self._tables

    def schema_called(self, name: str) -> str | None:
        schemas = [each.schema for each in self.tables() if each.schema]
        return _one_called(address.name_parts(name)[-1], list(dict.fromkeys(schemas)))

    def find(self, name: str) -> TableName | None:
        """By its exact name, or else ignoring case."""
        parts = address.name_parts(name)
        for *above, last in ([name], parts):
            stated = ".".join(above) or self.spec.schema
            schema = self.default_schema if stated is None else self._schema_of(stated)
            tables = {each.name: each for each in self.tables() if each.schema == schema}
            if (stated is None or schema is not None) and (found := _one_called(last, [*tables])):
                return tables[found]
        return None

    def lacking(self, name: str) -> TieoutError:
        known = map(self.shown, self.tables())
        return TieoutError(f"{self.label} has no table '{name}'. {suggestion(name, known)}")

    def shown(self, table: TableName) -> str:
        """A name by which `find` finds it."""
        home = self._schema_of(self.spec.schema) if self.spec.schema else self.default_schema
        parts = [table.name] if table.schema in (home, None) else [table.schema or "", table.name]
        return ".".join(
            '"' + each.replace('"', '""') + '"' if re.search(r'[."`\[]', each) else each
            for each in parts
        )

    def qualified(self, table: TableName) -> str:
        return ".".join(map(self.quoted, filter(None, [table.schema, table.name])))

    def quoted(self, name: str) -> str:
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def literal(self, value: str) -> str:
        if "\0" in value or (self.backslash_escapes is None and "\\" in value):
            raise TieoutError(
                f"A value with a backslash or a NUL cannot be sent safely to {self.label}. "
                "Write it in the SQL itself."
            )
        if self.backslash_escapes:
            return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
        return "'" + value.replace("'", "''") + "'"

    def filled(self, sql: SqlText, parameters: Mapping[str, str]) -> str:
        """A user's SQL, with each parameter as a string."""
        try:
            return sql.filled(
                lambda name: self.literal(parameters[name]) if name in parameters else f":{name}",
                backslash_escapes=bool(self.backslash_escapes),
            )
        except ValueError as mistake:
            raise TieoutError(f"The SQL for {self.label} cannot be run: {mistake}.") from None

    def describe(self, source: str, table: TableName | None) -> tuple[list[Column], list[str]]:
        """The columns of what stands after FROM, and the primary key if that is a table."""

        def work() -> tuple[list[Column], list[str]]:
            columns = self._columns(self._shown(f"SELECT * FROM {source} WHERE 1 = 0"), table)
            return columns, self._primary_key(table) if table else []

        return self._guarded(work, "refused the table or query")

    def select(self, columns: Sequence[Column], rest: str, to: Path) -> Extract:
        """`rest` begins with FROM."""
        listing = ", ".join(f"{each.read} AS tieout_{n}" for n, each in enumerate(columns))
        return self.extract(f"SELECT {listing} {rest}", columns, to)

    def extract(self, query: str, columns: Sequence[Column] | None, to: Path) -> Extract:
        """`columns` is None for a query that is run as it stands."""
        return self._guarded(
            lambda: self._extract(self._shown(query), columns, to),
            "did not give all its rows, so nothing was compared",
            turn=self._turn_to_extract(),
        )

    def for_cluster(self, columns: Sequence[Column]) -> dict[str, str] | None:
        """JDBC options by which other machines can read these columns as text, if they can."""
        return None

    def scrubbed(self, said: str) -> str:
        return " ".join(address.scrubbed(said, self._secrets).split())

    def grouping(self, column: Column) -> list[str]:
        """What to group by so that only equal values share a group."""
        return [*filter(None, [column.exact]), column.read]

    def computed(self, name: str, sql: str, of: Column | ColumnType | None) -> Column:
        """A column for an expression: an exact number of some type, or an extreme of a column."""
        return Column(name, of.type if isinstance(of, Column) else of, sql)

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...

    @abstractmethod
    def _cancel(self) -> None:
        """Stop the statement that another thread waits for."""

    @abstractmethod
    def _list_tables(self) -> list[TableName]: ...

    @abstractmethod
    def _columns(self, query: str, table: TableName | None) -> list[Column]: ...

    @abstractmethod
    def _primary_key(self, table: TableName) -> list[str]: ...

    @abstractmethod
    def _extract(self, query: str, columns: Sequence[Column] | None, to: Path) -> Extract: ...

    def _turn_to_extract(self) -> AbstractContextManager[object]:
        return self._lock

    def _schema_of(self, stated: str) -> str | None:
        return self.schema_called(stated) if "." not in stated else None

    def _shown(self, statement: str) -> str:
        self._on_sql(f"-- {self.label}\n{statement}")
        return statement

    def _abandon(self) -> None:
        if not self._is_abandoned:
            self._is_abandoned = True
            with suppress(Exception):
                started(self._cancel).result(CONNECT_SECONDS)

    def _guarded(
        self,
        work: Callable[[], _Answer],
        failure: str,
        seconds: float | None = None,
        turn: AbstractContextManager[object] | None = None,
    ) -> _Answer:
        """In another thread, so that no driver can outlast the time-out or Ctrl-C."""
        seconds = seconds or self.spec.timeout.total_seconds()
        with turn or self._lock:
            if self._is_abandoned:
                raise TieoutError(f"The connection to {self.label} was given up. Run again.")
            self._busy.add(answer := started(work))
            try:
                error = answer.exception(seconds)
            except (TimeoutError, KeyboardInterrupt) as stop:
                self._abandon()
                if isinstance(stop, KeyboardInterrupt):
                    raise
                raise TieoutError(
                    f"{self.label} did not answer within {seconds:g} s. Narrow the query, or "
                    "raise its timeout."
                ) from None
            finally:
                self._busy.discard(answer)
        if error is None or isinstance(error, TieoutError):
            return answer.result()
        said = self.scrubbed(str(error) or type(error).__name__)
        raise TieoutError(f"{self.label} {failure}.", excerpt=said) from None


def _one_called(name: str, names: Sequence[str]) -> str | None:
    alike = [each for each in names if each.casefold() == name.casefold()]
    return name if name in names else alike[0] if len(alike) == 1 else None
