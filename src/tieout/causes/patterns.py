"""The ways in which a cell is known to change, each as a signature that SQL can work out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum, auto
from functools import partial

from tieout.causes.findings import Claim, Remedy, flag, quoted
from tieout.checks.rows.judge import is_different
from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Pair
from tieout.spec.amounts import EXACT, NANOSECONDS, tolerance
from tieout.sql import (
    Sql,
    all_of,
    any_of,
    as_text,
    at_most,
    call,
    case,
    column,
    differs,
    equal,
    is_null,
    lambda_of,
    less,
    let,
    matches,
    modulo,
    negate,
    same,
    try_cast,
)
from tieout.values.rules import SOURCE, TARGET, Rule
from tieout.values.types import Kind

NEAR_MISS = "near"
"""The signature of a cell that comes close. Noise makes more of these than it makes hits."""
_MOST_ROUNDED_PLACES = 8
_TIME_UNITS = {"d": "day", "m": "minute", "s": "second", "ms": "millisecond", "us": "microsecond"}
_WINDOWS_1252 = {bytes([code]).decode("cp1252", "ignore"): chr(code) for code in range(0x80, 0xA0)}


class Proof(Enum):
    """What it takes to believe a signature, given that noise can produce it by chance."""

    ITSELF = auto()
    OUTNUMBERS_NEAR_MISSES = auto()
    STANDS_OUT = auto()
    """Among the other signatures of its pattern."""
    NO_EXCEPTION = auto()
    """No other paired row has the same source value."""


@dataclass(frozen=True)
class Pattern:
    signature: Sql
    """Text that says how the cell changed, or NULL where the pattern does not hold."""
    proof: Proof
    claim: Callable[[str], Claim]
    is_striking: Callable[[str], bool] = lambda _: False
    """Whether one cell among a few is enough, as a factor of 100 is."""


def exact_cell(pair: Pair, side: int) -> Sql:
    """A column that holds the cell as a decimal, which the search adds to the judged rows."""
    return column(f"{'ab'[side]}{pair.number}")


def patterns(pair: Pair, others: Sequence[Pair], places: int) -> Iterator[Pattern]:
    """In the order in which they win a tie. `others` are the other columns that differ."""
    kind = pair.rule.kind
    yield _null(pair)
    if kind is not Kind.BOOLEAN:  # Two truths that both flip always look swapped or unchanged.
        yield from (_swapped(pair, partner) for partner in others if partner.rule.kind is kind)
    if kind is Kind.TEXT:
        yield from (_case_and_spaces(pair), _misdecoded(pair))
    if kind in (Kind.TEXT, Kind.NUMBER):
        yield _leading_zeros(pair)
    if kind is Kind.TEXT:
        yield _truncated(pair)
    elif any(side.type.is_text for side in pair.rule.sides):
        yield _misfit(pair)
    if kind is Kind.DATE:
        yield _day_and_month(pair)
    if kind in (Kind.TEXT, Kind.NUMBER, Kind.BOOLEAN):
        yield _recoded(pair)
    if kind is Kind.NUMBER:
        for kept in range(min(places, _MOST_ROUNDED_PLACES + 1)):
            words = f"{kept} decimal place{'s' * (kept != 1)}" if kept else "whole numbers"
            yield from _roundings(pair, Decimal(1).scaleb(-kept), words)
        yield from (_factor(pair, places), _offset(pair))
    if kind in (Kind.DATE, Kind.TIME):
        for unit, word in _TIME_UNITS.items():
            yield from _roundings(pair, Decimal(NANOSECONDS[unit]), f"the {word}")
        yield _offset(pair)


def _texts(pair: Pair) -> list[Sql]:
    cells = (pair.judged(side) for side in SIDES)
    return [
        cell if side.type.is_text else as_text(cell)
        for cell, side in zip(cells, pair.rule.sides, strict=True)
    ]


def _either_way(cells: Sequence[Sql], changed: Callable[[Sql, Sql], Sql]) -> list[tuple[Sql, str]]:
    """Branches that name the side whose cell is the changed one."""
    return [(changed(cells[1 - side], cells[side]), SIDE_NAMES[side]) for side in (TARGET, SOURCE)]


def _claim(pair: Pair, name: str, sentence: str, remedy: Remedy | None = None) -> Claim:
    return Claim(name, f"{pair.name} {sentence}", (pair.name,), remedy)


def _null(pair: Pair) -> Pattern:
    def claim(side: str) -> Claim:
        return _claim(
            pair, "became_null" if side == "target" else "was_null", f"is NULL in the {side} only"
        )

    return Pattern(
        case(*_either_way(_texts(pair), lambda _, cell: is_null(cell))), Proof.ITSELF, claim
    )


def _swapped(pair: Pair, partner: Pair) -> Pattern:
    crossed = [
        same(
            one.rule.canonical_text(SOURCE, one.judged(SOURCE)),
            other.rule.canonical_text(TARGET, other.judged(TARGET)),
        )
        for one, other in ((pair, partner), (partner, pair))
    ]
    signature = case(
        (is_different(partner), case((all_of(crossed), "swapped"), (any_of(crossed), NEAR_MISS)))
    )
    names = tuple(each.name for each in sorted((pair, partner), key=lambda each: each.number))
    claim = Claim("columns_swapped", f"{names[0]} and {names[1]} have changed places", names)
    return Pattern(signature, Proof.OUTNUMBERS_NEAR_MISSES, lambda _: claim, lambda _: True)


def _case_and_spaces(pair: Pair) -> Pattern:
    def loosened(**settings: bool) -> Sql:
        rule = replace(pair.rule, **settings)  # type: ignore[arg-type]
        return same(*(rule.canonical(side, pair.judged(side)) for side in SIDES))

    def remedy(setting: str, **settings: bool) -> Remedy:
        return Remedy(setting, ((None, partial(replace, **settings)),))

    squeezed = [call("replace_all", text, "[ \t\r\n\u00a0\u202f]+", "") for text in _texts(pair)]
    signature = case(
        (loosened(ignore_case=True), "case"),
        (loosened(trim=True), "around"),
        (equal(*squeezed), "inside"),
        (equal(*(call("composed", text) for text in _texts(pair))), "accents"),
        (loosened(trim=True, ignore_case=True), "both"),
    )
    claims = {
        "case": ("case", "differs only in case", remedy("--ignore-case", ignore_case=True)),
        "around": ("spaces", "differs only in the blanks around it", remedy("--trim", trim=True)),
        "accents": ("accents", "has the same accents, stored as other characters", None),
        "inside": ("spaces", "differs only in the blanks inside it", None),
        "both": (
            "case+spaces",
            "differs only in case and in the blanks around it",
            remedy("--trim --ignore-case", trim=True, ignore_case=True),
        ),
    }
    return Pattern(signature, Proof.ITSELF, lambda how: _claim(pair, *claims[how]))


def _misdecoded(pair: Pair) -> Pattern:
    def garbled(whole: Sql, broken: Sql) -> Sql:
        odd = {character: code for character, code in _WINDOWS_1252.items() if character}
        latin = call("translate", broken, "".join(odd), "".join(odd.values()))
        codes = call(
            "transform",
            call("regexp_extract_all", latin, "(?s).", 0),
            lambda_of(lambda c: call("lpad", call("hex", call("ascii", c)), 2, "0")),
        )
        as_bytes = all_of(
            [
                matches(latin, r"[\x00-\xff]*"),
                equal(call("join_list", codes, ""), call("hex", call("utf8_bytes", whole))),
            ]
        )
        lost = equal(
            *(
                call("replace_all", text, marks, "?")
                for text, marks in ((whole, r"(?:[^\x00-\x7f]|\?)+"), (broken, "[?\ufffd]+"))
            )
        )
        return case(
            (less(call("length", whole), call("byte_length", whole)), any_of([lost, as_bytes])),
            otherwise=False,
        )

    def claim(side: str) -> Claim:
        return _claim(
            pair, "misdecoded", f"was read in the wrong encoding on its way to the {side}"
        )

    return Pattern(case(*_either_way(_texts(pair), garbled)), Proof.ITSELF, claim)


def _leading_zeros(pair: Pair) -> Pattern:
    def lost(padded: Sql, bare: Sql) -> Sql:
        unpadded = equal(
            *(call("replace_first", text, "^0+([0-9])", r"\1") for text in (padded, bare))
        )
        return case(
            (
                call("startswith", padded, "0"),
                all_of(
                    [
                        unpadded,
                        less(call("length", bare), call("length", padded)),
                        matches(padded, "[0-9.,]+"),
                    ]
                ),
            ),
            otherwise=False,
        )

    remedy = Remedy(flag("--as", pair.name, "number"), ((pair.number, Rule.as_number),))

    def claim(side: str) -> Claim:
        return _claim(pair, "leading_zeros", f"has lost its leading zeros in the {side}", remedy)

    return Pattern(case(*_either_way(_texts(pair), lost)), Proof.ITSELF, claim)


def _misfit(pair: Pair) -> Pattern:
    def is_unread(side: int) -> Sql:
        # A code with leading zeros has a pattern of its own.
        is_code = matches(_texts(pair)[side], "0[0-9.,]+")
        return all_of([is_null(pair.rule.value(side, pair.judged(side))), negate(is_code)])

    def claim(side: str) -> Claim:
        return _claim(
            pair, "misfit", f"is no {pair.rule.kind} in the {side}, so it is compared as text"
        )

    signature = case(
        *(
            (is_unread(side), SIDE_NAMES[side])
            for side in (TARGET, SOURCE)
            if pair.rule.sides[side].type.is_text
        )
    )
    return Pattern(signature, Proof.ITSELF, claim)


def _truncated(pair: Pair) -> Pattern:
    texts = _texts(pair)
    branches = _either_way(texts, lambda whole, cut: call("startswith", whole, cut))
    length = as_text(call("least", *(call("length", text) for text in texts)))

    def claim(signature: str) -> Claim:
        side, length = signature.split()
        if length == "0":
            return _claim(pair, "truncation", f"is empty in the {side} only")
        return _claim(
            pair,
            "truncation",
            f"is cut off after {length} character{'s' * (length != '1')} in the {side}",
        )

    return Pattern(call("concat", case(*branches), " ", length), Proof.STANDS_OUT, claim)


def _day_and_month(pair: Pair) -> Pattern:
    def signature(source: Sql, target: Sql) -> Sql:
        swapped = call("replace_first", source, "^([0-9]+)-([0-9]+)-([0-9]+)", r"\1-\3-\2")
        same_month = equal(call("left", swapped, 8), call("left", target, 8))
        return case((equal(swapped, target), "swapped"), (same_month, NEAR_MISS))

    source, target = (pair.rule.value(side, pair.judged(side)) for side in SIDES)
    claim = _claim(pair, "day_month_swap", "has its day and month swapped")
    found = let(source, lambda a: let(target, lambda b: signature(a, b)))
    return Pattern(found, Proof.OUTNUMBERS_NEAR_MISSES, lambda _: claim, lambda _: True)


def _recoded(pair: Pair) -> Pattern:
    source, target = _texts(pair)

    def claim(signature: str) -> Claim:
        old, new = recoding(signature)
        return _claim(pair, "recoded", f"{quoted(old)} is always {quoted(new)} in the target")

    signature = call("concat", as_text(call("length", source)), " ", source, target)
    return Pattern(signature, Proof.NO_EXCEPTION, claim)


def recoding(signature: str) -> tuple[str, str]:
    length, _, both = signature.partition(" ")
    return both[: int(length)], both[int(length) :]


def _tolerating(pair: Pair, size: Decimal) -> Remedy:
    spelt = _number(size) if pair.rule.kind is Kind.NUMBER else _span(size)
    return Remedy(
        flag("--tolerance", pair.name, spelt),
        ((pair.number, partial(replace, tolerance=tolerance(spelt))),),
    )


def _roundings(pair: Pair, unit: Decimal, words: str) -> Iterator[Pattern]:
    cells = [exact_cell(pair, side) for side in SIDES]
    distance = call("abs", column(f"gap{pair.number}"))

    def to_nearest(_: Sql, rounded: Sql) -> Sql:
        return all_of([equal(modulo(rounded, unit), 0), at_most(distance, unit / 2)])

    def cut(whole: Sql, rounded: Sql) -> Sql:
        sizes = [
            call("abs", each) if pair.rule.kind is Kind.NUMBER else each
            for each in (rounded, whole)
        ]
        return all_of([equal(modulo(rounded, unit), 0), less(*sizes)])

    for changed, verb, bound in ((to_nearest, "rounded", unit / 2), (cut, "cut", unit)):

        def claim(side: str, verb: str = verb, bound: Decimal = bound) -> Claim:
            return _claim(
                pair, "rounding", f"is {verb} to {words} in the {side}", _tolerating(pair, bound)
            )

        close = all_of([less(0, distance), less(distance, unit)])
        signature = case((close, case(*_either_way(cells, changed), otherwise=NEAR_MISS)))
        yield Pattern(signature, Proof.OUTNUMBERS_NEAR_MISSES, claim)


def _factor(pair: Pair, places: int) -> Pattern:
    source, target = (exact_cell(pair, side) for side in SIDES)
    ratio = call("try_divide", try_cast(target, "DOUBLE"), try_cast(source, "DOUBLE"))

    def signature(factor: Sql) -> Sql:
        holds = equal(
            call("try_multiply", source, factor), try_cast(target, f"DECIMAL(38,{places + 9})")
        )
        return case((all_of([holds, differs(factor, 0), differs(factor, 1)]), as_text(factor)))

    def claim(signature: str) -> Claim:
        if (factor := Decimal(signature)) == -1:
            return _claim(pair, "sign_flip", "has the opposite sign in the target")
        divisor = 1 / factor
        how = (
            f"divided by {_number(divisor)}"
            if divisor == divisor.to_integral_value()
            else f"multiplied by {_number(factor)}"
        )
        return _claim(pair, "factor", f"is {how} in the target")

    def is_striking(signature: str) -> bool:
        return Decimal(signature).normalize().as_tuple().digits == (1,)

    return Pattern(
        let(try_cast(ratio, "DECIMAL(18,9)"), signature), Proof.STANDS_OUT, claim, is_striking
    )


def _offset(pair: Pair) -> Pattern:
    def is_zone(signature: str) -> bool:
        hours = abs(Decimal(signature)) / NANOSECONDS["h"]
        return (
            pair.rule.kind is not Kind.NUMBER
            and hours <= 14
            and (hours % 1 == 0 or (hours > 3 and hours % Decimal("0.25") == 0))
        )

    def claim(signature: str) -> Claim:
        offset = Decimal(signature)
        size = offset.copy_abs()
        if pair.rule.kind is Kind.NUMBER:
            words = f"is {_number(size)} {'higher' if offset > 0 else 'lower'} in the target"
        else:
            words = f"is {_span(size)} {'later' if offset > 0 else 'earlier'} in the target"
        if is_zone(signature):
            return _claim(
                pair, "timezone", f"{words}, as in another time zone", _tolerating(pair, size)
            )
        return _claim(pair, "offset", words, _tolerating(pair, size))

    gap = column(f"gap{pair.number}")
    return Pattern(case((differs(gap, 0), as_text(gap))), Proof.STANDS_OUT, claim, is_zone)


def _number(value: Decimal) -> str:
    return format(value.normalize(EXACT), "f")


def _span(nanoseconds: Decimal) -> str:
    unit = next(
        each
        for each in ("d", "h", "min", "s", "ms", "us", "ns")
        if nanoseconds % NANOSECONDS[each] == 0
    )
    return f"{_number(nanoseconds / NANOSECONDS[unit])}{unit}"
