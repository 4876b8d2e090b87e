"""What the commands that run checks share: their flags, their output and their exit status."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tieout.errors import TieoutError

if TYPE_CHECKING:
    from argparse import _ActionsContainer

    from tieout.result import CheckResult
    from tieout.runner.workspace import Workspace


def declare(command: ArgumentParser, *, engines: bool = True) -> None:
    group = command.add_argument_group("output and resources")
    add = group.add_argument
    add(
        "--out",
        "-o",
        metavar="FILE",
        type=_output,
        action="append",
        default=[],
        help="write every difference to .csv, .parquet or .xlsx, "
        "or a report to .html, .md, .json or .xml (JUnit)",
    )
    add("--json", action="store_true", help="print the result as JSON, and nothing else")
    add("--memory", metavar="SIZE", help="use the disk past this much memory, such as 1GB")
    if engines:
        add("--engine", metavar="NAME", help="duckdb, spark, or a Spark Connect URL")
    add("--show-sql", action="store_true", help="print each statement on standard error")
    declare_debug(group)


def _output(text: str) -> Path:
    from tieout.reports.files import place

    return place(text)


def declare_debug(command: "_ActionsContainer") -> None:
    command.add_argument("--debug", action="store_true", help="show the traceback of an error")


def run(
    given: Namespace, name: str, kind: str, work: "Callable[[Workspace], Sequence[CheckResult]]"
) -> int:
    """The exit status. `name` and `kind` are those of the result that stands for an error."""
    from tieout.cli.progress import Progress
    from tieout.reports import files
    from tieout.result import failure, worst
    from tieout.runner.workspace import Workspace

    try:
        for path in given.out:
            files.refuse_unwritable(path)
        progress = Progress()
        with (
            Workspace(
                given.memory,
                progress,
                _print_sql if given.show_sql else None,
                _print_trace if given.debug else lambda _: None,
            ) as workspace,
            progress,
        ):
            results = work(workspace)
            progress("Writing the report")
            written = [
                each for path in given.out for each in files.write(results, path, workspace.inputs)
            ]
            report = _as_json(results) if given.json else _for_people(results, written)
    except Exception as error:
        result = failure(name, kind, complain(error, given.debug))
        for path in given.out:
            files.write_error(result, path)
        if given.json:
            show(_as_json([result]))
        return 2
    show(report)
    return worst(results).exit_code


def say(given: Namespace, work: "Callable[[Workspace], str]") -> int:
    """For a command that reaches no verdict: prints what `work` says."""
    from tieout.cli.progress import Progress
    from tieout.runner.workspace import Workspace

    try:
        with Progress() as progress, Workspace(progress=progress) as workspace:
            said = work(workspace)
    except Exception as error:
        complain(error, given.debug)
        return 2
    show(said + "\n")
    return 0


def complain(error: Exception, debug: bool) -> str:
    from tieout.reports.words import visible
    from tieout.runner.workspace import explained

    if debug:
        _print_trace(error)
    message = explained(error)
    print("ERROR  " + "\n       ".join(map(visible, message.splitlines())), file=sys.stderr)
    return message


def assignments(flag: str, given: Sequence[str]) -> dict[str, str]:
    """From `a=1` and `a=1,b=2`. A name may hold commas and equals signs."""
    pairs = {}
    for text in given:
        parts = text.split(",")
        for part in parts if all("=" in each for each in parts) else [text]:
            name, found, value = part.rpartition("=")
            if not found or not name:
                raise TieoutError(f"{flag} takes a column, = and a value, not '{text}'.")
            pairs[name.strip()] = value.strip()
    return pairs


def _as_json(results: "Sequence[CheckResult]") -> str:
    from tieout.reports import document

    return document.render(results)


def _for_people(results: "Sequence[CheckResult]", written: Sequence[Path]) -> str:
    from rich.console import Console
    from rich.text import Text

    from tieout.reports import terminal

    console = Console(width=None if sys.stdout.isatty() or "COLUMNS" in os.environ else 120)
    with console.capture() as captured:
        terminal.show(results, console)
        if written:
            console.print(Text(f"\nWrote {', '.join(map(str, written))}.", "dim"))
        elif any(
            table.count > terminal.EXAMPLE_ROWS
            for each in results
            for table in each.tables.values()
        ):
            console.print(
                Text("\nFor every row, add --out with a .csv, .xlsx or .parquet file.", "dim")
            )
    return "".join(line.rstrip() + "\n" for line in captured.get().splitlines())


def show(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. The verdict still sets the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_trace(error: Exception) -> None:
    import traceback

    traceback.print_exception(error)


def _print_sql(statement: str) -> None:
    sys.stderr.write(f"{statement};\n")  # One write, so that no other thread's comes between.
