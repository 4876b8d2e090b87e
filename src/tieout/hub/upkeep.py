"""Verifies a hub, and keeps it from growing without end."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any

import sqlalchemy as sa

from tieout.errors import counted
from tieout.hub import tables as t
from tieout.hub.stores import Store
from tieout.hub.tickets import CLOSED, ticket
from tieout.hub.versions import item

RUNNING, INTERRUPTED = "RUNNING", "INTERRUPTED"


def mark_interrupted(store: Store) -> None:
    """The runs whose process has ended without them."""
    is_running = t.run.c.status == RUNNING
    with store.reading() as link:
        processes = link.scalars(sa.select(t.run.c.process).where(is_running).distinct()).all()
    if dead := [each for each in processes if not store.is_alive(each)]:
        with store.writing() as link:
            ended = t.run.update().where(is_running, t.run.c.process.in_(dead))
            link.execute(
                ended.values(status=INTERRUPTED, summary="It was stopped, and recorded nothing.")
            )


def problems(store: Store) -> list[str]:
    with store.reading() as link:
        found = store.damage(link)
        for what, rows in () if found else _wrong_rows():
            if count := link.scalar(sa.select(sa.func.count()).select_from(rows.subquery())):
                found.append(f"{counted(count, 'row')}: {what}.")
    return found


def _wrong_rows() -> Iterator[tuple[str, Any]]:
    for table in t.metadata.sorted_tables:
        for reference in sorted(table.foreign_keys, key=lambda each: each.parent.name):
            own, other = reference.parent, reference.column
            lacks = ~sa.select(other).where(other == own).exists()
            yield f"{own} leads to no {other.table}", sa.select(own).where(own.is_not(None), lacks)
    following = sa.func.lead(item.valid_from).over(
        partition_by=item.discrepancy_id, order_by=item.discrepancy_key
    )
    chain = (
        sa.select(item.valid_from, item.valid_to, item.is_current, following.label("next"))
        .subquery()
        .c
    )
    is_broken = sa.or_(
        chain.valid_to.is_distinct_from(chain.next),
        chain.valid_to < chain.valid_from,
        chain.is_current != chain.next.is_(None),
    )
    yield "a version does not end where the next begins", sa.select(chain.next).where(is_broken)
    has_fact = sa.select(t.fact_discrepancy).where(
        t.fact_discrepancy.c.discrepancy_key == item.discrepancy_key
    )
    is_new_value = item.change.in_(["opened", "reopened", "changed"])
    yield (
        "a new value has no fact",
        sa.select(item.discrepancy_key).where(is_new_value, ~has_fact.exists()),
    )
    unresolved = sa.select(sa.func.count()).where(
        t.IS_UNRESOLVED, item.ticket_key == ticket.ticket_key
    )
    is_wrong = sa.or_(
        ticket.open_count != unresolved.scalar_subquery(),
        (ticket.state == CLOSED) != (ticket.open_count == 0),
    )
    yield (
        "a ticket does not agree with its discrepancies",
        sa.select(ticket.ticket_key).where(is_wrong),
    )


def prune(store: Store, before: date) -> dict[str, int]:
    """Removes what was over before a day. Tickets and the daily summary stay."""
    with store.writing() as link:
        old = t.dim_discrepancy.alias("old").c
        over = sa.select(old.discrepancy_id).where(
            old.is_current == sa.true(), old.state == t.RESOLVED, old.valid_from < before
        )
        removed = {
            "discrepancies": link.scalar(sa.select(sa.func.count()).select_from(over.subquery()))
            or 0
        }
        # Of those that go on, the versions that had ended by then.
        is_over = sa.or_(item.discrepancy_id.in_(over), item.valid_to < before)
        facts = t.fact_discrepancy.c.discrepancy_key.in_(
            sa.select(item.discrepancy_key).where(is_over)
        )
        t.note_rewrite(link)
        link.execute(t.fact_discrepancy.delete().where(facts))
        removed["versions"] = link.execute(t.dim_discrepancy.delete().where(is_over)).rowcount

        link.execute(
            t.flow.delete().where(t.flow.c.recorded_at < datetime.combine(before, time(), UTC))
        )
        kept = t.run.alias("kept").c
        is_latest = kept.run_id.in_(sa.select(t.series.c.latest_run_id))
        is_needed = sa.or_(kept.as_of >= before, kept.status == RUNNING, is_latest)
        holders = sa.select(kept.totals_run_id).where(is_needed)
        for table in (t.recon_summary, t.recon_detail):
            link.execute(table.delete().where(_not_among(table.c.run_id, holders)))
        needed = sa.union(sa.select(kept.run_id).where(is_needed), holders, sa.select(item.run_id))
        removed["runs"] = link.execute(
            t.run.delete().where(_not_among(t.run.c.run_id, needed))
        ).rowcount
        used = sa.union(
            sa.select(t.run.c.sql_text_id),
            sa.select(t.run.c.records_text_id),
            sa.select(item.basis_text_id),
        )
        link.execute(t.text.delete().where(_not_among(t.text.c.text_id, used)))
        sources = sa.union(sa.select(t.run.c.source_key), sa.select(t.run.c.target_key))
        link.execute(t.dim_source.delete().where(_not_among(t.dim_source.c.source_key, sources)))
    store.compact()
    return removed


def _not_among(value: Any, query: Any) -> Any:
    [found] = query.subquery().c
    return value.not_in(sa.select(found).where(found.is_not(None)).distinct())
