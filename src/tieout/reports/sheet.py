"""Writes cells so that Excel shows exactly what the data holds, and runs none of it."""

import re
from datetime import datetime
from functools import cache
from typing import Any

from tieout.reports import words
from tieout.result import Cell, Field

_EXCEL_DIGITS = 15
_LONGEST_NUMERIC_ID = 11
_LONGEST_TEXT = 32_767
_MARK = {"bg_color": "#FFE3A3"}
_NUMBER = re.compile(r"-?(\d+)(?:\.(\d+))?")
# Excel keeps milliseconds, and counts a 29 February 1900 that never was.
_MOMENT = re.compile(r"(?:19(?!00)|[2-9]\d)\d\d-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,3})?)?")
_OTHER_ZONE = re.compile(r":\d\d[\d.]* ?[-+](?!00(:?00)?\s*$)\d")


class Styles:
    def __init__(self, book: Any) -> None:
        self.of = cache(lambda **properties: book.add_format(properties))


def number_format(text: str, *, grouped: bool) -> str:
    places = len(text.partition(".")[2])
    return ("#,##0" if grouped else "0") + ("." + "0" * min(places, 30) if places else "")


class Sheet:
    def __init__(self, worksheet: Any, styles: Styles) -> None:
        self.worksheet, self.styles = worksheet, styles
        worksheet.set_landscape()
        worksheet.fit_to_pages(1, 0)

    def cell(self, row: int, column: int, cell: Cell, field: Field) -> None:
        style = _MARK if cell.differs else {}
        if cell.text is None:
            if cell.differs:
                self.text(row, column, "NULL", italic=True, align="left", indent=1, **style)
        elif cell.value is None or not self._typed(
            row, column, cell.value, cell.text, field, style
        ):
            # Only where it is the difference is a blank at either end worth making visible.
            text = words.value(cell.text) if cell.differs or not cell.text else cell.text
            self.text(row, column, text, align="left", indent=1, **style)

    def text(self, row: int, column: int, text: str, **style: object) -> None:
        if not text:
            self.worksheet.write_blank(row, column, None, self.styles.of(**style))
            return
        if len(text) > _LONGEST_TEXT:
            text = (
                text[: _LONGEST_TEXT - 60]
                + f"… (cut: Excel cannot hold all {len(text):,} characters)"
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy such a string into the file as markup.
            self.worksheet.write_rich_string(
                row, column, text[0], text[1], text[2:], self.styles.of(**style)
            )
        else:
            self.worksheet.write_string(row, column, text, self.styles.of(**style))

    def number(self, row: int, column: int, text: str, **style: object) -> None:
        """As text where Excel would round it."""
        if len(text.lstrip("-").replace(".", "").strip("0")) > _EXCEL_DIGITS or len(text) > 32:
            self.text(row, column, text, **{**style, "num_format": "@", "align": "right"})
        else:
            self.worksheet.write_number(row, column, float(text), self.styles.of(**style))

    def _typed(
        self, row: int, column: int, value: str, text: str, field: Field, style: dict[str, str]
    ) -> bool:
        if field.kind == "boolean":
            self.worksheet.write_boolean(row, column, value == "true", self.styles.of(**style))
        elif field.kind == "number" and (number := _NUMBER.fullmatch(value)):
            if len(number[1]) > (
                _LONGEST_NUMERIC_ID if field.role == "key" or text.isdigit() else _EXCEL_DIGITS
            ):
                return False
            plain = _NUMBER.fullmatch(text)
            shown = (
                text
                if plain and plain[1] == number[1]
                else value
                if text.isdigit() or len(number[2] or "") > 1
                else "0.00"
            )
            self.number(
                row, column, value, num_format=number_format(shown, grouped="." in shown), **style
            )
        elif (
            field.kind == "date"
            and (moment := _MOMENT.fullmatch(value))
            and not _OTHER_ZONE.search(text)
        ):
            shape = "yyyy-mm-dd" + " hh:mm:ss" * bool(moment[1]) + ".000" * bool(moment[2])
            self.worksheet.write_datetime(
                row,
                column,
                datetime.fromisoformat(value),
                self.styles.of(num_format=shape, **style),
            )
        else:
            return False
        return True
