"""A groups check from its spec to its result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from tieout.checks import names
from tieout.checks.expressions import Scope
from tieout.checks.group_evidence import Part, date_position, evidence_of
from tieout.checks.grouping import Grouping, size
from tieout.checks.groups.rules import Prepared, prepare
from tieout.checks.itemizing import leeway
from tieout.checks.tables import Output, SqlTable
from tieout.checks.verdicts import groups_summary, refuse_empty
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, cell
from tieout.result import MASKED, CheckResult, Field, Table, status_of
from tieout.spec.groups import Accumulating, GroupsSpec
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    as_text,
    call,
    case,
    coalesce,
    column,
    count_rows,
    is_null,
    join,
    literal,
    named,
    negate,
    same_columns,
    select,
    star,
)
from tieout.values.types import Kind


class GroupsCheck:
    def __init__(
        self,
        spec: GroupsSpec,
        datasets: Sequence[Dataset],
        engine: Engine,
        parameters: Mapping[str, str],
    ) -> None:
        """Finds every column and expression, but reads no more than samples."""
        self._spec, self._datasets, self._engine = spec, datasets, engine
        names.require_known(spec, datasets)
        self._scopes = [Scope(engine, dataset, spec, parameters) for dataset in datasets]
        self._grouping = Grouping(
            engine, self._scopes, [each.by for each in spec.inputs.values()], spec, "inputs"
        )
        date_position(spec, self._grouping)
        self._passed = [column(f"ok{number}") for number in range(len(spec.rules))]
        self._rules = self._prepared()
        self._is_fresh = True

    def run(self, name: str) -> CheckResult:
        spec = self._spec
        groups, statement = self._grouping.settled(self._judged)
        figures = [
            count_rows(),
            count_rows(negate(all_of(self._passed))),
            *map(count_rows, self._passed),
        ]
        figures += [call("sum", size(side)) for side in range(len(self._datasets))]
        [(total, invalid, *found)] = self._engine.rows(select(figures, groups))
        passed, rows = found[: len(spec.rules)], [count or 0 for count in found[len(spec.rules) :]]
        refuse_empty(spec, self._datasets, rows)
        table, counts = self._table(groups, total), {"total": total, "invalid": invalid}
        tolerances = (
            f"{rule} {each.tolerance}"
            for rule, each in spec.rules.items()
            if isinstance(each, Accumulating) and each.tolerance
        )
        settings = {
            "Grouped by": ", ".join(self._grouping.names),
            "Tolerance": ", ".join(tolerances),
        }
        read = [notice for dataset in self._datasets for notice in dataset.notices()]
        return CheckResult(
            name,
            "groups",
            status_of(
                invalid, total, partial_match=spec.partial_match, max_invalid=spec.max_invalid
            ),
            groups_summary(invalid, total, "fail", "pass"),
            counts,
            key=tuple(self._grouping.names),
            rules={
                rule: {"passed": count, "failed": total - count}
                for rule, count in zip(spec.rules, passed, strict=True)
            },
            notices=tuple(dict.fromkeys([*self._grouping.notices, *read])),
            inputs=tuple(map(Dataset.as_input, self._datasets, spec.inputs, rows)),
            settings={label: value for label, value in settings.items() if value},
            tables={"groups": table},
            exports={"": table},
            has_records=spec.records,
            evidence=evidence_of(spec, self._grouping, groups, statement, self._parts(), counts),
        )

    def _prepared(self) -> list[Prepared]:
        return [
            prepare(self._engine, self._spec, self._scopes, n, *each)
            for n, each in enumerate(self._spec.rules.items())
        ]

    def _judged(self) -> Sql:
        # On a second round, columns may have other types.
        self._rules = self._rules if self._is_fresh else self._prepared()
        self._is_fresh, grouping = False, self._grouping
        aggregates: list[dict[str, Sql]] = [{} for _ in self._datasets]
        for rule in self._rules:
            for side, measure in rule.measures:
                aggregates[side] |= measure.aggregates()
        sides = [grouping.aggregated(side, each) for side, each in enumerate(aggregates)]
        if_absent = {name: value for rule in self._rules for name, value in rule.if_absent.items()}
        carried = {
            name: case((is_null(size(side)), if_absent[name]), otherwise=column(name))
            if name in if_absent
            else column(name)
            for side, each in enumerate(aggregates)
            for name in each
        }
        matches = [
            join(
                "left",
                rule.pairs[0].verdicts(grouping, rule.pairs[1]),
                f"p{number}",
                same_columns(grouping.keys, "g", f"p{number}"),
            )
            for number, rule in enumerate(self._rules)
            if rule.pairs
        ]
        verdicts = [
            aliased(rule.passes, passed.name)
            for rule, passed in zip(self._rules, self._passed, strict=True)
        ]
        return select(
            [star("g"), *verdicts], named(grouping.joined(sides, carried), "g"), join=matches
        )

    def _parts(self) -> list[Part]:
        parts = []
        for (name, rule), prepared, passed in zip(
            self._spec.rules.items(), self._rules, self._passed, strict=True
        ):
            shown = {each.field.name: each for each in reversed(prepared.outputs(negate(passed)))}
            tolerance = rule.tolerance if isinstance(rule, Accumulating) else None
            parts.append(
                Part(
                    name,
                    passed,
                    "rule_failed",
                    f"The rule {name} fails",
                    shown[f"{name}_left"],
                    shown[f"{name}_right"],
                    shown[f"{name}_diff"] if isinstance(rule, Accumulating) else None,
                    leeway(self._spec, Kind.NUMBER, tolerance),
                )
            )
        return parts

    def _table(self, groups: Sql, count: int) -> Table:
        def outputs() -> list[Output]:
            shown = self._grouping.outputs()
            for name, rule, passed in zip(self._spec.rules, self._rules, self._passed, strict=True):
                verdict = Output(
                    Field(name, "boolean"),
                    passed,
                    partial(as_text, passed),
                    negate(passed),
                )
                shown += [verdict, *rule.outputs(negate(passed))]
            return shown

        table = SqlTable(
            self._engine,
            "Groups",
            count,
            groups,
            outputs,
            lambda: [all_of(self._passed), *self._grouping.order()],
        )
        if not self._spec.records:
            return table
        keys, sides = self._grouping.keys, range(len(self._datasets))
        lists = [
            join(
                "left",
                self._engine.store(self._records(side)),
                f"r{side}",
                same_columns(keys, "g", f"r{side}"),
            )
            for side in sides
        ]
        arrays = [column(f"records{side}") for side in sides]
        source = select([star("g"), *arrays], named(groups, "g"), join=lists)
        more = [
            Output(Field(name, "records"), coalesce(array, exp.Array()))
            for name, array in zip(self._spec.inputs, arrays, strict=True)
        ]
        return replace(
            table,
            with_arrays=replace(table, source=source, make_outputs=lambda: [*outputs(), *more]),
        )

    def _records(self, side: int) -> Sql:
        scope, keys = self._scopes[side], list(map(column, self._grouping.keys))
        masked_keys = self._grouping.masked_positions(side)
        fields = [
            exp.PropertyEQ(
                this=exp.to_identifier(name, quoted=True),
                expression=literal(MASKED)
                if scope.is_masked(at) or at in masked_keys
                else cell(at),
            )
            for at, name in enumerate(scope.dataset.relation.names)
        ]
        records = call("list_sort", call("list", exp.Struct(expressions=fields)))
        return select(
            [*keys, aliased(records, f"records{side}")], self._grouping.rows(side), group_by=keys
        )
