"""Holds what a run found against what the hub knew, and records the changes."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from tieout.checks.itemizing import item as item_columns
from tieout.engines.base import Engine
from tieout.evidence import UNEXPLAINED, Evidence, Hide
from tieout.hub import dimensions, resolving, tickets, versions
from tieout.hub import tables as t
from tieout.hub.columns import ID
from tieout.hub.stores import Store
from tieout.hub.versions import Stamp, item
from tieout.sql import (
    Sql,
    all_of,
    as_text,
    at_most,
    call,
    case,
    cast,
    column,
    equal,
    over,
    select,
    union_all,
)

_VALUES = [
    "identity",
    "key_text",
    "record",
    "part",
    "occurrence",
    "type",
    "cause",
    "differs_in",
    "source_values",
    "target_values",
    "source_amount",
    "target_amount",
    "difference",
    "currency",
    "fingerprint",
    "transaction_date",
]
_SAME, _EXPIRED = "same", "expired"


@dataclass(frozen=True)
class Recording:
    store: Store
    link: sa.Connection
    engine: Engine
    check: str
    series_id: int
    stamp: Stamp
    evidence: Evidence
    hide: Hide
    owner: str | None
    source_keys: tuple[int | None, int | None]
    is_snapshot: bool
    is_complete: bool
    """Every input had rows, so that what the run did not find means something."""


@dataclass(frozen=True)
class Recorded:
    counts: dict[str, int]
    unaccepted: int
    """Of the invalid records."""
    has_unaccepted_flaw: bool


def found_items(engine: Engine, evidence: Evidence, hide: Hide) -> Sql | None:
    """Numbered, in the columns of `record`'s table. It takes no lock of the hub."""
    parts = [evidence.items(hide)] if evidence.items else []
    one = engine.store_integers({"one": [1]}) if evidence.flaws else None
    for flaw in evidence.flaws:
        values = json.dumps(dict(flaw.values))
        columns = item_columns(
            key_text="",
            record="",
            part=flaw.part,
            type=flaw.type,
            cause_code=flaw.type,
            cause=flaw.cause,
            differs_in="[]",
            source_values=values,
            fingerprint=dimensions.digest(flaw.type + values)[:32],
            difference=flaw.difference,
        )
        assert one is not None
        parts.append(select(columns, one))
    if not parts:
        return None
    key, part, occurrence, day = map(column, ("key_text", "part", "occurrence", "transaction_date"))
    # A flaw is the same whatever the key.
    scope = case((equal(key, ""), ""), otherwise=json.dumps(evidence.basis.key))
    years = (f"{dimensions.FIRST_YEAR}-01-01", f"{dimensions.LAST_YEAR}-12-31")
    is_known = all_of([at_most(cast(years[0], "DATE"), day), at_most(day, cast(years[1], "DATE"))])
    columns = {name: column(name) for name in ("cause_code", *_VALUES)} | {
        "identity": call("md5", call("concat", scope, key, as_text(occurrence), ":", part)),
        "transaction_date": case((is_known, as_text(day))),
        # PostgreSQL's text can hold no NUL. JSON has it escaped.
        **{
            name: call("replace_all", column(name), r"\x00", "")
            for name in ("record", "cause", "currency")
        },
    }
    number = over(call("row_number"), [], [call("length", key), key, part, occurrence])
    return engine.store(select({"n": number} | columns, union_all(parts)))


def identity_of(key_text: str) -> str:
    """As `found_items` makes it, for a check with no key columns and no parts."""
    return hashlib.md5(f"[]{key_text}1:".encode(), usedforsecurity=False).hexdigest()


def record(run: Recording, items: Sql | None, *, is_superseded: bool) -> Recorded:
    """`is_superseded` is for a run that a later one has overtaken. It changes nothing."""
    link, after_key = run.link, versions.last_key(run.link)
    basis_id = dimensions.text_id(link, json.dumps(asdict(run.evidence.basis)))
    columns = {"n": ID, "cause_code": sa.Text} | {name: item[name].type for name in _VALUES}
    with (
        versions.temporary(link, "found", **columns) as found,
        versions.temporary(
            link, "moves", n=ID, old_key=ID, move=sa.Text, is_accepted=sa.Boolean
        ) as moves,
    ):
        if items is not None:
            run.store.insert(
                link, found, run.engine.batches(select(None, items, order_by=[column("n")]))
            )
            versions.analyze(link, found)
            link.execute(moves.insert().from_select(list(moves.c), _moves(run, found)))
            versions.analyze(link, moves)
        tally = sa.select(moves.c.move, moves.c.is_accepted, sa.func.count())
        counts = link.execute(tally.group_by(moves.c.move, moves.c.is_accepted)).all()
        accepted = sum(count for _, is_accepted, count in counts if is_accepted)
        unaccepted = _unaccepted(link, found, moves) if accepted else (0, False)
        known = sum(count for move, _, count in counts if move not in ("opened", "reopened"))
        if not is_superseded:
            _rebase(run, moves, basis_id)
            if run.is_complete:
                resolving.resolve_absent(
                    run, sa.select(moves.c.old_key).where(moves.c.old_key.is_not(None))
                )
            if any(move != _SAME for move, _, _ in counts):
                _apply(run, found, moves, basis_id)
    changes = tickets.settle(link, run.series_id, after_key, run.stamp)
    opened, reopened = changes.get("opened", 0), changes.get("reopened", 0)
    still_open = changes["unresolved"] - opened - reopened
    return Recorded(
        {
            "opened": opened,
            "still_open": still_open,
            "resolved": changes.get("resolved", 0),
            "reopened": reopened,
            "changed": changes.get("changed", 0),
            "accepted": accepted,
            "unseen": max(still_open - known, 0),
        },
        *unaccepted,
    )


def _moves(run: Recording, found: sa.Table) -> Any:
    """What becomes of each discrepancy that was found."""
    has_changed = item.fingerprint != found.c.fingerprint
    has_expired = item.accepted_until < run.stamp.day
    is_unexplained = f"% {UNEXPLAINED}"
    move = sa.case(
        (item.discrepancy_key.is_(None), "opened"),
        (item.state == t.RESOLVED, "reopened"),
        (has_changed, "changed"),
        (has_expired, _EXPIRED),
        # Otherwise a cause stays, even once too few rows are left to show its pattern.
        (
            sa.and_(
                t.dim_ticket.c.cause_code.like(is_unexplained),
                found.c.cause_code.not_like(is_unexplained),
            ),
            "explained",
        ),
        else_=_SAME,
    )
    is_accepted = sa.func.coalesce(
        sa.and_(item.state == t.ACCEPTED, ~has_changed, ~has_expired), False
    )
    is_its = sa.and_(
        item.series_id == run.series_id, item.identity == found.c.identity, t.IS_CURRENT
    )
    joined = found.outerjoin(t.dim_discrepancy, is_its).outerjoin(
        t.dim_ticket, t.dim_ticket.c.ticket_key == item.ticket_key
    )
    return sa.select(found.c.n, item.discrepancy_key, move, is_accepted).select_from(joined)


def _unaccepted(link: sa.Connection, found: sa.Table, moves: sa.Table) -> tuple[int, bool]:
    records = (
        sa.select(found.c.key_text, found.c.occurrence)
        .join(moves, moves.c.n == found.c.n)
        .where(moves.c.is_accepted == sa.false())
        .distinct()
        .subquery()
    )
    is_flaw = records.c.key_text == ""
    figures = sa.func.count().filter(~is_flaw), sa.func.count().filter(is_flaw)
    invalid, flaws = link.execute(sa.select(*figures)).one()
    return invalid, bool(flaws)


def _rebase(run: Recording, moves: sa.Table, basis_id: int) -> None:
    """What was seen again is known under today's settings, though it has no new version."""
    same = sa.select(moves.c.old_key).where(moves.c.move == _SAME)
    stale = sa.and_(item.discrepancy_key.in_(same), item.basis_text_id != basis_id)
    run.link.execute(t.dim_discrepancy.update().where(stale).values(basis_text_id=basis_id))


def _apply(run: Recording, found: sa.Table, moves: sa.Table, basis_id: int) -> None:
    link, stamp, is_new = run.link, run.stamp, moves.c.move != _SAME
    new = moves.join(found, found.c.n == moves.c.n)
    days = sa.func.min(found.c.transaction_date), sa.func.max(found.c.transaction_date)
    causes = sa.select(found.c.cause_code, sa.func.min(found.c.cause), *days).select_from(new)
    for code, title, *ends in link.execute(
        causes.where(is_new).group_by(found.c.cause_code).order_by(sa.func.min(found.c.n))
    ).all():
        if code.endswith(f" {UNEXPLAINED}"):
            title += ": " + code.split()[0].replace("_only", " only").replace(
                "mismatched", "values differ"
            )
        tickets.require(link, run.check, code, title, run.owner, stamp)
        dimensions.require_days(link, stamp.day, *filter(None, ends))

    versions.end(link, sa.select(moves.c.old_key).where(is_new), stamp.day)
    after_key, old = versions.last_key(link), t.dim_discrepancy.alias("previous")
    last_id = link.execute(sa.select(t.about.c.last_discrepancy_id)).scalar_one()
    is_opened, is_accepted = moves.c.move == "opened", moves.c.is_accepted == sa.true()
    its_ticket = sa.and_(
        t.dim_ticket.c.check_name == run.check, t.dim_ticket.c.cause_code == found.c.cause_code
    )
    source = new.join(t.dim_ticket, its_ticket).outerjoin(
        old, old.c.discrepancy_key == moves.c.old_key
    )
    shared = (
        {name: found.c[name] for name in _VALUES}
        | stamp.values()
        | {
            "series_id": run.series_id,
            "change": moves.c.move,
            "basis_text_id": basis_id,
            "ticket_key": t.dim_ticket.c.ticket_key,
        }
    )
    numbered = (
        sa.select(moves.c.n, sa.func.row_number().over(order_by=moves.c.n).label("place"))
        .where(is_opened)
        .subquery()
    )
    versions.begin(
        link,
        new.join(numbered, numbered.c.n == moves.c.n).join(t.dim_ticket, its_ticket),
        sa.true(),
        numbered.c.n,
        shared
        | {"discrepancy_id": last_id + numbered.c.place, "state": t.OPEN, "opened_on": stamp.day},
    )
    versions.begin(
        link,
        source,
        sa.and_(is_new, ~is_opened),
        moves.c.n,
        shared
        | {
            "discrepancy_id": old.c.discrepancy_id,
            "state": sa.case((is_accepted, t.ACCEPTED), else_=t.OPEN),
            "reason": sa.case((is_accepted, old.c.reason)),
            "accepted_until": sa.case((is_accepted, old.c.accepted_until)),
            "opened_on": sa.case(
                (moves.c.move == "reopened", sa.literal(stamp.day)), else_=old.c.opened_on
            ),
        },
    )
    opened = sa.select(sa.func.count()).select_from(moves).where(is_opened).scalar_subquery()
    link.execute(t.about.update().values(last_discrepancy_id=last_id + opened))
    _add_facts(run, after_key)


def _add_facts(run: Recording, after_key: int) -> None:
    """One for each new value, and none for a change of state."""
    digits = sa.func.replace(sa.cast(item.transaction_date, sa.Text), "-", "")
    facts = {
        "discrepancy_key": item.discrepancy_key,
        "run_id": item.run_id,
        "run_date_key": sa.literal(dimensions.date_key(run.stamp.day)),
        "transaction_date_key": sa.cast(digits, sa.Integer),
        "source_key": sa.cast(run.source_keys[0], ID),
        "target_key": sa.cast(run.source_keys[1], ID),
        **{
            name: item[name]
            for name in ("ticket_key", "source_amount", "target_amount", "difference")
        },
    }
    rows = sa.select(*facts.values()).where(
        item.discrepancy_key > after_key, item.change.in_(["opened", "reopened", "changed"])
    )
    run.link.execute(t.fact_discrepancy.insert().from_select(list(facts), rows))
