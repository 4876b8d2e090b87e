"""The files that a load may take, under the names by which the warehouse knows them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tieout.connections import address
from tieout.datasets import locate, stores
from tieout.datasets.base import DELTA_LOG, Context, Stamp
from tieout.errors import TieoutError
from tieout.loads.log import Entry
from tieout.project.load import ProjectSpec
from tieout.runner.parameters import Parameters
from tieout.spec.datasets import DatasetSpec
from tieout.spec.loads import LoadSpec


@dataclass(frozen=True)
class Delivery:
    name: str
    stamp: Stamp | None = None
    """None for rows that come from no file."""
    part: str = ""

    @property
    def checksum(self) -> str | None:
        return self.stamp.checksum() + self.part if self.stamp else None

    @property
    def version(self) -> str | None:
        return f"{self.stamp.size} {self.stamp.modified_ns}" if self.stamp else None

    def is_among(self, loaded: Mapping[str, Entry]) -> bool:
        """With the content that it has now. A file that nobody has touched is not read."""
        entry = loaded.get(self.name)
        return entry is not None and (
            entry.detail.get("version") == self.version or entry.checksum == self.checksum
        )


@dataclass(frozen=True)
class Inbox:
    deliveries: list[Delivery]
    dataset: str = ""
    location: str = ""
    takes_all: bool = False
    """Every file that is not yet loaded, or else the last, loaded or not."""


def inbox_of(
    project: ProjectSpec, spec: LoadSpec, parameters: Parameters, context: Context
) -> Inbox:
    found = _files_behind(project, spec.from_)
    if len(found) > 1:
        found = {
            name: each
            for name, each in found.items()
            if _has_many(project, each) or "{" in each.file
        }
    if len(found) != 1:
        if not spec.replace_by and not spec.is_dimension:
            raise TieoutError(
                f"'{spec.from_}' does not come from one file, so no file name says which rows it "
                "replaces. Give replace_by."
            )
        return Inbox([Delivery(spec.from_)])
    [(name, dataset)] = found.items()
    parameters.require(dataset)
    location, is_latest = parameters.path(dataset.file, project.folder), dataset.pick == "latest"
    is_url = address.is_url(location)
    gathered, paths = locate.gather(dataset.at(location), context, latest=is_latest and is_url)
    context.inputs.update(paths)
    where, part = locate.split_part(gathered.file)
    part = f"#{part}" if (part := part or gathered.part) else ""
    # What the pattern leaves open is part of the name: two months may each have a ledger.csv.
    fixed = re.split(r"[*?\[{]", dataset.file.partition("#")[0])
    root = project.folder / Path(fixed[0] + "x" * (len(fixed) > 1)).expanduser()

    def called(path: Path) -> str:
        if is_url:
            start = (
                fixed[0].rpartition("/")[0] if len(fixed) > 1 or Path(where).is_file() else fixed[0]
            )
            return stores.shown(str(path)).removeprefix(address.label(start)).lstrip("/")
        return path.relative_to(
            root if root.is_dir() and len(fixed) == 1 else root.parent
        ).as_posix()

    deliveries = [Delivery(called(path) + part, Stamp.of(path), part) for path in paths]
    return Inbox(deliveries, name, where + part, not is_latest and not Path(where).is_file())


def _has_many(project: ProjectSpec, dataset: DatasetSpec) -> bool:
    return bool(re.search(r"[*?\[]", dataset.file)) or (project.folder / dataset.file).is_dir()


def _files_behind(project: ProjectSpec, name: str) -> dict[str, DatasetSpec]:
    name = project.dataset_called(name) or name
    dataset = project.datasets[name]
    if dataset.file:
        is_table = (
            address.is_database(dataset.file)
            or (project.folder / dataset.file / DELTA_LOG).is_dir()
        )
        return {} if is_table else {name: dataset}
    needed = (each for each, setting in dataset.needs.items() if setting != "recode")
    return {name: each for other in needed for name, each in _files_behind(project, other).items()}
