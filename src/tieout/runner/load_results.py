"""What a load leaves besides its rows: its result, its rejects file, and its record in the hub."""

import glob
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from tieout.checks.tables import Output, SqlTable
from tieout.engines.base import Engine, cell
from tieout.errors import TieoutError, counted, listed
from tieout.evidence import Evidence
from tieout.loads.finishing import REJECT_COLUMNS
from tieout.loads.log import Entry
from tieout.loads.transaction import Outcome
from tieout.project.load import ProjectSpec
from tieout.reports import files
from tieout.result import CheckResult, Field, Status
from tieout.runner.inbox import Inbox
from tieout.runner.parameters import Parameters
from tieout.runner.workspace import Workspace
from tieout.spec.hub import FOLDER
from tieout.spec.loads import LoadSpec
from tieout.sql import cast, count_rows, select, union_all

if TYPE_CHECKING:
    import sqlalchemy as sa


class RejectFiles:
    """Each is overwritten once in a run, so that loads can share one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._outcomes = workspace, dict[Path, list[Outcome]]()

    def place(self, project: ProjectSpec, parameters: Parameters, name: str, inbox: Inbox) -> Path:
        stated = project.loads[name].rejects
        path = project.folder / FOLDER / "rejects" / f"{quote(name, safe=' ')}.csv"
        if stated:
            path = Path(parameters.path(stated, project.folder, is_pattern=False))
        path.parent.mkdir(parents=True, exist_ok=True)
        files.refuse_unwritable(path, self._workspace.inputs)
        pattern = Path(inbox.location)
        if (
            stated
            and inbox.location
            and (
                pattern.absolute() in path.absolute().parents
                or (
                    glob.has_magic(inbox.location)
                    and path.absolute().match(str(pattern.absolute()))
                )
            )
        ):
            raise TieoutError(f"{path} would be taken for a file to load. Put rejects elsewhere.")
        return path

    def write(self, path: Path, outcomes: Sequence[Outcome]) -> None:
        every = self._outcomes.setdefault(path, [])
        every += outcomes
        table = _rejects(self._workspace.engine, every)
        said = f"{counted(table.count, 'reason')} to reject a row."
        listing = CheckResult(
            "Rejects", "list", Status.SUCCESS, said, tables={"rejects": table}, exports={"": table}
        )
        files.write([listing], path, ())


def _rejects(engine: Engine, outcomes: Sequence[Outcome]) -> SqlTable:
    none = {
        f"c{n}": cast(None, "BIGINT" if name == "line" else "VARCHAR")
        for n, name in enumerate(REJECT_COLUMNS)
    }
    parts = [select(None, each.rejects) for each in outcomes if each.rejects is not None]
    rows = engine.view(union_all(parts or [select(none, engine.store_integers({"n": []}))]))
    outputs = [
        Output(Field(name, "number" if name == "line" else "text"), cell(n))
        for n, name in enumerate(REJECT_COLUMNS)
    ]
    [(count,)] = engine.rows(select([count_rows()], rows))
    return SqlTable(
        engine, "Rejects", count, rows, lambda: outputs, lambda: [each.stored for each in outputs]
    )


def result_of(
    engine: Engine,
    name: str,
    spec: LoadSpec,
    outcomes: Sequence[Outcome],
    rejects_file: Path | None,
    passed_over: Sequence[str],
    waiting: Sequence[str],
) -> CheckResult:
    """With no `rejects_file`, it was a dry run."""
    counts = Counter(dict.fromkeys(("source", "inserted", "deleted", "rejected"), 0))
    for each in outcomes:
        counts.update(each.counts)
    notices = [notice for each in outcomes for notice in each.notices]
    notices += [f"Passed over, and never loaded: {listed(passed_over)}."] * bool(passed_over)
    notices += [f"Waiting behind it: {listed(waiting)}."] * bool(waiting)
    settings = {"Into": f"{spec.table} of {spec.connection}"}
    if len(outcomes) == 1 and rejects_file and outcomes[0].status is not Status.FAILED:
        settings["Load id"] = outcomes[0].entry.load_id
    settings |= outcomes[-1].balance.settings if outcomes else {}
    settings |= {"Rejects": str(rejects_file)} if counts["rejected"] and rejects_file else {}
    table = _rejects(engine, outcomes)
    return CheckResult(
        name,
        "load",
        max((each.status for each in outcomes), key=list(Status).index, default=Status.SUCCESS),
        "Dry run: " * (rejects_file is None)
        + _summary(spec, outcomes, counts, is_dry=rejects_file is None),
        dict(counts),
        notices=tuple(dict.fromkeys(notices)),
        inputs=tuple(each.read for each in outcomes),
        settings=settings,
        tables={"rejects": table},
        exports={"": table},
        variance=outcomes[-1].balance.spelt_variance if outcomes else None,
        more={
            "files": [
                {
                    "name": each.entry.file_name,
                    "load_id": each.entry.load_id,
                    "status": str(each.status),
                    "counts": dict(each.counts),
                }
                for each in outcomes
            ],
            "passed_over": [*passed_over, *waiting],
        },
        evidence=Evidence(
            flaws=tuple(
                each.balance.flaw(each.entry.file_name)
                for each in outcomes
                if each.status is not Status.SUCCESS
            ),
            sound=frozenset(
                each.entry.file_name
                for each in outcomes
                if each.status is Status.SUCCESS and each.counts["source"]
            ),
            can_be_accepted=False,
        ),
    )


def _summary(
    spec: LoadSpec, outcomes: Sequence[Outcome], counts: Counter[str], *, is_dry: bool
) -> str:
    if not outcomes:
        return "Every file is loaded already."
    *done, last = outcomes
    if last.status is Status.FAILED:
        why, rejected = last.balance.summary, last.counts["rejected"]
        if last.is_over_limit:
            why = (
                f"{rejected:,} of {counted(last.counts['source'], 'row')} "
                f"{'is' if rejected == 1 else 'are'} rejected."
            )
        before = f" Loaded before it: {listed(each.entry.file_name for each in done)}." * bool(done)
        return (
            f"Nothing of {last.entry.file_name} {'would be' if is_dry else 'was'} loaded. "
            f"{why}{before}"
        )
    origin = last.entry.file_name if not done else counted(len(outcomes), "file")
    changes = ", ".join(
        f"{counts[name]:,} {name}"
        for name in ("inserted", "updated", "unchanged", "deleted", "rejected")
        if counts[name]
    )
    return (
        f"{'Would load' if is_dry else 'Loaded'} {origin} into {spec.table}: "
        f"{changes or 'no rows'}."
    )


def keep(
    link: "sa.Connection",
    run_id: int,
    spec: LoadSpec,
    logged: Sequence[Entry],
    outcomes: Sequence[Outcome],
) -> None:
    """Also what the warehouse has logged and the hub lacks, as after a crash between the two."""
    from tieout.hub import flows

    known = flows.known_loads(link, spec.table)
    records: list[tuple[Entry, int | None, bool]] = [
        (each, None, True) for each in logged if each.load_id not in known
    ]
    records += [(each.entry, run_id, each.status is not Status.FAILED) for each in outcomes]
    for entry, run, is_committed in records:
        flows.keep_load(
            link,
            load_id=entry.load_id,
            load_name=entry.load_name,
            table_name=spec.table,
            file_name=entry.file_name,
            checksum=entry.checksum,
            loaded_at=entry.logged_at,
            is_committed=is_committed,
            run_id=run,
            **{name: entry.detail["counts"].get(name, 0) for name in flows.LOAD_COUNTS},
        )
        flows.record(
            link, entry.load_name, entry.load_id, entry.detail["flow"], entry.detail["variance"]
        )
