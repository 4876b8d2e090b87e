"""From first sight to fix."""

import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from support import project, said, write, write_query

import tieout
from tieout import TieoutError


def test_sixty_days_agree_with_a_naive_model(office):
    draw, first = random.Random(6), date(2026, 1, 1)
    sides = [dict.fromkeys(range(25), 10) for _ in "ab"]
    known, open_on = {}, {}  # By key: its state, its values, and the last day of its acceptance.
    for day in (first + timedelta(each) for each in range(60)):
        for _ in range(5):
            key, side = draw.randrange(30), draw.choice(sides)
            action = draw.choice(["set", "drop", "mend", "mend", "purge"])
            for each in sides if action in ("mend", "purge") else [side]:
                each.pop(key, None)
                each |= (
                    {key: 10}
                    if action == "mend"
                    else {key: draw.randrange(9, 13)}
                    if action == "set"
                    else {}
                )
        is_snapshot, is_broken = day.day % 4 == 0, day.day % 11 == 0
        office.check(f"kind: rows, key: id, amount: amount, snapshot: {is_snapshot}")
        office.files(
            *(
                " ".join(
                    f"{key},{value}" for key, value in draw.sample(sorted(each.items()), len(each))
                )
                for each in sides
            ),
            header="other,columns" if is_broken else "id,amount",
        )
        [result] = tieout.Project.load().run(as_of=day)

        expected = dict.fromkeys(
            ("opened", "still_open", "resolved", "reopened", "changed", "accepted", "unseen"), 0
        )
        failing = 0
        for key in () if is_broken else range(30):
            values, (state, before, until) = (
                tuple(each.get(key) for each in sides),
                known.get(key, (None, None, None)),
            )
            if values[0] != values[1]:
                move = {None: "opened", "resolved": "reopened"}.get(state, "still_open")
                expected[move] += 1
                expected["changed"] += move == "still_open" and values != before
                holds = state == "accepted" and values == before and day <= until
                expected["accepted"] += holds
                failing += not holds
                known[key] = ("accepted" if holds else "open", values, until)
            elif state in ("open", "accepted") and (values[0] is not None or is_snapshot):
                expected["resolved"] += 1
                known[key] = ("resolved", None, None)
            elif state in ("open", "accepted"):
                expected["still_open"] += 1
                expected["unseen"] += 1
        status = (
            "ERROR"
            if is_broken
            else "FAILED"
            if failing
            else "WARNING"
            if expected["accepted"]
            else "SUCCESS"
        )
        assert (result.status, result.hub) == (status, {} if is_broken else expected), day
        open_on[day] = {key for key, (state, _, _) in known.items() if state != "resolved"}
        rows = office.discrepancies()
        assert {row["record"]: row["state"] for row in rows} == {
            f"id {key}": known[key][0] for key in open_on[day]
        }
        assert sum(each["open_amount"] or 0 for each in office.tickets()) == sum(
            (known[key][1][0] or 0) - (known[key][1][1] or 0) for key in open_on[day]
        )
        if day.day % 5 == 0:
            chosen = rows if day.day == 15 else draw.sample(rows, 3)
            office.accept([row["id"] for row in chosen], reason="Known", until=day + timedelta(3))
            for key in (int(row["record"][3:]) for row in chosen):
                known[key] = ("accepted", known[key][1], day + timedelta(3))
    for day, keys in open_on.items():
        assert {row["record"] for row in office.discrepancies(on=day)} == {
            f"id {key}" for key in keys
        }
    trend = {
        str(day): count
        for day, count in office.db.run("select date, open_count from discrepancy_trend")
    }
    assert trend == {str(day): len(keys) for day, keys in open_on.items() if day.day % 11}
    assert office.problems() == []


def test_a_rerun_with_nothing_changed_adds_no_version_and_no_fact(office):
    office.run(1, "1,10 2,20", "1,11")
    sizes = "select " + ", ".join(
        f"(select count(*) from {each})"
        for each in ("dim_discrepancy", "fact_discrepancy", "stored_text", "ticket_event")
    )
    before = office.db.run(sizes)
    assert office.did(2, "2,20.0 1,10", "1,11.00") == {"still_open": 2}
    assert office.db.run(sizes) == before


def test_what_resolves_nothing(office):
    header = "id,code,amount"
    office.check("kind: rows, key: id, snapshot: true")
    office.run(1, "1,a,10 2,b,20", "1,a,11 2,b,20", header)
    for settings in ("key: code", "no_key: true, ignore: amount", "key: id, ignore: amount"):
        office.check(f"kind: rows, snapshot: true, {settings}")
        assert "resolved" not in office.did(2), settings
    office.resolve(search="code a", reason="An experiment")
    office.check("kind: rows, key: id, snapshot: true, allow_empty: true")
    assert office.did(3, "", "", header) == {"still_open": 1, "unseen": 1}
    assert office.did(3, "", "2,b,20", header) == {"opened": 1, "still_open": 1, "unseen": 1}
    office.did(4, "2,b,20", "2,b,20", header)
    assert {row["record"]: row["resolution"] for row in office.discrepancies(state="resolved")} == {
        "id 1": "gone",
        "code a": "by_person",
        "id 2": "fixed",
    }


def test_a_loosened_tolerance_is_the_reason(office):
    office.check("kind: rows, key: id, tolerance: {amount: 0.01}")
    office.run(1, "1,10 2,20", "1,10.5 2,25")
    office.check("kind: rows, key: id, tolerance: {amount: 1}")
    office.run(2)
    office.run(3, target="1,10.5 2,20")
    assert [(row["resolution"], row["reason"]) for row in office.discrepancies(state="all")] == [
        ("loosened", "tolerance of amount went from 0.01 to 1"),
        ("fixed", None),
    ]


def test_identity_survives_another_format_and_other_spellings(office):
    office.check("kind: rows, key: [id, day]")
    office.run(1, "1.50,2026-01-02,10", "1.5,2026-01-02,11", "id,day,amount")
    for name, amount in (("a", 10), ("b", 11)):
        write_query(
            f"{name}.parquet",
            f"select timestamp '2026-01-02' as \"Day\", 1.500 as id, {amount}.0 as amount",
        )
    office.check("kind: rows, key: [day, id]", "a: a.parquet, b: b.parquet")
    assert office.did(2) == {"still_open": 1}


def test_repeated_keys_and_whole_rows(office):
    assert office.did(1, "1,10 1,10 1,10 2,5", "1,10 2,5") == {"opened": 2}
    assert office.did(2, "1,10 1,10 2,5") == {"still_open": 1, "resolved": 1}
    assert office.did(3, "1,10 2,5") == {"resolved": 1}
    office.check("kind: rows, no_key: true")
    assert office.did(4, "1,10 2,5 2,5", "1,10") == {"opened": 2}
    assert office.did(5, target="2,5 1,10 2,5") == {"resolved": 2}


def test_a_recorded_check_needs_a_key_that_cannot_change(office):
    office.check("kind: rows")
    assert "needs a key" in office.run(1, "1,10", "1,10").summary
    assert office.run(1, record=False).ok


def test_a_pending_key_is_neither_opened_nor_resolved(office):
    office.check("kind: rows, key: id, snapshot: true, settle: {column: at, for: 1h}")
    old, new = "2020-01-01T00:00:00", f"{datetime.now(UTC):%FT%T}"
    office.run(1, f"1,10,{old}", f"1,11,{old}", "id,amount,at")
    assert office.did(2, f"1,12,{new} 2,5,{new}", f"1,11,{old}", "id,amount,at") == {
        "still_open": 1,
        "unseen": 1,
    }


def test_a_key_that_the_databases_settled_between_themselves_is_fixed(office, database):
    db = database("postgresql")
    db.run(
        "create table s as select n as id, 1 as v from generate_series(1, 50) n",
        "create table t as select id, v + (id = 7)::int as v from s",
    )
    office.check(
        "kind: rows, key: id, push_down: true",
        "a: {connection: db, table: s}, b: {connection: db, table: t}",
    )
    write("tieout.yaml", Path("tieout.yaml").read_text() + f"connections: {{db: '{db.url}'}}")
    assert office.did(1) == {"opened": 1}
    db.run("update t set v = 1")
    assert office.did(2) == {"resolved": 1}


def test_columns_and_tables_on_one_side(office):
    write("x/t.csv", "id,extra\n1,a\n")
    write("x/u.csv", "id\n1\n")
    write("y/t.csv", "id\n1\n")
    office.check("kind: schema", "a: x, b: y")
    assert [each.hub["opened"] for each in tieout.Project.load().run()] == [1, 1]
    assert [(row["check"], row["type"]) for row in office.discrepancies(check="it")] == [
        ("it.t", "column_source_only"),
        ("it.u", "table_source_only"),
    ]
    office.accept(1, reason="Dropped on purpose", until="2199-01-01")
    write("y/u.csv", "id\n1\n")
    assert [(each.status, each.hub["resolved"]) for each in tieout.Project.load().run()] == [
        ("WARNING", 0),
        ("SUCCESS", 1),
    ]


def test_series_keep_their_own_order_and_open_ones_are_rechecked(office, cli):
    office.check(
        "kind: rows, key: id", "a: {file: a.csv, where: id = :n}, b: {file: b.csv, where: id = :n}"
    )
    office.run(9, "1,10 2,20 3,30", "1,11 2,21 3,30", params={"n": 1})
    assert office.did(3, params={"n": 2}) == {"opened": 1}
    assert office.did(3, params={"n": 3}) == {}
    assert "for 2026-05-09 already" in office.run(8, params={"n": 1}).summary
    office.files(target="1,10 2,21")
    ran = cli("run --open --as-of 2026-05-10 --json")
    assert [(each["name"], each["hub"]["resolved"]) for each in json.loads(ran.out)["checks"]] == [
        ("it n=1", 1),
        ("it n=2", 0),
    ]
    office.resolve(check="it", reason="Written off")
    assert "nothing to do" in cli("run --open").out


def test_a_day_in_a_filter_makes_a_series_of_its_own_unless_it_is_a_snapshot(office):
    for day, amount in ((1, 11), (2, 10)):
        write(f"2026-05-0{day}.csv", f"id,amount\n1,{amount}\n")
    office.files("1,10")
    office.check("kind: rows, key: id", "a: a.csv, b: '{as_of}.csv'")
    assert [office.did(day) for day in (2, 1, 2)] == [{}, {"opened": 1}, {}]
    write("2026-05-01.csv", "id,amount\n1,10\n")
    assert office.did(7, only_open=True) == {"resolved": 1}
    write("2026-05-01.csv", "id,amount\n1,11\n")
    office.check("kind: rows, key: id, snapshot: true", "a: a.csv, b: '{as_of}.csv'")
    assert [office.did(day) for day in (1, 2)] == [{"opened": 1}, {"resolved": 1}]


def test_only_what_is_open_runs_again_whatever_its_name():
    write("a.csv", "id\n1\n")
    write("b.csv", "id\n2\n")
    checks = project("""
        datasets: {a: a.csv, b: b.csv}
        checks:
          it: {kind: rows, source: a, target: a, key: id}
          it.more: {kind: rows, source: a, target: b, key: id}
    """)
    checks.run()
    assert list(checks.run(only_open=True).checks) == ["it.more"]


def test_an_acceptance_leaves_the_counts_raw_and_adds_to_an_allowance(office):
    office.check("kind: rows, key: id, max_invalid: 1")
    assert office.run(1, "1,10 2,20 3,30", "1,11 2,21 3,30").status == "FAILED"
    with pytest.raises(TieoutError, match="would be over"):
        office.accept(1, reason="Late", until="2026-04-30")
    with pytest.raises(TieoutError, match="number 9"):
        office.accept([1, 9], reason="Known", until="2026-06-01")
    office.accept(1, reason="Known", until="2026-06-01")
    result = office.run(2)
    assert (result.status, result.counts["mismatched"], result.hub["accepted"]) == ("WARNING", 2, 1)
    office.withdraw(1, reason="Not known after all")
    assert office.run(3).status == "FAILED"
    assert [(each["change"], each["changed_by"] == "ann") for each in office.history(1)] == [
        ("opened", False),
        ("accepted", True),
        ("withdrawn", True),
    ]


def test_totals_and_groups(office):
    header = "day,id,amount"
    office.check(
        "kind: totals, group_by: day, rollup: true, date: day, key: id, metrics: "
        "{n: count(*), amount: {source: sum(amount), detail: true}}"
    )
    assert office.did(1, "2026-04-01,1,10.10 2026-04-02,2,5", "2026-04-01,1,10.30", header) == {
        "opened": 5
    }
    assert [
        (row["record"], row["part"], row["type"], row["difference"])
        for row in office.discrepancies(search="2026")
    ] == [
        ("day 2026-04-01", "amount", "mismatched", Decimal("-0.2")),
        ("day 2026-04-02", "amount", "source_only", 5),
        ("day 2026-04-02", "n", "source_only", 1),
    ]
    assert {each["title"]: each["open_amount"] for each in office.tickets()} == {
        "The metric amount differs": Decimal("4.8"),
        "The metric n differs": 1,
    }
    office.run(2)
    assert office.db.run(
        "select (select count(*) from recon_summary), (select count(*) from recon_detail), "
        "(select count(distinct totals_run_id) from run)"
    ) == [(6, 2, 1)]
    assert office.did(3, target="2026-04-01,1,10.1 2026-04-02,2,5", header=header) == {
        "resolved": 5
    }
    office.check(
        "kind: groups, inputs: {a: id, b: id}, rules: "
        "{paid: {type: accumulate, left: a, right: b, value: amount}, one: {type: one_to_one, left: a, right: b}}"
    )
    assert office.did(4, "1,10 2,20", "1,5 1,5 2,19") == {"opened": 2}
    assert [(row["record"], row["part"], row["difference"]) for row in office.discrepancies()] == [
        ("id 1", "one", None),
        ("id 2", "paid", 1),
    ]
    assert office.did(5, target="1,10 2,19") == {"still_open": 1, "resolved": 1}


def test_the_star_schema_answers_as_it_stands(office):
    office.check(
        "kind: rows, key: id, amount: amount, date: day",
        "a: {file: a.csv, system: ERP}, b: {file: b.csv, system: Bank, owner: bo}",
    )
    office.run(
        1,
        "1,2024-02-29,12345678901234567.89 2,9999-12-31,0.1",
        "1,2024-02-29,0.01 2,9999-12-31,0.3",
        "id,day,amount",
    )
    [row] = office.db.run(
        "select booked.next_day, ran.month, s.system, t.file_size, length(t.checksum), "
        "k.assignee, f.difference from fact_discrepancy f "
        "join dim_date booked on booked.date_key = f.transaction_date_key join dim_date ran on "
        "ran.date_key = f.run_date_key "
        "join dim_source s on s.source_key = f.source_key join dim_source t on t.source_key = "
        "f.target_key "
        "join dim_ticket k on k.ticket_key = f.ticket_key join dim_discrepancy d on "
        "d.discrepancy_key = f.discrepancy_key"
    )
    assert list(map(str, row)) == [
        "2024-03-01",
        "5",
        "ERP",
        str(Path("b.csv").stat().st_size),
        "64",
        "bo",
        "12345678901234567.88",
    ]
    assert office.db.run("select count(*) from dim_date") == [(366 + 365 + 365,)]
    assert (
        str(office.db.run("select open_amount from discrepancies_by_cause")[0][0])
        == "12345678901234567.68"
    )
    office.run(4, target="1,2024-02-29,0.01 2,9999-12-31,0.1", header="id,day,amount")
    assert office.db.run(
        "select source_system, target_system, open_count from discrepancies_by_system"
    ) == [("ERP", "Bank", 1)]
    assert office.db.run("select days_to_resolve, resolution from time_to_resolve") == [
        (3, "fixed")
    ]
    assert office.db.run("select record, age_in_days from open_discrepancies") == [
        ("id 1", (datetime.now(UTC).date() - date(2026, 5, 1)).days)
    ]
    assert office.db.run("select open_count from discrepancy_ageing") == [(1,)]
    assert (
        "FULL JOIN"
        in office.db.run("select body from run join stored_text on text_id = sql_text_id")[0][0]
    )


@pytest.mark.parametrize(
    "settings",
    [
        "kind: rows, key: id, amount: amount",
        "kind: rows, no_key: true",
        "kind: totals, group_by: id, metrics: {m: sum(amount)}",
    ],
)
def test_masked_values_are_stored_only_as_keyed_digests(settings, office, cli):
    from tieout.hub.tables import metadata

    office.check(f"{settings}, mask: [id, amount]")
    office.files("anna,918273.45 bert,5", "anna,918273.46 bert,5")
    shown = cli("run --as-of 2026-05-01 --show-sql").err
    stored = str([office.db.run(f"select * from {name}") for name in metadata.tables])
    key = Path(".tieout/mask.key").read_text()
    assert "masked:" in stored and not any(
        each in stored + shown for each in ("anna", "918273", key)
    )
    assert "opened" not in office.did(2)
    assert office.did(3, target="anna,918273.45 bert,5")["resolved"] == 1
    Path(".tieout/mask.key").unlink()
    assert "another key" in office.run(4).summary
    office.hub_settings = f"mask_key: {key}"
    office.check(f"{settings}, mask: [id, amount]")
    assert office.run(4).ok


def test_odd_text_is_kept_as_text(office):
    for name, text in (("a", "'); drop table run; --\0%s"), ("b", '"\\.\n')):
        write_query(
            f"{name}.parquet",
            f"select 'k' || chr(0) as id, decode(from_hex('{text.encode().hex()}')) as \"it's\"",
        )
    office.check(datasets="a: a.parquet, b: b.parquet")
    result = office.run(1)
    [row] = office.discrepancies(search="%S")
    assert (row["source_values"]["it's"], row["target_values"]["it's"]) == (
        "'); drop table run; --\0%s",
        '"\\.\n',
    ), said(result)
