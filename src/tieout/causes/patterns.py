"""Which patterns are tried on a column, and those that suit any kind."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from tieout.causes.findings import Claim, quoted
from tieout.causes.number_patterns import factor, offset, roundings
from tieout.causes.pattern import (
    NEAR_MISS,
    Pattern,
    Proof,
    cell_texts,
    claim_about,
    either_way,
)
from tieout.causes.text_patterns import (
    case_and_spaces,
    leading_zeros,
    misdecoded,
    misfit,
    truncated,
)
from tieout.checks.rows.judge import is_different
from tieout.checks.rows.plan import SIDES, Pair
from tieout.spec.amounts import NANOSECONDS
from tieout.sql import (
    Sql,
    all_of,
    any_of,
    as_text,
    call,
    case,
    equal,
    is_null,
    let,
    same,
)
from tieout.values.rules import SOURCE, TARGET
from tieout.values.types import Kind

_MOST_ROUNDED_PLACES = 8
_TIME_UNITS = {"d": "day", "m": "minute", "s": "second", "ms": "millisecond", "us": "microsecond"}


def patterns(pair: Pair, others: Sequence[Pair], places: int) -> Iterator[Pattern]:
    """In the order in which they win a tie. `others` are the other columns that differ."""
    kind = pair.rule.kind
    yield _null(pair)
    if kind is not Kind.BOOLEAN:  # Two truths that both flip always look swapped or unchanged.
        yield from (_swapped(pair, partner) for partner in others if partner.rule.kind is kind)
    if kind is Kind.TEXT:
        yield from (case_and_spaces(pair), misdecoded(pair))
    if kind in (Kind.TEXT, Kind.NUMBER):
        yield leading_zeros(pair)
    if kind is Kind.TEXT:
        yield truncated(pair)
    elif any(side.type.is_text for side in pair.rule.sides):
        yield misfit(pair)
    if kind is Kind.DATE:
        yield _day_and_month(pair)
    if kind in (Kind.TEXT, Kind.NUMBER, Kind.BOOLEAN):
        yield _recoded(pair)
    if kind is Kind.NUMBER:
        for kept in range(min(places, _MOST_ROUNDED_PLACES + 1)):
            words = f"{kept} decimal place{'s' * (kept != 1)}" if kept else "whole numbers"
            yield from roundings(pair, Decimal(1).scaleb(-kept), words)
        yield from (factor(pair, places), offset(pair))
    if kind in (Kind.DATE, Kind.TIME):
        for unit, word in _TIME_UNITS.items():
            yield from roundings(pair, Decimal(NANOSECONDS[unit]), f"the {word}")
        yield offset(pair)


def _null(pair: Pair) -> Pattern:
    def claim(side: str) -> Claim:
        return claim_about(
            pair, "became_null" if side == "target" else "was_null", f"is NULL in the {side} only"
        )

    return Pattern(
        case(*either_way(cell_texts(pair), lambda _, cell: is_null(cell))), Proof.ITSELF, claim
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


def _day_and_month(pair: Pair) -> Pattern:
    def signature(source: Sql, target: Sql) -> Sql:
        swapped = call("replace_first", source, "^([0-9]+)-([0-9]+)-([0-9]+)", r"\1-\3-\2")
        same_month = equal(call("left", swapped, 8), call("left", target, 8))
        return case((equal(swapped, target), "swapped"), (same_month, NEAR_MISS))

    source, target = (pair.rule.value(side, pair.judged(side)) for side in SIDES)
    claim = claim_about(pair, "day_month_swap", "has its day and month swapped")
    found = let(source, lambda a: let(target, lambda b: signature(a, b)))
    return Pattern(found, Proof.OUTNUMBERS_NEAR_MISSES, lambda _: claim, lambda _: True)


def _recoded(pair: Pair) -> Pattern:
    source, target = cell_texts(pair)

    def claim(signature: str) -> Claim:
        old, new = recoding(signature)
        return claim_about(pair, "recoded", f"{quoted(old)} is always {quoted(new)} in the target")

    signature = call("concat", as_text(call("length", source)), " ", source, target)
    return Pattern(signature, Proof.NO_EXCEPTION, claim)


def recoding(signature: str) -> tuple[str, str]:
    length, _, both = signature.partition(" ")
    return both[: int(length)], both[int(length) :]
