"""The hub is as before a run or as after it, whatever happens in between."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa
from support import killed_at_each_step

import tieout
from tieout.hub import formats

BEFORE, AFTER = ("1,10 2,20 3,30", "1,11 2,21 3,30"), ("1,10 2,20 3,30 4,40", "1,10 2,22 3,30")
STATE = (
    "select (select count(*) from dim_discrepancy), (select count(*) from fact_discrepancy), "
    "(select sum(open_count) from dim_ticket), (select count(*) from ticket_event), (select "
    "count(*) from fact_daily_summary), (select last_discrepancy_id from hub_format)"
)
HOOK = """
import sqlalchemy as sa
for event in ("after_cursor_execute", "commit"):
    sa.event.listen(sa.Engine, event, lambda *_: step())
"""


def test_a_kill_at_any_step(office):
    office.run(1, *BEFORE)
    before, statuses = office.db.run(STATE), []
    office.files(*AFTER)
    for _ in killed_at_each_step("run --as-of 2026-05-02", HOOK):
        if office.db.run(STATE) != before:
            break
        statuses = [each["status"] for each in office.runs()]
    assert statuses.count("INTERRUPTED") > 20 and set(statuses[:-1]) <= {"INTERRUPTED", "RUNNING"}
    assert office.runs()[0]["status"] == "FAILED" and office.problems() == []
    assert [(row["record"], row["change"]) for row in office.discrepancies(state="all")] == [
        ("id 1", "resolved"),
        ("id 2", "changed"),
        ("id 4", "opened"),
    ]


def test_a_full_disk_at_any_step(office):
    """Each statement fails in turn, as the driver would report it."""
    office.run(1, *BEFORE)
    before, steps = office.db.run(STATE), []

    def fail(link, *_):
        steps.append(None)
        if len(steps) == failing:
            raise link.dialect.loaded_dbapi.OperationalError("database or disk is full")

    sa.event.listen(sa.Engine, "after_cursor_execute", fail)
    try:
        for failing in range(1, 200):  # noqa: B007
            steps.clear()
            try:
                result = office.run(2, *AFTER)
                if result.status != "ERROR":
                    break
                message = result.summary
            except tieout.TieoutError as error:
                message = str(error)
            assert "disk is full" in message and office.db.run(STATE) == before
    finally:
        sa.event.remove(sa.Engine, "after_cursor_execute", fail)
    assert failing > 30 and result.hub["resolved"] == 1 and office.problems() == []
    assert "INTERRUPTED" in {each["status"] for each in office.runs()}


@pytest.mark.parametrize("office", ["sqlite"], indirect=True)
def test_sqlite_itself_runs_out_of_pages(office, monkeypatch):
    from tieout.hub.stores import SqliteStore

    office.run(1, *BEFORE)
    before, connect = office.db.run(STATE), SqliteStore._connect
    [(pages,)] = office.db.run("select * from pragma_page_count")

    def cramped(store):
        (link := connect(store)).execute(f"pragma max_page_count = {pages + 5}")
        return link

    with monkeypatch.context() as patched:
        patched.setattr(SqliteStore, "_connect", cramped)
        assert "disk is full" in office.run(2, " ".join(f"{n},1" for n in range(2000))).summary
    assert (office.db.run(STATE), office.runs()[0]["status"], office.problems()) == (
        before,
        "INTERRUPTED",
        [],
    )


def test_the_same_check_at_once_opens_nothing_twice_and_readers_see_all_or_nothing(office):
    office.files(" ".join(f"{n},1" for n in range(3000)), "0,1")
    command = [sys.executable, "-m", "tieout", "run", "--json"]
    with ThreadPoolExecutor(4) as threads:
        runs = [threads.submit(subprocess.run, command, capture_output=True) for _ in range(4)]
        seen = set()
        while not all(each.done() for each in runs):
            try:
                seen.add(office.count())
            except tieout.TieoutError as error:
                assert "no hub" in str(error)
    checks = [json.loads(each.result().stdout)["checks"][0] for each in runs]
    assert sorted(each["hub"]["opened"] for each in checks) == [0, 0, 0, 2999]
    assert seen <= {0, 2999} and office.problems() == []
    assert [each["status"] for each in office.runs()] == ["FAILED"] * 4


def test_a_run_that_was_overtaken_changes_nothing(office, monkeypatch):
    from tieout.hub.runs import Recorder

    finish = Recorder.finish

    def late(*given, **options):
        monkeypatch.undo()
        monkeypatch.chdir(folder)
        office.check(datasets="a: a.csv, b: a.csv")
        assert office.run(1).ok and office.runs()[1]["status"] == "RUNNING"
        return finish(*given, **options)

    folder = Path.cwd()
    monkeypatch.setattr(Recorder, "finish", late)
    assert "finished first" in office.run(1, *BEFORE).notices[-1]
    assert office.discrepancies(state="all") == []


def test_formats(office, monkeypatch):
    office.run(1, *BEFORE)

    def half_done(operations):
        operations.add_column("run", sa.Column("note", sa.Text))
        operations.execute("select no_such_thing")

    with monkeypatch.context() as patched:
        patched.setattr(formats, "MIGRATIONS", [half_done])
        with pytest.raises(tieout.TieoutError, match="is as it was"):
            office.runs()
        patched.setattr(
            formats,
            "MIGRATIONS",
            [lambda operations: operations.add_column("run", sa.Column("note", sa.Text))],
        )
        assert office.count() == 2
    assert (
        office.db.run("select note from run") == [(None,)]
        and len(office.db.run("select * from open_discrepancies")) == 2
    )
    with pytest.raises(tieout.TieoutError, match="Upgrade Tieout"):
        office.run(2)


def test_a_warehouse_is_not_taken_for_a_hub(office):
    office.db.run("create table dim_date (id int)")
    with pytest.raises(tieout.TieoutError, match="is no hub"):
        office.run(1, *BEFORE)


def test_check_finds_damage_and_prune_keeps_what_is_open(office, cli):
    for day in range(1, 6):
        office.run(day, *(BEFORE if day < 3 else AFTER))
    unresolved = office.discrepancies()
    assert office.prune("2026-05-03") == {"discrepancies": 0, "versions": 0, "runs": 1}
    assert office.prune("2026-05-05") == {"discrepancies": 1, "versions": 3, "runs": 2}
    assert (office.discrepancies(), office.problems()) == (unresolved, [])
    assert office.did(6, *BEFORE) == {"opened": 1, "still_open": 2, "changed": 1, "unseen": 1}
    office.db.run(
        "delete from fact_discrepancy",
        "update dim_ticket set open_count = 9",
        "update dim_discrepancy set valid_to = '2020-01-01' where not is_current",
    )
    ran = cli("hub check")
    assert ran.status == 1 and all(
        each in ran.out for each in ("has no fact", "does not agree", "does not end")
    )
