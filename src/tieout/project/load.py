"""Reads a project file. Every mistake in it is reported at once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, TypeVar

from tieout.errors import suggestion
from tieout.project import document as documents
from tieout.project.connections import connection_of, dataset_of, hub_of
from tieout.project.document import Document
from tieout.project.validation import build, settings_of
from tieout.spec.checks import ENGINE, CheckSpec, IfPresent, RowsSpec
from tieout.spec.connections import ConnectionSpec, TableSpec
from tieout.spec.datasets import DatasetSpec
from tieout.spec.files import FileSpec
from tieout.spec.flows import FlowSpec
from tieout.spec.groups import GroupsSpec
from tieout.spec.hub import HubSpec
from tieout.spec.loads import LoadSpec
from tieout.spec.matching import MatchSpec
from tieout.spec.schemas import BY_COLUMN, OF_ONE_COLUMN, SchemaSpec, inheriting
from tieout.spec.totals import TotalsSpec

KINDS: dict[str, type[CheckSpec]] = {
    "rows": RowsSpec,
    "totals": TotalsSpec,
    "groups": GroupsSpec,
    "schema": SchemaSpec,
    "flow": FlowSpec,
    "match": MatchSpec,
}
SECTIONS = ("hub", "engine", "params", "defaults", "connections", "datasets", "checks", "loads")
_Spec = TypeVar("_Spec", bound=CheckSpec)
_OF_READING = ("as_", "timezone", "date_order", "decimal")


@dataclass(frozen=True)
class ProjectSpec:
    document: Document
    hub: HubSpec
    engine: str
    params: Mapping[str, str]
    connections: Mapping[str, ConnectionSpec]
    datasets: Mapping[str, DatasetSpec]
    checks: Mapping[str, CheckSpec]
    loads: Mapping[str, LoadSpec]
    reading_defaults: CheckSpec
    """The defaults as they bear on a dataset's own expressions."""

    @property
    def folder(self) -> Path:
        return self.document.path.parent

    def dataset_called(self, name: str) -> str | None:
        """In a query, as in SQL, the case of a name does not matter."""
        alike = (each for each in self.datasets if each.casefold() == name.casefold())
        return name if name in self.datasets else next(alike, None)

    def definition_of(self, check: CheckSpec) -> list[object]:
        """A check, and every dataset that it is made from."""
        sides = [check.source, check.target] if isinstance(check, SchemaSpec) else []
        found = dict.fromkeys([*sides, *(name for _, name in check.datasets)])
        waiting = list(found)
        while waiting:
            for name in self.datasets.get(waiting.pop(), DatasetSpec()).needs:
                if (own := self.dataset_called(name) or name) not in found:
                    found[own] = None
                    waiting.append(own)
        return [check, *(self.datasets[name] for name in found if name in self.datasets)]

    def schema_called(self, name: str) -> TableSpec | FileSpec | None:
        """From `connection` or `connection.schema`."""
        own, _, schema = (name, "", "") if name in self.connections else name.partition(".")
        if (connection := self.connections.get(own)) is None:
            return None
        if connection.delta is None:
            return TableSpec(connection=connection, table=f"{schema}.*" if schema else None)
        folder = "/".join(filter(None, [connection.delta, schema or connection.schema]))
        return FileSpec(file=folder, storage=connection.storage)


def kind_of(check: CheckSpec) -> str:
    return next(kind for kind, model in KINDS.items() if type(check) is model)


def load(path: Path) -> ProjectSpec:
    document = documents.read(path)
    sections = _sections(document)
    params = {name: value for name, value in sections["params"].items() if isinstance(value, str)}
    for name in sections["params"].keys() - params.keys():
        document.add_mistake(("params", name), "expected one value")
    connections = {
        name: connection_of(data, ("connections", name), document)
        for name, data in sections["connections"].items()
    }
    datasets = {
        name: dataset_of(data, connections, ("datasets", name), document)
        for name, data in sections["datasets"].items()
    }
    defaults = _defaults(sections["defaults"], document)
    checks = {
        name: _check(data, defaults, ("checks", name), document)
        for name, data in sections["checks"].items()
    }
    loads = {
        name: _load(data, defaults, ("loads", name), document)
        for name, data in sections["loads"].items()
    }
    project = ProjectSpec(
        document,
        hub_of(document),
        _engine(document),
        params,
        connections,
        {name: each or DatasetSpec() for name, each in datasets.items()},
        {name: each for name, each in checks.items() if each},
        {name: each for name, each in loads.items() if each},
        CheckSpec(**{name: defaults[name] for name in _OF_READING if name in defaults}),
    )
    _check_references(project)
    document.raise_mistakes()
    return project


def _engine(document: Document) -> str:
    given = document.data.get("engine") if isinstance(document.data, dict) else None
    try:
        return str(ENGINE.parse(given or "duckdb"))
    except ValueError as mistake:
        document.add_mistake(("engine",), str(mistake))
        return "duckdb"


def _sections(document: Document) -> dict[str, dict[str, Any]]:
    given = document.data if isinstance(document.data, dict) else {}
    # A section that begins with x- is the user's own, for YAML anchors.
    for name in (each for each in given if each not in SECTIONS and not each.startswith("x-")):
        document.add_mistake((name,), f"this is not a section. {suggestion(name, SECTIONS)}")
    sections = {}
    for name in SECTIONS[2:]:
        section = given.get(name) or {}
        if not isinstance(section, dict):
            document.add_mistake((name,), "expected names, each with its settings")
        elif not section and name == "checks" and not given.get("loads"):
            document.add_mistake((name,), "give at least one")
        sections[name] = section if isinstance(section, dict) else {}
    return sections


def _defaults(data: dict[str, Any], document: Document) -> dict[str, Any]:
    """The valid ones, as the models hold them."""
    valid = [name for name in settings_of(RowsSpec) if name not in ("source", "target")]
    for name in data.keys() - set(valid):
        document.add_mistake(
            ("defaults", name), f"this is not a setting for all checks. {suggestion(name, valid)}"
        )
    given = {name: value for name, value in data.items() if name in valid}
    built = (
        build(RowsSpec, {"source": "-", "target": "-"} | given, ("defaults",), document)
        if given
        else None
    )
    return {
        name: value
        for name, value in vars(built or RowsSpec()).items()
        if name.rstrip("_") in given
    }


def _check(
    data: object, defaults: Mapping[str, Any], place: tuple[str, ...], document: Document
) -> CheckSpec | None:
    if not isinstance(data, dict):
        document.add_mistake(place, "expected settings, each as name: value")
        return None
    kind = data.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        problem = "this is missing" if kind is None else f"'{kind}' is not known"
        document.add_mistake((*place, "kind"), f"{problem}. {suggestion(str(kind or ''), KINDS)}")
        return None
    model = KINDS[kind]
    given = {name: value for name, value in data.items() if name != "kind"}
    if "key" in defaults and "key" in settings_of(model) and "no_key" not in given:
        given.setdefault("key", list(defaults["key"]))
    if (check := build(model, given, place, document)) is None:
        return None
    return _with_defaults(check, given, "key" in data, defaults)


def _load(
    data: object, defaults: Mapping[str, Any], place: tuple[str, ...], document: Document
) -> LoadSpec | None:
    """Defaults that loosen a comparison would change what a load writes, and do not apply."""
    if (load := build(LoadSpec, data, place, document)) is None or not isinstance(data, dict):
        return None
    suited = {
        name: defaults[name]
        for name in (*_OF_READING, "mask", "owner", "every")
        if name in defaults
    }
    return _with_defaults(load, data, True, suited)


def _with_defaults(
    check: _Spec, given: Mapping[str, Any], has_key: bool, defaults: Mapping[str, Any]
) -> _Spec:
    changes: dict[str, Any] = {}
    for name, default in defaults.items():
        if (
            name.rstrip("_") not in settings_of(type(check))
            or name == "key"
            or (name == "no_key" and has_key)
            # These mean something else there.
            or (name in ("amount", "date", "tolerance") and isinstance(check, MatchSpec))
        ):
            continue
        if name in BY_COLUMN:
            changes[name] = inheriting(getattr(check, name), default)
        elif name not in given:
            changes[name] = IfPresent(default) if name in OF_ONE_COLUMN else default
    return replace(check, **changes)


def _check_references(project: ProjectSpec) -> None:
    document = project.document

    def require(name: str, place: tuple[str, ...], found: bool) -> None:
        if not found:
            document.add_mistake(
                place, f"there is no dataset '{name}'. {suggestion(name, project.datasets)}"
            )

    for name, check in project.checks.items():
        for side in ("source", "target") if isinstance(check, SchemaSpec) else ():
            given, known = getattr(check, side), [*project.connections, *project.datasets]
            folder = project.datasets.get(given)
            if given and not project.schema_called(given) and not (folder and folder.file):
                document.add_mistake(
                    ("checks", name, side),
                    f"'{given}' is no connection, and no dataset of a folder. "
                    f"{suggestion(given, known)}",
                )
        for where, dataset in check.datasets:
            require(
                dataset,
                ("checks", name, *where.split("/", 1)),
                not dataset or dataset in project.datasets,
            )
    for name, load in project.loads.items():
        require(load.from_, ("loads", name, "from"), load.from_ in project.datasets)
        if load.connection not in project.connections:
            advice = suggestion(load.connection, project.connections)
            document.add_mistake(
                ("loads", name, "connection"),
                f"there is no connection '{load.connection}'. {advice}",
            )
        if name in project.checks:
            document.add_mistake(
                ("loads", name), "a check has this name, and the hub would mix them up"
            )
    for name, check in project.checks.items():
        for label, figure in check.counts.items() if isinstance(check, FlowSpec) else ():
            if figure.connection and figure.connection not in project.connections:
                advice = suggestion(figure.connection, project.connections)
                document.add_mistake(
                    ("checks", name, "counts", label),
                    f"there is no connection '{figure.connection}'. {advice}",
                )
    for name, spec in project.datasets.items():
        for needed, setting in spec.needs.items():
            require(needed, ("datasets", name, setting), project.dataset_called(needed) is not None)
    needs = {
        name: [project.dataset_called(each) or "" for each in spec.needs]
        for name, spec in project.datasets.items()
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = error.args[1]
        document.add_mistake(
            ("datasets", circle[0]), f"it is made from itself: {' from '.join(reversed(circle))}"
        )
