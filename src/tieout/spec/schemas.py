"""A rows check of every table in two schemas or folders."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any

from tieout.spec.checks import IfPresent, RowsSpec
from tieout.spec.connections import SQL_TEXT, SqlText
from tieout.spec.fields import NAME, Names

TABLE = "{table}"
# These may name a column that only some tables or checks have.
BY_COLUMN = ("ignore", "mask", "tolerance", "as_", "date_order", "decimal", "map")
OF_ONE_COLUMN = ("amount", "date", "currency")


def inheriting(own: Any, default: Any) -> Any:
    """A setting of `BY_COLUMN`, after those parts of a default that it does not replace."""
    inherited = [IfPresent(each) for each in default if each not in own]
    if isinstance(default, Mapping):
        return {each: default[each] for each in inherited} | dict(own)
    return (*inherited, *own)


@dataclass(frozen=True, kw_only=True)
class TableOverride(RowsSpec):
    """`target` is the table's name there, if neither its own name nor the template gives it."""

    where: Annotated[SqlText | None, SQL_TEXT] = None
    """Keep only these rows, on both sides."""
    # None leaves each of these as the check has it, so that false can switch it off.
    trim: bool | None = None  # type: ignore[assignment]
    ignore_case: bool | None = None  # type: ignore[assignment]
    partial_match: bool | None = None  # type: ignore[assignment]
    allow_empty: bool | None = None  # type: ignore[assignment]
    snapshot: bool | None = None  # type: ignore[assignment]
    push_down: bool | None = None  # type: ignore[assignment]

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if self.source:
            yield "source", "the table is named above. Remove this"
        yield from (each for each in super().mistakes() if each[0] not in ("source", "target"))


@dataclass(frozen=True, kw_only=True)
class SchemaSpec(RowsSpec):
    """`source` and `target` each name a connection, a schema as connection.schema, or a folder."""

    exclude: Names = ()
    """Tables to leave out. Patterns such as `tmp_*` work."""
    target_name: Annotated[str, NAME] = TABLE
    """What each source table is called in the target, such as `stg_{table}`."""
    tables: dict[str, TableOverride] = field(default_factory=dict)
    """Settings for single tables, by their names in the source."""

    @property
    def datasets(self) -> list[tuple[str, str]]:
        return []

    def mistakes(self) -> Iterator[tuple[str, str]]:
        yield from (
            (side, "this is missing") for side in ("source", "target") if not getattr(self, side)
        )
        yield from super().mistakes()
        if self.target_name.count(TABLE) != 1:
            yield "target_name", f"this must hold {TABLE} once, as in stg_{TABLE}"

    def of_table(self, override: TableOverride | None) -> RowsSpec:
        own, plain, settings = override or TableOverride(), TableOverride(), {}
        for name in (each.name for each in fields(RowsSpec)):
            shared, stated = getattr(self, name), getattr(own, name)
            if name in BY_COLUMN:
                settings[name] = inheriting(stated, shared)
            elif name in OF_ONE_COLUMN:
                settings[name] = stated or (shared and IfPresent(shared))
            else:
                settings[name] = shared if stated == getattr(plain, name) else stated
        spec = RowsSpec(**settings)
        if self.settle and not own.settle:
            spec = replace(spec, settle=replace(self.settle, column=IfPresent(self.settle.column)))
        if own.key or own.no_key:
            spec = replace(spec, key=own.key, no_key=own.no_key)
        return spec
