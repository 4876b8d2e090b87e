"""The Python interface."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tieout.errors import TieoutError, suggestion
from tieout.reports import document, files
from tieout.result import Bridge, Cause, CheckResult, Status
from tieout.runner import diff as runner
from tieout.runner.workspace import Workspace
from tieout.spec.checks import RowsSpec
from tieout.spec.files import FileSpec

if TYPE_CHECKING:
    import pyarrow as pa

Names = str | Sequence[str] | None


def File(path: str | os.PathLike[str], **reading: object) -> FileSpec:  # noqa: N802
    """A file with what Tieout would otherwise detect: `File("bank.txt", delimiter=";")`."""
    return FileSpec.of(file=path, **reading)


class Result:
    """The verdict of one check. It is true only if the check passed."""

    def __init__(self, check: CheckResult, workspace: Workspace) -> None:
        self._check, self._workspace = check, workspace
        self.name: str = check.name
        self.status: Status = check.status
        self.ok: bool = check.ok
        self.summary: str = check.summary
        self.key: list[str] = list(check.key)
        self.counts: dict[str, int] = dict(check.counts)
        self.columns: dict[str, int] = dict(check.columns)
        self.rules: dict[str, Mapping[str, int]] = dict(check.rules)
        self.causes: list[Cause] = list(check.causes)
        self.bridge: Bridge | None = check.bridge
        self.notices: list[str] = list(check.notices)

    @cached_property
    def mismatched(self) -> "pa.Table":
        return self.table("mismatched")

    @cached_property
    def source_only(self) -> "pa.Table":
        return self.table("source_only")

    @cached_property
    def target_only(self) -> "pa.Table":
        return self.table("target_only")

    def table(self, name: str) -> "pa.Table":
        """Every row of one of the check's tables."""
        if name not in self._check.tables:
            raise TieoutError(
                f"This result has no table '{name}'. {suggestion(name, self._check.tables)}"
            )
        return self._check.tables[name].to_arrow()

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a file as `--out` does."""
        files.write([self._check], Path(path))

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        return document.as_dict([self._check])

    def close(self) -> None:
        """Free the rows and temporary files now, not when the result is collected."""
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<Result {self.status}: {self.summary}>"

    def __str__(self) -> str:
        from tieout.reports import terminal

        return terminal.as_text([self._check])

    def _repr_html_(self) -> str:
        from tieout.reports import page

        return page.fragment([self._check])


def diff(
    source: object,
    target: object,
    *,
    key: Names = None,
    no_key: bool = False,
    map: Mapping[str, str] | None = None,
    columns: Names = None,
    ignore: Names = None,
    tolerance: Mapping[str, str | int | float | Decimal | timedelta] | None = None,
    trim: bool = False,
    ignore_case: bool = False,
    as_: Mapping[str, str] | None = None,
    timezone: str | None = None,
    date_order: str | Mapping[str, str] | None = None,
    decimal: str | Mapping[str, str] | None = None,
    amount: str | None = None,
    partial_match: bool = False,
    max_invalid: str | int | None = None,
    mask: Names = None,
    memory: str | None = None,
) -> Result:
    """Compare two tables row by row. The settings are the flags of `tieout diff`.

    Each side is a path or glob, a `File`, or anything with the Arrow stream interface.
    Raises `TieoutError` where no verdict can be reached.
    """
    settings = {
        name: value
        for name, value in locals().items()
        if name not in ("source", "target", "memory")
    }
    spec = RowsSpec.of(**settings)
    workspace = Workspace(memory)
    try:
        return Result(runner.diff(workspace, source, target, spec), workspace)
    except BaseException:
        workspace.close()
        raise
