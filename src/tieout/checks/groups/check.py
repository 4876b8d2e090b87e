"""A groups check from its spec to its result."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from tieout.checks import names
from tieout.checks.expressions import Scope
from tieout.checks.group_evidence import Part, date_position, evidence_of, key_texts, record_of
from tieout.checks.grouping import Grouping, size
from tieout.checks.groups.rules import Prepared, prepare
from tieout.checks.itemizing import json_object, leeway
from tieout.checks.tables import Output, SqlTable
from tieout.checks.verdicts import groups_summary, refuse_empty
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, cell
from tieout.evidence import Hide
from tieout.result import MASKED, CheckResult, Field, Table, status_of
from tieout.spec.groups import Accumulating, GroupsSpec
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    as_text,
    at_most,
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
    over,
    same_columns,
    select,
    star,
)
from tieout.values.types import Kind

_GROUPS_KEPT, _ROWS_KEPT, _COLUMNS_KEPT = 100, 10, 30
"""In the hub, of the records behind the groups that fail."""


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
            evidence=replace(
                evidence_of(spec, self._grouping, groups, statement, self._parts(), counts),
                records=partial(self._behind, groups) if invalid else None,
            ),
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

    def _behind(self, groups: Sql, hide: Hide) -> dict[str, object]:
        grouping, keys = self._grouping, list(map(column, self._grouping.keys))
        named_keys = dict(zip(grouping.keys, keys, strict=True)) | {
            "record": record_of(grouping, key_texts(grouping, hide))
        }
        failed = self._engine.store(
            select(
                named_keys,
                groups,
                where=negate(all_of(self._passed)),
                order_by=keys,
                limit=_GROUPS_KEPT,
            )
        )
        found: dict[str, dict[str, list[object]]] = {}
        for side, (name, scope) in enumerate(zip(self._spec.inputs, self._scopes, strict=True)):
            hidden, dataset = grouping.masked_positions(side), scope.dataset
            texts = {
                title: literal(MASKED)
                if scope.is_masked(at) or at in hidden
                else call("left", as_text(cell(at)), 200)
                for at, title in list(enumerate(dataset.relation.names))[:_COLUMNS_KEPT]
                if dataset.relation.types[at].kind is not Kind.NULL
            }
            record, row = column("record"), column("texts")
            rows = select(
                {"record": record, "texts": json_object(texts)},
                named(grouping.rows(side), "r"),
                join=join("inner", failed, "g", same_columns(grouping.keys, "r", "g")),
            )
            placed = select(
                [star(), aliased(over(call("row_number"), [record], [row]), "place")], rows
            )
            for key, values in self._engine.rows(
                select(
                    [record, row],
                    placed,
                    where=at_most(column("place"), _ROWS_KEPT),
                    order_by=[record, row],
                )
            ):
                found.setdefault(key, {each: [] for each in self._spec.inputs})[name].append(
                    json.loads(values)
                )
        return dict(found)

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
