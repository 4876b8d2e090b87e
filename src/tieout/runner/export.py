"""Writes rows from the hub as any kind of report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tieout.checks.tables import Output, SqlTable
from tieout.engines.base import ArrowScan, cell
from tieout.errors import counted
from tieout.reports import files
from tieout.result import CheckResult, Field, Status
from tieout.runner.workspace import Workspace
from tieout.sql import cast, count_rows, select


def export(path: Path, title: str, rows: Any, kinds: Mapping[str, str]) -> int:
    """`rows` is an Arrow stream of text. Gives their count."""
    with Workspace() as workspace:
        found = workspace.engine.attach(ArrowScan(rows))
        [(count,)] = workspace.engine.rows(select([count_rows()], found.source))

        def output(position: int, name: str) -> Output:
            value = cell(position)
            return Output(
                Field(name, kinds[name]), value, None if kinds[name] == "text" else lambda: value
            )

        table = SqlTable(
            workspace.engine,
            title,
            count,
            found.source,
            lambda: [output(*each) for each in enumerate(found.names)],
            lambda: [cast(cell(0), "BIGINT")],
        )
        listing = CheckResult(
            title,
            "list",
            Status.SUCCESS,
            f"{counted(count, 'row')} from the hub.",
            tables={title.lower(): table},
            exports={"": table},
        )
        files.write([listing], path, ())
    return int(count)
