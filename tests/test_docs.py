"""Runs the examples of each page, in order, in a folder of their own.

A block after a line like `a.csv`: is a file, or a sheet. In a console block, `...` stands for any lines.
"""

import ast
import csv
import re
import runpy
from pathlib import Path

import pytest
import xlsxwriter
from ruamel.yaml import YAML
from support import write

from tieout.cli.app import parser
from tieout.project.schema import json_schema

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
BLOCK = re.compile(r"(?:^`([^`\n]+)`:\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
GENERATED = runpy.run_path(ROOT / "docs/generate.py")["PAGES"]
WITH_EXAMPLES = [name for name, text in PAGES.items() if re.search("```(console|python)", text)]


def squeezed(text):
    return "".join(" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip())


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples(page, cli, request, monkeypatch):
    if page == "migration.md":
        server = request.getfixturevalue("database")("postgresql")
        monkeypatch.setenv("SHOP_URL", server.url)
    if page == "README.md":
        runpy.run_path(ROOT / "examples/make_orders.py")["main"](Path("demo"))
    names = {}
    for file, language, body in BLOCK.findall(PAGES[page]):
        if file.endswith(".xlsx"):
            with xlsxwriter.Workbook(file, {"strings_to_numbers": True}) as book:
                sheet = book.add_worksheet()
                for number, row in enumerate(csv.reader(body.splitlines())):
                    sheet.write_row(number, 0, row)
        elif file:
            write(file, body)
            # Recipes for other programs can at least be parsed.
            {"python": ast.parse, "yaml": YAML().compose}.get(language, str)(body)
        elif language == "sql":
            server.run(body)
        elif language == "python":
            exec(body, names)
        elif language == "console":
            for example in body.split("$ tieout ")[1:]:
                command, _, shown = example.partition("\n")
                ran = cli(command)
                pattern = "(?:.*\n)*".join(map(re.escape, squeezed(shown).split("...\n")))
                assert re.fullmatch(pattern, squeezed(ran.out + ran.err)), ran.out + ran.err


def test_every_flag_and_setting_is_in_the_docs():
    everything = "".join(text for name, text in PAGES.items() if name not in GENERATED)
    commands = parser()._subparsers._group_actions[0].choices.values()
    flags = {
        flag for command in commands for flag in re.findall(r"--[a-z-]+", command.format_help())
    }
    settings = {name for model in json_schema()["$defs"].values() for name in model["properties"]}
    assert [
        flag for flag in flags - {"--help"} if not re.search(f"`[^`\n]*{flag}\\b", everything)
    ] == []
    assert [name for name in settings if not re.search(rf"`(--)?{name}\b", everything)] == []


def test_links_lead_somewhere():
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text):
            content = ((ROOT if name == "README.md" else ROOT / "docs") / target).read_text(
                "utf-8", "replace"
            )
            headings = {
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-")
                for each in re.findall("^#+ (.*)", content, re.MULTILINE)
            }
            assert not anchor or anchor in headings, (name, target, anchor)


@pytest.mark.parametrize("name", GENERATED)
def test_the_references_are_current(name):
    assert PAGES[name] == GENERATED[name](), "Run `make docs`."


def test_each_guarantee_names_a_test():
    rows = [
        line
        for line in PAGES["guarantees.md"].splitlines()
        if line.startswith("| ") and "| Test |" not in line
    ]
    for row in rows:
        file, name = re.search(r"`(\S+\.py)` `(test_\w+)`", row).groups()
        assert f"def {name}(" in (ROOT / "tests" / file).read_text(encoding="utf-8"), row
    assert rows


def test_a_week_of_the_nightly_job(cli):
    write("tieout.yaml", BLOCK.search(PAGES["nightly.md"])[3])

    def night(day, rows):
        write(f"inbox/SALES_2026-05-0{day}.csv", "day,amount\n" + f"2026-05-0{day},1.50\n" * rows)
        write(f"inbox/SALES_2026-05-0{day}.ctl", "rows=2\n")
        return [cli(f"{each} --as-of 2026-05-0{day}").status for each in ("load", "run")]

    week = [night(day, 1 if day == 3 else 2) for day in range(1, 8)]
    assert week == [[0, int(day == 3)] for day in range(1, 8)]
    assert "arrived" in cli("tickets").out
    assert night(3, 2) == [0, 0] and "arrived" not in cli("tickets").out
