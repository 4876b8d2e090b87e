"""Runs the checks of a project, or only makes sure that they could run."""

import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from typing import TypeVar

from tieout.checks import names, needs
from tieout.checks.rows.plan import lay_out
from tieout.checks.verdicts import refuse_empty
from tieout.datasets.base import Dataset
from tieout.datasets.listing import Listing, listing_of
from tieout.errors import TieoutError, suggestion
from tieout.project.load import ProjectSpec, kind_of
from tieout.project.validation import settings_of
from tieout.result import CheckResult, failure
from tieout.runner.catalog import Catalog
from tieout.runner.diff import compare_all
from tieout.runner.guarded import guarded
from tieout.runner.parameters import Parameters
from tieout.runner.schemas import pair_tables
from tieout.runner.stages import Stage
from tieout.runner.workspace import Workspace, explained
from tieout.spec.checks import CheckSpec, RowsSpec
from tieout.spec.connections import ConnectionSpec
from tieout.spec.files import FileSpec
from tieout.spec.groups import GroupsSpec
from tieout.spec.schemas import SchemaSpec
from tieout.spec.totals import TotalsSpec

_Outcome = TypeVar("_Outcome")
_FLAG = re.compile(
    r"""--([a-z]+(?:-[a-z]+)?)"""
    r"""(?: "([^"=]+)=([^"]*)"| ([^ =]+)=([\w.%]*\w)| (dmy|mdy|none|yes|1|[.,](?= |$)))?"""
)
_SETTINGS = {
    **settings_of(SchemaSpec),
    **settings_of(ConnectionSpec),
    **settings_of(FileSpec),
    "null": None,
}


def run(
    workspace: Workspace,
    project: ProjectSpec,
    checks: Sequence[str] = (),
    *,
    params: Mapping[str, object] | None = None,
    as_of: date | str | None = None,
    jobs: int = 1,
    staged: str | None = None,
) -> list[CheckResult]:
    """One check's error does not stop the others."""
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

    def outcomes(name: str) -> list[CheckResult]:
        spec = chosen[name]
        try:
            if isinstance(spec, SchemaSpec):
                return _every_table(workspace, project, catalog, stage.parameters, name, spec)
            result = _with_datasets(
                workspace, catalog, stage.parameters, spec, lambda prepared: prepared(name)
            )
        except Exception as error:
            workspace.on_fault(error)
            result = failure(name, kind_of(spec), explained(error))
        return [_in_a_project(result, project)]

    threads = ThreadPoolExecutor(jobs)
    try:
        found = map(outcomes, chosen) if jobs == 1 else threads.map(outcomes, chosen)
        return [result for results in found for result in results]
    finally:
        # After Ctrl-C there is work to stop. Otherwise there is none.
        workspace.engine.interrupt()
        workspace.connections.close()
        threads.shutdown(cancel_futures=True)


def _every_table(
    workspace: Workspace,
    project: ProjectSpec,
    catalog: Catalog,
    parameters: Parameters,
    name: str,
    spec: SchemaSpec,
) -> list[CheckResult]:
    parameters.require(spec)
    results = compare_all(
        workspace,
        _listings(workspace, project, catalog, spec),
        spec,
        prefix=f"{name}.",
        parameters=parameters.values,
        then=lambda result, _: _in_a_project(result, project),
    )
    has_rows = any(each.rows for result in results for each in result.inputs)
    if all(each.ok for each in results) and not has_rows and not spec.allow_empty:
        raise TieoutError(
            "No table has any rows, so nothing is proved. If that can be right, set "
            "allow_empty: true."
        )
    return results


def _listings(
    workspace: Workspace, project: ProjectSpec, catalog: Catalog, spec: SchemaSpec
) -> list[Listing]:
    listings = []
    for setting, name in (("source", spec.source), ("target", spec.target)):
        source = project.schema_called(name) or catalog.source_of(project.datasets[name])
        if (listing := listing_of(source, workspace.context())) is None:
            raise TieoutError(f"{setting} names '{name}', which holds no tables. Check its path.")
        listings.append(listing)
    return listings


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
    folders = {
        name
        for each in project.checks.values()
        if isinstance(each, SchemaSpec)
        for name in (each.source, each.target)
    }
    for name in (each for each in project.datasets if each not in folders):
        try:
            catalog.get(name)
        except TieoutError as error:
            broken.add(name)
            message = error.message.removeprefix(f"Dataset '{name}': ")
            if not message.startswith("Dataset '"):  # That one is reported at its own line.
                document.add_mistake(("datasets", name), _with_settings(message))
    for name, spec in project.checks.items():
        try:
            if isinstance(spec, SchemaSpec):
                source, target = _listings(workspace, project, catalog, spec)
                pair_tables(source, target, spec)
            elif not broken & {dataset for _, dataset in spec.datasets}:
                here = replace(spec, push_down=False) if isinstance(spec, TotalsSpec) else spec
                _with_datasets(workspace, catalog, parameters, here, lambda _: None)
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
            _prepared(workspace, names.masking_derived(spec, datasets), datasets, parameters)
        ),
    )


def _prepared(
    workspace: Workspace, spec: CheckSpec, datasets: Sequence[Dataset], parameters: Parameters
) -> Callable[[str], CheckResult]:
    """Finds a check's columns, and gives what runs it under a name."""
    engine = workspace.engine
    # Each kind is loaded only by a run that has it.
    if isinstance(spec, TotalsSpec) and spec.push_down:
        from tieout.checks.pushed_totals import check_totals

        return lambda name: check_totals(name, spec, datasets, engine, parameters.values)
    if isinstance(spec, TotalsSpec):
        from tieout.checks.totals import TotalsCheck

        return TotalsCheck(spec, needs.fetched(spec, datasets), engine, parameters.values).run
    if isinstance(spec, GroupsSpec):
        from tieout.checks.groups.check import GroupsCheck

        return GroupsCheck(spec, needs.fetched(spec, datasets), engine, parameters.values).run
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
