"""Pairs rows that share a key, by giving each a slot that its partner gets too.

As many rows as can agree pair first. The rest pair in value order.
"""

from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby

from tieout.checks.rows.matching import Cells, largest_pairing
from tieout.checks.rows.plan import SIDES, Pair, Plan
from tieout.checks.rows.sift import among
from tieout.engines.base import Engine
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    as_text,
    call,
    case,
    coalesce,
    column,
    count_rows,
    equal,
    is_null,
    join,
    less,
    minus,
    named,
    negate,
    over,
    same_columns,
    select,
    star,
    union_all,
)
from tieout.values.rules import SOURCE, TARGET, Verdict

_ROW_IDS = ("source_id", "target_id")


def with_slots(engine: Engine, plan: Plan, sides: Sequence[Sql]) -> list[Sql]:
    """`sides` are rows with their key columns. They come back with a `slot` as well."""
    keys = [column(name) for name in plan.key_columns(SOURCE)]
    if not plan.values:
        spelling = [as_text(pair.cell()) for pair in plan.pairs if pair.rule.counts_respellings]
        slot = over(call("row_number"), keys, spelling or keys)
        return [select([star(), aliased(slot, "slot")], rows) for rows in sides]
    numbered = [
        engine.store(select([star(), aliased(call("row_id"), "id")], rows)) for rows in sides
    ]
    agreeing = engine.store(_agreeing(engine, plan, numbered))
    slotted = []
    for side, rows in enumerate(numbered):
        partner = column("source_id", "a")
        leftover = over(call("row_number"), [*keys, partner], _value_order(plan.values, side))
        slot = case((is_null(partner), leftover), otherwise=minus(-1, partner))
        paired = join(
            "left", agreeing, "a", [equal(column("id", "r"), column(_ROW_IDS[side], "a"))]
        )
        slotted.append(select([star("r"), aliased(slot, "slot")], named(rows, "r"), join=paired))
    return slotted


def _value_order(pairs: Sequence[Pair], side: int) -> list[Sql]:
    by_value = [term for pair in pairs for term in pair.rule.order(side, pair.cell())]
    return by_value + [pair.cell() for pair in pairs if pair.rule.sides[side].type.is_text]


def _agreeing(engine: Engine, plan: Plan, sides: Sequence[Sql]) -> Sql:
    """The ids of the rows that pair because they agree."""
    loose = [pair for pair in plan.values if pair.rule.tolerance]
    exact = [pair for pair in plan.values if not pair.rule.tolerance]
    group = [*plan.key_columns(SOURCE), *(f"e{pair.number}" for pair in exact)]
    partition = [column(name) for name in group]

    def ranked(side: int) -> Sql:
        canonical = [aliased(p.rule.canonical(side, p.cell()), f"e{p.number}") for p in exact]
        spelling = [pair.cell() for pair in exact if pair.rule.counts_respellings]
        rank = over(
            call("row_number"), partition, [*_value_order(loose, side), *spelling, column("id")]
        )
        size = [aliased(over(count_rows(), partition), "size")] if loose else []
        return select(
            [star(), aliased(rank, "place"), *size], select([star(), *canonical], sides[side])
        )

    ids = {name: column("id", table) for name, table in zip(_ROW_IDS, "st", strict=True)}
    on = same_columns([*group, "place"], "s", "t")
    if not loose:
        return select(ids, named(ranked(SOURCE), "s"), join=join("inner", ranked(TARGET), "t", on))

    # In order, rows nearly always pair as well as they can. Only a group with a miss may do better.
    source, target = (engine.store(ranked(side)) for side in SIDES)
    verdicts = (pair.rule.verdict(pair.cell("s"), pair.cell("t")) for pair in loose)
    in_order = engine.store(
        select(
            {
                **ids,
                **{name: column(name, "s") for name in group},
                "agrees": all_of(less(verdict, Verdict.DIFFERENT.value) for verdict in verdicts),
                "has_choice": less(1, call("greatest", column("size", "s"), column("size", "t"))),
            },
            named(source, "s"),
            join=join("inner", target, "t", on),
        )
    )
    tangled = engine.store(
        select(
            [*partition, aliased(call("min", column("source_id")), "tangle")],
            in_order,
            where=all_of([negate(column("agrees")), column("has_choice")]),
            group_by=partition,
        )
    )
    both_ids = [column(name) for name in _ROW_IDS]
    plain = select(both_ids, among(in_order, tangled, group, "anti"), where=column("agrees"))
    untangled = _untangled(engine, loose, [source, target], tangled, group)
    return union_all([plain, select(both_ids, engine.store_integers(untangled))])


def _untangled(
    engine: Engine, loose: Sequence[Pair], sides: Sequence[Sql], tangled: Sql, group: Sequence[str]
) -> dict[str, list[int]]:
    def members(side: int) -> dict[int, list[tuple[int, Cells]]]:
        cells = [
            coalesce(
                pair.rule.magnitude(side, pair.cell()),
                pair.rule.canonical_text(side, pair.cell()),
                "",
            )
            for pair in loose
        ]
        rows = engine.rows(
            select(
                [column("tangle"), column("id"), *cells],
                named(sides[side], "r"),
                join=join("inner", tangled, "g", same_columns(group, "r", "g")),
                order_by=[column("tangle"), column("place")],
            )
        )
        return {
            tangle: [(row[1], tuple(map(_finite, row[2:]))) for row in found]
            for tangle, found in groupby(rows, key=lambda row: row[0])
        }

    tolerances = [pair.rule.tolerance for pair in loose if pair.rule.tolerance]
    ids: dict[str, list[int]] = {name: [] for name in _ROW_IDS}
    targets = members(TARGET)
    for tangle, sources in members(SOURCE).items():
        both = (sources, targets[tangle])
        left, right = ([cells for _, cells in rows] for rows in both)
        for positions in largest_pairing(left, right, tolerances):
            for name, rows, position in zip(_ROW_IDS, both, positions, strict=True):
                ids[name].append(rows[position][0])
    return ids


def _finite(magnitude: str) -> Decimal | str:
    return Decimal(magnitude) if magnitude.lstrip("-")[:1].isdigit() else magnitude
