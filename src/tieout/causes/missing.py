"""Finds why rows stand on one side only, by holding them against the rows that paired."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from tieout.causes.findings import (
    Claim,
    Finding,
    only_in,
    packed,
    quoted,
    sampled,
    unpacked,
)
from tieout.causes.twins import extra_copies, respelt_keys
from tieout.checks.rows.judge import (
    IS_PAIRED,
    ONE_SIDED,
    Comparison,
    has_outcome,
)
from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Pair
from tieout.checks.rows.sift import among
from tieout.engines.base import Engine, cell
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    as_text,
    call,
    coalesce,
    column,
    count_rows,
    descending,
    equal,
    is_null,
    join,
    less,
    named,
    negate,
    over,
    select,
    star,
    union_all,
)
from tieout.values.types import Kind

_ROWS_TO_SEARCH = 10_000
_MOST_PER_SIDE = 6
_MOST_COLUMNS = 60
_BY_CHANCE = 0.001
"""A pattern is claimed only if rows lost at random would show it less often than this."""


def find(engine: Engine, comparison: Comparison) -> tuple[Sql, list[Finding]]:
    """The one-sided rows, with any columns that the findings read."""
    rows = select(None, comparison.judged, where=negate(IS_PAIRED))
    sides = [side for side in SIDES if comparison.counts[f"{SIDE_NAMES[side]}_only"]]
    findings: list[Finding] = []
    if comparison.sifted.repeated_keys is not None:
        for side in sides:
            rows, finding = extra_copies(comparison, side, rows)
            findings.append(finding)
    if (
        len(sides) == 2
        and comparison.plan.key
        and not any(pair.masked for pair in comparison.plan.keys)
    ):
        rows, more = respelt_keys(engine, comparison, rows)
        findings += more
    rows = engine.store(rows)
    found = engine.at_once(
        [_Search(engine, comparison, side, rows, findings).run for side in sides]
    )
    return rows, [*findings, *chain(*found)]


@dataclass(frozen=True)
class _Candidate:
    count: int
    claim: Claim
    holds: Sql


class _Search:
    def __init__(
        self,
        engine: Engine,
        comparison: Comparison,
        side: int,
        rows: Sql,
        earlier: Sequence[Finding],
    ) -> None:
        self._engine, self._comparison, self._side, self._rows = engine, comparison, side, rows
        self._explained = [each.holds for each in earlier]
        self._is_here = has_outcome(ONE_SIDED[side])
        self._paired = comparison.judged_matches + comparison.counts["mismatched"]
        self._all_paired = comparison.counts["matched"] + comparison.counts["mismatched"]
        plan = comparison.plan
        shown = [
            pair
            for pair in (*plan.keys, *plan.values)
            if not pair.masked and pair.rule.kind is not Kind.JSON
        ]
        self._columns = shown[:_MOST_COLUMNS]
        ordered = [p for p in shown if p.rule.kind is Kind.DATE] + [
            p for p in shown if p.number in plan.key and p.rule.kind is not Kind.DATE
        ]
        self._ordered = ordered[:_MOST_COLUMNS]
        self._true_bounds: dict[int, tuple[str | None, ...]] = {}

    def run(self) -> list[Finding]:
        other = SIDE_NAMES[1 - self._side]
        if not self._comparison.counts[other]:
            return [Finding(Claim("empty_side", f"The {other} has no rows at all"), self._is_here)]
        findings: list[Finding] = []
        while self._paired and len(findings) < _MOST_PER_SIDE:
            unexplained = all_of(
                [self._is_here, *(negate(coalesce(each, False)) for each in self._explained)]
            )
            rows = select(None, self._rows, where=unexplained)
            [(left,)] = self._engine.rows(select([count_rows()], rows))
            candidates = (
                [*self._cut_offs(rows, left), *self._shared_values(rows, left)] if left > 1 else []
            )
            if not candidates:
                break
            best = max(candidates, key=lambda each: each.count)
            findings.append(Finding(best.claim, all_of([self._is_here, best.holds])))
            self._explained.append(best.holds)
        return findings

    def _position(self, pair: Pair) -> Sql:
        return pair.rule.position(pair.rule.canonical(self._side, pair.judged(self._side)))

    def _cut_offs(self, rows: Sql, left: int) -> Iterator[_Candidate]:
        def beyond(pair: Pair, bounds: Sequence[str | None]) -> list[Sql]:
            low, high = bounds
            return [less(self._position(pair), low), less(high, self._position(pair))]

        def is_unlikely(count: int, paired: int) -> bool:
            return count > 1 and count * math.log(left / (left + paired)) < math.log(_BY_CHANCE)

        if not self._ordered:
            return
        judged = self._comparison.judged
        [seen] = self._engine.rows(
            select(
                [each for pair in self._ordered for each in _extremes(self._position(pair))],
                judged,
                where=IS_PAIRED,
            )
        )
        bounds = {pair.number: seen[2 * n : 2 * n + 2] for n, pair in enumerate(self._ordered)}
        [counts] = self._engine.rows(
            select(
                [
                    count_rows(each)
                    for pair in self._ordered
                    for each in beyond(pair, bounds[pair.number])
                ],
                rows,
            )
        )
        for n, pair in enumerate(self._ordered):
            if not any(is_unlikely(count, self._paired) for count in counts[2 * n : 2 * n + 2]):
                continue
            true_bounds = (
                bounds[pair.number]
                if self._paired == self._all_paired
                else self._bounds_of_all(pair)
            )
            tests = beyond(pair, true_bounds)
            [confirmed] = self._engine.rows(select(list(map(count_rows, tests)), rows))
            words = ("before", "after") if pair.rule.kind is Kind.DATE else ("below", "above")
            for count, test, bound, word, end in zip(
                confirmed, tests, true_bounds, words, ("first", "last"), strict=True
            ):
                if bound is not None and is_unlikely(count, self._all_paired):
                    shown = bound.removesuffix(".0") if pair.rule.kind is Kind.NUMBER else bound
                    sentence = (
                        f"{only_in(self._side)}, all with {pair.name} {word} {shown}, the {end} "
                        "that both sides have"
                    )
                    yield _Candidate(count, Claim("cut_off", sentence, (pair.name,)), test)

    def _bounds_of_all(self, pair: Pair) -> tuple[str | None, ...]:
        """Over every paired row, and not only those that were fetched."""
        if pair.number not in self._true_bounds:
            plan, side = self._comparison.plan, self._side
            if pair.number in plan.key and self._comparison.sifted.repeated_keys is None:
                rows = select(
                    {"v": column(f"k{plan.key.index(pair.number)}")},
                    self._comparison.sifted.paired_keys,
                )
            else:
                keys = plan.key_columns(side)
                every = select(
                    keys | {"v": pair.rule.canonical(side, pair.cell())}, plan.rows(side)
                )
                lone = select(
                    {
                        f"k{n}": p.rule.canonical(side, p.judged(side))
                        for n, p in enumerate(plan.keys)
                    }
                    or keys,
                    self._rows,
                    where=self._is_here,
                )
                fetched = select(
                    {"v": pair.rule.canonical(side, pair.judged(side))},
                    self._comparison.judged,
                    where=IS_PAIRED,
                )
                rows = union_all(
                    [select([column("v")], among(every, lone, list(keys), "anti")), fetched]
                )
            position, is_known = pair.rule.position(column("v")), True
            if (elsewhere := self._comparison.elsewhere) is not None:
                ends = elsewhere.extremes(side, plan.layout.paired[pair.number].positions[side])
                more = select({"v": pair.rule.canonical(side, cell(0))}, ends.source)
                is_known = not self._engine.rows(select([1], more, where=is_null(position)))
                rows = union_all([rows, more])
            [bounds] = self._engine.rows(select(_extremes(position), rows))
            self._true_bounds[pair.number] = bounds if is_known else (None, None)
        return self._true_bounds[pair.number]

    def _shared_values(self, rows: Sql, left: int) -> Iterator[_Candidate]:
        if not self._columns:
            return
        plan, position, text, n = (
            self._comparison.plan,
            column("position"),
            column("cell"),
            column("n"),
        )
        cells = [packed(pair.judged(self._side)) for pair in self._columns]

        def tallied(source: Sql, count: int) -> Sql:
            every = select(
                [call("unpivot", *cells)], source, where=sampled(plan, count, _ROWS_TO_SEARCH)
            )
            counted = select(
                [position, text, aliased(count_rows(), "n")], every, group_by=[position, text]
            )
            return select([star(), aliased(over(call("sum", n), [position]), "total")], counted)

        paired = tallied(select(None, self._comparison.judged, where=IS_PAIRED), self._paired)
        figures = [column(name, "m") for name in ("position", "cell", "n", "total")]
        found = self._engine.rows(
            select(
                [*figures, coalesce(column("n", "p"), 0)],
                named(tallied(rows, left), "m"),
                join=join(
                    "left",
                    paired,
                    "p",
                    [equal(column(name, "m"), column(name, "p")) for name in ("position", "cell")],
                ),
                where=less(1, column("n", "m")),
                order_by=[descending(column("n", "m")), *figures[:2]],
                limit=500,
            )
        )
        looked_at = self._paired / -(-self._paired // _ROWS_TO_SEARCH)
        for number, value, count, total, among_paired in found:
            if _is_concentrated(count, total, (among_paired + 0.5) / (looked_at + 1)):
                pair = self._columns[number]
                claim = Claim(
                    "shared_value",
                    f"{only_in(self._side)}, all with {pair.name} {quoted(unpacked(value))}",
                    (pair.name,),
                )
                holds = equal(cells[number], value)
                yield _Candidate(
                    self._engine.rows(select([count_rows(holds)], rows))[0][0], claim, holds
                )
                return


def _extremes(position: Sql) -> list[Sql]:
    return [as_text(call(end, position)) for end in ("min", "max")]


def _is_concentrated(count: int, total: int, usual_share: float) -> bool:
    """Whether `count` of `total` rows is too many to have one value by chance, whichever value."""
    if count == total:
        return usual_share < 0.9 and (count - 1) * math.log(usual_share) < math.log(2 * _BY_CHANCE)
    expected = usual_share * total
    # Chernoff's bound on the tail, times the number of values that could be this common.
    chance = count - expected + count * math.log(expected / count) - math.log(usual_share)
    return count >= 4 * expected and 20 * count >= total and chance < math.log(_BY_CHANCE / 10)
