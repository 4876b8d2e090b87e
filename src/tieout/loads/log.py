"""The warehouse's own record of its loads. It is written in the transaction of the rows."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from tieout.checks import names
from tieout.connections.base import TableName
from tieout.errors import TieoutError, listed
from tieout.loads.warehouses.base import Warehouse

_COLUMNS = {
    "entry": "bigint",
    "load_id": "bigint",
    "load_name": "text",
    "table_name": "text",
    "file_name": "text",
    "action": "text",
    "row_count": "bigint",
    "logged_at": "timestamp",
    "checksum": "text",
    "detail": "text",
}


@dataclass(frozen=True)
class Entry:
    """A load that was committed."""

    load_id: str
    load_name: str
    file_name: str
    checksum: str | None
    logged_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    detail: Mapping[str, Any] = field(default_factory=dict)
    """Its `counts`, its `flow` counts and `variance`, and the `version` of its file."""


class Log:
    def __init__(self, warehouse: Warehouse, name: str, of: TableName) -> None:
        self._warehouse, self._table = warehouse, warehouse.place_of(name)
        self._subject = of.name if of.schema == self._table.schema else f"{of.schema}.{of.name}"
        self._columns, self._last = list(_COLUMNS), 0
        self.every: list[Entry] = []
        self.current: list[Entry] = []
        """Those since the table was last created."""
        if self._table == of:
            raise TieoutError(
                f"log_table names {of.name}, which is the table to load. Name another."
            )
        if warehouse.exists(self._table):
            self._read()
        if not warehouse.exists(of):
            self.current = []

    def latest(self) -> dict[str, Entry]:
        """By the name of the file."""
        return {each.file_name: each for each in self.current}

    def require_table(self) -> None:
        warehouse = self._warehouse
        if not warehouse.exists(self._table):
            slots = [warehouse.new_slot(*each) for each in _COLUMNS.items()]
            warehouse.create_shared(self._table, slots)

    def append(self, entry: Entry, actions: Mapping[str, int]) -> None:
        """The last of the actions is the insert, which stands for the whole load."""
        warehouse, rows = self._warehouse, []
        for number, (action, count) in enumerate(actions.items(), self._last + 1):
            values = [
                *(number, entry.load_id, entry.load_name, self._subject, entry.file_name, action),
                *(count, f"{entry.logged_at:%Y-%m-%d %H:%M:%S.%f}", entry.checksum),
                json.dumps(entry.detail) if action == "insert" else None,
            ]
            texts = ("NULL" if each is None else warehouse.literal(str(each)) for each in values)
            rows.append(f"({', '.join(texts)})")
        warehouse.execute(
            f"INSERT INTO {warehouse.qualified(self._table)} ({self._listing}) VALUES "
            f"{', '.join(rows)}"
        )

    @property
    def _listing(self) -> str:
        return ", ".join(map(self._warehouse.quoted, self._columns))

    def _read(self) -> None:
        warehouse = self._warehouse
        has = [each.name for each in warehouse.slots(self._table)]
        found = {name: names.position_of(name, has) for name in _COLUMNS}
        if lacking := [name for name, position in found.items() if position is None]:
            raise TieoutError(
                f"{self._table.name} is no log of Tieout's: it lacks {listed(lacking)}. Name a new "
                "table under log_table."
            )
        self._columns = [has[position or 0] for position in found.values()]
        rows = warehouse.query(
            f"SELECT {self._listing} FROM {warehouse.qualified(self._table)} WHERE "
            f"{warehouse.quoted(self._columns[3])} = {warehouse.literal(self._subject)} ORDER BY 1"
        )
        for self._last, load_id, name, table, file, action, _, time, checksum, detail in rows:
            if table == self._subject and action == "create":
                self.current = []
            elif table == self._subject and action == "insert":
                moment = datetime.fromisoformat(str(time)).replace(tzinfo=UTC)
                self.every.append(
                    Entry(str(load_id), name, file, checksum, moment, json.loads(detail))
                )
                self.current.append(self.every[-1])
