"""Compares checksums in two databases, and fetches only the buckets of rows that may differ.

A bucket is settled only if both sides hold the very same rows in it, each under a key of its own.
All rows of a key share a bucket, so the other buckets can be compared as if they were everything.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from tieout.background import side_by_side
from tieout.checks.rows.elsewhere import Elsewhere
from tieout.checks.rows.plan import SIDES, Layout
from tieout.checks.rows.sift import CONTROL_ROWS
from tieout.connections.base import ANY_NUMBER, Column
from tieout.connections.checksums import UNDIGESTED, Checksumming
from tieout.datasets.base import Dataset
from tieout.datasets.database import Table, attach
from tieout.engines.base import Engine, Relation, cell
from tieout.errors import CannotPushDown
from tieout.spec.checks import RowsSpec
from tieout.sql import Sql, count_rows, select, union_all
from tieout.values.types import ColumnType, Kind

FIRST_BUCKETS = 1_024
_SHARE_TO_FETCH = 0.004
"""Buckets are split until those that differ hold no more than this share of the rows."""
_MOST_BUCKETS = 2**31
_ROWS_PER_CONTROL_ROW = 400
# Where these meet, the same encoding is still the same value.
_MAY_MEET = ({Kind.BOOLEAN, Kind.NUMBER}, {Kind.UUID, Kind.TEXT}, {Kind.JSON, Kind.TEXT})

_Checksums = Mapping[int, tuple[int, str, int]]
"""By bucket: its rows, the sum of their digests, and how many repeat a key."""


@dataclass(frozen=True)
class _Side:
    table: Table
    connection: Checksumming
    cells: Sequence[tuple[Column, bool]]
    key: Sequence[str]
    is_unique: bool

    def within(self, count: int, buckets: Collection[int]) -> str:
        return self.connection.among(self.connection.bucket(self.key, count), buckets)

    def checksums(self, engine: Engine, count: int, *conditions: str) -> _Checksums:
        columns, rest = self.connection.checksums(
            self.cells,
            self.connection.bucket(self.key, count),
            None if self.is_unique else self.key,
            self.table.rest(*conditions),
        )
        found = attach(self.table.extract(columns, rest), engine)
        return {row[0]: row[1:] for row in engine.rows(select(None, found.source))}


def narrowed(
    engine: Engine,
    spec: RowsSpec,
    layout: Layout,
    datasets: Sequence[Dataset],
    needed: Sequence[Collection[int]],
    progress: Callable[[str], None],
) -> tuple[list[Dataset], Elsewhere]:
    sides = _sides(spec, layout, datasets)
    progress("Comparing checksums")
    count = FIRST_BUCKETS
    sums = side_by_side([partial(side.checksums, engine, count) for side in sides])
    totals = [_rows_in(each, each) for each in sums]
    differing = _differing(sums)
    while differing and 2 * len(differing) < len(sums[0]):
        rows = max(_rows_in(each, differing) for each in sums)
        # Finer buckets cost a line each, and spare the rows that they settle.
        split = min(math.isqrt(4 * rows // len(differing)), _MOST_BUCKETS // count)
        if rows <= _SHARE_TO_FETCH * max(totals) or split < 4:
            break
        sums = side_by_side(
            [
                partial(side.checksums, engine, count * split, side.within(count, differing))
                for side in sides
            ]
        )
        count, differing = count * split, _differing(sums)

    # Causes hold the rows that differ against some that do not.
    chosen, spare = set(differing), min(CONTROL_ROWS, max(totals) // _ROWS_PER_CONTROL_ROW + 20)
    for bucket in sorted(sums[0].keys() - differing) if differing else ():
        if spare > 0:
            chosen.add(bucket)
            spare -= sums[0][bucket][0]
    progress("Fetching the rows that may differ")
    conditions = [side.within(count, chosen) for side in sides]
    fetched = side_by_side(
        [partial(sides[n].table.some, datasets[n], needed[n], conditions[n]) for n in SIDES]
    )
    arrived = [engine.rows(select([count_rows()], each.relation.source))[0][0] for each in fetched]
    settled = {total - rows for total, rows in zip(totals, arrived, strict=True)}
    if arrived != [_rows_in(each, chosen) for each in sums] or len(settled) > 1:
        raise CannotPushDown("the rows changed from one statement to the next")

    def extremes(side: int, position: int) -> Relation:
        table, like = sides[side].table, [fetched[side].relation.types[position]]
        column = table.columns[position]
        rest = table.rest(f"NOT ({conditions[side]})", f"{column.exact} IS NOT NULL")
        ends = [
            attach(
                table.extract([column], f"{rest} ORDER BY {column.exact} {way} LIMIT 1"),
                engine,
                like,
            )
            for way in ("ASC", "DESC")
        ]
        both: Sql = union_all([select(None, each.source) for each in ends])
        return Relation(engine.view(both), (column.name,), tuple(like))

    def total(position: int) -> Decimal:
        table = sides[0].table
        summed = table.connection.computed(
            "sum", f"sum({table.columns[position].number})", ANY_NUMBER
        )
        found = attach(table.extract([summed], table.rest(f"NOT ({conditions[0]})")), engine)
        [(text,)] = engine.rows(select([cell(0)], found.source)) or [(None,)]
        if not (amount := Decimal(text or 0)).is_finite():
            raise CannotPushDown("an amount is no finite number")
        return amount

    def keys() -> Relation:
        table, positions = sides[0].table, [layout.paired[n].positions[0] for n in _key_of(layout)]
        rest = table.rest(f"NOT ({conditions[0]})")
        found = table.extract([table.columns[at] for at in positions], rest)
        return attach(found, engine, [fetched[0].relation.types[at] for at in positions])

    amount = (
        Decimal(0) if layout.amount is None else total(layout.paired[layout.amount].positions[0])
    )
    return fetched, Elsewhere(settled.pop(), amount, extremes, keys)


def _rows_in(checksums: _Checksums, buckets: Collection[int]) -> int:
    return sum(checksums[each][0] for each in buckets if each in checksums)


def _differing(sums: Sequence[_Checksums]) -> set[int]:
    source, target = sums
    return {
        bucket
        for bucket in source.keys() | target.keys()
        if source.get(bucket) != target.get(bucket)
        or 2 * Decimal(source[bucket][1]) > UNDIGESTED
        or source[bucket][2]
    }


def _key_of(layout: Layout) -> Sequence[int]:
    return layout.key or [n for n, each in enumerate(layout.paired) if not each.wishes.tolerance]


def _sides(spec: RowsSpec, layout: Layout, datasets: Sequence[Dataset]) -> list[_Side]:
    tables, connections = [], []
    for dataset in datasets:
        table = dataset.remote
        if not isinstance(table, Table) or not isinstance(table.connection, Checksumming):
            raise CannotPushDown(
                f"{dataset.label} is not read as it stands from PostgreSQL or MySQL"
            )
        tables.append(table)
        connections.append(table.connection)
    if not layout.key and not spec.no_key:
        raise CannotPushDown("there is no primary key. Give one with --key")
    cells: list[list[tuple[Column, bool]]] = [[], []]
    keys: list[list[str]] = [[], []]
    as_stored: list[set[str]] = [set(), set()]
    for number, wanted in enumerate(layout.paired):
        columns = [table.columns[at] for table, at in zip(tables, wanted.positions, strict=True)]
        types = [each.type for each in columns if each.type]
        is_stated = wanted.wishes.kind or any(
            each.name in dataset.kinds for each, dataset in zip(columns, datasets, strict=True)
        )
        _require_alike(wanted.name, types, spec, is_stated=bool(is_stated))
        if number == layout.amount and not all(each.number for each in columns):
            raise CannotPushDown(f"the database cannot sum '{wanted.name}' exactly")
        kinds = {each.kind for each in types}
        is_loose = Kind.JSON in kinds or (kinds == {Kind.TEXT} and (spec.trim or spec.ignore_case))
        if number in layout.key and is_loose:
            raise CannotPushDown(
                f"the database cannot tell which keys in '{wanted.name}' are equal"
            )
        for side, column in enumerate(columns):
            cells[side].append((column, any(map(Checksumming.is_free_text, columns))))
            if number in _key_of(layout) and not is_loose:
                is_spelt_uuid = kinds == {Kind.UUID, Kind.TEXT}
                keys[side].append(_bare_uuid(column) if is_spelt_uuid else column.encoded or "")
                if not is_spelt_uuid or types[side].kind is Kind.UUID:
                    as_stored[side].add(column.name)
    if not keys[0]:
        raise CannotPushDown("the database cannot tell which rows pair. Give a key with --key")
    return [
        _Side(
            tables[side],
            connections[side],
            cells[side],
            keys[side],
            # With no key, repeats are not counted, and a bucket's count and sum speak for them.
            not layout.key or set() < set(datasets[side].primary_key) <= as_stored[side],
        )
        for side in SIDES
    ]


def _bare_uuid(column: Column) -> str:
    return f"lower(replace(replace(replace({column.encoded}, '-', ''), '{{', ''), '}}', ''))"


def _require_alike(
    name: str, types: Sequence[ColumnType], spec: RowsSpec, *, is_stated: bool
) -> None:
    """That cells with the same encoding are equal, whatever the other rows hold."""
    kinds = {each.kind for each in types}
    if is_stated:
        raise CannotPushDown(f"'{name}' is read as another kind")
    if (len(kinds) > 1 and kinds not in _MAY_MEET) or len(
        {each.stored_as == "FLOAT" for each in types}
    ) > 1:
        raise CannotPushDown(f"'{name}' has types that the two sides spell differently")
    if len({each.is_zoned for each in types}) > 1 and spec.timezone not in (None, "UTC"):
        raise CannotPushDown(f"'{name}' has a zone on one side only")
