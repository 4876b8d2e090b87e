"""Runs the examples of each page, in order, in a folder of their own.

A block after a line like `a.csv`: is a file. In a console block, `...` stands for any lines.
"""

import re
import runpy
from pathlib import Path

import pytest
from support import write

from tieout.cli.app import parser
from tieout.project.schema import json_schema

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
BLOCK = re.compile(r"(?:^`([^`\n]+)`:\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_EXAMPLES = [name for name, text in PAGES.items() if re.search("```(console|python)", text)]


def squeezed(text):
    return "".join(" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip())


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples(page, cli):
    if page == "README.md":
        runpy.run_path(ROOT / "examples/make_orders.py")["main"](Path("demo"))
    names = {}
    for file, language, body in BLOCK.findall(PAGES[page]):
        if file:
            write(file, body)
        elif language == "python":
            exec(body, names)
        elif language == "console":
            for example in body.split("$ tieout ")[1:]:
                command, _, shown = example.partition("\n")
                ran = cli(command)
                pattern = "(?:.*\n)*".join(map(re.escape, squeezed(shown).split("...\n")))
                assert re.fullmatch(pattern, squeezed(ran.out + ran.err)), ran.out + ran.err


def test_every_flag_and_setting_is_in_the_docs():
    everything = "".join(PAGES.values())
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
                encoding="utf-8"
            )
            headings = {
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-")
                for each in re.findall("^#+ (.*)", content, re.MULTILINE)
            }
            assert not anchor or anchor in headings, (name, target, anchor)
