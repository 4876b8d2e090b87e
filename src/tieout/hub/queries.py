"""What people ask of the hub. Each answer is plain data, ready to be shown or to be JSON."""

import json
from collections.abc import Sequence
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
_JSON_COLUMNS = ("parameters", "differs_in", "source_values", "target_values", "counts", "report")
_SHOWN = (
    item.discrepancy_id.label("id"),
    t.series.c.check_name.label("check"),
    t.series.c.parameters,
    *item["record", "part", "occurrence", "type", "state", "cause", "differs_in"],
    *item["source_amount", "target_amount", "difference", "source_values", "target_values"],
    *item["transaction_date", "opened_on", "resolution", "reason", "accepted_until"],
    item.ticket_key.label("ticket"),
    ticket.assignee,
    *item["valid_from", "valid_to", "change", "changed_by", "changed_at"],
    item.run_id.label("run"),
)
_ITEMS = t.dim_discrepancy.join(t.series).join(t.dim_ticket)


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
        if of_tickets := _of_tickets(link, self.check, self.assignee):
            found.append(
                item.ticket_key.in_(sa.select(ticket.ticket_key).where(*of_tickets).correlate(None))
            )
        if self.search:
            texts = item["record", "part", "cause", "source_values", "target_values"]
            found.append(sa.or_(*(each.icontains(self.search, autoescape=True) for each in texts)))
        return found


def discrepancies(selection: Selection, link: sa.Connection) -> Any:
    rows = sa.select(*_SHOWN).select_from(_ITEMS).where(*selection.conditions(link))
    return rows.order_by(item.discrepancy_id)


def count(selection: Selection, link: sa.Connection) -> int:
    rows = sa.select(sa.func.count()).select_from(t.dim_discrepancy)
    return link.scalar(rows.where(*selection.conditions(link))) or 0


def history(link: sa.Connection, number: int) -> list[Row]:
    rows = sa.select(*_SHOWN).select_from(_ITEMS).where(item.discrepancy_id == number)
    if not (versions := fetch(link, rows.order_by(item.discrepancy_key))):
        raise TieoutError(f"There is no discrepancy {number}. `tieout discrepancies` lists them.")
    return versions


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
    return _tickets().where(wanted, *_of_tickets(link, check, assignee))


def one_ticket(link: sa.Connection, number: int) -> Row:
    if not (found := fetch(link, _tickets().where(ticket.ticket_key == number))):
        raise TieoutError(f"There is no ticket {number}. `tieout tickets` lists them.")
    event = t.ticket_event.c
    events = sa.select(*event["happened_at", "who", "action", "detail"]).filter_by(
        ticket_key=number
    )
    return found[0] | {"events": fetch(link, events.order_by(event.event_id))}


def runs(link: sa.Connection, check: str | None, limit: int | None) -> list[Row]:
    columns = t.run.c[
        "kind", "as_of", "status", "summary", "started_at", "finished_at", "run_by", "counts"
    ]
    rows = sa.select(
        t.run.c.run_id.label("id"),
        t.series.c.check_name.label("check"),
        t.series.c.parameters,
        *columns,
    ).join_from(t.run, t.series)
    named = [_is_check(link, t.series.c.check_name, check)] if check else []
    return fetch(link, rows.where(*named).order_by(t.run.c.run_id.desc()).limit(limit))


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
            name: json.loads(value) if name in _JSON_COLUMNS and value else value
            for name, value in row.items()
        }
        for row in link.execute(query).mappings()
    ]


def _tickets() -> Any:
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
    named = [_is_check(link, ticket.check_name, check)] if check else []
    return named + [ticket.assignee == assignee] * bool(assignee)


def _is_check(link: sa.Connection, name: Any, check: str) -> Any:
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
        for rows in link.execution_options(yield_per=10_000).execute(texts).partitions()
    )
    kinds = {name: _kind_of(each.type) for name, each in columns.items()}
    return pa.RecordBatchReader.from_batches(schema, batches), kinds


def _kind_of(held: Any) -> str:
    if isinstance(held, (Amount, sa.Integer)):
        return "number"
    return "date" if isinstance(held, sa.Date) else "text"
