"""The report as an Excel workbook: a summary, then every row of every table."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xlsxwriter

from tieout.errors import TieoutError
from tieout.reports import outline, words
from tieout.reports.sheet import Sheet, Styles, number_format
from tieout.result import CheckResult, Status, Table

ROWS_PER_SHEET = 1_048_575
_MOST_COLUMNS = 16_384
_ROWS_TO_SIZE_BY = 200
_COLOURS = {
    Status.SUCCESS: "#1A7F37",
    Status.WARNING: "#9A6700",
    Status.FAILED: "#C4302B",
    Status.ERROR: "#7A3EA1",
}
_HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#33415C", "valign": "vcenter"}
_SUMMARY_WIDTHS = (64, 16, 18, 56, 44)


def write(results: Sequence[CheckResult], path: Path) -> None:
    with TemporaryDirectory(prefix="tieout-") as scratch, path.open("wb") as stream:
        book = xlsxwriter.Workbook(
            stream, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        styles = Styles(book)
        summary = Sheet(book.add_worksheet("Summary"), styles)
        taken = {"summary", "history"}  # Excel keeps the second for itself.
        sheet_names = [
            {
                name: _write_table(
                    book,
                    styles,
                    table,
                    f"{result.name} {table.title}" if len(results) > 1 else table.title,
                    taken,
                )
                for name, table in result.tables.items()
                if table.count
            }
            for result in results
        ]
        _write_summary(summary, results, sheet_names)
        book.close()


def _write_summary(
    sheet: Sheet, results: Sequence[CheckResult], sheet_names: Sequence[dict[str, str]]
) -> None:
    raw = sheet.worksheet
    raw.hide_gridlines(2)
    for position, width in enumerate(_SUMMARY_WIDTHS):
        raw.set_column(position, position, width)
    sheet.text(0, 0, "Reconciliation report", bold=True, font_size=16)
    sheet.text(1, 0, f"Made by Tieout on {words.now()}", font_color="#666666")
    row = 3
    for result, names in zip(results, sheet_names, strict=True):
        sheet.text(row, 0, words.title(result), bold=True, font_size=12)
        sheet.text(
            row + 1,
            0,
            f"{result.status}: {words.visible(' '.join(result.summary.splitlines()))}",
            bold=True,
            font_size=12,
            font_color=_COLOURS[result.status],
        )
        row += 3
        for section in filter(
            lambda each: each.lines, (outline.counts(result), *outline.details(result))
        ):
            row = _write_section(sheet, row, section, names) + 1
        row += 1


def _write_section(
    sheet: Sheet, row: int, section: outline.Section, sheet_names: dict[str, str]
) -> int:
    for position in range(len(_SUMMARY_WIDTHS)):
        titles = section.header or [section.title]
        is_right = position < len(section.header) and section.is_numeric(position)
        sheet.text(
            row,
            position,
            titles[position] if position < len(titles) else "",
            align="right" if is_right else "left",
            indent=int(position > 0 and not is_right),
            **_HEADER,
        )
    for line in section.lines:
        row += 1
        style: dict[str, Any] = {"valign": "top", "bold": line.is_total} | (
            {"top": 1, "bottom": 1} if line.is_total else {}
        )
        wraps = len(section.header) > 3
        if wraps:  # Excel does not fit a row to its text when it opens a file.
            lines = max(
                len(outline.spelt(e)) // (width + 4) + 1
                for e, width in zip(line.entries, _SUMMARY_WIDTHS, strict=False)
                if isinstance(e, str)
            )
            sheet.worksheet.set_row(row, 15 * lines)
        for position, entry in enumerate(line.entries):
            if isinstance(entry, (int, Decimal)):
                sheet.number(
                    row,
                    position,
                    format(Decimal(entry), "f"),
                    num_format=number_format(str(entry), grouped=True),
                    **style,
                )
            elif position == 0 and line.table in sheet_names and section.title == "Outcome":
                link = sheet.styles.of(font_color="#1F5FBF", underline=1)
                sheet.worksheet.write_url(
                    row, 0, f"internal:'{sheet_names[line.table or '']}'!A1", link, str(entry)
                )
            else:
                align = (
                    {"align": "right"}
                    if section.is_numeric(position)
                    else {"align": "left", "indent": int(position > 0)}
                )
                sheet.text(row, position, outline.spelt(entry), text_wrap=wraps, **align, **style)
    return row + 1


def _write_table(book: Any, styles: Styles, table: Table, title: str, taken: set[str]) -> str:
    """The name of the table's first sheet."""
    fields, rows = table.fields, table.cells(values=True)
    if len(fields) > _MOST_COLUMNS:
        raise TieoutError(
            "These rows have more columns than a sheet can hold. Write .parquet or .csv instead."
        )
    first = list(islice(rows, _ROWS_TO_SIZE_BY))
    widths = [
        min(max(len(field.name) + 6, *(len(row[n].text or "") + 3 for row in first)), 60)
        for n, field in enumerate(fields)
    ]
    rows, names = chain(first, rows), []
    for start in range(0, table.count, ROWS_PER_SHEET):
        names.append(_sheet_name(title, taken))
        sheet = Sheet(book.add_worksheet(names[-1]), styles)
        for position, field in enumerate(fields):
            sheet.worksheet.set_column(position, position, widths[position])
            sheet.text(0, position, field.name, align="left", indent=1, **_HEADER)
        sheet.worksheet.freeze_panes(1, min(sum(field.role == "key" for field in fields), 2))
        sheet.worksheet.repeat_rows(0)
        sheet.worksheet.autofilter(0, 0, min(table.count - start, ROWS_PER_SHEET), len(fields) - 1)
        for number, row in enumerate(islice(rows, ROWS_PER_SHEET), 1):
            for position, cell in enumerate(row):
                sheet.cell(number, position, cell, fields[position])
    return names[0]


def _sheet_name(title: str, taken: set[str]) -> str:
    base = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", title)
    name, number = base[-31:].strip(), 1
    while name.casefold() in taken:
        number += 1
        name = f"{base[-25:].strip()} ({number})"
    taken.add(name.casefold())
    return name
