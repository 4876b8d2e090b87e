"""The Python interface."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tieout.datasets.sources import table_at
from tieout.errors import TieoutError, suggestion
from tieout.reports import document, files
from tieout.result import Bridge, Cause, CheckResult, Status, worst
from tieout.runner import diff as runner
from tieout.runner.workspace import Workspace
from tieout.spec.checks import Settle
from tieout.spec.connections import SqlText, TableSpec
from tieout.spec.fields import day
from tieout.spec.files import FileSpec
from tieout.spec.schemas import SchemaSpec

if TYPE_CHECKING:
    import pyarrow as pa

    from tieout.history import Hub
    from tieout.project.load import ProjectSpec

Names = str | Sequence[str] | None


def File(path: str | os.PathLike[str], **reading: object) -> FileSpec:  # noqa: N802
    """A file with what Tieout would otherwise detect: `File("bank.txt", delimiter=";")`."""
    return FileSpec.of(file=path, **reading)


def Table(url: str, table: str | None = None, **settings: object) -> TableSpec:  # noqa: N802
    """Rows in a database. The settings are `sql`, `where`, and those of a connection."""
    return table_at(url, table=table, **settings)


class _Report:
    """What one verdict and several have in common. It is true only if every check passed."""

    def __init__(self, checks: Sequence[CheckResult], workspace: Workspace) -> None:
        self._checks, self._workspace = checks, workspace
        self.status: Status = worst(checks)
        self.ok: bool = self.status.exit_code == 0

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a file as `--out` does."""
        files.write(self._checks, files.place(path), self._workspace.inputs)

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        return document.as_dict(self._checks)

    def close(self) -> None:
        """Free the rows and temporary files now, not when the result is collected."""
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        from tieout.reports import terminal

        return terminal.as_text(self._checks)

    def _repr_html_(self) -> str:
        from tieout.reports import page

        return page.fragment(self._checks)


class Result(_Report):
    """The verdict of one check."""

    def __init__(self, check: CheckResult, workspace: Workspace) -> None:
        super().__init__([check], workspace)
        self._check = check
        self.name: str = check.name
        self.summary: str = check.summary
        self.key: list[str] = list(check.key)
        self.counts: dict[str, int] = dict(check.counts)
        self.columns: dict[str, int] = dict(check.columns)
        self.rules: dict[str, Mapping[str, int]] = dict(check.rules)
        self.causes: list[Cause] = list(check.causes)
        self.bridge: Bridge | None = check.bridge
        self.hub: dict[str, int] = dict(check.hub)
        self.variance: Decimal | None = Decimal(check.variance) if check.variance else None
        self.statement: list[dict[str, Any]] = list(check.more.get("statement", ()))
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
        return self._check.tables[name].batches().read_all()

    def __repr__(self) -> str:
        return f"<Result {self.status}: {self.summary}>"


class Run(_Report):
    """The verdicts of a project's checks. `run["name"]` is one of them."""

    def __init__(self, checks: Sequence[CheckResult], workspace: Workspace) -> None:
        super().__init__(checks, workspace)
        self.checks: dict[str, Result] = {each.name: Result(each, workspace) for each in checks}

    def __getitem__(self, name: str) -> Result:
        return self.checks[name]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.checks.values())

    def __repr__(self) -> str:
        return f"<Run {self.status}: {sum(each.ok for each in self)} of {len(self.checks)} passed>"


class Project:
    """The datasets and checks of a project file."""

    def __init__(self, spec: "ProjectSpec") -> None:
        self._spec = spec
        self.checks: list[str] = list(spec.checks)
        self.loads: list[str] = list(spec.loads)

    @classmethod
    def load(cls, path: str | os.PathLike[str] = "tieout.yaml") -> Self:
        """Raises `TieoutError` with every mistake in the file."""
        from tieout.project.load import load

        return cls(load(Path(path).absolute()))

    def run(
        self,
        checks: Names = None,
        *,
        params: Mapping[str, object] | None = None,
        as_of: date | str | None = None,
        jobs: int = 1,
        staged: str | None = None,
        record: bool = True,
        only_open: bool = False,
        engine: object = None,
        memory: str | None = None,
    ) -> Run:
        """As `tieout run`. A check that reaches no verdict has the status ERROR."""
        from tieout.runner.run import run

        names = [checks] if isinstance(checks, str) else checks or ()
        with _kept_on_success(Workspace(memory)) as workspace:
            workspace.use(engine or self._spec.engine)
            return Run(
                run(
                    workspace,
                    self._spec,
                    names,
                    params=params,
                    as_of=as_of,
                    jobs=jobs,
                    staged=staged,
                    record=record,
                    only_open=only_open,
                ),
                workspace,
            )

    def run_loads(
        self,
        loads: Names = None,
        *,
        params: Mapping[str, object] | None = None,
        as_of: date | str | None = None,
        dry_run: bool = False,
        record: bool = True,
        memory: str | None = None,
    ) -> Run:
        """As `tieout load`."""
        from tieout.runner.loading import run_loads

        names = [loads] if isinstance(loads, str) else loads or ()
        with _kept_on_success(Workspace(memory)) as workspace:
            found = run_loads(
                workspace,
                self._spec,
                names,
                params=params,
                as_of=as_of,
                dry_run=dry_run,
                record=record,
            )
            return Run(found, workspace)

    def hub(self, user: str | None = None) -> "Hub":
        from tieout.history import Hub

        return Hub(self._spec.hub, user=user)

    def validate(
        self, *, params: Mapping[str, object] | None = None, as_of: date | str | None = None
    ) -> None:
        """As `tieout validate`. Raises `TieoutError` with every mistake."""
        from tieout.runner.run import validate

        with Workspace() as workspace:
            workspace.use(self._spec.engine)
            validate(workspace, self._spec, params, as_of)


@contextmanager
def _kept_on_success(workspace: Workspace) -> Iterator[Workspace]:
    try:
        yield workspace
    except BaseException:
        workspace.close()
        raise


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
    where: str | None = None,
    settle: Mapping[str, str | timedelta] | None = None,
    push_down: bool = False,
    engine: object = None,
    memory: str | None = None,
) -> Result:
    """Compare two tables row by row. The settings are the flags of `tieout diff`.

    Each side is a path, glob or URL, a `File`, a `Table`, or anything with the Arrow stream
    interface. Raises `TieoutError` where no verdict can be reached.
    """
    settings = {name: value for name, value in locals().items() if name not in ("source", "target")}
    checks, workspace = _compared(source, target, many=False, **settings)
    return Result(checks[0], workspace)


def diff_all(source: object, target: object, **settings: Any) -> Run:
    """Compare every table of two databases, schemas or folders.

    The settings are those of `diff`, and `exclude` and `target_name`.
    """
    return Run(*_compared(source, target, many=True, **settings))


def match(
    source: object,
    target: object,
    *,
    where: str | None = None,
    as_of: date | str | None = None,
    memory: str | None = None,
    **settings: Any,
) -> Result:
    """Match transactions that share no key. The settings are the flags of `tieout match`."""
    from tieout.runner.matching import match_files
    from tieout.spec.matching import MatchSpec

    spec = MatchSpec.of(**settings)
    sides = [runner.Side(each, SqlText(where) if where else None) for each in (source, target)]
    with _kept_on_success(Workspace(memory)) as workspace:
        return Result(
            match_files(workspace, sides, spec, day(as_of, "as_of") if as_of else None), workspace
        )


def _compared(
    source: object,
    target: object,
    *,
    many: bool,
    engine: object = None,
    memory: str | None = None,
    where: str | None = None,
    settle: Mapping[str, object] | None = None,
    **settings: object,
) -> tuple[list[CheckResult], Workspace]:
    if settle is not None and settle.keys() != {"column", "for"}:
        raise TieoutError("settle takes a column and a time: {'column': 'changed', 'for': '15m'}.")
    spec = SchemaSpec.of(
        settle=settle and Settle.of(column=settle["column"], for_=settle["for"]), **settings
    )
    sides = [runner.Side(each, SqlText(where) if where else None) for each in (source, target)]
    with _kept_on_success(Workspace(memory)) as workspace:
        frames: list[Any] = [
            each for each in (source, target) if hasattr(type(each), "sparkSession")
        ]
        workspace.use(engine or next((each.sparkSession for each in frames), None))
        return runner.diff(workspace, sides, spec, many=many), workspace
