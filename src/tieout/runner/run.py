"""Runs the checks of a project, or only makes sure that they could run."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import date
from functools import partial

from tieout.checks.names import require
from tieout.datasets.listing import Listing, listing_of
from tieout.errors import TieoutError, counted, suggestion
from tieout.project.load import ProjectSpec, kind_of
from tieout.result import CheckResult, worst
from tieout.runner.catalog import Catalog
from tieout.runner.diff import compare_all
from tieout.runner.kinds import with_check
from tieout.runner.parameters import AS_OF, Parameters, used_by
from tieout.runner.recorded import History
from tieout.runner.rewording import in_a_project, with_settings
from tieout.runner.schemas import pair_tables
from tieout.runner.stages import Stage
from tieout.runner.workspace import Workspace
from tieout.spec.checks import CheckSpec
from tieout.spec.datasets import DatasetSpec
from tieout.spec.flows import FlowSpec
from tieout.spec.matching import MatchSpec
from tieout.spec.schemas import SchemaSpec
from tieout.spec.totals import TotalsSpec


def run(
    workspace: Workspace,
    project: ProjectSpec,
    checks: Sequence[str] = (),
    *,
    params: Mapping[str, object] | None = None,
    as_of: date | str | None = None,
    jobs: int = 1,
    staged: str | None = None,
    record: bool = True,
    only_open: bool = False,
) -> list[CheckResult]:
    """One check's error does not stop the others."""
    for name in (each for each in checks if each not in project.checks):
        raise TieoutError(
            f"{project.document.path} has no check '{name}'. {suggestion(name, project.checks)}"
        )
    if jobs < 1:
        raise TieoutError(f"--jobs must be 1 or more, not {jobs}.")
    if staged is not None and (params or as_of or only_open):
        raise TieoutError(
            "A staged run keeps its own parameters and date. Leave out --param, --as-of and --open."
        )
    if only_open and (params or not record):
        raise TieoutError(
            "--open takes its parameters from the hub. Leave out --param and --no-hub."
        )
    names = list(dict.fromkeys(checks or project.checks))
    if not names:
        raise TieoutError(
            f"{project.document.path} has no checks. Add one under checks, or use `tieout load`."
        )
    if staged is None:
        stage = Stage.new(project.folder, Parameters.of(project, params or {}, as_of))
    else:
        stage = Stage.earlier(project.folder, staged)
    # Old evidence says nothing of today.
    with closing(History.of(workspace, project, is_kept=record and staged is None)) as history:
        try:
            if not only_open:
                results = _Run(workspace, project, history, stage, names).results(jobs)
                return history.announced(results)
            results = []
            for values, due in _open_series(project, history, names).items():
                own = replace(stage.parameters, values={**stage.parameters.values, **dict(values)})
                again = _Run(workspace, project, history, Stage.new(project.folder, own), due)
                label = "".join(f" {name}={value}" for name, value in values)
                results += [replace(each, name=each.name + label) for each in again.results(jobs)]
            return history.announced(results)
        finally:
            workspace.connections.close()


def _open_series(
    project: ProjectSpec, history: History, names: Sequence[str]
) -> dict[tuple[tuple[str, str], ...], list[str]]:
    """By their parameter values, the checks that have unresolved discrepancies."""
    from tieout.hub.queries import open_series

    assert history.recorder is not None
    with history.recorder.store.reading() as link:
        found = open_series(link)
    due: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for check, stored in found:
        # That of a schema's table is the check's name, a dot and the table's.
        whole = [each for each in project.checks if check.startswith(f"{each}.")]
        own = check if check in project.checks else max(whole, key=len, default=None)
        # A secret is stored as its name, and has its value from the project.
        secret = {
            name
            for name, value in project.params.items()
            if project.document.redacted(value) != value
        }
        values = tuple((name, value) for name, value in stored.items() if name not in secret)
        if own in names and own not in due.get(values, []):
            due.setdefault(values, []).append(str(own))
    return due


class _Run:
    """Some checks, under one set of parameters."""

    def __init__(
        self,
        workspace: Workspace,
        project: ProjectSpec,
        history: History,
        stage: Stage,
        names: Sequence[str],
    ) -> None:
        self._workspace, self._project, self._history = workspace, project, history
        self._parameters, self._names = stage.parameters, names
        specs = [project.checks[name] for name in names]
        self._catalog = Catalog(project, workspace, stage.parameters, specs, stage)

    def results(self, jobs: int) -> list[CheckResult]:
        threads = ThreadPoolExecutor(jobs)
        try:
            found = (map if jobs == 1 else threads.map)(self._outcomes, self._names)
            return [result for results in found for result in results]
        finally:
            # After Ctrl-C there is work to stop. Otherwise there is none.
            self._workspace.engine.interrupt()
            self._workspace.connections.interrupt()
            threads.shutdown(cancel_futures=True)

    def _outcomes(self, name: str) -> list[CheckResult]:
        spec, tables = self._project.checks[name], list[CheckResult]()
        sides = (spec.source, spec.target) if isinstance(spec, SchemaSpec) else ()
        tables_of = [self._project.datasets.get(each) or DatasetSpec(system=each) for each in sides]
        used = used_by(*self._project.definition_of(spec))
        # Each extract of a snapshot covers all before it, whatever day its name or filter has.
        used -= {AS_OF} if spec.snapshot else set()
        series = {each: value for each, value in self._parameters.values.items() if each in used}
        if isinstance(spec, MatchSpec):
            return [self._matched(name, spec)]

        def around(name: str, spec: CheckSpec, work: Callable[[], CheckResult]) -> CheckResult:
            reworded = partial(in_a_project, project=self._project)
            as_of = self._parameters.as_of
            if tables_of:
                work = partial(_from_folders, work, tables_of)
            flow_run = (
                (spec.job or name, self._flow_run(spec, series))
                if isinstance(spec, FlowSpec)
                else None
            )
            return self._history.around(
                name, kind_of(spec), spec, series, as_of, work, reworded, flow_run=flow_run
            )

        def work() -> CheckResult:
            if isinstance(spec, FlowSpec):
                from tieout.runner.figures import check_figures

                self._parameters.require(spec)
                run = self._flow_run(spec, series)
                return check_figures(name, spec, self._workspace, self._catalog, self._history, run)
            if not isinstance(spec, SchemaSpec):
                is_recorded = self._history.recorder is not None
                return with_check(
                    self._workspace,
                    self._catalog,
                    self._parameters,
                    spec,
                    lambda check: check(name),
                    is_recorded=is_recorded,
                )
            self._parameters.require(spec)
            listings = _listings(self._workspace, self._project, self._catalog, spec)
            tables.extend(
                compare_all(
                    self._workspace,
                    listings,
                    spec,
                    prefix=f"{name}.",
                    parameters=self._parameters.values,
                    around=around,
                    finds_keys=self._history.recorder is None,
                )
            )
            return _of_all_tables(name, spec, tables)

        whole = around(name, spec, work)
        return tables if whole.counts.get("tables") else [whole]

    def _matched(self, name: str, spec: MatchSpec) -> CheckResult:
        """It has one series, so that today's file can clear an item of yesterday's."""
        from tieout.runner.matching import Remembered

        check, as_of = Remembered(self._workspace, self._history, name), self._parameters.as_of

        work = partial(check.run, self._catalog, spec, self._parameters)
        reworded = partial(in_a_project, project=self._project)
        return self._history.around(name, "match", spec, {}, as_of, work, reworded, also=check.keep)

    def _flow_run(self, spec: FlowSpec, series: Mapping[str, str]) -> str:
        others = [
            f"{name}={value}" for name, value in series.items() if name != AS_OF and not spec.job
        ]
        return self._project.document.redacted(" ".join([str(self._parameters.as_of), *others]))


def _from_folders(work: Callable[[], CheckResult], sides: Sequence[DatasetSpec]) -> CheckResult:
    """A table has the system and the owner of the folder or the connection that it is in."""
    result = work()
    inputs = (
        replace(each, provenance=replace(each.provenance, system=side.system, owner=side.owner))
        for each, side in zip(result.inputs, sides, strict=False)
    )
    return replace(result, inputs=tuple(inputs))


def _of_all_tables(name: str, spec: SchemaSpec, tables: Sequence[CheckResult]) -> CheckResult:
    passed = sum(each.ok for each in tables)
    has_rows = any(each.rows for result in tables for each in result.inputs)
    if passed == len(tables) and not has_rows and not spec.allow_empty:
        raise TieoutError(
            "No table has any rows, so nothing is proved. If that can be right, set "
            "allow_empty: true."
        )
    summary = f"{passed:,} of {counted(len(tables), 'table')} passed."
    return CheckResult(
        name, "schema", worst(tables), summary, {"tables": len(tables), "passed": passed}
    )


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
                document.add_mistake(("datasets", name), with_settings(message))
    for name, spec in project.checks.items():
        try:
            if isinstance(spec, SchemaSpec):
                source, target = _listings(workspace, project, catalog, spec)
                pair_tables(source, target, spec)
            elif not isinstance(spec, FlowSpec) and not broken & {
                dataset for _, dataset in spec.datasets
            }:
                here = replace(spec, push_down=False) if isinstance(spec, TotalsSpec) else spec
                with_check(workspace, catalog, parameters, here, lambda _: None, is_recorded=True)
        except TieoutError as error:
            message = with_settings(error.message)
            document.add_mistake(document.place_of(("checks", name), message), message)
    for name, load in project.loads.items():
        wanted = {each for lookup in load.lookups.values() for each in lookup.match} | {*load.map}
        try:
            for each in wanted if load.from_ not in broken else ():
                require(each, catalog.get(load.from_), "It")
        except TieoutError as error:
            document.add_mistake(document.place_of(("loads", name), error.message), error.message)
    document.raise_mistakes()
