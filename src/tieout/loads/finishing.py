"""Turns a dataset's rows into those of the table, and sets aside the ones that cannot be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice

from tieout.checks import itemizing, names
from tieout.datasets.base import Dataset
from tieout.engines.base import ArrowScan, ParquetScan, cell, unfit
from tieout.loads import fitting
from tieout.loads.columns import Columns
from tieout.loads.job import Job
from tieout.loads.lookups import Dimension
from tieout.loads.slots import Slot
from tieout.result import MASKED
from tieout.sql import (
    Sql,
    all_of,
    any_of,
    as_text,
    call,
    case,
    cast,
    coalesce,
    column,
    count_rows,
    equal,
    is_null,
    join,
    less,
    literal,
    named,
    negate,
    over,
    select,
    union_all,
)

REJECT_COLUMNS = ("file", "line", "dimension", "natural_key", "reason", "row")
ROW = column("n")


@dataclass(frozen=True)
class _Fault:
    condition: Sql
    reason: str
    dimension: str | None = None
    key: Sequence[int] = ()


@dataclass(frozen=True)
class Sorted:
    good: Sql
    """The values as v0, v1 and so on, and `ROW`."""
    total: int
    rejected: int
    rejects: Sql | None
    """In `REJECT_COLUMNS`."""


class Finishing:
    def __init__(
        self,
        job: Job,
        dataset: Dataset,
        first: Mapping[str, str],
        last: Mapping[str, str],
        *,
        is_sure: bool,
    ) -> None:
        """`first` and `last` are the columns that the load adds, with their types."""
        self._job, self._dataset, spec = job, dataset, job.spec
        dimensions = [Dimension(job, dataset, *each) for each in spec.lookups.items()]
        own = {**first, **{each.name: each.key_type for each in dimensions}, **last}
        self.columns = columns = Columns(job, dataset, own, is_sure=is_sure)
        self.notices, self._joins = list(columns.notices), list[Sql]()
        self.slots: list[Slot] = []
        self._values: list[Sql] = []
        self._may_be_null: list[Sql] = []
        self._faults: list[_Fault] = []
        for each in dimensions:
            slot = columns.slot(each.name, "Add it, or name the lookup after another")
            found = each.joined(slot, f"d{len(self._joins)}", is_sure=is_sure)
            self._joins.append(found.join)
            self.notices += found.notices
            table = each.lookup.table
            self._faults.append(
                _Fault(found.is_missing, f"It is not in {table}.", table, each.positions)
            )
            self._add(slot, found.value, negate(found.is_missing), literal(False))
        given = names.split(spec.key or spec.replace_by, [each.name for each in columns.slots])
        looked_up = list(self.slots)
        deciding = [
            columns.of(name, "key" if spec.key else "replace_by")
            for name in given
            if columns.find(name) not in looked_up
        ]
        for copied in columns.copied:
            slot, raw = copied.slot, cell(copied.position)
            is_present = fitting.is_present(copied.rule, raw)
            is_required = slot.is_required or copied in deciding
            if is_required:
                self._faults.append(_Fault(negate(is_present), f"{slot.name} is empty."))
            may_be_null = literal(False) if is_required else negate(is_present)
            self._add(slot, fitting.fitted(slot, copied.rule, raw), is_present, may_be_null)
        chosen = [each.slot for each in deciding] + [
            each for each in map(columns.find, given) if each in looked_up
        ]
        self.key = [self.slots.index(each) for each in chosen if each]
        """Among `slots`: the business key, or the columns to replace by."""
        if spec.is_dimension:
            by = [each.rule.canonical_text(0, cell(each.position)) for each in deciding]
            by += [self._values[n] for n in self.key[len(by) :]]
            is_repeated = all_of(
                [less(1, over(count_rows(), by)), *(negate(is_null(each)) for each in by)]
            )
            self._faults.append(
                _Fault(
                    is_repeated,
                    "Its key is repeated.",
                    spec.table,
                    [each.position for each in deciding],
                )
            )

    def trusting(self) -> tuple[list[Sql], Sql, list[Sql]]:
        """The values, their source and its joins, in a query that stops at the first reject."""
        stop = unfit("A row cannot be loaded.", literal(""))
        values = [
            coalesce(value, case((negate(may_be_null), stop)))
            for value, may_be_null in zip(self._values, self._may_be_null, strict=True)
        ]
        return values, named(self._dataset.relation.source, "f"), self._joins

    def sorted(self) -> Sorted:
        engine, dataset, path = self._job.engine, self._dataset, self._job.context.scratch()
        number = call("row_id") if dataset.row_number is None else cell(dataset.row_number)
        shown = [at for at in range(len(dataset.relation.names)) if at != dataset.row_number]
        inner = {f"v{n}": cast(each, "VARCHAR") for n, each in enumerate(self._values)} | {
            "n": number
        }
        flags = {f"p{n}": coalesce(each.condition, False) for n, each in enumerate(self._faults)}
        raw = {f"t{at}": as_text(cell(at)) for at in shown}
        looked_up = select(
            inner | flags | raw, named(dataset.relation.source, "f"), join=self._joins
        )
        is_bad = any_of(map(column, flags))
        every = {name: column(name) for name in inner | flags} | {
            name: case((is_bad, column(name))) for name in raw
        }
        # Through a file, so that memory does not grow with the rows.
        total = engine.write(select(every, looked_up), path, "parquet")
        found = engine.attach(ParquetScan((path,))).source
        rows = engine.view(select({name: cell(n) for n, name in enumerate(every)}, found))
        figures = [
            count_rows(is_bad),
            call("max", case((is_bad, ROW))),
            *(count_rows(column(each)) for each in flags),
        ]
        [(rejected, last, *counts)] = engine.rows(select(figures, rows))
        good = engine.view(select([column(each) for each in inner], rows, where=negate(is_bad)))
        present = [n for n, each in enumerate(counts) if each]
        return Sorted(
            good, total, rejected, self._rejects(rows, shown, present, last) if rejected else None
        )

    def _add(self, slot: Slot, value: Sql, is_present: Sql, may_be_null: Sql) -> None:
        self.slots.append(slot)
        self._values.append(value)
        self._may_be_null.append(may_be_null)
        reason = f"{slot.name} does not fit {slot.declared or 'its column'}."
        self._faults.append(_Fault(all_of([is_present, is_null(value)]), reason))

    def _rejects(self, rows: Sql, shown: Sequence[int], faults: Sequence[int], last: int) -> Sql:
        import numpy as np
        import pyarrow as pa

        engine, dataset = self._job.engine, self._dataset
        titles = dataset.relation.names
        masked = names.chosen(self._job.spec.mask, titles, self._job.spec.map)
        texts = {at: literal(MASKED) if at in masked else column(f"t{at}") for at in shown}
        found = []
        for n in faults:
            fault = self._faults[n]
            parts = [call("concat", f"{titles[at]}=", coalesce(texts[at], "")) for at in fault.key]
            values = {
                "n": ROW,
                "dimension": cast(fault.dimension, "VARCHAR"),
                "natural_key": call("concat_ws", ", ", *parts) if parts else cast(None, "VARCHAR"),
                "reason": literal(fault.reason),
                "row": itemizing.json_object({titles[at]: each for at, each in texts.items()}),
            }
            found.append(select(values, rows, where=column(f"p{n}")))
        line: Sql = cast(None, "BIGINT")
        joins = []
        if dataset.row_number is not None:
            lines = next((each.lines() for each in dataset.parts if each.lines), count(1))
            table = pa.table(
                {
                    "n": np.arange(1, last + 1),
                    "line": np.fromiter(islice(lines, last), np.int64, last),
                }
            )
            joins.append(
                join(
                    "left", engine.attach(ArrowScan(table)).source, "l", [equal(ROW, cell(0, "l"))]
                )
            )
            line = cell(1, "l")
        listed = {"file": literal(self._job.file_name), "line": line} | {
            each: column(each) for each in REJECT_COLUMNS[2:]
        }
        return engine.store(
            select(
                {f"c{n}": each for n, each in enumerate(listed.values())},
                named(union_all(found), "r"),
                join=joins,
            )
        )
