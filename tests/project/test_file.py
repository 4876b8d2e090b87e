"""Reading, checking, describing and writing project files."""

import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML
from support import project, write, write_query

import tieout
from tieout import TieoutError

MISTAKEN = """\
dataset: {}
datasets:
  a: {file: a.csv, delimeter: ";"}
  b: {file: b.csv, sql: select 1}
  c: {sql: "select * from aa"}
  a: other.csv
  d: {file: "${NOT_SET_ANYWHERE}", max_age: soon}
checks:
  one: {kind: row}
  two:
    kind: rows
    source: a
    target: bb
    tolerence: {v: 1}
  three:
    kind: totals
    source: a
    target: a
    metrics:
      m: {source: "sum(v", tolerance: much}
      n: {source: count(*), detial: true}
  four:
    kind: groups
    inputs: {a: k, b: k}
    rules:
      r: {type: one_to_few}
      s: {type: accumulate, left: {input: a, valeu: v}}
  five: {kind: groups, inputs: {a: k, b: [k, j]}, rules: {r: {type: one_to_one, left: a, right: bb}}}
defaults: {trimm: true}
"""
EXPECTED = [
    (1, "Did you mean 'datasets'"),
    (3, "Did you mean 'delimiter'"),
    (4, "exactly one of file, delta, table and sql"),
    (5, "no dataset 'aa'. Did you mean 'a'"),
    (6, "'a' is repeated: it is on line 3 too"),
    (7, "no NOT_SET_ANYWHERE"),
    (7, "'soon' cannot be read"),
    (9, "Did you mean 'rows'"),
    (13, "Did you mean 'b'"),
    (14, "Did you mean 'tolerance'"),
    (20, "cannot be read past"),
    (20, "'much' cannot be read"),
    (21, "Did you mean 'detail'"),
    (26, "Did you mean 'one_to_"),
    (27, "Did you mean 'value'"),
    (27, "right: this is missing"),
    (28, "same number of fields"),
    (28, "no input 'bb'"),
    (29, "Did you mean 'trim'"),
]


def test_every_mistake_is_reported_at_once_with_its_line():
    with pytest.raises(TieoutError) as caught:
        project(MISTAKEN)
    title, *lines = str(caught.value).splitlines()
    assert [
        each
        for each in EXPECTED
        if not any(line.startswith(f"line {each[0]}:") and each[1] in line for line in lines)
    ] == []
    assert title.endswith(f"has {len(EXPECTED)} mistakes.")


CHECK = "\nchecks: {r: {kind: rows, source: a, target: a}}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "give at least one"),
        ("datasets:\n  a: [\n", "line 3: this is not YAML"),
        ("datasets: {a: {table: b}, b: {sql: select * from A}}" + CHECK, "made from itself"),
        ("datasets: {a: {sql: drop table b}}" + CHECK, "one SELECT"),
        (
            "datasets: {a: {file: a.csv, where: '1; drop table b'}}" + CHECK,
            "not one SQL expression",
        ),
        (
            "datasets: {a: {file: a.csv, derive: {x: 'unnest([1, 2])'}}}" + CHECK,
            "one value for each row",
        ),
        ("x-a: &a [*a]", "nested too deeply"),
        (
            "x-0: &x0 [1]\n"
            + "".join(f"x-{n + 1}: &x{n + 1} [{f'*x{n},' * 9}]\n" for n in range(9)),
            "aliases expand",
        ),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_a_project(text, words):
    with pytest.raises(TieoutError, match=words):
        project(text)


def test_values_mean_what_they_say_and_anchors_work(monkeypatch):
    monkeypatch.setenv("FOLDER", "in: #box")
    write("in: #box/a.csv", "no,007\n1,0.30\n")
    text = """
        x-shared: &shared {kind: rows, source: a, target: b, key: no}
        datasets: {a: "${FOLDER}/a.csv", b: "${OTHER:-b}.csv"}
        checks:
          r: {<<: *shared, tolerance: {007: 0.10}}
    """
    assert project(text, b="no,007\n1,0.40\n").run().ok


def test_a_secret_from_the_environment_is_not_shown(monkeypatch, cli):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    project(
        "datasets: {a: {file: a.csv, where: \"v <> '${API_TOKEN}'\"}, b: '${API_TOKEN}.csv'}"
        + CHECK.replace("}}", "}, s: {kind: rows, source: a, target: b}}"),
        a="v\nx\n",
    )
    ran = cli("run --show-sql --out r.html")
    assert "${API_TOKEN}" in ran.out
    assert "hunter2" not in ran.out + ran.err + Path("r.html").read_text()


def test_validate_finds_columns_without_comparing(cli):
    text = """\
        datasets:
          a: a.csv
          b: {file: a.csv, where: stat = 1}
        checks:
          rows:
            kind: rows
            source: a
            target: a
            key: idd
          totals:
            kind: totals
            source: a
            target: a
            metrics:
              fine: count(*)
              lost: sum(amuont)
    """
    project(text, a="id,amount,state\n1,2,3\n")
    ran = cli("validate")
    assert ran.status == 2
    assert [line.split(":")[0].strip() for line in ran.err.splitlines()[1:]] == [
        "line 3",
        "line 9",
        "line 16",
    ]
    project(
        "datasets: {a: a.csv, b: b.csv}\nchecks: {r: {kind: rows, source: a, target: b, key: id}}",
        b="id\n7\n",
    )
    assert (ran := cli("validate")).status == 0
    assert "2 datasets and 1 check" in ran.out


def test_the_schema_accepts_what_loads_and_refuses_a_misspelling(cli):
    import tomllib

    schema = json.loads(cli("schema").out)
    jsonschema.Draft202012Validator.check_schema(schema)
    cases = tomllib.loads((Path(__file__).parents[1] / "cases/checks.toml").read_text())
    for name, case in cases.items():
        content = YAML(typ="safe").load(case.get("steps", [case])[0]["files"]["tieout.yaml"])
        assert jsonschema.Draft202012Validator(schema).is_valid(content) == (
            "misspelt" not in name
        ), name


def test_init_from_two_tables_writes_a_file_that_runs(cli):
    write(
        "data/a.csv",
        "order_no,Net Amount,order,zip_code,note\n1,5.5,1,10115,n/a\n2,6,1,10117,4\n3,1,2,1,5\n",
    )
    write_query(
        "data/b.parquet",
        "select * from (values (1, 5.5, 1, 10115, 'n/a'), (2, 6, 1, 10117, '4'), (3, 1, 2, 1, "
        "'5')) t(order_no, net_amount, \"order\", zip_code, note)",
    )
    Path("project").mkdir()
    assert cli("init data/a.csv data/b.parquet -f project/t.yaml").status == 0
    checks = YAML(typ="safe").load(Path("project/t.yaml"))["checks"]
    assert checks["rows"]["key"] == ["order_no"]
    assert list(checks["totals"]["metrics"]) == ["rows", "Net Amount", "order"]
    assert tieout.Project.load("project/t.yaml").run().status == "SUCCESS"
    assert "exists already" in cli("init data/a.csv data/b.parquet -f project/t.yaml").err


def test_init_from_two_folders_keeps_a_lost_table_failing(cli):
    for name in ("old/Orders.csv", "new/orders.csv", "old/lost.csv", "new/extra.csv"):
        write(name, "id,v\n1,a\n")
    write("old/README.md", "About")
    said = cli("init old new").out
    assert "Only old has lost" in said
    assert "Only new has extra" in said
    statuses = {each.name: each.status for each in tieout.Project.load().run()}
    assert statuses == {
        "tables.Orders": "SUCCESS",
        "tables.lost": "FAILED",
        "tables.extra": "FAILED",
    }
