"""Groups several datasets by columns that pair, under the rules of equality for keys."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from tieout.checks import names
from tieout.checks.expressions import Scope, with_sure_types
from tieout.checks.readings import (
    Readings,
    Wanted,
    casts_doubt,
    merging,
    read_alike,
    text_key_notice,
)
from tieout.checks.tables import Output
from tieout.engines.base import Engine, cell
from tieout.result import Field
from tieout.spec.checks import CheckSpec
from tieout.sql import (
    Sql,
    aliased,
    any_of,
    as_text,
    call,
    case,
    cast,
    coalesce,
    column,
    count_rows,
    differs,
    is_null,
    join,
    less,
    literal,
    minus,
    named,
    same,
    select,
    star,
)
from tieout.values.rules import MISFIT, Rule
from tieout.values.types import Kind

LEVEL = column("level")
"""How many of the keys a group has. Subtotals have fewer than all."""


def size(side: int) -> Sql:
    """A group's number of rows on a side, or NULL where the side lacks it."""
    return column(f"n{side}")


class Grouping:
    def __init__(
        self,
        engine: Engine,
        scopes: Sequence[Scope],
        fields: Sequence[Sequence[str]],
        spec: CheckSpec,
        setting: str,
    ) -> None:
        """`fields` has the names of each dataset's keys."""
        self._engine, self._scopes = engine, scopes
        self._wanted = []
        for given in zip(*fields, strict=True):
            positions = tuple(
                scope.position(name, setting) for scope, name in zip(scopes, given, strict=True)
            )
            found = [
                scope.dataset.relation.names[at]
                for scope, at in zip(scopes, positions, strict=True)
            ]
            masked = any(map(Scope.is_masked, scopes, positions))
            self._wanted.append(Wanted(found[0], positions, names.wishes(spec, found), masked))
        self._readings = Readings(engine, [scope.dataset for scope in scopes], self._wanted)
        self._as_text: set[int] = set()
        self.rules, self.notices = self._readings.rules()
        self.names = [each.name for each in self._wanted]
        self.masked = [each.masked for each in self._wanted]
        self.keys = [f"k{n}" for n in range(len(self._wanted))]

    def key_columns(self, side: int) -> dict[str, Sql]:
        columns = zip(self.keys, self.rules, self._wanted, strict=True)
        return {
            key: rule.canonical(side, cell(wanted.positions[side])) for key, rule, wanted in columns
        }

    def masked_positions(self, side: int) -> set[int]:
        return {each.positions[side] for each in self._wanted if each.masked}

    def rows(self, side: int) -> Sql:
        """A dataset with its keys added."""
        keys = [aliased(value, key) for key, value in self.key_columns(side).items()]
        return select([star(), *keys], self._readings.rows(side))

    def aggregated(
        self,
        side: int,
        aggregates: Mapping[str, Sql],
        rows: Sql | None = None,
        *,
        rollup: bool = False,
    ) -> Sql:
        keys = list(map(column, self.keys))
        level: Sql = literal(len(keys))
        for key in keys if rollup else ():
            level = minus(level, call("grouping", key))
        respelt = [differs(keys[number], each) for number, each in self._spelt(side).items()]
        columns = dict(zip(self.keys, keys, strict=True)) | {
            "level": cast(level, "TINYINT"),
            f"n{side}": count_rows()
            if (weight := self._scopes[side].dataset.weight) is None
            else cast(coalesce(call("sum", cell(weight)), 0), "BIGINT"),
        }
        columns[f"respelt{side}"] = call("bool_or", any_of(respelt)) if respelt else literal(False)
        return select(
            columns | dict(aggregates),
            rows or self.rows(side),
            group_by=[exp.Rollup(expressions=keys)] if rollup else keys,
        )

    def joined(
        self, sides: Sequence[Sql], carried: Mapping[str, Sql], *, rollup: bool = False
    ) -> Sql:
        """A row for every group that any side has, with the `carried` columns of each."""

        def so_far(name: str, count: int) -> Sql:
            return coalesce(*(column(name, f"g{side}") for side in range(count)))

        on = [*self.keys, "level"] if rollup or not self.keys else self.keys
        joins = [
            join(
                "full",
                sides[side],
                f"g{side}",
                [same(so_far(name, side), column(name, f"g{side}")) for name in on],
            )
            for side in range(1, len(sides))
        ]
        columns = {name: so_far(name, len(sides)) for name in (*self.keys, "level")}
        own = [f"{name}{side}" for side in range(len(sides)) for name in ("n", "respelt")]
        return select(
            columns | {name: column(name) for name in own} | dict(carried),
            named(sides[0], "g0"),
            join=joins,
        )

    def settled(self, query: Callable[[], Sql]) -> tuple[Sql, Sql]:
        """The joined groups, stored once no guess about a column is in doubt, and their query."""

        def compute() -> tuple[Sql, Sql]:
            return self._engine.store(made := query()), made

        while True:
            groups, made = with_sure_types(compute, [scope.cells for scope in self._scopes])
            if not self._reconsider(groups):
                return groups, made
            self._engine.drop(groups)

    def outputs(self, *, rollup: bool = False) -> list[Output]:
        outputs = []
        for number, (rule, wanted) in enumerate(zip(self.rules, self._wanted, strict=True)):
            value = _shown(rule, column(self.keys[number]))
            shown = (
                case((less(number, LEVEL), as_text(value)), otherwise="(all)") if rollup else value
            )
            kind = rule.kind if rule.kind in (Kind.NUMBER, Kind.DATE) else Kind.TEXT
            output = Output(Field(wanted.name, str(kind), "key"), shown, partial(as_text, shown))
            outputs.append(output.masked() if wanted.masked else output)
        return outputs

    def order(self) -> list[Sql]:
        """Each subtotal comes after its groups."""
        return [
            term
            for number, (key, rule, wanted) in enumerate(
                zip(self.keys, self.rules, self._wanted, strict=True)
            )
            if not wanted.masked
            for term in (less(LEVEL, number + 1), rule.position(column(key)), column(key))
        ]

    def _spelt(self, side: int) -> dict[int, Sql]:
        """By key, the cells in which reading by value could merge two groups."""
        return {
            number: cell(self._wanted[number].positions[side])
            for number, rule in enumerate(self.rules)
            if self._readings.could_merge(number, rule, side)
        }

    def _reconsider(self, groups: Sql) -> bool:
        engine, sides, keys = self._engine, range(len(self._scopes)), list(map(column, self.keys))
        if not self._readings.guessed and not any(map(self._spelt, sides)):
            return False
        one_sided = any_of(is_null(size(side)) for side in sides)
        [(lacking, *respelt)] = engine.rows(
            select(
                [count_rows(one_sided), *(count_rows(column(f"respelt{side}")) for side in sides)],
                groups,
            )
        )
        for side in (each for each in sides if respelt[each]):
            self._as_text |= merging(engine, self._spelt(side), self.rows(side), keys)
        for number in self._readings.guessed.copy() if lacking else ():
            rule = self.rules[number]
            is_unread = (
                literal(True)
                if rule.kind is Kind.TEXT
                else call("startswith", as_text(keys[number]), MISFIT)
            )
            if casts_doubt(
                engine,
                rule,
                [case((is_unread, as_text(_shown(rule, keys[number]))))],
                groups,
                one_sided,
            ):
                self._readings.read_whole([number])
        earlier, (rules, self.notices) = self.rules, self._readings.rules()
        self.rules = [
            replace(rule, kind=Kind.TEXT) if n in self._as_text else rule
            for n, rule in enumerate(rules)
        ]
        self.notices += [text_key_notice(self.names[number]) for number in sorted(self._as_text)]
        return not read_alike(self.rules, earlier)


def _shown(rule: Rule, canonical: Sql) -> Sql:
    if rule.kind is Kind.TEXT or rule.is_native:
        return canonical
    return call("replace_first", canonical, f"^{MISFIT}", "")
