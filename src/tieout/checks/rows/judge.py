"""Compares in full the rows that the sift left open, and counts every outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tieout.checks.readings import Readings, merging
from tieout.checks.rows.elsewhere import Elsewhere
from tieout.checks.rows.index import index_keys
from tieout.checks.rows.plan import SIDES, Pair, Plan
from tieout.checks.rows.repeats import with_slots
from tieout.checks.rows.sift import Sifted, among
from tieout.engines.base import Engine
from tieout.errors import TieoutError
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    any_of,
    at_most,
    call,
    case,
    cast,
    column,
    count_rows,
    differs,
    equal,
    join,
    literal,
    named,
    negate,
    not_null,
    same,
    same_columns,
    select,
    star,
    union_all,
)
from tieout.values.rules import SOURCE, TARGET, Verdict

OUTCOMES = ("matched", "mismatched", "source_only", "target_only")
MATCHED, MISMATCHED, SOURCE_ONLY, TARGET_ONLY = range(4)
ONE_SIDED = (SOURCE_ONLY, TARGET_ONLY)
OUTCOME = column("outcome")
IS_PAIRED = at_most(OUTCOME, MISMATCHED)


@dataclass(frozen=True)
class Comparison:
    plan: Plan
    sifted: Sifted
    judged: Sql
    """Every row that did not match, and some that did: outcome, both sides' cells, verdicts."""
    counts: Mapping[str, int]
    judged_matches: int
    cells: Mapping[Verdict, Mapping[int, int]]
    """For each verdict but SAME, how many cells got it, by column."""
    statement: Sql
    """The query that made `judged`."""
    pending: Sql | None = None
    """Rows like the judged ones, whose difference is too recent to count."""
    elsewhere: Elsewhere | None = None
    """Matched rows that are in the counts and in no source of the plan."""

    def key_columns(self, table: str | None = None) -> dict[str, Sql]:
        """The plan's, of a judged row."""
        keys = [
            case(
                (
                    differs(column("outcome", table), TARGET_ONLY),
                    pair.rule.canonical(SOURCE, pair.judged(SOURCE, table)),
                ),
                otherwise=pair.rule.canonical(TARGET, pair.judged(TARGET, table)),
            )
            for pair in self.plan.keys
        ]
        return {f"k{n}": each for n, each in enumerate(keys or [literal(0)])}

    @property
    def invalid(self) -> int:
        return sum(self.counts[name] for name in OUTCOMES[MISMATCHED:])

    def judged_columns(self) -> list[Sql]:
        cells = [
            each for pair in self.plan.pairs for each in (*map(pair.judged, SIDES), pair.verdict())
        ]
        return [OUTCOME, *cells, *(column(f"x{n}") for n in range(len(self.plan.layout.unpaired)))]


def has_outcome(outcome: int) -> Sql:
    return equal(OUTCOME, outcome)


def is_different(pair: Pair) -> Sql:
    return same(pair.verdict(), Verdict.DIFFERENT.value)


def merged_keys(engine: Engine, plan: Plan, sifted: Sifted, readings: Readings) -> set[int]:
    """The key columns in which reading by value makes one key of two, as of 1.1 and 1.10."""
    merged: set[int] = set()
    if sifted.repeated_keys is None or not plan.key:
        return merged
    keys = list(plan.key_columns(SOURCE))
    for side in SIDES:
        spelt = {
            pair.number: pair.cell()
            for pair in plan.keys
            if readings.could_merge(pair.number, pair.rule, side)
        }
        if spelt:
            rows = among(_keyed(plan, side, plan.rows(side)), sifted.repeated_keys, keys, "semi")
            merged |= merging(engine, spelt, rows, list(map(column, keys)))
    return merged


def judge(engine: Engine, plan: Plan, sifted: Sifted) -> Comparison:
    keys = list(plan.key_columns(SOURCE))
    is_one_to_one = bool(plan.key) and sifted.repeated_keys is None
    # Picking out most of the rows costs more than comparing them all.
    afresh = is_one_to_one and 2 * sifted.open_count > max(sifted.totals)
    sides = [
        _keyed(plan, side, plan.rows(side) if afresh else _open_rows(plan, side, sifted))
        for side in SIDES
    ]
    if is_one_to_one or sifted.open_count == 0:
        query = _joined(plan, sides, keys, is_empty=sifted.open_count == 0)
    elif sifted.repeated_keys is None or not plan.key:
        query = _joined(plan, with_slots(engine, plan, sides), [*keys, "slot"])
    else:
        stored = [engine.store(rows) for rows in sides]
        single = [among(rows, sifted.repeated_keys, keys, "anti") for rows in stored]
        repeats = with_slots(
            engine, plan, [among(rows, sifted.repeated_keys, keys, "semi") for rows in stored]
        )
        query = union_all([_joined(plan, single, keys), _joined(plan, repeats, [*keys, "slot"])])
    judged = engine.store(query)

    found = dict(engine.rows(select([OUTCOME, count_rows()], judged, group_by=[OUTCOME])))
    counts = dict(zip(("source", "target"), sifted.totals, strict=True))
    counts |= {name: found.get(outcome, 0) for outcome, name in enumerate(OUTCOMES)}
    counts["matched"] += 0 if afresh else sifted.matched
    counts["duplicate_keys"] = sifted.repeated_count if plan.key else 0
    _audit(counts)
    cells = _count_verdicts(engine, plan, judged, {} if afresh else sifted.respelt)
    return Comparison(plan, sifted, judged, counts, found.get(MATCHED, 0), cells, query)


def recounted(engine: Engine, comparison: Comparison) -> Comparison:
    """After some of the judged rows that differ have been taken out."""
    found = _count_verdicts(engine, comparison.plan, comparison.judged, {})
    return replace(
        comparison, cells={**comparison.cells, Verdict.DIFFERENT: found[Verdict.DIFFERENT]}
    )


def _open_rows(plan: Plan, side: int, sifted: Sifted) -> Sql:
    if sifted.open_count == 0:
        return select(None, plan.rows(side), limit=0)
    # A plain = lets the engine filter while it scans.
    is_key = same if sifted.has_null_keys else equal
    on = [is_key(value, column(name, "o")) for name, value in index_keys(plan, side).items()]
    return select(
        [star("r")],
        named(plan.rows(side, sifted.sources[side]), "r"),
        join=join("semi", sifted.open_keys, "o", on),
    )


def _keyed(plan: Plan, side: int, rows: Sql) -> Sql:
    keys = [aliased(value, name) for name, value in plan.key_columns(side).items()]
    return select([star(), *keys, aliased(True, "present")], rows)


def _joined(plan: Plan, sides: Sequence[Sql], on: Sequence[str], *, is_empty: bool = False) -> Sql:
    has = [not_null(column("present", table)) for table in "st"]
    columns = {"has_source": has[SOURCE], "has_target": has[TARGET]}
    for pair in plan.pairs:
        columns |= {f"{table}{pair.number}": pair.cell(table) for table in "st"}
    for number, each in enumerate(plan.layout.unpaired):
        columns[f"x{number}"] = column(f"x{number}", "st"[each.side])
    for pair in plan.values:
        # With no rows to judge, preparing the verdicts would be most of a small run's SQL.
        verdict = (
            cast(None, "TINYINT") if is_empty else pair.rule.verdict(pair.cell("s"), pair.cell("t"))
        )
        columns[f"d{pair.number}"] = case((all_of(has), verdict))
    for pair in plan.keys:
        respelt = (
            differs(pair.cell("s"), pair.cell("t"))
            if pair.rule.counts_respellings
            else literal(False)
        )
        columns[f"d{pair.number}"] = cast(all_of([*has, respelt]), "TINYINT")
    both = select(
        columns,
        named(sides[SOURCE], "s"),
        join=join("full", sides[TARGET], "t", same_columns(on, "s", "t")),
    )
    outcome = case(
        (negate(column("has_source")), TARGET_ONLY),
        (negate(column("has_target")), SOURCE_ONLY),
        (any_of(map(is_different, plan.values)), MISMATCHED),
        otherwise=MATCHED,
    )
    return select([star(), aliased(cast(outcome, "TINYINT"), "outcome")], both)


def _audit(counts: Mapping[str, int]) -> None:
    for side in ("source", "target"):
        accounted = counts["matched"] + counts["mismatched"] + counts[f"{side}_only"]
        if accounted != counts[side]:
            raise TieoutError(
                f"The books do not balance: the {side} has {counts[side]:,} rows, and "
                f"{accounted:,} "
                "have an outcome. If the data did not change while it was read, report this as a "
                "fault."
            )


def _count_verdicts(
    engine: Engine, plan: Plan, judged: Sql, sifted_respelt: Mapping[int, int]
) -> dict[Verdict, dict[int, int]]:
    cells: dict[Verdict, dict[int, int]] = {each: {} for each in Verdict}
    cells[Verdict.RESPELT] = {number: count for number, count in sifted_respelt.items() if count}
    possible = [
        (pair, each)
        for pair in plan.pairs
        for each, can in (
            (Verdict.DIFFERENT, True),
            (Verdict.TOLERATED, pair.rule.tolerance),
            (Verdict.RESPELT, pair.rule.counts_respellings),
        )
        if can
    ]
    sums = [
        call("sum", cast(equal(pair.verdict(), each.value), "INTEGER")) for pair, each in possible
    ]
    for (pair, each), count in zip(possible, engine.rows(select(sums, judged))[0], strict=True):
        if count:
            cells[each][pair.number] = cells[each].get(pair.number, 0) + count
    return cells
