"""Every item of a match check, matched or not, and what people do about them."""

import json
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from functools import reduce
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from tieout.checks.match import outputs
from tieout.checks.match.items import KEPT, Past
from tieout.engines.base import ArrowScan, Engine, cell
from tieout.errors import TieoutError, listed
from tieout.evidence import Evidence, Ledger
from tieout.hub import actions, queries, recording, versions
from tieout.hub import tables as t
from tieout.hub.columns import ID
from tieout.hub.queries import NotFound, Row, Selection
from tieout.hub.stores import Store
from tieout.hub.versions import Stamp, item
from tieout.spec.amounts import EXACT
from tieout.sql import select

BY_HAND = "by hand"
kept, match = t.match_item.c, t.match.c
_UNRESOLVED = sa.and_(
    t.IS_UNRESOLVED, item.series_id == kept.series_id, item.key_text == kept.identity
)


def series_of(link: sa.Connection, check: str) -> int:
    """Items belong to a check, whatever its parameters."""
    return (
        link.scalar(sa.select(t.series.c.series_id).filter_by(check_name=check, parameters="{}"))
        or 0
    )


def state_of(link: sa.Connection, series_id: int) -> tuple[int, ...]:
    """It changes with every item that is added, matched or set free."""
    counts = (
        sa.select(sa.func.count()).where(each.c.series_id == series_id)
        for each in (t.match_item, t.match, t.match_veto)
    )
    return tuple(link.scalar(each) or 0 for each in counts)


def past(store: Store, check: str) -> tuple[Past, tuple[int, ...]]:
    def items(first: date | None, last: date | None) -> pa.Table:
        mine = kept.series_id == series_id
        # One whose discrepancy a person has resolved is written off, and no longer carried.
        is_open = kept.identity.in_(
            sa.select(item.key_text).where(t.IS_UNRESOLVED, item.series_id == series_id)
        )
        is_near = sa.or_(kept.day.is_(None), kept.day.between(first or date.max, last or date.min))
        rows = sa.union_all(
            sa.select(
                *kept[KEPT], sa.case((is_open, 1), else_=0).label("is_open"), kept.match_id
            ).where(mine, kept.match_id.is_(None)),
            sa.select(
                kept.identity, *(sa.null() for _ in KEPT[1:]), sa.literal(0), kept.match_id
            ).where(mine, kept.match_id.is_not(None), is_near),
        ).subquery()
        with store.reading() as link:
            return (
                queries.streamed(link, sa.select(rows))[0]
                .read_all()
                .rename_columns([*KEPT, "is_open", "match"])
            )

    with store.reading() as link:
        series_id = series_of(link, check)
        vetoes = sa.select(*t.match_veto.c["match_id", "identity"]).filter_by(series_id=series_id)
        hashes, run = sa.select(t.run.c.spec_hash).filter_by(series_id=series_id), t.run.c.run_id
        latest = (
            sa.select(t.series.c.latest_run_id).filter_by(series_id=series_id).scalar_subquery()
        )
        is_same = link.scalar(hashes.where(run == latest)) == link.scalar(
            hashes.order_by(run.desc())
        )
        return Past(items, queries.streamed(link, vetoes)[0].read_all(), is_same), state_of(
            link, series_id
        )


def keep(
    store: Store, link: sa.Connection, engine: Engine, ledger: Ledger, series_id: int, stamp: Stamp
) -> None:
    import pyarrow.compute as pc

    last = link.scalar(sa.select(sa.func.max(match.match_id))) or 0

    def rows(query: Any, at: int, *first: Any) -> Any:
        """With the run's own numbers of matches as the hub's, and constants before them."""
        for batch in engine.batches(query):
            columns = [
                *(pa.repeat(each, len(batch)) for each in first),
                *batch.set_column(at, "match", pc.add(batch[at], last)).columns,
            ]
            yield pa.record_batch(columns, [f"c{n}" for n in range(len(columns))])

    nothing = pa.scalar(None, pa.string())
    store.insert(
        link,
        t.match,
        rows(
            ledger.matches, 0, series_id, stamp.run_id, str(stamp.day), stamp.who, nothing, nothing
        ),
    )
    store.insert(link, t.match_item, rows(ledger.new_items, len(KEPT), series_id))
    with versions.temporary(
        link, "changed", identity=sa.Text, match_id=ID, suggestions=sa.Text
    ) as changed:
        store.insert(link, changed, rows(ledger.known_items, 1))
        versions.analyze(link, changed)
        its = sa.and_(kept.series_id == series_id, kept.identity == changed.c.identity)
        link.execute(
            t.match_item.update()
            .where(its)
            .values(match_id=changed.c.match_id, suggestions=changed.c.suggestions)
        )


def _items() -> Any:
    side = sa.case((kept.side == 0, "source"), else_="target").label("side")
    return sa.select(side, kept.day.label("date"), *kept["amount", "currency", "reference", "text"])


def open_items(
    link: sa.Connection, check: str, offset: int, size: int | None, search: str | None = None
) -> tuple[list[Row], int]:
    """The oldest first, each under the number of its discrepancy."""
    of_check = [t.IS_UNRESOLVED, item.series_id == series_of(link, check)]
    searched = [item.record.icontains(search, autoescape=True)] if search else []
    unresolved = sa.select(item.discrepancy_id, item.key_text, item.series_id).where(
        *of_check, *searched
    )
    total = link.scalar(sa.select(sa.func.count()).select_from(unresolved.subquery())) or 0

    def described(chosen: Any) -> list[Row]:
        some = chosen.subquery()
        rows = _items().add_columns(
            some.c.discrepancy_id.label("id"), kept.identity, kept.suggestions
        )
        its = sa.and_(some.c.series_id == kept.series_id, some.c.key_text == kept.identity)
        return queries.fetch(
            link, rows.join_from(some, t.match_item, its).order_by(kept.day, some.c.discrepancy_id)
        )

    found = described(
        unresolved.order_by(item.transaction_date, item.discrepancy_id).offset(offset).limit(size)
    )
    offered = [json.loads(each.pop("suggestions") or "[]") for each in found]
    wanted = sorted(
        {
            recording.identity_of(member)
            for each in offered
            for one in each
            for member in one["members"]
        }
    )
    known = {
        row.pop("identity"): {name: value for name, value in row.items() if name != "suggestions"}
        for start in range(0, len(wanted), 5000)
        for row in described(
            sa.select(item.discrepancy_id, item.key_text, item.series_id).where(
                *of_check, item.identity.in_(wanted[start : start + 5000])
            )
        )
    }
    for row, each in zip(found, offered, strict=True):
        del row["identity"]
        row["suggestions"] = [
            {
                "why": one["why"],
                "items": [
                    {name: value for name, value in known[member].items() if name != "identity"}
                    for member in one["members"]
                ],
            }
            for one in each
            if known.keys() >= {*one["members"]}
        ]
    return found, total


def matches(
    link: sa.Connection, check: str, offset: int, size: int | None, search: str | None = None
) -> list[Row]:
    """The latest first, each with its items."""
    series_id = series_of(link, check)
    columns = (
        match.match_id.label("id"),
        match.pass_name.label("pass"),
        *match["residual", "size", "made_on", "made_by", "reason"],
    )
    rows = sa.select(*columns).where(match.series_id + 0 == series_id, match.undone_by.is_(None))
    if search:
        having = sa.select(kept.match_id).where(
            kept.series_id == series_id, kept.cells.icontains(search, autoescape=True)
        )
        rows = rows.where(match.match_id.in_(having))
    chosen = rows.order_by(match.match_id.desc()).offset(offset).limit(size)
    found: dict[int, Row] = {
        each["id"]: each | {"items": []} for each in queries.fetch(link, chosen)
    }
    its = (
        _items()
        .add_columns(kept.match_id)
        .where(kept.match_id.in_(sa.select(chosen.subquery().c.id)))
    )
    for each in queries.fetch(link, its.order_by(kept.side, kept.day, kept.identity)):
        found[each.pop("match_id")]["items"].append(each)
    return list(found.values())


def add(link: sa.Connection, ids: Sequence[int], reason: str | None, stamp: Stamp) -> int:
    """Matches the items of some discrepancies, and resolves those."""
    columns = item.discrepancy_id, *kept["series_id", "identity", "side", "bucket", "amount"]
    rows = link.execute(
        sa.select(*columns)
        .join_from(t.dim_discrepancy, t.match_item, _UNRESOLVED)
        .where(item.discrepancy_id.in_(ids))
    ).all()
    if lacking := sorted(set(ids) - {each.discrepancy_id for each in rows}):
        raise TieoutError(
            f"No unmatched item has the number {listed(map(str, lacking))}. Nothing was changed."
        )
    if len(rows) < 2 or len({(each.series_id, each.bucket) for each in rows}) > 1:
        raise TieoutError(
            "A match has two or more items of one check, which agree in its `same` columns."
        )
    residual = reduce(
        EXACT.add,
        (EXACT.multiply(each.amount or 0, 1 - 2 * each.side) for each in rows),
        Decimal(0),
    )
    if residual and not (reason or "").strip():
        raise TieoutError(
            f"These differ by {residual:,f}, the source less the target. To match them all the "
            "same, give a reason."
        )
    number = (link.scalar(sa.select(sa.func.max(match.match_id))) or 0) + 1
    actions.resolve(
        link,
        Selection(ids=tuple(ids)),
        f"Match {number}, by hand" + f": {reason}" * bool(reason),
        stamp,
    )
    values = {
        "series_id": rows[0].series_id,
        "made_on": stamp.day,
        "made_by": stamp.who,
        "reason": reason,
        "size": len(rows),
    }
    link.execute(
        t.match.insert().values(match_id=number, pass_name=BY_HAND, residual=residual, **values)
    )
    its = sa.and_(
        kept.series_id == rows[0].series_id, kept.identity.in_([each.identity for each in rows])
    )
    link.execute(t.match_item.update().where(its).values(match_id=number, suggestions=None))
    return number


def suggested(link: sa.Connection, discrepancy: int, place: int | None) -> list[int]:
    """The discrepancies of one of an item's suggestions, and its own."""
    rows = sa.select(kept.series_id, kept.suggestions).join_from(
        t.dim_discrepancy, t.match_item, _UNRESOLVED
    )
    if (found := link.execute(rows.where(item.discrepancy_id == discrepancy)).first()) is None:
        raise NotFound(
            f"No unmatched item has the number {discrepancy}. `tieout matches open` lists them."
        )
    offered = []
    for each in json.loads(found.suggestions or "[]"):
        its = item.identity.in_(map(recording.identity_of, each["members"]))
        ids = link.scalars(
            sa.select(item.discrepancy_id).where(
                t.IS_UNRESOLVED, item.series_id == found.series_id, its
            )
        ).all()
        offered += [[discrepancy, *ids]] if len(ids) == len(each["members"]) else []
    if not offered:
        raise TieoutError(
            f"Item {discrepancy} has no suggestion. Match it with `tieout matches add`."
        )
    if not 1 <= (place or (len(offered) == 1)) <= len(offered):
        raise TieoutError(
            f"Item {discrepancy} has {len(offered)} suggestions. Pick one with --suggestion, or "
            "match it by hand."
        )
    return offered[(place or 1) - 1]


def undo(
    store: Store, link: sa.Connection, engine: Engine, number: int, reason: str, stamp: Stamp
) -> int:
    """Its items are open again, and no later run puts them together."""
    found = link.execute(
        sa.select(t.series).join(t.match).where(match.match_id == number, match.undone_by.is_(None))
    ).first()
    if found is None:
        raise NotFound(
            f"There is no match {number}, or it is undone already. `tieout matches` lists them."
        )
    reason, its = actions.text_of("reason", reason), kept.match_id == number
    table = queries.streamed(link, sa.select(*kept[KEPT]).where(its))[0].read_all()
    rows = select(
        {name: cell(n) for n, name in enumerate(KEPT)} | {"is_open": True},
        engine.attach(ArrowScan(table)).source,
    )
    evidence, own = (
        Evidence(items=lambda _: outputs.discrepancies(rows)),
        actions.dated(link, found, stamp),
    )
    owner = link.scalar(
        sa.select(t.dim_ticket.c.assignee).filter_by(check_name=found.check_name).limit(1)
    )
    run = recording.Recording(
        store,
        link,
        engine,
        found.check_name,
        found.series_id,
        own,
        evidence,
        lambda text: text,
        owner,
        (None, None),
        False,
        False,
    )
    after_key = versions.last_key(link)
    recording.record(run, recording.found_items(engine, evidence, run.hide), is_superseded=False)
    link.execute(
        t.dim_discrepancy.update()
        .where(item.discrepancy_key > after_key)
        .values(reason=f"Match {number} is undone: {reason}")
    )
    link.execute(
        t.match_veto.insert().from_select(
            list(t.match_veto.c), sa.select(*kept["series_id", "match_id", "identity"]).where(its)
        )
    )
    link.execute(t.match_item.update().where(its).values(match_id=None))
    link.execute(
        t.match.update().filter_by(match_id=number).values(undone_by=stamp.who, reason=reason)
    )
    return len(table)


def check_called(link: sa.Connection, name: str | None) -> str:
    has_run = sa.select(t.series.c.check_name).join(
        t.run, t.run.c.run_id == t.series.c.latest_run_id
    )
    known = sorted(link.scalars(has_run.where(t.run.c.kind == "match")))
    if not known:
        raise NotFound("The hub has no match check. Add one of kind: match, and `tieout run` it.")
    if name not in known and (name or len(known) > 1):
        raise NotFound(f"Name a match check with --check. The hub has: {listed(known)}.")
    return name or known[0]
