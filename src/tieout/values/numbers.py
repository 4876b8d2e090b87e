"""Numbers: how people spell them, and the one spelling in which they are compared.

That spelling is plain decimal text with no needless zero, so it is exact at any length. The
patterns here run in Python on a profile's examples, and in SQL on every cell.
"""

import re
from dataclasses import dataclass, field
from functools import cache

from tieout.sql import (
    Sql,
    any_of,
    as_text,
    call,
    case,
    cast,
    equal,
    let,
    matches,
    minus,
    plus,
    try_cast,
)
from tieout.values.types import ColumnType

BLANKS = " \t\u00a0\u202f"
BLANK = f"[{BLANKS}]"
_CODES = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|HKD|SGD|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|RUB"
    "|BRL|MXN|ZAR|AED|SAR|ILS"
)
_SIGNS = r"(?:US|CA|AU|NZ|HK|[RACS])?\$|[€£¥₹₽₩₪₺₫฿₴₦₱]"
_WORDS = f"{_CODES}|zł|Kč|kr"
CURRENCY = f"{_SIGNS}|{_WORDS}"
# A word needs a blank beside it: USD100 could be a code. A sign between digits is no currency.
_CURRENCY_AT_AN_END = (
    f"^([-−+({BLANKS}]*)(?:(?:{_SIGNS}){BLANK}*|(?:{_WORDS}){BLANK}+)"
    f"|(?:{BLANK}*(?:{_SIGNS})|{BLANK}+(?:{_WORDS}))([-−){BLANKS}]*)$"
)
NOT_FINITE = r"(?i:-?nan|[-+]?inf(?:inity)?)"
_CANONICAL = r"-?[1-9][0-9]*(?:\.[0-9]*[1-9])?|0|-?0\.[0-9]*[1-9]"
_GROUP_MARKS = {".": ",'’ \u00a0\u202f", ",": ".'’ \u00a0\u202f"}


@dataclass(frozen=True)
class NumberSpelling:
    """What one side's numbers may look like. Only what its cells have shown is switched on."""

    decimal: str = "."
    grouped: bool = False
    decorated: bool = False
    """With blanks around, a plus, brackets, a trailing minus or a currency."""
    currencies: frozenset[str] = frozenset()
    with_codes: bool = False
    """Read 02134, +44 and 12E3 as numbers too."""
    shows_marks: bool = field(default=False, compare=False)
    """Whether any cell seen has a point or a comma, so that a report need say how they are read."""

    def fits(self, cell: str) -> bool:
        if self.currencies:
            cell = re.sub(_CURRENCY_AT_AN_END, r"\1\2", cell, count=1)
        return re.fullmatch(self.pattern, cell) is not None

    @property
    def pattern(self) -> str:
        return _pattern(self.decimal, self.grouped, self.decorated, self.with_codes)

    @property
    def is_plain(self) -> bool:
        return self.decimal == "." and not self.grouped and not self.decorated


MACHINE = NumberSpelling(with_codes=True)
"""For text that a program has declared to be numbers."""


@cache
def _pattern(decimal: str, grouped: bool, decorated: bool, with_codes: bool) -> str:
    mark = re.escape(decimal)
    whole = "[0-9]+" if with_codes else "(?:0|[1-9][0-9]*)"
    if grouped:
        indian = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
        whole = f"(?:{whole}|[1-9][0-9]{{0,2}}(?:[{_GROUP_MARKS[decimal]}][0-9]{{3}})+{indian})"
    fraction = f"{whole}?{mark}[0-9]+"
    # An exponent needs a fraction or a sign to be told from a code like 12E3.
    exponent_sign = "[-+]?" if with_codes else "[-+]"
    digits = f"(?:{fraction}(?:[eE][-+]?[0-9]{{1,3}})?|{whole}(?:[eE]{exponent_sign}[0-9]{{1,3}})?)"
    if not decorated:
        return f"-?{digits}|{NOT_FINITE}"
    positive = digits if with_codes else fraction
    signed = rf"(?:[-−]{BLANK}?)?{digits}|{digits}{BLANK}?[-−]|\({BLANK}*{digits}{BLANK}*\)"
    return rf"{BLANK}*(?:{signed}|\+{positive}|{NOT_FINITE}){BLANK}*"


def currency_in(cell: str) -> str | None:
    found = re.search(CURRENCY, cell)
    return found[0] if found else None


def currency(cell: Sql) -> Sql:
    """The cell's currency sign, or ''."""
    return call("regexp_extract", cell, CURRENCY, 0)


def from_text(cell: Sql, spelling: NumberSpelling) -> Sql:
    """The number that a cell spells, or NULL where it does not fit."""

    def read(text: Sql) -> Sql:
        return case((matches(text, spelling.pattern), _tidied(_undecorated(text, spelling))))

    if not spelling.currencies:
        if not spelling.is_plain:
            return read(cell)
        return case((matches(cell, _CANONICAL), cell), otherwise=read(cell))
    # A sign that the profile has not seen must not be dropped unnoticed.
    known = "|".join(re.escape(sign) for sign in sorted(spelling.currencies))
    without_sign = call("replace_first", cell, _CURRENCY_AT_AN_END, r"\1\2")
    return case((matches(currency(cell), f"(?:{known})?"), let(without_sign, read)))


def from_typed(value: Sql, column_type: ColumnType) -> Sql:
    if column_type.stored_as == "FLOAT":
        return _tidied(call("float_text", value))
    if column_type.is_float or column_type.scale:
        return _tidied(as_text(value))
    return as_text(value)


def exactly_as(cell: Sql, column_type: ColumnType) -> Sql | None:
    """A plainly spelt cell cast to a stored type, or NULL unless that type holds it exactly."""
    value = try_cast(cell, column_type.stored_as)
    whole = "-?(?:0|[1-9][0-9]*)"
    if column_type.stored_as == "DOUBLE":
        # Fifteen digits always survive the trip through a double.
        short = matches(cell, r"[-.0-9]{1,15}")
        exact = case((any_of([short, equal(as_text(value), cell)]), value))
        return case((matches(cell, rf"{whole}(?:\.[0-9]+)?"), exact))
    if column_type.whole_digits is None:
        return None
    fraction = rf"(?:\.[0-9]{{1,{column_type.scale}}}0*)?" if column_type.scale else r"(?:\.0+)?"
    return case((matches(cell, whole + fraction), value))


def as_whole(cell: Sql) -> Sql:
    """A cell as a BIGINT, or NULL unless it is the canonical spelling of one."""
    return let(try_cast(cell, "BIGINT"), lambda whole: case((equal(as_text(whole), cell), whole)))


def _undecorated(text: Sql, spelling: NumberSpelling) -> Sql:
    clutter = [f"[{_GROUP_MARKS[spelling.decimal]}]"] if spelling.grouped else []
    if spelling.decorated:
        clutter.append(f"^[-−+({BLANKS}]+|[-−){BLANKS}]+$")
    digits = call("replace_all", text, "|".join(clutter), "") if clutter else text
    if spelling.decimal == ",":
        digits = call("replace", digits, ",", ".")
    if not spelling.decorated:
        return digits
    negative = matches(text, f"{BLANK}*[-−(].*|.*[-−]{BLANK}*")
    return case((negative, call("concat", "-", digits)), otherwise=digits)


def _tidied(number: Sql) -> Sql:
    """From a machine's spelling (010.50, .5, -0, 1e-05, Infinity) to the canonical one."""

    def tidy(text: Sql) -> Sql:
        return case(
            (matches(text, _CANONICAL), text),
            (matches(text, r"-?[1-9][0-9]*\.[0-9]+"), call("replace_first", text, r"\.?0+$", "")),
            (matches(text, "(?i:-?nan)"), "nan"),
            (
                matches(text, NOT_FINITE),
                call("replace_first", call("lower", text), r"^\+?(-?inf).*", r"\1"),
            ),
            (matches(text, r"-?[0.]+(?:[eE].*)?"), "0"),
            otherwise=_without_needless_zeros(_without_exponent(text)),
        )

    return let(number, tidy)


def _without_exponent(text: Sql) -> Sql:
    """The digits with the point moved, between enough zeros that it lands among them."""
    sign, whole, fraction, power = (
        call("regexp_extract", text, r"^(-?)([0-9]*)\.?([0-9]*)[eE]?([-+]?[0-9]*)", group)
        for group in (1, 2, 3, 4)
    )

    def shifted(exponent: Sql) -> Sql:
        zeros = call("repeat", "0", plus(call("abs", exponent), 1))
        digits = call("concat", zeros, whole, fraction, zeros)
        point = plus(plus(call("length", whole), exponent), plus(call("abs", exponent), 1))
        return let(
            digits,
            lambda padded: let(
                point,
                lambda at: call(
                    "concat",
                    sign,
                    call("left", padded, at),
                    ".",
                    call("right", padded, minus(call("length", padded), at)),
                ),
            ),
        )

    return let(cast(call("coalesce", call("nullif", power, ""), "0"), "INTEGER"), shifted)


def _without_needless_zeros(text: Sql) -> Sql:
    unpadded = call("replace_first", text, r"^(-?)0+([0-9])", r"\1\2")
    return call("replace_first", unpadded, r"(\.[0-9]*[1-9])0+$|\.0*$", r"\1")
