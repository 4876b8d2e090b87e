"""Settles most rows by key and digest, so that only the rest need be compared in full.

Keys are compared exactly. Equal digests settle a row; unequal ones prove nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from tieout.checks.rows.index import PLACE, Indexes, build_indexes, index_keys
from tieout.checks.rows.pairing import by_place, joined
from tieout.checks.rows.plan import SIDES, Pair, Plan
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine
from tieout.sql import (
    Sql,
    aliased,
    any_of,
    call,
    case,
    cast,
    column,
    count_rows,
    differs,
    equal,
    is_null,
    join,
    less,
    modulo,
    named,
    negate,
    same_columns,
    select,
    star,
    union_all,
)
from tieout.values.rules import SOURCE

CONTROL_ROWS = 2_000
"""About this many settled rows are fetched too, for causes to hold the others against."""

_SHARE_WORTH_FETCHING = 0.1
"""Past this share of the rows, reading a file again beats picking records out of it."""

_SETTLED, _CONTROL, _UNEQUAL, _SOURCE_ONLY, _TARGET_ONLY = range(5)
_STATE, _DIGEST = column("state"), column("digest")


@dataclass(frozen=True)
class Sifted:
    totals: tuple[int, ...]
    """The rows of each side, counted before any pairing."""
    matched: int
    respelt: Mapping[int, int]
    """By column, the cells of those matched rows that are spelt differently."""
    open_keys: Sql
    """The keys whose rows are still to be compared."""
    open_count: int
    has_null_keys: bool
    """Among the open ones."""
    sources: tuple[Sql, ...]
    """Where to find those rows."""
    repeated_keys: Sql | None
    repeated_count: int
    paired_keys: Sql
    """A query of the keys that stand once on each side."""


def sift(engine: Engine, plan: Plan, datasets: Sequence[Dataset]) -> Sifted:
    keys = list(index_keys(plan, SOURCE))
    built = build_indexes(engine, plan, datasets)
    indexes, respellable = built.tables, built.respellable
    totals = tuple(engine.rows(select([count_rows()], index))[0][0] for index in indexes)
    every = max(min(totals) // CONTROL_ROWS, 1)

    # Keys seldom repeat, and the join shows whether they do at no cost. The limit stops it early.
    carried = ["digest", *(f"w{pair.number}" for pair in respellable)]
    tallied = partial(_tallied, keys, carried, every)
    can_place = len(plan.key) == len(carried) == 1 and (built.packed or plan.keys[0].rule.is_whole)
    paired = by_place(engine, indexes, totals) if can_place else None
    tally = engine.store(tallied(paired or joined(engine, indexes, keys, carried, sum(totals) + 1)))
    states = _count_states(engine, tally)
    repeated, repeated_count, matched, open_repeats = None, 0, 0, []
    if not _is_one_to_one(engine, tally, keys, states, totals):
        engine.drop(tally)
        repeated = engine.store(_repeated(indexes, keys))
        singles = [among(index, repeated, keys, "anti") for index in indexes]
        tally = engine.store(tallied(joined(engine, singles, keys, carried, None)))
        states = _count_states(engine, tally)
        copies = [among(index, repeated, keys, "semi") for index in indexes]
        groups = engine.store(_cancel_copies(copies, keys, respellable))
        agree = column("agree")
        figures = [
            count_rows(),
            count_rows(negate(agree)),
            call("sum", case((agree, column("n")), otherwise=0)),
        ]
        [(repeated_count, states[-1], matched)] = engine.rows(select(figures, groups))
        open_repeats = [select(_named(keys), groups, where=negate(agree))]

    first_open = _CONTROL if any(states[_UNEQUAL:]) else _UNEQUAL
    is_settled = less(_STATE, first_open)
    respelt: Sequence[int] = ()
    if respellable:
        counts = [count_rows(column(f"w{pair.number}")) for pair in respellable]
        [respelt] = engine.rows(select(counts, tally, where=is_settled))
    open_keys = engine.store(
        union_all([select(_named(keys), tally, where=negate(is_settled)), *open_repeats])
    )
    open_count, sources = sum(states[first_open:]), plan.sources
    if built.records and 0 < open_count <= _SHARE_WORTH_FETCHING * max(totals):
        sources = _fetched(engine, built, open_keys, keys)
    engine.drop(*indexes)
    as_in_plan = partial(built.as_in_plan, keys)
    return Sifted(
        totals,
        matched + sum(states[:first_open]),
        dict(zip((pair.number for pair in respellable), respelt, strict=True)),
        as_in_plan(open_keys),
        open_count,
        bool(
            engine.rows(select([1], open_keys, where=any_of(map(is_null, _named(keys))), limit=1))
        ),
        sources,
        repeated and as_in_plan(repeated),
        repeated_count,
        as_in_plan(select(_named(keys), tally, where=less(_STATE, _SOURCE_ONLY))),
    )


def among(rows: Sql, some_keys: Sql, keys: Sequence[str], how: str) -> Sql:
    """The rows whose keys are (semi) or are not (anti) among some."""
    return select(
        [star("r")], named(rows, "r"), join=join(how, some_keys, "o", same_columns(keys, "r", "o"))
    )


def _fetched(
    engine: Engine, indexes: Indexes, open_keys: Sql, keys: Sequence[str]
) -> tuple[Sql, ...]:
    place = [column(name) for name in PLACE]
    return tuple(
        records.fetch(engine, select(place, among(table, open_keys, keys, "semi"), order_by=place))
        for records, table in zip(indexes.records or (), indexes.tables, strict=True)
    )


def _tallied(keys: Sequence[str], carried: Sequence[str], every: int, paired: Sql) -> Sql:
    """Each key with its state, and whether each respellable cell is spelt differently."""
    source, target = column("sdigest"), column("tdigest")
    is_control = equal(modulo(call("hash_fixed", *_named(keys)), every), 0)
    state = case(
        (is_null(source), _TARGET_ONLY),
        (is_null(target), _SOURCE_ONLY),
        (differs(source, target), _UNEQUAL),
        (is_control, _CONTROL),
        otherwise=_SETTLED,
    )
    respelt = {name: differs(column(f"s{name}"), column(f"t{name}")) for name in carried[1:]}
    return select(
        {key: column(key) for key in keys} | {"state": cast(state, "TINYINT")} | respelt, paired
    )


def _count_states(engine: Engine, tally: Sql) -> list[int]:
    """How many keys are in each state, and a last place for repeated keys that stay open."""
    found = dict(engine.rows(select([_STATE, count_rows()], tally, group_by=[_STATE])))
    return [found.get(state, 0) for state in range(_TARGET_ONLY + 1)] + [0]


def _is_one_to_one(
    engine: Engine, tally: Sql, keys: Sequence[str], states: Sequence[int], totals: Sequence[int]
) -> bool:
    paired = sum(states[:_SOURCE_ONLY])
    if (paired + states[_SOURCE_ONLY], paired + states[_TARGET_ONLY]) != tuple(totals):
        return False
    if states[_SOURCE_ONLY] < 2 and states[_TARGET_ONLY] < 2:
        return True
    one_sided = less(_UNEQUAL, _STATE)
    repeats = select(
        [1], tally, where=one_sided, group_by=_named(keys), having=less(1, count_rows()), limit=1
    )
    return not engine.rows(repeats)


def _repeated(indexes: Sequence[Sql], keys: Sequence[str]) -> Sql:
    columns = _named(keys)
    each_side = [
        select(columns, index, group_by=columns, having=less(1, count_rows())) for index in indexes
    ]
    return select(columns, union_all(each_side), group_by=columns)


def _cancel_copies(indexes: Sequence[Sql], keys: Sequence[str], respellable: Sequence[Pair]) -> Sql:
    """For each repeated key, whether both sides hold the very same rows, and how many."""
    row = [*_named(keys), _DIGEST, *(column(f"w{pair.number}") for pair in respellable)]
    stacked = union_all([select([*row, aliased(side, "side")], indexes[side]) for side in SIDES])
    counts = {f"n{side}": count_rows(equal(column("side"), side)) for side in SIDES}
    by_row = select({**{key: column(key) for key in keys}, **counts}, stacked, group_by=row)
    agree = call("bool_and", equal(column("n0"), column("n1")))
    columns = {**{key: column(key) for key in keys}, "agree": agree, "n": call("sum", column("n0"))}
    return select(columns, by_row, group_by=_named(keys))


def _named(keys: Sequence[str]) -> list[Sql]:
    return [column(key) for key in keys]
