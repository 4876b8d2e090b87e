"""`tieout load` and `tieout flow`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tieout.cli import project, session
from tieout.cli.hub import Answer, answer
from tieout.errors import TieoutError

if TYPE_CHECKING:
    from tieout.history import Hub
    from tieout.result import CheckResult
    from tieout.runner.workspace import Workspace


def declare_load(command: ArgumentParser) -> None:
    command.set_defaults(command=_load)
    command.add_argument("loads", metavar="LOAD", nargs="*", help="by default all of them")
    project.declare_file(command)
    project.declare_parameters(command)
    command.add_argument(
        "--dry-run", action="store_true", help="say what would happen, and write nothing"
    )
    command.add_argument("--no-hub", action="store_true", help="record nothing in the hub")
    session.declare(command, engines=False)


def declare_flow(command: ArgumentParser) -> None:
    actions = command.add_subparsers(title="actions", metavar="ACTION", required=True)

    def declared(name: str, summary: str, work: Any) -> ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        action.set_defaults(command=work, by=None)
        action.add_argument("--file", "-f", metavar="FILE", type=Path, help="the project file")
        action.add_argument(
            "--hub", metavar="URL", help="a hub's file or URL, in place of the project's"
        )
        return action

    record = declared(
        "record",
        "keep some of a job's counts in the hub",
        lambda given: answer(given, _record, create=True),
    )
    record.add_argument("job", metavar="JOB")
    check = declared("check", "balance a job's counts", _check)
    check.add_argument("entity", metavar="ENTITY", help="such as file, hub or dimension_type_2")
    for action, many in ((record, "+"), (check, "*")):
        action.add_argument("counts", metavar="LABEL=N", nargs=many, help="such as source_count=10")
        action.add_argument(
            "--run", metavar="NAME", help="which run of the job; by default the date"
        )
    check.add_argument("--job", metavar="NAME", help="add the counts that this job has recorded")
    check.add_argument("--as-of", metavar="DATE", help="the date of the run; by default today")
    check.add_argument("--owner", metavar="NAME", help="who gets the ticket")
    session.declare(check, engines=False)
    formula = declared(
        "formula",
        "list the formulas, or set one",
        lambda given: answer(given, _formula, create=True),
    )
    formula.add_argument("entity", metavar="ENTITY", nargs="?")
    formula.add_argument(
        "formula", metavar="FORMULA", nargs="?", help="such as '{source_count} - {insert_count}'"
    )
    for action in (record, formula):
        action.add_argument("--json", action="store_true", help="print JSON, and nothing else")
        session.declare_debug(action)


def _load(given: Namespace) -> int:
    def work(workspace: "Workspace") -> "list[CheckResult]":
        from tieout.project.load import load
        from tieout.runner.loading import run_loads

        found = load(given.file)
        workspace.redact = found.document.redacted
        return run_loads(
            workspace,
            found,
            given.loads,
            params=project.parameters(given),
            as_of=given.as_of,
            dry_run=given.dry_run,
            record=not given.no_hub,
        )

    return session.run(given, str(given.file), "project", work)


def _counts(given: Namespace) -> dict[str, str]:
    counts: dict[str, str] = {}
    for text in given.counts:
        label, found, value = text.partition("=")
        if not found or label in counts:
            raise TieoutError(f"Give each count once, like source_count=10, not as '{text}'.")
        counts[label] = value
    return counts


def _check(given: Namespace) -> int:
    def work(workspace: "Workspace") -> "list[CheckResult]":
        from tieout.runner import jobs

        hub = jobs.hub_if_any(given.hub, given.file)
        more = {name: getattr(given, name) for name in ("job", "run", "as_of", "owner")}
        return [jobs.check_job(workspace, hub, given.entity, _counts(given), **more)]

    return session.run(given, given.job or given.entity, "flow", work)


def _record(hub: "Hub", given: Namespace) -> Answer:
    counts = hub.record(given.job, _counts(given), given.run)
    said = ", ".join(f"{label} {count:,}" for label, count in counts.items())
    return {"job": given.job, "counts": counts}, f"{given.job} has {said}."


def _formula(hub: "Hub", given: Namespace) -> Answer:
    from tieout.reports.words import visible
    from tieout.spec.formulas import formula_of

    if given.formula:
        hub.set_formula(given.entity, given.formula)
    formulas = hub.formulas()
    if given.entity:
        formulas = {given.entity: formula_of(given.entity, formulas).text}
    return {"formulas": formulas}, "\n".join(
        visible(f"{name}: {text}") for name, text in formulas.items()
    )
