"""A cell as the text that its column takes, or NULL where the column would change its value."""

from collections.abc import Callable
from dataclasses import replace

from tieout.loads.slots import Slot
from tieout.sql import (
    Sql,
    all_of,
    any_of,
    as_text,
    at_most,
    call,
    case,
    equal,
    let,
    matches,
    negate,
    not_null,
    one_of,
    try_cast,
)
from tieout.values import nested, numbers
from tieout.values.decide import Wishes
from tieout.values.rules import Rule
from tieout.values.types import MAX_DIGITS, ColumnType, Kind

_SURE_DIGITS = {"FLOAT": 6, "DOUBLE": 15}
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = " [01][0-9]:[0-9]{2}:[0-9]{2}| 2[0-3]:[0-9]{2}:[0-9]{2}"


def wishes_for(slot: Slot, stated: Wishes) -> Wishes:
    """A code like 0400 stays no number, unless the user says that it is one."""
    if slot.kind is Kind.NUMBER and stated.kind is not Kind.NUMBER:
        return replace(stated, kind=None, is_summed=True)
    return replace(stated, kind=slot.kind)


def is_present(rule: Rule, cell: Sql) -> Sql:
    return not_null(rule.value(0, cell) if rule.kind is Kind.TEXT else cell)


def fitted(slot: Slot, rule: Rule, cell: Sql) -> Sql:
    """`rule` is of the slot's kind."""
    value, text = rule.value(0, cell), as_text(cell)
    match slot.kind:
        case Kind.NUMBER:
            return _number(slot, rule, cell)
        case Kind.DATE:
            return _moment(slot, rule, cell)
        case Kind.BOOLEAN:
            return _truth(text)
        case Kind.TIME:
            clock = rf"[0-9:]{{8}}{_fraction(slot.fraction or 0)}"
            padded = call("replace_first", value, "^1970-01-01$", "1970-01-01 00:00:00")
            return _if(call("substring", padded, 12), lambda time: matches(time, clock))
        case Kind.UUID:
            parts = "(.{8})(.{4})(.{4})(.{4})"
            return call("replace_first", value, parts, r"\1-\2-\3-\4-")
        case Kind.JSON:
            return (
                case((not_null(value), text))
                if rule.sides[0].type.is_text
                else let(value, nested.as_plain_json)
            )
        case Kind.BINARY:
            return _if(value, lambda held: at_most(call("length", held), 2 * (slot.size or 2**31)))
    return _text(slot, let(value, nested.as_plain_json) if rule.sides[0].type.parts else value)


def _if(value: Sql, fits: Callable[[Sql], Sql]) -> Sql:
    return let(value, lambda held: case((fits(held), held)))


def _fraction(places: int) -> str:
    return rf"(?:\.[0-9]{{1,{places}}})?" if places else ""


def _truth(text: Sql) -> Sql:
    return case(
        (one_of(text, ["true", "1"]), "1"),
        (one_of(text, ["false", "0"]), "0"),
        (matches(text, "(?i)t|true|y|yes"), "1"),
        (matches(text, "(?i)f|false|n|no"), "0"),
    )


def _text(slot: Slot, value: Sql) -> Sql:
    def fits(text: Sql) -> Sql:
        conditions = [] if slot.takes_nul else [negate(call("contains", text, call("chr", 0)))]
        if slot.length is not None:
            conditions.append(at_most(call("length", text), slot.length))
        if slot.size is not None:
            conditions.append(at_most(call("byte_length", text), slot.size))
        if slot.choices is not None:
            conditions.append(one_of(text, slot.choices))
        return all_of(conditions)

    return _if(call("rtrim", value, " ") if slot.is_padded else value, fits)


def _number(slot: Slot, rule: Rule, cell: Sql) -> Sql:
    sign = "" if slot.is_unsigned else "-?"

    def shaped(whole: int, places: int) -> str:
        more = f"|[1-9][0-9]{{0,{whole - 1}}}" if whole else ""
        return f"{sign}(?:0{more}){_fraction(places)}"

    def fits(number: Sql) -> Sql:
        ways = []
        if slot.bits:
            low = 0 if slot.is_unsigned else -(2 ** (slot.bits - 1))
            exact, most = try_cast(number, "DECIMAL(38,0)"), 10**MAX_DIGITS - 1
            within = [
                at_most(max(low, -most), exact),
                at_most(exact, min(low + 2**slot.bits - 1, most)),
            ]
            ways.append(all_of([matches(number, "-?[0-9]+"), *within]))
        if slot.float_type:
            stored = ColumnType(Kind.NUMBER, slot.float_type)
            ways.append(
                equal(numbers.from_typed(try_cast(number, stored.stored_as), stored), number)
            )
        finite = shaped(*slot.digits) if slot.digits else rf"{sign}[0-9.]+"
        is_special = slot.takes_nan and not slot.digits
        is_shaped = matches(number, finite + "|nan|-?inf" * is_special)
        return all_of([is_shaped, *([any_of(ways)] if ways else [])])

    # Most cells are plainly small enough, and go as they are.
    whole, places = slot.digits or (MAX_DIGITS, MAX_DIGITS)
    if slot.float_type:
        places = min(places, _SURE_DIGITS[slot.float_type] // 3)
        whole = min(whole, _SURE_DIGITS[slot.float_type] - places)
    elif slot.bits:
        whole, places = len(str(2 ** (slot.bits - 1))) - 1, 0
    text, reading = as_text(cell), rule.sides[0]
    branches = []
    if reading.number.decimal == "." and reading.type.stored_as != "FLOAT":
        branches.append((matches(text, shaped(whole, places)), text))
    if slot.takes_truths:
        branches.append((matches(text, "(?i)true|false"), _truth(text)))
    return case(*branches, otherwise=_if(rule.value(0, cell), fits))


def _moment(slot: Slot, rule: Rule, cell: Sql) -> Sql:
    is_day = slot.fraction is None
    shape = f"{_DAY}" if is_day else f"{_DAY}(?:(?:{_CLOCK}){_fraction(slot.fraction or 0)})?"

    def fits(text: Sql, shape: str = shape) -> Sql:
        is_real = not_null(try_cast(text, "DATE" if is_day else "TIMESTAMP"))
        return all_of([matches(text, shape), is_real, at_most("0001", text)])

    reading = rule.sides[0]
    value = _if(rule.value(0, cell), fits)
    if reading.type.is_text and reading.date.forms == ("iso",) and rule.zone in (None, "UTC"):
        # Only what is canonical already, since SQLite keeps the text.
        plain = _DAY if is_day else f"{_DAY}(?:{_CLOCK})"
        value = case((fits(cell, plain), cell), otherwise=value)
    if is_day:
        return value
    return let(
        value,
        lambda text: case(
            (equal(call("length", text), 10), call("concat", text, " 00:00:00")), otherwise=text
        ),
    )
