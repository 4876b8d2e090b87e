"""Type 2 history: a change ends one version of a discrepancy and begins the next."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from tieout.hub import tables as t

item = t.dim_discrepancy.c


@dataclass(frozen=True)
class Stamp:
    """Who makes a change, and when."""

    day: date
    """The business date from which it holds."""
    who: str
    at: datetime
    run_id: int | None = None

    def values(self) -> dict[str, Any]:
        return {
            "valid_from": self.day,
            "valid_to": None,
            "is_current": True,
            "changed_by": self.who,
            "changed_at": self.at,
            "run_id": self.run_id,
        }


def current_user() -> str:
    try:
        return os.environ.get("TIEOUT_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


@contextmanager
def temporary(link: sa.Connection, name: str, **columns: Any) -> Iterator[sa.Table]:
    """Its first column is its key. After an error, the rollback takes it away."""
    own = [
        sa.Column(title, held, primary_key=n == 0 and link.dialect.name == "sqlite")
        for n, (title, held) in enumerate(columns.items())
    ]
    table = sa.Table(name, sa.MetaData(), *own, prefixes=["TEMPORARY"])
    table.create(link)
    yield table
    table.drop(link)


def analyze(link: sa.Connection, table: sa.Table) -> None:
    """PostgreSQL gathers no statistics of a temporary table by itself."""
    if link.dialect.name == "postgresql":
        link.exec_driver_sql(f"ANALYZE {table.name}")


def last_key(link: sa.Connection) -> int:
    return int(link.scalar(sa.select(sa.func.max(item.discrepancy_key))) or 0)


def end(link: sa.Connection, keys: Any, day: date) -> None:
    ended = t.dim_discrepancy.update().values(valid_to=day, is_current=False)
    link.execute(ended.where(item.discrepancy_key.in_(keys)))


def begin(link: sa.Connection, source: Any, where: Any, order: Any, values: dict[str, Any]) -> None:
    """`values` has a column or a constant for each column of the new versions."""
    selected = [
        value if isinstance(value, sa.ColumnElement) else _constant(value, item[name].type)
        for name, value in values.items()
    ]
    rows = sa.select(*selected).select_from(source).where(where).order_by(order)
    link.execute(t.dim_discrepancy.insert().from_select(list(values), rows))


def supersede(link: sa.Connection, chosen: sa.Table, stamp: Stamp, **changes: Any) -> None:
    """Copies the versions whose keys are in `chosen`, with some changes."""
    key = chosen.c.discrepancy_key
    analyze(link, chosen)
    end(link, sa.select(key), stamp.day)
    kept = {each.name: each for each in item if each is not item.discrepancy_key}
    source = chosen.join(t.dim_discrepancy, item.discrepancy_key == key)
    begin(link, source, sa.true(), key, kept | stamp.values() | changes)


def _constant(value: Any, held: Any) -> Any:
    return sa.null() if value is None else sa.literal(value, held)
