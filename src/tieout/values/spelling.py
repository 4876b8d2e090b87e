"""Settles how each side spells its numbers and dates, from its own cells and never from a match."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from tieout.errors import TieoutError
from tieout.values import dates, numbers
from tieout.values.dates import DateSpelling, Form
from tieout.values.numbers import NumberSpelling
from tieout.values.profile import Profile
from tieout.values.types import ColumnType, Kind

CLEAR_MAJORITY = 0.9
"""One stray cell spoils only its own row. More disagreement than this settles nothing."""
_ANY_CURRENCY = frozenset("$")
_ORDERS = ("dmy", "mdy")
_FORMS_WITH_MARKS: tuple[Form, ...] = ("iso", "dmy", "mdy", "day month", "month day")
# 1.2.10 is a version sooner than a date.
_NUMBER_OR_VERSION = re.compile(r"-?\d*[.,]?\d*|(\d\.\d+|\d+\.\d)\.\d\d")


@dataclass(frozen=True)
class Side:
    """What is known of one column on one side."""

    label: str
    type: ColumnType
    profile: Profile
    file: Profile
    """All text columns of that side together."""
    stated_decimal: str | None = None
    stated_order: str | None = None


class Ambiguous(TieoutError):
    """The cells seen leave a reading open."""


@dataclass(frozen=True)
class Assumption:
    notice: str
    doubtful: bool
    """Whether more cells could overturn it."""


@lru_cache(maxsize=4096)
def decimal_marks(cell: str, with_codes: bool = False) -> str:
    """The decimal marks under which a cell is a number: '.,', '.', ',' or ''."""
    if re.fullmatch("0|-?[1-9][0-9]*", cell):
        return ".,"
    loosest = (NumberSpelling(mark, True, True, _ANY_CURRENCY, with_codes) for mark in ".,")
    return "".join(spelling.decimal for spelling in loosest if spelling.fits(cell))


@lru_cache(maxsize=4096)
def date_forms(cell: str) -> tuple[Form, ...]:
    """The forms in which a cell is a date, of those that need no setting."""
    if cell.isdigit():
        return ("compact",) if len(cell) == 8 and dates.has_form(cell, "compact") else ()
    if _NUMBER_OR_VERSION.fullmatch(cell):
        return ()
    if dates.is_strict_iso(cell):
        return ("iso",)
    return tuple(form for form in _FORMS_WITH_MARKS if dates.has_form(cell, form))


def is_number(cell: str) -> bool:
    return bool(decimal_marks(cell))


def is_date(cell: str) -> bool:
    return bool(date_forms(cell))


def are_serials(side: Side) -> bool:
    return 2 * side.profile.count(partial(re.fullmatch, dates.SERIAL)) > side.profile.cells


def is_boolean(cell: str) -> bool:
    return cell.lower() in ("true", "false")


def number_spellings(
    name: str, sides: Sequence[Side], fallback: str | None, with_codes: bool
) -> tuple[list[NumberSpelling], list[Assumption]]:
    marks = partial(decimal_marks, with_codes=with_codes)

    def lone_commas(side: Side) -> list[str]:
        return side.profile.those(lambda cell: "," in cell and marks(cell) == ".,")

    def settled(side: Side) -> str | None:
        if side.type.kind is Kind.NUMBER or not side.type.is_text:
            return "."
        if side.type.has_native_cells:
            return side.stated_decimal or "."
        own = side.stated_decimal or _clear_choice(side.profile, marks, ".,")
        return own or fallback or _clear_choice(side.file, decimal_marks, ".,")

    def spelling(side: Side, mark: str | None) -> NumberSpelling:
        if side.type.kind is Kind.NUMBER or not side.type.is_text:
            return numbers.MACHINE
        if mark is None and lone_commas(side):
            alike = [
                chosen[n]
                for n, other in enumerate(sides)
                if other is not side and lone_commas(other)
            ]
            if not alike:
                raise Ambiguous(
                    f"Column '{name}' of {side.label} has commas that could mark decimals or "
                    "thousands. Say which with --decimal , or --decimal .",
                    excerpt=lone_commas(side)[0],
                )
            mark = next(filter(None, alike), ".")
            meaning = "decimals" if mark == "," else "thousands"
            notice = (
                f"In '{name}' a comma is read as marking {meaning} on both sides; --decimal can "
                "say otherwise."
            )
            assumptions.append(Assumption(notice, doubtful=True))
        elif mark is None:
            votes = _votes(side.profile, marks)
            mark = "," if votes[","] > votes["."] else "."
        return _needed(side.profile.those(lambda cell: mark in marks(cell)), mark, with_codes)

    assumptions: list[Assumption] = []
    chosen = [settled(side) for side in sides]
    return list(map(spelling, sides, chosen)), assumptions


def date_spellings(
    name: str, sides: Sequence[Side], fallback: str | None, *, with_serials: bool
) -> tuple[list[DateSpelling], list[Assumption]]:
    def settled(side: Side) -> str | None:
        if side.stated_order or fallback == "ymd":
            return side.stated_order or fallback
        own = _clear_choice(side.profile, date_forms, _ORDERS)
        votes = _votes(side.profile, date_forms)
        if own or fallback or votes["dmy"] or votes["mdy"]:
            return own or fallback
        marks = _separators(side)
        similar = tuple(each for each in side.file.examples if marks & set(each[0]))
        return _clear_choice(Profile(similar), date_forms, _ORDERS)

    def read_alike(side: Side) -> Form:
        alike = [
            orders[n]
            for n, other in enumerate(sides)
            if other is not side and _separators(other) & _separators(side)
        ]
        if not alike:
            raise Ambiguous(
                f"Column '{name}' of {side.label} does not show whether the day or the month "
                "comes first. Say which with --date-order dmy or --date-order mdy.",
                excerpt=side.profile.those(_is_numeric_date)[0],
            )
        first = "month" if "mdy" in alike else "day"
        notice = (
            f"In '{name}' the {first} is read first on both sides; --date-order can say otherwise."
        )
        assumptions.append(Assumption(notice, doubtful=True))
        return "mdy" if first == "month" else "dmy"

    def spelling(side: Side, order: str | None) -> DateSpelling:
        if side.type.kind is Kind.DATE and not side.type.is_text:
            return dates.MACHINE
        if with_serials and are_serials(side):
            return DateSpelling(forms=(), serial=True)
        form = _commonest_form(side, order) or read_alike(side)
        forms: tuple[Form, ...] = (
            ("iso", form) if side.type.has_native_cells and form != "iso" else (form,)
        )
        cells = side.profile.those(DateSpelling(forms, zoned=True).fits)
        strict = forms == ("iso",) and side.type.is_text and all(map(dates.is_strict_iso, cells))
        return DateSpelling(forms, strict, any(map(dates.has_zone, cells)))

    assumptions: list[Assumption] = []
    orders = [settled(side) for side in sides]
    return list(map(spelling, sides, orders)), assumptions


def _is_numeric_date(cell: str) -> bool:
    return any(order in date_forms(cell) for order in _ORDERS)


def _separators(side: Side) -> set[str]:
    return {cell.strip().lstrip("0123456789")[0] for cell in side.profile.those(_is_numeric_date)}


def _commonest_form(side: Side, order: str | None) -> Form | None:
    """None where the dates are like 06/07/2024 and the order is open."""
    if not side.type.is_text:
        return "compact" if side.type.kind is Kind.NUMBER else "iso"
    if order == "ymd" and side.profile.count(partial(dates.has_form, form="ymd")):
        return "ymd"
    votes = _votes(side.profile, date_forms)
    unambiguous: tuple[Form, ...] = ("iso", "day month", "month day", "compact")
    counts: dict[Form | None, float] = {form: votes[form] for form in unambiguous}
    counts["dmy" if order == "dmy" else "mdy" if order == "mdy" else None] = side.profile.count(
        _is_numeric_date
    )
    if side.type.has_native_cells:
        counts["iso"] = 0.5  # A workbook's own dates are read whatever the form of its text.
    return max(counts, key=lambda form: counts[form])


def _votes(profile: Profile, readings: Callable[[str], Sequence[str]]) -> Counter[str]:
    """For each reading, the cells that allow no other."""
    votes: Counter[str] = Counter()
    for example, count in profile.examples:
        if len(possible := readings(example)) == 1:
            votes[possible[0]] += count
    return votes


def _clear_choice(
    profile: Profile, readings: Callable[[str], Sequence[str]], choices: Sequence[str]
) -> str | None:
    votes = _votes(profile, readings)
    best = max(choices, key=lambda choice: votes[choice])
    is_clear = votes[best] >= CLEAR_MAJORITY * sum(votes[choice] for choice in choices)
    return best if votes[best] and is_clear else None


def _needed(cells: list[str], mark: str, with_codes: bool) -> NumberSpelling:
    """The plainest spelling that reads `cells`, which makes the shortest and fastest SQL."""
    shows_marks = any("." in cell or "," in cell for cell in cells)
    plain = NumberSpelling(mark, with_codes=with_codes, shows_marks=shows_marks)
    rest = [cell for cell in cells if not plain.fits(cell)]
    if not rest:
        return plain
    signs = frozenset(filter(None, map(numbers.currency_in, rest)))
    loosest = replace(plain, grouped=True, decorated=True, currencies=signs)
    grouped = not all(map(replace(loosest, grouped=False).fits, rest))
    decorated = bool(signs) or not all(map(replace(loosest, decorated=False).fits, rest))
    return replace(loosest, grouped=grouped, decorated=decorated)
