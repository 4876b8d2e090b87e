"""Runs the checks of a project, or only makes sure that they could run."""

import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from typing import TypeVar

from tieout.checks import names
from tieout.checks.rows.plan import lay_out
from tieout.checks.verdicts import refuse_empty
from tieout.datasets.base import Dataset
from tieout.errors import TieoutError, suggestion
from tieout.project.load import ProjectSpec, kind_of
from tieout.project.validation import settings_of
from tieout.result import CheckResult, failure
from tieout.runner.catalog import Catalog
from tieout.runner.guarded import guarded
from tieout.runner.parameters import Parameters
from tieout.runner.stages import Stage
from tieout.runner.workspace import Workspace, explained
from tieout.spec.checks import CheckSpec, IfPresent, RowsSpec
from tieout.spec.files import FileSpec
from tieout.spec.groups import GroupsSpec
from tieout.spec.totals import TotalsSpec

_Outcome = TypeVar("_Outcome")
_FLAG = re.compile(
    r"""--([a-z]+(?:-[a-z]+)?)"""
    r"""(?: "([^"=]+)=([^"]*)"| ([^ =]+)=([\w.%]*\w)| (dmy|mdy|none|yes|1|[.,](?= |$)))?"""
)
_SETTINGS = {**settings_of(RowsSpec), **settings_of(FileSpec), "null": None}


def run(
    workspace: Workspace,
    project: ProjectSpec,
    checks: Sequence[str] = (),
    *,
    params: Mapping[str, object] | None = None,
    as_of: date | str | None = None,
    jobs: int = 1,
    staged: str | None = None,
    on_fault: Callable[[Exception], None] = lambda _: None,
) -> list[CheckResult]:
    """One check's error does not stop the others. `on_fault` hears of each."""
    for name in (each for each in checks if each not in project.checks):
        raise TieoutError(
            f"{project.document.path} has no check '{name}'. {suggestion(name, project.checks)}"
        )
    if jobs < 1:
        raise TieoutError(f"--jobs must be 1 or more, not {jobs}.")
    if staged is None:
        stage = Stage.new(project.folder, Parameters.of(project, params or {}, as_of))
    elif params or as_of:
        raise TieoutError(
            "A staged run keeps its own parameters and date. Leave out --param and --as-of."
        )
    else:
        stage = Stage.earlier(project.folder, staged)
    chosen = {name: project.checks[name] for name in checks or project.checks}
    catalog = Catalog(project, workspace, stage.parameters, list(chosen.values()), stage)

    def outcome(name: str) -> CheckResult:
        try:
            result = _with_datasets(
                workspace, catalog, stage.parameters, chosen[name], lambda prepared: prepared(name)
            )
        except Exception as error:
            on_fault(error)
            result = failure(name, kind_of(chosen[name]), explained(error))
        return _in_a_project(result, project)

    if jobs == 1:
        return list(map(outcome, chosen))
    threads = ThreadPoolExecutor(jobs)
    try:
        return list(threads.map(outcome, chosen))
    finally:
        workspace.engine.interrupt()  # After Ctrl-C there is work to stop. Otherwise there is none.
        threads.shutdown(cancel_futures=True)


def validate(
    workspace: Workspace,
    project: ProjectSpec,
    params: Mapping[str, object] | None = None,
    as_of: date | str | None = None,
) -> None:
    """Opens every dataset and finds every column, but compares nothing."""
    parameters, document = Parameters.of(project, params or {}, as_of), project.document.afresh()
    catalog = Catalog(project, workspace, parameters, (), stage=None)
    broken = set()
    for name in project.datasets:
        try:
            catalog.get(name)
        except TieoutError as error:
            broken.add(name)
            message = error.message.removeprefix(f"Dataset '{name}': ")
            if not message.startswith("Dataset '"):  # That one is reported at its own line.
                document.add_mistake(("datasets", name), _with_settings(message))
    for name, spec in project.checks.items():
        try:
            if not broken & {dataset for _, dataset in spec.datasets}:
                _with_datasets(workspace, catalog, parameters, spec, lambda _: None)
        except TieoutError as error:
            message = _with_settings(error.message)
            document.add_mistake(document.place_of(("checks", name), message), message)
    document.raise_mistakes()


def _with_datasets(
    workspace: Workspace,
    catalog: Catalog,
    parameters: Parameters,
    spec: CheckSpec,
    then: Callable[[Callable[[str], CheckResult]], _Outcome],
) -> _Outcome:
    def opened() -> list[Dataset]:
        parameters.require(spec)
        return [catalog.get(name) for _, name in spec.datasets]

    return guarded(
        workspace,
        spec,
        opened,
        lambda datasets: then(
            _prepared(workspace, _masking_derived(spec, datasets), datasets, parameters)
        ),
    )


def _prepared(
    workspace: Workspace, spec: CheckSpec, datasets: Sequence[Dataset], parameters: Parameters
) -> Callable[[str], CheckResult]:
    """Finds a check's columns, and gives what runs it under a name."""
    engine = workspace.engine
    # Each kind is loaded only by a run that has it.
    if isinstance(spec, TotalsSpec):
        from tieout.checks.totals import TotalsCheck

        return TotalsCheck(spec, datasets, engine, parameters.values).run
    if isinstance(spec, GroupsSpec):
        from tieout.checks.groups.check import GroupsCheck

        return GroupsCheck(spec, datasets, engine, parameters.values).run
    from tieout.checks.rows.check import check_rows

    assert isinstance(spec, RowsSpec)
    lay_out(spec, datasets)

    def rows(name: str) -> CheckResult:
        result = check_rows(
            name, spec, datasets, engine, lambda step: workspace.progress(f"{name}: {step.lower()}")
        )
        refuse_empty(spec, datasets, [each.rows for each in result.inputs])
        return result

    return rows


def _masking_derived(spec: CheckSpec, datasets: Sequence[Dataset]) -> CheckSpec:
    """A column that is made from a masked one is masked too."""
    patterns = names.split(spec.mask, [name for each in datasets for name in each.relation.names])
    derived = [
        IfPresent(name)
        for each in datasets
        for name, origins in each.origins.items()
        if any(names.matching(pattern, sorted(origins)) for pattern in patterns)
    ]
    return replace(spec, mask=tuple(dict.fromkeys([*spec.mask, *derived])))


def _in_a_project(result: CheckResult, project: ProjectSpec) -> CheckResult:
    """With advice in the file's words, and with no secret."""
    redacted = project.document.redacted
    message, found, excerpt = result.summary.partition("\nFound: ")
    return replace(
        result,
        summary=redacted(_with_settings(message) + found + excerpt),
        notices=tuple(redacted(_with_settings(each)) for each in result.notices),
        causes=tuple(
            replace(each, setting=each.setting and _with_settings(each.setting, whole=True))
            for each in result.causes
        ),
        inputs=tuple(
            replace(each, label=redacted(each.label), reading=redacted(each.reading))
            for each in result.inputs
        ),
        settings={name: redacted(value) for name, value in result.settings.items()},
    )


def _with_settings(text: str, *, whole: bool = False) -> str:
    """`--tolerance a=1` as `tolerance: {a: 1}`. `whole` is for text that is nothing but flags."""

    def as_setting(flag: re.Match[str]) -> str:
        name, column, value = flag[1].replace("-", "_"), flag[2] or flag[4], flag[3] or flag[5]
        if name not in _SETTINGS:
            return flag[0]
        if column:
            return f"{name}: {{{column}: {value}}}"
        if flag[6]:
            return f'{name}: "{flag[6]}"' if flag[6] in ".," else f"{name}: {flag[6]}"
        return f"{name}: true" if whole else {"null": "nulls"}.get(name, name)

    return _FLAG.sub(as_setting, text.replace(" --", ", --") if whole else text)
