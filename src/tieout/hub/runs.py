"""A run in the hub: begun before its check, so that a kill shows, and finished all at once."""

import json
import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from tieout import background
from tieout.datasets.base import Stamp as FileStamp
from tieout.engines.base import Engine
from tieout.errors import TieoutError
from tieout.evidence import Evidence, Hide
from tieout.hub import dimensions, masking, recording, totals, webhook
from tieout.hub import tables as t
from tieout.hub.columns import now
from tieout.hub.stores import Store
from tieout.hub.tickets import daily, discrepancies
from tieout.hub.upkeep import RUNNING, mark_interrupted
from tieout.hub.versions import Stamp, item
from tieout.result import CheckResult, Input, Status
from tieout.spec.hub import HubSpec

Also = Callable[[sa.Connection, Stamp], None]
"""Writes more in the transaction of a run."""
_REJECTS_KEPT = 200


@dataclass(frozen=True)
class Started:
    run_id: int
    series_id: int
    check: str
    parameters: Mapping[str, str]
    as_of: date


class Recorder:
    def __init__(
        self, store: Store, spec: HubSpec, key_file: Path, who: str, redact: Callable[[str], str]
    ) -> None:
        self.store, self._spec, self._key_file = store, spec, key_file
        self._who, self._redact = who, redact
        self._process, self._lifetime = secrets.randbits(62), ExitStack()
        mark_interrupted(store)
        self._lifetime.enter_context(store.alive(self._process))

    def close(self) -> None:
        with suppress(TieoutError):  # Whoever opens the hub next will mark them.
            self._lifetime.close()
            mark_interrupted(self.store)
        self.store.close()

    def begin(
        self, check: str, kind: str, parameters: Mapping[str, str], as_of: date, spec: object
    ) -> Started:
        if not dimensions.FIRST_YEAR <= as_of.year <= dimensions.LAST_YEAR:
            raise TieoutError(f"--as-of {as_of} is outside the years that the hub keeps. Check it.")
        shown = {name: self._redact(value) for name, value in sorted(parameters.items())}
        with self.store.writing() as link:
            identity = {"check_name": check, "parameters": json.dumps(shown)}
            series_id = dimensions.key_of(link, t.series, identity)
            _require_in_order(link, series_id, as_of)
            dimensions.require_days(link, as_of)
            begun = t.run.insert().values(
                series_id=series_id,
                kind=kind,
                date_key=dimensions.date_key(as_of),
                as_of=as_of,
                status=RUNNING,
                started_at=now(),
                run_by=self._who,
                process=self._process,
                spec_hash=dimensions.digest(self._redact(repr(spec)))[:16],
            )
            run_id = link.execute(begun.returning(t.run.c.run_id)).scalar_one()
        return Started(run_id, series_id, check, shown, as_of)

    def finish(
        self,
        started: Started,
        result: CheckResult,
        engine: Engine,
        also: Also,
        *,
        owner: str | None = None,
        is_snapshot: bool = False,
    ) -> CheckResult:
        """The result with what the run did to the hub, and with acceptances in its status."""
        # The checksums of files take a while, and leave Python's lock free.
        described = [background.started(partial(self._described, each)) for each in result.inputs]
        evidence = result.evidence
        hide = self._hider(engine) if evidence and evidence.has_masks else _unhidden
        items = recording.found_items(engine, evidence, hide) if evidence else None
        behind = evidence.records(hide) if evidence and evidence.records else None
        sources = [each.result() for each in described]
        with self.store.writing() as link:
            stamp = Stamp(started.as_of, self._who, now(), started.run_id)
            keys = [dimensions.key_of(link, t.dim_source, by, **more) for by, more in sources]
            has_target = len(keys) > 1 and result.kind != "load"
            source_keys = (keys[0] if keys else None, keys[-1] if has_target else None)
            values: dict[str, Any] = dict(
                zip(("source_key", "target_key"), source_keys, strict=True)
            )
            if evidence is not None:
                series = _require_in_order(link, started.series_id, started.as_of)
                is_superseded = (series.latest_run_id or 0) > started.run_id
                _pull_back_actions(link, series, started.as_of)
                run = recording.Recording(
                    self.store,
                    link,
                    engine,
                    started.check,
                    started.series_id,
                    stamp,
                    evidence,
                    hide,
                    owner or next((each.provenance.owner for each in result.inputs[-1:]), None),
                    source_keys,
                    is_snapshot,
                    bool(result.variance or evidence.ledger)
                    or all(each.rows for each in result.inputs),
                )
                recorded = recording.record(run, items, is_superseded=is_superseded)
                result = _with_history(result, evidence, recorded, is_superseded=is_superseded)
                values |= totals.keep(run, result, series.latest_run_id)
                if evidence.statement is not None:
                    statement = self._redact(_without_numbering(engine.spelt(evidence.statement)))
                    values["sql_text_id"] = dimensions.text_id(link, statement)
                if behind:
                    values["records_text_id"] = dimensions.text_id(link, json.dumps(behind))
                if not is_superseded:
                    latest = {"latest_date": started.as_of, "latest_run_id": started.run_id}
                    link.execute(
                        t.series.update().filter_by(series_id=started.series_id).values(latest)
                    )
                if self._spec.webhook:
                    webhook.announce(
                        link, started.run_id, started.parameters, started.as_of, result
                    )
            also(link, stamp)
            link.execute(
                t.run.update()
                .filter_by(run_id=started.run_id)
                .values(
                    **values,
                    status=str(result.status),
                    summary=result.summary.replace("\0", ""),
                    finished_at=now(),
                    counts=json.dumps(dict(result.counts)),
                    report=json.dumps(_report(result, keys)),
                )
            )
        return result

    def _hider(self, engine: Engine) -> Hide:
        with self.store.writing() as link:
            return masking.hider(engine, masking.key_for(link, self._spec.mask_key, self._key_file))

    def _described(self, read: Input) -> tuple[dict[str, Any], dict[str, Any]]:
        """A row of dim_source: what identifies it, and the rest."""
        about = read.provenance
        values: dict[str, Any] = {
            "name": read.label,
            "system": about.system,
            "owner": about.owner,
            "table_name": about.table,
            "query": about.query and self._redact(about.query),
            "version": about.version,
        }
        if read.files:
            sums = [FileStamp(*each).checksum() for each in read.files]
            values |= {
                "file_name": read.label,
                "file_time": datetime.fromtimestamp(max(each[2] for each in read.files) / 1e9, UTC),
                "file_size": sum(each[1] for each in read.files),
                "checksum": sums[0] if len(sums) == 1 else dimensions.digest(" ".join(sums)),
            }
        # A file or a version that was read before is the same source. A live table never is.
        moment = about.extracted_at or now()
        is_fixed = read.files or about.version
        identity = repr([values, None if is_fixed else moment])
        return {"digest": dimensions.digest(identity)}, values | {"extracted_at": moment}


def _unhidden(text: Any) -> Any:
    raise AssertionError("A check that says it has no masks asked to hide a value.")


def _require_in_order(link: sa.Connection, series_id: int, as_of: date) -> Any:
    series = link.execute(sa.select(t.series).filter_by(series_id=series_id)).one()
    if series.latest_date and as_of < series.latest_date:
        raise TieoutError(
            f"The hub has this check for {series.latest_date} already, so it cannot record "
            f"{as_of}. Give a later --as-of, or look at that day with --no-hub."
        )
    return series


def _pull_back_actions(link: sa.Connection, series: Any, day: date) -> None:
    """What a person did before this run cannot date from after it, as when days are caught up."""
    if series.acted_on is None or series.acted_on <= day:
        return
    mine = item.series_id == series.series_id
    t.note_rewrite(link)
    for end in (item.valid_from, item.valid_to):
        link.execute(t.dim_discrepancy.update().where(mine, end > day).values({end: day}))
    today = dimensions.date_key(day)
    later = sa.and_(daily.series_id == series.series_id, daily.date_key >= today)
    merged: dict[int, dict[str, Any]] = {}
    for row in link.execute(sa.select(t.fact_daily_summary).where(later).order_by(daily.date_key)):
        earlier = merged.get(row.ticket_key, {})
        flows = {
            name: earlier.get(name, 0) + getattr(row, name)
            for name in ("opened", "reopened", "resolved")
        }
        merged[row.ticket_key] = row._asdict() | flows | {"date_key": today}
    link.execute(t.fact_daily_summary.delete().where(later))
    if merged:
        link.execute(t.fact_daily_summary.insert(), list(merged.values()))
    link.execute(t.series.update().filter_by(series_id=series.series_id).values(acted_on=day))


def _with_history(
    result: CheckResult, evidence: Evidence, recorded: recording.Recorded, *, is_superseded: bool
) -> CheckResult:
    status, notices = result.status, list(result.notices)
    is_covered = not recorded.unaccepted or evidence.allows(recorded.unaccepted)
    if (
        evidence.can_be_accepted
        and recorded.counts["accepted"]
        and is_covered
        and not recorded.has_unaccepted_flaw
    ):
        status = Status.WARNING
    if is_superseded:
        notices.append(
            "A later run of this check finished first, so this one changed no discrepancy."
        )
    elif (unseen := recorded.counts["unseen"]) and evidence.items:
        notices.append(
            f"This run says nothing of {discrepancies(unseen)} from earlier, which "
            f"{'stays' if unseen == 1 else 'stay'} open. If a key that neither side has is gone "
            "for good, set snapshot: true."
        )
    return replace(result, status=status, notices=tuple(notices), hub=recorded.counts)


def _without_numbering(statement: str) -> str:
    """The numbers of tables and variables differ from run to run, and would defeat sharing."""
    numbers: dict[str, int] = {}
    return re.sub(
        r"\b((?:table|view)?_)\d+\b",
        lambda found: f"{found[1]}{numbers.setdefault(found[0], len(numbers) + 1)}",
        statement,
    )


def _report(result: CheckResult, source_keys: list[int]) -> dict[str, Any]:
    rejects = result.tables["rejects"].cells(_REJECTS_KEPT) if "rejects" in result.tables else ()
    return {
        **result.more,
        "variance": result.variance,
        "rejects": [[cell.text and cell.text[:2000] for cell in row] for row in rejects],
        "key": result.key,
        "columns": dict(result.columns),
        "rules": dict(result.rules),
        "causes": list(map(asdict, result.causes)),
        "bridge": result.bridge and asdict(result.bridge),
        "notices": result.notices,
        "settings": dict(result.settings),
        "hub": dict(result.hub),
        "inputs": [
            each.as_dict() | {"source_key": key}
            for each, key in zip(result.inputs, source_keys, strict=True)
        ],
    }
