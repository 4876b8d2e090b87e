"""`tieout match` and `tieout matches`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from tieout.cli import diff, hub, session
from tieout.cli.hub import Answer
from tieout.errors import TieoutError, counted

if TYPE_CHECKING:
    from tieout.history import Hub
    from tieout.result import CheckResult
    from tieout.runner.workspace import Workspace

_SIDED = {
    "amount": "the column of the amount",
    "debit": "with --credit, in place of --amount",
    "credit": "the amount is then the credit less the debit",
    "sign": "the column that calls each amount DR or CR",
    "date": "the column of the date",
    "reference": "the column of the reference",
    "text": "free text, in which the other side's references are looked for",
    "batch": "rows that share this are matched together",
    "closing": "the closing balance, for the statement",
}


def declare_match(command: ArgumentParser) -> None:
    command.set_defaults(command=_match)
    command.add_argument(
        "source", metavar="BANK", help="the source: a statement, a file or a table"
    )
    command.add_argument("target", metavar="BOOKS", help="the target")
    add = command.add_argument_group(
        "columns", "Those left out are found. Put source= or target= before a value for one side."
    ).add_argument
    for name, meaning in _SIDED.items():
        add(
            f"--{name}",
            metavar="N" if name == "closing" else "COL",
            action="append",
            default=[],
            help=meaning,
        )
    add(
        "--same",
        metavar="COLS",
        action="append",
        default=[],
        help="columns that must agree, besides the currency",
    )
    add(
        "--map",
        metavar="SRC=TGT",
        action="append",
        default=[],
        help="a column's name in the target",
    )
    add("--mask", metavar="COLS", action="append", default=[], help="hide these columns' values")
    add = command.add_argument_group("matching").add_argument
    add(
        "--opposite", action="store_true", help="the target's signs are the reverse of the source's"
    )
    add("--within", metavar="DAYS", help="how far dates may lie apart; by default 3d")
    add("--tolerance", metavar="SIZE", help="how far amounts may: 0.05 or 1%%")
    add("--fee", metavar="FEE", help="what the bank takes off: 0.30, or '2.9%% + 0.30'")
    add("--max-invalid", metavar="N", help="only warn up to this many unmatched rows")
    add("--as-of", metavar="DATE", help="count ages to this day; by default the last of any row")
    diff.declare_reading(command)
    session.declare(command)


def declare_matches(command: ArgumentParser) -> None:
    hub.declare(command, ("list", "open", "confirm", "add", "undo"), _matches)
    add = command.add_argument
    add("ids", metavar="ID", type=int, nargs="*", help="of open items, or for undo of a match")
    add("--check", metavar="NAME", help="to list; needed if the hub has several match checks")
    add("--search", metavar="TEXT", help="list only those with this in them")
    add("--limit", metavar="N", type=int, default=50, help="list this many")
    add("--suggestion", metavar="N", type=int, help="which to confirm, if there are several")
    add("--reason", metavar="TEXT", help="to undo, or to match amounts that differ")
    add("--by", metavar="NAME", help="who is acting; by default $TIEOUT_USER, or the login")


def _match(given: Namespace) -> int:
    def work(workspace: "Workspace") -> "list[CheckResult]":
        from tieout.runner.matching import match_files
        from tieout.spec.fields import day
        from tieout.spec.matching import MatchSpec

        plain = {
            name: getattr(given, name)
            for name in ("same", "mask", "opposite", "within", "tolerance", "fee", "max_invalid")
        }
        sided = {name: diff.by_side(getattr(given, name)) or None for name in _SIDED}
        spec = MatchSpec.of(
            **plain, **sided, map=session.assignments("--map", given.map), **diff.spellings(given)
        )
        workspace.use(given.engine)
        return [
            match_files(
                workspace, diff.sides(given), spec, given.as_of and day(given.as_of, "--as-of")
            )
        ]

    return session.run(given, "match", "match", work)


def _matches(opened: "Hub", given: Namespace) -> Answer:
    from tieout.reports import listings

    if given.action == "list":
        found = opened.matches(given.check, limit=max(given.limit, 0), search=given.search)
        return {"matches": found}, listings.matches(found)
    if given.action == "open":
        found = opened.unmatched(given.check, limit=max(given.limit, 0), search=given.search)
        return {"items": found}, listings.unmatched(found)
    if given.action != "add" and len(given.ids) != 1:
        raise TieoutError(f"{given.action} takes one number, as the list shows it.")
    if given.action == "undo":
        count = opened.unmatch(given.ids[0], reason=given.reason or "")
        return {
            "opened": count
        }, f"Match {given.ids[0]} is undone, and its {counted(count, 'item')} are open."
    if given.action == "confirm":
        number = opened.confirm(given.ids[0], given.suggestion, reason=given.reason)
    else:
        number = opened.match(given.ids, reason=given.reason)
    return {"match": number}, f"That is match {number}."
