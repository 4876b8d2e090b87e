"""Runs the comparison, and runs it again where the data overturns a guess."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tieout.checks.readings import Readings, casts_doubt, read_alike, text_key_notice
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
from tieout.sql import any_of, case, is_null
from tieout.values.rules import Verdict
from tieout.values.types import Kind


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
        if merged := merged_keys(engine, plan, sifted, readings):
            as_text |= merged
            continue
        progress("Comparing the rows that differ")
        comparison = judge(engine, plan, sifted)
        readings.read_whole(_doubted(engine, comparison, readings.guessed - as_text))
        earlier, (rules, notices) = rules, readings.rules()
        if read_alike(rules, earlier):
            break
        engine.drop(comparison.judged)
    return comparison, notices + [text_key_notice(plan.pairs[n].name) for n in sorted(as_text)]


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
        rule = pair.rule
        unread = [
            cell if rule.kind is Kind.TEXT else case((is_null(rule.value(side, cell)), cell))
            for side, cell in enumerate(map(pair.judged, SIDES))
            if rule.sides[side].type.is_text
        ]
        if casts_doubt(engine, rule, unread, comparison.judged, where):
            doubted.add(pair.number)
    return doubted
