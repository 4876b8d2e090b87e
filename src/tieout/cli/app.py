"""The commands. They are parsed by argparse, which loads in a thirtieth of the time of typer."""

from argparse import ArgumentParser

from tieout import __version__
from tieout.cli import diff, project

_COMMANDS = (
    ("diff", "compare two tables row by row", diff.declare),
    ("init", "write a project file from two tables or folders", project.declare_init),
    ("run", "run the checks of a project file", project.declare_run),
    (
        "validate",
        "check a project file and its columns, without comparing",
        project.declare_validate,
    ),
    ("schema", "print the JSON Schema of project files, for editors", project.declare_schema),
)


def parser() -> ArgumentParser:
    top = ArgumentParser(
        "tieout",
        description="Prove that data agrees between systems, and see where and why it does not.",
        epilog="Exit status: 0 if the data agrees, 1 if it differs, 2 if there is no verdict.",
    )
    top.add_argument("--version", action="version", version=f"tieout {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary, declare in _COMMANDS:
        description = f"{summary[0].upper()}{summary[1:]}."
        declare(
            commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        )
    return top
