"""The passes that have nothing but a sum to go by: a day's rows, or some subset.

Python only proposes. The sums of what it proposes are audited in SQL.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, combinations, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tieout.checks.match.matching import Matching
from tieout.engines.base import ArrowScan
from tieout.errors import counted
from tieout.spec.matching import Pass
from tieout.sql import template

MOST_CHANCE = 0.005
"""Of a sum that fits by coincidence."""
SUBSETS_FOR_ONE, SUBSETS_IN_ALL = 70_000, 300_000_000
MOST_NEAR = 2_000
_Numbers = NDArray[np.int64]
_ROWS = """
    SELECT dense_rank() OVER (ORDER BY bucket) AS bucket, side, day - DATE '0001-01-01' AS day, id,
        kind,
        units::BIGINT AS units, is_tied
    FROM open WHERE day IS NOT NULL AND units <> 0 AND abs(units) < 1e13 * $scale
        AND abs(units) < 1e15
    ORDER BY 1, side, 3, id"""


@dataclass(frozen=True)
class _Side:
    """The open rows of one side of one bucket, by day."""

    days: list[int]
    ids: _Numbers
    kinds: _Numbers
    units: _Numbers
    is_tied: NDArray[np.bool_]

    def near(self, day: int, within: int) -> slice:
        return slice(bisect_left(self.days, day - within), bisect_right(self.days, day + within))


@dataclass(frozen=True)
class _Proposal:
    own: tuple[int, ...]
    others: tuple[int, ...]
    is_sure: bool


def match_sums(matching: Matching, rule: Pass, within: int) -> None:
    days, search = (
        within if rule.within is None else rule.within,
        _Search(rule.most, matching.places),
    )
    proposals = [
        each
        for sides in _buckets(matching)
        for number, (one, other) in enumerate((sides, sides[::-1]))
        for each in (
            search.subsets(one, other, days)
            if rule.by == "subset"
            else _whole_days(one, other, days, with_days=not number)
        )
    ]
    # A row that two proposals want is a tie between them.
    wanted = Counter(
        row
        for each in proposals
        if each.is_sure or rule.by == "date"
        for row in (*each.own, *each.others)
    )
    sure = {
        each
        for each in proposals
        if each.is_sure and all(wanted[row] == 1 for row in (*each.own, *each.others))
    }
    rows = [(each.own[0], row) for each in sure for row in (*each.own, *each.others)]
    matching.accept(
        matching.engine.store_integers(
            {"match": [each[0] for each in rows], "id": [each[1] for each in rows]}
        ),
        rule.title,
    )
    if doubtful := [each for each in proposals if each not in sure]:
        table = pa.table(
            {
                "id": [each.own[0] for each in doubtful],
                "members": [[*each.own[1:], *each.others] for each in doubtful],
            }
        )
        found = matching.engine.attach(ArrowScan(table)).source
        matching.suggestions.append(
            matching.store(
                "SELECT c0 AS id, 'They add up, but that may be chance' AS why, c1 AS members "
                "FROM found",
                found=found,
            )
        )
    if search.cut_short:
        matching.notices.append(
            f"The search for subsets was cut short for {counted(search.cut_short, 'row')}, with "
            "too "
            "many candidates to try them all. Narrow it with --same or --within."
        )


def _buckets(matching: Matching) -> Iterator[tuple[_Side, _Side]]:
    table = matching.engine.batches(
        template(_ROWS, open=matching.open, scale=10**matching.places)
    ).read_all()
    bucket, side, day, *rest = (each.to_numpy() for each in table.columns)
    starts = [0, *(np.flatnonzero(np.diff(2 * bucket + side)) + 1), len(bucket)]
    spans = {(bucket[a], side[a]): slice(a, b) for a, b in pairwise(starts) if a < b}
    for number in dict.fromkeys(key[0] for key in spans):
        if (number, 0) in spans and (number, 1) in spans:
            source, target = (
                _Side(day[span].tolist(), *(each[span] for each in rest))
                for span in (spans[number, 0], spans[number, 1])
            )
            yield source, target


def _chance(candidates: _Numbers, total: int, parts: Sequence[int]) -> float:
    """How often one of the candidates would be `total` by luck, going by how many come close.

    Round amounts can make only few sums, and so meet far more often.
    """
    step = math.gcd(total, *parts)
    reach = max(abs(total) // 4 // step, 3)
    close = candidates[(candidates != total) & (np.abs(candidates - total) <= reach * step)]
    return int(np.count_nonzero(close % step == 0)) / (2 * reach)


def _whole_days(many: _Side, other: _Side, within: int, *, with_days: bool) -> Iterator[_Proposal]:
    """A day's rows, or all those of one sign, against one row or against the other side's day."""
    for day in dict.fromkeys(many.days):
        own = np.r_[many.near(day, 0)]
        near, same_day = other.near(day, within), other.near(day, 0)
        signs = np.sign(many.units[own])
        for rows in [own] if len(set(signs)) == 1 else [own, own[signs > 0], own[signs < 0]]:
            if len(rows) < 2 or not (total := int(many.units[rows].sum())):
                continue
            ids, parts, is_free = (
                tuple(many.ids[rows].tolist()),
                many.units[rows].tolist(),
                not many.is_tied[rows].any(),
            )
            equal = np.flatnonzero(other.units[near] == total) + near.start
            is_clear = (
                len(set(other.kinds[equal])) == 1
                and _chance(other.units[near], total, parts) <= MOST_CHANCE
            )
            for at in equal[: 1 if is_clear else 3]:
                yield _Proposal(
                    (int(other.ids[at]),), ids, is_free and is_clear and not other.is_tied[at]
                )
            if (
                with_days
                and rows is own
                and len(theirs := other.ids[same_day]) > 1
                and other.units[same_day].sum() == total
            ):
                yield _Proposal(
                    ids, tuple(theirs.tolist()), is_free and not other.is_tied[same_day].any()
                )


class _Search:
    def __init__(self, most: int, places: int) -> None:
        self._cent = 10 ** (places - 2)
        self._most, self._budget, self.cut_short = most, SUBSETS_IN_ALL, 0

    def subsets(self, ones: _Side, many: _Side, within: int) -> Iterator[_Proposal]:
        copies: dict[int, list[int]] = defaultdict(list)
        for at, kind in enumerate(ones.kinds.tolist()):
            copies[kind].append(at)
        for at, *_ in copies.values():
            total, near = int(ones.units[at]), many.near(ones.days[at], within)
            if ones.is_tied[at]:
                continue
            if near.stop - near.start > MOST_NEAR:
                self.cut_short += 1
                continue
            units = many.units[near]
            pool = (
                np.flatnonzero(
                    (units > 0) & (units < total) if total > 0 else (units < 0) & (units > total)
                )
                + near.start
            )
            if len(pool) < 2:
                continue
            # Among this many, even a pair that fits would be no news.
            is_hopeless = len(pool) > 50 and math.comb(len(pool), 2) * 20 > abs(total) // self._cent
            tables = () if is_hopeless or self._budget <= 0 else _subsets_of(len(pool), self._most)
            sums = [many.units[pool][each].sum(axis=0) for each in tables]
            self._budget -= sum(map(len, sums))
            # Identical rows make no second subset.
            found = {
                tuple(sorted(many.kinds[rows].tolist())): rows
                for table, each in zip(tables, sums, strict=True)
                for hit in np.flatnonzero(each == total)[1000::-1]
                for rows in [pool[table[:, hit]]]
            }
            if not found:
                self.cut_short += len(tables) + 1 < min(len(pool), self._most)
                continue
            first = next(iter(found.values()))
            chance = _chance(np.concatenate(sums), total, many.units[first].tolist())
            is_sure = len(found) == 1 and chance <= MOST_CHANCE and not many.is_tied[first].any()
            for rows in list(found.values())[:2]:
                yield _Proposal((int(ones.ids[at]),), tuple(many.ids[rows].tolist()), is_sure)


def _subsets_of(size: int, most: int) -> Sequence[NDArray[np.intp]]:
    """Of two, of three and so on, for as long as there are not too many."""
    tables, count = [], 0
    for chosen in range(2, min(size, most) + 1):
        if (count := count + math.comb(size, chosen)) > SUBSETS_FOR_ONE:
            break
        tables.append(_choices(size, chosen))
    return tables


@cache
def _choices(size: int, chosen: int) -> NDArray[np.intp]:
    every = np.fromiter(chain.from_iterable(combinations(range(size), chosen)), np.int16)
    return np.ascontiguousarray(every.reshape(-1, chosen).T)
