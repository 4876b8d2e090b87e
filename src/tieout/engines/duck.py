"""The DuckDB engine: in this process, spilling to a folder when memory runs short."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb

from tieout.background import side_by_side
from tieout.engines import duck_scans
from tieout.engines.base import (
    OVERFLOW,
    UNFIT_MARK,
    ArrowScan,
    IrregularText,
    QueryScan,
    Relation,
    Scan,
    TextScan,
    UnfitCell,
)
from tieout.engines.duck_functions import FUNCTIONS
from tieout.engines.render import renderer
from tieout.errors import NO_ROOM, TieoutError, is_disk_full
from tieout.sql import Sql, table
from tieout.values.types import UNTYPED

if TYPE_CHECKING:
    import pyarrow as pa

render = renderer("duckdb", FUNCTIONS)

_SHARE_FOR_DUCKDB = 0.7
"""Of a stated memory limit. Python and the buffers that DuckDB does not count take the rest."""
_MOST_AT_ONCE = 4
_SPARE_BYTES = 2**30
_Answer = TypeVar("_Answer")


class DuckEngine:
    cluster = None
    stops_joins_early = True

    def __init__(
        self, spill: Path, memory: int | None = None, on_sql: Callable[[str], None] | None = None
    ) -> None:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,
            "preserve_insertion_order": False,
            "temp_directory": str(spill),
            # DuckDB takes a text file of any size for 42 rows and would build hash tables on it.
            "disabled_optimizers": "build_side_probe_side",
        }
        self.spare_bytes = _SPARE_BYTES if memory is None else 0
        if memory is not None:
            config["memory_limit"] = f"{int(memory * _SHARE_FOR_DUCKDB)}B"
        self._database = duckdb.connect(config=config)
        self._database.execute("SET GLOBAL TimeZone = 'UTC'")
        self._threads = threading.local()
        self._cursors: set[duckdb.DuckDBPyConnection] = set()
        self._order_lock = threading.Lock()
        self._numbers = count(1)
        self._on_sql = on_sql

    @property
    def local(self) -> "DuckEngine":
        return self

    def adopt(self, relation: Relation) -> Relation:
        return relation

    def interrupt(self) -> None:
        """Stop the queries that other threads are running."""
        for cursor in self._cursors.copy():
            cursor.interrupt()

    def close(self) -> None:
        self.interrupt()
        self._cursors.clear()
        self._database.close()

    def attach(self, scan: Scan) -> Relation:
        if isinstance(scan, TextScan):
            source = self._create("VIEW", f"FROM {duck_scans.text_reader(scan)}")
            return Relation(source, ("",) * scan.width, (UNTYPED,) * scan.width)
        if isinstance(scan, QueryScan):
            return self._typed("VIEW", f"({render(scan.query)})")
        if not isinstance(scan, ArrowScan):
            return self._typed("VIEW", duck_scans.parquet_reader(scan, self._fetch))
        name = f"arrow_{next(self._numbers)}"
        with _explained():
            self._cursor.from_arrow(scan.data).create_view(name)
        is_staged = hasattr(scan.data, "read_next_batch") and not scan.read_once
        return self._typed("TABLE" if is_staged else "VIEW", name)

    def at_once(self, jobs: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        # A query is planned on one core, and a stream is fed from one.
        answers: list[_Answer] = []
        for start in range(0, len(jobs), _MOST_AT_ONCE):
            first, *others = jobs[start : start + _MOST_AT_ONCE]
            passing: list[Callable[[], _Answer]] = [
                partial(self._in_passing, job) for job in others
            ]
            answers += side_by_side([first, *passing])
        return answers

    def view(self, query: Sql) -> Sql:
        return self._create("VIEW", render(query))

    def store(self, query: Sql) -> Sql:
        return self._create("TABLE", render(query))

    def store_first(self, query: Sql, count: int) -> Sql:
        # Threads would race for the limit, and a sample must be the same at every run.
        with self._order_lock:
            self._cursor.execute("SET preserve_insertion_order = true")
            try:
                return self._create("TABLE", f"{render(query)} LIMIT {count}")
            finally:
                self._cursor.execute("SET preserve_insertion_order = false")

    def store_integers(self, columns: Mapping[str, list[int]]) -> Sql:
        lists = [
            f"unnest(CAST('{values}' AS BIGINT[])) AS {name}" for name, values in columns.items()
        ]
        return self._create("TABLE", f"SELECT {', '.join(lists)}")

    def drop(self, *stored: Sql) -> None:
        with _explained():
            self._cursor.execute(";".join(f"DROP TABLE {each.name}" for each in stored))

    def rows(self, query: Sql) -> list[tuple[Any, ...]]:
        return self._fetch(render(query))

    def batches(self, query: Sql) -> "pa.RecordBatchReader":
        # On a cursor of its own, so that another query does not cut the stream short.
        with _explained():
            return self._new_cursor().sql(self._shown(render(query))).to_arrow_reader(65_536)

    def spelt(self, query: Sql) -> str:
        return render(query)

    def write(self, query: Sql, path: Path, file_format: str) -> int:
        to = duck_scans.quoted(str(path.absolute()))
        options = f"FORMAT {file_format}, USE_TMP_FILE false, PRESERVE_ORDER true"
        if file_format == "folder":
            options = "FORMAT parquet, PER_THREAD_OUTPUT true, OVERWRITE_OR_IGNORE true"
        return int(self._fetch(f"COPY ({render(query)}) TO {to} ({options})")[0][0])

    def _in_passing(self, job: Callable[[], _Answer]) -> _Answer:
        """In a thread that ends with the job, as its cursor should."""
        cursor = self._cursor
        try:
            return job()
        finally:
            self._cursors.discard(cursor)

    @property
    def _cursor(self) -> duckdb.DuckDBPyConnection:
        if not hasattr(self._threads, "cursor"):
            self._threads.cursor = self._new_cursor()
        cursor: duckdb.DuckDBPyConnection = self._threads.cursor
        return cursor

    def _new_cursor(self) -> duckdb.DuckDBPyConnection:
        cursor = self._database.cursor()
        cursor.execute("SET enable_progress_bar = false")
        self._cursors.add(cursor)
        return cursor

    def _typed(self, what: str, source: str) -> Relation:
        with _explained():
            found = self._cursor.sql(f"FROM {source}")
        inner = [f"r{position}" for position in range(len(found.columns))]
        exact = [duck_scans.exact_column(*each) for each in zip(inner, found.types, strict=True)]
        selected = ", ".join(f"{value} AS c{n}" for n, (value, _) in enumerate(exact))
        created = self._create(what, f"SELECT {selected} FROM {source} AS r({', '.join(inner)})")
        return Relation(created, tuple(found.columns), tuple(each for _, each in exact))

    def _create(self, what: str, query: str) -> Sql:
        name = f"{what.lower()}_{next(self._numbers)}"
        self._fetch(f"CREATE {what} {name} AS {query}")
        return table(name)

    def _fetch(self, statement: str) -> list[tuple[Any, ...]]:
        with _explained():
            return self._cursor.execute(self._shown(statement)).fetchall()

    def _shown(self, statement: str) -> str:
        if self._on_sql is not None:
            self._on_sql(statement)
        return statement


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise TieoutError(
            "There is not enough memory or temporary disk space. Raise --memory, or point TMPDIR "
            f"at a larger disk. {str(error).splitlines()[0]}"
        ) from error
    except duckdb.Error as error:
        if "KeyboardInterrupt" in str(error):  # It arrived while Python fed the query a stream.
            raise KeyboardInterrupt from None
        if len(marked := str(error).split(UNFIT_MARK)) > 3 and "Invalid Input" in marked[0]:
            raise UnfitCell(marked[1], excerpt=marked[2] or None) from None
        said = str(error).split("\n\n")[0]
        if isinstance(error, duckdb.IOException) and is_disk_full(error):
            raise TieoutError(NO_ROOM) from error
        if isinstance(error, duckdb.OutOfRangeException):
            raise TieoutError(OVERFLOW, excerpt=said) from error
        if isinstance(error, duckdb.InvalidInputException) and "CSV" in said:
            file = re.search(r"^ *file = (.*)$", str(error), re.MULTILINE)
            raise IrregularText(said, Path(file[1]) if file else None) from error
        raise TieoutError("The data could not be read or compared.", excerpt=said) from error
    except RuntimeError as error:
        if "interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise
