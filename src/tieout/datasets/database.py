"""A table or a query in a database. Its rows stay there until a check says which it needs."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from typing import TYPE_CHECKING

from tieout.connections.address import name_parts
from tieout.connections.base import ANY_NUMBER, BLOB_MARK, Column, Connection, Extract
from tieout.datasets import files
from tieout.datasets.base import Context, Dataset, Verbatim, column_names, spread, unfetched
from tieout.engines.base import MAX_RECORD_BYTES, Engine, ParquetScan, Relation, TextScan, cell
from tieout.errors import TieoutError
from tieout.result import Provenance
from tieout.spec.connections import TableSpec
from tieout.sql import (
    Sql,
    all_of,
    call,
    cast,
    count_rows,
    is_null,
    not_null,
    select,
    try_cast,
)
from tieout.values.types import TEXT, ColumnType, Kind

if TYPE_CHECKING:
    from tieout.datasets.records import Records

_PARTS = 8


def open_table(
    spec: TableSpec, parameters: Mapping[str, str], engine: Engine, context: Context
) -> Dataset:
    connection, name = context.connections.get(spec.connection, spec.table)
    return table_in(connection, replace(spec, table=name), parameters, engine, context)


def table_in(
    connection: Connection,
    spec: TableSpec,
    parameters: Mapping[str, str],
    engine: Engine,
    context: Context,
) -> Dataset:
    name = spec.table
    table = connection.find(name) if name else None
    if table is not None:
        source, query = connection.qualified(table), None
    else:
        if spec.sql is not None:
            query = connection.filled(spec.sql, parameters)
        elif len(parts := name_parts(name or "")) > 2:  # In a database that it does not list.
            query = f"SELECT * FROM {'.'.join(map(connection.quoted, parts))}"
        else:
            raise connection.lacking(name or "")
        source = f"({query}\n) tieout_query"
    condition = f"({connection.filled(spec.where, parameters)}\n)" if spec.where else None
    label = f"{connection.label}#{connection.shown(table) if table else name or 'query'}"
    about = Dataset(
        label,
        unfetched(()),
        connection.product + f", where {spec.where}" * bool(spec.where),
        provenance=Provenance(
            table=label if name else None,
            query=f"SELECT * FROM {source} WHERE {condition}" if condition else query,
            extracted_at=datetime.now(UTC),
        ),
    )
    if query is not None and not connection.nests_queries:
        whole = about.provenance.query or query
        relation = attach(connection.extract(whole, None, context.scratch()), engine)
        names, notices = column_names(label, relation.names)
        return replace(about, relation=replace(relation, names=names), notices=lambda: notices)
    columns, key = connection.describe(source, table)
    if not columns or len({each.name for each in columns}) < len(columns):
        raise TieoutError(f"{label} must have columns, each with a name of its own. Use AS.")
    remote = Table(connection, columns, source, condition, engine, context)
    names = tuple(each.name for each in columns)
    return replace(about, relation=unfetched(names), primary_key=tuple(key), remote=remote)


class Table:
    def __init__(
        self,
        connection: Connection,
        columns: Sequence[Column],
        source: str,
        condition: str | None,
        engine: Engine,
        context: Context,
    ) -> None:
        self.connection, self.columns = connection, columns
        self._source, self._condition = source, condition
        self._engine, self._context = engine, context
        self._lock = threading.Lock()
        self._expected: set[int] = set()
        self._fetched: tuple[set[int], Dataset] | None = None

    def rest(self, *conditions: str) -> str:
        """FROM and WHERE."""
        every = [*filter(None, [self._condition]), *conditions, *["1 = 0"] * self._context.glance]
        return f"FROM {self._source}" + f" WHERE {' AND '.join(every)}" * bool(every)

    def count(self) -> int:
        counted = self.extract([Column("n", ANY_NUMBER, "count(*)")], self.rest())
        return int(
            self._engine.local.rows(select(None, attach(counted, self._engine.local).source))[0][0]
        )

    def expect(self, positions: Collection[int]) -> None:
        self._expected |= set(positions)

    def fetch(self, dataset: Dataset, positions: Collection[int]) -> Dataset:
        with self._lock:
            if self._fetched is None or not self._fetched[0] >= set(positions):
                wanted = self._expected | set(positions)
                self._fetched = wanted, self.some(dataset, wanted)
            fetched = self._fetched[1]
        return replace(
            dataset,
            relation=fetched.relation,
            records=fetched.records,
            notices=fetched.notices,
            remote=None,
        )

    def some(self, dataset: Dataset, positions: Collection[int], *conditions: str) -> Dataset:
        chosen = sorted(positions) or [0]
        if not conditions and (
            found := self._in_parts([self.columns[at] for at in chosen], dataset.primary_key)
        ):
            notice = (
                f"{dataset.label} was read in parts by several machines, which is not one snapshot."
            )
            return replace(
                dataset,
                relation=spread(found, chosen, dataset.relation.names, self._engine),
                remote=None,
                notices=lambda: [notice],
            )
        extract = self.extract([self.columns[at] for at in chosen], self.rest(*conditions))
        engine, names = self._engine, dataset.relation.names
        found = attach(extract, engine)

        def records() -> "Records":
            from tieout.datasets.records import TypedRecords

            return TypedRecords(
                _scan(extract),
                self._context,
                lambda n, text: _typed(text, found.types[n], careful=extract.may_misfit),
                lambda texts: (
                    spread(
                        _typed_view(
                            engine, texts, found.names, found.types, careful=extract.may_misfit
                        ),
                        chosen,
                        names,
                        engine,
                    ).source
                ),
            )

        is_large = (
            extract.format == "csv"
            and not engine.cluster
            and files.is_worth_cutting(_scan(extract))
        )
        return replace(
            dataset,
            relation=spread(found, chosen, names, engine),
            remote=None,
            records=Verbatim(found.types, tuple(chosen), records) if is_large else None,
        )

    def _in_parts(self, columns: Sequence[Column], key: Sequence[str]) -> Relation | None:
        """Cut by the first column of the primary key, if that is a number. Or else in one part."""
        engine, connection = self._engine, self.connection
        if engine.cluster is None or (options := connection.for_cluster(columns)) is None:
            return None
        selected = [
            f"{each.read} AS {connection.quoted(f'tieout_{n}')}" for n, each in enumerate(columns)
        ]
        parts, by = (
            ["1 = 1"],
            next((each for each in self.columns if (each.name,) == tuple(key[:1])), None),
        )
        if by and by.number:
            ends = self.extract(
                [Column(each, ANY_NUMBER, f"{each}({by.exact})") for each in ("min", "max")],
                self.rest(),
            )
            [(low, high)] = engine.local.rows(select(None, attach(ends, engine.local).source))
            low, high = (int(Decimal(each or 0)) for each in (low, high))
            cuts = sorted({low + (high - low) * n // _PARTS for n in range(1, _PARTS)})
            place = connection.quoted("tieout_place")
            selected.append(f"{by.exact} AS {place}")
            parts = [
                f"{place} < {cuts[0]}",
                *(f"{place} >= {a} AND {place} < {b}" for a, b in pairwise(cuts)),
                f"{place} >= {cuts[-1]}",
            ]
        query = f"SELECT {', '.join(selected)} {self.rest()}"
        try:
            texts = engine.cluster.from_jdbc(
                options, connection.spec.jar, query, parts, len(columns)
            )
        except TieoutError as error:
            raise TieoutError(
                f"{connection.label}: {error.message}",
                excerpt=connection.scrubbed(error.excerpt or ""),
            ) from None
        # Engines read the text of times differently, so those stay text and follow our own rules.
        types = [each.type or TEXT for each in columns]
        types = [
            each if each.kind in (Kind.NUMBER, Kind.BOOLEAN, Kind.BINARY) else ColumnType(each.kind)
            for each in types
        ]
        return _fitting(engine, texts, tuple(each.name for each in columns), types)

    def extract(self, columns: Sequence[Column], rest: str) -> Extract:
        return self.connection.select(columns, rest, self._context.scratch())


def attach(extract: Extract, engine: Engine, like: Sequence[ColumnType] | None = None) -> Relation:
    """Each column in its type, or as text of its kind if that type cannot hold every value.

    With `like`, the columns have those types, and what they cannot hold is NULL.
    """
    if engine.cluster:
        return engine.adopt(attach(extract, engine.local, like))
    names = tuple(extract.names)
    if extract.format == "typed":
        found = engine.attach(ParquetScan((extract.path,)))
        stated = zip(extract.types, found.types, strict=True)
        return Relation(found.source, names, tuple(ours or theirs for ours, theirs in stated))
    texts = engine.attach(
        _scan(extract) if extract.format == "csv" else ParquetScan((extract.path,))
    ).source
    types = list(like or (each or TEXT for each in extract.types))
    if extract.may_misfit and like is None:
        return _fitting(engine, texts, names, types)
    return _typed_view(engine, texts, names, tuple(types), careful=like is not None)


def _fitting(
    engine: Engine, texts: Sql, names: tuple[str, ...], types: list[ColumnType]
) -> Relation:
    doubtful = [n for n, each in enumerate(types) if _can_misfit(each)]
    misfits = [
        count_rows(all_of([not_null(cell(n)), is_null(_typed(cell(n), types[n], careful=True))]))
        for n in doubtful
    ]
    [counts] = engine.rows(select(misfits, texts)) if doubtful else [()]
    for n in (n for n, count in zip(doubtful, counts, strict=True) if count):
        types[n] = ColumnType(types[n].kind)
    return _typed_view(engine, texts, names, tuple(types), careful=True)


def _scan(extract: Extract) -> TextScan:
    longest = max(extract.longest + 2, MAX_RECORD_BYTES)
    return TextScan(
        (extract.path,), len(extract.names), has_header=True, keeps_empty_text=True, longest=longest
    )


def _typed_view(
    engine: Engine,
    texts: Sql,
    names: tuple[str, ...],
    types: tuple[ColumnType, ...],
    *,
    careful: bool,
) -> Relation:
    columns = {f"c{n}": _typed(cell(n), each, careful=careful) for n, each in enumerate(types)}
    return Relation(engine.view(select(columns, texts)), names, types)


def _can_misfit(column_type: ColumnType) -> bool:
    return not column_type.is_text and column_type.kind is not Kind.BINARY


def _typed(text: Sql, column_type: ColumnType, *, careful: bool) -> Sql:
    if column_type.kind is Kind.BINARY:
        return call("unhex", call("replace", text, BLOB_MARK, ""))
    if column_type.kind is Kind.DATE and careful:
        # Given PostgreSQL's spelling, DuckDB drops the BC.
        text = call("replace_first", text, r"^([^ ]+)(.*) BC$", r"\1 (BC)\2")
    if column_type.is_text:
        return text
    return (try_cast if careful else cast)(text, column_type.stored_as)
