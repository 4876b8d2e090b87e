"""Whether two numbers lie within a tolerance, exactly."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal

from tieout.spec.amounts import EXACT, Tolerance
from tieout.sql import (
    Sql,
    at_most,
    call,
    case,
    cast,
    coalesce,
    less,
    let,
    minus,
    negate,
    plus,
    times,
    try_cast,
)
from tieout.values.types import MAX_DIGITS, ColumnType

# Far more than the error of the few floating-point steps below, even from 32-bit floats.
_DOUBT = {False: 1e-14, True: 1e-6}


def within(
    tolerance: Tolerance, exact: tuple[Sql, Sql], rough: tuple[Sql, Sql], *, from_float32: bool
) -> Sql:
    """`exact` are canonical numbers, and `rough` the same two as doubles.

    Doubles settle the pairs that lie clearly inside or outside. Those near the bound are settled
    in decimal, and count as outside if that takes more than 38 digits.
    """

    def judged(left: Sql, right: Sql) -> Sql:
        larger = call("greatest", call("abs", left), call("abs", right))
        size = float(tolerance.size)
        bound = times(larger, size) if tolerance.measure == "relative" else size
        beyond = minus(call("abs", minus(left, right)), bound)
        doubt = times(plus(larger, bound), _DOUBT[from_float32])
        return case(
            (negate(call("is_finite", beyond)), False),
            (less(doubt, call("abs", beyond)), less(beyond, 0)),
            otherwise=let(exact[0], lambda a: let(exact[1], lambda b: _exactly(tolerance, a, b))),
        )

    return coalesce(let(rough[0], lambda a: let(rough[1], lambda b: judged(a, b))), False)


def within_as_stored(tolerance: Tolerance, values: Sequence[Sql], stored: ColumnType) -> Sql | None:
    """The same with no text between, for types that subtract exactly. None for any other."""
    size, places = tolerance.size, stored.scale
    room = MAX_DIGITS - 1 - places  # A difference takes a digit more than its terms.
    if stored.stored_as == "TIMESTAMP":
        values = [call("microseconds", each) for each in values]  # NULL for an infinite time.
        size = size.scaleb(-3, EXACT)
    elif stored.whole_digits is None or stored.whole_digits > room:
        return None
    if tolerance.measure == "relative" or size.adjusted() >= room:
        return None
    bound = size.quantize(Decimal(1).scaleb(-places), ROUND_FLOOR, EXACT)
    left, right = (cast(each, f"DECIMAL({room + places},{places})") for each in values)
    return coalesce(at_most(call("abs", minus(left, right)), bound), False)


def allows(tolerance: Tolerance, left: Decimal, right: Decimal) -> bool:
    """The same rule in Python. It only proposes pairs of rows, which `within` then judges."""
    bound = tolerance.size
    if tolerance.measure == "relative":
        bound = EXACT.multiply(bound, max(left.copy_abs(), right.copy_abs()))
    return EXACT.subtract(left, right).copy_abs() <= bound


def decimal_places(number: Sql) -> Sql:
    return call("length", call("split_part", number, ".", 2))


def scaled(number: Sql | str, places: Sql | int) -> Sql:
    """A canonical number times ten to the `places`, which must not be fewer than its own."""
    fraction = call("rpad", call("split_part", number, ".", 2), places, "0")
    return try_cast(call("concat", call("split_part", number, ".", 1), fraction), "DECIMAL(38,0)")


def _exactly(tolerance: Tolerance, left: Sql, right: Sql) -> Sql:
    size = format(tolerance.size.normalize(EXACT), "f")
    own_places = len(size.partition(".")[2])
    relative = tolerance.measure == "relative"

    def compared(places: Sql) -> Sql:
        a, b = scaled(left, places), scaled(right, places)
        distance = call("abs", call("try_subtract", a, b))
        if not relative:
            return at_most(distance, scaled(size, places))
        larger = call("greatest", call("abs", a), call("abs", b))
        return at_most(
            call("try_multiply", distance, scaled("1", own_places)),
            call("try_multiply", larger, scaled(size, own_places)),
        )

    needed = call(
        "greatest", decimal_places(left), decimal_places(right), 0 if relative else own_places
    )
    return let(needed, compared)
