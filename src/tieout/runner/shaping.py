"""Recodes, derives and filters a dataset. Only the filter can change how many rows it has."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from sqlglot import exp

from tieout.checks import names
from tieout.checks.expressions import Scope
from tieout.checks.readings import Readings, Wanted
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, QueryScan, Relation, cell
from tieout.errors import TieoutError
from tieout.spec.connections import SqlText
from tieout.spec.datasets import Recode
from tieout.spec.expressions import expression
from tieout.sql import (
    Sql,
    all_of,
    as_text,
    call,
    case,
    column,
    count_distinct,
    count_rows,
    is_null,
    join,
    less,
    named,
    not_null,
    same,
    select,
)
from tieout.values.decide import Wishes
from tieout.values.types import UNTYPED, ColumnType, Kind


def recoded(engine: Engine, dataset: Dataset, name: str, recode: Recode, codes: Dataset) -> Dataset:
    position = names.require(name, dataset, "recode")
    old, new = (names.require(each, codes, "recode") for each in (recode.from_, recode.to))
    readings = Readings(engine, [dataset, codes], [Wanted(name, (position, old), Wishes())])
    readings.read_whole(readings.guessed)
    by_value = readings.rule(0)
    # As with keys: 1.1 and 1.10 are two codes if the list has both.
    for rule in (by_value, replace(by_value, kind=Kind.TEXT)):
        rows = select(
            {"code": rule.canonical(1, cell(old)), "old": cell(old), "new": cell(new)},
            codes.relation.source,
        )
        meanings = count_distinct(call("coalesce", call("concat", "v", as_text(column("new"))), ""))
        figures = {
            "code": column("code"),
            "old": call("min", as_text(column("old"))),
            "new": call("min", column("new")),
            "n": meanings,
        }
        table = engine.store(select(figures, rows, group_by=[column("code")]))
        if not (
            torn := engine.rows(select([column("old")], table, where=less(1, column("n")), limit=1))
        ):
            break
    else:
        raise TieoutError(
            f"{codes.label} gives a code more than one meaning in '{recode.to}'. Keep one row for "
            "each.",
            excerpt=torn[0][0],
        )
    lookup = join("left", table, "t", [same(rule.canonical(0, cell(position)), column("code"))])
    is_unlisted = all_of([not_null(cell(position)), is_null(column("n"))])
    source, value, value_type = (
        named(dataset.relation.source, "d"),
        column("new"),
        codes.relation.types[new],
    )
    if recode.missing == "error":
        [(count, example)] = engine.rows(
            select(
                [count_rows(), call("min", as_text(cell(position)))],
                source,
                join=lookup,
                where=is_unlisted,
            )
        )
        if count:
            raise TieoutError(
                f"'{name}' of {dataset.label} has a code that {codes.label} does not list, on "
                f"{count:,} of its rows. Add it, or set missing: keep.",
                excerpt=example,
            )
    elif value_type == dataset.relation.types[position]:
        value = case((is_unlisted, cell(position)), otherwise=value)
    else:
        value, value_type = (
            case((is_unlisted, as_text(cell(position))), otherwise=as_text(value)),
            UNTYPED,
        )
    title = dataset.relation.names[position]
    return _with_column(
        engine,
        dataset,
        title,
        value,
        value_type,
        lambda columns: select(columns, source, join=lookup),
    )


def derived(engine: Engine, scope: Scope, name: str, tree: Sql) -> Dataset:
    dataset, setting = scope.dataset, f"derive '{name}'"
    positions = scope.positions(tree, setting)
    if isinstance(tree, exp.Column) and tree.name in dataset.relation.names:
        [position] = positions
        value, value_type = cell(position), dataset.relation.types[position]
    else:
        value, value_type = scope.bind(tree, setting), None
        scope.type_of(value, setting)
        if scope.is_aggregate(value):
            raise TieoutError(
                f"{setting} must give a value for each row. For an aggregate, use a window or a "
                "dataset with sql."
            )
    shaped = _with_column(
        engine,
        dataset,
        name,
        value,
        value_type,
        lambda columns: select(columns, dataset.relation.source),
    )
    origins = frozenset(
        each for at in positions for each in dataset.origins_of(dataset.relation.names[at])
    )
    return replace(shaped, origins={**dataset.origins, name: origins})


def as_stored(where: Sql, retyped: Collection[str]) -> Sql:
    """For a store to skip rows by. It must not judge a column that `as` reads in another way."""

    def hidden(node: Sql) -> Sql:
        is_retyped = isinstance(node, exp.Column) and any(
            names.matching(each, [node.name]) for each in retyped
        )
        return exp.Null() if is_retyped else node

    return where.transform(hidden)


def parsed_filter(where: SqlText, parameters: Mapping[str, str]) -> Sql:
    try:
        parsed = expression(where.text)
    except ValueError as mistake:
        raise TieoutError(f"where: {mistake}.") from None
    for name in parsed.parameters - parameters.keys():
        raise TieoutError(f"where has a parameter '{name}' with no value. Write the value itself.")
    return parsed.bound(parameters)


def filtered(engine: Engine, scope: Scope, tree: Sql) -> Dataset:
    relation = scope.dataset.relation
    rows = engine.view(select(None, relation.source, where=scope.condition(tree, "where")))
    return replace(scope.dataset, relation=replace(relation, source=rows), records=None)


def _with_column(
    engine: Engine,
    dataset: Dataset,
    name: str,
    value: Sql,
    value_type: ColumnType | None,
    query: Callable[[Mapping[str, Sql]], Sql],
) -> Dataset:
    titles, types = list(dataset.relation.names), list(dataset.relation.types)
    position = titles.index(name) if name in titles else len(titles)
    found = engine.attach(
        QueryScan(query({f"c{n}": cell(n) for n in range(len(titles))} | {f"c{position}": value}))
    )
    titles[position : position + 1] = [name]
    types[position : position + 1] = [value_type or found.types[position]]
    kinds = {each: kind for each, kind in dataset.kinds.items() if each != name}
    return replace(
        dataset,
        relation=Relation(found.source, tuple(titles), tuple(types)),
        kinds=kinds,
        primary_key=() if name in dataset.primary_key else dataset.primary_key,
    )
