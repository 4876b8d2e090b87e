"""What readers are given and what they give."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tieout.connections.pool import Pool
from tieout.engines.base import Engine, Relation, Scan, TextScan, cell
from tieout.errors import TieoutError
from tieout.result import Input, Provenance
from tieout.sql import cast, count_rows, select, table
from tieout.values.types import ColumnType, Kind

if TYPE_CHECKING:
    from tieout.datasets.records import Records

MAX_COLUMNS = 16_384
MAX_NESTING = 100
DELTA_LOG = "_delta_log"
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
    connections: Pool = field(default_factory=Pool)
    numbered: bool = False
    """Add a column that counts the rows of a file."""
    glance: bool = False
    """Only the columns are wanted, so a database or a lake need give no rows."""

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
    lines: Callable[[], Iterator[int]] | None = None
    """On which line of the file each row begins."""
    closing_balances: Mapping[object, Decimal | None] = field(default_factory=dict)
    """Of a bank statement, by account."""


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

    def checksum(self) -> str:
        return _checksum(self)

    def confirm(self) -> None:
        if not self.path.exists() or Stamp.of(self.path) != self:
            raise TieoutError(
                f"{self.path} changed while it was read. Run again once it is complete."
            )


@lru_cache(maxsize=256)
def _checksum(stamp: Stamp) -> str:
    with stamp.path.open("rb") as stream:
        found = hashlib.file_digest(stream, "sha256").hexdigest()
    stamp.confirm()
    return found


@dataclass(frozen=True)
class Verbatim:
    """An offer to read a dataset as unparsed records."""

    layout: object
    """Equal for two datasets where the same bytes make the same cells."""
    positions: tuple[int, ...]
    """The columns that a record holds."""
    open: "Callable[[], Records]"


class Remote(Protocol):
    """Rows that are still in a database or a lake."""

    def expect(self, positions: Collection[int]) -> None:
        """Some check will need these columns, so any fetch should bring them."""

    def count(self) -> int | None:
        """The rows, if they can be counted where they are."""

    def fetch(self, dataset: "Dataset", positions: Collection[int]) -> "Dataset":
        """With these columns at least. Any other may be NULL."""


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
    remote: Remote | None = None
    """While this is set, the relation has nothing but its names."""
    primary_key: tuple[str, ...] = ()
    weight: int | None = None
    """Where each row stands for several, the column that says how many."""
    provenance: Provenance = field(default_factory=Provenance)
    row_number: int | None = None
    """The column that says which row of its file each is."""

    @property
    def closing_balance(self) -> Decimal | None:
        """Where its files are statements of one account, that of the last."""
        ends = {
            account: end for part in self.parts for account, end in part.closing_balances.items()
        }
        return next(iter(ends.values())) if len(ends) == 1 else None

    def count(self, engine: Engine) -> int:
        counted = self.remote.count() if self.remote else None
        if counted is None:
            [(counted,)] = engine.rows(select([count_rows()], self.fetched([0]).relation.source))
        return int(counted)

    def fetched(self, positions: Collection[int] | None = None) -> "Dataset":
        if self.remote is None:
            return self
        every = range(len(self.relation.names))
        return self.remote.fetch(self, every if positions is None else positions)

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
        files = tuple((each.path, each.size, each.modified_ns) for each in self.stamps)
        return Input(role, self.label, self.reading, rows, self.provenance, files)

    def confirm_unchanged(self) -> None:
        for stamp in self.stamps:
            stamp.confirm()


def unfetched(names: tuple[str, ...]) -> Relation:
    return Relation(table("unfetched"), names, (ColumnType(Kind.NULL),) * len(names))


def spread(
    found: Relation, positions: Sequence[int], names: tuple[str, ...], engine: Engine
) -> Relation:
    """Some columns at their places among all, with NULL in the others."""
    if len(positions) == len(names):
        return replace(found, names=names)
    places = {at: n for n, at in enumerate(positions)}
    cells = {
        f"c{at}": cell(places[at]) if at in places else cast(None, "VARCHAR")
        for at in range(len(names))
    }
    types = tuple(
        found.types[places[at]] if at in places else ColumnType(Kind.NULL)
        for at in range(len(names))
    )
    return Relation(engine.view(select(cells, found.source)), names, types)


def column_names(label: str, cells: Iterable[str]) -> tuple[tuple[str, ...], list[str]]:
    """Header cells as names that are present and distinct, with a notice for each repeat."""
    given = [each.strip() for each in cells]
    refuse_too_wide(label, len(given))
    names: dict[str, None] = {}
    taken, repeats, notices = set(given), dict[str, int](), []
    for position, title in enumerate(given, 1):
        name = base = title or f"column_{position}"
        while name in names or (name != title and name in taken):
            repeats[base] = repeats.get(base, 1) + 1
            name = f"{base}_{repeats[base]}"
        if title and name != title:
            notices.append(
                f"{label} has '{title}' again as column {position}: it is called '{name}'."
            )
        names[name] = None
    return tuple(names), notices


def refuse_too_wide(label: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise TieoutError(
            f"{label} has more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Check its line ends and its separator."
        )
