"""The totals check: aggregates of two datasets, by group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from tieout.checks import names
from tieout.checks.expressions import Scope
from tieout.checks.group_evidence import Part, date_position, evidence_of
from tieout.checks.grouping import LEVEL, Grouping, size
from tieout.checks.itemizing import leeway
from tieout.checks.measures import Balance, measure
from tieout.checks.rows.plan import SIDE_NAMES, SIDES
from tieout.checks.tables import Output, SqlTable
from tieout.checks.verdicts import groups_summary, refuse_empty
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine
from tieout.errors import TieoutError
from tieout.result import CheckResult, Field, Table, status_of
from tieout.spec.checks import IfPresent
from tieout.spec.totals import Metric, TotalsSpec
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    any_of,
    as_text,
    call,
    case,
    column,
    count_rows,
    equal,
    is_null,
    join,
    literal,
    named,
    negate,
    not_null,
    only,
    same,
    select,
    star,
    union_all,
)
from tieout.values.types import Kind

_IS_VALID = column("is_valid")


@dataclass(frozen=True)
class _Compared:
    grouping: Grouping
    balances: Mapping[str, Balance]
    groups: Sql
    """Each group with both sides' measures, whether each metric agrees (ok0...), and is_valid."""
    statement: Sql
    rollup: bool


def scopes_of(
    spec: TotalsSpec, datasets: Sequence[Dataset], engine: Engine, parameters: Mapping[str, str]
) -> tuple[TotalsSpec, list[Scope], Scope]:
    """The spec with masks in either side's names, each side, and the target in its own names."""
    names.require_known(spec, datasets)
    renamed = {
        old: new
        for old, new in spec.map.items()
        if names.position_of(new, datasets[1].relation.names) is not None
    }
    for old in (each for each in spec.map if not isinstance(each, IfPresent)):
        names.require(old, datasets[0], "map")
        names.require(spec.map[old], datasets[1], "map")
    masks = (*spec.mask, *(old for old, new in renamed.items() if new in spec.mask))
    spec = replace(spec, mask=masks)
    scopes = [
        Scope(engine, datasets[0], spec, parameters),
        Scope(engine, datasets[1], spec, parameters, renamed),
    ]
    return spec, scopes, scopes[1].preferring_own_names()


class TotalsCheck:
    def __init__(
        self,
        spec: TotalsSpec,
        datasets: Sequence[Dataset],
        engine: Engine,
        parameters: Mapping[str, str],
    ) -> None:
        """Finds every column and expression, but reads no more than samples."""
        self._spec, self._datasets, self._engine = spec, datasets, engine
        spec, self._scopes, self._own_names = scopes_of(spec, datasets, engine, parameters)
        by = names.split(spec.group_by, datasets[0].relation.names)
        self._grouping = Grouping(engine, self._scopes, [by, by], spec, "group_by")
        key = [name for name in names.split(spec.key, datasets[0].relation.names) if name not in by]
        date_position(spec, self._grouping)
        self._by_key = None
        if any(metric.detail for metric in spec.metrics.values()):
            self._by_key = Grouping(engine, self._scopes, [by + key] * 2, spec, "key")
        self._unused = [self._balances(spec.metrics)]

    def run(self, name: str) -> CheckResult:
        spec, engine = self._spec, self._engine
        summary = self._compare(self._grouping, spec.metrics, rollup=spec.rollup)
        is_leaf = equal(LEVEL, len(self._grouping.keys))
        figures = [
            count_rows(),
            count_rows(negate(_IS_VALID)),
            *(only(call("sum", size(side)), is_leaf) for side in SIDES),
        ]
        for number, balance in enumerate(summary.balances.values()):
            figures += [
                count_rows(negate(column(f"ok{number}"))),
                count_rows(any_of(not_null(each.stored) for each in balance.sides)),
            ]
        [(total, invalid, *found)] = engine.rows(select(figures, summary.groups))
        rows, differing, with_values = [count or 0 for count in found[:2]], found[2::2], found[3::2]
        refuse_empty(spec, self._datasets, rows)
        if any(rows) and (
            empty := [
                metric for metric, count in zip(spec.metrics, with_values, strict=True) if not count
            ]
        ):
            raise TieoutError(
                f"The metric '{empty[0]}' is NULL throughout on both sides, so it proves nothing. "
                "Check its columns, or remove it."
            )
        counts = {"total": total, "invalid": invalid}
        tables = {"summary": self._table("Summary", summary, total * len(spec.metrics))}
        if self._by_key is not None:
            counts["detail"], tables["detail"] = self._detail(self._by_key, summary)
        tolerances = ", ".join(
            f"{metric} {each.tolerance}" for metric, each in spec.metrics.items() if each.tolerance
        )
        settings = {
            "Grouped by": ", ".join(self._grouping.names) + " with subtotals" * spec.rollup,
            "Tolerance": tolerances,
        }
        for metric, each in spec.metrics.items():
            settings[f"Metric {metric}"] = str(each.source) + (
                f" against {each.target}"
                if each.target and each.target.text != each.source.text
                else ""
            )
        read = [notice for dataset in self._datasets for notice in dataset.notices()]
        columns = {
            metric: count for metric, count in zip(spec.metrics, differing, strict=True) if count
        }
        return CheckResult(
            name,
            "totals",
            status_of(
                invalid, total, partial_match=spec.partial_match, max_invalid=spec.max_invalid
            ),
            groups_summary(invalid, total, "differ", "agree")
            if self._grouping.keys
            else f"The totals {'differ' if invalid else 'agree'}.",
            counts,
            key=tuple(self._grouping.names),
            columns=columns,
            notices=tuple(dict.fromkeys([*self._grouping.notices, *read])),
            inputs=tuple(map(Dataset.as_input, self._datasets, SIDE_NAMES, rows)),
            settings={label: value for label, value in settings.items() if value},
            tables=tables,
            exports={"" if table == "summary" else table: each for table, each in tables.items()},
            evidence=evidence_of(
                spec,
                self._grouping,
                summary.groups,
                summary.statement,
                self._parts(summary),
                counts,
            ),
        )

    def _parts(self, summary: _Compared) -> list[Part]:
        lone = [(is_null(size(1 - side)), f"{SIDE_NAMES[side]}_only") for side in SIDES]
        parts = []
        for number, (name, balance) in enumerate(summary.balances.items()):
            source, target = (
                each.output("").masked() if balance.masked else each.output("")
                for each in balance.sides
            )
            parts.append(
                Part(
                    name,
                    column(f"ok{number}"),
                    case(*lone, otherwise="mismatched"),
                    f"The metric {name} differs",
                    source,
                    target,
                    balance.difference("", none_is_zero=True)
                    if balance.rule.kind is Kind.NUMBER
                    else None,
                    leeway(self._spec, balance.rule.kind, self._spec.metrics[name].tolerance),
                )
            )
        return parts

    def _balances(self, metrics: Mapping[str, Metric]) -> dict[str, Balance]:
        balances = {}
        for number, (name, metric) in enumerate(metrics.items()):
            # The source's expression is translated by `map`. The target's own is in its own names.
            scopes = (self._scopes[0], self._own_names if metric.target else self._scopes[1])
            sides = [
                measure(
                    scope,
                    written.bound(scope.parameters),
                    f"m{number}_{side}",
                    f"The metric '{name}'",
                )
                for side, (scope, written) in enumerate(
                    zip(scopes, (metric.source, metric.target or metric.source), strict=True)
                )
            ]
            balances[name] = Balance(name, sides, metric.tolerance, self._spec)
        return balances

    def _compare(
        self,
        grouping: Grouping,
        metrics: Mapping[str, Metric],
        *,
        rollup: bool = False,
        inside: Sql | None = None,
    ) -> _Compared:
        balances: dict[str, Balance] = {}

        def compute() -> Sql:
            # On a second round, columns may have other types.
            balances.update(self._unused.pop() if self._unused else self._balances(metrics))
            aggregates = [
                {
                    name: value
                    for each in balances.values()
                    for name, value in each.sides[side].aggregates().items()
                }
                for side in SIDES
            ]
            sides = [
                grouping.aggregated(
                    side,
                    aggregates[side],
                    None if inside is None else self._rows_inside(grouping, side, inside),
                    rollup=rollup,
                )
                for side in SIDES
            ]
            joined = grouping.joined(
                sides, {name: column(name) for each in aggregates for name in each}, rollup=rollup
            )
            on_both = all_of(not_null(size(side)) for side in SIDES)
            agreeing = [
                aliased(all_of([on_both, each.agrees()]), f"ok{n}")
                for n, each in enumerate(balances.values())
            ]
            is_valid = all_of(column(f"ok{n}") for n in range(len(balances)))
            return select(
                [star(), aliased(is_valid, "is_valid")], select([star(), *agreeing], joined)
            )

        return _Compared(grouping, balances, *grouping.settled(compute), rollup)

    def _rows_inside(self, by_key: Grouping, side: int, groups: Sql) -> Sql:
        on = [
            same(value, column(key, "g")) for key, value in self._grouping.key_columns(side).items()
        ]
        return select(
            [star("r")], named(by_key.rows(side), "r"), join=join("semi", groups, "g", on)
        )

    def _detail(self, by_key: Grouping, summary: _Compared) -> tuple[int, Table]:
        is_leaf = equal(LEVEL, len(self._grouping.keys))
        invalid = select(
            [*map(column, self._grouping.keys), LEVEL],
            summary.groups,
            where=all_of([is_leaf, negate(_IS_VALID)]),
        )
        metrics = {name: metric for name, metric in self._spec.metrics.items() if metric.detail}
        detail = self._compare(by_key, metrics, inside=invalid)
        figures = [
            count_rows(negate(column(name)))
            for name in ("is_valid", *(f"ok{n}" for n in range(len(metrics))))
        ]
        [(keys, *by_metric)] = self._engine.rows(select(figures, detail.groups))
        return keys, self._table("Keys that differ", detail, sum(by_metric), only_differing=True)

    def _table(
        self, title: str, compared: _Compared, count: int, *, only_differing: bool = False
    ) -> Table:
        """A row for each group and metric. Values are text, since metrics differ in type."""
        grouping, parts = compared.grouping, []
        verdicts = [(is_null(size(1 - side)), f"only in {SIDE_NAMES[side]}") for side in SIDES]
        for number, (name, balance) in enumerate(compared.balances.items()):
            ok = column(f"ok{number}")
            shown = [
                each.output(side) for side, each in zip(SIDE_NAMES, balance.sides, strict=True)
            ]
            shown = [each.masked() if balance.masked else each for each in shown] + [
                balance.difference("difference")
            ]
            columns: dict[str, Sql] = {
                key: column(key) for key in (*grouping.keys, "level", "is_valid")
            }
            columns |= {
                "place": literal(number),
                "metric": literal(name),
                "ok": ok,
                "verdict": case(*verdicts, (ok, "agrees"), otherwise="differs"),
            }
            columns |= {each.field.name: as_text(each.stored) for each in shown}
            parts.append(
                select(columns, compared.groups, where=negate(ok) if only_differing else None)
            )

        def outputs() -> list[Output]:
            differs = negate(column("ok"))
            values = [
                Output(Field(name, "number"), column(name), partial(column, name), differs)
                for name in (*SIDE_NAMES, "difference")
            ]
            level = [
                Output(Field("level", "number", "label"), LEVEL, lambda: as_text(LEVEL))
            ] * compared.rollup
            return [
                *grouping.outputs(rollup=compared.rollup),
                *level,
                Output(Field("metric"), column("metric")),
                *values,
                Output(Field("verdict"), column("verdict"), None, differs),
            ]

        return SqlTable(
            self._engine,
            title,
            count,
            union_all(parts),
            outputs,
            lambda: [_IS_VALID, *grouping.order(), column("place")],
        )
