"""What every step of one file's load works with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from datetime import date

from tieout.background import started
from tieout.checks import names
from tieout.connections.base import TableName
from tieout.datasets import database
from tieout.datasets.base import Context, Dataset
from tieout.engines.base import Engine
from tieout.errors import TieoutError
from tieout.loads import fitting
from tieout.loads.slots import Slot
from tieout.loads.warehouses.base import Rows, Warehouse
from tieout.spec.connections import SqlText, TableSpec
from tieout.spec.loads import LoadSpec
from tieout.sql import Operand, Sql, call, cast, select
from tieout.values.rules import Reading, Rule
from tieout.values.types import UNTYPED, Kind


@dataclass(frozen=True)
class Job:
    spec: LoadSpec
    engine: Engine
    context: Context
    warehouse: Warehouse
    table: TableName
    parameters: Mapping[str, str]
    as_of: date
    file_name: str
    load_id: str
    _background: list[Future[int]] = field(default_factory=list)

    @property
    def is_new(self) -> bool:
        return not self.warehouse.exists(self.table)

    def read(
        self, table: str, columns: Iterable[str], setting: str, where: SqlText | None = None
    ) -> tuple[Dataset, list[int]]:
        """Some columns of a table as the transaction sees them, and their positions."""
        spec = TableSpec(connection=self.warehouse.spec, table=table, where=where)
        dataset = database.table_in(
            self.warehouse, spec, self.parameters, self.engine, self.context
        )
        positions = [names.require(each, dataset, setting) for each in columns]
        return dataset.fetched(positions), positions

    def rows(
        self,
        columns: Sequence[tuple[Slot, Operand]],
        source: Sql,
        join: Sequence[Sql] = (),
        *,
        waits: bool = True,
    ) -> Rows:
        prefix, path = self.warehouse.binary_prefix, self.context.scratch()
        values = {
            f"c{n}": call("concat", prefix, value) if slot.kind is Kind.BINARY else value
            for n, (slot, value) in enumerate(columns)
        }
        writing = self.beside(
            lambda: self.engine.write(select(values, source, join=join), path, "csv")
        )
        if waits:
            writing.result()
        return Rows(self.engine, path, [slot for slot, _ in columns], writing)

    def beside(self, work: Callable[[], int]) -> Future[int]:
        self._background.append(started(work))
        return self._background[-1]

    def close(self) -> None:
        while not all(each.done() for each in self._background):
            self.engine.interrupt()
            wait(self._background, 0.05)

    def stamp(self, slot: Slot, text: str) -> tuple[Slot, Operand]:
        """A value of our own, as its column takes it."""
        rule, found = Rule(slot.kind or Kind.TEXT, (Reading(UNTYPED),)), None
        if slot.kind is not None:
            value = fitting.fitted(slot, rule, cast(text, "VARCHAR"))
            [(found,)] = self.engine.rows(select([value], self.engine.store_integers({"n": [1]})))
        if found is None:
            raise TieoutError(
                f"'{slot.name}' of {self.table.name} is {slot.declared}, which cannot hold "
                f"'{text}'. Widen it."
            )
        return slot, found
