"""What an engine is given and what it must do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from tieout.errors import TieoutError
from tieout.sql import Sql, call, column
from tieout.values.types import ColumnType

if TYPE_CHECKING:
    import pyarrow as pa

_Answer = TypeVar("_Answer")

MAX_RECORD_BYTES = 8 * 2**20
UNFIT_MARK = "\x1e"

OVERFLOW = (
    "A number overflows the 38 digits that can be kept exactly, or its own type. Cast it to a "
    "wider one, or scale it down."
)

Functions = Mapping[str, str | Callable[..., str]]
"""How an engine spells each function that engines do not share: a template or a builder."""


@dataclass(frozen=True)
class TextScan:
    """UTF-8 files of `width` cells a line. An empty cell is NULL.

    All lines of a file end alike, and its first holds no line break: DuckDB takes the first that
    it meets for the file's line end, and may then find no rows and no error.
    """

    paths: tuple[Path, ...]
    width: int
    delimiter: str = ","
    quote: str = '"'
    has_header: bool = False
    keeps_empty_text: bool = False
    """Two quotes with nothing between are then not NULL."""
    longest: int = MAX_RECORD_BYTES


@dataclass(frozen=True)
class ParquetScan:
    paths: tuple[Path, ...]
    partitioned: bool = False
    """Folders named `column=value` add columns of text."""


@dataclass(frozen=True)
class ArrowScan:
    data: "pa.Table | pa.RecordBatchReader"
    read_once: bool = False
    """A stream is otherwise staged, so that it can be read again."""


@dataclass(frozen=True)
class QueryScan:
    """A query of relations that the engine already has."""

    query: Sql


Scan = TextScan | ParquetScan | ArrowScan | QueryScan


@dataclass(frozen=True)
class Relation:
    """Rows that an engine can read again and again. In SQL its columns are c0, c1 and so on."""

    source: Sql
    names: tuple[str, ...]
    types: tuple[ColumnType, ...]


def cell(position: int, table: str | None = None) -> Sql:
    return column(f"c{position}", table)


class IrregularText(TieoutError):
    """A text file is not as its scan describes it. A slower, careful reading may still work."""

    def __init__(self, said: str, path: Path | None) -> None:
        super().__init__("A text file could not be read.", excerpt=said)
        self.path = path


class UnfitCell(TieoutError):
    """A query met a cell that it was told to stop at."""


def unfit(message: str, text: Sql) -> Sql:
    """Stops the query with an `UnfitCell`, if it is ever evaluated."""
    return call("fail", call("concat", f"{UNFIT_MARK}{message}{UNFIT_MARK}", text, UNFIT_MARK))


class NeedsArrow(TieoutError):
    """The engine's own reader would round some values of a file."""


class Cluster(Protocol):
    """Ways to have other machines read a dataset."""

    def from_frame(self, frame: Any) -> Relation: ...

    def from_catalog(self, name: str) -> Relation: ...

    def from_store(self, url: str, file_format: str) -> Relation: ...

    def store_holds(self, url: str, pattern: str) -> bool: ...

    def from_jdbc(
        self,
        options: Mapping[str, str],
        jars: Sequence[str],
        query: str,
        parts: Sequence[str],
        width: int,
    ) -> Sql:
        """The first `width` columns of a query as text, read once. Each part is a condition."""

    def from_tasks(
        self, count: int, read: "Callable[[int], Iterable[pa.RecordBatch]]", schema: "pa.Schema"
    ) -> Relation: ...


class Engine(Protocol):
    stops_joins_early: bool
    """Whether a limit ends a join before it has multiplied the rows of a repeated key."""
    spare_bytes: int
    """How much memory a check may take beside the engine's own, to work on all its rows."""

    @property
    def cluster(self) -> Cluster | None: ...

    @property
    def local(self) -> "Engine":
        """The engine of this process, which may be this one."""

    def adopt(self, relation: Relation) -> Relation:
        """Takes over a relation of `local`."""

    def close(self) -> None: ...

    def attach(self, scan: Scan) -> Relation: ...

    def interrupt(self) -> None:
        """Stop the queries that other threads are running."""

    def at_once(self, jobs: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        """Run jobs that query the engine, together where that is quicker."""

    def view(self, query: Sql) -> Sql:
        """A name for a query, which runs at each use."""

    def store(self, query: Sql) -> Sql:
        """Run a query now and keep its rows."""

    def store_first(self, query: Sql, count: int) -> Sql: ...

    def store_integers(self, columns: Mapping[str, list[int]]) -> Sql: ...

    def drop(self, *stored: Sql) -> None: ...

    def rows(self, query: Sql) -> list[tuple[Any, ...]]:
        """For summaries: the rows come to Python."""

    def batches(self, query: Sql) -> "pa.RecordBatchReader": ...

    def spelt(self, query: Sql) -> str:
        """In the engine's own SQL."""

    def write(self, query: Sql, path: Path, file_format: str) -> int:
        """`file_format` is csv, parquet, or a folder of Parquet. Gives the count of rows."""
