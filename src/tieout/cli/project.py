"""The commands that work on a project file: `run`, `validate`, `schema` and `init`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from tieout.cli import session
from tieout.errors import TieoutError, counted, listed

if TYPE_CHECKING:
    from tieout.result import CheckResult
    from tieout.runner.workspace import Workspace


def declare_run(command: ArgumentParser) -> None:
    command.set_defaults(command=_run)
    command.add_argument("checks", metavar="CHECK", nargs="*", help="by default all of them")
    declare_file(command)
    declare_parameters(command)
    command.add_argument(
        "--jobs", "-j", metavar="N", type=int, default=1, help="run this many checks side by side"
    )
    command.add_argument(
        "--staged",
        metavar="RUN",
        help="read staged datasets as an earlier run kept them: latest, or its name",
    )
    command.add_argument(
        "--open", action="store_true", help="recheck every series that has open discrepancies"
    )
    command.add_argument("--no-hub", action="store_true", help="record nothing")
    session.declare(command)


def declare_validate(command: ArgumentParser) -> None:
    command.set_defaults(command=_validate)
    declare_file(command)
    declare_parameters(command)
    session.declare_debug(command)


def declare_schema(command: ArgumentParser) -> None:
    command.set_defaults(command=_schema)


def declare_init(command: ArgumentParser) -> None:
    command.set_defaults(command=_init)
    command.add_argument(
        "source", metavar="SOURCE", help="a table, or a folder or database of tables"
    )
    command.add_argument("target", metavar="TARGET", help="what should agree with it")
    declare_file(command)
    command.add_argument("--force", action="store_true", help="replace the file if it exists")
    session.declare_debug(command)


def declare_file(command: ArgumentParser) -> None:
    command.add_argument(
        "--file",
        "-f",
        metavar="FILE",
        type=Path,
        default=Path("tieout.yaml"),
        help="the project file; by default tieout.yaml",
    )


def declare_parameters(command: ArgumentParser) -> None:
    command.add_argument(
        "--param",
        "-p",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="a parameter's value",
    )
    command.add_argument("--as-of", metavar="DATE", help="the date of the run; by default today")


def parameters(given: Namespace) -> dict[str, object]:
    for text in (each for each in given.param if "=" not in each):
        raise TieoutError(f"--param takes a name, = and a value, not '{text}'.")
    return dict(text.split("=", 1) for text in given.param)


def _run(given: Namespace) -> int:
    def work(workspace: "Workspace") -> "list[CheckResult]":
        from tieout.project.load import load
        from tieout.runner.run import run

        project = load(given.file)
        workspace.redact = project.document.redacted
        workspace.use(given.engine or project.engine)
        return run(
            workspace,
            project,
            given.checks,
            params=parameters(given),
            as_of=given.as_of,
            jobs=given.jobs,
            staged=given.staged,
            record=not given.no_hub,
            only_open=given.open,
        )

    return session.run(given, str(given.file), "project", work)


def _validate(given: Namespace) -> int:
    def work(workspace: "Workspace") -> str:
        from tieout.project.load import load
        from tieout.runner.run import validate

        project = load(given.file)
        workspace.use(project.engine)
        validate(workspace, project, parameters(given), given.as_of)
        return (
            f"{given.file} is valid: {counted(len(project.datasets), 'dataset')} and "
            f"{counted(len(project.checks), 'check')}"
            + f", and {counted(len(project.loads), 'load')}" * bool(project.loads)
            + "."
        )

    return session.say(given, work)


def _init(given: Namespace) -> int:
    def work(workspace: "Workspace") -> str:
        from tieout.runner.starter import write_starter

        checks, notes = write_starter(
            workspace, given.source, given.target, given.file, force=given.force
        )
        command = "tieout run" + f" -f {given.file}" * (given.file != Path("tieout.yaml"))
        return "\n".join(
            [
                f"Wrote {given.file} with {counted(len(checks), 'check')}: {listed(checks)}.",
                *notes,
                f"Next: {command}",
            ]
        )

    return session.say(given, work)


def _schema(_: Namespace) -> int:
    import json

    from tieout.project.schema import json_schema

    session.show(json.dumps(json_schema(), indent=2) + "\n")
    return 0
