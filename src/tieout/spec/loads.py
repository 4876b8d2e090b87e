"""A load of facts or of a dimension."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated

from tieout.spec.amounts import ALLOWANCE, Allowance
from tieout.spec.checks import CheckSpec
from tieout.spec.connections import SQL_TEXT, SqlText
from tieout.spec.fields import NAME, TEXT, Model, Names, Parsed, by_name, choice, text
from tieout.spec.files import PATH

FACTS = ("transaction_fact", "snapshot_fact", "file")
TYPE_1, TYPE_2 = "dimension_type_1", "dimension_type_2"
_OF_FACTS = ("replace_by", "file_column", "load_id_column")
_OF_TYPE_2 = ("version_column", "start_column", "end_column", "active_column")
OF_CHECKS_ALONE = ("ignore_case", "partial_match", "max_invalid", "snapshot", "date", "currency")


def _column_type(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z][\w ]*(\( ?\d+ ?(, ?\d+ ?)?\)[A-Za-z ]*)?", text(value)):
        raise ValueError(f"'{value}' is no type. Write it like bigint or \"decimal(12,2)\"")
    return text(value)


@dataclass(frozen=True, kw_only=True)
class Validity(Model):
    at: Annotated[str, NAME]
    """The fact's date."""
    from_: Annotated[str, NAME] = "start_date"
    """The dimension's column with a version's first day."""
    to: Annotated[str, NAME] = "end_date"
    """The first moment at which a version no longer holds."""
    through: Annotated[str | None, NAME] = None
    """The last day on which it does, in place of `to`."""


@dataclass(frozen=True, kw_only=True)
class Lookup(Model):
    table: Annotated[str, NAME]
    """The dimension."""
    match: Annotated[Mapping[str, str], by_name(NAME)]
    """The fact's columns, each with the dimension's."""
    take: Annotated[str, NAME]
    """The surrogate key."""
    where: Annotated[SqlText | None, SQL_TEXT] = None
    """Only its rows that meet this."""
    valid: Validity | None = None
    """Take the version that held at the fact's date."""

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if not self.match:
            yield "match", "give at least one column"


@dataclass(frozen=True, kw_only=True)
class LoadSpec(CheckSpec):
    kind: Annotated[str, choice(*FACTS, TYPE_1, TYPE_2)]
    """It picks the formula that must balance."""
    from_: Annotated[str, NAME]
    """The dataset."""
    connection: Annotated[str, NAME]
    """The warehouse."""
    table: Annotated[str, NAME]
    """It is created if it is absent."""
    columns: Annotated[Mapping[str, str], by_name(Parsed(_column_type, TEXT))] = field(
        default_factory=dict
    )
    """Their types, should the table have to be created."""
    map: Annotated[Mapping[str, str], by_name(NAME)] = field(default_factory=dict)
    """The dataset's columns, each with its name in the table."""
    ignore: Names = ()
    """The dataset's columns that are not to be loaded."""
    lookups: dict[str, Lookup] = field(default_factory=dict)
    """By the column that each fills."""
    rejects: Annotated[str | None, PATH] = None
    """The file for the rows that cannot be loaded."""
    max_rejects: Annotated[Allowance | None, ALLOWANCE] = None
    """Load the other rows up to this many rejects, or this percentage."""
    log_table: Annotated[str, NAME] = "tieout_log"
    """It has each delete and insert."""
    replace_by: Names = ()
    """Replace the rows with the same values in these columns, not those of the same file."""
    file_column: Annotated[str, NAME] = "file_name"
    """Gets the name of the file."""
    load_id_column: Annotated[str, NAME] = "load_id"
    """Gets the number of the load."""
    key: Names = ()
    """A dimension's business key."""
    surrogate_key: Annotated[str | None, NAME] = None
    """By default the table's primary key, or else sk."""
    version_column: Annotated[str, NAME] = "version"
    """Of a type 2 dimension."""
    start_column: Annotated[str, NAME] = "start_date"
    """The day on which a version begins."""
    end_column: Annotated[str, NAME] = "end_date"
    """The day on which it ends."""
    active_column: Annotated[str, NAME] = "scd_active"
    """Whether it is the current one."""

    @property
    def is_dimension(self) -> bool:
        return self.kind not in FACTS

    @property
    def reads_every_column(self) -> bool:
        return True

    @property
    def datasets(self) -> list[tuple[str, str]]:
        return [("from", self.from_)]

    def named_columns(self) -> frozenset[str]:
        matched = [name for each in self.lookups.values() for name in each.match]
        own = [*self.key, *self.columns, *self.map, *self.ignore, *self.replace_by]
        return super().named_columns() | {*matched, *own}

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if self.is_dimension and not self.key:
            yield "key", "this is missing"
        unsuited = [*OF_CHECKS_ALONE, *_OF_TYPE_2 * (self.kind != TYPE_2)]
        unsuited += _OF_FACTS if self.is_dimension else ("key", "surrogate_key")
        for name in unsuited:
            if getattr(self, name) != getattr(LoadSpec, name):
                yield name, f"this does not apply to a load of the kind {self.kind}"
