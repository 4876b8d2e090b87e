"""A dataset of a project: where its rows come from, their shaping, what must hold first."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated

from tieout.spec.amounts import DURATION
from tieout.spec.checks import KIND
from tieout.spec.connections import MOMENT, SQL_TEXT, SqlText
from tieout.spec.expressions import EXPRESSION, UserSql, expression, query
from tieout.spec.fields import (
    NAME,
    SCALAR,
    WHOLE_NUMBER,
    Count,
    Model,
    Parsed,
    by_name,
    choice,
    text,
)
from tieout.spec.files import PATH, FileSpec


def _figure(value: object) -> int | re.Pattern[str]:
    given = text(value)
    if re.fullmatch("[1-9][0-9]*", given):
        return int(given)
    try:
        pattern = re.compile(given, re.MULTILINE)
    except re.error as error:
        raise ValueError(f"'{given}' is not a regular expression: {error}") from None
    if pattern.groups != 1:
        raise ValueError(
            f"'{given}' must be a field's number, or a pattern with one group, like 'count=(\\d+)'"
        )
    return pattern


FIGURE = Parsed(_figure, SCALAR)


@dataclass(frozen=True, kw_only=True)
class Control(Model):
    from_: Annotated[str, NAME]
    """header, trailer, or the path of a control file."""
    rows: Annotated[int | re.Pattern[str] | None, FIGURE] = None
    """Where the row count stands: a field's number, or a pattern with one group."""
    sum: Annotated[Mapping[str, int | re.Pattern[str]], by_name(FIGURE)] = field(
        default_factory=dict
    )
    """By column, where its sum stands."""

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if self.rows is None and not self.sum:
            yield "", "give rows, sum or both"


@dataclass(frozen=True, kw_only=True)
class Recode(Model):
    through: Annotated[str, NAME]
    """The dataset that lists the codes."""
    from_: Annotated[str, NAME]
    """Its column of old codes."""
    to: Annotated[str, NAME]
    """Its column of new codes."""
    missing: Annotated[str, choice("error", "keep")] = "error"
    """What becomes of a code that is not listed."""


@dataclass(frozen=True, kw_only=True)
class DatasetSpec(FileSpec):
    connection: Annotated[str | None, NAME] = None
    """Where its table or its query is."""
    table: Annotated[str | None, NAME] = None
    """A table of the connection, or else another dataset, to filter or to shape."""
    sql: Annotated[SqlText | None, SQL_TEXT] = None
    """A query for the connection to run as it is written, or else one of other datasets."""
    delta: Annotated[str | None, PATH] = None
    """The folder or URL of a Delta table."""
    version: Annotated[int | None, WHOLE_NUMBER] = None
    """Of a Delta table. By default the latest."""
    timestamp: Annotated[datetime | None, MOMENT] = None
    """Read a Delta table as it was then."""
    pick: Annotated[str, choice("all", "latest")] = "all"
    """Which of the files that match: latest is the last by name."""
    as_: Annotated[Mapping[str, str], by_name(KIND)] = field(default_factory=dict)
    """Read a column as text, number, date, json or uuid, wherever this dataset is used."""
    recode: dict[str, Recode] = field(default_factory=dict)
    """By column, how to translate its codes."""
    derive: Annotated[Mapping[str, UserSql], by_name(EXPRESSION)] = field(default_factory=dict)
    """Columns to add or replace, each by an expression."""
    where: Annotated[SqlText | None, SQL_TEXT] = None
    """Keep only these rows. It comes first, unless it names a recoded or derived column."""
    stage: bool = False
    """Keep each run's rows as Parquet."""
    max_age: Annotated[timedelta | None, DURATION] = None
    """The newest file must have been written within this time."""
    min_rows: Count = 0
    """With fewer it is an ERROR."""
    ready: Annotated[str | None, NAME] = None
    """A file that must exist, and be no older than the data."""
    control: Control | None = None
    """The count and the sums that came with it."""
    system: Annotated[str | None, NAME] = None
    """Where the data comes from, for reports."""
    owner: Annotated[str | None, NAME] = None
    """Who gets the tickets of checks that have it as their target."""

    def at(self, location: str) -> "DatasetSpec":
        return replace(self, file=location)

    @cached_property
    def filter(self) -> UserSql | None:
        """`where`, unless a database runs it."""
        return self._parsed(self.where, expression)

    @cached_property
    def query(self) -> UserSql | None:
        """`sql`, unless a database runs it."""
        return self._parsed(self.sql, query)

    @property
    def needs(self) -> dict[str, str]:
        """The datasets that this one is made from, each with the setting that names it."""
        needs = {each.through: "recode" for each in self.recode.values()}
        needs |= dict.fromkeys(self.query.tables if self.query else (), "sql")
        return needs | ({self.table: "table"} if self.table and not self.connection else {})

    def mistakes(self) -> Iterator[tuple[str, str]]:
        for name, parse in (("where", expression), ("sql", query)):
            try:
                if (written := getattr(self, name)) and not self.connection:
                    parse(written.text)
            except ValueError as mistake:
                yield name, str(mistake)
        plain, unsuited = DatasetSpec(), {}
        if sum(map(bool, (self.file, self.table, self.sql, self.delta))) != 1:
            yield "", "give exactly one of file, delta, table and sql"
            return
        if not self.file:
            of_files = ("pick", "max_age", "ready", "control", *FileSpec.__annotations__)
            unsuited = dict.fromkeys(of_files, "a file")
        if self.delta:
            del unsuited["storage"]
        else:
            unsuited |= dict.fromkeys(("version", "timestamp"), "a Delta table")
        if self.file or self.delta:
            unsuited["connection"] = "a table or sql"
        for name, what in unsuited.items():
            if getattr(self, name) != getattr(plain, name):
                yield name, f"this applies only to {what}"
        if self.version is not None and self.timestamp is not None:
            yield "timestamp", "this contradicts version. Keep one"

    def _parsed(self, written: SqlText | None, parse: Callable[[str], UserSql]) -> UserSql | None:
        with suppress(ValueError):  # It is among the mistakes.
            return parse(written.text) if written and not self.connection else None
        return None
