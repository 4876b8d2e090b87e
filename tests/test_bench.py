"""The benchmark's scripts reach past the public interface, so nothing else keeps them working."""

import json
import subprocess
import sys
from pathlib import Path

from support import write

SCRIPTS = Path(__file__).parents[1] / "bench" / "scripts"


def printed(name, *arguments):
    command = [sys.executable, SCRIPTS / f"{name}.py", *arguments]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def test_causes_are_timed():
    assert printed("time_causes", write("a.csv", "id,n\n1,1\n"), write("b.csv", "id,n\n1,2\n")) > 0


def test_a_fetch_is_timed(database):
    db = database("sqlite")
    db.run("create table t (id int)", "insert into t values (1), (2)")
    assert printed("fetch", f"{db.url}#t")[0] == 2
