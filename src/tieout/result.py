"""What every kind of check gives back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from tieout.evidence import Evidence

if TYPE_CHECKING:
    import pyarrow as pa

MASKED = "•••"
Role = Literal["label", "cause", "key", "value", "source", "target"]


class Status(StrEnum):
    """From best to worst."""

    SUCCESS = "SUCCESS"
    WARNING = "WARNING"
    FAILED = "FAILED"
    ERROR = "ERROR"

    @property
    def exit_code(self) -> int:
        return {Status.FAILED: 1, Status.ERROR: 2}.get(self, 0)


class Allows(Protocol):
    def covers(self, invalid: int, total: int) -> bool: ...


def status_of(
    invalid: int, total: int, *, partial_match: bool, max_invalid: Allows | None
) -> Status:
    if invalid == 0:
        return Status.SUCCESS
    if partial_match and invalid < total:
        return Status.WARNING
    return Status.WARNING if max_invalid and max_invalid.covers(invalid, total) else Status.FAILED


@dataclass(frozen=True)
class Field:
    """A column of a table of results."""

    name: str
    kind: str = "text"
    """text, number, date or boolean."""
    role: Role = "value"
    compared: str | None = None
    """The compared column that it shows one side of."""


@dataclass(frozen=True)
class Cell:
    text: str | None
    """As the input has it."""
    value: str | None = None
    """A number or date in a machine's spelling, where the text is one."""
    differs: bool = False


class Table(Protocol):
    """Rows that stay in the engine until they are asked for. Always complete, never a sample."""

    @property
    def title(self) -> str: ...

    @property
    def fields(self) -> Sequence[Field]: ...

    @property
    def count(self) -> int: ...

    def cells(
        self, limit: int | None = None, *, values: bool = False, brief: bool = False
    ) -> Iterator[list[Cell]]:
        """The rows in order, for reports.

        `values` fills in `Cell.value`. `brief` leaves out the cause, which takes time.
        """

    def batches(self) -> "pa.RecordBatchReader": ...

    def write(self, path: Path, file_format: str) -> None: ...


@dataclass(frozen=True)
class Provenance:
    """Where rows came from, as far as that is known."""

    system: str | None = None
    owner: str | None = None
    table: str | None = None
    query: str | None = None
    version: str | None = None
    extracted_at: datetime | None = None


@dataclass(frozen=True)
class Input:
    role: str
    label: str
    reading: str
    rows: int
    provenance: Provenance = Provenance()
    files: tuple[tuple[Path, int, int], ...] = ()
    """Each with its size, and the nanosecond at which it was written."""

    def as_dict(self) -> dict[str, str | int]:
        return {"role": self.role, "label": self.label, "reading": self.reading, "rows": self.rows}


@dataclass(frozen=True)
class Change:
    """One value that became another, and a key at which it did."""

    source: str | None
    target: str | None
    count: int
    example: str


@dataclass(frozen=True)
class Cause:
    name: str
    sentence: str
    count: int
    columns: tuple[str, ...] = ()
    amount: str | None = None
    """What these rows add to the target's total, less what they add to the source's."""
    example: str | None = None
    setting: str | None = None
    """A setting that would accept the difference."""
    clears: int = 0
    """How many rows would then match."""


@dataclass(frozen=True)
class Bridge:
    """The source total plus the amounts of all causes is the target total."""

    column: str
    source_total: str
    target_total: str
    mixes_currencies: bool = False


@dataclass(frozen=True)
class CheckResult:
    name: str
    kind: str
    status: Status
    summary: str
    """The verdict in one line, or the error."""
    counts: Mapping[str, int] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    columns: Mapping[str, int] = field(default_factory=dict)
    """How many records differ in each column or metric, where any do."""
    rules: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    causes: tuple[Cause, ...] = ()
    bridge: Bridge | None = None
    notices: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    """The key, tolerances and readings that were used, in words."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    """One for each outcome or level of detail."""
    exports: Mapping[str, Table] = field(default_factory=dict)
    """What CSV and Parquet files hold: the main table under '', and others by their suffix."""
    has_records: bool = False
    """Whether its tables hold the inputs' own records, which JSON then shows too."""
    changes: Callable[[str], Sequence[Change]] = lambda _column: ()
    """A column's commonest changes, worked out on request."""
    evidence: Evidence | None = None
    hub: Mapping[str, int] = field(default_factory=dict)
    """What recording it did to the discrepancies."""
    variance: str | None = None
    """Of the row counts of a job or a load."""
    more: Mapping[str, Any] = field(default_factory=dict)
    """What only its kind has, ready to be JSON."""

    @property
    def ok(self) -> bool:
        return self.status.exit_code == 0


def failure(name: str, kind: str, message: str) -> CheckResult:
    return CheckResult(name, kind, Status.ERROR, message)


def worst(results: Sequence[CheckResult]) -> Status:
    return max((each.status for each in results), key=list(Status).index, default=Status.SUCCESS)
