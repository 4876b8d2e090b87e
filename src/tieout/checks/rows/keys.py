"""Finds a key where none is given.

Candidates are the small sets of columns that are nearly unique in the first rows of both sides.
Of those that pair about the most rows, the one most like an identifier wins, then the leftmost.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

from tieout.checks.readings import Sample
from tieout.checks.rows.plan import SIDES, Pair, Plan
from tieout.engines.base import Engine
from tieout.sql import (
    Sql,
    aliased,
    as_text,
    call,
    column,
    count_distinct,
    count_rows,
    equal,
    join,
    less,
    matches,
    named,
    over,
    select,
    star,
)
from tieout.values.rules import SOURCE, TARGET
from tieout.values.types import Kind

NEARLY_UNIQUE = 0.9
ABOUT_THE_MOST = 0.95
MAX_KEY_COLUMNS = 4
_ALL_BUT_UNIQUE = 0.99
_REPEATS_TO_KEEP = 10_000
_COLUMNS_TO_COMBINE = 10
_CANDIDATES_TO_MEASURE = 12
_IDENTIFIER = 3.0
_IDENTIFIER_WORDS = frozenset(
    [
        "id",
        "key",
        "pk",
        "no",
        "nr",
        "num",
        "number",
        "code",
        "ref",
        "reference",
        "uuid",
        "guid",
        "sku",
        "symbol",
        "ticker",
        "isin",
        "iban",
        "line",
        "seq",
    ]
)
_MEASURE_WORDS = frozenset(
    [
        "amount",
        "amt",
        "price",
        "cost",
        "total",
        "sum",
        "balance",
        "value",
        "qty",
        "quantity",
        "rate",
        "debit",
        "credit",
        "fee",
        "tax",
    ]
)
_CHANGING_WORDS = frozenset({"updated", "modified", "loaded", "note", "comment", "description"})

Columns = tuple[int, ...]


@dataclass(frozen=True)
class _Candidate:
    columns: Columns
    uniqueness: float
    likeness: float


@dataclass(frozen=True)
class _Reach:
    """How a candidate's values in the source's sample fare in the whole target."""

    pairs: int = 0
    values_found: int = 0
    rows_found: int = 0


def find_key(engine: Engine, plan: Plan, samples: Sequence[Sample]) -> Columns:
    return _Search(engine, plan, samples).best()


class _Search:
    def __init__(self, engine: Engine, plan: Plan, samples: Sequence[Sample]) -> None:
        self._engine, self._plan, self._samples = engine, plan, samples
        self._eligible = [
            pair
            for pair in plan.pairs
            if pair.rule.tolerance is None and pair.rule.kind is not Kind.JSON
        ]
        self._evidence = [
            engine.store(self._hashed(side, plan.pairs, samples[side].rows)) for side in SIDES
        ]
        self._reach: dict[Columns, _Reach] = {}
        self._likeness = self._likenesses() if self._eligible else {}

    def best(self) -> Columns:
        second_best: Columns = ()
        for _ in range(MAX_KEY_COLUMNS):
            if not self._eligible or (chosen := self._choose()) is None:
                break
            reach = self._reach[chosen]
            uniqueness = reach.values_found / reach.rows_found if reach.rows_found else 1
            # Enough columns are always nearly unique together, so a set must do better than one.
            needed = NEARLY_UNIQUE if len(chosen) == 1 else _ALL_BUT_UNIQUE
            if self._samples[TARGET].is_whole or uniqueness >= needed:
                return chosen
            if uniqueness >= NEARLY_UNIQUE:
                second_best = second_best or chosen
            # The first rows can hide repeats. From now on, a key must tell these rows apart too.
            self._evidence.append(self._repeating(chosen))
            if self._uniqueness([chosen])[0][0]:
                return chosen
        return second_best

    def _choose(self) -> Columns | None:
        singles: list[Columns] = [(pair.number,) for pair in self._eligible]
        measured = dict(zip(singles, self._uniqueness(singles), strict=True))
        candidates = self._ranked(measured)
        first = candidates[0] if candidates else None
        if (
            first
            and first.uniqueness == 1
            and first.likeness >= _IDENTIFIER
            and self._pairs_all(first)
        ):
            return first.columns
        for size in range(2, MAX_KEY_COLUMNS + 1):
            if size == MAX_KEY_COLUMNS and any(share for share, _ in measured.values()):
                break
            sets = self._worth_trying(size, measured)
            measured.update(zip(sets, self._uniqueness(sets), strict=True))
        if not (candidates := self._ranked(measured)):
            return None
        if self._pairs_all(candidates[0]):
            return candidates[0].columns
        # Smaller sets pair more rows, so they are measured however little they look like a key.
        smallest = sorted(candidates, key=lambda each: len(each.columns))[:_CANDIDATES_TO_MEASURE]
        shortlist = [each.columns for n, each in enumerate(candidates) if n < 4 or each in smallest]
        self._measure(shortlist)
        most = max(self._reach[each].pairs for each in shortlist)
        return next(each for each in shortlist if self._reach[each].pairs >= ABOUT_THE_MOST * most)

    def _ranked(self, measured: dict[Columns, tuple[float, int]]) -> list[_Candidate]:
        candidates = []
        for columns, (uniqueness, _) in measured.items():
            if uniqueness:
                scores = [self._likeness[number] for number in columns]
                likeness = sum(scores) / len(scores) - (len(scores) - 1) / 2 - 10 * (1 - uniqueness)
                # Tables tend to begin with their key.
                likeness += len(columns) > 1 and columns == tuple(range(len(columns)))
                candidates.append(_Candidate(columns, uniqueness, likeness))
        return sorted(
            candidates, key=lambda each: (-each.likeness, len(each.columns), each.columns)
        )

    def _worth_trying(self, size: int, measured: dict[Columns, tuple[float, int]]) -> list[Columns]:
        varied = [
            n
            for (n, *more), (share, distinct) in measured.items()
            if not more and share < 1 and distinct > 1
        ]
        best = sorted(sorted(varied, key=lambda n: -self._likeness[n])[:_COLUMNS_TO_COMBINE])
        needed = NEARLY_UNIQUE * min(sample.count for sample in self._samples)
        return [
            columns
            for columns in combinations(best, size)
            if prod(measured[(n,)][1] for n in columns) >= needed
            and all(measured.get(part, (0, 0))[0] < 1 for part in combinations(columns, size - 1))
        ]

    def _uniqueness(self, sets: Sequence[Columns]) -> list[tuple[float, int]]:
        """For each set, its share of distinct values (0 unless nearly unique) and their number.

        Exact copies of rows on one side do not count against it: a load may have run twice.
        """
        if not sets:
            return []
        every_column = tuple(pair.number for pair in self._plan.pairs)
        counts = []
        for rows in self._evidence:
            hashes = select([call("unpivot", *map(_combined, [every_column, *sets]))], rows)
            position = column("position")
            found = self._engine.rows(
                select(
                    [count_rows(), count_distinct(column("cell"))],
                    hashes,
                    group_by=[position],
                    order_by=[position],
                )
            )
            counts += [found] if found else []
        result = []
        for n in range(1, len(sets) + 1):
            share = min((each[n][1] / each[0][1] for each in counts), default=1.0)
            strictly = max((each[n][1] / each[n][0] for each in counts), default=1.0)
            distinct = max((each[n][1] for each in counts), default=0)
            result.append((share if min(share, strictly) >= NEARLY_UNIQUE else 0.0, distinct))
        return result

    def _pairs_all(self, candidate: _Candidate) -> bool:
        self._measure([candidate.columns])
        source, target = self._samples
        possible = min(source.count, target.count) if target.is_whole else source.count
        return self._reach[candidate.columns].pairs >= ABOUT_THE_MOST * possible

    def _measure(self, sets: Sequence[Columns]) -> None:
        if not (sets := [each for each in sets if each not in self._reach]):
            return
        needed = [self._plan.pairs[number] for number in sorted({n for each in sets for n in each})]
        both = [column("position"), column("cell")]

        def tallied(rows: Sql, among: Sql | None = None) -> Sql:
            hashes = named(select([call("unpivot", *map(_combined, sets))], rows), "h")
            within = [] if among is None else [join("semi", among, "a", _alike("h", "a"))]
            columns = {"position": both[0], "cell": both[1], "n": count_rows()}
            return select(columns, hashes, join=within, group_by=both)

        source = self._engine.store(tallied(self._evidence[SOURCE]))
        target = tallied(self._hashed(TARGET, needed, self._plan.sources[TARGET]), source)
        position, found = column("position", "t"), column("n", "t")
        rows = self._engine.rows(
            select(
                [
                    position,
                    call("sum", call("least", column("n", "s"), found)),
                    count_rows(),
                    call("sum", found),
                ],
                named(target, "t"),
                join=join("inner", source, "s", _alike("s", "t")),
                group_by=[position],
            )
        )
        self._reach.update(dict.fromkeys(sets, _Reach()))
        self._reach.update({sets[position]: _Reach(*figures) for position, *figures in rows})

    def _repeating(self, columns: Columns) -> Sql:
        """Some rows of the target that share their value in `columns` with another."""
        value = _combined(columns)
        target = named(self._hashed(TARGET, self._plan.pairs, self._plan.sources[TARGET]), "t")
        sampled = join(
            "semi",
            select({"h": value}, self._evidence[SOURCE]),
            "s",
            [equal(value, column("h", "s"))],
        )
        counted = select([star(), aliased(over(count_rows(), [value]), "n")], target, join=sampled)
        return self._engine.store(
            select(
                None, counted, where=less(1, column("n")), order_by=[value], limit=_REPEATS_TO_KEEP
            )
        )

    def _hashed(self, side: int, pairs: Sequence[Pair], source: Sql) -> Sql:
        hashes = {
            f"h{pair.number}": call("hash_fixed", pair.rule.canonical(side, pair.cell()))
            for pair in pairs
        }
        return select(hashes, self._plan.rows(side, source))

    def _likenesses(self) -> dict[int, float]:
        fractional = [0] * len(self._eligible)
        for side in SIDES:
            has_fraction = [
                count_rows(matches(as_text(pair.cell()), r".*[0-9][.,][0-9]*[1-9].*"))
                for pair in self._eligible
            ]
            [found] = self._engine.rows(
                select(has_fraction, self._plan.rows(side, self._samples[side].rows))
            )
            fractional = [a + b for a, b in zip(fractional, found, strict=True)]
        return {
            pair.number: _likeness(pair, bool(has))
            for pair, has in zip(self._eligible, fractional, strict=True)
        }


def looks_like_identifier(pair: Pair) -> bool:
    return _likeness(pair, has_fractions=False) >= _IDENTIFIER


def _likeness(pair: Pair, has_fractions: bool) -> float:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", pair.name)]
    if words == ["id"]:
        return _IDENTIFIER + 1
    if pair.rule.kind is Kind.UUID or (words and {words[0], words[-1]} & _IDENTIFIER_WORDS):
        return _IDENTIFIER
    if pair.rule.kind is Kind.NUMBER and (has_fractions or _MEASURE_WORDS & set(words)):
        return -2.0
    return -2.0 if _CHANGING_WORDS & set(words) else 1.0


def _combined(columns: Columns) -> Sql:
    return call("hash_fixed", *(column(f"h{number}") for number in columns))


def _alike(left: str, right: str) -> list[Sql]:
    return [equal(column(name, left), column(name, right)) for name in ("position", "cell")]
