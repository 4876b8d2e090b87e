"""Aggregates that lose nothing, and how two of them compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from sqlglot import exp

from tieout.checks.expressions import Scope
from tieout.checks.tables import Output
from tieout.engines.base import unfit
from tieout.errors import TieoutError
from tieout.result import Field
from tieout.spec.amounts import Tolerance
from tieout.spec.checks import CheckSpec
from tieout.sql import (
    Sql,
    all_of,
    any_of,
    as_text,
    at_most,
    call,
    case,
    cast,
    coalesce,
    column,
    equal,
    is_null,
    less,
    let,
    literal,
    minus,
    not_null,
    only,
    times,
    try_cast,
    written,
)
from tieout.values import numbers
from tieout.values.decide import Wishes, decide
from tieout.values.profile import Profile
from tieout.values.rules import Rule, Verdict
from tieout.values.spelling import Side
from tieout.values.types import ColumnType, Kind

FLOAT_PLACES = 22
"""Floats are summed as decimals with this many places, which leaves 16 digits before the point."""
IS_MEAN = "is_mean"
"""Marks a division of a sum by a count, which is to be kept as a fraction."""
_FLOAT_DECIMAL = f"DECIMAL(38,{FLOAT_PLACES})"
_OTHER_NAMES = {
    "mean": exp.Avg,
    "fsum": exp.Sum,
    "kahan_sum": exp.Sum,
    "sumkahan": exp.Sum,
    "favg": exp.Avg,
}


@dataclass(frozen=True)
class Measure:
    """An aggregate of one dataset. A mean or a median is kept as a fraction, so it stays exact."""

    name: str
    """Of its column in the aggregated rows."""
    value: Sql
    type: ColumnType
    divisor: Sql | None
    masked: bool
    currencies: frozenset[str]

    def aggregates(self) -> dict[str, Sql]:
        return {self.name: self.value} | (
            {} if self.divisor is None else {f"{self.name}_by": self.divisor}
        )

    @property
    def stored(self) -> Sql:
        return column(self.name)

    @property
    def stored_divisor(self) -> Sql:
        return literal(1) if self.divisor is None else column(f"{self.name}_by")

    @property
    def shown(self) -> Sql:
        return (
            self.stored
            if self.divisor is None
            else call("try_divide", cast(self.stored, "DOUBLE"), self.stored_divisor)
        )

    def output(self, title: str, differs: Sql | None = None, shown: Sql | None = None) -> Output:
        return number_output(title, shown or self.shown, self.type, self.masked, differs)


def number_output(
    title: str, shown: Sql, kind_of: ColumnType, masked: bool, differs: Sql | None = None
) -> Output:
    if kind_of.stored_as == _FLOAT_DECIMAL:  # Its 22 places are mostly zeros.
        shown = let(as_text(shown), lambda text: numbers.from_text(text, numbers.MACHINE))
    kind = kind_of.kind if kind_of.kind in (Kind.NUMBER, Kind.DATE) else Kind.TEXT
    output = Output(Field(title, str(kind)), shown, lambda: as_text(shown), differs)
    return output.masked() if masked else output


def measure(scope: Scope, tree: Sql, name: str, setting: str) -> Measure:
    tree = tree.transform(_under_usual_name)
    positions = scope.positions(tree, setting)
    bound = scope.bind(tree, setting)
    found = scope.type_of(bound, setting)
    if not scope.is_aggregate(bound):
        raise TieoutError(f"{setting} must be an aggregate, like sum(amount) or count(*).")
    summing = list(bound.find_all(exp.Sum, exp.Avg, exp.Median))
    for each in summing:
        holder = each.this if isinstance(each.this, exp.Distinct) else each
        [argument] = holder.expressions or [holder.this]
        if (summed := scope.type_of(argument, setting)).is_float:
            argument.replace(_as_decimal(argument.copy(), summed, setting))
        elif summed.whole_digits is not None and not isinstance(each, exp.Median):
            argument.replace(call("for_summing", argument.copy(), summed.scale))
    value, divisor = _as_fraction(scope, bound, setting)
    found = scope.type_of(value, setting) if summing else found
    spelt = [
        scope.cells.rule(at)
        for at in positions
        if scope.cells.is_spelt(at) and not isinstance(tree, exp.Count)
    ]
    return Measure(
        name,
        value if found.parts else cast(value, found.stored_as),
        found,
        divisor,
        any(map(scope.is_masked, positions)),
        frozenset(sign for rule in spelt for sign in rule.currencies),
    )


def _under_usual_name(node: Sql) -> Sql:
    usual = _OTHER_NAMES.get(node.name.lower()) if isinstance(node, exp.Anonymous) else None
    return usual(this=node.expressions[0]) if usual and len(node.expressions) == 1 else node


def _as_decimal(value: Sql, column_type: ColumnType, setting: str) -> Sql:
    """Each float as its shortest spelling, so that the order of rows cannot change a sum."""

    def converted(number: Sql) -> Sql:
        text = call("float_text", number) if column_type.stored_as == "FLOAT" else as_text(number)
        stop = unfit(
            f"{setting} meets a number that cannot be summed exactly. Leave its row out with "
            "where.",
            text,
        )
        # What would round to nothing at all must not pass as zero.
        spelt = coalesce(
            case(
                (
                    any_of([equal(number, 0), less(1e-20, call("abs", number))]),
                    try_cast(text, _FLOAT_DECIMAL),
                )
            ),
            stop,
        )
        if column_type.stored_as == "FLOAT":
            return case((not_null(number), spelt))
        millionths = call("round", times(number, 1e6))
        is_short = all_of(
            [less(call("abs", number), 1e9), equal(call("try_divide", millionths, 1e6), number)]
        )
        short = cast(
            times(cast(cast(millionths, "BIGINT"), "DECIMAL(19,0)"), Decimal("0.000001")),
            _FLOAT_DECIMAL,
        )
        return case((is_short, short), (not_null(number), spelt))

    return let(value, converted)


def _as_fraction(scope: Scope, bound: Sql, setting: str) -> tuple[Sql, Sql | None]:
    top = bound.unnest()
    if top.meta_get(IS_MEAN):
        return written(top.this.copy()), written(top.expression.copy())
    aggregate, condition = (
        (top.this, written(top.expression.this.copy()))
        if isinstance(top, exp.Filter)
        else (top, None)
    )

    def of(function: str, *arguments: Sql | Decimal) -> Sql:
        return (
            call(function, *arguments)
            if condition is None
            else only(call(function, *arguments), condition)
        )

    if not isinstance(aggregate, (exp.Avg, exp.Median)):
        return bound, None
    argument = aggregate.this
    if isinstance(argument, exp.Distinct):
        is_fraction = isinstance(aggregate, exp.Avg)
    else:
        argument = written(argument.copy())
        is_fraction = scope.type_of(argument, setting).whole_digits is not None
    if not is_fraction:
        return bound, None
    if isinstance(aggregate, exp.Avg):
        return of("sum", argument), of("count", argument)
    # The two middle values. An engine's own median rounds their mean to the column's scale.
    wide = cast(argument, f"DECIMAL(38,{scope.type_of(argument, setting).scale})")
    half = Decimal("0.5")
    wide = wide if condition is None else case((condition, wide))
    return minus(*(call("quantile_disc", each, half) for each in (wide, minus(0, wide)))), literal(
        2
    )


class Balance:
    """Two measures that should be equal, within a tolerance."""

    def __init__(
        self, title: str, sides: Sequence[Measure], tolerance: Tolerance | None, spec: CheckSpec
    ) -> None:
        self.sides, self._tolerance = sides, tolerance
        if len(signs := sides[0].currencies | sides[1].currencies) > 1:
            raise TieoutError(
                f"'{title}' is in two currencies, which cannot be compared. Convert one side with "
                "derive.",
                excerpt=" and ".join(sorted(signs)),
            )
        known = [
            Side(label, each.type, Profile(), Profile())
            for label, each in zip(("one side", "the other"), sides, strict=True)
        ]
        self.rule: Rule = decide(
            title, known, Wishes(None, tolerance, False, spec.trim, spec.ignore_case, spec.timezone)
        )[0]
        self._is_fraction = any(each.divisor is not None for each in sides)
        if self._is_fraction and any(
            each.type.kind is not Kind.NUMBER or each.type.is_text for each in sides
        ):
            raise TieoutError(
                f"'{title}' is a mean or a median on one side and no number on the other. Compare "
                "like with like."
            )
        self.masked = any(each.masked for each in sides)

    def agrees(self) -> Sql:
        """NULL agrees with NULL, and with nothing else."""
        left, right = self.sides
        if not self._is_fraction:
            return less(self.rule.verdict(left.stored, right.stored), Verdict.DIFFERENT.value)
        a, b = (self._decimal(side) for side in (0, 1))
        m, n = left.stored_divisor, right.stored_divisor
        # a/m against b/n, with no division. Equal divisors need no multiplying either.
        by_a, by_b, by_both = (
            case((equal(m, n), 1), otherwise=n),
            case((equal(m, n), 1), otherwise=m),
            case((equal(m, n), m), otherwise=times(m, n)),
        )
        scaled = (call("try_multiply", a, by_a), call("try_multiply", b, by_b))
        distance = call("abs", call("try_subtract", *scaled))
        bound: Sql = literal(0)
        if self._tolerance is not None and self._tolerance.measure == "relative":
            bound = call(
                "try_multiply",
                call("greatest", *(call("abs", each) for each in scaled)),
                self._tolerance.size,
            )
        elif self._tolerance is not None:
            bound = call("try_multiply", cast(by_both, "DECIMAL(30,0)"), self._tolerance.size)
        overflow = unfit(
            "A mean is too large to be compared exactly. Compare its sum and count instead.",
            literal(""),
        )
        exact = coalesce(at_most(call("try_subtract", distance, bound), 0), overflow)
        return case(
            (
                any_of([is_null(left.stored), is_null(right.stored)]),
                all_of([is_null(left.stored), is_null(right.stored)]),
            ),
            otherwise=exact,
        )

    def difference(
        self, title: str, differs: Sql | None = None, *, none_is_zero: bool = False
    ) -> Output:
        """The first less the second, where they are numbers."""
        left, right = self.sides
        wider = max((left.type, right.type), key=lambda each: each.scale)
        if self.rule.kind is not Kind.NUMBER:
            return Output(Field(title), cast(None, "VARCHAR"))
        if self._is_fraction or any(each.type.whole_digits is None for each in self.sides):
            terms = [try_cast(each.shown, "DOUBLE") for each in self.sides]
        else:
            terms = [self.rule.exact(side, self.sides[side].stored, wider.scale) for side in (0, 1)]
        value = call(
            "try_subtract", *(coalesce(each, 0) if none_is_zero else each for each in terms)
        )
        return number_output(title, value, wider, self.masked, differs)

    def _decimal(self, side: int) -> Sql:
        found = self.sides[side].type
        return self.rule.exact(
            side, self.sides[side].stored, FLOAT_PLACES if found.is_float else found.scale
        )
