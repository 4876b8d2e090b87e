"""Compares two tables with no project file and no history."""

import os
from collections.abc import Sequence
from concurrent.futures import Future
from threading import Thread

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
    context = workspace.context(spec.named_columns())
    workspace.progress("Opening the inputs")
    return guarded(
        workspace,
        spec,
        lambda: _open_both(sides, workspace, context),
        lambda datasets: check_rows("diff", spec, datasets, workspace.engine, workspace.progress),
    )


def _open_both(sides: Sequence[object], workspace: Workspace, context: Context) -> list[Dataset]:
    """Two files side by side, since unpacking and parsing leave Python's lock free for a while."""
    if not all(isinstance(side, FileSpec) for side in sides):
        return [
            _open(side, role, workspace, context)
            for side, role in zip(sides, SIDE_NAMES, strict=True)
        ]
    target: Future[Dataset] = Future()

    def open_target() -> None:
        try:
            target.set_result(_open(sides[1], "target", workspace, context))
        except Exception as error:
            target.set_exception(error)

    # Not an executor, whose threads would hold up Ctrl-C.
    Thread(target=open_target, daemon=True).start()
    try:
        source = _open(sides[0], "source", workspace, context)
    except Exception:
        target.exception()  # It must not be at work when the temporary folder goes.
        raise
    return [source, target.result()]


def _open(side: object, role: str, workspace: Workspace, context: Context) -> Dataset:
    if isinstance(side, FileSpec):
        return open_files(side, workspace.engine, context)
    from tieout.datasets.arrow import open_frame

    return open_frame(side, role, workspace.engine)
