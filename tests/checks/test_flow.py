import os
import random
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from support import project, write

import tieout
from tieout import TieoutError
from tieout.spec.formulas import Formula


def in_the_hub(query):
    with closing(sqlite3.connect(".tieout/hub.sqlite", isolation_level=None)) as hub:
        return hub.execute(query).fetchall()


def test_with_no_project_nothing_is_stored(cli):
    ran = cli("flow check file source_count=1000 insert_count=997 reject_count=3")
    assert ran.status == 1 and "1,000 - 997 = 3. The 3 rejects explain it." in ran.out
    assert cli("flow record job source_count=1").status == 2
    assert os.listdir() == []


@pytest.mark.parametrize(
    "counts",
    [
        "insert_count=1",
        "source_count=-1",
        "source_count=1.5",
        "source_count=1,000",
        "source_count",
        "source_count=1 source_count=2",
    ],
)
def test_bad_counts(cli, counts):
    ran = cli(f"flow check file {counts}")
    assert ran.status == 2 and "source_count" in ran.err


def test_a_reported_label_beats_its_stand_in():
    assert tieout.flow.check("link", source_count=5, filter_count=0, reject_count=5).variance == 5
    assert tieout.flow.check(
        "satellite", source_count=1, update_insert_count=1
    ).variance == Decimal("0.5")


def test_a_job_reports_bit_by_bit(cli):
    write("tieout.yaml", "connections: {c: '${UNSET_URL}'}")
    assert cli("flow record night source_count=10 insert_count=1 --run 7").status == 0
    assert tieout.flow.record("night", run="7", insert_count=9) == {
        "source_count": 10,
        "insert_count": 9,
    }
    assert cli("flow check file --job night --run 7 --json").check["hub"]["opened"] == 1
    assert cli("flow check file source_count=1 insert_count=1 --job night --run 8").status == 0
    assert in_the_hub("select value from flow where label like 'technical%' order by run") == [
        ("1",),
        ("0",),
    ]
    assert tieout.flow.check("file", job="night", run="7", insert_count=10).hub["resolved"] == 1
    assert "has recorded no counts" in cli("flow check file --job nihgt").err


def test_formulas_live_in_the_hub(cli):
    write("tieout.yaml", "hub: .tieout/hub.sqlite")
    assert cli("flow formula thirds '{source_count} / 3 - {insert_count} * 0.1'").status == 0
    assert cli("flow check thirds source_count=3 insert_count=10").status == 0
    assert cli("flow check thirds source_count=1 --json").check["variance"].startswith("0.3333")
    in_the_hub("update constant set value = '__import__(\"os\")' where name = 'file'")
    assert "cannot be computed" in cli("flow check file source_count=1").err


def test_whatever_is_typed_is_computed_or_refused():
    chance, pieces = (
        random.Random(1),
        ["{source_count}", "{x}", "{", "}", *"+-*/() ", "2", "0", "07", "1.5", "**", "\n", "é"],
    )
    computed = 0
    for _ in range(5000):
        try:
            Formula("e", "".join(chance.choices(pieces, k=chance.randint(1, 6)))).variance(
                {"source_count": 3}
            )
            computed += 1
        except TieoutError:
            pass
    assert computed > 50
    assert Formula("e", "-" * 400 + "{source_count}").variance({"source_count": 3}) == 3


def test_counts_from_anywhere(database):
    db = database("sqlite")
    db.run("create table t (id)", "insert into t values (1), (2)")
    write("in.ctl", "rows=5\n")
    run = project(
        f"""
        connections: {{w: "{db.url}"}}
        datasets:
          sent: {{file: sent.csv, footer: 1}}
          kept: {{connection: w, table: t}}
        checks:
          a: {{kind: flow, entity: file, counts: {{source_count: sent, insert_count: kept}}}}
          b:
            kind: flow
            entity: hub
            counts:
              source_count: {{from: in.ctl, rows: 'rows=(\\d+)'}}
              insert_count: {{connection: w, sql: select count(*) from t where id > 1}}
              match_count: {{dataset: sent, from: trailer, rows: 2}}
              filter_count: {{sql: select count(*) from sent where id > 2}}
          c: {{kind: flow, entity: file, counts: {{source_count: {{sql: select * from sent}}}}}}
        """,
        sent="id,n\n1,1\n2,2\n3,3\nEND,3\n",
    ).run()
    assert [(each.status, each.variance) for each in run] == [
        ("FAILED", 1),
        ("SUCCESS", 0),
        ("ERROR", None),
    ]
    assert run["b"].counts == {
        "source_count": 5,
        "insert_count": 1,
        "match_count": 3,
        "filter_count": 1,
    }
    assert in_the_hub("select count(*) from flow") == [(8,)]
