"""The settings that every kind of check shares, and those of a rows check."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated

from tieout.spec.amounts import ALLOWANCE, DURATION, TOLERANCE, Allowance, Tolerance
from tieout.spec.fields import NAME, TEXT, Model, Names, Parsed, by_name, choice, text
from tieout.spec.files import DATE_ORDER, DECIMAL, for_columns

KIND = choice("text", "number", "date", "json", "uuid")


class IfPresent(str):
    """The name of a column that a check need not have, since it comes from a project's defaults."""

    __slots__ = ()


def _engine(value: object) -> str:
    if not isinstance(value, str) or not (
        value in ("duckdb", "spark") or value.startswith("sc://")
    ):
        raise ValueError("expected duckdb, spark, or a Spark Connect URL like sc://host:15002")
    return value


ENGINE = Parsed(_engine, TEXT)


def _timezone(value: object) -> str:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(text(value)).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"'{value}' is not known. Write it like Europe/Berlin") from None


@dataclass(frozen=True, kw_only=True)
class Settle(Model):
    column: Annotated[str, NAME]
    """It says when a row last changed."""
    for_: Annotated[timedelta, DURATION]
    """How long a change may take to reach the other side."""


@dataclass(frozen=True, kw_only=True)
class CheckSpec(Model):
    trim: bool = False
    """Ignore blanks around text."""
    ignore_case: bool = False
    """Ignore the case of text."""
    as_: Annotated[Mapping[str, str], by_name(KIND)] = field(default_factory=dict)
    """Read a column as text, number, date, json or uuid."""
    timezone: Annotated[str | None, Parsed(_timezone, TEXT)] = None
    """The zone of times that have none, where they meet times that have one."""
    date_order: Annotated[Mapping[str, str], for_columns(DATE_ORDER)] = field(default_factory=dict)
    """How to read 06/07/2024 on a side that does not settle it."""
    decimal: Annotated[Mapping[str, str], for_columns(DECIMAL)] = field(default_factory=dict)
    """The decimal mark on a side that does not settle it."""
    partial_match: bool = False
    """Only warn while some records are valid."""
    max_invalid: Annotated[Allowance | None, ALLOWANCE] = None
    """Only warn up to this many invalid records, or this percentage."""
    mask: Names = ()
    """Columns whose values appear in no output."""
    allow_empty: bool = False
    """Let a project's check pass when its datasets have no rows at all."""
    owner: Annotated[str | None, NAME] = None
    """Who gets its tickets. By default the owner of the target."""
    snapshot: bool = False
    """Each run covers everything, so a key that neither side has any more is gone."""
    date: Annotated[str | None, NAME] = None
    """The column with the date of a transaction, for the hub."""
    currency: Annotated[str | None, NAME] = None
    """The column with the currency of an amount. By default one that is called so."""
    every: Annotated[timedelta | None, DURATION] = None
    """How often it is due."""

    @property
    def datasets(self) -> list[tuple[str, str]]:
        """The datasets that it reads in a project, each after the setting that names it."""
        raise NotImplementedError

    @property
    def reads_every_column(self) -> bool:
        """Or else only those that it names."""
        return False

    def named_columns(self) -> frozenset[str]:
        """Every name that a setting mentions: a first line that holds one is a header."""
        return frozenset({*self.mask, *self.as_})


@dataclass(frozen=True, kw_only=True)
class RowsSpec(CheckSpec):
    source: Annotated[str, NAME] = ""
    """What is trusted."""
    target: Annotated[str, NAME] = ""
    """What should agree with it."""
    key: Names = ()
    """The columns that identify a row. By default they are found."""
    no_key: bool = False
    """Compare whole rows."""
    map: Annotated[Mapping[str, str], by_name(NAME)] = field(default_factory=dict)
    """Source columns, each with its name in the target."""
    columns: Names = ()
    """Compare only these, and the key."""
    ignore: Names = ()
    """Columns to leave out. Patterns such as `*_at` work."""
    tolerance: Annotated[Mapping[str, Tolerance], by_name(TOLERANCE)] = field(default_factory=dict)
    """By column, how far values may lie apart: 0.01, 1% or 2s."""
    amount: Annotated[str | None, NAME] = None
    """The column whose total the causes account for."""
    settle: Settle | None = None
    """Count a difference as pending while its row is this recent."""
    push_down: bool = False
    """Compare checksums in the databases, and fetch only what differs."""

    @property
    def reads_every_column(self) -> bool:
        return True

    @property
    def datasets(self) -> list[tuple[str, str]]:
        return [("source", self.source), ("target", self.target)]

    def mistakes(self) -> Iterator[tuple[str, str]]:
        yield from ((setting, "this is missing") for setting, name in self.datasets if not name)
        if self.key and self.no_key:
            yield "no_key", "this contradicts key. Keep one"

    def named_columns(self) -> frozenset[str]:
        given = [*super().named_columns(), *self.key, *self.columns, *self.ignore, *self.tolerance]
        given += [*self.map, *self.map.values(), self.amount or ""]
        given += [self.settle.column] if self.settle else []
        return frozenset(part for name in given for part in (name, *name.split(",")) if part)
