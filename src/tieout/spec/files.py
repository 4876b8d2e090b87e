"""A file and how to read it. Whatever is left out is detected."""

import codecs
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from tieout.spec.fields import (
    NAME,
    SCALAR,
    TEXT,
    WHOLE_NUMBER,
    YES_OR_NO,
    Count,
    Model,
    Names,
    Parsed,
    by_name,
    choice,
    text,
)

FORMATS = ("csv", "parquet", "orc", "excel", "json", "xml", "fixed", "mt940", "camt", "bai2")
DATE_ORDER = choice("dmy", "mdy", "ymd")
DECIMAL = choice(".", ",")
_CHARACTER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "none": ""}


def _path(value: object) -> str:
    path = os.fsdecode(value) if isinstance(value, os.PathLike) else text(value)
    # So that a project written on Windows runs anywhere.
    is_as_meant = "\\" not in path or "://" in path or os.path.exists(path)
    return path if is_as_meant else path.replace("\\", os.sep)


PATH = Parsed(_path, TEXT)
STORAGE = by_name(NAME)


def _character(value: object) -> str:
    character = _CHARACTER_NAMES.get(text(value), text(value))
    if len(character) > 1 or character in ("\r", "\n"):
        raise ValueError(f"'{value}' must be one character, or tab, space or none")
    return character


def _encoding(value: object) -> str:
    try:
        "".encode(name := codecs.lookup(text(value)).name)
    except LookupError:
        raise ValueError(f"'{value}' is not known. Try utf-8, cp1252 or utf-16") from None
    return name


def _span(value: object) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", str(value))
    if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
        raise ValueError(f"'{value}' must be a first and a last position, like 1-8")
    return int(found[1]), int(found[2] or found[1])


_SPANS = by_name(Parsed(_span, SCALAR))


def _layout(value: object) -> Mapping[str, tuple[int, int]]:
    if isinstance(value, str):
        value = dict(part.strip().rpartition(":")[::2] for part in value.split(","))
    spans: Mapping[str, tuple[int, int]] = _SPANS.parse(value)
    return spans


def for_columns(values: Parsed) -> Parsed:
    """One value for every column, which is kept under '*', or a value for each named one."""
    mapping = by_name(values)
    return Parsed(
        lambda given: mapping.parse(given if isinstance(given, Mapping) else {"*": given}),
        {"anyOf": [values.schema, mapping.schema]},
    )


@dataclass(frozen=True, kw_only=True)
class FileSpec(Model):
    file: Annotated[str, PATH] = ""
    """A path, a folder, a glob or a URL. `book.xlsx#March` picks a part."""
    storage: Annotated[Mapping[str, str], STORAGE] = field(default_factory=dict, repr=False)
    """Options for the store of a URL, such as endpoint_url."""
    format: Annotated[str | None, choice(*FORMATS)] = None
    """By default the file's ending decides."""
    encoding: Annotated[str | None, Parsed(_encoding, TEXT)] = None
    """Such as utf-8, cp1252 or utf-16."""
    delimiter: Annotated[str | None, Parsed(_character, TEXT)] = None
    """A character, tab, space or none."""
    quote: Annotated[str, Parsed(_character, TEXT)] = '"'
    """A character, or none."""
    header: Annotated[bool | None, YES_OR_NO] = None
    """Whether the first line after the titles names the columns."""
    skip: Annotated[int | None, WHOLE_NUMBER] = None
    """How many lines of titles come first."""
    footer: Count = 0
    """How many lines at the end are no rows. Empty lines do not count."""
    padded: Annotated[bool | None, YES_OR_NO] = None
    """Whether blanks after a separator are only padding."""
    nulls: Names = ()
    """Words that stand for NULL, such as NA."""
    part: Annotated[str | None, NAME] = None
    """The sheet of a workbook, the record element of XML, or the path to a JSON array."""
    layout: Annotated[
        Mapping[str, tuple[int, int]], Parsed(_layout, {"anyOf": [TEXT, _SPANS.schema]})
    ] = field(default_factory=dict)
    """For fixed-width text: each column's first and last position, counted from 1."""
    date_order: Annotated[Mapping[str, str], for_columns(DATE_ORDER)] = field(default_factory=dict)
    """How this file orders day, month and year: for all columns, or by column."""
    decimal: Annotated[Mapping[str, str], for_columns(DECIMAL)] = field(default_factory=dict)
    """This file's decimal mark: for all columns, or by column."""
