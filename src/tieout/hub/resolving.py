"""Resolves the discrepancies that a run did not find again, where it has evidence."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from tieout.engines.base import ArrowScan, cell
from tieout.evidence import Basis
from tieout.hub import tables as t
from tieout.hub import versions
from tieout.hub.columns import ID
from tieout.hub.versions import item
from tieout.spec.amounts import tolerance
from tieout.sql import call, column, equal, join, named, select

if TYPE_CHECKING:
    from tieout.hub.recording import Recording

_Verdict = tuple[str, str | None] | None
"""A resolution and its reason, or None to leave it open."""


def resolve_absent(run: "Recording", found_keys: Any) -> None:
    import pyarrow as pa

    link, now = run.link, run.evidence.basis
    absent = link.execute(
        sa.select(
            item.discrepancy_key, item.key_text, item.part, item.differs_in, item.basis_text_id
        )
        .where(item.series_id == run.series_id, t.IS_UNRESOLVED)
        .where(
            item.discrepancy_key.not_in(found_keys)
            if link.dialect.name == "sqlite"
            # PostgreSQL plans NOT IN badly, and SQLite NOT EXISTS.
            else ~found_keys.where(found_keys.selected_columns[0] == item.discrepancy_key).exists()
        )
    ).all()
    if not absent:
        return
    is_pending = _sightings(run, {row.key_text for row in absent} - {""})

    @cache
    def verdict(basis_id: int, differs_in: str, is_seen: bool) -> _Verdict:
        stored = link.execute(sa.select(t.text.c.body).where(t.text.c.text_id == basis_id))
        then = Basis(**json.loads(stored.scalar_one()))
        if tuple(then.key) != now.key:
            return None
        if not is_seen:
            return ("gone", None) if run.is_snapshot and then.key_rules == now.key_rules else None
        parts = json.loads(differs_in)
        if any(name not in now.parts for name in parts):
            return None
        eased = [each for name in parts for each in _eased(name, then.parts[name], now.parts[name])]
        return ("loosened", "; ".join(eased)) if eased else ("fixed", None)

    resolved = []
    for key, key_text, part, differs_in, basis_id in absent:
        if not key_text:
            found: _Verdict = ("fixed", None) if part in run.evidence.sound else None
        elif is_pending.get(key_text):
            continue
        else:
            found = verdict(basis_id, differs_in, key_text in is_pending)
        if found is not None:
            resolved.append((key, *found))
    if not resolved:
        return
    columns = {"discrepancy_key": ID, "resolution": sa.Text, "reason": sa.Text}
    with versions.temporary(link, "chosen", **columns) as chosen:
        batch = pa.record_batch(list(zip(*resolved, strict=True)), list(columns))
        run.store.insert(link, chosen, [batch])
        versions.supersede(
            link,
            chosen,
            run.stamp,
            state=t.RESOLVED,
            change="resolved",
            resolution=chosen.c.resolution,
            reason=chosen.c.reason,
            accepted_until=None,
        )


def _sightings(run: "Recording", keys: set[str]) -> dict[str, bool]:
    """Those of some keys that the run saw, each with whether it is pending."""
    import pyarrow as pa

    if not keys or run.evidence.seen is None:
        return {}
    asked = run.engine.attach(ArrowScan(pa.table({"key_text": list(keys)}))).source
    key = column("key_text", "s")
    seen = select(
        [key, call("bool_or", column("is_pending"))],
        named(run.evidence.seen(run.hide), "s"),
        join=join("semi", asked, "a", [equal(key, cell(0, "a"))]),
        group_by=[key],
    )
    return dict(run.engine.rows(seen))


def _eased(name: str, then: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for setting, value in now.items():
        if (before := then.get(setting)) == value:
            continue
        if setting == "tolerance" and before:
            old, new = tolerance(before), tolerance(value)
            if old.measure == new.measure and new.size <= old.size:
                continue
        yield f"{setting} of {name} went from {before or 'none'} to {value}"
