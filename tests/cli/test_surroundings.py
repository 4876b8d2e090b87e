"""The command on a machine that is short of something, or set up otherwise."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from support import write, write_query


def command(line, limits=(), **environment):
    def limit():
        for kind, most in limits:
            resource.setrlimit(kind, (most, most))

    return subprocess.run(
        [sys.executable, "-B", "-m", "tieout", *line.split()],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        preexec_fn=limit,
    )


@pytest.mark.parametrize("source", ["a.csv.gz", "a.jsonl", "a.csv --encoding cp1252"])
def test_a_full_temporary_folder(source):
    write_query(source.split()[0], "select i id, md5(i::text) v from range(100000) t(i)")
    Path("tmp").mkdir()
    done = command(
        f"diff {source.split()[0]} {source}",
        [(resource.RLIMIT_FSIZE, 200_000)],
        TMPDIR=str(Path("tmp").absolute()),
    )
    assert done.returncode == 2 and "TMPDIR" in done.stderr, done.stderr
    assert not list(Path("tmp").iterdir())


def test_another_locale_and_time_zone():
    write("a.csv", "id,at,näme\n1,2026-03-29 02:30,İ\n2,2026-01-01 00:00,ß\n")
    write("b.csv", "id,at,näme\n1,2026-03-29T02:30Z,İ\n2,2026-01-01T00:00+01:00,ß\n")
    settings = [
        {},
        {
            "TZ": "Europe/Berlin",
            "LC_ALL": "tr_TR.ISO-8859-9",
            "PYTHONUTF8": "0",
            "PYTHONCOERCECLOCALE": "0",
        },
    ]
    ours, theirs = (
        json.loads(command("diff a.csv b.csv -k id --json -o r.html -o r.md", **each).stdout)[
            "checks"
        ][0]
        for each in settings
    )
    assert ours == theirs and ours["counts"]["mismatched"] == 1


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("line.csv", lambda: "a,b\n1," + "x" * 30 * 2**20),
        ("wide.csv", lambda: ",".join(f"c{n}" for n in range(200_000)) + "\n"),
        ("deep.json", lambda: '[{"a":' + "[" * 10**6 + "]" * 10**6 + "}]"),
        ("deep.xml", lambda: "<a>" * 10**6 + "</a>" * 10**6),
        ("wide.jsonl", lambda: "".join(f'{{"c{n}": 1}}\n' for n in range(200_000))),
    ],
)
def test_input_past_a_limit_is_refused(name, make):
    write(name, make())
    done = command(
        f"diff {name} {name}", [(resource.RLIMIT_CPU, 30), (resource.RLIMIT_DATA, 2 * 2**30)]
    )
    assert done.returncode == 2 and name in done.stderr and "fault" not in done.stderr, done.stderr
