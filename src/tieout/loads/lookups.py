"""Finds the surrogate key of each row in a dimension."""

from dataclasses import dataclass, replace

from tieout.checks import names
from tieout.checks.readings import Readings, Wanted
from tieout.datasets.base import Dataset
from tieout.engines.base import cell
from tieout.errors import counted
from tieout.loads import columns, fitting
from tieout.loads.job import Job
from tieout.loads.slots import Slot
from tieout.spec.loads import Lookup
from tieout.sql import (
    Sql,
    all_of,
    any_of,
    as_text,
    at_most,
    call,
    column,
    count_rows,
    descending,
    equal,
    is_null,
    join,
    less,
    matches,
    named,
    not_null,
    over,
    same,
    select,
)
from tieout.values.rules import Rule
from tieout.values.types import Kind

_FACT, _DIMENSION = 0, 1


@dataclass(frozen=True)
class Joined:
    join: Sql
    is_missing: Sql
    value: Sql
    """The surrogate key as its column takes it."""
    notices: list[str]


class Dimension:
    def __init__(self, job: Job, facts: Dataset, name: str, lookup: Lookup) -> None:
        self._job, self._facts, self.name, self.lookup = job, facts, name, lookup
        valid, setting = lookup.valid, f"The lookup of {name}"
        ends = [valid.from_, valid.through or valid.to] if valid else []
        self._members, (self._take, *theirs) = job.read(
            lookup.table, [lookup.take, *lookup.match.values(), *ends], setting, lookup.where
        )
        own = [*lookup.match, *([valid.at] * 2 if valid else [])]
        self._pairs = list(
            zip((names.require(each, facts, setting) for each in own), theirs, strict=True)
        )
        self.positions = list(dict.fromkeys(at for at, _ in self._pairs))
        """Those of the facts that decide."""
        self.key_type = columns.type_of_key(self._members, self._take)

    def joined(self, slot: Slot, alias: str, *, is_sure: bool) -> Joined:
        engine, size = self._job.engine, len(self.lookup.match)
        rules, notices = self._rules(is_sure=is_sure)
        keys = [
            {
                f"k{n}": rules[n].canonical(side, cell(pair[side]))
                for n, pair in enumerate(self._pairs[:size])
            }
            for side in (_FACT, _DIMENSION)
        ]
        taken = cell(self._take)
        [rule] = columns.rules_for(
            replace(self._job, spec=replace(self._job.spec, as_={}, decimal={}, date_order={})),
            self._members,
            {self._take: slot},
            is_sure=True,
        )[0].values()
        ranks = {f"r{n}": each for n, each in enumerate(rule.order(0, taken))}
        ends = {
            name: each
            for n, (_, at) in list(enumerate(self._pairs))[size:]
            for name, each in (
                (f"e{n}", rules[n].value(_DIMENSION, cell(at))),
                (f"o{n}", _is_open(cell(at))),
            )
        }
        members = select(
            keys[_DIMENSION] | ranks | ends | {"taken": fitting.fitted(slot, rule, taken)},
            self._members.relation.source,
            where=not_null(taken),
        )
        on = keys[_FACT]
        if self.lookup.valid:
            on = on | {"day": cell(self._pairs[size][_FACT])}
            members = self._valid(members, on, rules, [*ranks, "taken"])
        by = list(map(column, on))
        place = over(call("row_number"), by, [descending(column(each)) for each in ranks])
        ranked = select(
            {name: column(name) for name in [*on, "taken"]}
            | {"place": place, "rivals": over(count_rows(), by)},
            members,
        )
        table = engine.store(select(None, ranked, where=equal(column("place"), 1)))
        conditions = [same(value, column(name, alias)) for name, value in on.items()]
        torn = select(None, table, where=less(1, column("rivals")))
        if engine.rows(select([1], torn, limit=1)):
            facts = named(self._facts.relation.source, "f")
            [(count,)] = engine.rows(
                select([count_rows()], facts, join=join("semi", torn, alias, conditions))
            )
            notices += [
                f"{counted(count, 'row')} matched several rows of {self.lookup.table}, and got the "
                f"highest {self.lookup.take}."
            ] * bool(count)
        return Joined(
            join("left", table, alias, conditions),
            is_null(column("place", alias)),
            column("taken", alias),
            notices,
        )

    def _rules(self, *, is_sure: bool) -> tuple[list[Rule], list[str]]:
        wanted = []
        for n, (own, theirs) in enumerate(self._pairs):
            name = self._facts.relation.names[own]
            wishes = names.wishes(self._job.spec, [name])
            if n >= len(self.lookup.match):
                wishes = replace(wishes, kind=Kind.DATE)
            elif (
                self._members.relation.types[theirs].kind is Kind.TEXT
                and name not in self._facts.kinds
            ):
                wishes = replace(
                    wishes, kind=wishes.kind or Kind.TEXT
                )  # 1.1 and 1.10 are two members.
            wanted.append(Wanted(name, (own, theirs), wishes))
        readings = Readings(self._job.engine, [self._facts, self._members], wanted)
        readings.read_whole(readings.guessed if is_sure else ())
        return readings.rules()

    def _valid(self, members: Sql, on: dict[str, Sql], rules: list[Rule], kept: list[str]) -> Sql:
        """For each key and date among the facts, the versions that held then."""
        first, last = len(rules) - 2, len(rules) - 1
        asked = select(
            list(map(column, on)),
            select(on, self._facts.relation.source),
            group_by=list(map(column, on)),
        )
        start, end = (rules[n].value(_FACT, column("day", "a")) for n in (first, last))
        until = column(f"e{last}")
        is_before = less(end, until)
        if self.lookup.valid and self.lookup.valid.through:
            is_before = at_most(call("left", end, call("length", until)), until)
        holds = [
            not_null(start),
            any_of([column(f"o{first}"), at_most(column(f"e{first}"), start)]),
            any_of([column(f"o{last}"), is_before]),
        ]
        keys = [same(column(name, "a"), column(name, "m")) for name in on if name != "day"]
        return select(
            {name: column(name, "a") for name in on} | {name: column(name) for name in kept},
            named(asked, "a"),
            join=join("inner", members, "m", keys),
            where=all_of(holds),
        )


def _is_open(end: Sql) -> Sql:
    return any_of([is_null(end), matches(as_text(end), "-?infinity|")])
