"""A dataset that is a query of others.

The query sees a text file's numbers and dates as such. A column that it only hands on stays
as the file has it, and is read by the usual rules later.
"""

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from tieout.checks.expressions import Scope, described
from tieout.checks.usage import ORDERING, reads_as_text, user_of, wants_number, with_number_literals
from tieout.datasets.base import Dataset, column_names
from tieout.engines.base import Engine, cell
from tieout.sql import Sql, select
from tieout.values.types import ColumnType, Kind


def queried(engine: Engine, label: str, query: Sql, scopes: Mapping[str, Scope]) -> Dataset:
    """`scopes` has each dataset under the name that the query uses."""
    uses, stars = _uses(query), _stars_that_compare(query)
    handed_on: dict[str, set[ColumnType]] = {}
    numbers, views = set(), {}
    for table, scope in scopes.items():
        columns = {}
        for position, (name, found) in enumerate(
            zip(scope.dataset.relation.names, scope.dataset.relation.types, strict=True)
        ):
            columns[name] = _as_the_query_needs(
                scope, position, [*uses.get(name.casefold(), []), *stars], len(scopes)
            )
            is_as_it_was = isinstance(columns[name], exp.Column)
            handed_on.setdefault(name, set()).update([found] * is_as_it_was)
            if (found.kind is Kind.NUMBER and not found.is_text) or (
                not is_as_it_was and scope.cells.rule(position).kind is Kind.NUMBER
            ):
                numbers.add(name.casefold())
        views[table.casefold()] = engine.view(select(columns, scope.dataset.relation.source))
    with_number_literals(
        query, lambda node: isinstance(node, exp.Column) and node.name.casefold() in numbers
    )
    for table_node in list(query.find_all(exp.Table)):
        if (view := views.get(table_node.name.casefold())) is not None:
            table_node.set(
                "alias", table_node.args.get("alias") or exp.TableAlias(this=table_node.this)
            )
            table_node.set("this", view.this.copy())

    relation = described(engine, query, f"The sql of {label}")
    names, notices = column_names(label, relation.names)
    aliases = {each.alias: each for each in query.find_all(exp.Alias)}
    types = tuple(
        next(iter(handed_on[name]))
        if found.is_text and name not in aliases and len(handed_on.get(name, ())) == 1
        else found
        for name, found in zip(names, relation.types, strict=True)
    )
    sources = [scope.dataset for scope in scopes.values()]
    origins = {
        name: frozenset(origin for each in sources for origin in each.origins_of(name))
        for name in names
    }
    # The engine makes up the name of an expression that has none, so any column may be in it.
    known = {name.casefold() for each in sources for name in each.relation.names}
    mentioned = {each.name for each in query.find_all(exp.Column)}
    for name in (each for each in names if each.casefold() not in known and each not in aliases):
        origins[name] = frozenset(mentioned).union(
            *(each.origins_of(one) for each in sources for one in mentioned)
        )
    for name, alias in reversed(aliases.items()):
        origins[name] = frozenset(
            origin
            for each in alias.find_all(exp.Column)
            for origin in origins.get(each.name, [each.name])
        ) | {name}
    return Dataset(
        label,
        replace(relation, names=names, types=types),
        "query of " + (", ".join(scopes) or "no dataset"),
        notices=lambda: [*notices, *(notice for each in sources for notice in each.notices())],
        stamps=tuple(stamp for each in sources for stamp in each.stamps),
        decimal=_stated_by_all(sources, "decimal"),
        date_order=_stated_by_all(sources, "date_order"),
        kinds={
            name: kind
            for each in sources
            for name, kind in each.kinds.items()
            if name not in aliases
        },
        origins=origins,
    )


def _uses(query: Sql) -> dict[str, list[Sql]]:
    """Where each name is used for more than to be handed on."""
    by_position = any(
        isinstance(each, exp.Literal)
        for clause in query.find_all(exp.Group, exp.Ordered)
        for each in clause.iter_expressions()
    )
    compares_rows = (
        by_position
        or query.args.get("distinct")
        or any(each.args.get("all") for each in query.find_all(exp.Group))
    )
    uses: dict[str, list[Sql]] = {}
    for each in query.find_all(exp.Column):
        if compares_rows or each.parent is not query or each.arg_key != "expressions":
            uses.setdefault(each.name.casefold(), []).append(each)
    for name in (
        each for found in query.find_all(exp.Join) for each in found.args.get("using") or ()
    ):
        uses.setdefault(name.name.casefold(), []).append(name)
    return uses


def _stars_that_compare(query: Sql) -> list[Sql]:
    """Where rows are held against each other, a star uses every column."""
    compares = query.find(exp.Except, exp.Intersect) or any(
        each.args.get("distinct") for each in query.find_all(exp.Select, exp.Union)
    )
    stars = query.find_all(exp.Star) if compares else ()
    return [each for each in stars if not isinstance(each.parent, exp.Count)]


def _as_the_query_needs(scope: Scope, position: int, uses: list[Sql], tables: int) -> Sql:
    if not scope.cells.is_spelt(position) or all(map(reads_as_text, uses)):
        return cell(position)
    typed = scope.cells.typed(position, as_number=any(map(wants_number, uses)))
    computing = [each for each in uses if _computes_with(each)]
    if not any(map(wants_number, uses)) and not computing and scope.cells.has_misfits(position):
        return cell(position)
    is_the_one_column = tables == 1 and all(_selects_from_a_table(each) for each in computing)
    if not is_the_one_column or not scope.cells.has_misfits(position):
        return typed
    # Cast where it is computed with, so that the query's own WHERE can leave a misfit out first.
    for use in computing:
        use.replace(_over(typed, cell(position).name, use))
    return cell(position)


def _computes_with(use: Sql) -> bool:
    user = user_of(use)
    return wants_number(use) or (
        isinstance(user, (exp.AggFunc, *ORDERING)) and not isinstance(user, exp.Count)
    )


def _selects_from_a_table(use: Sql) -> bool:
    query = use.parent_select
    return (
        query is not None
        and query is use.root()
        and not query.ctes
        and not query.find(exp.Subquery)
    )


def _over(typed: Sql, name: str, use: Sql) -> Sql:
    return typed.transform(
        lambda node: use.copy() if isinstance(node, exp.Column) and node.name == name else node
    )


def _stated_by_all(sources: list[Dataset], setting: str) -> Mapping[str, str]:
    stated: list[Mapping[str, str]] = [getattr(each, setting) for each in sources]
    return stated[0] if stated and all(each == stated[0] for each in stated) else {}
