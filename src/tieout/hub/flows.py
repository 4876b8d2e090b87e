"""Jobs' row counts, the formulas that balance them, and the loads."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from tieout.errors import TieoutError
from tieout.hub import tables as t
from tieout.hub.columns import now
from tieout.spec.formulas import VARIANCE, Formula

LOAD_COUNTS = ("source", "inserted", "updated", "deleted", "rejected")
MAX_NAME = 200
flow = t.flow.c


def formulas(link: sa.Connection) -> dict[str, str]:
    rows = link.execute(sa.select(t.constant).order_by(t.constant.c.name))
    return {name: value or "" for name, value in rows}


def set_formula(link: sa.Connection, formula: Formula) -> None:
    link.execute(t.constant.delete().filter_by(name=name_of("entity type", formula.entity)))
    link.execute(t.constant.insert().values(name=formula.entity, value=formula.text))


def counts(link: sa.Connection, job: str, run: str) -> dict[str, int]:
    rows = (
        sa.select(flow.label, flow.value).filter_by(job=job, run=run).where(flow.label != VARIANCE)
    )
    return {label: int(value) for label, value in link.execute(rows)}


def record(
    link: sa.Connection, job: str, run: str, given: Mapping[str, int], variance: str | None = None
) -> None:
    """A variance comes with all the counts that it is of. Without one, other labels stay."""
    its = t.flow.delete().filter_by(job=job, run=run)
    link.execute(its if variance else its.where(flow.label.in_([*given, VARIANCE])))
    values: dict[str, int | str] = {**given, **({VARIANCE: variance} if variance else {})}
    rows = [
        {"job": job, "run": run, "label": label, "value": Decimal(value), "recorded_at": now()}
        for label, value in values.items()
    ]
    link.execute(t.flow.insert(), rows)


def known_loads(link: sa.Connection, table: str) -> set[str]:
    committed = sa.select(t.load.c.load_id).filter_by(table_name=table, is_committed=True)
    return set(link.scalars(committed))


def keep_load(link: sa.Connection, **values: Any) -> None:
    link.execute(
        t.load.delete().filter_by(load_id=values["load_id"], table_name=values["table_name"])
    )
    link.execute(t.load.insert().values(values))


def name_of(what: str, name: str) -> str:
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise TieoutError(f"The {what} must be a name of 1 to {MAX_NAME} printable characters.")
    return name
