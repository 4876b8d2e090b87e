"""Each rule of a groups check as what it needs of the inputs, its verdict, and what it shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

from sqlglot import exp

from tieout.checks.expressions import Scope
from tieout.checks.grouping import size
from tieout.checks.groups.pairs import Pairs
from tieout.checks.measures import Balance, Measure, measure
from tieout.checks.tables import Output
from tieout.engines.base import Engine
from tieout.result import Field
from tieout.spec.groups import (
    Accumulating,
    Accumulation,
    Agree,
    Cardinality,
    GroupRule,
    GroupsSpec,
    Match,
)
from tieout.sql import (
    Sql,
    all_of,
    any_of,
    as_text,
    case,
    cast,
    coalesce,
    column,
    count_rows,
    equal,
    less,
    minus,
    negate,
    not_null,
)

_AGGREGATES: dict[str, Callable[[Sql], Sql]] = {
    "sum": lambda value: exp.Sum(this=value),
    "mean": lambda value: exp.Avg(this=value),
    "count": lambda value: exp.Count(this=value),
    "distinct_count": lambda value: exp.Count(this=exp.Distinct(expressions=[value])),
    "min": lambda value: exp.Min(this=value),
    "max": lambda value: exp.Max(this=value),
    "median": lambda value: exp.Median(this=value),
}


@dataclass(frozen=True)
class Prepared:
    passes: Sql
    outputs: Callable[[Sql], Sequence[Output]]
    """Given whether the rule failed."""
    measures: Sequence[tuple[int, Measure]] = ()
    """Each with the number of its input."""
    if_absent: Mapping[str, Sql] = field(default_factory=dict)
    """What a measure is for a group that its input lacks, where that is not NULL."""
    pairs: tuple[Pairs, Sequence[int]] | None = None


def prepare(
    engine: Engine,
    spec: GroupsSpec,
    scopes: Sequence[Scope],
    number: int,
    name: str,
    rule: GroupRule,
) -> Prepared:
    inputs = [list(spec.inputs).index(each) for each in rule.input_names.values()]
    if isinstance(rule, Accumulating):
        return _accumulating(spec, scopes, number, name, rule, inputs)
    left, right = (coalesce(size(each), 0) for each in inputs)

    def outputs(_: Sql) -> list[Output]:
        counts = {"left": left, "right": right, "diff": minus(left, right)}
        return [
            Output(Field(f"{name}_{part}", "number"), count, partial(as_text, count))
            for part, count in counts.items()
        ]

    if isinstance(rule, Cardinality):
        wanted = zip(rule.type.split("_to_"), (left, right), strict=True)
        return Prepared(
            all_of(equal(count, 1) if word == "one" else less(1, count) for word, count in wanted),
            outputs,
        )
    assert isinstance(rule, Match)
    pairs = Pairs(engine, name, rule, [scopes[each] for each in inputs], spec)
    return Prepared(
        coalesce(column("holds", f"p{number}"), rule.if_none == "pass"),
        outputs,
        pairs=(pairs, inputs),
    )


def _accumulating(
    spec: GroupsSpec,
    scopes: Sequence[Scope],
    number: int,
    name: str,
    rule: Accumulating,
    inputs: Sequence[int],
) -> Prepared:
    sides = [
        _measure(scopes[at], side, f"m{number}_{place}", f"The rule '{name}'")
        for place, (at, side) in enumerate(zip(inputs, rule.sides, strict=True))
    ]
    places = range(len(sides))
    balances = {
        (a, b): Balance(name, [sides[a], sides[b]], rule.tolerance, spec)
        for a, b in combinations(places, 2)
    }
    masked = any(each.masked for each in sides)

    def agree(among: Sequence[int]) -> Sql:
        present = [not_null(sides[place].stored) for place in among]
        return all_of([*present, *(balances[each].agrees() for each in combinations(among, 2))])

    def outputs(failed: Sql) -> list[Output]:
        if not isinstance(rule, Agree):
            shown = [
                sides[0].output(f"{name}_left", failed),
                sides[1].output(f"{name}_right", failed),
                balances[0, 1].difference(f"{name}_diff", failed),
            ]
            return [each.masked() if masked else each for each in shown]

        # The first input, against the first that does not agree with it.
        def first_to_differ(title: str, output: Callable[[int], Output]) -> Output:
            texts = [as_text(output(place).stored) for place in places[1:]]
            chosen = case(
                *(
                    (negate(agree([0, place])), text)
                    for place, text in zip(places[1:], texts, strict=True)
                ),
                otherwise=texts[0],
            )
            return replace(
                output(1),
                field=replace(output(1).field, name=title),
                stored=chosen,
                value=lambda: chosen,
            )

        shown = [
            sides[0].output(f"{name}_left", failed),
            first_to_differ(f"{name}_right", lambda place: sides[place].output("", failed)),
            first_to_differ(
                f"{name}_diff", lambda place: balances[0, place].difference("", failed)
            ),
            *(
                side.output(f"{name}_{each.input}")
                for side, each in zip(sides, rule.sides, strict=True)
            ),
        ]
        rest_agree = [agree([other for other in places if other != place]) for place in places]
        several = any_of(all_of(two) for two in combinations(rest_agree, 2))
        odd = case(
            (several, None),
            *((rest, each.input) for rest, each in zip(rest_agree, rule.sides, strict=True)),
        )
        return [
            Output(Field(f"{name}_odd"), odd),
            *(each.masked() if masked else each for each in shown),
        ]

    zero = {
        side.name: cast(0, side.type.stored_as)
        for side, each in zip(sides, rule.sides, strict=True)
        if each.compute in ("sum", "count", "distinct_count")
    }
    return Prepared(agree(places), outputs, list(zip(inputs, sides, strict=True)), zero)


def _measure(scope: Scope, side: Accumulation, name: str, setting: str) -> Measure:
    value = exp.Star() if side.value is None else side.value.bound(scope.parameters)
    if side.where is None:
        return measure(scope, _AGGREGATES[side.compute or ""](value), name, setting)
    where = side.where.bound(scope.parameters)
    condition = scope.condition(where, setting)
    # Not FILTER, under which an engine still computes the value of rows that it leaves out.
    chosen = exp.Case(ifs=[exp.If(this=where, true=exp.true() if side.value is None else value)])
    found = measure(scope, _AGGREGATES[side.compute or ""](chosen), name, setting)
    if side.compute != "sum":
        return found
    return replace(found, value=case((equal(count_rows(condition), 0), 0), otherwise=found.value))
