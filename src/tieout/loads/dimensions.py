"""Brings a dimension in line with its input. A rows comparison says what is new or changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from tieout.checks.readings import Wanted
from tieout.checks.rows.compare import compare
from tieout.checks.rows.judge import MISMATCHED, SOURCE_ONLY, Comparison, has_outcome
from tieout.checks.rows.plan import Layout, Unpaired
from tieout.connections import base
from tieout.datasets.base import Dataset
from tieout.engines.base import Relation, cell
from tieout.errors import TieoutError, counted
from tieout.loads.finishing import ROW, Finishing
from tieout.loads.job import Job
from tieout.loads.slots import Slot
from tieout.loads.warehouses.base import Rows
from tieout.spec.loads import TYPE_2
from tieout.sql import (
    Operand,
    Sql,
    as_text,
    call,
    cast,
    coalesce,
    column,
    equal,
    join,
    matches,
    named,
    over,
    plus,
    same,
    select,
    try_cast,
)
from tieout.values.decide import Wishes
from tieout.values.rules import SOURCE, TARGET
from tieout.values.types import UNTYPED, ColumnType, Kind

_Values = list[tuple[Slot, Operand]]
_NO_END = "9999-12-31"


def surrogate_key(job: Job) -> str:
    primary = [] if job.is_new else job.warehouse.key_of(job.table)
    return job.spec.surrogate_key or (primary[0] if len(primary) == 1 else "sk")


def added_columns(job: Job) -> dict[str, str]:
    spec = job.spec
    versioning = {
        spec.version_column: "bigint",
        spec.start_column: "date",
        spec.end_column: "date",
        spec.active_column: "smallint",
    }
    return versioning if spec.kind == TYPE_2 else {}


@dataclass(frozen=True)
class _Held:
    """The table as it is."""

    rows: Sql
    types: Sequence[ColumnType]
    """Of the columns that are loaded, which come first, and of the surrogate key."""
    is_active: Sql | None
    version: Sql
    start: Sql


class Changes:
    def __init__(self, job: Job, finishing: Finishing, dataset: Dataset, good: Sql) -> None:
        self._job, self._finishing, self._good = job, finishing, good
        self._is_versioned, self._size = job.spec.kind == TYPE_2, len(finishing.slots)
        self._key = finishing.columns.slot(surrogate_key(job), "Name its own under surrogate_key")
        if self._key.kind is not Kind.NUMBER and not self._key.has_default:
            raise TieoutError(
                f"The surrogate key '{self._key.name}' of {job.table.name} must be a number, or "
                "have a default."
            )
        self._held = held = self._read()
        self._comparison = self._compared(dataset)
        highest = call("max", try_cast(cell(self._size), "BIGINT"))
        self._last_key = max(job.engine.rows(select([highest], held.rows))[0][0] or 0, 0)
        self._new, changed = (self._those(outcome) for outcome in (SOURCE_ONLY, MISMATCHED))
        old_key = (self._key, as_text(column("old")))
        if self._is_versioned:
            self._refuse_the_past(changed)
            ended = [self._stamp("end_column", str(job.as_of)), self._flag(active=False)]
            self._updates = job.rows([old_key, *ended], changed)
            self._inserts = [self._inserted(self._new, 0)]
            self._inserts.append(self._inserted(changed, self._inserts[0].count))
        else:
            others = [each for n, each in enumerate(self._values()) if n not in finishing.key]
            self._updates = job.rows([old_key, *others], changed)
            self._inserts = [self._inserted(self._new, 0)]

    def write(self) -> dict[str, int]:
        """Gives the flow counts."""
        warehouse, table = self._job.warehouse, self._job.table
        if warehouse.is_dry:
            updated, *inserted = (each.count for each in (self._updates, *self._inserts))
        else:
            updated = warehouse.update(table, self._updates)
            inserted = [
                warehouse.insert(warehouse.qualified(table), each) for each in self._inserts
            ]
        counts = {"insert_count": inserted[0], "match_count": self._comparison.counts["matched"]}
        if self._is_versioned:
            return counts | {"update_insert_count": inserted[1], "end_date_count": updated}
        return counts | {"update_count": updated}

    def _values(self) -> _Values:
        return [(slot, column(f"v{n}")) for n, slot in enumerate(self._finishing.slots)]

    def _slot(self, setting: str) -> Slot:
        name = getattr(self._job.spec, setting)
        return self._finishing.columns.slot(name, f"Add it, or name another under {setting}")

    def _stamp(self, setting: str, text: str) -> tuple[Slot, Operand]:
        return self._job.stamp(self._slot(setting), text)

    def _flag(self, *, active: bool) -> tuple[Slot, Operand]:
        words = "NY" if self._slot("active_column").kind is Kind.TEXT else "01"
        return self._stamp("active_column", words[active])

    @property
    def _version(self) -> Slot | None:
        """A table need not number its versions."""
        return (
            self._finishing.columns.find(self._job.spec.version_column)
            if self._is_versioned
            else None
        )

    def _read(self) -> _Held:
        job, size = self._job, self._size + 1
        slots = [*self._finishing.slots, self._key]
        if self._is_versioned:
            slots += [
                self._slot("active_column"),
                self._slot("start_column"),
                *filter(None, [self._version]),
            ]
        if job.is_new:
            source = job.engine.store_integers({"n": []})
            cells, types = (
                [cast(None, "VARCHAR")] * len(slots),
                [ColumnType(Kind.NULL)] * len(slots),
            )
        else:
            table, positions = job.read(
                job.warehouse.shown(job.table), [each.name for each in slots], "table"
            )
            source, cells = table.relation.source, [cell(at) for at in positions]
            types = [table.relation.types[at] for at in positions]
        rows = job.engine.view(select({f"c{n}": each for n, each in enumerate(cells)}, source))
        nothing = cast(None, "BIGINT")
        return _Held(
            rows,
            types[:size],
            matches(as_text(cell(size)), "(?i)1|t|true|y|yes") if self._is_versioned else None,
            try_cast(cell(size + 2), "BIGINT") if self._version else nothing,
            call("left", as_text(cell(size + 1)), 10) if self._is_versioned else nothing,
        )

    def _input(self, n: int) -> Sql:
        value = column(f"v{n}")
        return call("unhex", value) if self._finishing.slots[n].kind is Kind.BINARY else value

    def _compared(self, dataset: Dataset) -> Comparison:
        job, size, finishing = self._job, self._size, self._finishing
        untyped = {
            each.slot
            for each in finishing.columns.copied
            if dataset.relation.types[each.position].kind is Kind.UNTYPED
        }
        kinds = [
            Kind.NUMBER if each.kind is Kind.BOOLEAN else each.kind or Kind.TEXT
            for each in finishing.slots
        ]
        types = [
            base.BINARY
            if kind is Kind.BINARY
            else UNTYPED
            if kind is Kind.TEXT and slot in untyped
            else ColumnType(kind)
            for kind, slot in zip(kinds, finishing.slots, strict=True)
        ]
        titles = (*(each.name for each in finishing.slots), "")
        given = select(
            {f"c{n}": self._input(n) for n in range(size)} | {f"c{size}": ROW}, self._good
        )
        current = select(
            [cell(n) for n in range(size + 1)], self._held.rows, where=self._held.is_active
        )
        sides = [
            Dataset(
                dataset.label, Relation(job.engine.view(given), titles, (*types, base.BIGINT)), ""
            ),
            Dataset(
                job.table.name,
                Relation(job.engine.view(current), titles, tuple(self._held.types)),
                "",
            ),
        ]
        layout = Layout(
            tuple(Wanted(titles[n], (n, n), Wishes(kind=kind)) for n, kind in enumerate(kinds)),
            (
                Unpaired(SOURCE, size, "row", masked=False),
                Unpaired(TARGET, size, "key", masked=False),
            ),
            tuple(finishing.key),
            None,
            None,
            (None, None),
        )
        comparison, _ = compare(job.engine, sides, layout, False, lambda _: None)
        if repeated := comparison.counts["duplicate_keys"]:
            raise TieoutError(
                f"{job.table.name} has several {'active ' * self._is_versioned}rows for "
                f"{counted(repeated, 'business key')}, so it is not clear which to change. Keep "
                "one of each."
            )
        return comparison

    def _those(self, outcome: int) -> Sql:
        """Rows of the input, with the key of the row that each follows, and its member's past."""
        held, pairs = self._held, self._comparison.plan.keys
        keys = {
            f"k{n}": pair.rule.canonical(TARGET, cell(pair.number)) for n, pair in enumerate(pairs)
        }
        members = select(keys | {"version": held.version, "since": held.start}, held.rows)
        latest = {name: call("max", column(name)) for name in ("version", "since")}
        past = select(
            {name: column(name) for name in keys} | latest,
            members,
            group_by=list(map(column, keys)),
        )
        is_its = [
            same(pair.rule.canonical(SOURCE, self._input(pair.number)), column(f"k{n}", "p"))
            for n, pair in enumerate(pairs)
        ]
        judged = select(
            {"own": column("x0"), "old": column("x1")},
            self._comparison.judged,
            where=has_outcome(outcome),
        )
        joins = [
            join("inner", judged, "j", [equal(ROW, column("own"))]),
            join("left", past, "p", is_its),
        ]
        return self._job.engine.store(select(None, named(self._good, "g"), join=joins))

    def _refuse_the_past(self, changed: Sql) -> None:
        job = self._job
        [(latest,)] = job.engine.rows(select([call("max", column("since"))], changed))
        if latest and latest > str(job.as_of):
            raise TieoutError(
                f"{job.table.name} has a version from {latest}, which a change on {job.as_of} "
                "cannot follow. Give a later --as-of."
            )

    def _inserted(self, rows: Sql, before: int) -> Rows:
        values = self._values()
        if not self._key.has_default:
            values.append(
                (self._key, plus(self._last_key + before, over(call("row_number"), [], [ROW])))
            )
        if self._is_versioned:
            values += [self._stamp("start_column", str(self._job.as_of)), self._flag(active=True)]
            if (end := self._slot("end_column")).is_required and not end.has_default:
                values.append(self._stamp("end_column", _NO_END))
        if version := self._version:
            values.append((version, plus(coalesce(column("version"), 0), 1)))
        return self._job.rows(values, select(None, rows, order_by=[ROW]))
