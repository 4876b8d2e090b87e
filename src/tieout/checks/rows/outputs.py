"""The judged rows as users see them: a table for each outcome, and the commonest changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tieout.checks.rows.judge import (
    MATCHED,
    OUTCOME,
    OUTCOMES,
    Comparison,
    has_outcome,
    is_different,
)
from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Pair, Plan
from tieout.checks.tables import Output, SqlTable
from tieout.engines.base import Engine
from tieout.result import MASKED, Change, Field, Role, Table
from tieout.sql import (
    Sql,
    as_text,
    call,
    case,
    coalesce,
    column,
    count_rows,
    descending,
    literal,
    negate,
    select,
)
from tieout.values.rules import SOURCE, TARGET
from tieout.values.types import Kind

TITLES = {
    "mismatched": "Mismatched",
    "source_only": "Only in source",
    "target_only": "Only in target",
}
_COMMONEST_CHANGES = 3


@dataclass(frozen=True)
class Outputs:
    engine: Engine
    comparison: Comparison
    rows: Sql
    """The judged rows, with whatever `cause` needs."""
    cause: Sql

    def tables(self) -> dict[str, Table]:
        counts = self.comparison.counts
        columns: list[Callable[[], list[Output]]] = [
            self._both_sides,
            partial(self._one_side, SOURCE),
            partial(self._one_side, TARGET),
        ]
        tables: dict[str, Table] = {
            name: SqlTable(
                self.engine,
                title,
                counts[name],
                self.rows,
                outputs,
                partial(self._order, sides),
                has_outcome(OUTCOMES.index(name)),
            )
            for (name, title), outputs, sides in zip(
                TITLES.items(), columns, (SIDES, [SOURCE], [TARGET]), strict=True
            )
        }
        if (pending := self.comparison.pending) is not None:
            tables["pending"] = SqlTable(
                self.engine,
                "Pending",
                counts["pending"],
                pending,
                lambda: [_outcome(), *self._both_sides(either_key=True)[:-1]],
                partial(self._order, SIDES),
            )
        return tables

    def export(self) -> Table:
        def outputs() -> list[Output]:
            unpaired = [
                each for side in SIDES for each in self._unpaired(side, f"_{SIDE_NAMES[side]}")
            ]
            return [
                _outcome(),
                *self._both_sides(either_key=True),
                *unpaired,
            ]

        def order() -> list[Sql]:
            return [OUTCOME, *self._order(SIDES)]

        return SqlTable(
            self.engine,
            "Discrepancies",
            self.comparison.invalid,
            self.rows,
            outputs,
            order,
            negate(has_outcome(MATCHED)),
        )

    def changes(self, name: str) -> list[Change]:
        plan = self.comparison.plan
        pair = next(pair for pair in plan.values if pair.name == name)
        if pair.masked:
            return []
        cells = [pair.judged(side) for side in SIDES]
        commonest = select(
            {
                "s": cells[SOURCE],
                "t": cells[TARGET],
                "n": count_rows(),
                "example": call("min", key_in_words(plan, SOURCE)),
            },
            self.comparison.judged,
            where=is_different(pair),
            group_by=cells,
            order_by=[descending(column("n")), column("example")],
            limit=_COMMONEST_CHANGES,
        )
        columns = [as_text(column("s")), as_text(column("t")), column("n"), column("example")]
        rows = self.engine.rows(
            select(columns, commonest, order_by=[descending(column("n")), column("example")])
        )
        return [Change(*row) for row in rows]

    def _both_sides(self, *, either_key: bool = False) -> list[Output]:
        plan = self.comparison.plan
        outputs = [
            _either(pair) if either_key else _output(pair, SOURCE, "key") for pair in plan.keys
        ]
        if plan.values:
            names = (case((is_different(pair), pair.name)) for pair in plan.values)
            listing = call("nullif", call("concat_ws", ", ", *names), "")
            outputs.append(Output(Field("differs_in", role="label"), listing))
        for pair in plan.values:
            outputs += [_output(pair, SOURCE, "source"), _output(pair, TARGET, "target")]
        return [*outputs, Output(Field("cause", role="cause"), self.cause)]

    def _one_side(self, side: int) -> list[Output]:
        plan = self.comparison.plan
        keys = [_output(pair, side, "key") for pair in plan.keys]
        values = [_output(pair, side, "value") for pair in plan.values]
        return [
            *keys,
            *values,
            *self._unpaired(side, ""),
            Output(Field("cause", role="cause"), self.cause),
        ]

    def _unpaired(self, side: int, suffix: str) -> list[Output]:
        outputs = []
        for number, each in enumerate(self.comparison.plan.layout.unpaired):
            if each.side == side:
                output = Output(Field(each.name + suffix), column(f"x{number}"))
                outputs.append(output.masked() if each.masked else output)
        return outputs

    def _order(self, sides: Sequence[int]) -> list[Sql]:
        plan = self.comparison.plan
        # Sorting by a masked column would show how its values rank.
        keys, values = (
            [pair for pair in each if not pair.masked] for each in (plan.keys, plan.values)
        )
        order = [
            coalesce(*terms)
            for pair in keys
            for terms in zip(
                *(pair.rule.order(side, pair.judged(side)) for side in sides), strict=True
            )
        ]
        if self.comparison.counts["duplicate_keys"] or not plan.key:
            order += [
                term
                for side in sides
                for pair in values
                for term in pair.rule.order(side, pair.judged(side))
            ]
        return order


def key_in_words(plan: Plan, side: int) -> Sql:
    """A judged row's key in words: `id 7`."""
    parts = [
        call(
            "concat",
            f"{pair.name} ",
            MASKED if pair.masked else coalesce(as_text(pair.judged(side)), "NULL"),
        )
        for pair in plan.keys[:4]
    ]
    return call("concat_ws", ", ", *parts) if parts else literal("")


def _outcome() -> Output:
    outcome = case(*((has_outcome(n), name) for n, name in enumerate(OUTCOMES)))
    return Output(Field("outcome", role="label"), outcome)


def _output(pair: Pair, side: int, role: Role) -> Output:
    cell, is_compared = pair.judged(side), role in SIDE_NAMES
    kind = pair.rule.kind if pair.rule.kind in (Kind.NUMBER, Kind.DATE, Kind.BOOLEAN) else Kind.TEXT
    field = Field(
        f"{pair.name}_{role}" if is_compared else pair.name,
        str(kind),
        role,
        pair.name if is_compared else None,
    )
    # Where currencies differ, the number alone would hide how.
    has_value = kind is not Kind.TEXT and not pair.rule.currencies_matter
    output = Output(
        field,
        cell,
        partial(pair.rule.value, side, cell) if has_value else None,
        is_different(pair) if is_compared else None,
    )
    return output.masked() if pair.masked else output


def _either(pair: Pair) -> Output:
    """A key column, from whichever side has the row."""
    cells = [pair.judged(side) for side in SIDES]
    if pair.rule.sides[SOURCE].type != pair.rule.sides[TARGET].type:
        cells = [as_text(cell) for cell in cells]
    output = Output(Field(pair.name, role="key"), coalesce(*cells))
    return output.masked() if pair.masked else output
