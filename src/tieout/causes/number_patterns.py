"""Ways in which numbers and times change."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial

from tieout.causes.findings import Claim, Remedy, flag
from tieout.causes.pattern import (
    NEAR_MISS,
    Pattern,
    Proof,
    claim_about,
    either_way,
    exact_cell,
)
from tieout.checks.rows.plan import SIDES, Pair
from tieout.spec.amounts import EXACT, NANOSECONDS, tolerance
from tieout.sql import (
    Sql,
    all_of,
    as_text,
    at_most,
    call,
    case,
    column,
    differs,
    equal,
    less,
    let,
    modulo,
    try_cast,
)
from tieout.values.types import Kind


def _tolerating(pair: Pair, size: Decimal) -> Remedy:
    spelt = _number(size) if pair.rule.kind is Kind.NUMBER else _span(size)
    return Remedy(
        flag("--tolerance", pair.name, spelt),
        ((pair.number, partial(replace, tolerance=tolerance(spelt))),),
    )


def roundings(pair: Pair, unit: Decimal, words: str) -> Iterator[Pattern]:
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
            return claim_about(
                pair, "rounding", f"is {verb} to {words} in the {side}", _tolerating(pair, bound)
            )

        close = all_of([less(0, distance), less(distance, unit)])
        signature = case((close, case(*either_way(cells, changed), otherwise=NEAR_MISS)))
        yield Pattern(signature, Proof.OUTNUMBERS_NEAR_MISSES, claim)


def factor(pair: Pair, places: int) -> Pattern:
    source, target = (exact_cell(pair, side) for side in SIDES)
    ratio = call("try_divide", try_cast(target, "DOUBLE"), try_cast(source, "DOUBLE"))

    def signature(factor: Sql) -> Sql:
        holds = equal(
            call("try_multiply", source, factor), try_cast(target, f"DECIMAL(38,{places + 9})")
        )
        return case((all_of([holds, differs(factor, 0), differs(factor, 1)]), as_text(factor)))

    def claim(signature: str) -> Claim:
        if (factor := Decimal(signature)) == -1:
            return claim_about(pair, "sign_flip", "has the opposite sign in the target")
        divisor = 1 / factor
        how = (
            f"divided by {_number(divisor)}"
            if divisor == divisor.to_integral_value()
            else f"multiplied by {_number(factor)}"
        )
        return claim_about(pair, "factor", f"is {how} in the target")

    def is_striking(signature: str) -> bool:
        return Decimal(signature).normalize().as_tuple().digits == (1,)

    return Pattern(
        let(try_cast(ratio, "DECIMAL(18,9)"), signature), Proof.STANDS_OUT, claim, is_striking
    )


def offset(pair: Pair) -> Pattern:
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
            return claim_about(
                pair, "timezone", f"{words}, as in another time zone", _tolerating(pair, size)
            )
        return claim_about(pair, "offset", words, _tolerating(pair, size))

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
