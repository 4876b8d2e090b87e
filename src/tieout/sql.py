"""Builders for the sqlglot trees that every check is written in.

Nodes are shared, not copied, so a tree must never be changed once it is built.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache
from itertools import count
from typing import TypeAlias

from sqlglot import exp, parse_one

Sql: TypeAlias = exp.Expr
Operand: TypeAlias = Sql | str | int | float | Decimal | None
"""A Python value stands for a literal. A string is never taken for SQL or for a name."""

WRITTEN = "written"
_variable_numbers = count()


def literal(value: Operand) -> Sql:
    if isinstance(value, exp.Expr):
        return value
    if value is None:
        return exp.Null()
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, str):
        return exp.Literal(this=value, is_string=True)
    if isinstance(value, float):
        return cast(repr(value), "DOUBLE")
    digits = format(value, "f") if isinstance(value, Decimal) else str(value)
    number = exp.Literal(this=digits.lstrip("-"), is_string=False)
    return exp.Paren(this=exp.Neg(this=number)) if digits.startswith("-") else number


def column(name: str, table: str | None = None) -> Sql:
    """A column under a name of our own making. Users' names appear only as output aliases."""
    return exp.Column(this=_name(name), table=_name(table) if table else None)


def table(name: str) -> exp.Table:
    return exp.Table(this=_name(name))


def call(function: str, *arguments: Operand) -> Sql:
    """A function that all engines share, or one that each spells in its own table."""
    return exp.Anonymous(this=function, expressions=[literal(each) for each in arguments])


def written(tree: Sql) -> Sql:
    """Marks SQL of a user's. It is copied for each rendering, since sqlglot rewrites some nodes."""
    marked = exp.Paren(this=tree)
    marked.meta[WRITTEN] = True
    return marked


def cast(value: Operand, to: str) -> Sql:
    return exp.Cast(this=literal(value), to=_data_type(to))


def try_cast(value: Operand, to: str) -> Sql:
    return exp.TryCast(this=literal(value), to=_data_type(to))


def as_text(value: Operand) -> Sql:
    return cast(value, "VARCHAR")


def let(value: Sql, body: Callable[[Sql], Sql]) -> Sql:
    """Work `value` out once for a body that uses it often, which keeps the SQL short too."""
    if isinstance(value, exp.Column):
        return body(value)
    return call("let", value, lambda_of(body))


def lambda_of(body: Callable[[Sql], Sql]) -> Sql:
    name = f"_{next(_variable_numbers)}"
    return exp.Lambda(this=body(column(name)), expressions=[_name(name)], colon=True)


def case(*branches: tuple[Sql, Operand], otherwise: Operand = None) -> Sql:
    if not branches:
        return literal(otherwise)
    return exp.Case(
        ifs=[exp.If(this=condition, true=literal(value)) for condition, value in branches],
        default=None if otherwise is None else literal(otherwise),
    )


def coalesce(*values: Operand) -> Sql:
    return literal(values[0]) if len(values) == 1 else call("coalesce", *values)


def matches(text: Sql, pattern: str) -> Sql:
    """Whether the whole of `text` fits a regular expression."""
    return call("full_match", text, pattern)


def _binary(node: type[Sql]) -> Callable[[Operand, Operand], Sql]:
    return lambda left, right: node(this=_enclosed(left), expression=_enclosed(right))


same = _binary(exp.NullSafeEQ)
differs = _binary(exp.NullSafeNEQ)
equal = _binary(exp.EQ)
less = _binary(exp.LT)
at_most = _binary(exp.LTE)
plus = _binary(exp.Add)
minus = _binary(exp.Sub)
times = _binary(exp.Mul)
modulo = _binary(exp.Mod)


def is_null(value: Sql) -> Sql:
    return exp.Is(this=_enclosed(value), expression=exp.Null())


def not_null(value: Sql) -> Sql:
    return negate(is_null(value))


def negate(condition: Sql) -> Sql:
    return exp.Not(this=_enclosed(condition))


def one_of(value: Sql, choices: Iterable[Operand]) -> Sql:
    return exp.In(this=_enclosed(value), expressions=[literal(each) for each in choices])


def all_of(conditions: Iterable[Sql]) -> Sql:
    return _folded(exp.And, [_enclosed(each) for each in conditions] or [literal(True)])


def any_of(conditions: Iterable[Sql]) -> Sql:
    return _folded(exp.Or, [_enclosed(each) for each in conditions] or [literal(False)])


def count_rows(where: Sql | None = None) -> Sql:
    every_row = call("count", exp.Star())
    return every_row if where is None else only(every_row, where)


def count_distinct(value: Sql) -> Sql:
    return call("count", exp.Distinct(expressions=[value]))


def only(aggregate: Sql, where: Sql) -> Sql:
    return exp.Filter(this=aggregate, expression=exp.Where(this=where))


def over(function: Sql, partition_by: Sequence[Sql], order_by: Sequence[Sql] = ()) -> Sql:
    return exp.Window(this=function, partition_by=list(partition_by), order=_order(order_by))


def descending(value: Sql) -> Sql:
    return exp.Ordered(this=value, desc=True, nulls_first=False)


def select(
    columns: Mapping[str, Operand] | Sequence[Operand] | None,
    source: Sql,
    *,
    join: Sql | Sequence[Sql] = (),
    where: Sql | None = None,
    group_by: Sequence[Sql] = (),
    having: Sql | None = None,
    order_by: Sequence[Sql] = (),
    limit: int | None = None,
) -> Sql:
    """A query of `columns`, or of every column where that is None."""
    if isinstance(columns, Mapping):
        selected: list[Sql] = [
            exp.Alias(this=literal(value), alias=exp.Identifier(this=name, quoted=True))
            for name, value in columns.items()
        ]
    else:
        selected = [exp.Star()] if columns is None else [literal(each) for each in columns]
    return exp.Select(
        expressions=selected,
        from_=exp.From(this=named(source, "q") if isinstance(source, exp.Query) else source),
        joins=[join] if isinstance(join, exp.Expr) else list(join),
        where=None if where is None else exp.Where(this=where),
        group=exp.Group(expressions=list(group_by)) if group_by else None,
        having=None if having is None else exp.Having(this=having),
        order=_order(order_by),
        limit=None if limit is None else exp.Limit(expression=literal(limit)),
    )


def scalar(query: Sql) -> Sql:
    return exp.Subquery(this=query)


def star(of: str | None = None) -> Sql:
    return exp.Star() if of is None else exp.Column(this=exp.Star(), table=_name(of))


def aliased(value: Operand, name: str) -> Sql:
    return exp.Alias(this=literal(value), alias=_name(name))


def named(relation: Sql, name: str) -> Sql:
    """A table or a query under a name, to select from or to join."""
    alias = exp.TableAlias(this=_name(name))
    if isinstance(relation, exp.Table):
        return exp.Table(this=relation.this, alias=alias)
    inner = relation.this if isinstance(relation, exp.Subquery) else relation
    return exp.Alias(this=exp.Paren(this=inner), alias=_name(name))


def join(kind: str, relation: Sql, name: str, on: Iterable[Sql]) -> Sql:
    """`kind` is inner, left, full, semi or anti. The engine builds its hash table on `relation`."""
    how = {"side" if kind in ("left", "full") else "kind": kind.upper()}
    return exp.Join(this=named(relation, name), on=all_of(on), **how)


def same_columns(names: Iterable[str], left: str, right: str) -> list[Sql]:
    return [same(column(name, left), column(name, right)) for name in names]


def union_all(queries: Sequence[Sql]) -> Sql:
    whole = queries[0]
    for query in queries[1:]:
        whole = exp.Union(this=whole, expression=query, distinct=False)
    return whole


def template(text: str, **parts: Operand) -> Sql:
    """DuckDB SQL of our own, with `parts` for the tables of their names and for each `$name`."""

    def filled(node: Sql) -> Sql:
        if isinstance(node, exp.Placeholder):
            return _enclosed(parts[node.name])
        if isinstance(node, exp.Table) and node.name in parts:
            return named(literal(parts[node.name]), node.alias_or_name)
        return node

    tree = _parsed(text).copy()
    for node in list(tree.find_all(exp.Placeholder, exp.Table)):
        if (new := filled(node)) is not node:
            if node is tree:
                return new
            node.replace(new)
    return tree


@cache
def _parsed(text: str) -> Sql:
    return parse_one(text, dialect="duckdb")


def _name(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=False)


def _enclosed(operand: Operand) -> Sql:
    node = literal(operand)
    return exp.Paren(this=node) if isinstance(node, (exp.Binary, exp.Not, exp.In)) else node


def _folded(connector: type[Sql], conditions: list[Sql]) -> Sql:
    # Halving keeps the tree shallow, for tables of thousands of columns.
    if len(conditions) == 1:
        return conditions[0]
    half = len(conditions) // 2
    left, right = _folded(connector, conditions[:half]), _folded(connector, conditions[half:])
    return connector(this=left, expression=right)


def _order(terms: Sequence[Sql]) -> exp.Order | None:
    ordered = [
        term if isinstance(term, exp.Ordered) else exp.Ordered(this=term, nulls_first=False)
        for term in terms
    ]
    return exp.Order(expressions=ordered) if ordered else None


@cache
def _data_type(name: str) -> exp.DataType:
    return exp.DataType.build(name, dialect="duckdb")
