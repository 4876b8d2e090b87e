"""The acceptance cases in cases/. Each writes files, runs a command, and states the answer."""

import re
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
import xlsxwriter
from support import OUTCOMES, write, write_query

CASES = {
    f"{path.stem}.{name}": case.get("steps", [case])
    for path in sorted((Path(__file__).parent / "cases").glob("*.toml"))
    for name, case in tomllib.loads(path.read_text(encoding="utf-8")).items()
}


def prepare(step):
    for name, text in step.get("files", {}).items():
        write(name, text, step.get("encoding", {}).get(name, "utf-8"))
    for name, query in step.get("parquet", {}).items():
        write_query(name, query)
    for name, script in step.get("sqlite", {}).items():
        with closing(sqlite3.connect(name)) as db:
            db.executescript(script)
    for name, rows in step.get("xlsx", {}).items():
        with xlsxwriter.Workbook(name, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)


def part_of(found, wanted):
    if not isinstance(wanted, dict):
        return found
    return {name: part_of(found.get(name), value) for name, value in wanted.items()}


@pytest.mark.parametrize("steps", CASES.values(), ids=CASES)
def test_case(steps, cli, on_each_engine, request):
    for step in steps:
        prepare(step)
        ran = cli(step["run"] + " --json")
        if request.node.callspec.id.startswith("spark-match."):
            assert ran.status == 2 and "cannot run on Spark" in ran.out
            continue
        if "refuses" in step:
            assert ran.status == 2
            assert all(
                re.search(rf"\b{re.escape(word)}\b", ran.out + ran.err) for word in step["refuses"]
            )
            continue
        wanted = dict(step.get("expect", {}))
        if "rows" in step:
            wanted["counts"] = dict(zip(OUTCOMES, step["rows"], strict=True)) | wanted.get(
                "counts", {}
            )
        assert ran.status == step.get("exit", int(any(step.get("rows", [0])[1:]))), ran.err
        assert part_of(ran.check, wanted) == wanted
        for name, query, rows in step.get("query", []):
            with closing(sqlite3.connect(name)) as db:
                assert [list(row) for row in db.execute(query)] == rows
        for name, texts in step.get("holds", {}).items():
            assert all(text in Path(name).read_text() for text in texts)
