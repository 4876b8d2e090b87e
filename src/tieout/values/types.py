"""The types of columns, apart from any engine."""

from dataclasses import dataclass
from enum import StrEnum

MAX_DIGITS = 38
FIT_BIGINT = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}


class Kind(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    DATE = "date"
    """Dates and instants alike: a date equals its midnight."""
    TIME = "time"
    BOOLEAN = "boolean"
    UUID = "uuid"
    JSON = "json"
    """Lists, structs and maps too."""
    BINARY = "binary"
    UNTYPED = "untyped"
    """Cells of text whose kind is not yet decided."""
    NULL = "null"
    """A column with no type, since it holds no values."""


@dataclass(frozen=True)
class ColumnType:
    kind: Kind
    stored_as: str = "VARCHAR"
    """In DuckDB's spelling, or LIST, STRUCT or MAP. Any kind can be stored as text."""
    whole_digits: int | None = None
    scale: int = 0
    parts: tuple[tuple[str, "ColumnType"], ...] = ()
    """A list's element, a struct's fields, or a map's key and value."""
    may_be_dates: bool = False
    """Text from a format that has no type for dates."""
    has_native_cells: bool = False
    """Among the text are a workbook's own numbers and dates, spelt 1.5 and 2024-07-25."""

    @property
    def is_text(self) -> bool:
        return self.stored_as == "VARCHAR"

    @property
    def is_float(self) -> bool:
        return self.stored_as in ("FLOAT", "DOUBLE")

    @property
    def is_zoned(self) -> bool:
        return self.stored_as.startswith("TIMESTAMPTZ")


UNTYPED = ColumnType(Kind.UNTYPED)
TEXT = ColumnType(Kind.TEXT)


def decimal_type(precision: int, scale: int) -> ColumnType:
    return ColumnType(Kind.NUMBER, f"DECIMAL({precision},{scale})", precision - scale, scale)


def shared_type(types: tuple[ColumnType, ...]) -> ColumnType | None:
    """A stored type that holds every value of `types` exactly, and whose `=` is our "equal"."""
    if any(each.is_text or each.parts for each in types):
        return None
    stored = {each.stored_as for each in types}
    if len(stored) == 1:
        return types[0]
    widths = [each.whole_digits for each in types if each.whole_digits is not None]
    if len(widths) < len(types):
        return None
    scale = max(each.scale for each in types)
    if stored <= FIT_BIGINT:
        return ColumnType(Kind.NUMBER, "BIGINT", 19)
    return decimal_type(max(widths) + scale, scale) if max(widths) + scale <= MAX_DIGITS else None
