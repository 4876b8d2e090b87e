from contextlib import closing
from pathlib import Path

import pytest
from databases import Database
from support import write

import tieout


class Office:
    """A project of two files, a.csv and b.csv, and its hub."""

    def __init__(self, db):
        self.db, self.hub_settings = db, ""
        self.check()

    def check(self, settings="kind: rows, key: id", datasets="a: a.csv, b: b.csv"):
        sides = "" if "kind: groups" in settings else "source: a, target: b, "
        write(
            "tieout.yaml",
            f"hub: {{url: '{self.db.url}', {self.hub_settings}}}\ndatasets: "
            f"{{{datasets}}}\nchecks:\n  it: {{{sides}{settings}}}\n",
        )

    def files(self, source=None, target=None, header="id,amount"):
        """Each side is its lines, with blanks between."""
        for name, lines in (("a.csv", source), ("b.csv", target)):
            if lines is not None:
                write(name, "".join(f"{each}\n" for each in [header, *lines.split()]))

    def run(self, day, source=None, target=None, header="id,amount", **options):
        self.files(source, target, header)
        [result] = tieout.Project.load().run(as_of=f"2026-05-{day:02}", **options)
        return result

    def did(self, *given, **options):
        """The counts of a run that are not zero."""
        result = self.run(*given, **options)
        assert result.status != "ERROR", result
        return {name: count for name, count in result.hub.items() if count}

    def __getattr__(self, name):
        def call(*given, **options):
            with closing(tieout.Hub(user="ann")) as hub:
                return getattr(hub, "check" if name == "problems" else name)(*given, **options)

        return call


@pytest.fixture(params=["sqlite", "postgresql"])
def office(request, database):
    path = str(Path("hub.sqlite").absolute())
    is_file = request.param == "sqlite"
    return Office(
        Database("sqlite", f"sqlite:///{path}", path) if is_file else database("postgresql")
    )
