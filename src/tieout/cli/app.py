"""The commands. They are parsed by argparse, which loads in a thirtieth of the time of typer."""

import re
from argparse import ArgumentParser
from typing import NoReturn

from tieout import __version__
from tieout.cli import diff, hub, loads, match, project, serve

_COMMANDS = (
    ("demo", "run a month of a small company, and show it in the dashboard", serve.declare_demo),
    ("diff", "compare two tables, schemas or folders row by row", diff.declare),
    ("match", "match a bank's transactions with the books', with no key", match.declare_match),
    ("init", "write a project file from two tables, schemas or folders", project.declare_init),
    ("run", "run the checks of a project file", project.declare_run),
    (
        "validate",
        "check a project file and its columns, without comparing",
        project.declare_validate,
    ),
    ("load", "load facts and dimensions into a warehouse", loads.declare_load),
    ("flow", "record and balance the row counts of a job", loads.declare_flow),
    ("discrepancies", "list, follow, accept and resolve discrepancies", hub.declare_discrepancies),
    ("tickets", "list, assign and comment on tickets", hub.declare_tickets),
    ("matches", "list, confirm, add and undo the matches in the hub", match.declare_matches),
    ("hub", "list the runs in the hub, or verify or prune it", hub.declare_hub),
    ("serve", "serve the dashboard and the HTTP API", serve.declare_serve),
    ("users", "say who may use the dashboard", serve.declare_users),
    ("schema", "print the JSON Schema of project files, for editors", project.declare_schema),
)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Its message quotes the arguments, and a URL among them may hold a password."""
        from tieout.connections.address import label

        super().error(re.sub(r"(?:jdbc:|[\w+]+://)\S+", lambda url: label(url[0]), message))


def parser() -> ArgumentParser:
    top = _Parser(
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
