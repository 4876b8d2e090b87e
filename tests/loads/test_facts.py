import json
import os
from pathlib import Path

import pytest
import xlsxwriter
from support import said, write, write_query

import tieout

ACCOUNTS = (
    "create table accounts (sk int, code varchar(9), branch int, live int)",
    "insert into accounts values (1, '0400', 1, 0), (2, '0400', 1, 1), (9, 'b', 1, 1), (10, 'b', 1, 1), (11, 'b', 2, 1), (12, null, 1, 1)",
)
LOOKUP = {
    "table": "accounts",
    "match": {"account": "code", "branch": "branch"},
    "take": "sk",
    "where": "live = 1",
}


def counts(result):
    return [result.counts[each] for each in ("source", "inserted", "deleted", "rejected")]


def test_a_file_replaces_only_its_own_rows(site):
    site.plan()
    assert counts(site.load({"a.csv": "id,note\n1,it's\n2,\\\n"})) == [2, 2, 0, 0]
    assert counts(site.load({"b.csv": 'id,note\n3,"two\nlines"\n', "A.csv": "id,note\n9,\n"})) == [
        1,
        1,
        0,
        0,
    ]
    again = site.load({"b.csv": "id,note\n4,ß€😀\n"})
    assert counts(again) == [1, 1, 1, 0] and "never loaded: A.csv" in said(again)
    for name in ("a.csv", "b.csv"):
        os.remove(f"in/{name}")
    assert counts(site.load()) == [1, 1, 0, 0]
    assert site.rows("select id, note, file_name from facts order by id") == [
        ("1", "it's", "a.csv"),
        ("2", "\\", "a.csv"),
        ("4", "ß€😀", "b.csv"),
        ("9", None, "A.csv"),
    ]
    assert site.rows("select action, row_count from tieout_log order by entry") == [
        ("create", "0"),
        ("insert", "2"),
        ("insert", "1"),
        ("delete", "1"),
        ("insert", "1"),
        ("insert", "1"),
    ]
    assert len(site.rows("select distinct load_id from facts")) == 3


def test_lookups(site):
    site.db.run(*ACCOUNTS)
    site.plan(lookups={"account_sk": LOOKUP}, max_rejects=2)
    result = site.load(
        {
            "a.csv": "Ledger\n\naccount,branch,amount\n0400,1,1.50\nb,1,2\n\nB,1,3\n400,1,4\nb,2.0,5\n,1,6\n"
        }
    )
    assert (result.status, counts(result), result.variance) == ("WARNING", [6, 4, 0, 2], 2), (
        result.summary
    )
    assert "1 row matched several rows of accounts" in said(result)
    assert site.rows("select account_sk from facts order by amount") == [
        ("2",),
        ("10",),
        ("11",),
        ("12",),
    ]
    assert [(each["line"], each["dimension"], each["natural_key"]) for each in site.rejects] == [
        ("7", "accounts", "account=B, branch=1"),
        ("8", "accounts", "account=400, branch=1"),
    ]
    assert json.loads(site.rejects[0]["row"]) == {"account": "B", "branch": "1", "amount": "3"}
    assert result.hub["opened"] == 1
    mended = site.load({"a.csv": "account,branch,amount\nb,1,3\n"})
    assert (mended.status, mended.hub["resolved"], site.rejects) == ("SUCCESS", 1, [])


@pytest.mark.parametrize(
    ("end", "expected"), [("to", ["1", "2", "2"]), ("through", ["1", "2", "2", "2"])]
)
def test_the_version_at_the_date(site, end, expected):
    site.db.run(
        "create table d (sk int, code text, start_date date, ends date)",
        "insert into d values (1, 'a', '2026-01-01', '2026-03-01'), (2, 'a', '2026-03-01', '2026-03-31')",
    )
    site.plan(
        lookups={
            "d_sk": {
                "table": "d",
                "match": {"code": "code"},
                "take": "sk",
                "valid": {"at": "day", end: "ends"},
            }
        },
        max_rejects="50%",
    )
    result = site.load(
        {
            "a.csv": "code,day\na,31/12/2025 00:00\na,28/02/2026 23:59\na,01/03/2026 00:00\na,30/03/2026 12:00\na,31/03/2026 12:00\n"
        }
    )
    assert [each for (each,) in site.rows("select d_sk from facts order by day")] == expected, (
        result.summary
    )


MISFITS = {
    "decimal(5,2)": (["999.99", "-1.50", "1.500"], ["1.005", "1000", "x", "0400", "inf"]),
    "smallint": (["32767", "-32768", "2.0"], ["1.5", "99999999999999999999"]),
    "varchar(3)": (["abc", "€€€"], ["abcd", "abc "]),
    "date": (["2024-02-29", "2024-03-01 00:00:00"], ["2023-02-29", "2024-03-01 00:00:01", "soon"]),
    "timestamp(3)": (
        ["2024-03-01 10:00:00.123", "2024-03-01"],
        ["2024-03-01 10:00:00.1234", "2024-03-01 25:00:00"],
    ),
    "double precision": (["0.1", "0.30000000000000004", "1e+300"], ["0.12345678901234567890"]),
    "boolean": (["true", "FALSE", "1"], ["maybe"]),
}


@pytest.mark.parametrize("declared", MISFITS)
def test_what_a_column_would_change_is_rejected(site, declared, at_any_size):
    good, bad = MISFITS[declared]
    if (site.db.dialect, declared) == ("duckdb", "varchar(3)"):  # It forgets the length.
        declared = "enum('abc', '€€€')"
    site.db.run(f"create table facts (id int, v {declared}, file_name varchar(20), load_id bigint)")
    cells = good * 8 + bad
    text = "id,v\n" + "".join(f"{n},{each}\n" for n, each in enumerate(cells))
    result = site.plan(max_rejects=9).load({"a.csv": text})
    assert [json.loads(each["row"])["v"] for each in site.rejects] == bad, result.summary
    write("good.csv", "\n".join(text.split("\n")[: -len(bad) - 1]))
    if declared != "boolean":
        assert tieout.diff("good.csv", site.db.table("facts"), key="id", columns="v").ok


def test_every_type_survives_a_new_table(site):
    write_query(
        "in/a.parquet",
        """select 1 id, 12345678901234567890.123::decimal(30,3) big, 0.1::double d, 0.1::float f, '' nothing, true b,
        date '2024-02-29' "day", timestamp '2024-01-02 03:04:05.678901' moment, timestamptz '2024-01-02 03:04:05+02' instant,
        time '03:04:05.5' clock, '\\xFF\\x00'::blob bytes, uuid '123e4567-e89b-12d3-a456-426614174000' u, [{'#a': 1.5, 'b': '$\"#2'}] list""",
    )
    result = site.plan({"file": "in/a.parquet"}).load()
    assert result.status == "SUCCESS", result.summary
    found = tieout.diff(
        "in/a.parquet", site.db.table("facts"), key="id", ignore=["file_name", "load_id"]
    )
    assert found.ok, found


def test_a_file_as_people_save_it(site):
    site.plan(columns={"rate": "decimal(9,4)"})
    write(
        "in/a.csv",
        "Konto;Betrag;Tag;rate\r\n0400;1.234,50;31.05.2026;1\r\n500;-7,00;01.06.2026;2\r\n600;1,00;01.06.2026\r\n",
        "cp1252",
    )
    assert site.load().status == "SUCCESS"
    write(
        "b.csv",
        "Konto,Betrag,Tag,rate\n0400,1234.5,2026-05-31,1\n500,-7,2026-06-01,2\n600,1,2026-06-01,\n",
    )
    assert tieout.diff(
        "b.csv", site.db.table("facts"), key="Konto", ignore=["file_name", "load_id"]
    ).ok


def test_replace_by(site):
    site.plan(replace_by=["period", "unit"])
    site.load({"a.csv": "period,unit,n\n2026-04,x,1\n2026-05,x,2\n2026-05,X,3\n"})
    assert counts(site.load({"b.csv": "period,unit,n\n2026-05,x,4\n2026-05,x,5\n"})) == [2, 2, 1, 0]
    assert site.load({"c.csv": "period,unit,n\n2026-05,,6\n"}).status == "FAILED"
    assert site.rows("select n from facts order by n") == [("1",), ("3",), ("4",), ("5",)]


def test_failures_leave_the_table_as_it_was(site):
    site.db.run("create table facts (id int primary key, file_name varchar(20), load_id bigint)")
    site.plan().load({"a.csv": "id\n1\n2\n"})
    before = (
        site.rows("select * from facts order by id"),
        site.rows("select count(*) from tieout_log"),
    )
    for files, status, words in (
        ({"a.csv": "id\n3\n3\n"}, "ERROR", "is as it was"),
        ({"a.csv": "id\n3\nx\n"}, "FAILED", "1 of 2 rows is rejected"),
        ({"a.csv": "id\n"}, "ERROR", "has no rows"),
        ({"a.csv": "id,more\n3,4\n"}, "ERROR", "no column 'more'"),
        ({"b.csv": "id\n1\n2\n"}, "ERROR", "same content as a.csv"),
    ):
        result = site.load(files)
        assert result.status == status and words in result.summary, result.summary
        assert (
            site.rows("select * from facts order by id"),
            site.rows("select count(*) from tieout_log"),
        ) == before
    os.remove("in/b.csv")
    assert counts(site.plan(allow_empty=True).load({"a.csv": "id\n"})) == [0, 0, 0, 0]
    assert site.rows("select * from facts order by id") == before[0]


def test_a_dry_run_writes_nothing(site):
    site.plan()
    assert counts(site.load({"a.csv": "id\n1\n"}, dry_run=True)) == [1, 1, 0, 0]
    assert not any(map(site.has, ("facts", "tieout_log")))
    assert not any(map(os.path.exists, (".tieout", "rejects.csv")))
    site.load()
    assert counts(site.load({"a.csv": "id\n2\n3\n"}, dry_run=True)) == [2, 2, 1, 0]
    assert site.rows("select id from facts") == [("1",)]


def test_a_formula_that_does_not_balance_undoes_the_load(site, cli):
    site.plan()
    assert cli("flow formula transaction_fact '{source_count} - {insert_count} + 1'").status == 0
    result = site.load({"a.csv": "id\n1\n"})
    assert (result.status, counts(result)) == ("FAILED", [1, 0, 0, 0])
    assert not site.has("facts")


def test_rows_that_a_trigger_swallows_are_noticed(small_site):
    small_site.db.run(
        "create table facts (id int, file_name text, load_id text)",
        "create trigger t before insert on facts when new.id = 2 begin select raise(ignore); end",
    )
    result = small_site.plan().load({"a.csv": "id\n1\n2\n"})
    assert (result.status, result.variance, small_site.rows("select * from facts")) == (
        "FAILED",
        1,
        [],
    )


def test_a_table_that_cannot_roll_back_is_refused(database, small_site):
    small_site.db = database("mariadb")
    small_site.db.run("create table facts (id int, file_name text, load_id bigint) engine MyISAM")
    assert "InnoDB" in small_site.plan().load({"a.csv": "id\n1\n"}).summary


def test_every_file_that_is_not_yet_loaded(small_site):
    site = small_site.plan({"file": "in/*/ledger.csv"})
    assert counts(site.load({"04/ledger.csv": "id\n1\n", "05/ledger.csv": "id\n2\n3\n"})) == [
        3,
        3,
        0,
        0,
    ]
    Path("in/04/ledger.csv").touch()
    assert site.load().summary == "Every file is loaded already."
    result = site.load(
        {"04/ledger.csv": "id\n4\n", "06/ledger.csv": "id\nx\n", "07/ledger.csv": "id\n7\n"}
    )
    assert result.status == "FAILED" and "Waiting behind it: 07/ledger.csv" in said(result)
    assert site.rows("select id, file_name from facts order by 1") == [
        ("2", "05/ledger.csv"),
        ("3", "05/ledger.csv"),
        ("4", "04/ledger.csv"),
    ]
    site.db.run("drop table facts")
    assert counts(site.load({"06/ledger.csv": "id\n6\n"})) == [5, 5, 0, 0]


def test_from_a_store(small_site, s3):
    files, bucket = s3
    for month in (4, 5):
        files.pipe(f"{bucket}/in/{month}/a.csv", f"id\n{month}\n".encode())
    site = small_site.plan({"file": f"{bucket}/in/*/a.csv"})
    assert [site.load().counts["inserted"] for _ in range(2)] == [2, 0]
    assert site.rows("select file_name from facts order by 1") == [("4/a.csv",), ("5/a.csv",)]


def test_lines_are_those_of_the_file(small_site):
    site = small_site.plan(
        {"file": "in/a.csv", "where": "id <> 1", "derive": {"pay": "id * 7311"}},
        columns={"note": "char(1)"},
        mask="id",
    )
    site.load({"a.csv": 'id,note\n1,left out\n\n2,"a\nb"\n3\n4,=1+1\n'})
    assert [each["line"] for each in site.rejects] == ["4", "7"]
    assert "14622" not in Path("rejects.csv").read_text()
    with xlsxwriter.Workbook("in/b.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in {1: ["id", "note"], 2: [1, "a"], 5: [2, "long"]}.items():
            sheet.write_row(number, 0, row)
    site.plan({"file": "in/b.xlsx"}, columns={"note": "char(1)"}).load()
    assert [each["line"] for each in site.rejects] == ["6"]


def test_from_a_table_of_the_same_database(site):
    site.db.run(
        "create table staging (period int, n int)", "insert into staging values (1, 1), (1, 2)"
    )
    dataset = {"connection": "w", "table": "staging"}
    assert "Give replace_by" in site.plan(dataset).load().summary
    site.plan(dataset, replace_by="period")
    assert [counts(site.load()) for _ in range(2)] == [[2, 2, 0, 0], [2, 2, 2, 0]]


def test_two_loads_do_not_delete_each_others_file(small_site):
    load = {"kind": "transaction_fact", "connection": "w", "table": "facts"}
    document = {
        "connections": {"w": small_site.db.url},
        "datasets": {each: write(f"{each}/a.csv", f"id\n{each}\n") for each in ("eu", "us")},
        "loads": {each: load | {"from": each} for each in ("eu", "us")},
    }
    run = tieout.Project.load(write("tieout.yaml", json.dumps(document))).run_loads()
    assert [each.status for each in run] == ["SUCCESS", "ERROR"]
    assert small_site.rows("select id from facts") == [("eu",)]


def test_rejects_never_overwrite_or_become_an_input(small_site):
    for path in ("in/a.csv", "in/rejects.csv"):
        assert small_site.plan(rejects=path).load({"a.csv": "id\n1\n"}).status == "ERROR"
    assert os.listdir("in") == ["a.csv"] and Path("in/a.csv").read_text() == "id\n1\n"


def test_every_report(small_site, cli):
    small_site.plan(columns={"id": "int"})
    write("in/a.csv", "id,n\n1,1\noops,2\n")
    ran = cli(
        "load "
        + " ".join(f"--out r.{each}" for each in ("html", "md", "xlsx", "json", "csv", "xml"))
    )
    assert ran.status == 1 and "id does not fit int" in ran.out
    assert all("oops" in Path(f"r.{each}").read_text() for each in ("html", "md", "json", "csv"))
