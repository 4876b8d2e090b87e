"""The totals of the amount column, between which the causes must lead."""

from dataclasses import dataclass
from decimal import Decimal

from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Pair, Plan
from tieout.engines.base import Engine
from tieout.errors import TieoutError
from tieout.spec.amounts import EXACT
from tieout.sql import (
    Sql,
    all_of,
    as_text,
    call,
    case,
    coalesce,
    column,
    is_null,
    minus,
    not_null,
    select,
)
from tieout.values.rules import SOURCE, TARGET
from tieout.values.tolerance import decimal_places
from tieout.values.types import Kind

_PLACES = 18
"""For text and floats. It leaves 20 digits before the point."""


@dataclass(frozen=True)
class Totals:
    pair: Pair
    sums: tuple[Decimal, ...]
    places: int
    """As many as the amounts have."""
    mixes_currencies: bool

    def difference(self) -> Sql:
        """What a judged row adds to the target's total, less what it adds to the source's."""
        source, target = (
            coalesce(exact_amount(self.pair, side, self.pair.judged(side)), 0) for side in SIDES
        )
        return minus(target, source)

    def spelt(self, amount: Decimal | None) -> str:
        return format(
            EXACT.plus(
                (amount or Decimal(0)).quantize(Decimal(1).scaleb(-self.places), context=EXACT)
            ),
            "f",
        )

    def audit(self, accounted: Decimal) -> None:
        if EXACT.add(self.sums[SOURCE], accounted) != self.sums[TARGET]:
            raise TieoutError(
                f"The causes do not lead from one total of '{self.pair.name}' to the other. "
                "If the data did not change while it was read, report this as a fault."
            )


def totals(engine: Engine, plan: Plan, elsewhere: Decimal) -> Totals | None:
    """`elsewhere` is the total of the matched rows that were not fetched."""
    if plan.layout.amount is None or (pair := plan.pairs[plan.layout.amount]).masked:
        return None
    if pair.rule.kind is not Kind.NUMBER:
        raise TieoutError(
            f"--amount needs numbers, but '{pair.name}' holds {pair.rule.kind}. If it is numbers, "
            f"use --as {pair.name}=number."
        )
    if len(signs := pair.rule.currencies) > 1:
        raise TieoutError(
            f"'{pair.name}' holds several currencies, which cannot be summed. Leave out --amount, "
            "or compare each apart.",
            excerpt=" and ".join(sorted(signs)),
        )
    sums, places = [], [-int(elsewhere.normalize(EXACT).as_tuple().exponent), 0]
    currencies: set[str | None] = set()
    currency = None if plan.layout.currency is None else plan.pairs[plan.layout.currency].cell()
    for side in SIDES:
        amount, cell = column("amount"), pair.cell()
        reading = pair.rule.sides[side].type
        own_places = (
            reading.scale
            if reading.whole_digits is not None
            else decimal_places(pair.rule.value(side, cell))
        )
        unfit = case((all_of([is_null(amount), not_null(column("cell"))]), column("cell")))
        rows = select(
            {
                "amount": exact_amount(pair, side, cell),
                "cell": pair.rule.text(side, cell),
                "places": own_places,
                "currency": as_text(currency),
            },
            plan.rows(side),
        )
        ends = [call(each, column("currency")) for each in ("min", "max")]
        [(total, most, example, *seen)] = engine.rows(
            select(
                [call("sum", amount), call("max", column("places")), call("min", unfit), *ends],
                rows,
            )
        )
        if example is not None:
            raise TieoutError(
                f"'{pair.name}' in the {SIDE_NAMES[side]} has a cell that cannot be summed. "
                "Mend it, name it with --null, or leave out --amount.",
                excerpt=example,
            )
        sums.append(EXACT.add(total or 0, elsewhere))
        places.append(most or 0)
        currencies.update(seen)
    most_places = min(max(places), _PLACES)
    return Totals(
        pair, tuple(sums), 2 if most_places == 1 else most_places, len(currencies - {None}) > 1
    )


def exact_amount(pair: Pair, side: int, cell: Sql) -> Sql:
    types = [each.type for each in pair.rule.sides]
    is_declared = all(each.whole_digits is not None for each in types)
    return pair.rule.exact(
        side, cell, max(each.scale for each in types) if is_declared else _PLACES
    )
