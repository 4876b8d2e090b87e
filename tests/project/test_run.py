"""Datasets, their guards, and runs of several checks."""

import os
import re
import time
from pathlib import Path

import openpyxl
import pytest
from lxml import etree
from support import outcomes, project, write, write_query

from tieout import TieoutError


def against(dataset, expected, more="", **files):
    """A project in which the dataset `a` should hold the rows of `expected`."""
    text = (
        f"datasets: {{a: {dataset}, b: b.csv, {more}}}\nchecks: "
        f"{{it: {{kind: rows, source: a, target: b, no_key: true}}}}"
    )
    return project(text, b=expected, **files)


def verdict(*given, params=None, as_of=None, **files):
    result = against(*given, **files).run(params=params, as_of=as_of)["it"]
    return result.summary if result.status == "ERROR" else result.status


ROWS = "id,code,amount,day\n1,0400,1.50,25/07/2024\n2,400,n/a,01/08/2024\n3,500,3,02/08/2024\n"


@pytest.mark.parametrize(
    ("where", "value", "kept"),
    [
        ("code = :p", "0400", [1]),
        ("code = :p", "400.0", [2]),
        ("code <> :p", "x' or '1' = '1", [1, 2, 3]),
        ("id > :p", "1.5", [2, 3]),
        ("id * :p = 1", "0.5", [2]),
        ("day >= :p", "2024-08-01", [2, 3]),
        ("day = :p", "2024-07-25", [1]),
        ("amount in (1.5, :p)", "n/a", [1, 2]),
        ("code <> :p", "", [1, 2, 3]),
        ("code like :p || '%'", "04", [1]),
    ],
)
def test_a_parameter_is_a_value(where, value, kept, at_any_size):
    header, *lines = ROWS.splitlines(keepends=True)
    expected = header + "".join(lines[n - 1] for n in kept)
    assert (
        verdict(f'{{file: a.csv, where: "{where}"}}', expected, a=ROWS, params={"p": value})
        == "SUCCESS"
    )


def test_a_parameter_is_not_rounded_to_a_typed_column():
    write_query("a.parquet", "select 2 id")
    assert (
        verdict("{file: a.parquet, where: 'id <> :p'}", "id\n2\n", params={"p": "1.6"}) == "SUCCESS"
    )


def test_parameters_that_are_missing_or_unknown():
    loaded = against("{file: a.csv, where: 'id = :day'}", ROWS, a=ROWS)
    assert "--param day=VALUE" in loaded.run()["it"].summary
    with pytest.raises(TieoutError, match="Did you mean 'day'"):
        loaded.run(params={"dya": 1})


def test_paths_take_parameters_and_the_date():
    write("in [1]/n_20260531.csv", "id\n1\n")
    write("in [1]/n_20260530.csv", "id\n2\n")
    assert (
        verdict(
            "{file: '{folder}/{region}_{as_of:%Y%m%d}.csv'}",
            "id\n1\n",
            params={"folder": "in [1]", "region": "n"},
            as_of="2026-05-31",
        )
        == "SUCCESS"
    )
    assert (
        verdict("{file: '{folder}/n_*.csv', pick: latest}", "id\n1\n", params={"folder": "in [1]"})
        == "SUCCESS"
    )
    assert (
        verdict("{file: '{folder}/n_*.csv'}", "id\n1\n2\n", params={"folder": "in [1]"})
        == "SUCCESS"
    )
    assert "No file" in verdict("{file: '{name}.csv'}", "id\n1\n", params={"name": "*"})


def test_derive_adds_and_replaces_columns():
    dataset = "{file: a.csv, derive: {amount: cents * 0.01, twice: amount * 2, copy: code}, where: twice > 1}"
    assert (
        verdict(
            dataset,
            "cents,code,amount,twice,copy\n150,007,1.5,3,007\n",
            a="cents,code\n150,007\n1,008\n",
        )
        == "SUCCESS"
    )
    assert "a value for each row" in verdict("{file: a.csv, derive: {x: sum(cents)}}", "x\n1\n")


def test_recode_neither_loses_nor_multiplies():
    def recoded(codes, more=""):
        dataset = f"{{file: a.csv, recode: {{c: {{through: codes, from: old, to: new{more}}}}}}}"
        return verdict(
            dataset,
            "id,c\n1,X\n2,Y\n3,\n",
            "codes: codes.csv",
            a="id,c\n1,A\n2,Y\n3,\n",
            codes="old,new\n" + codes,
        )

    assert recoded("A,X\nA,X\nY,Y\n") == "SUCCESS"
    assert recoded("A,X\n", ", missing: keep") == "SUCCESS"
    assert recoded("A,X\n").endswith("Found: Y")
    assert "more than one meaning" in recoded("A,X\nA,Z\nY,Y\n")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            "select * from raw where id < 3",
            "id,code,amount,day\n1,0400,1.50,2024-07-25\n2,400,n/a,2024-08-01\n",
        ),
        ("select :p as p, sum(amount) total from RAW where id <> 2", "p,total\nx,4.5\n"),
        (
            "with late as (select id from raw where day > '2024-08-01') select r.code from raw r "
            "join late using (id)",
            "code\n500\n",
        ),
        ("select id from raw where code = '0400'", "id\n1\n"),
        ("select max(day) as day from raw", "day\n2024-08-02\n"),
    ],
)
def test_a_query_of_other_datasets(query, expected):
    assert (
        verdict(
            f'{{sql: "{query}"}}',
            expected,
            "raw: raw.csv",
            raw=ROWS,
            params={"p": "x"} if ":p" in query else None,
        )
        == "SUCCESS"
    )


def test_a_query_does_not_aggregate_what_does_not_fit():
    assert verdict(
        "{sql: select max(amount) m from raw}", "m\n3\n", "raw: raw.csv", raw=ROWS
    ).endswith("Found: n/a")


def test_a_table_is_another_dataset_filtered():
    assert (
        verdict("{table: raw, where: id = 1}", "id\n1\n", "raw: raw.csv", raw="id\n1\n2\n")
        == "SUCCESS"
    )


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_a_stale_file():
    write("a.csv", "id\n1\n")
    age("a.csv", 3 * 3600)
    assert verdict("{file: a.csv, max_age: 4h}", "id\n1\n") == "SUCCESS"
    assert "3h old, and max_age allows 2h" in verdict("{file: a.csv, max_age: 2h}", "id\n1\n")


def test_too_few_rows():
    assert "min_rows asks for 2" in verdict("{file: a.csv, min_rows: 2}", "id\n1\n", a="id\n1\n")
    assert verdict("{file: a.csv, min_rows: 1}", "id\n1\n") == "SUCCESS"


def test_a_marker_must_be_there_and_not_yesterdays():
    dataset = "{file: a.csv, ready: '{stem}.done'}"
    assert "a.done does not exist" in verdict(dataset, "id\n1\n", a="id\n1\n")
    write("a.done", "")
    assert verdict(dataset, "id\n1\n") == "SUCCESS"
    age("a.done", 3600)
    assert "written after" in verdict(dataset, "id\n1\n")


@pytest.mark.parametrize(
    ("control", "content", "expected"),
    [
        ("{from: trailer, rows: 2, sum: {v: 3}}", "id;v\n1;1,5\n2;-2\nT;0002;-0,50\n", "SUCCESS"),
        ("{from: trailer, rows: 2}", "id;v\n1;1,5\nT;2\n", "Found: 1 where 2 is stated"),
        ("{from: trailer, rows: 3}", "id;v\n1;1,5\n2;-2\n", "may be cut short"),
        ("{from: header, rows: 'count=(\\d+)'}", "HDR count=2\nid,v\n1,1.5\n2,-2\n", "SUCCESS"),
        ("{from: '{file}.ctl', sum: {v: 'total: (.*)'}}", "id,v\n1,1.5\n2,-2\n", "SUCCESS"),
        (
            "{from: '{file}.ctl', sum: {v: 'total: (.*)'}}",
            "id,v\n1,1.5\n2,-2.01\n",
            "-0.51 where -0.5 is stated",
        ),
        ("{from: gone.ctl, rows: 1}", "id,v\n1,1.5\n", "gone.ctl does not exist"),
    ],
)
def test_control_figures(control, content, expected):
    write("a.csv.ctl", "rows: 2\ntotal: -0.5\n")
    assert expected in verdict(
        f"{{file: a.csv, control: {control}}}", "id,v\n1,1.5\n2,-2\n", a=content
    )


def test_a_staged_run_can_be_repeated_after_the_file_is_gone():
    loaded = against(
        "{file: a.csv, stage: true, where: 'id < :n', date_order: mdy}",
        "id,v,day\n1,5,2024-06-07\n",
        a="id;v;day\n1;5,0;06/07/2024\n2;6;\n",
    )
    first = loaded.run(params={"n": 2})["it"]
    assert first.ok
    Path("a.csv").unlink()
    assert [path.name for path in Path(".tieout/stages").glob("*/*.parquet")] == ["a.parquet"]
    assert loaded.run(staged="latest")["it"].counts == first.counts
    with pytest.raises(TieoutError, match="no staged run 'x'"):
        loaded.run(staged="x")


SEVERAL = """
    defaults: {trim: true, ignore: made_at, tolerance: {amount: 1}, mask: pay}
    datasets:
      a: {file: a.csv, derive: {bonus: pay * 2}}
      b: {file: b.csv, derive: {bonus: pay * 2}}
      c: c.csv
      gone: gone.csv
    checks:
      lenient: {kind: rows, source: c, target: c, key: id}
      strict: {kind: rows, source: a, target: b, key: id, trim: false, tolerance: {amount: 0}}
      broken: {kind: rows, source: a, target: gone}
      sums: {kind: totals, source: a, target: b, group_by: name, key: id, metrics: {net: {source: sum(amount), detail: true}}}
      linked: {kind: groups, inputs: {a: id, b: id}, rules: {paid: {type: accumulate, left: a, right: b, value: amount}}}
"""
FILES = {
    "a": "id,name,amount,made_at,pay\n1,x ,5,1,7311\n",
    "b": "id,name,amount,made_at,pay\n1,x,5.25,2,7355\n",
    "c": "id\n1\n",
}


@pytest.mark.parametrize("jobs", [1, 4])
def test_defaults_and_an_error_that_stops_nothing_else(jobs):
    run = project(SEVERAL, **FILES).run(jobs=jobs)
    assert [each.status for each in run] == ["SUCCESS", "FAILED", "ERROR", "FAILED", "FAILED"]
    assert run.status == "ERROR"
    assert set(run["strict"].columns) == {"name", "amount", "pay", "bonus"}
    assert run["sums"].counts == {"total": 1, "invalid": 1, "detail": 1}
    assert not any(figure in str(run) for figure in ("7311", "14622"))


def test_each_file_is_read_once(cli):
    project(SEVERAL, **FILES)
    statements = cli("run strict sums linked --jobs 3 --show-sql").err.split(";\n")
    [view] = [each.split()[2] for each in statements if "/a.csv'" in each and "read_csv" in each]
    [rows] = [
        each.split()[2]
        for each in statements
        if each.endswith(f"FROM {view} WHERE NOT (coalesce(c0, c1, c2, c3, c4) IS NULL)")
    ]
    [reading] = [each for each in statements if re.search(rf"FROM {rows}\b", each)]
    assert reading.startswith("CREATE TABLE")


def test_every_format_shows_every_kind(cli):
    project(SEVERAL, **FILES)
    ran = cli(
        "run "
        + " ".join(
            f"--out r.{each}" for each in ("csv", "parquet", "xlsx", "html", "md", "xml", "json")
        )
    )
    assert ran.status == 2
    assert {"r.sums.csv", "r.sums.detail.parquet", "r.linked.csv", "r.strict.parquet"} <= set(
        os.listdir()
    )
    for report in (
        ran.out,
        *(Path(f"r.{each}").read_text() for each in ("html", "md", "xml", "json")),
    ):
        assert all(words in report for words in ("gone.csv", "net", "paid_diff", "-0.25"))
    assert etree.parse("r.xml").getroot().attrib == {
        "name": "tieout",
        "tests": "5",
        "failures": "3",
        "errors": "1",
    }
    book = openpyxl.load_workbook("r.xlsx")
    assert list(book["linked Groups"].values)[1] == (1, False, 5, 5.25, -0.25)
    assert list(book["sums Summary"].values)[1] == ("x", "net", 5, 5.25, -0.25, "differs")


def test_advice_is_in_the_words_of_the_file():
    text = (
        "datasets: {a: a.csv, b: b.csv}\nchecks: {it: {kind: rows, source: a, target: b, key: id}}"
    )
    assert (
        "date_order: dmy or date_order: mdy"
        in project(text, a="id,d\n1,06/07/2024\n", b="id,d\n1,2024-07-06\n").run()["it"].summary
    )
    result = project(text, a="id,d\n1,007\n2,x\n", b="id,d\n1,7\n2,X\n").run()["it"]
    assert {cause.setting for cause in result.causes} == {"as: {d: number}", "ignore_case: true"}
    assert outcomes(result) == [0, 2, 0, 0]


def test_no_rows_at_all_is_an_error_when_nobody_watches():
    assert "allow_empty" in verdict("a.csv", "id\n", a="id\n")


def test_the_input_of_a_check_that_broke_is_not_overwritten(cli):
    write("a.json", '[{"id": 1}]')
    against("{file: a.json, min_rows: 5}", "id\n1\n")
    assert "is an input" in cli("run --out a.json").err
    assert Path("a.json").read_text() == '[{"id": 1}]'


def test_a_mask_follows_a_column_into_an_expression_with_no_name():
    text = """
        defaults: {mask: pay}
        datasets: {raw: raw.csv, a: {sql: "select id, pay * 2 from raw"}, b: {sql: "select id, pay * 2 from raw where id = 1"}}
        checks: {it: {kind: rows, source: a, target: b, key: id}}
    """
    result = project(text, raw="id,pay\n1,5\n2,7311\n").run()["it"]
    assert outcomes(result) == [1, 0, 1, 0]
    assert "14622" not in str(result)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select distinct * from one", "id,v\n1,2.5\n2,3\n"),
        ("select * from one union select * from two", "id,v\n1,2.5\n2,3\n"),
        ("select * from one except select * from two", "id,v\n1,2.5\n"),
    ],
)
def test_a_star_that_compares_rows_goes_by_value(query, expected):
    files = {"one": "id,v\n1,2.5\n1,2.50\n2,3\n", "two": "id,v\n2,3.00\n"}
    assert (
        verdict(f'{{sql: "{query}"}}', expected, "one: one.csv, two: two.csv", **files) == "SUCCESS"
    )
