"""Opens each dataset of a project once, for all the checks of a run."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path

from sqlglot import exp

from tieout.checks import names, needs
from tieout.checks.expressions import Scope
from tieout.connections import address
from tieout.datasets import locate, stores
from tieout.datasets.base import Dataset
from tieout.datasets.files import open_files, open_in_place
from tieout.datasets.heading import folded
from tieout.datasets.sources import Source, open_source, resolved
from tieout.errors import TieoutError, counted, listed
from tieout.project.load import ProjectSpec
from tieout.runner import arrival, shaping
from tieout.runner.guarded import stored
from tieout.runner.parameters import Parameters
from tieout.runner.queries import queried
from tieout.runner.stages import Stage
from tieout.runner.workspace import Workspace
from tieout.spec.checks import CheckSpec
from tieout.spec.connections import DeltaSpec, TableSpec
from tieout.spec.datasets import DatasetSpec
from tieout.spec.expressions import UserSql
from tieout.spec.fields import walk
from tieout.spec.files import FileSpec
from tieout.spec.flows import Figure
from tieout.values.types import Kind

_ROWS_FOR_A_GLANCE = 1_000
# A filter with one of these may keep other rows each time that it runs.
_VOLATILE = (
    exp.Rand,
    exp.Uuid,
    exp.CurrentDate,
    exp.CurrentTime,
    exp.CurrentTimestamp,
    exp.Window,
    exp.Anonymous,
)


class Catalog:
    def __init__(
        self,
        project: ProjectSpec,
        workspace: Workspace,
        parameters: Parameters,
        checks: Sequence[CheckSpec],
        stage: Stage | None,
        *,
        keeps_stages: bool = True,
    ) -> None:
        """With no stage it only glances at each dataset: enough to know its columns."""
        self._project, self._workspace, self._parameters, self._stage = (
            project,
            workspace,
            parameters,
            stage,
        )
        self._engine, self._checks = workspace.engine, checks
        self._uses = Counter(name for check in checks for _, name in check.datasets)
        self._uses.update(
            project.dataset_called(each) or ""
            for spec in project.datasets.values()
            for each in [*spec.needs] * 2
        )
        self._locks = {name: threading.Lock() for name in project.datasets}
        self._opened: dict[str, Dataset | TieoutError] = {}
        self._keeps_stages = keeps_stages
        self._narrowed: dict[str, tuple[str, Path, bool]] = {}

    def narrow(self, name: str, location: str, path: Path, *, numbered: bool) -> None:
        """To one of its files. A query would see the rows' numbers, and so goes without."""
        specs = self._project.definition_of(self._checks[0])
        is_queried = any(isinstance(each, DatasetSpec) and each.query for each in specs)
        self._narrowed[name] = (
            location,
            path,
            numbered and not is_queried and not self._project.datasets[name].stage,
        )

    def unnamed(self, label: str, spec: DatasetSpec) -> Dataset:
        return self._open(label, spec)

    def figure(self, figure: Figure, label: str) -> tuple[str, Decimal]:
        """Where a count is stated, and what it is."""
        assert figure.from_ and figure.rows
        dataset = self.get(figure.dataset) if figure.dataset else None
        locate = partial(
            self._beside, self._project.datasets.get(figure.dataset or "", DatasetSpec())
        )
        texts = arrival.control_texts(figure.from_, dataset, self._workspace.context(), locate)
        return listed(texts, 3), arrival.stated_figure(texts, figure.rows, label)

    def get(self, name: str) -> Dataset:
        name = self._project.dataset_called(name) or name
        with self._locks[name]:
            if name not in self._opened:
                try:
                    self._opened[name] = self._open(name, self._project.datasets[name])
                except TieoutError as error:
                    self._opened[name] = TieoutError(
                        f"Dataset '{name}': {error.message}", excerpt=error.excerpt
                    )
        if isinstance(opened := self._opened[name], TieoutError):
            raise opened
        return opened

    def _open(self, name: str, spec: DatasetSpec) -> Dataset:
        if spec.stage and self._stage and self._stage.is_earlier:
            return self._stage.read(name, self._engine)
        self._parameters.require(spec)
        self._workspace.progress(f"Reading {name}")
        engine, values = self._engine, self._parameters.values
        expressions = [*spec.derive.values(), *filter(None, [spec.filter])]
        is_shaped = bool(expressions or spec.recode)
        is_read_here = bool(is_shaped or spec.control or spec.min_rows or spec.stage)
        if spec.query:
            scopes = {table: self._scope(self.get(table).fetched()) for table in spec.query.tables}
            dataset = self._stored(queried(engine, name, spec.query.bound(values), scopes))
        elif spec.table and not spec.connection:
            dataset = self.get(spec.table)
        elif isinstance(source := self.source_of(spec), FileSpec):
            is_read_often = is_read_here or self._uses[name] > 1
            dataset = self._from_files(name, spec, is_read_often=is_read_often)
        else:
            context = replace(self._workspace.context(), glance=self._stage is None)
            retyped = [*spec.as_, *self._project.reading_defaults.as_]
            where = (
                shaping.as_stored(spec.filter.bound(values), retyped)
                if spec.filter and not (spec.derive or spec.recode)
                else None
            )
            dataset = open_source(source, engine, context, values, where)
        if dataset.remote and is_read_here:
            dataset = dataset.fetched(self._needed(name, dataset, pushing=True))
        elif dataset.remote and self._uses[name] > 1:
            dataset.remote.expect(self._needed(name, dataset, pushing=False))
        dataset = self._with_kinds(dataset, spec)
        if spec.control and self._stage:
            arrival.require_control(
                spec.control,
                self._scope(dataset),
                engine,
                self._workspace.context(),
                partial(self._beside, spec),
            )
        # Rows that are left out anyway need not be fit to recode or to compute with.
        made = {folded(each) for each in (*spec.recode, *spec.derive)}
        where = spec.filter.bound(values) if spec.filter else None
        if where is not None and not any(
            folded(each.name) in made for each in where.find_all(exp.Column)
        ):
            dataset, where = shaping.filtered(engine, self._scope(dataset), where), None
        for column, recode in spec.recode.items():
            dataset = shaping.recoded(
                engine, dataset, column, recode, self.get(recode.through).fetched()
            )
        for column, written in spec.derive.items():
            dataset = shaping.derived(engine, self._scope(dataset), column, written.bound(values))
        if where is not None:
            dataset = shaping.filtered(engine, self._scope(dataset), where)
        # A plain filter of a Parquet file costs less to run again than to keep.
        if is_shaped and (
            spec.derive
            or spec.recode
            or dataset.parts
            or any(each.tree.find(*_VOLATILE) for each in expressions)
        ):
            dataset = self._stored(dataset)
        self._require_rows(dataset, spec)
        origin = [f"from {spec.system}"] * bool(spec.system) + [f"owned by {spec.owner}"] * bool(
            spec.owner
        )
        dataset = replace(
            dataset,
            provenance=replace(
                dataset.provenance,
                system=spec.system or dataset.provenance.system,
                owner=spec.owner or dataset.provenance.owner,
                query=dataset.provenance.query or (spec.sql.text if spec.sql else None),
            ),
            reading=", ".join(
                [dataset.reading, *[f"where {spec.where}"] * bool(spec.filter), *origin]
            ),
        )
        if spec.stage and self._stage and self._keeps_stages:
            return self._stage.keep(name, dataset, engine, self._project.document.redacted)
        return dataset

    def _from_files(self, name: str, spec: DatasetSpec, *, is_read_often: bool) -> Dataset:
        context = self._workspace.context(self._named(name))
        place = spec.control and spec.control.from_
        reading = replace(
            spec,
            file=self._parameters.path(spec.file, self._project.folder),
            skip=1 if place == "header" and spec.skip is None else spec.skip,
            footer=spec.footer or int(place == "trailer"),
        )
        if name in self._narrowed:
            location, path, numbered = self._narrowed[name]
            found: FileSpec = replace(reading, file=location)
            paths: Sequence[Path] = [path]
            context = replace(context, numbered=numbered)
        elif (
            spec.pick != "latest"
            and not (spec.max_age or spec.ready)
            and (in_place := open_in_place(reading, self._engine))
        ):
            return in_place
        else:
            found, paths = locate.gather(reading, context, latest=spec.pick == "latest")
        self._workspace.inputs.update(paths)
        if self._stage:
            arrival.require_fresh(spec, paths, self._parameters.as_of, partial(self._beside, spec))
        dataset = open_files(found, self._engine, context, paths)
        is_kept = dataset.parts and (is_read_often or self._stage is None)
        return self._stored(dataset) if is_kept else dataset

    def source_of(self, spec: DatasetSpec) -> Source:
        """Where the rows of a dataset are, if not in another."""
        if spec.connection:
            connection = self._project.connections[spec.connection]
            return TableSpec(
                connection=connection, table=spec.table, sql=spec.sql, where=spec.where
            )
        location = self._parameters.path(spec.delta or spec.file, self._project.folder)
        if spec.delta:
            return DeltaSpec(
                delta=location, version=spec.version, timestamp=spec.timestamp, storage=spec.storage
            )
        is_other = address.is_database(location)
        return replace(spec, file=location) if is_other else resolved(replace(spec, file=location))

    def _needed(self, name: str, dataset: Dataset, *, pushing: bool) -> Sequence[int]:
        """The columns that this run reads of a dataset. `pushing` counts checks that push down."""
        spec = self._project.datasets[name]
        others = (each for other in self._project.datasets.values() for each in other.needs)
        if spec.stage or name in map(self._project.dataset_called, others):
            return range(len(dataset.relation.names))
        checks = [
            each
            for each in self._checks
            if name in dict(each.datasets).values()
            and (pushing or not getattr(each, "push_down", False))
        ]
        return needs.positions(dataset, [spec, spec.filter, *checks])

    def _stored(self, dataset: Dataset) -> Dataset:
        return stored(self._engine, dataset, None if self._stage else _ROWS_FOR_A_GLANCE)

    def _named(self, name: str) -> frozenset[str]:
        """The column names that the project uses of a dataset, which help to find its header."""
        checks = [
            each
            for each in (*self._project.checks.values(), *self._project.loads.values())
            if name in dict(each.datasets).values()
        ]
        users: list[object] = [
            self._project.datasets[name],
            *checks,
            *(each for each in self._project.datasets.values() if name in each.needs),
        ]
        users += [
            sql
            for each in users
            if isinstance(each, DatasetSpec)
            for sql in (each.filter, each.query)
        ]
        written = [each for user in users for _, each in walk(user) if isinstance(each, UserSql)]
        in_sql = {column.name for each in written for column in each.tree.find_all(exp.Column)}
        return frozenset(in_sql).union(*(each.named_columns() for each in checks))

    def _with_kinds(self, dataset: Dataset, spec: DatasetSpec) -> Dataset:
        stated = {
            dataset.relation.names[names.require(name, dataset, "as")]: Kind(kind)
            for name, kind in spec.as_.items()
        }
        return replace(dataset, kinds={**dataset.kinds, **stated})

    def _require_rows(self, dataset: Dataset, spec: DatasetSpec) -> None:
        if spec.min_rows and self._stage and (count := dataset.count(self._engine)) < spec.min_rows:
            raise TieoutError(
                f"{dataset.label} has {counted(count, 'row')}, and min_rows asks for "
                f"{spec.min_rows:,}. It may be incomplete."
            )

    def _scope(self, dataset: Dataset) -> Scope:
        return Scope(
            self._engine,
            dataset,
            self._project.reading_defaults,
            self._parameters.values,
            guess=False,
        )

    def _beside(self, spec: DatasetSpec, template: str, data_file: Path) -> str:
        location = self._parameters.path(template, self._project.folder, data_file)
        if not address.is_url(location):
            return location
        return stores.Store(location, spec.storage).copy(self._workspace.context())[0]
