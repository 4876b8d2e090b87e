"""What readers are given and what they give."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from tieout.engines.base import Engine, Relation, Scan, TextScan
from tieout.errors import TieoutError
from tieout.result import Input
from tieout.sql import cast, select
from tieout.values.types import ColumnType, Kind

if TYPE_CHECKING:
    from tieout.datasets.records import Records

MAX_COLUMNS = 16_384
MAX_NESTING = 100
_scratch_numbers = count()


@dataclass(frozen=True)
class Context:
    folder: Path
    """For staged copies. It is removed with the run."""
    named: frozenset[str] = frozenset()
    """The column names that settings mention."""
    inputs: set[Path] = field(default_factory=set)
    """Every file that was found is added, so that no output can overwrite one."""
    careful: bool = False
    """Trust no file's start to speak for the rest of it."""

    def scratch(self, ending: str = "") -> Path:
        return self.folder / f"staged-{next(_scratch_numbers)}{ending}"


@dataclass(frozen=True)
class File:
    label: str
    """As the user would know it."""
    path: Path
    """Where its bytes are now, unpacked."""


@dataclass(frozen=True)
class Part:
    """One file, ready to scan."""

    scan: Scan
    names: tuple[str, ...]
    reading: str
    types: tuple[ColumnType, ...] | None = None
    """Where the reader knows more than the scan shows."""
    has_header: bool = True
    notices: tuple[str, ...] = ()
    empty_lines: int = 0
    """Those that the reader left out."""
    newline: str | None = None
    """Set where the scan is of text as it came, which may still hold empty lines."""
    is_sparse: bool = False
    """Records name only the fields that they have, so another file may have others."""
    footer: tuple[str, ...] = ()
    titles: tuple[str, ...] = ()


@dataclass(frozen=True)
class Stamp:
    """A file as it was when we began to read it."""

    path: Path
    size: int
    modified_ns: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = os.stat(path)
        return cls(path, status.st_size, status.st_mtime_ns)


@dataclass(frozen=True)
class Verbatim:
    """An offer to read a dataset as unparsed records."""

    layout: object
    """Equal for two datasets where the same bytes make the same cells."""
    open: "Callable[[], Records]"


@dataclass(frozen=True)
class Dataset:
    label: str
    relation: Relation
    reading: str
    """How it was read, in a few words."""
    has_header: bool = True
    notices: Callable[[], Sequence[str]] = tuple
    """Some take a pass over the file, which runs beside the check."""
    stamps: tuple[Stamp, ...] = ()
    parts: tuple[Part, ...] = ()
    decimal: Mapping[str, str] = field(default_factory=dict)
    date_order: Mapping[str, str] = field(default_factory=dict)
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """Those that a project states for some columns."""
    origins: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For a derived column, the columns that it is made from."""
    records: Verbatim | None = None
    read_carefully: "Callable[[], Dataset] | None" = None
    """Opens text again, slowly, where the engine found it less regular than its start."""

    def shaped_like(self, other: "Dataset", engine: Engine) -> "Dataset":
        """JSON or XML with no records names no columns. It then has those of the other side."""
        if self.relation.names:
            return self
        names = other.relation.names or ("value",)
        nothing = select(
            {f"c{n}": cast(None, "VARCHAR") for n in range(len(names))}, self.relation.source
        )
        return replace(
            self,
            relation=Relation(engine.view(nothing), names, (ColumnType(Kind.NULL),) * len(names)),
        )

    def origins_of(self, name: str) -> frozenset[str]:
        return self.origins.get(name, frozenset()) | {name}

    def is_read_from(self, path: Path | None) -> bool:
        scans = (part.scan for part in self.parts if isinstance(part.scan, TextScan))
        return any(each.absolute() == path for scan in scans for each in scan.paths)

    def as_input(self, role: str, rows: int) -> Input:
        return Input(role, self.label, self.reading, rows)

    def confirm_unchanged(self) -> None:
        for stamp in self.stamps:
            if not stamp.path.exists() or Stamp.of(stamp.path) != stamp:
                raise TieoutError(
                    f"{stamp.path} changed while it was read. Run again once it is complete."
                )


def column_names(label: str, cells: Iterable[str]) -> tuple[tuple[str, ...], list[str]]:
    """Header cells as names that are present and distinct, with a notice for each repeat."""
    given = [cell.strip() for cell in cells]
    refuse_too_wide(label, len(given))
    names: dict[str, None] = {}
    taken, repeats, notices = set(given), dict[str, int](), []
    for position, cell in enumerate(given, 1):
        name = base = cell or f"column_{position}"
        while name in names or (name != cell and name in taken):
            repeats[base] = repeats.get(base, 1) + 1
            name = f"{base}_{repeats[base]}"
        if cell and name != cell:
            notices.append(
                f"{label} has '{cell}' again as column {position}: it is called '{name}'."
            )
        names[name] = None
    return tuple(names), notices


def refuse_too_wide(label: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise TieoutError(
            f"{label} has more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Check its line ends and its separator."
        )
