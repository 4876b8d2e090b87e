"""Every table of two databases, schemas or folders."""

from pathlib import Path

import pytest
from databases import SYSTEMS
from support import project, write

import tieout


def statuses(run):
    return {each.name: str(each.status) for each in run}


def shop(db, names=("order_lines", "customers"), prefix=""):
    key = "" if db.dialect == "hive" else " primary key"
    for name in names:
        db.run(
            f"create table {prefix}{name} (id int{key}, amount int)",
            f"insert into {prefix}{name} values (1, 10), (2, 20)",
        )
    return db


@pytest.mark.parametrize("system", SYSTEMS)
def test_tables_pair_by_name_and_lone_ones_fail(system, database):
    source = shop(database("sqlite"), ("OrderLines", "Customers", "Lost"))
    target = shop(database(system), ("order_lines", "customers", "extra"))
    target.run("create view a_view as select * from extra", "insert into customers values (3, 30)")
    run = tieout.diff_all(source.url, target.table())
    assert statuses(run) == {
        "Customers": "FAILED",
        "Lost": "FAILED",
        "OrderLines": "SUCCESS",
        "extra": "FAILED",
    }
    assert "Only the source has this table" in run["Lost"].summary
    assert tieout.diff_all(source.url, target.table(), exclude="l*,extra,customers").ok


def test_a_table_can_switch_off_what_its_check_allows():
    for folder, name in (("old", "ann"), ("new", "ANN")):
        for table in ("loose", "strict"):
            write(f"{folder}/{table}.csv", f"id,name\n1,{name}\n")
    checks = project("""
        datasets: {old: old, new: new}
        checks:
          move:
            kind: schema
            source: old
            target: new
            key: id
            ignore_case: true
            tables: {loose: {trim: true}, strict: {ignore_case: false}}
    """)
    assert statuses(checks.run()) == {"move.loose": "SUCCESS", "move.strict": "FAILED"}


def test_a_database_is_all_its_schemas(database, cli):
    source, target = shop(database("postgresql")), shop(database("postgresql"))
    for db in (source, target):
        db.run(
            "create schema finance",
            "create table parts (id int) partition by list (id)",
            "create table part_1 partition of parts default",
        )
    shop(source, ["ledger"], "finance.")
    shop(target, ["stg_ledger", "other"], "finance.")
    assert list(tieout.diff_all(source.url, target.url).checks) == [
        "finance.ledger",
        "customers",
        "order_lines",
        "parts",
        "finance.other",
        "finance.stg_ledger",
    ]
    ran = cli(f"diff {source.url}#finance {target.url}#finance --target-name stg_{{table}} --json")
    assert (ran.status, ran.check["name"]) == (0, "ledger")
    assert "Pick one, as in" in cli(f"diff {source.url} {target.url}#customers").err
    with pytest.raises(tieout.TieoutError, match="diff_all"):
        tieout.diff(source.url, target.url)


def test_an_error_stops_no_other_table_and_settings_apply_where_they_can(cli):
    for folder, amount in (("a", "1.00"), ("b", "1.01")):
        write(f"{folder}/orders.csv", f"id,amount\n1,{amount}\n")
        write(f"{folder}/people.csv", "id,name\n1,Ann\n")
        write(f"{folder}/broken.csv", f"{folder}\nx\n")
    run = tieout.diff_all("a", "b", tolerance={"amount": "0.01"}, amount="amount", mask="name")
    assert statuses(run) == {"broken": "ERROR", "orders": "SUCCESS", "people": "SUCCESS"}
    assert run["orders"].bridge and not run["people"].bridge
    assert "Did you mean 'name'" in cli("diff a b --mask nmae").err
    write("a/lost.csv", "id\n1\n")
    assert cli("diff a b --out r.xlsx --out r.html --out r.csv --out r.xml --out r.md").status == 2
    assert Path("r.orders.csv").exists() and "Only the source has" in Path("r.html").read_text()


def test_a_table_that_cannot_be_read_quotes_no_masked_value(cli):
    for folder in "ab":
        write(f"{folder}/bonus.csv", "id,pay\n1\n2,secret,more\n")
    ran = cli("diff a b --mask pay")
    assert ran.status == 2 and "line 3" in ran.err and "secret" not in ran.out + ran.err
    for folder in "ab":
        write(f"{folder}/wages.csv", "id,pay\n1,secret\n")
    ran = cli("diff a b --mask pay")
    assert "SUCCESS  wages" in ran.out and "secret" not in ran.out + ran.err


def test_a_project_finds_a_new_table_at_the_next_run(database):
    source, target = shop(database("sqlite")), shop(database("duckdb"), ["order_lines"], "stg_")
    shop(target, ["clients"])
    target.run(
        "update clients set amount = 11 where id = 1", "insert into stg_order_lines values (3, 30)"
    )
    checks = project(f"""
        connections: {{old: "{source.url}", new: "{target.url}"}}
        checks:
          move:
            kind: schema
            source: old
            target: new.main
            target_name: "stg_{{table}}"
            exclude: ["tmp_*"]
            tables:
              customers: {{target: clients, tolerance: {{amount: 1}}}}
              OrderLines: {{where: "id <= :last"}}
    """)
    checks.validate(params={"last": 2})
    assert statuses(checks.run(params={"last": 2})) == {
        "move.customers": "SUCCESS",
        "move.order_lines": "SUCCESS",
    }
    shop(source, ["tmp_copy", "refunds"])
    assert statuses(checks.run(params={"last": 2}))["move.refunds"] == "FAILED"
    source.run("drop table customers")
    assert "has no such table" in checks.run(params={"last": 2})["move"].summary


def test_init_writes_one_check_with_keys_for_the_tables_that_have_none(database, cli):
    source = shop(database("sqlite"))
    source.run(
        "create table notes (note_id int, body text)", "insert into notes values (1, 'a'), (2, 'a')"
    )
    for name in ("order_lines", "customers"):
        write(f"export/{name}.csv", "id,amount\n1,10\n2,20\n")
    write("export/notes.csv", "note_id,body\n1,a\n2,a\n")
    assert cli(f"init {source.url} export").status == 0
    text = Path("tieout.yaml").read_text()
    assert "kind: schema" in text and "notes: {key: [note_id]}" in text and "customers" not in text
    assert "3 of 3 checks passed" in cli("run").out


def test_schemas_with_no_rows_at_all_prove_nothing():
    write("a/t.csv", "id\n")
    assert (
        "allow_empty"
        in project("datasets: {a: a}\nchecks: {it: {kind: schema, source: a, target: a, key: id}}")
        .run()["it"]
        .summary
    )
