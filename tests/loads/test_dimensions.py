import json
import random

import pytest
from support import write

import tieout


def test_type_1(site):
    site.plan(kind="dimension_type_1", table="d", key="code", max_rejects=3)
    site.load({"1.csv": "code,name,rate\na,Ann,1.50\nb,Bob,2\nA,,3\n"})
    result = site.load(
        {"2.csv": "code,name,rate\nc,Cy,4\na,Ann,1.5\nA,,3.01\nd,x,1\nd,y,1\n,z,1\n"}
    )
    assert result.status == "WARNING", result.summary
    assert result.counts == {
        "source": 6,
        "inserted": 1,
        "updated": 1,
        "unchanged": 1,
        "deleted": 0,
        "rejected": 3,
    }
    assert site.rows("select sk, code, name from d order by sk") == [
        ("1", "a", "Ann"),
        ("2", "b", "Bob"),
        ("3", "A", None),
        ("4", "c", "Cy"),
    ]
    assert site.rows("select sk from d where rate = 3.01") == [("3",)]
    assert [(each["line"], each["reason"]) for each in site.rejects] == [
        ("5", "Its key is repeated."),
        ("6", "Its key is repeated."),
        ("7", "code is empty."),
    ]


def test_type_2_agrees_with_a_naive_model(site):
    site.plan(kind="dimension_type_2", table="d", key=["code", "unit"])
    chance, model = random.Random(7), []
    for day in (f"2026-05-0{n}" for n in range(1, 6)):
        members = {
            (code, unit): chance.choice(["x", "X", "x ", None])
            for code in "abc"
            for unit in "12"
            if chance.random() < 0.7
        }
        text = "code,unit,name\n" + "".join(
            f"{code},{unit},{name or ''}\n" for (code, unit), name in members.items()
        )
        result = site.load({"a.csv": text}, as_of=day)
        assert (result.status, result.variance) == ("SUCCESS", 0), result.summary
        for key, name in members.items():
            past = [row for row in model if tuple(row[:2]) == key]
            if past and past[-1][3] == name:
                continue
            if past:
                past[-1][5:] = day, "0"
            model.append([*key, str(len(past) + 1), name, day, None, "1"])
        found = site.rows(
            "select code, unit, version, name, start_date, end_date, scd_active from d order by 1, 2, 3"
        )
        assert found == sorted(map(tuple, model))
    assert len(site.rows("select distinct sk from d")) == len(model) > 6
    assert (
        "cannot follow"
        in site.load(
            {"a.csv": "code,unit,name\n" + "".join(f"{c},1,new\n" for c in "abc")},
            as_of="2026-04-01",
            record=False,
        ).summary
    )


def test_a_dimension_of_ones_own(site):
    numbered = {
        "sqlite": "integer",
        "postgresql": "serial",
        "mariadb": "int auto_increment",
        "duckdb": "int",
    }
    site.db.run(
        f"create table d (id {numbered[site.db.dialect]} primary key, code char(4), since date, till date not null, live char(1), ok boolean)",
        "insert into d values (-1, 'gone', '2020-01-01', '2021-01-01', 'N', true)",
    )
    site.plan(
        kind="dimension_type_2",
        table="d",
        key="code",
        start_column="since",
        end_column="till",
        active_column="live",
        map={"Fine": "ok"},
    )
    for text, unchanged in (("gone,true\nab,false", 0), ("gone,TRUE\nab,true", 1)):
        result = site.load({"a.csv": f"code,Fine\n{text}\n"}, as_of="2026-05-01")
        assert result.counts.get("unchanged") == unchanged, result.summary
    assert site.rows("select live, till from d order by id") == [
        ("N", "2021-01-01"),
        ("Y", "9999-12-31"),
        ("N", "2026-05-01"),
        ("Y", "9999-12-31"),
    ]


@pytest.mark.parametrize(
    ("members", "statuses"), [("a\nb", ["SUCCESS", "SUCCESS"]), ("a\na", ["FAILED", "ERROR"])]
)
def test_dimensions_come_before_their_facts(small_site, members, statuses):
    lookup = {"d_sk": {"table": "d", "match": {"code": "code"}, "take": "sk"}}
    document = {
        "connections": {"w": small_site.db.url},
        "datasets": {
            "f": write("f.csv", "code,n\nb,1\n"),
            "d": write("d.csv", f"code\n{members}\n"),
        },
        "loads": {
            "f": {
                "kind": "transaction_fact",
                "from": "f",
                "connection": "w",
                "table": "f",
                "lookups": lookup,
            },
            "d": {
                "kind": "dimension_type_1",
                "from": "d",
                "connection": "w",
                "table": "d",
                "key": "code",
            },
        },
    }
    run = tieout.Project.load(write("tieout.yaml", json.dumps(document))).run_loads()
    assert [(each.name, each.status) for each in run] == list(zip("df", statuses, strict=True))
