"""Decides a column's rule from its types, its profiles and the settings. Nothing here runs SQL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tieout.errors import TieoutError
from tieout.spec.amounts import Tolerance
from tieout.values import spelling
from tieout.values.dates import has_zone
from tieout.values.profile import Profile
from tieout.values.rules import Reading, Rule
from tieout.values.spelling import Assumption, Side
from tieout.values.types import Kind

_FITS: dict[Kind, Callable[[str], bool]] = {
    Kind.NUMBER: spelling.is_number,
    Kind.DATE: spelling.is_date,
    Kind.BOOLEAN: spelling.is_boolean,
}
# Where typed sides disagree, the kind in which they can still be compared.
_MEETING_KINDS = {
    frozenset({Kind.BOOLEAN, Kind.NUMBER}): Kind.NUMBER,
    frozenset({Kind.BINARY, Kind.UUID}): Kind.UUID,
}


@dataclass(frozen=True)
class Wishes:
    """The settings that bear on one column."""

    kind: Kind | None = None
    tolerance: Tolerance | None = None
    is_summed: bool = False
    trim: bool = False
    ignore_case: bool = False
    timezone: str | None = None
    decimal: str | None = None
    date_order: str | None = None


def decide(name: str, sides: Sequence[Side], wishes: Wishes) -> tuple[Rule, list[Assumption]]:
    kind = wishes.kind or _kind(sides, wishes)
    _check_tolerance(name, kind, wishes.tolerance)
    readings = [Reading(side.type) for side in sides]
    assumptions: list[Assumption] = []
    zone = None
    if kind is Kind.NUMBER:
        as_number = wishes.kind is Kind.NUMBER
        numbers, assumptions = spelling.number_spellings(name, sides, wishes.decimal, as_number)
        readings = [replace(each, number=n) for each, n in zip(readings, numbers, strict=True)]
    elif kind is Kind.DATE:
        dates, assumptions = spelling.date_spellings(
            name, sides, wishes.date_order, with_serials=wishes.kind is Kind.DATE
        )
        readings = [replace(each, date=d) for each, d in zip(readings, dates, strict=True)]
        if any(each.date.zoned if each.type.is_text else each.type.is_zoned for each in readings):
            zone = wishes.timezone or "UTC"
            if wishes.timezone is None and any(map(_has_local_times, sides)):
                notice = (
                    f"In '{name}' times without a zone are read as UTC; --timezone can say "
                    "otherwise."
                )
                assumptions.append(Assumption(notice, doubtful=False))
    declared = _declared(sides)
    if len(declared) > 1 and wishes.kind is None:
        types = " and ".join(f"{side.type.kind} in {side.label}" for side in sides)
        assumptions.append(Assumption(f"'{name}' is {types}: compared as {kind}.", doubtful=False))
    has_dates = any(
        side.type.kind is Kind.DATE or side.profile.count(spelling.is_date) for side in sides
    )
    for side in (
        each for each in sides if has_dates and wishes.kind is None and spelling.are_serials(each)
    ):
        notice = (
            f"'{name}' of {side.label} may hold a spreadsheet's day numbers. To read them as "
            f"dates, use --as {name}=date."
        )
        assumptions.append(Assumption(notice, doubtful=False))
    alike = all(a.profile.share_spelt_unlike(b.profile) < 0.05 for a in sides for b in sides)
    rule = Rule(
        kind, tuple(readings), wishes.tolerance, wishes.trim, wishes.ignore_case, zone, alike
    )
    return rule, assumptions


def is_misled(rule: Rule, unread: Profile) -> bool:
    """Whether cells that a rule could not read suggest that its sample was misleading."""
    if rule.kind is Kind.TEXT:
        return _commonest_kind([unread], share=0.5) is not None
    return rule.kind in _FITS and unread.count(_FITS[rule.kind]) > 0


def _declared(sides: Sequence[Side]) -> frozenset[Kind]:
    return frozenset(side.type.kind for side in sides) - {Kind.UNTYPED, Kind.NULL}


def _kind(sides: Sequence[Side], wishes: Wishes) -> Kind:
    declared = _declared(sides)
    profiles = [side.profile for side in sides]
    # Text that meets another type is read as that type: it is how many systems export it.
    if specific := declared - {Kind.TEXT}:
        return (
            next(iter(specific)) if len(specific) == 1 else _MEETING_KINDS.get(specific, Kind.TEXT)
        )
    if declared:
        may_be_dates = all(side.type.may_be_dates for side in sides if side.type.kind is Kind.TEXT)
        return (
            Kind.DATE
            if may_be_dates and _commonest_kind(profiles, share=0.5) is Kind.DATE
            else Kind.TEXT
        )
    if wishes.is_summed:
        return Kind.NUMBER
    if wishes.tolerance is not None:
        asked = Kind.DATE if wishes.tolerance.measure == "time" else Kind.NUMBER
        if any(p.count(_FITS[asked]) for p in profiles) or not any(p.cells for p in profiles):
            return asked
    return _commonest_kind(profiles, share=0.5) or Kind.TEXT


def _commonest_kind(profiles: Sequence[Profile], share: float) -> Kind | None:
    counts = {kind: sum(each.count(fits) for each in profiles) for kind, fits in _FITS.items()}
    # 20240725 fits both. It is a number unless it meets dates, and then those tip the count.
    best = max(counts, key=lambda kind: counts[kind])
    return best if counts[best] > share * sum(each.cells for each in profiles) else None


def _has_local_times(side: Side) -> bool:
    if not side.type.is_text:
        return not side.type.is_zoned
    return side.profile.count(lambda cell: spelling.is_date(cell) and not has_zone(cell)) > 0


def _check_tolerance(name: str, kind: Kind, tolerance: Tolerance | None) -> None:
    if tolerance is None:
        return
    if kind not in (Kind.NUMBER, Kind.DATE, Kind.TIME):
        raise TieoutError(
            f"Column '{name}' holds {kind}, so it can have no tolerance. "
            f"If it holds numbers or dates, say so with --as {name}=number or --as {name}=date."
        )
    if (kind is Kind.NUMBER) == (tolerance.measure == "time"):
        example = "0.01 or 1%" if kind is Kind.NUMBER else "2s or 1d"
        raise TieoutError(
            f"A tolerance of {tolerance} does not suit the {kind}s in '{name}'. Write it like "
            f"{example}."
        )
