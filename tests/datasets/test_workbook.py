from datetime import date, datetime, time

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from support import differing, outcomes, said, write

import tieout
from tieout import File, TieoutError


def book(name="a.xlsx", **sheets):
    with xlsxwriter.Workbook(name, {"default_date_format": "yyyy-mm-dd hh:mm"}) as workbook:
        for title, rows in sheets.items():
            sheet = workbook.add_worksheet(title)
            for number, row in enumerate(rows):
                for position, cell in enumerate(row):
                    if cell == "#DIV/0!":
                        sheet.write_formula(number, position, "=1/0", None, cell)
                    else:
                        sheet.write(number, position, cell)
    return name


def test_each_type_of_cell():
    rows = [
        ["id", "n", "day", "at", "ok", "clock"],
        [1, 0.1 + 0.2, date(2024, 3, 4), datetime(2024, 3, 4, 7, 5), True, time(8, 30)],
    ]
    assert tieout.diff(
        book(Data=rows),
        write(
            "b.csv", "id,n,day,at,ok,clock\n1,0.3,2024-03-04,2024-03-04T07:05:00,TRUE,08:30:00\n"
        ),
    ).ok


def test_an_error_cell_is_no_blank():
    source = book(Data=[["id", "v"], [1, 5], [2, "#DIV/0!"], [3, "#DIV/0!"]])
    assert differing(
        tieout.diff(source, write("b.csv", "id,v\n1,5\n2,\n3,#DIV/0!\n"), key="id")
    ) == [2]


def test_text_cells_among_a_workbooks_own_numbers_and_dates():
    source = book(Data=[["id", "n", "day"], [1, 1.234, date(2024, 7, 6)], [2, "2.5", "25/07/2024"]])
    assert tieout.diff(
        source, write("b.csv", "id;n;day\n1;1,234;2024-07-06\n2;2,5;2024-07-25\n"), key="id"
    ).ok


def test_margins_titles_empty_rows_and_a_footer():
    rows = [
        [None, "Ledger"],
        [],
        [None, "id", "v"],
        [None, 1, "a"],
        [],
        [None, 2, "b"],
        [None, "Total", 2],
    ]
    target = write("b.csv", "id,v\n1,a\n2,b\n")
    assert "--footer 1" in said(tieout.diff(book(Data=rows), target))
    result = tieout.diff(File("a.xlsx", footer=1), target)
    assert result.ok
    assert all(
        words in said(result) for words in ("2 lines above", "1 empty line", "1 footer line")
    )


def test_sheets():
    book(Cover=[], March=[["id"], [1]], April=[["id"], [2]])
    april = write("b.csv", "id\n2\n")
    assert "read only the sheet March. For Cover, April" in said(tieout.diff("a.xlsx", april))
    assert tieout.diff("a.xlsx#april", april).ok
    assert tieout.diff("a.xlsx#3", april).ok
    with pytest.raises(TieoutError, match="Did you mean 'April'"):
        tieout.diff("a.xlsx#Apirl", april)


@pytest.mark.parametrize("key", [None, "id"])
def test_a_cover_sheet_is_passed_over(key):
    source = book(About=[["Exported today"]], Data=[["id", "v"], [0, False]])
    assert tieout.diff(source, write("b.csv", "id,v\n0,false\n"), key=key).ok


def test_a_formula_with_no_saved_value_is_no_blank():
    workbook = openpyxl.Workbook()
    for sheet, value in ((workbook.active, None), (workbook.create_sheet("Sums"), "=1+1")):
        sheet.append(["id", "v"])
        sheet.append([1, value])
    workbook.save("a.xlsx")
    assert tieout.diff("a.xlsx", write("b.csv", "id,v\n1,\n")).ok
    with pytest.raises(TieoutError, match="no saved value in B2"):
        tieout.diff("a.xlsx#Sums", "b.csv")


def test_xls_and_ods():
    old = xlwt.Workbook()
    sheet = old.add_sheet("Data")
    for number, row in enumerate([["id", "v"], [1, 2.5]]):
        for position, cell in enumerate(row):
            sheet.write(number, position, cell)
    old.save("a.xls")
    pd.DataFrame({"id": [1], "v": [2.5]}).to_excel("b.ods", index=False)
    assert outcomes(tieout.diff("a.xls", "b.ods")) == [1, 0, 0, 0]


def test_what_is_no_workbook_or_too_large_a_one():
    with pytest.raises(TieoutError, match="cannot be read as a workbook"):
        tieout.diff(write("a.xlsx", "id\n1\n"), write("b.csv", "id\n1\n"))
    with xlsxwriter.Workbook("far.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "id")
        sheet.write(1_048_575, 16_383, "x")
    with pytest.raises(TieoutError, match="limit"):
        tieout.diff("far.xlsx", "b.csv")
