"""Ways to make inputs and to read results, for all tests."""

import csv
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import duckdb
import pytest

import tieout

OUTCOMES = ("matched", "mismatched", "source_only", "target_only")


def seeds(count):
    """The first runs on Spark too, where each takes many seconds."""
    cases = [(n, "duckdb") for n in range(count)]
    cases.append(pytest.param(0, "spark", marks=pytest.mark.xdist_group("spark")))
    return pytest.mark.parametrize(("seed", "on_each_engine"), cases, indirect=["on_each_engine"])


def write(name, content, encoding="utf-8"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return name


def write_csv(name, rows, **dialect):
    with open(name, "w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return name


def write_query(name, query):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as database:
        database.execute(f"copy ({query}) to '{name}'")
    return name


def outcomes(result):
    return [result.counts[name] for name in OUTCOMES]


def diff_texts(source, target, **settings):
    return tieout.diff(write("a.csv", source), write("b.csv", target), **settings)


def diff_cells(pairs, **settings):
    """Compares two text files whose column v holds the two cells of each pair."""
    sides = [
        write_csv(f"{side}.csv", [("id", "v"), *((n, pair[side]) for n, pair in enumerate(pairs))])
        for side in (0, 1)
    ]
    return tieout.diff(*sides, key="id", **settings)


def differing(result):
    """The ids of the mismatched rows."""
    assert outcomes(result)[2:] == [0, 0]
    return sorted(int(each) for each in result.mismatched["id"].to_pylist())


def said(result):
    return "\n".join(result.notices)


def project(text, **files):
    """Writes tieout.yaml, and a CSV file for each other argument, and loads the project."""
    for name, content in files.items():
        write(f"{name}.csv", content)
    return tieout.Project.load(write("tieout.yaml", dedent(text)))


def one_check(settings, **files):
    """Runs one check of datasets that are named after their files."""
    datasets = ", ".join(f"{name}: {name}.csv" for name in files)
    return project(f"datasets: {{{datasets}}}\nchecks:\n  it: {settings}\n", **files).run()["it"]


_KILLER = """
import os, shlex, signal, sys
import tieout.cli.main, tieout.runner.run, tieout.hub.runs, psycopg, pyarrow
steps = 0

def step():
    global steps
    if (steps := steps + 1) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)
{hook}
for line in sys.stdin:
    fatal = int(line)
    if not (child := os.fork()):
        sys.stdout = open(os.devnull, "w")
        os._exit(tieout.cli.main.run(shlex.split({command!r})))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def killed_at_each_step(command, hook):
    """Runs a command again and again, killed one call of `step` later each time, until it ends."""
    script = _KILLER.format(command=command, hook=hook)
    # Forking spares each attempt the time that loading takes.
    environment = os.environ | {"TMPDIR": str(Path.cwd())}
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
    ) as killer:
        for number in itertools.count(1):
            print(number, file=killer.stdin, flush=True)
            if int(killer.stdout.readline()) != -signal.SIGKILL:
                return
            yield number
