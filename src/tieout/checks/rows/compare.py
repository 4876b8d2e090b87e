"""Runs the comparison, and runs it again where the data overturns a guess."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tieout.checks.readings import Readings
from tieout.checks.rows.judge import (
    ONE_SIDED,
    Comparison,
    has_outcome,
    is_different,
    judge,
    merged_keys,
)
from tieout.checks.rows.keys import find_key
from tieout.checks.rows.plan import SIDES, Layout, Plan
from tieout.checks.rows.sift import sift
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine
from tieout.sql import Sql, any_of, case, column, is_null, not_null, select
from tieout.values import profile
from tieout.values.decide import casts_doubt
from tieout.values.rules import Verdict
from tieout.values.types import Kind

_CELLS_TO_DOUBT_BY = 5_000


def compare(
    engine: Engine,
    datasets: Sequence[Dataset],
    layout: Layout,
    no_key: bool,
    progress: Callable[[str], None],
) -> tuple[Comparison, list[str]]:
    readings = Readings(engine, datasets, layout.paired)
    sources = tuple(readings.rows(side) for side in SIDES)
    rules, notices = readings.rules()
    key = layout.key
    if not key and not no_key:
        progress("Finding a key")
        key = find_key(engine, Plan(layout, tuple(rules), (), sources), readings.samples)
    as_text: set[int] = set()
    while True:
        used = [
            replace(rule, kind=Kind.TEXT) if n in as_text else rule for n, rule in enumerate(rules)
        ]
        plan = Plan(layout, tuple(used), key, sources)
        progress("Reading both sides")
        sifted = sift(engine, plan, datasets)
        if merged := merged_keys(engine, plan, sifted):
            as_text |= merged
            continue
        progress("Comparing the rows that differ")
        comparison = judge(engine, plan, sifted)
        readings.read_whole(_doubted(engine, comparison, readings.guessed - as_text))
        earlier, (rules, notices) = rules, readings.rules()
        if [replace(rule, spelt_alike=True) for rule in rules] == [
            replace(rule, spelt_alike=True) for rule in earlier
        ]:
            break
        engine.drop(comparison.judged)
    for number in sorted(as_text):
        name = plan.pairs[number].name
        notices.append(
            f"The key '{name}' is compared as text: by value, two keys of one side would be one."
        )
    return comparison, notices


def _doubted(engine: Engine, comparison: Comparison, guessed: set[int]) -> set[int]:
    """The columns where cells that the rule could not read have caused differences."""
    plan, doubted = comparison.plan, set()
    one_sided = [
        outcome
        for outcome, name in zip(ONE_SIDED, ("source_only", "target_only"), strict=True)
        if comparison.counts[name]
    ]
    for pair in (plan.pairs[number] for number in sorted(guessed)):
        if pair in plan.keys and one_sided:
            where = any_of(map(has_outcome, one_sided))
        elif pair.number in comparison.cells[Verdict.DIFFERENT]:
            where = is_different(pair)
        else:
            continue
        unread: list[Sql] = []
        for side in SIDES:
            if pair.rule.sides[side].type.is_text:
                cell = pair.judged(side)
                is_text = pair.rule.kind is Kind.TEXT
                unread.append(
                    cell if is_text else case((is_null(pair.rule.value(side, cell)), cell))
                )
        cells = select(
            {f"c{n}": each for n, each in enumerate(unread)}, comparison.judged, where=where
        )
        names = [column(f"c{n}") for n in range(len(unread))]
        some = select(None, cells, where=any_of(map(not_null, names)), limit=_CELLS_TO_DOUBT_BY)
        found = profile.profiles(engine.rows(profile.query(names, some)), len(names))
        if any(casts_doubt(pair.rule, each) for each in found):
            doubted.add(pair.number)
    return doubted
