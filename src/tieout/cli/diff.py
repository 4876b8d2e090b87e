"""`tieout diff`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from tieout.cli import session

if TYPE_CHECKING:
    from tieout.result import CheckResult
    from tieout.runner.workspace import Workspace
    from tieout.spec.files import FileSpec

_SIDES = ("source", "target")
_READING = {
    "format": ("NAME", "csv, parquet, excel, json, xml or fixed"),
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
        help="a file, folder or glob, or - for standard input; book.xlsx#March picks a sheet",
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
    add("--partial-match", action="store_true", help="only warn while some rows match")
    add("--max-invalid", metavar="N", help="only warn up to this many differing rows: 100 or 0.1%%")
    add(
        "--mask",
        action="append",
        default=[],
        metavar="A,B",
        help="hide these columns' values in every output",
    )

    about = "Detected unless stated. For one side, begin the value with source= or target=."
    many = partial(
        command.add_argument_group("reading files", about).add_argument, action="append", default=[]
    )
    many(
        "--date-order", metavar="dmy|mdy|ymd", help="how to read 06/07/24; COL=dmy sets one column"
    )
    many("--decimal", metavar=".|,", help="the decimal mark; COL=, sets one column")
    many("--null", metavar="WORD", help="a word that stands for NULL, such as NA")
    for name, (metavar, text) in _READING.items():
        many(f"--{name}", metavar=metavar, help=text)
    session.declare(command)


def _diff(given: Namespace) -> int:
    def work(workspace: "Workspace") -> "list[CheckResult]":
        from tieout.runner.diff import diff
        from tieout.spec.checks import RowsSpec

        as_given = (
            "key no_key columns ignore trim ignore_case timezone amount partial_match "
            "max_invalid mask"
        )
        spec = RowsSpec.of(
            **{name: getattr(given, name) for name in as_given.split()},
            map=session.assignments("--map", given.map),
            tolerance=session.assignments("--tolerance", given.tolerance),
            as_=session.assignments("--as", given.as_),
            date_order=_by_column(_for_both(given.date_order)),
            decimal=_by_column(_for_both(given.decimal)),
        )
        return [diff(workspace, _file(given, "source"), _file(given, "target"), spec)]

    return session.run(given, "diff", "rows", work)


def _file(given: Namespace, side: str) -> "FileSpec":
    from tieout.spec.files import FileSpec

    def applying(values: Sequence[str]) -> list[str]:
        return _for_both(values) + _for_side(side, values)

    return FileSpec.of(
        file=getattr(given, side),
        nulls=applying(given.null),
        date_order=_by_column(_for_side(side, given.date_order)),
        decimal=_by_column(_for_side(side, given.decimal)),
        **{name: values[-1] for name in _READING if (values := applying(getattr(given, name)))},
    )


def _for_both(values: Sequence[str]) -> list[str]:
    return [text for text in values if not any(text.startswith(f"{side}=") for side in _SIDES)]


def _for_side(side: str, values: Sequence[str]) -> list[str]:
    return [text.removeprefix(f"{side}=") for text in values if text.startswith(f"{side}=")]


def _by_column(values: Sequence[str]) -> dict[str, str]:
    return {name or "*": value for name, _, value in (text.rpartition("=") for text in values)}
