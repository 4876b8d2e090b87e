"""Runs the loads of a project. The warehouse commits first, and the hub follows its log."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date
from functools import cache, partial

from tieout.background import started
from tieout.checks import names
from tieout.connections import address
from tieout.connections.base import TableName
from tieout.datasets.base import Dataset
from tieout.engines.base import UnfitCell
from tieout.errors import TieoutError, listed, suggestion
from tieout.loads.job import Job
from tieout.loads.log import Entry, Log
from tieout.loads.transaction import Outcome, load_file
from tieout.loads.warehouses.base import Warehouse, warehouse_for
from tieout.project.load import ProjectSpec
from tieout.result import CheckResult, Status
from tieout.runner import load_results
from tieout.runner.catalog import Catalog
from tieout.runner.guarded import guarded
from tieout.runner.inbox import Delivery, Inbox, inbox_of
from tieout.runner.parameters import Parameters, used_by
from tieout.runner.recorded import History
from tieout.runner.rewording import in_a_project
from tieout.runner.stages import Stage
from tieout.runner.workspace import Workspace, explained
from tieout.spec.formulas import Formula, formula_of
from tieout.spec.loads import LoadSpec


def run_loads(
    workspace: Workspace,
    project: ProjectSpec,
    loads: Sequence[str] = (),
    *,
    params: Mapping[str, object] | None = None,
    as_of: date | str | None = None,
    dry_run: bool = False,
    record: bool = True,
) -> list[CheckResult]:
    """Dimensions go first. A load whose dimension has failed is not tried."""
    for name in (each for each in loads if each not in project.loads):
        raise TieoutError(
            f"{project.document.path} has no load '{name}'. {suggestion(name, project.loads)}"
        )
    if not project.loads:
        raise TieoutError(f"{project.document.path} has no loads. Add one under loads.")
    due = sorted(
        dict.fromkeys(loads or project.loads), key=lambda each: not project.loads[each].is_dimension
    )
    stage = Stage.new(project.folder, Parameters.of(project, params or {}, as_of))
    results, rejects, failed = [], load_results.RejectFiles(workspace), dict[tuple[str, str], str]()
    with closing(History.of(workspace, project, is_kept=record and not dry_run)) as history:
        for name in due:
            spec = project.loads[name]
            load = _Load(workspace, project, stage, name, is_dry=dry_run)
            needed = (failed.get(_table(spec, each.table)) for each in spec.lookups.values())
            results.append(load.recorded(history, rejects, next(filter(None, needed), None)))
            if not results[-1].ok:
                failed[_table(spec, spec.table)] = name
        return history.announced(results)


def _table(spec: LoadSpec, name: str) -> tuple[str, str]:
    return spec.connection, address.name_parts(name)[-1].casefold()


class _Load:
    def __init__(
        self, workspace: Workspace, project: ProjectSpec, stage: Stage, name: str, *, is_dry: bool
    ) -> None:
        self._workspace, self._project, self._stage = workspace, project, stage
        self._name, self._spec, self._is_dry = name, project.loads[name], is_dry
        self._logged: list[Entry] = []
        self._outcomes: list[Outcome] = []

    def recorded(
        self, history: History, rejects: load_results.RejectFiles, waits_for: str | None
    ) -> CheckResult:
        spec, parameters = self._spec, self._stage.parameters
        used = used_by(*self._project.definition_of(spec))

        def work() -> CheckResult:
            if waits_for:
                raise TieoutError(
                    f"It was not tried, since the load {waits_for} has failed. Mend that first."
                )
            parameters.require(spec)
            return self._run(history.formulas(), rejects)

        result = history.around(
            self._name,
            "load",
            spec,
            {name: value for name, value in parameters.values.items() if name in used},
            parameters.as_of,
            work,
            partial(in_a_project, project=self._project),
            also=lambda link, stamp: load_results.keep(
                link, stamp.run_id or 0, spec, self._logged, self._outcomes
            ),
        )
        done = [each.entry.file_name for each in self._outcomes if each.status is not Status.FAILED]
        if result.status is Status.ERROR and done and not self._is_dry:
            return replace(result, summary=f"{result.summary}\nLoaded before that: {listed(done)}.")
        return result

    def _run(self, formulas: Mapping[str, str], rejects: load_results.RejectFiles) -> CheckResult:
        spec, workspace, parameters = self._spec, self._workspace, self._stage.parameters
        formula = formula_of(spec.kind, formulas)
        inbox = inbox_of(self._project, spec, parameters, workspace.context())
        with self._opened(is_dry=True) as (_, _, log):
            self._logged, loaded = log.every, log.latest()
        *earlier, last = inbox.deliveries
        due, passed_over = [last], [each.name for each in earlier if each.name not in loaded]
        if inbox.takes_all:
            due, passed_over = [each for each in inbox.deliveries if not each.is_among(loaded)], []
        path = None if self._is_dry else rejects.place(self._project, parameters, self._name, inbox)
        try:
            while due and all(each.status is not Status.FAILED for each in self._outcomes):
                delivery = due.pop(0)
                workspace.progress(f"{self._name}: loading {delivery.name}")
                attempt = partial(self._attempt, inbox, delivery, formula)
                try:
                    outcome = attempt(is_sure=spec.is_dimension)
                except UnfitCell:
                    outcome = attempt(is_sure=True)
                self._outcomes += filter(None, [outcome])
        except Exception as error:
            workspace.on_fault(error)
            raise TieoutError(explained(error)) from None
        finally:
            if path:
                rejects.write(path, self._outcomes)
        waiting = [each.name for each in due]
        return load_results.result_of(
            workspace.engine, self._name, spec, self._outcomes, path, passed_over, waiting
        )

    def _attempt(
        self, inbox: Inbox, delivery: Delivery, formula: Formula, *, is_sure: bool
    ) -> Outcome | None:
        """None if another process has loaded the file in the meantime."""
        workspace, parameters = self._workspace, self._stage.parameters
        catalog = Catalog(
            self._project,
            workspace,
            parameters,
            [self._spec],
            self._stage,
            keeps_stages=not self._is_dry,
        )
        if delivery.stamp:
            catalog.narrow(inbox.dataset, inbox.location, delivery.stamp.path, numbered=is_sure)
        checksum = started(lambda: delivery.checksum)

        def work(datasets: Sequence[Dataset]) -> Outcome | None:
            dataset = datasets[0].fetched()
            # A reader of the same SQLite or DuckDB file would keep the writer out.
            workspace.connections.close()
            with (
                self._opened(is_dry=self._is_dry) as (warehouse, table, log),
                workspace.passing() as context,
            ):
                if inbox.takes_all and delivery.is_among(log.latest()):
                    return None
                latest = max((int(each.load_id) for each in log.every), default=0)
                load_id = str(max(time.time_ns() // 1000, latest + 1))
                spec = names.masking_derived(self._spec, datasets)
                job = Job(
                    spec,
                    workspace.engine,
                    context,
                    warehouse,
                    table,
                    parameters.values,
                    parameters.as_of,
                    delivery.name,
                    load_id,
                )

                @cache
                def entry() -> Entry:
                    return Entry(
                        load_id,
                        self._name,
                        delivery.name,
                        checksum.result(),
                        detail={"version": delivery.version},
                    )

                rivals = self._project.loads.keys() - {self._name}
                with closing(job):
                    return load_file(job, dataset, log, entry, formula, rivals, is_sure=is_sure)

        try:
            return guarded(
                workspace, self._spec, lambda: [catalog.get(self._spec.from_)], work, confirms=False
            )
        finally:
            workspace.connections.close()

    @contextmanager
    def _opened(self, *, is_dry: bool) -> Iterator[tuple[Warehouse, TableName, Log]]:
        spec = self._spec
        connection = self._project.connections[spec.connection]
        with closing(warehouse_for(connection, self._workspace.show_sql)) as warehouse:
            warehouse.is_dry = is_dry
            warehouse.open()
            warehouse.begin(spec.table)
            table = warehouse.place_of(spec.table)
            yield warehouse, table, Log(warehouse, spec.log_table, table)
