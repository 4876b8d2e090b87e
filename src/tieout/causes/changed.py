"""Finds why cells differ: takes the signature that explains the most, removes it, and repeats."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from tieout.causes.findings import Finding, sampled
from tieout.causes.pattern import NEAR_MISS, Pattern, Proof, exact_cell
from tieout.causes.patterns import patterns, recoding
from tieout.checks.rows.judge import SOURCE_ONLY, Comparison, has_outcome, is_different
from tieout.checks.rows.plan import SIDES, Pair
from tieout.engines.base import Engine
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    as_text,
    at_most,
    call,
    case,
    column,
    count_rows,
    descending,
    differs,
    equal,
    not_null,
    over,
    same,
    select,
    star,
)
from tieout.values.rules import SOURCE, Verdict
from tieout.values.tolerance import decimal_places
from tieout.values.types import Kind

_CELLS_TO_SEARCH = 60_000
"""Causes are looked for in this many cells, shared among the columns, and then applied to all."""
_FEWEST_PER_COLUMN = 2_000
_MOST_PER_COLUMN = 12
_MOST_PARTNERS = 6
_MOST_PLACES = 18
_ENOUGH = 3
_A_FEW = 10
_LEADERS = 3


@dataclass(frozen=True)
class ColumnFindings:
    pair: Pair
    places: int
    findings: Sequence[Finding]


def find(engine: Engine, comparison: Comparison) -> list[ColumnFindings]:
    counts = comparison.cells[Verdict.DIFFERENT]
    differing = sorted(
        (comparison.plan.pairs[n] for n in counts), key=lambda pair: -counts[pair.number]
    )
    shown = [pair for pair in differing if not pair.masked]
    most = max(_CELLS_TO_SEARCH // max(len(shown), 1), _FEWEST_PER_COLUMN)

    def searched(pair: Pair) -> ColumnFindings:
        if pair.masked:
            return ColumnFindings(pair, 0, ())
        picked = all_of([is_different(pair), sampled(comparison.plan, counts[pair.number], most)])
        # Swapped columns differ about equally often.
        others = sorted(
            (each for each in shown if each is not pair),
            key=lambda each: abs(counts[each.number] - counts[pair.number]),
        )
        return _Search(engine, comparison, pair, picked, others[:_MOST_PARTNERS]).run()

    return engine.at_once([partial(searched, comparison.plan.pairs[n]) for n in sorted(counts)])


def with_exact_cells(rows: Sql, columns: Sequence[tuple[Pair, int]]) -> Sql:
    """Adds what the patterns of numbers and times read: each cell as a decimal, and their gap."""
    measured = [
        (pair, places)
        for pair, places in columns
        if pair.rule.kind in (Kind.NUMBER, Kind.DATE, Kind.TIME)
    ]
    cells = [
        aliased(
            case((is_different(pair), pair.rule.exact(side, pair.judged(side), places))),
            exact_cell(pair, side).name,
        )
        for pair, places in measured
        for side in SIDES
    ]
    gaps = [
        aliased(
            call("try_subtract", *(exact_cell(pair, side) for side in reversed(SIDES))),
            f"gap{pair.number}",
        )
        for pair, _ in measured
    ]
    return select([star(), *gaps], select([star(), *cells], rows))


class _Search:
    def __init__(
        self,
        engine: Engine,
        comparison: Comparison,
        pair: Pair,
        picked: Sql,
        others: Sequence[Pair],
    ) -> None:
        self._engine, self._comparison, self._pair = engine, comparison, pair
        involved = [
            cell for each in (pair, *others) for cell in (*map(each.judged, SIDES), each.verdict())
        ]
        rows = engine.store(select(involved, comparison.judged, where=picked))
        self._places = self._decimal_places()
        self._patterns = list(patterns(pair, others, self._places))
        signatures = {f"p{n}": pattern.signature for n, pattern in enumerate(self._patterns)}
        self._signatures = engine.store(
            select(signatures, with_exact_cells(rows, [(pair, self._places)]))
        )
        [(self._total,)] = engine.rows(select([count_rows()], rows))
        self._without_exception: dict[str, bool] = {}

    def run(self) -> ColumnFindings:
        findings: list[Finding] = []
        unexplained: list[Sql] = []
        left = self._total
        while (
            left and len(findings) < _MOST_PER_COLUMN and (best := self._best(all_of(unexplained)))
        ):
            count, number, signature = best
            pattern = self._patterns[number]
            findings.append(Finding(pattern.claim(signature), equal(pattern.signature, signature)))
            unexplained.append(differs(column(f"p{number}"), signature))
            left -= count
        return ColumnFindings(self._pair, self._places, findings)

    def _decimal_places(self) -> int:
        """Of every differing cell, so that none is rounded into fitting a pattern."""
        rule = self._pair.rule
        if rule.kind is not Kind.NUMBER:
            return 0
        if all(side.type.whole_digits is not None for side in rule.sides):
            return min(max(side.type.scale for side in rule.sides), _MOST_PLACES)
        most = [
            call("max", decimal_places(rule.value(side, self._pair.judged(side)))) for side in SIDES
        ]
        [found] = self._engine.rows(
            select(most, self._comparison.judged, where=is_different(self._pair))
        )
        return min(max(each or 0 for each in found), _MOST_PLACES)

    def _best(self, unexplained: Sql) -> tuple[int, int, str] | None:
        position, signature, n = column("position"), column("cell"), column("n")
        every = select(
            [call("unpivot", *(column(f"p{n}") for n in range(len(self._patterns))))],
            self._signatures,
            where=unexplained,
        )
        counted = select(
            [position, signature, aliased(count_rows(), "n")],
            every,
            where=not_null(signature),
            group_by=[position, signature],
        )
        place = over(call("row_number"), [position], [descending(n), signature])
        ranked = select([star(), aliased(place, "place")], counted)
        leaders: dict[int, dict[str, int]] = defaultdict(dict)
        for number, text, count in self._engine.rows(
            select(
                [position, signature, n],
                ranked,
                where=at_most(column("place"), _MOST_PER_COLUMN),
                order_by=[column("place")],
            )
        ):
            leaders[number][text] = count
        candidates = [
            (count, number, text)
            for number, counts in leaders.items()
            for text, count in counts.items()
            if text != NEAR_MISS
        ]
        candidates.sort(key=lambda each: (-each[0], each[1]))
        return next(
            (
                each
                for each in candidates
                if self._is_proven(self._patterns[each[1]], each[2], leaders[each[1]])
            ),
            None,
        )

    def _is_proven(self, pattern: Pattern, signature: str, counts: dict[str, int]) -> bool:
        count = counts[signature]
        if pattern.proof is Proof.ITSELF or (
            self._total <= _A_FEW and pattern.is_striking(signature)
        ):
            return True
        if count < _ENOUGH and not count == self._total > 1:
            return False
        if pattern.proof is Proof.OUTNUMBERS_NEAR_MISSES:
            return count >= counts.get(NEAR_MISS, 0)
        if pattern.proof is Proof.STANDS_OUT:
            sizes = [*counts.values(), 0]
            return any(
                count >= size >= max(3 * below, min(count, _ENOUGH))
                for size, below in pairwise(sizes[: _LEADERS + 1])
            )
        # Where a column has many values, a few of them lack exceptions by chance.
        if 100 * count < self._total:
            return False
        if signature not in self._without_exception:
            self._without_exception.update(self._check_recodings(pattern, list(counts)))
        return self._without_exception[signature]

    def _check_recodings(
        self, pattern: Pattern, signatures: Sequence[str]
    ) -> Iterator[tuple[str, bool]]:
        """Whether every source row with the old value has the new one, unless it has no partner."""
        pair, comparison = self._pair, self._comparison
        olds = [recoding(signature)[0] for signature in signatures]
        accounted = [
            count_rows(
                all_of(
                    [
                        same(as_text(pair.judged(SOURCE)), old),
                        case(
                            (has_outcome(SOURCE_ONLY), True),
                            otherwise=all_of(
                                [is_different(pair), equal(pattern.signature, signature)]
                            ),
                        ),
                    ]
                )
            )
            for old, signature in zip(olds, signatures, strict=True)
        ]
        [expected] = self._engine.rows(select(accounted, comparison.judged))
        # The matched rows that were fetched usually show exceptions, which saves reading them all.
        [fetched] = self._engine.rows(
            select(
                [count_rows(equal(as_text(pair.judged(SOURCE)), old)) for old in olds],
                comparison.judged,
            )
        )
        if all(seen > n for seen, n in zip(fetched, expected, strict=True)):
            return ((signature, False) for signature in signatures)
        having_old = [count_rows(equal(as_text(pair.cell()), old)) for old in olds]
        [found] = self._engine.rows(select(having_old, comparison.plan.rows(SOURCE)))
        return zip(signatures, (a == b for a, b in zip(found, expected, strict=True)), strict=True)
