import csv
import json
import re
import zipfile
from datetime import datetime
from pathlib import Path

import lxml.html
import openpyxl
import pyarrow.parquet as pq
import pytest
from lxml import etree
from support import diff_cells, diff_texts, write, write_csv

from tieout.reports import words

ENDINGS = ("csv", "parquet", "xlsx", "html", "md", "xml", "json")
HOSTILE = [
    "=1+1",
    "<script>alert(1)</script>",
    "a|b [x](http://e.test)",
    "\x1b[31mred",
    "<r><t>x</t></r>",
    "@SUM(A1)",
]


def text_of(path):
    if path.endswith(".parquet"):
        return str(pq.read_table(path).to_pylist())
    if path.endswith(".xlsx"):
        with zipfile.ZipFile(path) as archive:
            return "".join(
                archive.read(name).decode() for name in archive.namelist() if "sheet" in name
            )
    return Path(path).read_text(encoding="utf-8")


@pytest.fixture
def hostile():
    write_csv("a.csv", [("id", "=v<b>"), *enumerate(HOSTILE), (9, "-5.5")])
    write_csv("b.csv", [("id", "=v<b>"), *((n, "x") for n in (*range(len(HOSTILE)), 9))])


def test_users_text_stays_text(hostile, cli):
    ran = cli("diff a.csv b.csv --key id " + " ".join(f"--out r.{each}" for each in ENDINGS))
    assert "\x1b" not in ran.out
    header, *rows = csv.reader(text_of("r.csv").splitlines())
    assert "'=v<b>_source" in header
    assert [row[header.index("'=v<b>_source")] for row in (rows[0], rows[5], rows[6])] == [
        "'=1+1",
        "'@SUM(A1)",
        "-5.5",
    ]
    assert pq.read_table("r.parquet")["=v<b>_source"].to_pylist() == [*HOSTILE, "-5.5"]
    cells = [cell for sheet in openpyxl.load_workbook("r.xlsx") for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f"]
    assert {"=1+1", "<r><t>x</t></r>"} <= {cell.value for cell in cells}
    page = lxml.html.parse("r.html").getroot()
    assert not page.xpath("//script | //*[@src] | //link | //td//b")
    assert HOSTILE[1] in page.text_content()
    assert all(markup not in text_of("r.md") for markup in ("<script>", "a|b", "[x]("))
    assert etree.parse("r.xml").find(".//failure").get("message") == "7 of 7 rows differ."


@pytest.mark.parametrize("mask", ["pay", "pay,ssn"])
def test_a_masked_column_is_in_no_output(mask, cli):
    rows = [(f"ssn-{n}", 731911 + n) for n in range(20)]
    write_csv("a.csv", [("ssn", "pay"), *rows])
    write_csv(
        "b.csv",
        [("ssn", "pay"), *((ssn, pay + 5557) for ssn, pay in rows[:15]), ("ssn-99", 731999)],
    )
    ran = cli(
        f"diff a.csv b.csv --key ssn --mask {mask} --amount pay --show-sql "
        + " ".join(f"--out r.{each}" for each in ENDINGS)
    )
    everything = ran.out + ran.err + "".join(text_of(f"r.{each}") for each in ENDINGS)
    assert "•••" in everything
    # The SQL names unfinished files after the process and the thread, whose digits may be any.
    everything = re.sub(r"[\d-]+\.part'", "", everything)
    assert not re.findall(".{0,40}(?:7319|7374|5557|146384)", everything.replace(",", ""))
    assert ("ssn-1" in everything) == (mask == "pay")


def test_an_error_quotes_nothing_where_a_column_is_masked(cli):
    write("a.csv", "id,pay\n1,secret,more\n")
    assert "secret" in cli("diff a.csv a.csv").err
    assert "secret" not in cli("diff a.csv a.csv --mask pay --json --key id").out


@pytest.mark.parametrize("ending", ["md", "html", "xml"])
def test_an_error_replaces_an_earlier_report_and_no_other_file(cli, ending):
    write("a.csv", "id,v\n1,2\n")
    data = Path(write(f"data.{ending}", "id,v\n1,2\n"))
    for source in ("a.csv", "missing.csv"):
        assert cli(f"diff {source} {data} --format csv --out {data}").status == 2
        assert data.read_text() == "id,v\n1,2\n"
    assert cli(f"diff a.csv a.csv --out r.{ending}").status == 0
    assert cli(f"diff a.csv missing.csv --out r.{ending}").status == 2
    assert "missing.csv" in Path(f"r.{ending}").read_text(encoding="utf-8")


def test_the_workbook_has_real_values_and_marks_what_differs():
    header = "id,amount,day,code,big\n"
    diff_texts(
        header
        + '81000000000000000001,"1,234.50",25/07/2024,007,0.12345678901234567\n2,1,26/07/2024,1,1\n',
        header + "81000000000000000001,1234.55,2024-07-25,007,0.12345678901234567\n",
        key="id",
        amount="amount",
    ).write("r.xlsx")
    book = openpyxl.load_workbook("r.xlsx")
    assert book.sheetnames == ["Summary", "Mismatched", "Only in source"]
    row = {title.value: cell for title, cell in zip(*book["Mismatched"].rows, strict=True)}
    assert {
        name: row[name].value
        for name in ("id", "amount_source", "day_source", "code_source", "big_source")
    } == {
        "id": "81000000000000000001",
        "amount_source": 1234.5,
        "day_source": datetime(2024, 7, 25),
        "code_source": "007",
        "big_source": "0.12345678901234567",
    }
    assert [name for name, cell in row.items() if cell.fill.fill_type] == [
        "amount_source",
        "amount_target",
    ]
    assert ("Total amount in source", None, 1235.5) in [
        values[:3] for values in book["Summary"].values
    ]


def test_rows_past_a_sheets_limit_go_on_more_sheets(monkeypatch):
    monkeypatch.setattr("tieout.reports.workbook.ROWS_PER_SHEET", 4)
    diff_cells([("a", "b")] * 9).write("r.xlsx")
    _, *sheets = openpyxl.load_workbook("r.xlsx")
    assert [sheet.title for sheet in sheets] == ["Mismatched", "Mismatched (2)", "Mismatched (3)"]
    assert [row[0] for sheet in sheets for row in list(sheet.values)[1:]] == list(range(9))


def test_files_hold_every_row_in_key_order():
    result = diff_cells([("a", f"b{n}") for n in range(1500)])
    for ending in ("csv", "json", "html"):
        result.write(f"r.{ending}")
    assert [row["id"] for row in csv.DictReader(text_of("r.csv").splitlines())] == list(
        map(str, range(1500))
    )
    assert len(json.loads(text_of("r.json"))["checks"][0]["tables"]["mismatched"]) == 1500
    assert "first 1,000 of 1,500 rows" in text_of("r.html")


def test_a_columns_name_may_be_one_of_ours():
    result = diff_texts(
        "id,cause,v,v_source\n1,a,b,c\n2,a,b,c\n", "id,cause,v,v_source\n1,x,y,z\n", key="id"
    )
    assert result.source_only.column_names == ["id", "cause", "v", "v_source", "cause_2"]
    assert result.mismatched["v_source_source"].to_pylist() == ["c"]


def test_a_share_is_never_rounded_to_all_or_nothing():
    assert [words.share(n, 10**6) for n in (0, 1, 500_000, 10**6 - 1, 10**6)] == [
        "",
        "<0.1%",
        "50.0%",
        ">99.9%",
        "100%",
    ]


def test_values_that_would_look_alike_do_not():
    shown = [words.value(each) for each in (None, "NULL", "", " ", "\u00a0", "a", "a ", '"a "')]
    assert len(set(shown)) == len(shown)
    assert len(set(words.change("é", "e\u0301"))) == 2
    assert len(set(words.change("x" * 99 + "a", "x" * 99 + "b"))) == 2
