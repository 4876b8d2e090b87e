import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support import killed_at_each_step, write

AFTER_EACH_WRITE = """
import tieout.runner.loading, tieout.hub.flows
from tieout.loads.warehouses import duck, mysql, postgresql, sqlite

def watched(method):
    def run(self, first, *rest):
        answer = method(self, first, *rest)
        if rest or first.startswith(("DELETE", "UPDATE", "INSERT", "CREATE TABLE", "COMMIT")):
            step()
        return answer
    return run

for each in (duck, mysql, postgresql, sqlite):
    each.Writer._execute, each.Writer._insert = map(watched, (each.Writer._execute, each.Writer._insert))
"""


def in_the_hub(query):
    with closing(sqlite3.connect(".tieout/hub.sqlite")) as hub:
        return hub.execute(query).fetchall()


@pytest.mark.parametrize("kind", ["transaction_fact", "dimension_type_2"])
def test_a_kill_at_any_step(site, kind):
    site.plan({"file": "in/*.csv"}, kind=kind, **({"key": "id"} if "dimension" in kind else {}))
    site.load({"a.csv": "id,n\n1,1\n2,2\n"})
    write("in/a.csv", "id,n\n2,5\n3,3\n")

    def state():
        return site.rows("select id, n from facts order by 1, 2"), site.rows(
            "select count(*) from tieout_log"
        )

    before = state()
    seen = [state() for _ in killed_at_each_step("load", AFTER_EACH_WRITE)]
    # The last kill came after the commit, and the run after it found nothing to load.
    assert len(seen) > 3 and seen == [before] * (len(seen) - 1) + [state()] and state() != before
    assert in_the_hub("select run_id is null from loads where is_committed order by load_id") == [
        (0,),
        (1,),
    ]
    assert in_the_hub("select count(*) from run where status = 'INTERRUPTED'") == [(len(seen),)]


@pytest.mark.parametrize("pick", ["all", "latest"])
def test_loads_at_once_double_nothing(site, pick):
    site.plan({"file": "in/*.csv", "pick": pick})
    write("in/a.csv", "id\n" + "".join(f"{n}\n" for n in range(20_000)))
    others = [
        subprocess.Popen([sys.executable, "-m", "tieout", "load"], stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    said = [each.communicate()[0] for each in others]
    assert [each.returncode for each in others] == [0, 0], said
    write("in/b.csv", "id\n-1\n")
    with ThreadPoolExecutor() as threads:
        assert all(threads.map(lambda _: site.load().ok, range(3)))
    assert site.rows("select count(*), count(distinct id) from facts") == [("20001", "20001")]
    assert site.rows("select count(*) from tieout_log where action = 'insert'") == [
        ("2" if pick == "all" else "5",)
    ]
