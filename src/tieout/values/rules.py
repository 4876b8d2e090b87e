"""The rule by which cells of one column are equal, on whichever side they stand."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from tieout.spec.amounts import Tolerance
from tieout.sql import (
    Sql,
    all_of,
    any_of,
    as_text,
    call,
    case,
    cast,
    coalesce,
    equal,
    is_null,
    let,
    matches,
    same,
    times,
    try_cast,
)
from tieout.values import dates, nested, numbers, tolerance
from tieout.values.dates import DateSpelling
from tieout.values.digest import hashable
from tieout.values.numbers import NumberSpelling
from tieout.values.types import FIT_BIGINT, ColumnType, Kind, shared_type

SOURCE, TARGET = 0, 1
MISFIT = "'"
"""Put before a cell that does not fit its kind, so that it equals only the same text."""
_UUID = r"(?i)\{?[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?"
_AROUND = "^[ \t\r\n\u00a0\u202f]+|[ \t\r\n\u00a0\u202f]+$"


class Verdict(IntEnum):
    SAME = 0
    RESPELT = 1
    """The same value in another spelling."""
    TOLERATED = 2
    DIFFERENT = 3


@dataclass(frozen=True)
class Reading:
    """How one side holds the column."""

    type: ColumnType
    number: NumberSpelling = numbers.MACHINE
    date: DateSpelling = dates.MACHINE


@dataclass(frozen=True)
class Rule:
    kind: Kind
    sides: tuple[Reading, ...]
    tolerance: Tolerance | None = None
    trim: bool = False
    ignore_case: bool = False
    zone: str | None = None
    """Set where some side has zones: the zone of the values that have none."""
    spelt_alike: bool = True
    """Whether equal values are expected to be the same text. It affects only speed."""

    def value(self, side: int, cell: Sql) -> Sql:
        """The cell's value as canonical text: NULL where it is NULL or does not fit the kind."""
        reading = self.sides[side]
        if self.kind is Kind.TEXT:
            return self._folded(self.text(side, cell))
        if self.kind is Kind.BINARY:
            return call("hex", call("utf8_bytes", cell) if reading.type.is_text else cell)
        if reading.type.is_text or reading.type.kind is not self.kind:
            return let(self.text(side, cell), lambda text: self._read(reading, text))
        return _typed_value(cell, reading.type, self.zone)

    def canonical(self, side: int, cell: Sql) -> Sql:
        """What to join and group on: the same on two sides exactly where their values are."""
        if (shared := self._shared_type) is not None:
            return cell if self.sides[side].type == shared else cast(cell, shared.stored_as)
        return self.canonical_text(side, cell)

    def canonical_text(self, side: int, cell: Sql) -> Sql:
        value = self.value(side, cell)
        if self.kind is Kind.TEXT:
            return value
        if self.currencies_matter:
            value = call("concat", value, numbers.currency(as_text(cell)))
        return coalesce(value, call("concat", MISFIT, self._folded(self.text(side, cell))))

    def canonical_as_text(self, canonical: Sql) -> Sql:
        """What `canonical_text` gives, from what `canonical` gave."""
        if (shared := self._shared_type) is None:
            return canonical
        if self.kind is Kind.BINARY:
            return call("hex", canonical)
        return coalesce(_typed_value(canonical, shared, self.zone), as_text(canonical))

    def fingerprint(self, side: int, cell: Sql) -> list[tuple[Sql, bool]]:
        """Parts of a digest, each with whether it is text: if they agree, so do the values.

        They are as cheap as can be, so equal values may still have different fingerprints.
        """
        if self.compares_verbatim:
            return [(cell, True)]
        if (shared := self._shared_type) is not None:
            return hashable(self.canonical(side, cell), shared, cell)
        if (typed := self._castable_to) is not None:
            held = self._exactly_as(cell, typed) if self.sides[side].type.is_text else cell
            if held is not None:
                return hashable(held, typed, cell)
        return [(self.canonical_text(side, cell), True)]

    def verdict(self, source: Sql, target: Sql) -> Sql:
        """A `Verdict` on a source cell and a target cell."""
        cells = (source, target)
        same_value = same(self.canonical(SOURCE, source), self.canonical(TARGET, target))
        branches: list[tuple[Sql, int]] = []
        if self._same_text_is_equal:
            branches.append((same(source, target), Verdict.SAME.value))
        elif self._all_text:
            misfit = any_of(is_null(self.value(side, cell)) for side, cell in enumerate(cells))
            same_text = case((same(source, target), any_of([same_value, misfit])), otherwise=False)
            branches.append((same_text, Verdict.SAME.value))
        if not (self.kind is Kind.TEXT and self.compares_verbatim):
            verdict = Verdict.RESPELT if self.counts_respellings else Verdict.SAME
            branches.append((same_value, verdict.value))
        if self.currencies_matter:
            amounts = equal(self.value(SOURCE, source), self.value(TARGET, target))
            branches.append((all_of([amounts, self._one_currency(cells)]), Verdict.RESPELT.value))
        if self.tolerance is not None:
            branches.append((self._within(self.tolerance, cells), Verdict.TOLERATED.value))
        return cast(case(*branches, otherwise=Verdict.DIFFERENT.value), "TINYINT")

    def magnitude(self, side: int, cell: Sql) -> Sql:
        """A number as canonical text, or a moment in nanoseconds."""
        value = self.value(side, cell)
        return value if self.kind is Kind.NUMBER else dates.nanoseconds(value)

    def rough(self, side: int, cell: Sql) -> Sql:
        """The magnitude as a double: to sort by and to rule out with, never to match on."""
        column_type = self.sides[side].type
        if column_type.kind is Kind.NUMBER and not column_type.is_text:
            return cast(cell, "DOUBLE")
        if self.zone is None and column_type.stored_as == "TIMESTAMP":
            return times(call("microseconds", cell), 1000.0)
        return try_cast(self.magnitude(side, cell), "DOUBLE")

    def exact(self, side: int, cell: Sql, places: int) -> Sql:
        """The magnitude as a decimal of 38 digits, or NULL where it is none or is too large."""
        column_type, decimal = self.sides[side].type, f"DECIMAL(38,{places})"
        if self.kind is Kind.NUMBER and column_type.whole_digits is not None:
            return try_cast(cell, decimal)
        if self.zone is None and column_type.stored_as == "TIMESTAMP":
            return times(cast(call("microseconds", cell), "DECIMAL(25,0)"), 1000)
        return try_cast(self.magnitude(side, cell), decimal)

    def position(self, canonical: Sql) -> Sql:
        """From `canonical`, what lies before and after: NULL for a cell that does not fit."""
        if self._shared_type is not None or self.kind is Kind.TEXT:
            return canonical
        if self.kind is Kind.NUMBER:
            return try_cast(canonical, "DOUBLE")
        return let(
            canonical, lambda text: case((call("startswith", text, MISFIT), None), otherwise=text)
        )

    def as_number(self) -> "Rule":
        """The rule under `--as number`."""
        sides = tuple(
            replace(side, number=replace(side.number, with_codes=True)) for side in self.sides
        )
        return replace(self, kind=Kind.NUMBER, sides=sides)

    def order(self, side: int, cell: Sql) -> list[Sql]:
        """What to sort by for value order."""
        canonical = self.canonical(side, cell)
        if self.kind is Kind.NUMBER and self._shared_type is None:
            return [self.rough(side, cell), canonical]
        return [canonical]

    @property
    def is_native(self) -> bool:
        """Whether `canonical` is a stored value, and not canonical text."""
        return self._shared_type is not None

    @property
    def is_whole(self) -> bool:
        """Whether `canonical` is a stored whole number, of 64 bits at most."""
        return self._shared_type is not None and self._shared_type.stored_as in FIT_BIGINT

    @property
    def counts_respellings(self) -> bool:
        untyped = all(side.type.kind is Kind.UNTYPED for side in self.sides)
        return untyped and self.kind is not Kind.TEXT

    @property
    def currencies(self) -> frozenset[str]:
        return frozenset(sign for side in self.sides for sign in side.number.currencies)

    @property
    def currencies_matter(self) -> bool:
        return (
            sum(bool(side.number.currencies) for side in self.sides) > 1
            and len(self.currencies) > 1
        )

    @property
    def compares_verbatim(self) -> bool:
        """Whether the stored text itself is the fingerprint."""
        if self.kind is not Kind.TEXT:
            return self._same_text_is_equal and self.spelt_alike
        one_null = len({side.type.kind is Kind.UNTYPED for side in self.sides}) == 1
        return self._all_text and one_null and not self.trim and not self.ignore_case

    @property
    def _all_text(self) -> bool:
        return all(side.type.is_text for side in self.sides)

    @property
    def _same_text_is_equal(self) -> bool:
        ways = {(side.number.decimal, side.date.forms) for side in self.sides}
        return self._all_text and len(ways) == 1

    @cached_property
    def _shared_type(self) -> ColumnType | None:
        shared = shared_type(tuple(side.type for side in self.sides))
        return shared if shared is not None and shared.kind is self.kind else None

    @cached_property
    def _castable_to(self) -> ColumnType | None:
        """The type of the one typed side, if the other's cells are likely to cast to it."""
        typed = [side.type for side in self.sides if not side.type.is_text]
        if len(typed) != 1 or typed[0].kind is not self.kind:
            return None
        text = next(side for side in self.sides if side.type.is_text)
        if self.kind is Kind.NUMBER:
            likely = text.number.is_plain
        else:
            likely = text.date.strict and text.date.zoned == typed[0].is_zoned
        supported = likely and self._exactly_as(cast(None, "VARCHAR"), typed[0]) is not None
        return typed[0] if supported else None

    def _exactly_as(self, cell: Sql, column_type: ColumnType) -> Sql | None:
        module = numbers if self.kind is Kind.NUMBER else dates
        held: Sql | None = module.exactly_as(cell, column_type)
        return held

    def _within(self, allowed: Tolerance, cells: tuple[Sql, Sql]) -> Sql:
        source, target = cells
        if (shared := self._shared_type) is not None and self.zone is None:
            stored = (self.canonical(SOURCE, source), self.canonical(TARGET, target))
            if (near := tolerance.within_as_stored(allowed, stored, shared)) is not None:
                return near
        near = tolerance.within(
            allowed,
            (self.magnitude(SOURCE, source), self.magnitude(TARGET, target)),
            (self.rough(SOURCE, source), self.rough(TARGET, target)),
            from_float32=any(side.type.stored_as == "FLOAT" for side in self.sides),
        )
        return all_of([near, self._one_currency(cells)]) if self.currencies_matter else near

    def _one_currency(self, cells: tuple[Sql, Sql]) -> Sql:
        source, target = (numbers.currency(cell) for cell in cells)
        return any_of([equal(source, target), equal(source, ""), equal(target, "")])

    def text(self, side: int, cell: Sql) -> Sql:
        """The cell as text, before it is read as anything."""
        column_type = self.sides[side].type
        if column_type.kind is Kind.TEXT and self._meets_untyped:
            return call("nullif", cell, "")
        if column_type.is_text:
            return cell
        if column_type.kind is Kind.BOOLEAN and self.kind is Kind.NUMBER:
            return as_text(cast(cell, "INTEGER"))
        if column_type.kind is Kind.BINARY and self.kind is Kind.UUID:
            return call("hex", cell)
        if self.kind is Kind.TEXT and column_type.is_float:
            return numbers.from_typed(cell, column_type)
        if column_type.parts and self.kind is not Kind.JSON:
            return nested.from_typed(cell, column_type)
        return as_text(cell)

    @property
    def _meets_untyped(self) -> bool:
        return any(side.type.kind is Kind.UNTYPED for side in self.sides)

    def _folded(self, text: Sql) -> Sql:
        if self.trim:
            text = call("replace_all", text, _AROUND, "")
            text = call("nullif", text, "") if self._meets_untyped else text
        # Through upper case first, so that both of Greek's small sigmas come out alike.
        return call("lower", call("upper", text)) if self.ignore_case else text

    def _read(self, reading: Reading, text: Sql) -> Sql:
        match self.kind:
            case Kind.NUMBER:
                return numbers.from_text(text, reading.number)
            case Kind.DATE:
                return dates.from_text(text, reading.date, self.zone)
            case Kind.TIME:
                return dates.time_of_day(text)
            case Kind.BOOLEAN:
                return case((matches(text, "(?i)true|false"), call("lower", text)))
            case Kind.UUID:
                return case((matches(text, _UUID), _bare_uuid(text)))
            case _:
                return nested.from_text(text)


def _typed_value(cell: Sql, column_type: ColumnType, zone: str | None) -> Sql:
    match column_type.kind:
        case Kind.NUMBER:
            return numbers.from_typed(cell, column_type)
        case Kind.DATE:
            return dates.from_typed(cell, column_type, zone)
        case Kind.TIME:
            return let(as_text(cell), dates.time_of_day)
        case Kind.UUID:
            return _bare_uuid(as_text(cell))
        case Kind.JSON:
            return nested.from_typed(cell, column_type)
        case _:
            return as_text(cell)


def _bare_uuid(text: Sql) -> Sql:
    return call("lower", call("replace_all", text, "[-{}]", ""))
