"""A naive comparison in plain Python, which shares no code with Tieout."""

from collections import defaultdict
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction


def meaning(cell):
    if isinstance(cell, bool):
        return ("truth", cell)
    if isinstance(cell, float):
        cell = Decimal(repr(cell))
    if isinstance(cell, Decimal) and not cell.is_finite():
        return ("word", str(cell))
    if isinstance(cell, (int, Decimal)):
        return Fraction(cell)
    if isinstance(cell, date) and not isinstance(cell, datetime):
        return datetime(cell.year, cell.month, cell.day)
    return cell


def cells_agree(left, right, tolerance=None):
    left, right = meaning(left), meaning(right)
    if tolerance is None or not (isinstance(left, Fraction) and isinstance(right, Fraction)):
        return left == right
    bound = Fraction(tolerance.rstrip("%"))
    if tolerance.endswith("%"):
        bound *= max(abs(left), abs(right)) / 100
    return abs(left - right) <= bound


def compare_rows(source, target, key, tolerance=None):
    """[matched, mismatched, source_only, target_only] for two lists of dicts."""
    tolerance = tolerance or {}
    groups = defaultdict(lambda: ([], []))
    for side, rows in enumerate((source, target)):
        for row in rows:
            names = key or [name for name in row if name not in tolerance]
            groups[tuple(meaning(row[name]) for name in names)][side].append(row)

    def agree(left, right):
        return all(cells_agree(left[name], right[name], tolerance.get(name)) for name in left)

    counts = [0, 0, 0, 0]
    for left, right in groups.values():
        matched, paired = _most_pairs(left, right, agree), min(len(left), len(right))
        found = (matched, paired - matched, len(left) - paired, len(right) - paired)
        counts = [so_far + more for so_far, more in zip(counts, found, strict=True)]
    return counts


def _most_pairs(left, right, agree):
    partners = {}

    def place(row, tried):
        for other in range(len(right)):
            if other not in tried and agree(left[row], right[other]):
                tried.add(other)
                if other not in partners or place(partners[other], tried):
                    partners[other] = row
                    return True
        return False

    return sum(place(row, set()) for row in range(len(left)))
