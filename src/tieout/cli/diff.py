"""`tieout diff`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from tieout.cli import session

if TYPE_CHECKING:
    from argparse import _ArgumentGroup

    from tieout.result import CheckResult
    from tieout.runner.diff import Side
    from tieout.runner.workspace import Workspace

_SIDES = ("source", "target")
_READING = {
    "format": ("NAME", "csv, parquet, excel, orc, json, xml, fixed, mt940, camt or bai2"),
    "encoding": ("NAME", "such as utf-8, cp1252 or utf-16"),
    "delimiter": ("CHAR", "the separator: a character, tab, space or none"),
    "quote": ("CHAR", "the quote character, or none"),
    "padded": ("yes|no", "whether blanks after a separator are only padding"),
    "header": ("yes|no", "whether the first line names the columns"),
    "skip": ("N", "lines of titles to pass over"),
    "footer": ("N", "lines at the end that are no rows"),
    "layout": ("A:1-8,B:9-20", "the columns of fixed-width text"),
}


def declare(command: ArgumentParser) -> None:
    command.usage = "%(prog)s SOURCE TARGET [options]"
    command.set_defaults(command=_diff)
    command.add_argument(
        "source",
        metavar="SOURCE",
        help="a file, folder, glob or URL, or - for standard input; # picks a part, as in "
        "book.xlsx#March or postgresql://host/db#finance.ledger",
    )
    command.add_argument("target", metavar="TARGET", help="what should agree with it")

    add = command.add_argument_group("what to compare").add_argument
    many = partial(add, action="append", default=[])
    many(
        "--key",
        "-k",
        metavar="A,B",
        help="the columns that identify a row; by default they are found",
    )
    add("--no-key", action="store_true", help="compare whole rows")
    many("--map", metavar="SOURCE=TARGET", help="pair columns whose names differ")
    many("--columns", metavar="A,B", help="compare only these, and the key")
    many("--ignore", metavar="A,B", help="leave these out; patterns such as '*_at' work")
    many("--exclude", metavar="A,B", help="of two schemas, the tables to leave out; patterns work")
    add("--target-name", metavar="TEMPLATE", help="what tables are called there: 'stg_{table}'")

    add = command.add_argument_group("what counts as equal").add_argument
    many = partial(add, action="append", default=[])
    many("--tolerance", metavar="COL=SIZE", help="how far values may lie apart: 0.01, 1%% or 2s")
    add("--trim", action="store_true", help="ignore blanks around text")
    add("--ignore-case", action="store_true", help="ignore the case of text")
    many(
        "--as",
        dest="as_",
        metavar="COL=KIND",
        help="read a column as text, number, date, json or uuid",
    )
    add("--timezone", metavar="ZONE", help="the zone of times that have none; by default UTC")

    add = command.add_argument_group("the verdict").add_argument
    add("--amount", metavar="COL", help="account for the difference in this column's total")
    add("--settle", metavar="COL=TIME", help="count rows changed within this time as pending: 15m")
    add("--partial-match", action="store_true", help="only warn while some rows match")
    add("--max-invalid", metavar="N", help="only warn up to this many differing rows: 100 or 0.1%%")
    add(
        "--mask",
        action="append",
        default=[],
        metavar="A,B",
        help="hide these columns' values in every output",
    )

    declare_reading(command).add_argument(
        "--push-down", action="store_true", help="compare checksums there; fetch only what differs"
    )
    session.declare(command)


def declare_reading(command: ArgumentParser) -> "_ArgumentGroup":
    """Gives the group for databases."""
    about = "Detected unless stated. For one side, begin the value with source= or target=."
    many = partial(
        command.add_argument_group("reading files", about).add_argument, action="append", default=[]
    )
    many("--where", metavar="SQL", help="keep only the rows that meet this condition")
    many(
        "--date-order", metavar="dmy|mdy|ymd", help="how to read 06/07/24; COL=dmy sets one column"
    )
    many("--decimal", metavar=".|,", help="the decimal mark; COL=, sets one column")
    many("--null", metavar="WORD", help="a word that stands for NULL, such as NA")
    for name, (metavar, text) in _READING.items():
        many(f"--{name}", metavar=metavar, help=text)

    databases = command.add_argument_group("databases")
    many = partial(databases.add_argument, action="append", default=[])
    many("--timeout", metavar="TIME", help="for each statement; by default 1h")
    many("--jar", metavar="FILE", help="the jar of a JDBC driver")
    many("--driver", metavar="CLASS", help="its class, if the jar does not name it")
    return databases


def _diff(given: Namespace) -> int:
    def work(workspace: "Workspace") -> "list[CheckResult]":
        from tieout.runner.diff import diff
        from tieout.spec.checks import Settle
        from tieout.spec.schemas import SchemaSpec

        as_given = (
            "key no_key columns ignore trim ignore_case timezone amount partial_match "
            "max_invalid mask push_down exclude target_name"
        )
        settle = session.assignments("--settle", [given.settle] if given.settle else [])
        spec = SchemaSpec.of(
            **{name: getattr(given, name) for name in as_given.split()},
            map=session.assignments("--map", given.map),
            tolerance=session.assignments("--tolerance", given.tolerance),
            as_=session.assignments("--as", given.as_),
            **spellings(given),
            settle=next((Settle.of(column=name, for_=span) for name, span in settle.items()), None),
        )
        workspace.use(given.engine)
        return diff(workspace, sides(given), spec)

    return session.run(given, "diff", "rows", work)


def sides(given: Namespace) -> "list[Side]":
    return [_side(given, side) for side in _SIDES]


def spellings(given: Namespace) -> dict[str, dict[str, str]]:
    return {name: _by_column(_for_both(getattr(given, name))) for name in ("date_order", "decimal")}


def by_side(values: Sequence[str]) -> dict[str, str]:
    return {
        side: found[-1] for side in _SIDES if (found := _for_both(values) + _for_side(side, values))
    }


def _side(given: Namespace, side: str) -> "Side":
    from tieout.connections.address import is_database
    from tieout.datasets.sources import table_at
    from tieout.runner.diff import Side
    from tieout.spec.connections import SqlText
    from tieout.spec.files import FileSpec

    def applying(name: str) -> list[str]:
        values = getattr(given, name)
        return _for_both(values) + _for_side(side, values)

    def last(names: Iterable[str]) -> dict[str, str]:
        return {name: values[-1] for name in names if (values := applying(name))}

    conditions = applying("where")
    joined = " AND ".join(f"({each})" if len(conditions) > 1 else each for each in conditions)
    where = SqlText(joined) if joined else None
    if is_database(location := getattr(given, side)):
        return Side(table_at(location, jar=applying("jar"), **last(("driver", "timeout"))), where)
    file = FileSpec.of(
        file=location,
        nulls=applying("null"),
        date_order=_by_column(_for_side(side, given.date_order)),
        decimal=_by_column(_for_side(side, given.decimal)),
        **last(_READING),
    )
    return Side(file, where)


def _for_both(values: Sequence[str]) -> list[str]:
    return [text for text in values if not any(text.startswith(f"{side}=") for side in _SIDES)]


def _for_side(side: str, values: Sequence[str]) -> list[str]:
    return [text.removeprefix(f"{side}=") for text in values if text.startswith(f"{side}=")]


def _by_column(values: Sequence[str]) -> dict[str, str]:
    return {name or "*": value for name, _, value in (text.rpartition("=") for text in values)}
