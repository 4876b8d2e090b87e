"""Compares two tables with no project file and no history."""

import os

from tieout.checks.rows.check import check_rows
from tieout.checks.rows.plan import SIDE_NAMES
from tieout.datasets.base import Context, Dataset
from tieout.datasets.files import open_files
from tieout.errors import TieoutError
from tieout.result import CheckResult
from tieout.runner.guarded import guarded
from tieout.runner.workspace import Workspace
from tieout.spec.checks import RowsSpec
from tieout.spec.files import FileSpec


def diff(workspace: Workspace, source: object, target: object, spec: RowsSpec) -> CheckResult:
    """Each side is a `FileSpec`, a path, or anything with the Arrow stream interface."""
    sides = [
        FileSpec.of(file=side) if isinstance(side, (str, os.PathLike)) else side
        for side in (source, target)
    ]
    if all(isinstance(side, FileSpec) and side.file == "-" for side in sides):
        raise TieoutError("Only one side can be standard input. Give the other as a path.")
    context = Context(workspace.folder, spec.named_columns())
    workspace.progress("Opening the inputs")
    return guarded(
        workspace,
        spec,
        lambda: [
            _open(side, role, workspace, context)
            for side, role in zip(sides, SIDE_NAMES, strict=True)
        ],
        lambda datasets: check_rows("diff", spec, datasets, workspace.engine, workspace.progress),
    )


def _open(side: object, role: str, workspace: Workspace, context: Context) -> Dataset:
    if isinstance(side, FileSpec):
        return open_files(side, workspace.engine, context)
    from tieout.datasets.arrow import open_frame

    return open_frame(side, role, workspace.engine)
