"""The largest set of pairs within tolerance, among rows that share a key.

This is the one step that SQL cannot do. It only proposes: every pair is then judged in SQL.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from tieout.errors import TieoutError
from tieout.spec.amounts import Tolerance
from tieout.values.tolerance import allows

MAX_COMPARISONS = 5_000_000

Cells = tuple[Decimal | str, ...]
"""A row's cells that have a tolerance. A string is no finite number, and equals only itself."""
_Point = tuple[tuple[Decimal, ...], int]


def largest_pairing(
    sources: Sequence[Cells], targets: Sequence[Cells], tolerances: Sequence[Tolerance]
) -> Iterator[tuple[int, int]]:
    """Positions in `sources` and in `targets`."""
    alike: dict[tuple[str | None, ...], tuple[list[_Point], list[_Point]]] = defaultdict(
        lambda: ([], [])
    )
    for side, rows in enumerate((sources, targets)):
        for position, cells in enumerate(rows):
            words = tuple(cell if isinstance(cell, str) else None for cell in cells)
            alike[words][side].append((tuple(c for c in cells if isinstance(c, Decimal)), position))
    for words, (left, right) in alike.items():
        applied = [each for each, word in zip(tolerances, words, strict=True) if word is None]
        left.sort()
        right.sort()
        # Several pairings may be largest. The choice must not depend on which side is the source.
        if [point for point, _ in left] <= [point for point, _ in right]:
            yield from _pairs(left, right, applied)
        else:
            yield from ((b, a) for a, b in _pairs(right, left, applied))


def _pairs(
    left: list[_Point], right: list[_Point], tolerances: Sequence[Tolerance]
) -> list[tuple[int, int]]:
    if not tolerances:
        return [(a, b) for (_, a), (_, b) in zip(left, right, strict=False)]
    if len(tolerances) == 1:
        # On a line, giving each row the first free partner in reach is never worse.
        pairs, free = [], 0
        for (_, position), reach in zip(left, _reaches(left, right, 0, tolerances[0]), strict=True):
            if (free := max(free, reach.start)) < reach.stop:
                pairs.append((position, right[free][1]))
                free += 1
        return pairs

    def along(axis: int) -> tuple[list[_Point], list[_Point], list[range]]:
        a, b = (sorted(points, key=lambda point: point[0][axis]) for points in (left, right))
        return a, b, list(_reaches(a, b, axis, tolerances[axis]))

    left, right, reaches = min(
        map(along, range(len(tolerances))), key=lambda each: sum(map(len, each[2]))
    )
    if sum(map(len, reaches)) > MAX_COMPARISONS:
        raise TieoutError(
            "Too many rows share one key to pair them within several tolerances: the limit is "
            f"{MAX_COMPARISONS:,} candidate pairs. Add a column to --key, or drop a tolerance."
        )
    options = [
        [n for n in reach if all(map(allows, tolerances, point, right[n][0]))]
        for (point, _), reach in zip(left, reaches, strict=True)
    ]
    return [(left[a][1], right[b][1]) for b, a in _augmented(options).items()]


def _reaches(
    left: Sequence[_Point], right: Sequence[_Point], axis: int, tolerance: Tolerance
) -> Iterator[range]:
    """For each of `left`, the stretch of `right` that is within tolerance. Both are sorted."""
    values = [point[axis] for point, _ in right]
    start = stop = 0
    for point, _ in left:
        value = point[axis]
        while (
            start < len(values)
            and values[start] < value
            and not allows(tolerance, value, values[start])
        ):
            start += 1
        stop = max(start, stop)
        while stop < len(values) and allows(tolerance, value, values[stop]):
            stop += 1
        yield range(start, stop)


def _augmented(options: Sequence[Sequence[int]]) -> dict[int, int]:
    """A maximum matching by augmenting paths, as the left partner of each right row."""
    partner_of: dict[int, int] = {}
    taken_by: dict[int, int] = {}
    reached_from: dict[int, int] = {}
    for root in range(len(options)):
        queue, end = [root], None
        for row in queue:
            for option in options[row]:
                if option not in reached_from:
                    reached_from[option] = row
                    if option not in partner_of:
                        end = option
                        break
                    queue.append(partner_of[option])
            if end is not None:
                break
        if end is None:
            continue  # What a failed search reached is of no use to the next either.
        while end is not None:
            row = reached_from[end]
            partner_of[end], taken_by[row], end = row, end, taken_by.get(row)
        reached_from.clear()
    return partner_of
