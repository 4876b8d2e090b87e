"""Tables of results, which stay in the engine until someone asks for their rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tieout.engines.base import Engine
from tieout.result import MASKED, Cell, Field
from tieout.sql import (
    Sql,
    all_of,
    as_text,
    call,
    case,
    column,
    let,
    literal,
    matches,
    named,
    negate,
    select,
)

if TYPE_CHECKING:
    import pyarrow as pa

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_FORMULA = r"(?s)[=+\-@\t\r].*"
_PLAIN_NUMBER = r"[-+]?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)?"


@dataclass(frozen=True)
class Output:
    field: Field
    stored: Sql
    value: Callable[[], Sql] | None = None
    """Builds the number or date that `stored` spells. Only workbooks need it."""
    differs: Sql | None = None
    hidden: Sql | None = None
    """What a mask stands for."""

    def masked(self) -> "Output":
        return Output(
            replace(self.field, kind="text"),
            literal(MASKED),
            None,
            self.differs,
            self.hidden or self.stored,
        )


@dataclass(frozen=True)
class SqlTable:
    engine: Engine
    title: str
    count: int
    source: Sql
    make_outputs: Callable[[], Sequence[Output]]
    order_by: Callable[[], Sequence[Sql]]
    where: Sql | None = None
    with_arrays: "SqlTable | None" = None
    """The same rows with more columns, for the formats that can hold arrays."""

    @cached_property
    def outputs(self) -> Sequence[Output]:
        outputs = self.make_outputs()
        names = distinct_names(each.field.name for each in outputs)
        return [
            replace(each, field=replace(each.field, name=name))
            for each, name in zip(outputs, names, strict=True)
        ]

    @property
    def fields(self) -> Sequence[Field]:
        return [each.field for each in self.outputs]

    def cells(
        self, limit: int | None = None, *, values: bool = False, brief: bool = False
    ) -> Iterator[list[Cell]]:
        if self.count == 0:
            return
        columns: list[Sql] = []
        for each in self.outputs:
            if brief and each.field.role == "cause":
                each = replace(each, stored=literal(None))
            value = each.value() if values and each.value else None
            columns += [as_text(each.stored), as_text(value), literal(each.differs or False)]
        query = self._query({f"o{n}": each for n, each in enumerate(columns)}, limit)
        rows: Iterable[Sequence[Any]]
        if limit is not None:
            rows = self.engine.rows(query)
        else:
            batches = self.engine.batches(query)
            rows = (
                row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True)
            )
        for row in rows:
            yield list(map(Cell, row[::3], row[1::3], map(bool, row[2::3])))

    def batches(self) -> "pa.RecordBatchReader":
        if self.with_arrays is not None:
            return self.with_arrays.batches()
        return self.engine.batches(
            self._query({each.field.name: each.stored for each in self.outputs})
        )

    def write(self, path: Path, file_format: str) -> None:
        if self.with_arrays is not None and file_format != "csv":
            self.with_arrays.write(path, file_format)
            return
        columns = {each.field.name: each.stored for each in self.outputs}
        if file_format == "csv":
            columns = {
                "'" * name.startswith(_FORMULA_STARTS) + name: let(as_text(value), _inert)
                for name, value in columns.items()
            }
        self.engine.write(self._query(columns), path, file_format)

    def _query(self, columns: dict[str, Sql], limit: int | None = None) -> Sql:
        order = {f"by{n}": term for n, term in enumerate(self.order_by())}
        source = self.source
        if limit is not None:
            source = select(
                None, source, where=self.where, order_by=list(order.values()), limit=limit
            )
        # Two steps, so that no name of the user's can shadow a column that we sort by.
        inner = {f"o{n}": value for n, value in enumerate(columns.values())}
        rows = named(select(inner | order, source, where=self.where), "r")
        return select(
            {name: column(f"o{n}", "r") for n, name in enumerate(columns)},
            rows,
            order_by=[column(name, "r") for name in order],
        )


def _inert(text: Sql) -> Sql:
    """A spreadsheet would run a cell that begins like a formula. An apostrophe keeps it text."""
    is_formula = all_of([matches(text, _FORMULA), negate(matches(text, _PLAIN_NUMBER))])
    return case((is_formula, call("concat", "'", text)), otherwise=text)


def distinct_names(names: Iterable[str]) -> list[str]:
    """Ignoring case, as most readers of the table will."""
    taken: set[str] = set()
    result = []
    for name in names:
        candidate, number = name, 1
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{name}_{number}"
        taken.add(candidate.casefold())
        result.append(candidate)
    return result
