"""What people ask of the hub. Each answer is plain data, ready to be shown or to be JSON."""

import json
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from tieout.errors import TieoutError, suggestion
from tieout.hub import tables as t
from tieout.hub.columns import Amount
from tieout.hub.tickets import CLOSED, ticket
from tieout.hub.versions import item

if TYPE_CHECKING:
    import pyarrow as pa

Row = dict[str, Any]
STATES = ("unresolved", t.OPEN, t.ACCEPTED, t.RESOLVED, "all")
JSON_COLUMNS = ("parameters", "differs_in", "source_values", "target_values", "counts", "report")
_SHOWN = (
    item.discrepancy_id.label("id"),
    t.series.c.check_name.label("check"),
    t.series.c.parameters,
    *item["record", "part", "occurrence", "type", "state", "cause", "differs_in"],
    *item[
        "source_amount", "target_amount", "difference", "currency", "source_values", "target_values"
    ],
    *item["transaction_date", "opened_on", "resolution", "reason", "accepted_until"],
    item.ticket_key.label("ticket"),
    ticket.assignee,
    *item["valid_from", "valid_to", "change", "changed_by", "changed_at"],
    item.run_id.label("run"),
)
_ITEMS = t.dim_discrepancy.join(t.series).join(t.dim_ticket)
SEARCHED = item["record", "part", "cause", "source_values", "target_values"]
NONE = "(none)"
"""In a filter, stands for a value that is missing."""


class NotFound(TieoutError):
    pass


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Some discrepancies. Whatever is given must hold."""

    ids: Sequence[int] = ()
    check: str | None = None
    ticket: int | None = None
    state: str = "unresolved"
    type: str | None = None
    assignee: str | None = None
    search: str | None = None
    """Text in the key, the cause or the values, in any case."""
    on: date | None = None
    """As things stood at the end of that business day."""
    after: int | None = None
    run: int | None = None
    """Of that run's series."""
    part: str | None = None
    currency: str | None = None
    root_cause: str | None = None
    source_system: str | None = None
    target_system: str | None = None
    changed_on: date | None = None
    opened_from: date | None = None
    opened_to: date | None = None
    dated_from: date | None = None
    dated_to: date | None = None
    undated: bool = False

    def conditions(self, link: sa.Connection) -> list[Any]:
        """On dim_discrepancy alone."""
        if self.state not in STATES:
            raise TieoutError(f"There is no state '{self.state}'. {suggestion(self.state, STATES)}")
        found: list[Any] = []
        if self.on is not None:
            found += [
                item.valid_from <= self.on,
                sa.or_(item.valid_to.is_(None), item.valid_to > self.on),
            ]
            found += [item.state != t.RESOLVED] * (self.state == "unresolved")
        else:
            found.append(t.IS_CURRENT if self.state in (t.RESOLVED, "all") else t.IS_UNRESOLVED)
        found += [item.state == self.state] * (self.state in STATES[1:-1])
        found += [item.discrepancy_id.in_(self.ids)] * bool(self.ids)
        found += [item.type == self.type] * bool(self.type)
        found += [item.ticket_key == self.ticket] * (self.ticket is not None)
        found += [
            _is(item[name], value)
            for name in ("part", "currency")
            if (value := getattr(self, name))
        ]
        bounds = (
            (operator.gt, item.discrepancy_id, self.after),
            (operator.eq, item.valid_from, self.changed_on),
            (operator.ge, item.opened_on, self.opened_from),
            (operator.le, item.opened_on, self.opened_to),
            (operator.ge, item.transaction_date, self.dated_from),
            (operator.le, item.transaction_date, self.dated_to),
        )
        found += [holds(column, value) for holds, column, value in bounds if value is not None]
        found += [item.transaction_date.is_(None)] * self.undated
        of_tickets = _of_tickets(link, self.check, self.assignee)
        if of_tickets := of_tickets + [_is(ticket.root_cause, self.root_cause)] * bool(
            self.root_cause
        ):
            found.append(
                _among(
                    item.ticket_key, link.scalars(sa.select(ticket.ticket_key).where(*of_tickets))
                )
            )
        if self.run is not None:
            found.append(
                _among(
                    item.series_id,
                    link.scalars(sa.select(t.run.c.series_id).filter_by(run_id=self.run)),
                )
            )
        for side, wanted in enumerate((self.source_system, self.target_system)):
            if wanted:
                found.append(
                    _among(
                        item.series_id,
                        (
                            key
                            for key, own in systems(link).items()
                            if (own[side] or NONE) == wanted
                        ),
                    )
                )
        if self.search:
            found.append(
                sa.or_(*(each.icontains(self.search, autoescape=True) for each in SEARCHED))
            )
        return found


def _is(column: Any, value: str | None) -> Any:
    return column.is_(None) if value == NONE else column == value


def _among(column: Any, keys: Iterable[int]) -> Any:
    """Written out, since there may be more than a statement can have parameters."""
    return column.op("IN", is_comparison=True)(
        sa.literal_column(f"({', '.join(f'{each:d}' for each in keys) or -1})")
    )


def versions() -> Any:
    return sa.select(*_SHOWN).select_from(_ITEMS)


def discrepancies(selection: Selection, link: sa.Connection) -> Any:
    rows = versions().where(*selection.conditions(link))
    return rows.order_by(item.discrepancy_id)


def count(selection: Selection, link: sa.Connection) -> int:
    rows = sa.select(sa.func.count()).select_from(t.dim_discrepancy)
    return link.scalar(rows.where(*selection.conditions(link))) or 0


def history(link: sa.Connection, number: int) -> list[Row]:
    rows = versions().where(item.discrepancy_id == number)
    if not (found := fetch(link, rows.order_by(item.discrepancy_key))):
        raise NotFound(f"There is no discrepancy {number}. `tieout discrepancies` lists them.")
    return found


def tickets(
    link: sa.Connection,
    *,
    state: str = "unresolved",
    check: str | None = None,
    assignee: str | None = None,
) -> Any:
    states = ("unresolved", "open", "in_progress", CLOSED, "all")
    if state not in states:
        raise TieoutError(f"A ticket has no state '{state}'. {suggestion(state, states)}")
    wanted = {"unresolved": ticket.state != CLOSED, "all": sa.true()}.get(
        state, ticket.state == state
    )
    return ticket_rows().where(wanted, *_of_tickets(link, check, assignee))


def one_ticket(link: sa.Connection, number: int) -> Row:
    if not (found := fetch(link, ticket_rows().where(ticket.ticket_key == number))):
        raise NotFound(f"There is no ticket {number}. `tieout tickets` lists them.")
    event = t.ticket_event.c
    events = sa.select(*event["happened_at", "who", "action", "detail"]).filter_by(
        ticket_key=number
    )
    return found[0] | {"events": fetch(link, events.order_by(event.event_id))}


def ticket_page(link: sa.Connection, offset: int, size: int, **which: Any) -> tuple[list[Row], int]:
    rows = tickets(link, **which).order_by(None)
    total = link.scalar(sa.select(sa.func.count()).select_from(rows.subquery())) or 0
    largest_first = rows.order_by(ticket.open_count.desc(), ticket.ticket_key.desc())
    return fetch(link, largest_first.offset(offset).limit(size)), total


def choices(link: sa.Connection) -> dict[str, Any]:
    """For filters: the checks that have had tickets, and how many are open with each person."""
    unclosed = sa.func.count().filter(ticket.state != CLOSED)
    people = link.execute(sa.select(ticket.assignee, unclosed).group_by(ticket.assignee)).all()
    return {
        "checks": sorted(link.scalars(sa.select(ticket.check_name).distinct())),
        "assignees": dict(sorted((name or NONE, count) for name, count in people)),
    }


def run_rows() -> Any:
    named = t.run.c.run_id.label("id"), t.series.c.check_name.label("check"), t.series.c.parameters
    rest = t.run.c[
        "kind", "as_of", "status", "summary", "started_at", "finished_at", "run_by", "counts"
    ]
    return sa.select(*named, *rest).join_from(t.run, t.series)


def runs(
    link: sa.Connection,
    check: str | None,
    limit: int | None,
    offset: int = 0,
    *,
    exactly: bool = False,
) -> list[Row]:
    """`exactly` leaves out the tables of a schema check."""
    name = t.series.c.check_name
    named = [name == check if exactly else is_check(link, name, check)] if check else []
    return fetch(
        link, run_rows().where(*named).order_by(t.run.c.run_id.desc()).limit(limit).offset(offset)
    )


def systems(link: sa.Connection) -> dict[int, tuple[str | None, str | None]]:
    """Of each series: those of its source and its target at the latest run."""
    source, target = t.dim_source.alias("source"), t.dim_source.alias("target")
    rows = (
        sa.select(t.series.c.series_id, source.c.system, target.c.system)
        .outerjoin_from(t.series, t.run, t.run.c.run_id == t.series.c.latest_run_id)
        .outerjoin(source, source.c.source_key == t.run.c.source_key)
        .outerjoin(target, target.c.source_key == t.run.c.target_key)
    )
    return {key: (one, other) for key, one, other in link.execute(rows)}


def open_series(link: sa.Connection) -> list[tuple[str, dict[str, str]]]:
    """Each check and its parameter values, where discrepancies are unresolved."""
    has_any = sa.select(item.series_id).where(
        t.IS_UNRESOLVED, item.series_id == t.series.c.series_id
    )
    rows = sa.select(t.series.c.check_name, t.series.c.parameters).where(has_any.exists())
    return [
        (name, json.loads(values))
        for name, values in link.execute(rows.order_by(t.series.c.series_id))
    ]


def fetch(link: sa.Connection, query: Any) -> list[Row]:
    return [
        {
            name: json.loads(value) if name in JSON_COLUMNS and value else value
            for name, value in row.items()
        }
        for row in link.execute(query).mappings()
    ]


def ticket_rows() -> Any:
    named = ticket.ticket_key.label("id"), ticket.check_name.label("check")
    rest = ticket[
        "title",
        "state",
        "assignee",
        "open_count",
        "open_amount",
        "opened_on",
        "closed_on",
        "root_cause",
        "steps_taken",
    ]
    return sa.select(*named, *rest).order_by(ticket.ticket_key)


def _of_tickets(link: sa.Connection, check: str | None, assignee: str | None) -> list[Any]:
    named = [is_check(link, ticket.check_name, check)] if check else []
    return named + [_is(ticket.assignee, assignee)] * bool(assignee)


def is_check(link: sa.Connection, name: Any, check: str) -> Any:
    """A schema check stands for all its tables. A misspelt name must not look like all clear."""
    known = link.scalars(sa.select(t.series.c.check_name).distinct()).all()
    if not (meant := [each for each in known if each == check or each.startswith(f"{check}.")]):
        raise TieoutError(f"The hub knows no check '{check}'. {suggestion(check, sorted(known))}")
    return name.in_(meant)


def streamed(link: sa.Connection, query: Any) -> "tuple[pa.RecordBatchReader, dict[str, str]]":
    """A query's rows as text, and the kind of each column."""
    import pyarrow as pa

    columns = query.selected_columns
    texts = query.with_only_columns(*(sa.cast(each, sa.Text) for each in columns))
    schema = pa.schema(dict.fromkeys(columns.keys(), pa.string()))
    batches = (
        pa.record_batch(list(zip(*rows, strict=True)), schema=schema)
        for rows in link.execute(texts.execution_options(yield_per=10_000)).partitions()
    )
    kinds = {name: _kind_of(each.type) for name, each in columns.items()}
    return pa.RecordBatchReader.from_batches(schema, batches), kinds


def _kind_of(held: Any) -> str:
    if isinstance(held, (Amount, sa.Integer)):
        return "number"
    return "date" if isinstance(held, sa.Date) else "text"
