"""Writes the references of commands and settings, from the parser and from the models."""

from argparse import Action, ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tieout.cli.app import parser
from tieout.project.load import KINDS
from tieout.project.schema import json_schema

_NOTE = "`make docs` generates this page."


def _table(header: str, rows: list[tuple[str, ...]]) -> str:
    lines = (" | ".join(" ".join(each.replace("|", r"\|").split()) for each in row) for row in rows)
    rule = "|---" * (header.count("|") + 1)
    return f"| {header} |\n{rule}|\n" + "".join(f"| {line} |\n" for line in lines)


def _argument(action: Action) -> tuple[str, str]:
    is_action = action.dest == "action" and not action.help
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    spelt = " ".join([*action.option_strings[:1], *[str(value)] * (action.nargs != 0)])
    return f"`{spelt}`", (action.help or "what to do" * is_action).replace("%%", "%")


def _sections(command: ArgumentParser) -> Iterator[str]:
    for each in command._subparsers._group_actions[0].choices.values():
        yield f"## {' '.join(each.prog.split())}\n\n{each.description}\n"
        if each._subparsers:
            yield from _sections(each)
        elif rows := list(map(_argument, each._actions[1:])):
            yield _table("Argument | Meaning", rows)


def commands() -> str:
    top = f"# Commands\n\n{_NOTE} `tieout COMMAND --help` says the same.\n"
    return "\n".join([top, *_sections(parser())])


def _title(model: str) -> str:
    kinds = {each.__name__: f"kind: {kind}" for kind, each in KINDS.items()}
    return kinds.get(model, model.removesuffix("Spec"))


def _takes(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        return _title(schema["$ref"].rpartition("/")[2])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(filter(None, map(_takes, options))))
    if (
        values := schema.get("enum") or [schema["const"]]
        if "const" in schema or "enum" in schema
        else None
    ):
        return ", ".join(f"`{each}`" for each in values)
    words = {
        "string": "text",
        "array": "list",
        "object": "mapping",
        "boolean": "true or false",
        "null": "",
    }
    kinds = [schema["type"]] if isinstance(schema.get("type"), str) else schema.get("type", [])
    own = " or ".join(words.get(each, each) for each in kinds)
    inner = schema.get("items") or schema.get("additionalProperties")
    return f"{own} of {_takes(inner)}" if isinstance(inner, dict) and "$ref" in str(inner) else own


def settings() -> str:
    models = {name: each["properties"] for name, each in json_schema()["$defs"].items()}
    checks = [models[each.__name__] for each in KINDS.values()]
    shared = {
        name: each
        for name, each in checks[0].items()
        if sum(own.get(name) == each for own in checks) >= len(checks) - 1
    }
    sections = {"Every check": shared} | {
        _title(model): {
            name: each
            for name, each in own.items()
            if name != "kind" or own not in checks
            if own not in checks or shared.get(name) != each
        }
        for model, own in models.items()
    }
    parts = [f"# Settings\n\nThose of a [project file](projects.md). {_NOTE}\n"]
    for title in sorted(
        sections, key=lambda each: (each != "Every check", not each.startswith("kind"), each)
    ):
        rows = [
            (f"`{name}`", _takes(each), each.get("description", ""))
            for name, each in sections[title].items()
        ]
        parts += [f"## {title}\n", _table("Setting | Takes | Meaning", rows)]
    return "\n".join(parts)


PAGES = {"commands.md": commands, "settings.md": settings}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
