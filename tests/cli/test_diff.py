import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import write, write_query

COMMAND = [sys.executable, "-m", "tieout"]


@pytest.fixture(autouse=True)
def _files():
    write("a.csv", "id,amount,city\n1,10,Oslo\n2,20,Rome\n3,30,Bern\n4,30,Riga\n")
    write("b.csv", "id,amount,city\n1,10,Oslo\n2,21,Rome\n4,31,Riga\n5,1,Graz\n")


def test_the_report_leads_with_the_verdict(cli):
    ran = cli("diff a.csv b.csv")
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert (ran.status, ran.err) == (1, "")
    assert lines[0] == "FAILED 4 of 5 rows differ."
    assert {"Matched 1 20.0%", "Key id (found)", "amount 2 20 → 21 at id 2", "5 1 Graz"} <= set(
        lines
    )


def test_an_error_is_a_document_too(cli):
    ran = cli("diff a.csv gone.csv --json")
    assert (ran.status, ran.check["status"]) == (2, "ERROR")
    assert "gone.csv" in ran.check["error"]


def test_a_fault_of_ours_shows_no_traceback_unless_asked(cli, monkeypatch):
    monkeypatch.setattr("tieout.checks.rows.check.explain", None)
    assert (ran := cli("diff a.csv b.csv")).status == 2
    assert "Traceback" not in ran.err
    assert "Traceback" in cli("diff a.csv b.csv --debug").err


def test_settings_for_one_side(cli):
    write("c.txt", "HEAD\n1;06/07/2024;1,234;NA\nEND\n")
    write("d.csv", "id,day,n,v\n1,06/07/2024,1.234,\n")
    flags = "--skip source=1 --footer source=1 --header source=no --null NA --decimal source=,"
    assert cli(f"diff c.txt d.csv {flags}").status == 0
    assert (
        cli(f"diff c.txt d.csv {flags} --date-order source=dmy --date-order target=mdy").status == 1
    )


@pytest.mark.parametrize(
    ("out", "words"), [("r.doc", ".xlsx"), ("no/r.csv", "no folder"), ("a.csv", "is an input")]
)
def test_an_output_that_cannot_be(out, words, cli):
    before = Path("a.csv").read_text()
    ran = cli(f"diff a.csv b.csv --out {out}")
    assert (ran.status, words in ran.err) == (2, True)
    assert Path("a.csv").read_text() == before
    assert sorted(os.listdir()) == ["a.csv", "b.csv"]


def test_standard_input_and_a_locale_of_ascii():
    environment = os.environ | {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "TZ": "Asia/Tokyo",
    }
    done = subprocess.run(
        [*COMMAND, "diff", "-", "b.csv"],
        input=Path("a.csv").read_bytes(),
        capture_output=True,
        env=environment,
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert b"standard input" in done.stdout


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal_unless_it_is_declined(no_color):
    ours, theirs = pty.openpty()
    subprocess.run(
        [*COMMAND, "diff", "a.csv", "a.csv"],
        stdout=theirs,
        env=os.environ | {"NO_COLOR": no_color, "TERM": "xterm"},
        check=True,
    )
    assert (b"32m" in os.read(ours, 10_000)) == (not no_color)


def test_a_closed_pipe_keeps_the_verdict():
    with subprocess.Popen(
        [*COMMAND, "diff", "a.csv", "b.csv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_shows_progress_and_leaves_nothing(number, tmp_path):
    write_query("a.parquet", "select i id, md5(i::text) v from range(400000) t(i)")
    write_query("b.csv.gz", "select i id, 'x' v from range(400000) t(i)")
    (temporary := tmp_path / "temporary").mkdir()
    arguments = [*COMMAND, "diff", "a.parquet", "b.csv.gz", "--key", "id", "--out", "r.xlsx"]
    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": str(temporary)}
    ) as process:
        assert process.stderr.readline().endswith(b" s)\n")
        assert list(temporary.iterdir())
        time.sleep(0.2)
        process.send_signal(number)
        assert process.wait() == 130
    assert not list(temporary.iterdir())
    assert not list(tmp_path.glob("*r.xlsx*"))


def test_an_error_replaces_an_earlier_report_but_no_data(cli):
    assert cli("diff a.csv a.csv --out r.xml --out r.html").status == 0
    write("data.xml", "<t/>")
    assert cli("diff a.csv gone.csv --out r.xml --out r.html --out data.xml").status == 2
    assert all("gone.csv" in Path(name).read_text() for name in ("r.xml", "r.html"))
    assert Path("data.xml").read_text() == "<t/>"
