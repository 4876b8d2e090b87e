"""Has a database aggregate its own rows, in groups at least as fine as those of a totals check.

The check then adds up those partial results, so keys still pair under our rules of equality.
"""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from tieout.checks import names
from tieout.checks.expressions import Scope
from tieout.checks.measures import IS_MEAN
from tieout.connections.base import ANY_NUMBER, BIGINT, Column, number_type
from tieout.datasets.base import Dataset, spread
from tieout.datasets.database import Table, attach
from tieout.engines.base import Engine, cell
from tieout.errors import CannotPushDown
from tieout.spec.checks import CheckSpec
from tieout.sql import Sql, all_of, any_of, is_null, less, select
from tieout.values.types import MAX_DIGITS, ColumnType, Kind

_ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}
_MOST_PLACES = 30
"""MySQL rounds a product to these."""


class PartialTotals:
    def __init__(self, scope: Scope, spec: CheckSpec, group_by: Sequence[str]) -> None:
        self._dataset, self._spec = scope.dataset, spec
        if not isinstance(table := scope.dataset.remote, Table):
            raise CannotPushDown(f"{scope.dataset.label} is not read as it stands from a database")
        self._table = table
        self._keys: set[int] = set()
        self._partials: dict[str, Column] = {}
        self._counted_by: dict[str, str] = {}
        self._origins: dict[str, frozenset[str]] = {}
        self._rows = self._partial("count(*)", BIGINT, ())
        self._group_by([scope.position(name, "group_by") for name in group_by])

    def rewritten(self, tree: Sql, scope: Scope, setting: str) -> Sql:
        """A metric, as an aggregate of the partial results."""
        self._scope, self._setting = scope, setting
        top = tree.unnest()

        def replaced(node: Sql) -> Sql:
            aggregate = node.this if isinstance(node, exp.Filter) else node
            if isinstance(aggregate, exp.AggFunc):
                where = node.expression.this if isinstance(node, exp.Filter) else None
                return self._of_partials(aggregate, where, is_top=node == top)
            if isinstance(node, (exp.Column, exp.Anonymous, exp.WithinGroup, exp.Window)):
                raise self._inexact()
            return node

        return top.transform(replaced)

    def fetch(self, engine: Engine) -> Dataset:
        table, dataset = self._table, self._dataset
        keys = [table.columns[at] for at in sorted(self._keys)]
        terms = dict.fromkeys(term for key in keys for term in table.connection.grouping(key))
        rest = table.rest() + f" GROUP BY {', '.join(terms)}" * bool(terms)
        found = attach(table.extract([*keys, *self._partials.values()], rest), engine)
        width, at = len(dataset.relation.names), {name: n for n, name in enumerate(found.names)}
        # Hive answers an overflow with NULL, and SQLite is told to where it had to round.
        lost = any_of(
            all_of([is_null(cell(at[name])), less(0, cell(at[count]))])
            for name, count in self._counted_by.items()
        )
        if self._counted_by and engine.rows(select([1], found.source, where=lost, limit=1)):
            raise CannotPushDown(f"{dataset.label} cannot add up its own values exactly")
        added = found.names[len(keys) :]
        positions = [*sorted(self._keys), *range(width, width + len(added))]
        return replace(
            dataset,
            relation=spread(found, positions, (*dataset.relation.names, *added), engine),
            reading=f"{dataset.reading}, aggregated there",
            origins={**dataset.origins, **self._origins},
            remote=None,
            weight=width,
        )

    def _of_partials(self, aggregate: Sql, where: Sql | None, *, is_top: bool) -> Sql:
        condition = where and self._of_keys(where)

        def added(values: Sql, how: type[Sql] = exp.Sum) -> Sql:
            whole = how(this=values)
            return (
                exp.Filter(this=whole, expression=exp.Where(this=condition.copy()))
                if condition
                else whole
            )

        def count(values: Sql) -> Sql:
            return exp.cast(
                exp.Coalesce(this=added(values), expressions=[exp.Literal.number(0)]), "bigint"
            )

        argument = aggregate.this
        if isinstance(aggregate, exp.Count):
            if isinstance(argument, exp.Distinct):
                return added(self._of_keys(argument), exp.Count)
            is_every_row = argument is None or isinstance(argument, (exp.Star, exp.Literal))
            return count(self._rows.copy() if is_every_row else self._by_case(argument, "count"))
        if isinstance(aggregate, (exp.Min, exp.Max)) and not aggregate.expressions:
            return added(self._extreme(argument, aggregate.key), type(aggregate))
        if isinstance(aggregate, exp.Sum):
            return added(self._by_case(argument, "sum"))
        if isinstance(aggregate, exp.Avg) and is_top:
            mean = exp.Div(
                this=added(self._by_case(argument, "sum")),
                expression=count(self._by_case(argument, "count")),
            )
            mean.meta[IS_MEAN] = True
            return mean
        raise self._inexact()

    def _by_case(self, value: Sql, function: str) -> Sql:
        """The conditions of a CASE become keys, and each branch a partial result."""
        value = value.unnest()
        if isinstance(value, exp.Null):
            return value.copy()
        if isinstance(value, exp.Case):
            otherwise = value.args.get("default")
            return exp.Case(
                this=value.this and self._of_keys(value.this),
                ifs=[
                    exp.If(
                        this=self._of_keys(each.this),
                        true=self._by_case(each.args["true"], function),
                    )
                    for each in value.args["ifs"]
                ],
                default=otherwise and self._by_case(otherwise, function),
            )
        positions = self._scope.positions(value, self._setting)
        if function == "count" and isinstance(value, exp.Column):
            column = self._column(value)
            return self._partial(f"count({column.exact or column.read})", BIGINT, positions)
        sql, scale = self._number(value)
        counted = self._partial(f"count({sql})", BIGINT, positions)
        if function == "count":
            return counted
        found = ANY_NUMBER if scale is None else number_type(MAX_DIGITS, scale)
        summed = self._partial(f"sum({sql})", found, positions)
        self._counted_by[summed.name] = counted.name
        return summed

    def _extreme(self, value: Sql, function: str) -> Sql:
        if isinstance(value, exp.Column):
            column = self._column(value)
            is_date = column.type and column.type.kind is Kind.DATE and not column.type.is_text
            if column.exact and (column.number or is_date):
                positions = self._scope.positions(value, self._setting)
                extreme = self._partial(f"{function}({column.exact})", column, positions)
                self._counted_by[extreme.name] = self._by_case(value, "count").name
                return extreme
        return self._of_keys(value)

    def _number(self, value: Sql) -> tuple[str, int | None]:
        """The database's SQL for it, and its places if they are fixed."""
        value = value.unnest()
        if isinstance(value, exp.Column) and (column := self._column(value)).number:
            return (
                column.number,
                None if not column.type or column.type.is_text else column.type.scale,
            )
        if isinstance(value, exp.Literal) and value.is_int:
            return str(int(value.name)), 0
        if self._table.connection.multiplies_exactly:
            if isinstance(value, exp.Literal) and value.is_number and "e" not in value.name.lower():
                return f"{Decimal(value.name):f}", len(value.name.partition(".")[2])
            if isinstance(value, exp.Neg):
                sql, scale = self._number(value.this)
                return f"(0 - {sql})", scale
            if type(value) in _ARITHMETIC:
                (left, m), (right, n) = self._number(value.this), self._number(value.expression)
                sql = f"({left} {_ARITHMETIC[type(value)]} {right})"
                if m is None or n is None:
                    return sql, None
                if (scale := m + n if isinstance(value, exp.Mul) else max(m, n)) <= _MOST_PLACES:
                    return sql, scale
        raise self._inexact()

    def _column(self, node: exp.Column) -> Column:
        [position] = self._scope.positions(node, self._setting)
        column = self._table.columns[position]
        is_stated = (
            column.name in self._dataset.kinds or names.wishes(self._spec, [column.name]).kind
        )
        if is_stated or (column.type and column.type.kind is Kind.JSON and node.table):
            raise self._inexact()
        return column

    def _of_keys(self, tree: Sql) -> Sql:
        """What the check works out itself, from columns that the database groups by."""
        if tree.find(exp.Rand, exp.Uuid):
            raise self._inexact()
        self._group_by(sorted(self._scope.positions(tree, self._setting)))
        return self._scope.in_own_names(tree, self._setting)

    def _group_by(self, positions: Sequence[int]) -> None:
        for column in (self._table.columns[at] for at in positions):
            if column.exact is None:
                raise CannotPushDown(
                    f"{self._dataset.label} cannot group by '{column.name}' exactly"
                )
        self._keys.update(positions)

    def _partial(
        self, sql: str, of: Column | ColumnType, positions: Sequence[int] | set[int]
    ) -> Sql:
        if sql not in self._partials:
            made_from = [self._dataset.relation.names[at] for at in sorted(positions)]
            name = (
                f"{sql.partition('(')[0]} of {' and '.join(made_from) or 'rows'} "
                f"({len(self._partials)})"
            )
            self._partials[sql] = self._table.connection.computed(name, sql, of)
            self._origins[name] = frozenset(made_from)
        return exp.column(self._partials[sql].name, quoted=True)

    def _inexact(self) -> CannotPushDown:
        what = self._setting[0].lower() + self._setting[1:]
        return CannotPushDown(f"{self._dataset.label} cannot work out {what} exactly")
