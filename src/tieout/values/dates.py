"""Dates and instants: how people spell them, and the one spelling in which they are compared.

That spelling is `2024-07-25 14:30:00.5`, in UTC where a zone is involved, with no needless zero,
and with no time at midnight.
"""

import re
from dataclasses import dataclass
from typing import Literal

from tieout.sql import (
    Sql,
    as_text,
    at_most,
    call,
    case,
    cast,
    equal,
    less,
    let,
    matches,
    minus,
    modulo,
    plus,
    times,
    try_cast,
)
from tieout.values.numbers import BLANK
from tieout.values.types import ColumnType

MONTH_NAME = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
WEEKDAY = "(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
_MONTHS = "   jan feb mar apr may jun jul aug sep oct nov dec"
_DAY, _MONTH, _YEAR = "(0?[1-9]|[12][0-9]|3[01])", "(0?[1-9]|1[0-2])", "([0-9]{4}|[0-9]{2})"
_NAMED_DAY = f"{_DAY}(?:st|nd|rd|th)?"
_CLOCK = (
    r"(?:(?:T|:|,? +)([0-9]{1,2})(:[0-5][0-9](?::[0-5][0-9])?)(?:[.,]([0-9]{1,9}))?"
    f"{BLANK}?([AP]M)? ?(Z|UTC|GMT|[-+][0-9]{{2}}(?::?[0-9]{{2}})?)?)?"
)
_ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_LOCAL = rf"{_ISO_DATE}(?:[T ][0-9]{{2}}:[0-9]{{2}}:[0-9]{{2}}(?:\.[0-9]{{1,6}}0{{0,3}})?)?"
_ISO_ZONED = _ISO_LOCAL.removesuffix("?") + "(?:Z|[-+][0-9]{2}(?::[0-9]{2})?)"
SERIAL = r"[1-7][0-9]{4}(?:\.[0-9]+)?"
_SERIAL_OF_1970 = 25_569
_TIME_OF_DAY = r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)?"

Form = Literal["iso", "dmy", "mdy", "ymd", "day month", "month day", "compact"]
# Each form's pattern, and its groups in the order year, month, day.
FORMS: dict[Form, tuple[str, str]] = {
    "iso": (f"([0-9]{{4}})[-/.]{_MONTH}[-/.]{_DAY}", "123"),
    "dmy": (f"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}", "321"),
    "mdy": (f"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}", "312"),
    "ymd": (f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}", "123"),
    "day month": (
        rf"(?:{WEEKDAY},? )?{_NAMED_DAY}\.?[-/ ]?({MONTH_NAME})\.?,?[-/ ]?{_YEAR}",
        "321",
    ),
    "month day": (rf"(?:{WEEKDAY},? )?({MONTH_NAME})\.?[-/ ]{_NAMED_DAY},?[-/ ]{_YEAR}", "312"),
    "compact": ("([12][0-9]{3})(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])", "123"),
}


@dataclass(frozen=True)
class DateSpelling:
    forms: tuple[Form, ...] = ("iso",)
    """One form. A workbook's own dates add ISO to that of its text cells."""
    strict: bool = False
    """Every cell seen is ISO as engines write it, so a cast can read it."""
    zoned: bool = False
    """Some cell names its zone."""
    serial: bool = False
    """Days since 30 December 1899, as spreadsheets count them."""

    def fits(self, cell: str) -> bool:
        if not self.zoned and has_zone(cell):
            return False
        if self.strict:
            return is_strict_iso(cell)
        return any(has_form(cell, form) for form in self.forms)


MACHINE = DateSpelling(zoned=True)


def _pattern(form: Form) -> str:
    return f"(?i)^{BLANK}*{FORMS[form][0]}{_CLOCK}{BLANK}*$"


def has_form(cell: str, form: Form) -> bool:
    return re.fullmatch(_pattern(form), cell) is not None


def is_strict_iso(cell: str) -> bool:
    return re.fullmatch(f"{_ISO_LOCAL}|{_ISO_ZONED}", cell) is not None


def has_zone(cell: str) -> bool:
    return (
        re.search(r"(?i):\d\d[\d.,]*\s?([AP]M)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)\s*$", cell)
        is not None
    )


def from_text(cell: Sql, spelling: DateSpelling, zone: str | None) -> Sql:
    """The moment that a cell spells, or NULL. Without a zone of its own it is read in `zone`."""
    branches: list[tuple[Sql, Sql]] = []
    if spelling.serial:
        milliseconds = call(
            "round", times(minus(try_cast(cell, "DOUBLE"), _SERIAL_OF_1970), 86_400_000)
        )
        local = call("from_microseconds", times(cast(milliseconds, "BIGINT"), 1000))
        branches.append((matches(cell, SERIAL), _canonical(_in_utc(local, zone))))
    if "iso" in spelling.forms:
        if zone in (None, "UTC"):
            branches.append((matches(cell, _ISO_DATE), cell))
        local = _in_utc(try_cast(cell, "TIMESTAMP"), zone)
        branches.append((matches(cell, _ISO_LOCAL), _canonical(local)))
        if spelling.zoned:
            instant = call("utc", try_cast(cell, "TIMESTAMPTZ"))
            branches.append((matches(cell, _ISO_ZONED), _canonical(instant)))
    for form in () if spelling.strict else spelling.forms:
        groups = "|".join(rf"\{group}" for group in FORMS[form][1] + "45678")
        fields = call("split_on", call("replace_first", cell, _pattern(form), groups), "|")
        moment = let(fields, lambda found, form=form: _assembled(found, form, spelling, zone))  # type: ignore[misc]
        branches.append((matches(cell, _pattern(form)), moment))
    return case(*branches)


def from_typed(value: Sql, column_type: ColumnType, zone: str | None) -> Sql:
    """NULL for infinity, which then equals only the same word."""
    if column_type.stored_as.endswith("_NS"):
        return let(as_text(value), lambda text: from_text(text, MACHINE, zone))
    moment = call("utc", value if column_type.is_zoned else try_cast(value, "TIMESTAMP"))
    return _canonical(moment if column_type.is_zoned else _in_utc(moment, zone))


def exactly_as(cell: Sql, column_type: ColumnType) -> Sql | None:
    """A strict ISO cell cast to a stored type, or NULL unless that type holds it exactly."""
    patterns = {"DATE": _ISO_DATE, "TIMESTAMP": _ISO_LOCAL, "TIMESTAMPTZ": _ISO_ZONED}
    if (pattern := patterns.get(column_type.stored_as)) is None:
        return None
    return case((matches(cell, pattern), try_cast(cell, column_type.stored_as)))


def time_of_day(text: Sql) -> Sql:
    """`8:30` and `08:30:00.000` as a moment of 1970-01-01, which needs no rules of its own."""
    moment = call("concat", "1970-01-01 ", text)
    return case((matches(text, _TIME_OF_DAY), let(moment, lambda m: from_text(m, MACHINE, None))))


def nanoseconds(canonical: Sql) -> Sql:
    """Since 1970, as the text of a whole number."""

    def counted(text: Sql) -> Sql:
        seconds = try_cast(call("left", text, 19), "TIMESTAMP")
        whole = times(cast(call("microseconds", seconds), "DECIMAL(25,0)"), 1000)
        fraction = call("rpad", call("split_part", text, ".", 2), 9, "0")
        return as_text(plus(whole, cast(fraction, "INTEGER")))

    return let(canonical, counted)


def _in_utc(local: Sql, zone: str | None) -> Sql:
    return local if zone in (None, "UTC") else call("local_to_utc", local, zone)


def _canonical(moment: Sql, fraction: Sql | None = None) -> Sql:
    text = as_text(moment)
    if fraction is not None:
        text = call(
            "concat", text, call("replace_first", call("concat", ".", fraction), r"\.?0*$", "")
        )
    return call("replace_first", text, " 00:00:00$", "")


def _assembled(fields: Sql, form: Form, spelling: DateSpelling, zone: str | None) -> Sql:
    year, month, day, hour, rest, fraction, half, offset = (
        call("element", fields, position) for position in range(1, 9)
    )
    if form in ("day month", "month day"):
        position = call("instr", _MONTHS, call("lower", call("left", month, 3)))
        month = as_text(call("quotient", position, 4))
    # POSIX's rule for two-digit years: 69 is 1969, and 68 is 2068.
    century = case((equal(call("length", year), 4), ""), (less(year, "69"), "20"), otherwise="19")
    hours = try_cast(hour, "INTEGER")
    afternoon = case((equal(call("upper", half), "PM"), 12), otherwise=0)
    hours = case((equal(half, ""), hours), (at_most(hours, 12), plus(modulo(hours, 12), afternoon)))
    seconds = case((equal(call("length", rest), 3), ":00"), otherwise="")
    clock = case(
        (equal(hour, ""), "0:00:00"), otherwise=call("concat", as_text(hours), rest, seconds)
    )

    def moment(local: Sql) -> Sql:
        branches = [(equal(offset, ""), _in_utc(try_cast(local, "TIMESTAMP"), zone))]
        if not spelling.zoned:
            return case(*branches)
        signed = call("replace_first", offset, "^[A-Za-z]+$", "Z")
        return case(
            *branches,
            otherwise=call("utc", try_cast(call("concat", local, signed), "TIMESTAMPTZ")),
        )

    local = call("concat", century, year, "-", month, "-", day, " ", clock)
    return _canonical(let(local, moment), fraction)
