"""The `match` rule: an expression that every pair of records in a group must make true.

Pairs are not listed where that can be avoided. A comparison holds for all pairs exactly when it
holds between the least and the greatest value of each side.
"""

from collections.abc import Callable, Sequence

from sqlglot import exp

from tieout.checks import names
from tieout.checks.expressions import Scope, described
from tieout.checks.grouping import Grouping
from tieout.checks.readings import Readings, Wanted
from tieout.engines.base import Engine, cell
from tieout.errors import TieoutError, suggestion
from tieout.spec.checks import CheckSpec
from tieout.spec.groups import Match
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    at_most,
    call,
    cast,
    coalesce,
    column,
    count_rows,
    equal,
    join,
    less,
    named,
    not_null,
    same_columns,
    select,
    times,
)
from tieout.values.decide import Wishes, decide
from tieout.values.profile import Profile
from tieout.values.spelling import Side
from tieout.values.types import Kind

MAX_PAIRS = 2_000_000_000
LEFT, RIGHT = 0, 1
_TABLES = ("l", "r")
# Each ordering as a comparison, and whether its operands change places.
_EXTREMES: dict[type, tuple[Callable[[Sql, Sql], Sql], bool]] = {
    exp.LT: (less, False),
    exp.LTE: (at_most, False),
    exp.GT: (less, True),
    exp.GTE: (at_most, True),
}


class Pairs:
    def __init__(
        self, engine: Engine, name: str, rule: Match, scopes: Sequence[Scope], spec: CheckSpec
    ) -> None:
        """`scopes` are those of the left and the right input."""
        self._engine, self._rule, self._scopes, self._spec = engine, rule, scopes, spec
        self._setting = f"The rule '{name}'"
        self._values: tuple[dict[str, Sql], ...] = ({}, {})
        """What each side works out before the two meet."""
        self._filters: tuple[list[Sql], ...] = ([], [])
        self._joining: list[tuple[Sql, Sql]] = []
        self._other_conditions: list[Sql] = []
        parameters = scopes[LEFT].parameters
        for condition in _conjuncts(rule.where.bound(parameters)) if rule.where else ():
            if len(sides := self._sides_of(condition)) < 2:
                side = min(sides, default=LEFT)
                self._filters[side].append(
                    scopes[side].condition(self._unqualified(condition), self._setting)
                )
            elif isinstance(split := self._split(condition), exp.EQ) and _are_opposite(split):
                self._joining.append(_left_and_right(split))
            else:
                self._other_conditions.append(split)
        self._demands = [
            self._split(each) for each in _conjuncts(rule.expression.bound(parameters))
        ]
        self._check_types()

    def verdicts(self, grouping: Grouping, inputs: Sequence[int]) -> Sql:
        """For each group that has such pairs: its keys, and whether it `holds`."""
        rows = [
            select(
                {key: column(key) for key in grouping.keys} | self._values[side],
                grouping.rows(inputs[side]),
                where=all_of(self._filters[side]),
            )
            for side in (LEFT, RIGHT)
        ]
        on = [*same_columns(grouping.keys, *_TABLES), *(equal(*each) for each in self._joining)]
        buckets = [
            [*grouping.keys, *(each[side].name for each in self._joining)] for side in (LEFT, RIGHT)
        ]
        by_extremes = [_by_extremes(each) for each in self._demands]
        if self._other_conditions or None in by_extremes:
            distinct = [
                list(map(column, (*grouping.keys, *self._values[side]))) for side in (LEFT, RIGHT)
            ]
            sides = [
                self._engine.store(select(each, rows[side], group_by=each))
                for side, each in enumerate(distinct)
            ]
            self._refuse_too_many(sides, buckets, on)
            demands: Sequence[Sql | None] = self._demands
        else:
            sides = [
                _extremes(rows[side], buckets[side], list(self._values[side]))
                for side in (LEFT, RIGHT)
            ]
            demands = by_extremes
        keys = [column(key, "l") for key in grouping.keys]
        holds = call("bool_and", coalesce(all_of(filter(None, demands)), False))
        return select(
            [*keys, aliased(holds, "holds")],
            named(sides[LEFT], "l"),
            join=join("inner", sides[RIGHT], "r", on),
            where=all_of(self._other_conditions),
            group_by=keys,
        )

    def _check_types(self) -> None:
        empty = [
            select({"none": 1} | self._values[side], self._scopes[side].no_rows)
            for side in (LEFT, RIGHT)
        ]
        both = join("inner", empty[RIGHT], "r", [])
        for each in (*self._demands, *self._other_conditions):
            query = select({"v": each}, named(empty[LEFT], "l"), join=both)
            if described(self._engine, query, self._setting).types[0].kind is not Kind.BOOLEAN:
                raise TieoutError(
                    f"{self._setting} must be true or false of each pair, like a.x = b.x."
                )

    def _refuse_too_many(
        self, sides: Sequence[Sql], buckets: Sequence[Sequence[str]], on: Sequence[Sql]
    ) -> None:
        sizes = [
            select(
                [*map(column, by), aliased(count_rows(), "n")], rows, group_by=list(map(column, by))
            )
            for rows, by in zip(sides, buckets, strict=True)
        ]
        product = times(cast(column("n", "l"), "DOUBLE"), column("n", "r"))
        [(pairs,)] = self._engine.rows(
            select(
                [call("sum", product)],
                named(sizes[LEFT], "l"),
                join=join("inner", sizes[RIGHT], "r", on),
            )
        )
        if (pairs or 0) > MAX_PAIRS:
            raise TieoutError(
                f"{self._setting} would have to try {pairs:,.0f} pairs, and the limit is "
                f"{MAX_PAIRS:,}. Narrow them with an equality in where."
            )

    def _side_of(self, node: exp.Column) -> int:
        inputs = (self._rule.left, self._rule.right)
        first = node.parts[0].name
        if len(node.parts) > 1 and (
            by_name := [n for n, name in enumerate(inputs) if name.casefold() == first.casefold()]
        ):
            return by_name[0]
        if len(node.parts) > 1:
            raise TieoutError(
                f"{self._setting} names '{first}', which is not one of its two inputs. "
                f"{suggestion(first, inputs)}"
            )
        having = [
            n
            for n, scope in enumerate(self._scopes)
            if names.position_of(first, scope.dataset.relation.names) is not None
        ]
        if len(having) > 1:
            raise TieoutError(
                f"{self._setting} names '{first}', which both inputs have. Write "
                f"{inputs[LEFT]}.{first} or {inputs[RIGHT]}.{first}."
            )
        return min(having, default=LEFT)

    def _sides_of(self, node: Sql) -> set[int]:
        return set(map(self._side_of, node.find_all(exp.Column)))

    def _unqualified(self, node: Sql) -> Sql:
        def without_input(each: Sql) -> Sql:
            if not isinstance(each, exp.Column) or len(each.parts) < 2:
                return each
            return exp.Column(
                **dict(zip(("this", "table", "db"), reversed(each.parts[1:]), strict=False))
            )

        return node.transform(without_input)

    def _split(self, node: Sql) -> Sql:
        """The expression, with each part that needs only one side worked out on that side."""
        node = node.unnest()
        sides = self._sides_of(node)
        if len(sides) == 1:
            [side] = sides
            return self._kept(side, self._scopes[side].bind(self._unqualified(node), self._setting))
        operands = (
            (node.this, node.expression)
            if isinstance(node, (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ))
            else ()
        )
        if operands and sorted(map(sorted, map(self._sides_of, operands))) == [[LEFT], [RIGHT]]:
            left, right = self._comparable(
                sorted(operands, key=lambda each: min(self._sides_of(each)))
            )
            return type(node)(this=left, expression=right)
        node = node.copy()
        for child in list(node.iter_expressions()):
            if self._sides_of(child):
                split = (
                    self._split(child)
                    if not isinstance(child, exp.If)
                    else self._split_branch(child)
                )
                child.replace(exp.Paren(this=split) if isinstance(child, exp.Paren) else split)
        return node

    def _split_branch(self, branch: exp.If) -> Sql:
        return exp.If(
            **{
                name: exp.Paren(this=self._split(part))
                for name, part in branch.args.items()
                if part is not None
            }
        )

    def _comparable(self, operands: Sequence[Sql]) -> list[Sql]:
        """Two operands in the form in which SQL's = is our equality."""
        trees = [self._unqualified(each.unnest()) for each in operands]
        if all(isinstance(tree, exp.Column) and not tree.table for tree in trees):
            positions = tuple(
                scope.position(tree.name, self._setting)
                for scope, tree in zip(self._scopes, trees, strict=True)
            )
            wanted = Wanted(
                trees[LEFT].name, positions, names.wishes(self._spec, [tree.name for tree in trees])
            )
            readings = Readings(self._engine, [scope.dataset for scope in self._scopes], [wanted])
            readings.read_whole(readings.guessed)
            rule, values = readings.rule(0), list(map(cell, positions))
        else:
            values = [
                scope.bind(tree, self._setting)
                for scope, tree in zip(self._scopes, trees, strict=True)
            ]
            known = [
                Side(scope.dataset.label, scope.type_of(value, self._setting), Profile(), Profile())
                for scope, value in zip(self._scopes, values, strict=True)
            ]
            rule = decide(
                "",
                known,
                Wishes(
                    trim=self._spec.trim,
                    ignore_case=self._spec.ignore_case,
                    timezone=self._spec.timezone,
                ),
            )[0]
        return [self._kept(side, rule.canonical(side, values[side])) for side in (LEFT, RIGHT)]

    def _kept(self, side: int, value: Sql) -> Sql:
        name = f"e{len(self._values[side])}"
        self._values[side][name] = value
        return column(name, _TABLES[side])


def _conjuncts(node: Sql) -> list[Sql]:
    node = node.unnest()
    return (
        [*_conjuncts(node.this), *_conjuncts(node.expression)]
        if isinstance(node, exp.And)
        else [node]
    )


def _are_opposite(node: Sql) -> bool:
    operands = (node.this, node.expression)
    return (
        all(isinstance(each, exp.Column) for each in operands)
        and node.this.table != node.expression.table
    )


def _left_and_right(node: Sql) -> tuple[Sql, Sql]:
    return (node.this, node.expression) if node.this.table == "l" else (node.expression, node.this)


def _extremes(rows: Sql, buckets: Sequence[str], values: Sequence[str]) -> Sql:
    columns = {name: column(name) for name in buckets}
    for name in values:
        columns |= {
            f"{name}_min": call("min", column(name)),
            f"{name}_max": call("max", column(name)),
            f"{name}_full": call("bool_and", not_null(column(name))),
        }
    return select(columns, rows, group_by=list(map(column, buckets)))


def _by_extremes(demand: Sql) -> Sql | None:
    """The same demand on all pairs at once, or None where it has no such form."""

    def of(value: Sql, figure: str) -> Sql:
        assert isinstance(value, exp.Column)
        return column(f"{value.name}_{figure}", value.table)

    if isinstance(demand, exp.Column):
        return all_of([of(demand, "full"), of(demand, "min")])
    if not demand.find(exp.Column):
        return demand
    if not isinstance(demand, (exp.EQ, *_EXTREMES)) or not _are_opposite(demand):
        return None
    a, b = demand.this, demand.expression
    if isinstance(demand, exp.EQ):
        holds = [equal(of(a, "min"), of(b, "max")), equal(of(a, "max"), of(b, "min"))]
    else:
        compare, is_reversed = _EXTREMES[type(demand)]
        low, high = (b, a) if is_reversed else (a, b)
        holds = [compare(of(low, "max"), of(high, "min"))]
    return all_of([of(a, "full"), of(b, "full"), *holds])
