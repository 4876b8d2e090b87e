"""The parameters and the date of a run, and the paths that they fill in."""

import glob
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from os.path import splitext
from pathlib import Path

from tieout.connections import address
from tieout.datasets import stores
from tieout.datasets.locate import split_part
from tieout.errors import TieoutError, suggestion
from tieout.project.load import ProjectSpec
from tieout.spec.connections import SqlText
from tieout.spec.datasets import DatasetSpec
from tieout.spec.expressions import UserSql
from tieout.spec.fields import day, walk
from tieout.spec.flows import Figure
from tieout.spec.loads import LoadSpec

AS_OF = "as_of"
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)(?::([^{}]+))?\}")
# In the path of a marker or control file, these stand for the data file.
_OF_THE_FILE = ("file", "stem")


@dataclass(frozen=True)
class Parameters:
    as_of: date
    values: Mapping[str, str]

    @classmethod
    def of(
        cls, project: ProjectSpec, given: Mapping[str, object], as_of: date | str | None
    ) -> "Parameters":
        known = {
            *project.params,
            *used_by(*project.datasets.values(), *project.checks.values(), *project.loads.values()),
        }
        for name in given.keys() - (known - {AS_OF}):
            advice = "Use --as-of." if name == AS_OF else suggestion(name, sorted(known - {AS_OF}))
            raise TieoutError(f"The project has no parameter '{name}'. {advice}")
        today = day(as_of or date.today(), "--as-of")
        return cls(
            today,
            {
                **project.params,
                **{name: str(value) for name, value in given.items()},
                AS_OF: str(today),
            },
        )

    def require(self, *specs: object) -> None:
        if missing := sorted(used_by(*specs) - self.values.keys()):
            raise TieoutError(
                f"The parameter '{missing[0]}' has no value. Give it with --param "
                f"{missing[0]}=VALUE, or under params."
            )

    def path(
        self, template: str, folder: Path, beside: Path | None = None, *, is_pattern: bool = True
    ) -> str:
        """A path from the project file. A value in it is never a pattern."""
        data = stores.shown(str(beside.absolute())) if beside else ""
        own = dict(zip(_OF_THE_FILE, (data, splitext(data)[0]), strict=True)) if beside else {}

        def filled(spell: Callable[[str], str]) -> str:
            def value(found: re.Match[str]) -> str:
                name, spelling = found.groups()
                text = own[name] if name in own else self.values[name]
                return spell(
                    day(text, f"The parameter '{name}'").strftime(spelling) if spelling else text
                )

            if address.is_url(location := _PLACEHOLDER.sub(value, template)):
                return location
            return str(Path(spell(str(folder))) / Path(location).expanduser())

        as_it_is = filled(str)
        if (
            beside
            or not is_pattern
            or address.is_url(as_it_is)
            or Path(split_part(as_it_is)[0]).exists()
        ):
            return as_it_is
        return filled(glob.escape)


def used_by(*specs: object) -> set[str]:
    def names(spec: object) -> Iterator[str]:
        for _, each in walk(spec):
            if isinstance(each, (UserSql, SqlText)):
                yield from each.parameters
            elif isinstance(each, (LoadSpec, Figure)):
                path = each.rejects if isinstance(each, LoadSpec) else each.from_
                yield from (
                    found[1]
                    for found in _PLACEHOLDER.finditer(path or "")
                    if found[1] not in _OF_THE_FILE
                )
            elif isinstance(each, DatasetSpec):
                yield from (
                    found[1] for found in _PLACEHOLDER.finditer(each.file + (each.delta or ""))
                )
                beside = f"{each.ready or ''} {each.control.from_ if each.control else ''}"
                yield from (
                    found[1]
                    for found in _PLACEHOLDER.finditer(beside)
                    if found[1] not in _OF_THE_FILE
                )

    return {name for spec in specs for name in names(spec)}
