"""A Delta table at one version. Deletion vectors and column mapping are the library's work."""

import re
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError, TableNotFoundError
from sqlglot import exp

from tieout.connections import address
from tieout.datasets import stores
from tieout.datasets.base import Context, Dataset, spread, unfetched
from tieout.engines.base import Engine, ParquetScan, Relation
from tieout.errors import TieoutError
from tieout.result import Provenance
from tieout.spec.connections import DeltaSpec
from tieout.sql import Sql

_ROWS_PER_GROUP = 122_880
_MOST_TASKS = 2_000
_COMPARISONS: dict[type, str] = {
    exp.EQ: "=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}


def open_delta(
    spec: DeltaSpec, engine: Engine, context: Context, where: Sql | None = None
) -> Dataset:
    """The caller applies `where`. Here it only spares the reading of rows that it rules out."""
    is_remote = address.is_url(spec.delta)
    label = address.label(spec.delta) if is_remote else spec.delta
    with _explained(label, spec):
        table = DeltaTable(
            spec.delta if is_remote else Path(spec.delta).expanduser().resolve(strict=True),
            spec.version,
            stores.for_deltalake(spec.storage),
        )
        if spec.timestamp is not None:
            _go_back(table, spec.timestamp, label)
        schema = pa.schema(table.schema().to_arrow())
    return Dataset(
        label,
        unfetched(tuple(schema.names)),
        f"Delta, version {table.version()}",
        remote=_Version(table, spec, label, _predicate(where, schema), engine, context),
        provenance=Provenance(
            table=label, version=str(table.version()), extracted_at=datetime.now(UTC)
        ),
    )


class _Version:
    def __init__(
        self,
        table: DeltaTable,
        spec: DeltaSpec,
        label: str,
        predicate: str | None,
        engine: Engine,
        context: Context,
    ) -> None:
        self._table, self._spec, self._label, self._predicate = table, spec, label, predicate
        self._engine, self._context = engine, context
        self._lock = threading.Lock()
        self._expected: set[int] = set()
        self._fetched: tuple[list[int], Relation] | None = None

    def count(self) -> None:
        return None

    def expect(self, positions: Collection[int]) -> None:
        self._expected |= set(positions)

    def fetch(self, dataset: Dataset, positions: Collection[int]) -> Dataset:
        names = dataset.relation.names
        with self._lock:
            if self._fetched is None or not set(self._fetched[0]) >= set(positions):
                chosen = sorted(self._expected | set(positions)) or [0]
                with _explained(self._label, self._spec):
                    self._fetched = chosen, self._read([names[at] for at in chosen])
            chosen, found = self._fetched
        return replace(dataset, relation=spread(found, chosen, names, self._engine), remote=None)

    def _read(self, columns: Sequence[str]) -> Relation:
        if (cluster := self._engine.cluster) is None or self._context.glance:
            return self._engine.attach(ParquetScan((self._copied(columns),)))
        from tieout.datasets.distributed import arrow_tasks

        table, whole = self._table, pa.schema(self._table.schema().to_arrow())
        try:
            tasks = min(len(table.to_pyarrow_dataset().files), _MOST_TASKS)
        except DeltaError:  # With deletion vectors or mapped columns, it reads only whole tables.
            tasks = None
        at = (table.table_uri, table.version(), stores.for_deltalake(self._spec.storage))
        read = partial(_share, at, list(columns), self._predicate, tasks)
        return arrow_tasks(
            cluster, 1 if tasks is None else tasks, read, pa.schema(map(whole.field, columns))
        )

    def _copied(self, columns: Sequence[str]) -> Path:
        stream = pa.RecordBatchReader.from_stream(self._table.scan(list(columns), self._predicate))
        path, held = self._context.scratch(".parquet"), []
        with pq.ParquetWriter(
            path, stream.schema, compression="none", use_dictionary=False, write_statistics=False
        ) as writer:
            for batch in () if self._context.glance else stream:
                held.append(batch)
                if sum(map(len, held)) >= _ROWS_PER_GROUP:
                    writer.write_table(pa.Table.from_batches(held))
                    held.clear()
            writer.write_table(pa.Table.from_batches(held, stream.schema))
        return path


def _share(
    at: tuple[Any, ...], columns: list[str], predicate: str | None, tasks: int | None, task: int
) -> Iterator[pa.RecordBatch]:
    """On an executor: some of the table's files."""
    table = DeltaTable(*at)
    if tasks is None:
        yield from pa.RecordBatchReader.from_stream(table.scan(columns, predicate))
        return
    whole = table.to_pyarrow_dataset()
    for fragment in sorted(whole.get_fragments(), key=lambda each: each.path)[task::tasks]:
        yield from fragment.to_batches(schema=whole.schema, columns=columns)


def _go_back(table: DeltaTable, moment: datetime, label: str) -> None:
    """The library goes by the times of the log's files, and gives the oldest if all are later.

    They are also later in a copy of a table, so the times within the commits then decide.
    """
    latest = table.version()
    table.load_as_version(moment)
    if len(list(table.history(2))) != 1:  # A log need not describe its commits at all.
        return
    table.load_as_version(latest)
    limit = moment.timestamp() * 1000
    earlier = [each["version"] for each in table.history() if each["timestamp"] <= limit]
    if not earlier:
        raise TieoutError(
            f"{label} did not exist at {moment}, or its log no longer goes back that far. Give a "
            "later time, or a version."
        )
    table.load_as_version(max(earlier))


def _predicate(where: Sql | None, schema: pa.Schema) -> str | None:
    """The parts of a filter that mean the same to the library as to the engine."""
    if where is None:
        return None
    kept = []
    for part in (
        where.unnest().flatten() if isinstance(where.unnest(), exp.And) else [where.unnest()]
    ):
        name = part.this.name if isinstance(part.this, exp.Column) and not part.this.table else None
        if name not in schema.names:
            continue
        for sign, values in _comparisons(part).items():
            literals = [_literal(each, schema.field(name).type) for each in values]
            if literals and all(literals):
                column = exp.Identifier(this=name, quoted=True).sql()
                kept.append(f"{column} {sign} ({', '.join(filter(None, literals))})")
    return " AND ".join(kept) or None


def _comparisons(condition: Sql) -> dict[str, list[Sql]]:
    if isinstance(condition, exp.In):
        return {"IN": condition.expressions}
    if isinstance(condition, exp.Between) and not condition.args.get("symmetric"):
        return {">=": [condition.args["low"]], "<=": [condition.args["high"]]}
    sign = _COMPARISONS.get(type(condition))
    return {sign: [condition.expression]} if sign else {}


def _literal(value: Sql, held: pa.DataType) -> str | None:
    if isinstance(value, exp.Cast) and value.is_type("date") and pa.types.is_date(held):
        value = value.this
    if not isinstance(value, exp.Literal):
        return None
    if pa.types.is_integer(held) and re.fullmatch("[0-9]{1,18}", value.name):
        return str(Decimal(value.name))
    if pa.types.is_date(held) and re.fullmatch(r"\d{4}-\d\d-\d\d", value.name, re.ASCII):
        return f"DATE '{value.name}'"
    is_text = held in (pa.string(), pa.large_string(), pa.string_view())
    return value.sql() if is_text and value.is_string and "\\" not in value.name else None


@contextmanager
def _explained(label: str, spec: DeltaSpec) -> Iterator[None]:
    try:
        yield
    except TieoutError:
        raise
    except (TableNotFoundError, FileNotFoundError):
        raise TieoutError(f"There is no Delta table at {label}. Check the path.") from None
    except Exception as error:  # The library passes on those of each store.
        said = address.scrubbed(str(error), stores.secrets_of(spec.delta, spec.storage))
        raise TieoutError(
            f"The Delta table {label} cannot be "
            f"read{' at that version' * (spec.version is not None)}.",
            excerpt=" ".join(re.sub(r"\x1b\[\d+m", "", said).split()),
        ) from None
