import csv
import json
from pathlib import Path

import databases
import pytest
from support import write

import tieout


class Site:
    """A warehouse, and a project that loads it."""

    def __init__(self, db):
        self.db = db

    def plan(self, dataset=None, hub=None, **load):
        load = {
            "kind": "transaction_fact",
            "from": "it",
            "connection": "w",
            "table": "facts",
            "rejects": "rejects.csv",
        } | load
        document = {
            "connections": {"w": self.db.url},
            "datasets": {"it": dataset or {"file": "in/*.csv", "pick": "latest"}},
            "loads": {"it": load},
        }
        write("tieout.yaml", json.dumps(document | ({"hub": hub} if hub else {})))
        return self

    def load(self, files=None, **settings):
        for name, text in (files or {}).items():
            write(f"in/{name}", text)
        return tieout.Project.load().run_loads(**settings)["it"]

    def rows(self, query):
        return [
            tuple(None if each is None else str(each) for each in row) for row in self.db.run(query)
        ]

    def has(self, table):
        try:
            self.db.run(f"select * from {table}")
        except Exception:
            return False
        return True

    @property
    def rejects(self):
        with Path("rejects.csv").open(encoding="utf-8", newline="") as stream:
            return list(csv.DictReader(stream))


@pytest.fixture(params=databases.WAREHOUSES)
def site(request, database):
    return Site(database(request.param))


@pytest.fixture
def small_site(database):
    return Site(database("sqlite"))
