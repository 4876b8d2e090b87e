"""A sheet of an xlsx, xls or ods workbook."""

import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tieout.datasets import formulas, heading, locate, staging
from tieout.datasets.base import Context, File, Part, column_names
from tieout.errors import TieoutError, listed, suggestion
from tieout.spec.files import FileSpec
from tieout.values.types import UNTYPED, ColumnType, Kind

MAX_CELLS = 50_000_000
Row = Sequence[Any]
_NONE = type(None)
_KINDS = {
    float: Kind.NUMBER,
    int: Kind.NUMBER,
    date: Kind.DATE,
    datetime: Kind.DATE,
    time: Kind.TIME,
    bool: Kind.BOOLEAN,
}


def _duration(span: timedelta) -> str:
    hours, rest = divmod(abs(span), timedelta(hours=1))
    return f"{'-' * (span < timedelta(0))}{hours:02}{str(rest)[1:]}"


_SPELLINGS: dict[type, Callable[[Any], str | None]] = {
    _NONE: lambda _: None,
    str: lambda text: text or None,
    float: "{:.15g}".format,  # A workbook's number is what its 15 digits say.
    bool: lambda truth: "true" if truth else "false",
    date: date.isoformat,
    timedelta: _duration,
    CellError: lambda error: error.value,
}


def read(file: File, spec: FileSpec, context: Context) -> Part:
    sheet, notices = _sheet(file, spec.part, context.named)
    label = f"{file.label}#{sheet.name}"
    if sheet.height * sheet.width > MAX_CELLS:
        raise TieoutError(
            f"{label} spans more than {MAX_CELLS:,} cells, which is the limit. Clear its stray "
            "cells, or save it as CSV."
        )
    formulas.refuse_uncalculated(file, sheet.name)
    margin = sheet.start[0] if sheet.start else 0
    rows: list[Row] = [[]] * margin
    rows += sheet.to_python(preserve_errors=True, empty_as_none=True)
    skipped = max(spec.skip or 0, margin)
    top = [[text or "" for text in _texts(row)] for row in rows[skipped : skipped + 200]]
    found = heading.find(top, spec, context.named)
    start = skipped + found.start
    numbers = [n for n, row in enumerate(rows[start:], start + 1) if any(row) or 0 in row]
    table = [rows[n - 1] for n in numbers]
    empty_rows = len(rows[start:]) - len(table)
    table, footer = (
        table[: max(len(table) - spec.footer, 0)],
        table[max(len(table) - spec.footer, 0) :],
    )
    if not table:
        raise TieoutError(f"{label} is empty: it has not even a header. Pick another sheet with #.")
    if not footer:
        notices += heading.total_notices(label, _line(table[-1]))

    # A column with neither a name nor a value is only a margin.
    columns = [
        cells for cells in zip(*table, strict=True) if any(cell not in (None, "") for cell in cells)
    ]
    header = _texts([cells[0] for cells in columns]) if found.has_header else [None] * len(columns)
    names, renamed = column_names(label, (name or "" for name in header))
    texts, types = [], []
    for name, cells in zip(names, columns, strict=True):
        column_texts, column_type = _column(
            cells[found.has_header :], spec.decimal.get(name, spec.decimal.get("*"))
        )
        texts.append(column_texts)
        types.append(column_type)
    notices += renamed + heading.skipped_notices(label, start, len(footer), found.has_header)
    return Part(
        staging.stage([texts], context),
        names,
        f"sheet {sheet.name}",
        tuple(types),
        found.has_header,
        tuple(notices),
        empty_rows,
        titles=tuple(map(_line, rows[:start])),
        footer=tuple(map(_line, footer)),
        lines=lambda: iter(numbers[found.has_header :]),
    )


def _sheet(
    file: File, wanted: str | None, named: frozenset[str]
) -> tuple[CalamineSheet, list[str]]:
    try:
        if zipfile.is_zipfile(file.path):
            with zipfile.ZipFile(file.path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            locate.refuse_bomb(file.label, file.path.stat().st_size, unpacked)
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            names = [each.name for each in sheets]
            visible = [
                each.name for each in sheets if each.visible == SheetVisibleEnum.Visible
            ] or names
            if wanted is not None:
                return book.get_sheet_by_name(
                    _named(file, wanted, names), load_merged_cells=False
                ), []
            sheet = _likeliest(book, visible, named)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise TieoutError(
            f"{file.label} cannot be read as a workbook: {error}. Save it again, with no "
            "password, or state --format."
        ) from None
    if sheet is None:
        raise TieoutError(f"{file.label} has no sheet with anything on it. Export it again.")
    others = [name for name in visible if name != sheet.name]
    notice = (
        f"{file.label}: read only the sheet {sheet.name}. For {listed(others)}, add #NAME to the "
        "path."
    )
    return sheet, [notice] if others else []


def _likeliest(
    book: CalamineWorkbook, names: Sequence[str], named: frozenset[str]
) -> CalamineSheet | None:
    """The first sheet that is more than a cover: it has a named column, or looks like a table."""
    wanted, first = set(map(heading.folded, named)), None
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        top = sheet.to_python(nrows=heading.MAX_TITLES) if wanted else []
        has_name = any(heading.folded(str(cell)) in wanted for row in top for cell in row)
        if has_name or (not wanted and sheet.height > 1 and sheet.width > 1):
            return sheet
        first = first or (sheet if sheet.height else None)
    return first


def _named(file: File, wanted: str, names: Sequence[str]) -> str:
    found = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if re.fullmatch("[1-9][0-9]*", wanted):
        found += names[int(wanted) - 1 : int(wanted)]
    if not found:
        raise TieoutError(f"{file.label} has no sheet '{wanted}'. {suggestion(wanted, names)}")
    return found[0]


def _texts(cells: Row) -> list[str | None]:
    return [_SPELLINGS.get(type(cell), str)(cell) for cell in cells]


def _line(row: Row) -> str:
    return ",".join(text or "" for text in _texts(row))


def _column(cells: Row, decimal: str | None) -> tuple[list[str | None], ColumnType]:
    held = set(map(type, cells))
    if held <= {str, _NONE}:
        return [cell or None for cell in cells], UNTYPED
    if len(held) == 1:
        texts = list(map(_SPELLINGS.get(next(iter(held)), str), cells))
    else:
        texts = _texts(cells)
    kinds = {_KINDS.get(each, Kind.UNTYPED) for each in held - {_NONE}}
    if len(kinds) <= 1:
        return texts, ColumnType(kinds.pop()) if kinds else UNTYPED
    fractions = [n for n, cell in enumerate(cells) if type(cell) is float and not cell.is_integer()]
    if decimal == ",":
        for n in fractions:
            texts[n] = f"{cells[n]:.15g}".replace(".", ",")
    return texts, replace(UNTYPED, has_native_cells=bool(fractions) or Kind.DATE in kinds)
