"""Each side as its keys and a digest of the rest: a few bytes a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from tieout.checks.rows.plan import SIDES, Pair, Plan
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine
from tieout.sql import (
    Sql,
    aliased,
    as_text,
    call,
    case,
    coalesce,
    column,
    count_rows,
    is_null,
    literal,
    not_null,
    select,
    star,
)
from tieout.values.digest import digest
from tieout.values.numbers import as_whole
from tieout.values.rules import SOURCE
from tieout.values.types import Kind

if TYPE_CHECKING:
    from tieout.datasets.records import Records

PLACE = ("file", "start", "size")


@dataclass(frozen=True)
class Indexes:
    tables: Sequence[Sql]
    """k0, k1..., digest, and for each of `respellable` a hash of its spelling: w0, w1..."""
    respellable: Sequence[Pair] = ()
    """Columns whose digest is by value, and whose differing spellings a notice must count."""
    records: "Sequence[Records] | None" = None
    """Set where the tables also hold the PLACE of each row in its file."""
    packed: frozenset[str] = frozenset()
    """Keys that are text in the plan and whole numbers here, which join faster."""

    def as_in_plan(self, keys: Sequence[str], rows: Sql) -> Sql:
        """Some keys of these tables."""
        if not self.packed:
            return rows
        return select(
            {key: as_text(column(key)) if key in self.packed else column(key) for key in keys}, rows
        )


def index_keys(plan: Plan, side: int) -> dict[str, Sql]:
    return {"k0": _digest(plan, side)} if is_by_digest_alone(plan) else plan.key_columns(side)


def build_indexes(engine: Engine, plan: Plan, datasets: Sequence[Dataset]) -> Indexes:
    if _same_bytes_same_row(plan, datasets) and (verbatim := _from_records(engine, plan, datasets)):
        return verbatim
    respellable = [
        pair
        for pair in plan.pairs
        if pair.rule.counts_respellings and not pair.rule.compares_verbatim
    ]

    def index(side: int) -> Sql:
        columns = index_keys(plan, side)
        columns["digest"] = literal(0) if is_by_digest_alone(plan) else _digest(plan, side)
        columns |= {f"w{pair.number}": call("hash_fixed", pair.cell()) for pair in respellable}
        return engine.store(select(columns, plan.rows(side)))

    return Indexes(engine.at_once([partial(index, side) for side in SIDES]), respellable)


def is_by_digest_alone(plan: Plan) -> bool:
    """With no key and no tolerance, nothing but the whole row tells rows apart."""
    return not plan.key and not plan.values


def _digest(plan: Plan, side: int) -> Sql:
    # A key's spelling joins the digest only so that respelt keys are counted.
    spelt_keys = [
        pair for pair in plan.keys if pair.rule.counts_respellings and pair.rule.compares_verbatim
    ]
    covered = plan.pairs if is_by_digest_alone(plan) else [*plan.values, *spelt_keys]
    return digest([part for pair in covered for part in pair.rule.fingerprint(side, pair.cell())])


def _same_bytes_same_row(plan: Plan, datasets: Sequence[Dataset]) -> bool:
    source, target = (each.records for each in datasets)
    positions = [each.positions for each in plan.layout.paired]
    return (
        bool(plan.key)
        and source is not None
        and target is not None
        and source.layout == target.layout
        and positions == list(zip(source.positions, target.positions, strict=True))
        and not plan.layout.unpaired
        and all(pair.rule.compares_verbatim or pair.rule.is_native for pair in plan.pairs)
    )


def _from_records(engine: Engine, plan: Plan, datasets: Sequence[Dataset]) -> Indexes | None:
    from tieout.datasets.records import FILE, RECORD, SIZE, START

    opened = [each.records.open() for each in datasets if each.records]
    carried = {"digest": digest([(RECORD, True)])} | dict(
        zip(PLACE, (FILE, START, SIZE), strict=True)
    )
    kept = {name: column(name) for name in carried}
    packed = {
        f"k{n}": pair
        for n, pair in enumerate(plan.keys)
        if pair.rule.kind is Kind.NUMBER and not pair.rule.is_native
    }

    def index(side: int) -> Sql:
        cells = {f"v{pair.number}": opened[side].cell(pair.number) for pair in plan.keys}
        rows = select(cells | carried, opened[side].attach(engine))
        wholes = [aliased(as_whole(pair.cell()), key) for key, pair in packed.items()]
        keys = plan.key_columns(side)
        for key in packed:
            keys |= {key: column(key), f"odd_{key}": case((is_null(column(key)), keys[key]))}
        return engine.store(select(keys | kept, select([star(), *wholes], rows)))

    tables = engine.at_once([partial(index, side) for side in SIDES])
    if not all(each.were_regular for each in opened):
        engine.drop(*tables)
        return None
    odd = [count_rows(not_null(column(f"odd_{key}"))) for key in packed]
    if not packed or not any(any(engine.rows(select(odd, each))[0]) for each in tables):
        return Indexes(tables, records=opened, packed=frozenset(packed))
    texts = {key: column(key) for key in plan.key_columns(SOURCE)} | {
        key: coalesce(column(f"odd_{key}"), as_text(column(key))) for key in packed
    }
    unpacked = [engine.store(select(texts | kept, each)) for each in tables]
    engine.drop(*tables)
    return Indexes(unpacked, records=opened)
