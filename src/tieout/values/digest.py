"""The 64 bits that stand for a row's values."""

from tieout.sql import Sql, as_text, call, cast, not_null
from tieout.values.types import ColumnType, Kind


def hashable(value: Sql, column_type: ColumnType, cell: Sql) -> list[tuple[Sql, bool]]:
    # An engine's hash is one-to-one up to 64 bits. DuckDB folds the halves of anything wider.
    digits = (column_type.whole_digits or 0) + column_type.scale
    wide = digits > 18 and not column_type.stored_as.endswith("BIGINT")
    as_words = wide or column_type.kind in (Kind.UUID, Kind.BINARY)
    return [(as_text(value) if as_words else value, as_words), (not_null(cell), False)]


def digest(parts: list[tuple[Sql, bool]]) -> Sql:
    """Each part comes with whether it is text. With their lengths, joined texts are one-to-one."""
    texts = [part for part, is_text in parts if is_text]
    fixed = [call("byte_length", part) if is_text else part for part, is_text in parts]
    if texts:
        fixed.append(call("hash_text", call("concat_present", *texts)))
    return call("hash_fixed", *fixed) if fixed else cast(0, "TINYINT")
