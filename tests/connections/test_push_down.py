"""The answers are the same with push-down on and off."""

import random
import re

import pytest
from databases import SYSTEMS, Wire
from support import outcomes, project, said

import tieout

PAIRINGS = [
    ("postgresql", "postgresql"),
    ("postgresql", "mariadb"),
    ("mariadb", "postgresql"),
    ("mariadb", "mariadb"),
]


def answers(result):
    tables = [
        result.table(name).to_pylist() for name in ("mismatched", "source_only", "target_only")
    ]
    return (
        result.status,
        result.counts,
        result.columns,
        result.bridge,
        [[row | {"cause": None} for row in rows] for rows in tables],
    )


def fill(db, table, rows):
    moment = "datetime(3)" if db.dialect == "mariadb" else "timestamp"
    values = ", ".join(
        "(" + ", ".join("null" if cell is None else f"'{cell}'" for cell in row) + ")"
        for row in rows
    )
    db.run(
        f"create table {table} (code varchar(9), n int, at {moment}, a varchar(9), b varchar(9), "
        "amount decimal(9, 2))",
        f"insert into {table} values {values}",
    )


@pytest.mark.parametrize("systems", PAIRINGS, ids="-".join)
def test_rows(systems, database, monkeypatch):
    monkeypatch.setattr("tieout.checks.rows.pushdown.FIRST_BUCKETS", 64)
    dbs, draw = [database(each) for each in systems], random.Random(str(systems))
    texts = ["a", "A", "a ", "", None, "1:a", ",", "é"]

    def row():
        return [
            draw.choice(texts),
            draw.randrange(3000),
            f"2024-01-0{draw.randint(1, 3)} 00:00:00.{draw.choice(['0', '5'])}",
            *draw.choices(texts, k=2),
            draw.randrange(900) / 100,
        ]

    settings = [
        {"key": "code,n,at", "amount": "amount"},
        {"key": "n,code", "tolerance": {"amount": "1"}},
        {"no_key": True},
        {"no_key": True, "tolerance": {"amount": "1"}},
        {"key": "n,at", "ignore_case": True, "trim": True},
    ]
    for number, setting in enumerate(settings):
        source = [row() for _ in range(600)]
        target = [list(each) for each in source[3:]] + [row(), source[5], source[5]]
        for changed in draw.sample(target[:-2], 6):
            at = draw.randrange(6)
            changed[at] = row()[at]
        target[9][3:5] = target[9][4:2:-1]
        for db, table, rows in zip(dbs, "st", (source, target), strict=True):
            fill(db, f"{table}{number}", rows)
        sides = dbs[0].table(f"s{number}"), dbs[1].table(f"t{number}")
        off, on = (tieout.diff(*sides, push_down=each, **setting) for each in (False, True))
        assert answers(on) == answers(off)
        assert re.search(r"\d{3} rows matched by checksum", str(on)) and not off.ok


@pytest.mark.parametrize("systems", PAIRINGS[:2], ids="-".join)
def test_little_travels_and_the_causes_are_the_same(systems, database):
    dbs = [database(each) for each in systems]
    for db in dbs:
        numbers = "seq_1_to_200000" if db.dialect == "mariadb" else "generate_series(1, 200000) seq"
        db.run(
            "create table t (id int primary key, a varchar(40), b varchar(40), amount "
            "decimal(12, 2))",
            "insert into t select seq, md5(concat(seq)), md5(concat(seq, 'b')), seq from "
            f"{numbers}",
        )
    dbs[1].run(
        "delete from t where id > 199950", "update t set amount = amount * 100 where id % 4000 = 1"
    )
    travelled, results = [], []
    for push_down in (False, True):
        with Wire(dbs[0].url) as source, Wire(dbs[1].url) as target:
            results.append(
                tieout.diff(
                    f"{source.url}#t", f"{target.url}#t", amount="amount", push_down=push_down
                )
            )
            travelled.append(source.bytes + target.bytes)
    off, on = results
    assert outcomes(on) == [199_900, 50, 50, 0]
    assert (answers(on), on.causes) == (answers(off), off.causes)
    assert "id above 199950" in on.causes[0].sentence + on.causes[1].sentence
    assert travelled[1] < 0.02 * travelled[0]


@pytest.mark.parametrize(
    ("theirs", "settings", "reason"),
    [
        ("select 1 as id, '1.5' as v", {"key": "id"}, "spell differently"),
        ("select 1 as id, 1.5::float4 as v", {"key": "id"}, "spell differently"),
        ("select 1 as id, 1.5 as v", {}, "no primary key"),
        ("select 1 as id, 1.5 as v", {"key": "id", "as_": {"v": "text"}}, "another kind"),
    ],
)
def test_what_cannot_be_exact_is_fetched_with_a_notice(theirs, settings, reason, database):
    db = database("postgresql")
    result = tieout.diff(
        db.table(sql="select 1 as id, 1.5 as v"), db.table(sql=theirs), push_down=True, **settings
    )
    assert result.ok and "The rows were fetched" in said(result) and reason in said(result)


def test_rows_that_change_between_statements_are_fetched(database):
    db = database("postgresql")
    sides = [
        db.table(sql=f"select n as id from generate_series(1, {rows}) n where random() < 0.5")
        for rows in (9000, 9001)
    ]
    assert "changed from one statement" in said(tieout.diff(*sides, key="id", push_down=True))


METRICS = {
    "rows": "count(*)",
    "filled": "count(region)",
    "units": "sum(units)",
    "mean": "avg(units)",
    "least": "min(units)",
    "latest": "max(booked)",
    "kinds": "count(distinct units)",
    "small": "sum(case when units < 3 then units else 1 end)",
    "large": "count(*) filter (where units > 2)",
    "spread": "max(units) - min(units)",
}


def totals(db, metrics, more="group_by: [region], rollup: true"):
    checks = "".join(
        f"  {name}: "
        f"{{kind: totals, source: s, target: t, metrics: {metrics}, push_down: {name == 'there'}, {more}}}\n"
        for name in ("here", "there")
    )
    text = (
        f"connections: {{db: {{url: '{db.url}', jar: {db.jar}}}}}\ndatasets: "
        f"{{s: {{connection: db, table: s}}, t: {{connection: db, table: t}}}}\nchecks:\n{checks}"
    )
    here, there = project(text).run()
    assert there.status == here.status != "ERROR", (here, there)
    assert (there.counts, there.columns) == (here.counts, here.columns)
    assert there.table("summary").to_pylist() == here.table("summary").to_pylist()
    assert [each["rows"] for each in there.to_dict()["checks"][0]["inputs"]] == [
        here.to_dict()["checks"][0]["inputs"][side]["rows"] for side in (0, 1)
    ]
    return there


def sales(db):
    rows = [
        "'N', 1, 1.10",
        "'n', 2, 2.20",
        "'N ', 3, 3.30",
        "null, 4, null",
        "'N', null, 0.01",
        "'S', 2147483647, 1",
        "'S', 2147483647, 1",
    ]
    day = "'2024-01-02'" if db.dialect == "sqlite" else "date '2024-01-02'"
    for table, kept in (("s", rows), ("t", rows[1:])):
        db.run(
            f"create table {table} (region varchar(5), units int, price decimal(9, 2), booked "
            "date)",
            f"insert into {table} values " + ", ".join(f"({each}, {day})" for each in kept),
        )
    return db


@pytest.mark.parametrize("system", SYSTEMS)
def test_totals(system, database):
    db = sales(database(system))
    knows_no_collation = system in ("h2", "sqlalchemy")
    there = totals(
        db,
        METRICS,
        "group_by: [booked]" if knows_no_collation else "group_by: [region], rollup: true",
    )
    assert not there.ok and str(there.to_dict()).count("aggregated there") == 2, there
    if knows_no_collation:
        assert "cannot group by 'region' exactly" in said(totals(db, METRICS))


@pytest.mark.parametrize("system", ["postgresql", "mariadb", "duckdb"])
def test_totals_of_arithmetic_and_under_looser_keys(system, database):
    db = sales(database(system))
    metrics = {
        "value": "sum(units * price - 0.5)",
        "price": "avg(price)",
        "rounded": "round(sum(price), 1)",
    }
    there = totals(db, metrics, "group_by: [region], trim: true, ignore_case: true")
    assert there.counts["total"] == 3 and not there.notices
    assert "cannot work out the metric 'm'" in said(totals(db, {"m": "median(price)"}))
    there = totals(
        db, {"m": {"source": "sum(price)", "detail": True}}, "group_by: [region], key: [units]"
    )
    assert there.counts["detail"] == 1
    db.run("delete from t")
    assert totals(db, METRICS, "group_by: []").counts == {"total": 1, "invalid": 1}


def test_sqlite_does_not_add_up_what_it_would_round(database):
    db = sales(database("sqlite"))
    db.run("update s set units = 0.1 where units < 4")
    assert "cannot add up its own values exactly" in said(totals(db, {"m": "sum(units)"}))


def test_a_mask_covers_what_the_database_aggregated(database):
    there = totals(sales(database("postgresql")), {"m": "sum(price)"}, "mask: [price]")
    assert "8.61" not in str(there) and "•••" in str(there)
