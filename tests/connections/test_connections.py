"""What every connection promises."""

import time
from pathlib import Path

import pytest
from databases import SYSTEMS, Wire
from servers import PASSWORD, free_port
from support import outcomes, project, write

import tieout
from tieout.connections import address

ROWS = "insert into ledger values (1, 'a', 10), (2, 'it''s', 20), (3, 'c', 30)"
CSV = "id,name,amount\n1,a,10\n2,it's,20\n3,c,30\n"
SERVERS = ["postgresql", "mariadb", "sqlalchemy", "jdbc-postgresql"]


def ledger(db):
    key = "" if db.dialect == "hive" else " primary key"
    rows = ROWS.replace("''", "\\'") if db.dialect == "hive" else ROWS
    db.run(f"create table ledger (id int{key}, name varchar(40), amount int)", rows)
    return db


def connection(db):
    return f"connections: {{db: {{url: '{db.url}', jar: {db.jar}}}}}\n"


@pytest.mark.parametrize("system", SYSTEMS)
def test_tables_filters_queries_and_parameters(system, database):
    db = ledger(database(system))
    checks = project(
        connection(db)
        + """datasets:
  whole: {connection: db, table: LEDGER}
  some: {connection: db, table: ledger, where: "name = :name or name = ':name' -- a comment"}
  query: {connection: db, sql: "with t as (select * from ledger) select id, name, amount from t where name = :name;"}
  all_rows: a.csv
  one_row: {file: a.csv, where: "name = :name"}
checks:
  whole: {kind: rows, source: whole, target: all_rows, key: id}
  some: {kind: rows, source: some, target: one_row, key: id, allow_empty: true}
  query: {kind: rows, source: query, target: one_row, key: id, allow_empty: true}
  sums: {kind: totals, source: whole, target: all_rows, metrics: {amount: sum(amount)}}
  groups: {kind: groups, inputs: {whole: id, all_rows: id}, rules: {r: {type: accumulate, left: whole, right: all_rows, value: amount}}}
""",
        a=CSV,
    )
    checks.validate(params={"name": "x"})
    run = checks.run(params={"name": "it's"})
    assert run.ok, run
    assert [run[name].counts["matched"] for name in ("whole", "some", "query")] == [3, 1, 1]
    run = checks.run(["some", "query"], params={"name": "x' or 1 = 1 or 'a' = 'a"})
    assert [each.counts["source"] for each in run] == [0, 0]


@pytest.mark.parametrize("system", ["postgresql", "mariadb", "sqlite", "duckdb"])
def test_a_backslash_in_a_parameter_stays_text(system, database):
    db = ledger(database(system))
    db.run("insert into ledger values (4, 'x\\'' or 1=1 -- ', 0)")
    text = (
        connection(db)
        + "datasets: {a: {connection: db, table: ledger, where: 'name = :n'}}\nchecks: {it: {kind: rows, source: a, target: a}}"
    )
    assert project(text).run(params={"n": "x\\' or 1=1 -- "})["it"].counts["source"] == 1


@pytest.mark.parametrize("system", SYSTEMS[:-1])
def test_the_primary_key_is_the_default_key(system, database):
    db = database(system)
    db.run(
        "create table t (a int, b int, unique_too int, primary key (b, a))",
        "insert into t values (1, 1, 5), (2, 1, 6)",
    )
    file = write("t.csv", "A,B,unique_too\n1,1,6\n2,1,5\n")
    assert tieout.diff(db.table("t"), file).key == ["b", "a"]
    assert tieout.diff(file, db.table("t")).key == ["B", "A"]
    assert tieout.diff(db.table("t"), file, ignore="a").key == ["unique_too"]


@pytest.mark.parametrize("system", [*SERVERS, "sqlite"])
def test_all_tables_come_from_one_snapshot(system, database, monkeypatch):
    from tieout.runner.catalog import Catalog

    db = ledger(database(system))
    if system == "sqlite":
        db.run("pragma journal_mode = wal")
    get = Catalog.get

    def get_after_a_write(self, name):
        if name == "second":
            db.run("update ledger set amount = 0")
        return get(self, name)

    monkeypatch.setattr(Catalog, "get", get_after_a_write)
    text = """datasets: {first: {connection: db, table: ledger}, second: {connection: db, table: ledger}, a: a.csv}
checks: {one: {kind: rows, source: first, target: a}, two: {kind: rows, source: second, target: a}}"""
    assert project(connection(db) + text, a=CSV).run().ok
    assert db.run("select sum(amount) from ledger") == [(0,)]


@pytest.mark.parametrize("system", ["postgresql", "sqlalchemy", "jdbc-postgresql", "mariadb"])
def test_a_query_cannot_write(system, database):
    db = ledger(database(system))
    db.run(
        "create function wipe() returns int begin delete from ledger; return 1; end"
        if system == "mariadb"
        else "create function wipe() returns int language sql as 'delete from ledger; select 1'"
    )
    for sql, said in (
        ("select wipe() as id", "(?i)read.only"),
        ("select 1 as id; delete from ledger", "one statement"),
    ):
        with pytest.raises(tieout.TieoutError, match=said):
            tieout.diff(db.table(sql=sql), write("a.csv", "id\n1\n"))
    assert db.run("select count(*) from ledger") == [(3,)]


@pytest.mark.parametrize("system", ["sqlite", "duckdb"])
def test_a_database_in_a_file_is_neither_changed_nor_created(system, database):
    db = ledger(database(system))
    before = Path(db.own_url).read_bytes()
    assert tieout.diff(db.table("ledger"), write("a.csv", CSV)).ok
    assert Path(db.own_url).read_bytes() == before
    with pytest.raises(tieout.TieoutError, match="does not exist"):
        tieout.diff(f"{system}:///missing.db#t", "a.csv")
    assert not Path("missing.db").exists()


@pytest.mark.parametrize("system", SERVERS)
def test_a_connection_lost_midway_is_an_error(system, database):
    db = database(system)
    numbers = "seq_1_to_60000" if system == "mariadb" else "generate_series(1, 60000) seq"
    db.run(f"create table t as select seq as id, repeat('x', 50) as v from {numbers}")
    with (
        Wire(db.url, cut_after=1_500_000) as wire,
        pytest.raises(tieout.TieoutError, match="did not give all its rows"),
    ):
        tieout.diff(tieout.Table(wire.url, "t", jar=db.jar), write("a.csv", "id,v\n"), key="id")


SLOW = {
    "mariadb": "select sleep(60) as id",
    "sqlite": "with recursive n(id) as (select 1 union all select id + 1 from n) select max(id) as id from n",
    "duckdb": "select max(hash(range)) as id from range(1000000000000)",
}


@pytest.mark.parametrize("system", [*SERVERS, "sqlite", "duckdb"])
def test_a_statement_that_times_out_is_stopped(system, database):
    db = database(system)
    sql = SLOW.get(system, "select pg_sleep(60)::text as id")
    with pytest.raises(tieout.TieoutError, match="did not answer within 2 s"):
        tieout.diff(db.table(sql=sql, timeout="2s"), write("a.csv", "id\n1\n"))
    if db.dialect == "postgresql":
        time.sleep(0.2)
        assert db.run("select count(*) from pg_stat_activity where wait_event = 'PgSleep'") == [
            (0,)
        ]


def test_only_the_needed_columns_and_rows_are_fetched(database, cli):
    db = ledger(database("postgresql"))
    write("a.csv", CSV)
    ran = cli(f"diff {db.url}#ledger a.csv --columns amount --where 'id < 3' --show-sql")
    [fetch] = [line for line in ran.err.splitlines() if "tieout_0" in line]
    assert (ran.status, '"name"' in fetch, "id < 3" in fetch) == (0, False, True)
    write(
        "tieout.yaml",
        connection(db)
        + """datasets: {t: {connection: db, table: ledger}, a: a.csv}
checks:
  sum: {kind: totals, source: t, target: a, metrics: {m: sum(amount)}}
  top: {kind: totals, source: t, target: a, metrics: {m: max(id)}}""",
    )
    ran = cli("run --show-sql")
    [fetch] = [line for line in ran.err.splitlines() if "tieout_0" in line]
    assert (ran.status, '"name"' in fetch) == (0, False)


def test_names_with_schema_and_database(database):
    here, there = database("postgresql"), ledger(database("postgresql"))
    here.run(
        "create schema finance",
        'create table finance."a.b ""c""" as select 1 as id',
        "create table finance.t as select 1 as id",
        "create table t as select 2 as id",
    )
    one = write("one.csv", "id\n1\n")
    assert tieout.diff(here.table('finance."a.b ""c"""'), one).ok
    assert tieout.diff(here.table("t", schema="finance"), one).ok
    assert tieout.diff(here.table(sql="select * from t", schema="finance"), one).ok
    assert not tieout.diff(here.table("t"), one).ok
    assert tieout.diff(
        here.table(f"{there.url.rpartition('/')[2]}.public.ledger"), write("a.csv", CSV)
    ).ok
    here, there = database("mariadb"), ledger(database("mariadb"))
    assert tieout.diff(here.table(f"{there.url.rpartition('/')[2]}.ledger"), "a.csv").ok
    with pytest.raises(tieout.TieoutError, match="Did you mean 'ledger'"):
        tieout.diff(there.table("leger"), "a.csv")


@pytest.mark.parametrize("system", SERVERS)
def test_no_password_is_shown(system, database, cli):
    db = ledger(database(system))
    write("a.csv", CSV)
    jar = "".join(f" --jar {each}" for each in db.jar)
    port = db.url.partition("127.0.0.1:")[2][:5]
    wrong, nowhere = (
        db.url.replace(PASSWORD, PASSWORD + "x"),
        db.url.replace(port, str(free_port())),
    )
    for location, status in (
        (f"{db.url}#ledger", 0),
        (f"{db.url}#select nothing", 2),
        (f"{wrong}#ledger", 2),
        (f"{nowhere}#ledger", 2),
    ):
        ran = cli(f"diff '{location}' a.csv --show-sql --debug --out r.html --out r.md{jar}")
        assert ran.status == status
        assert (
            PASSWORD
            not in ran.out + ran.err + Path("r.html").read_text() + Path("r.md").read_text()
        )


def test_no_password_is_shown_by_a_mistake_in_the_arguments_or_written_by_init(
    database, cli, capsys, monkeypatch
):
    db = ledger(database("postgresql"))
    with pytest.raises(SystemExit):
        cli(f"diff a b {db.url}")
    assert PASSWORD not in capsys.readouterr().err
    write("a.csv", CSV)
    assert "Set SOURCE_PASSWORD" in cli(f"init {db.url}#ledger a.csv").out
    assert PASSWORD not in Path("tieout.yaml").read_text()
    monkeypatch.setenv("SOURCE_PASSWORD", PASSWORD)
    assert cli("run").status == 0


@pytest.mark.parametrize(
    ("url", "shown", "password"),
    [
        (
            "postgresql://me:p%40ss@host:5432/db?sslmode=require#s.t",
            "postgresql://me@host:5432/db#s.t",
            "p@ss",
        ),
        ("postgresql://me:p@s#s/x@host/db#t", "postgresql://me@host/db#t", "p@s#s/x"),
        ("mysql://me:p#a/s?s@host/db#t", "mysql://me@host/db#t", "p#a/s?s"),
        ("mysql://me:p@ss@host/db", "mysql://me@host/db", "p@ss"),
        ("mysql://me:123/x@host/db", "mysql://me@host/db", "123/x"),
        ("mysql://me@corp:word@host/db", "mysql://me@corp@host/db", "word"),
        (
            "postgresql://me@host:5432/db#select '@'",
            "postgresql://me@host:5432/db#select '@'",
            None,
        ),
        ("postgresql://[::1]:5432/db?password=word", "postgresql://[::1]:5432/db", None),
        (
            "jdbc:sqlserver://host:1433;user=me@corp;password={a;b}#t",
            "jdbc:sqlserver://host:1433#t",
            None,
        ),
        ("jdbc:oracle:thin:me/word@//host:1521/db", "jdbc:oracle:thin:me@//host:1521/db", None),
        ("jdbc:db2://host:50000/db:user=me;password=word;", "jdbc:db2://host:50000/db", None),
    ],
)
def test_urls(url, shown, password):
    assert address.label(url) == shown
    if not url.startswith("jdbc"):
        assert address.parse(address.split_part(url)[0]).password == password


def test_a_missing_extra_prints_its_install_line(monkeypatch):
    monkeypatch.setattr("tieout.extras.find_spec", lambda _: None)
    with pytest.raises(tieout.TieoutError, match=r"pip install '\.\[postgresql\]'"):
        tieout.diff("postgresql://127.0.0.1/db#t", write("a.csv", CSV))


def test_a_relative_database_is_beside_the_project(database):
    db = ledger(database("sqlite"))
    Path("my #1 folder").mkdir()
    Path(db.own_url).rename("my #1 folder/shop.db")
    text = (
        "connections: {db: 'sqlite:///shop.db'}\ndatasets: "
        "{t: {connection: db, table: ledger}}\nchecks: {it: {kind: rows, source: t, target: t}}"
    )
    assert outcomes(tieout.Project.load(write("my #1 folder/tieout.yaml", text)).run()["it"]) == [
        3,
        0,
        0,
        0,
    ]
