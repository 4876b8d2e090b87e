"""Runs our SQL on Spark. Stored rows stay on the executors."""

import re
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema
from sqlglot import exp

from tieout.engines.base import (
    OVERFLOW,
    UNFIT_MARK,
    ArrowScan,
    ParquetScan,
    QueryScan,
    Relation,
    Scan,
    TextScan,
    UnfitCell,
)
from tieout.engines.duck import DuckEngine
from tieout.engines.spark import columns, dialect, scans, session
from tieout.errors import TieoutError
from tieout.sql import Sql, select, table
from tieout.values.types import UNTYPED

_Answer = TypeVar("_Answer")

LITTLE_BYTES = 2**20
_CELLS_TO_BROADCAST = 4_000_000
_ROWS_AT_A_TIME = 500_000
_BYTES_AT_A_TIME = 2**26


class SparkEngine:
    stops_joins_early = False
    spare_bytes = 0

    def __init__(
        self,
        engine: Any,
        local: DuckEngine,
        scratch: Path,
        memory: int | None,
        on_sql: Callable[[str], None],
    ) -> None:
        """`scratch` is the folder whose files only this machine has."""
        self.local, self.cluster, self._scratch, self._on_sql = local, self, scratch, on_sql
        self._base = session.base_for(engine, memory)
        self._numbers, self._bytes = count(1), 0.0
        self._types: dict[str, set[str]] = {}
        self._counts: dict[str, int] = {}
        self._stored: dict[str, Any] = {}
        self._adopted: list[Any] = []
        self._shared: list[str] = []
        self._tag = f"tieout_{uuid.uuid4().hex}"
        with _explained():
            # The caller's settings are never changed.
            self._session = self._base.newSession()
            self._usual = {name: self._base.conf.get(name) for name in session.FOR_LITTLE_DATA}
            self._configure(session.EXACT | session.FOR_LITTLE_DATA)

    def attach(self, scan: Scan) -> Relation:
        with _explained():
            if isinstance(scan, QueryScan):
                return self._typed(self._frame(scan.query))
            if isinstance(scan, ArrowScan) or any(
                self._scratch in each.parents for each in scan.paths
            ):
                return self.adopt(self.local.attach(scan))
            self._expect(
                sum(each.stat().st_size for each in scan.paths)
                * (1 if isinstance(scan, TextScan) else 10)
            )
            if (
                isinstance(scan, TextScan)
                and (frame := scans.text(self._session, scan)) is not None
            ):
                return Relation(self._named(frame), ("",) * scan.width, (UNTYPED,) * scan.width)
            found = self.local.attach(scan)
            if (
                isinstance(scan, ParquetScan)
                and (frame := scans.parquet(self._session, scan, found)) is not None
            ):
                return self._typed(frame)
        return self.adopt(found)

    def adopt(self, relation: Relation) -> Relation:
        # Stored first, so that a file that is not as it seems is reported by its own reader.
        relation = replace(relation, source=self.local.store(select(None, relation.source)))
        query, types = columns.portable(self.local, relation)
        stream, frames, held = self.local.batches(query), [], list[pa.RecordBatch]()

        def send() -> None:
            piece = pa.Table.from_batches(held, stream.schema)
            self._expect(piece.nbytes)
            frame = self._session.createDataFrame(piece, _in_spark(piece.schema))
            frames.append(_checkpoint(frame.coalesce(1) if piece.nbytes < LITTLE_BYTES else frame))
            held.clear()

        with _explained():
            for batch in stream:
                held.append(batch)
                if sum(each.nbytes for each in held) > _BYTES_AT_A_TIME:
                    send()
            send()
            self._adopted += frames  # Spark Connect frees a checkpoint when its frame goes.
            self.local.drop(relation.source)
            source = self._named(reduce(lambda one, other: one.union(other), frames))
        return Relation(source, relation.names, types)

    def at_once(self, jobs: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        return [job() for job in jobs]

    def view(self, query: Sql) -> Sql:
        with _explained():
            return self._named(self._frame(query))

    def store(self, query: Sql) -> Sql:
        with _explained():
            return self._kept(self._frame(query))

    def store_first(self, query: Sql, count: int) -> Sql:
        with _explained():
            return self._kept(self._frame(query).limit(count))

    def store_integers(self, columns: Mapping[str, list[int]]) -> Sql:
        rows = pa.table({name: pa.array(values, pa.int64()) for name, values in columns.items()})
        with _explained():
            return self._named(self._session.createDataFrame(rows))

    def drop(self, *stored: Sql) -> None:
        for each in stored:
            self._session.catalog.dropTempView(each.name)
            _free(self._stored.pop(each.name, None))

    def rows(self, query: Sql) -> list[tuple[Any, ...]]:
        text = self.spelt(query)
        if (known := self._counts.get(text.removeprefix("SELECT count(*) FROM "))) is not None:
            return [(known,)]
        with _explained():
            return [tuple(row) for row in self._run(text).collect()]

    def batches(self, query: Sql) -> pa.RecordBatchReader:
        with _explained():
            frame = self._frame(query)
            if self._bytes <= LITTLE_BYTES:
                return frame.toArrow().to_reader()
            names, schema = frame.columns, frame.limit(0).toArrow().schema
            numbered = _checkpoint(
                frame.toDF(*(f"c{n}" for n in range(len(names)))).selectExpr(
                    "*", "monotonically_increasing_id() AS place"
                )
            )
            ends = (
                numbered.groupBy(numbered.place.bitwiseAND(-(2**33)))
                .agg({"place": "max"})
                .collect()
            )

        def pieces() -> Iterator[pa.RecordBatch]:
            for first, last in _stretches(sorted(map(tuple, ends))):
                with _explained():
                    piece = (
                        numbered.where(f"place BETWEEN {first} AND {last}").drop("place").toArrow()
                    )
                yield from piece.rename_columns(names).cast(schema).to_batches(65_536)
            _free(numbered)

        return pa.RecordBatchReader.from_batches(schema, pieces())

    def spelt(self, query: Sql) -> str:
        read = {
            each for found in query.find_all(exp.Table) for each in self._types.get(found.name, ())
        }
        return dialect.render(query, read)

    def write(self, query: Sql, path: Path, file_format: str) -> int:
        if file_format == "folder":
            with _explained():
                self._frame(query).write.parquet(
                    f"file://{path.absolute().as_posix()}", "overwrite"
                )
                return int(
                    self._session.read.parquet(f"file://{path.absolute().as_posix()}").count()
                )
        rows = self.batches(query)
        found = self.local.attach(ArrowScan(rows, read_once=True))
        named = {name: exp.column(f"c{n}") for n, name in enumerate(rows.schema.names)}
        return self.local.write(select(named, found.source), path, file_format)

    def interrupt(self) -> None:
        self.local.interrupt()
        with suppress(Exception):
            self._session.interruptTag(self._tag)

    def close(self) -> None:
        with suppress(Exception):  # The session may have ended first.
            for name in self._shared:
                self._base.catalog.dropGlobalTempView(name)
            for each in (*self._stored.values(), *self._adopted):
                _free(each)
        self._stored, self._adopted = {}, []
        self.local.close()

    def from_frame(self, frame: Any) -> Relation:
        """Computed once, since it may give other rows each time."""
        with _explained():
            found = self._typed(self._shared_frame(frame))
            return replace(found, source=self.store(select(None, found.source)))

    def from_catalog(self, name: str) -> Relation:
        with _explained():
            if not self._base.catalog.tableExists(name):
                raise TieoutError(f"Spark's catalog has no table '{name}'. Check its name.")
            return self._typed(self._shared_frame(self._base.table(name)))

    def from_store(self, url: str, file_format: str) -> Relation:
        self._expect(float("inf"))
        with _explained():
            reader = self._session.read.option("mergeSchema", "true").format(file_format)
            return self._typed(reader.load(_for_hadoop(url)))

    def store_holds(self, url: str, pattern: str) -> bool:
        # A store that cannot be read at all says so when its rows are asked for.
        with suppress(TieoutError), _explained():
            files = self._session.read.format("binaryFile").load(_for_hadoop(f"{url}/{pattern}"))
            return bool(files.columns)  # Over Connect, nothing is looked up before this.
        return False

    def from_jdbc(
        self,
        options: Mapping[str, str],
        jars: Sequence[str],
        query: str,
        parts: Sequence[str],
        width: int,
    ) -> Sql:
        self._expect(float("inf"))
        texts = ", ".join(f"tieout_{n} STRING" for n in range(width))
        with _explained():
            for jar in jars:
                self._session.sql(f"ADD JAR {self.spelt(exp.Literal.string(jar))}")
            settings = {**options, "customSchema": texts, "fetchsize": "10000"}
            frame = self._session.read.jdbc(
                settings.pop("url"),
                f"({query}) tieout_rows",
                predicates=list(parts),
                properties=settings,
            )
            return self._kept(
                frame.select(*frame.columns[:width]).toDF(*(f"c{n}" for n in range(width)))
            )

    def from_tasks(
        self, count: int, read: Callable[[int], Iterable[pa.RecordBatch]], schema: pa.Schema
    ) -> Relation:
        def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for number in (each for batch in batches for each in batch[0].to_pylist()):
                yield from read(number)

        self._expect(float("inf"))
        with _explained():
            tasks = self._session.range(count, numPartitions=max(count, 1))
            found = self._typed(tasks.mapInArrow(run, _in_spark(schema)))
            return replace(found, source=self.store(select(None, found.source)))

    def _shared_frame(self, frame: Any) -> Any:
        self._expect(float("inf"))
        self._shared.append(name := f"{self._tag}_{next(self._numbers)}")
        frame.toDF(*(f"c{n}" for n in range(len(frame.columns)))).createGlobalTempView(name)
        return self._session.table(f"global_temp.{name}").toDF(*frame.columns)

    def _expect(self, size: float) -> None:
        was_little, self._bytes = self._bytes <= LITTLE_BYTES, self._bytes + size
        if was_little and self._bytes > LITTLE_BYTES:
            self._configure(self._usual)

    def _configure(self, settings: Mapping[str, str]) -> None:
        for name, value in settings.items():
            self._session.conf.set(name, value)

    def _frame(self, query: Sql) -> Any:
        return self._run(self.spelt(query))

    def _run(self, statement: str) -> Any:
        self._on_sql(statement)
        self._session.addTag(self._tag)
        return self._session.sql(statement)

    def _typed(self, frame: Any) -> Relation:
        fields = frame.schema.fields
        exact = [
            columns.exact_column(each.name, f"c{n}", each.dataType) for n, each in enumerate(fields)
        ]
        by_position = frame.toDF(*(f"c{n}" for n in range(len(fields))))
        source = self._named(
            by_position.selectExpr(*(f"{sql} AS c{n}" for n, (sql, _) in enumerate(exact)))
        )
        return Relation(
            source, tuple(each.name for each in fields), tuple(each for _, each in exact)
        )

    def _kept(self, frame: Any) -> Sql:
        kept = _checkpoint(frame, eager=False)
        rows = kept.count()
        # Spark knows nothing of its size, and would shuffle whatever is joined to it.
        is_small = rows * len(kept.columns) <= _CELLS_TO_BROADCAST
        few = kept.coalesce(1) if rows <= 20_000 else kept
        name = self._named(few.hint("broadcast") if is_small else few)
        self._stored[name.name], self._counts[name.name] = kept, rows
        return name

    def _named(self, frame: Any) -> Sql:
        frame.createOrReplaceTempView(name := f"view_{next(self._numbers)}")
        self._types[name] = set(re.findall(r"\w+", " ".join(each for _, each in frame.dtypes)))
        return table(name)


def _in_spark(schema: pa.Schema) -> Any:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def _stretches(partitions: Sequence[tuple[int, ...]]) -> Iterator[tuple[int, int]]:
    """From the first and last number of each partition's rows, stretches of a bounded size."""
    start, size = 0, 0
    for first, last in partitions:
        for begin in range(first, last + 1, _ROWS_AT_A_TIME):
            end = min(begin + _ROWS_AT_A_TIME - 1, last)
            if (size := size + end - begin + 1) >= _ROWS_AT_A_TIME or end == partitions[-1][1]:
                yield start, end
                start, size = end + 1, 0


def _is_remote(frame: Any) -> bool:
    return type(frame).__module__.startswith("pyspark.sql.connect")


def _checkpoint(frame: Any, *, eager: bool = True) -> Any:
    kept = frame.localCheckpoint(eager=eager)
    if _is_remote(kept):  # It would belong to the active session, which is not ours.
        kept._session = kept._plan._spark_session = frame.sparkSession
    return kept


def _free(frame: Any) -> None:
    """Or it would wait for Java to collect its garbage."""
    if frame is not None and not _is_remote(frame):
        frame._jdf.logicalPlan().rdd().unpersist(False)


def _for_hadoop(url: str) -> str:
    return re.sub("^s3://", "s3a://", url)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (TieoutError, OSError):
        raise
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j", "grpc")):
            raise
        said = str(error)
        if marked := re.search(
            f"USER_RAISED_EXCEPTION] {UNFIT_MARK}(.*?){UNFIT_MARK}(.*?){UNFIT_MARK}",
            said,
            re.DOTALL,
        ):
            raise UnfitCell(marked[1], excerpt=marked[2] or None) from None
        if ours := re.search(r"TieoutError: (.*)", said):
            raise TieoutError(ours[1]) from None
        reason = re.search(
            r"\[[A-Z_.]+\] .*?(?= SQLSTATE|$)|\w+(Exception|Error): .*", said, re.MULTILINE
        )
        said = reason[0] if reason else said
        if "OVERFLOW" in said or "OUT_OF_RANGE" in said:
            raise TieoutError(OVERFLOW, excerpt=said) from error
        if "Illegal Parquet type: INT64 (TIMESTAMP(NANOS" in said:
            raise TieoutError(
                "A column has nanoseconds, which Spark cannot hold. Use --engine duckdb."
            ) from None
        advice = " The executors must have each file at the same path." * (
            "NOT_FOUND" in said or "NOT_EXIST" in said
        )
        raise TieoutError(
            f"Spark could not read or compare the data.{advice}", excerpt=said
        ) from error
