"""Writes a first project file from two tables, or from two folders of tables."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from sqlglot import TokenType, exp, tokenize

from tieout.checks.readings import Readings
from tieout.checks.rows.keys import find_key, looks_like_identifier
from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Pair, Plan, lay_out
from tieout.datasets import locate
from tieout.datasets.base import Dataset
from tieout.datasets.files import open_files
from tieout.datasets.heading import folded
from tieout.errors import TieoutError, listed
from tieout.reports.files import write_whole
from tieout.runner.guarded import guarded
from tieout.runner.workspace import Workspace
from tieout.spec.checks import RowsSpec
from tieout.spec.files import FileSpec
from tieout.sql import all_of, as_text, coalesce, count_rows, matches, negate, not_null, select
from tieout.values.types import Kind

_HEADING = "Run with `tieout run`. `tieout schema` prints every setting, for your editor."
_SUMMABLE = r"-?[0-9]{1,15}(?:\.[0-9]{1,22})?"


def write_starter(
    workspace: Workspace, source: str, target: str, path: Path, *, force: bool
) -> tuple[list[str], list[str]]:
    """The names of the checks, and what the user should look at."""
    if path.exists() and not force:
        raise TieoutError(
            f"{path} exists already. Choose another with -f, or replace it with --force."
        )
    datasets, checks = CommentedMap(), CommentedMap()
    notes: list[str] = []
    tables = list(_paired_tables(source, target, notes))
    for name, locations in tables:
        workspace.progress(f"Looking at {name}")
        prefix = f"{name}_" * (len(tables) > 1)
        sides = {side: prefix + side for side in SIDE_NAMES}
        for dataset, location in zip(sides.values(), locations, strict=True):
            datasets[dataset] = _inline({"file": _from_project(location, path.parent)})
        rows, metrics = CommentedMap({"kind": "rows", **sides}), {"rows": "count(*)"}
        try:
            settings, sums, more = _looked_at(workspace, locations)
            rows.update(settings)
            metrics |= sums
            notes += more
        except TieoutError as error:
            if len(tables) == 1:
                raise
            notes.append(f"{prefix}rows will not run as it is: {error.message}")
        checks[f"{prefix}rows"] = rows
        checks[f"{prefix}totals"] = {"kind": "totals", **sides, "metrics": metrics}
    document = CommentedMap({"datasets": datasets, "checks": checks})
    document.yaml_set_start_comment(
        "\n".join(" ".join(line.split()) for line in [_HEADING, *notes])
    )
    document.yaml_set_comment_before_after_key("checks", before="\n")
    yaml = YAML()
    yaml.width = 1000
    write_whole(path, lambda to: yaml.dump(document, to))
    return list(checks), notes


def _paired_tables(
    source: str, target: str, notes: list[str]
) -> Iterator[tuple[str, Sequence[str]]]:
    found = [_tables_in(Path(each)) for each in (source, target)]
    if not all(found):
        yield "the tables", (source, target)
        return
    if not found[0].keys() & found[1].keys():
        raise TieoutError(
            f"No table has the same name in {source} and {target}. Give two files instead."
        )
    for name, path in found[0].items():
        # A table that was lost keeps its checks, so that no run passes without it.
        other = found[1].get(name, Path(target) / path.name)
        yield re.sub(r"\W+", "_", _stem(path)).lower(), (str(path), str(other))
    if extra := [path.name for name, path in found[1].items() if name not in found[0]]:
        notes.append(f"Only {target} has {listed(extra)}, so nothing checks that.")


def _tables_in(folder: Path) -> dict[str, Path]:
    """Nothing, unless it is a folder of several tables and not of the parts of one."""
    entries = (
        sorted(each for each in folder.iterdir() if each.name[0] not in "._")
        if folder.is_dir()
        else []
    )
    if all(
        "=" in each.name or re.match(r"(part|data)[-_.]?\d|\d+(_\d+)?\b", each.name)
        for each in entries
    ):
        return {}
    tables: dict[str, Path] = {}
    for each in (entry for entry in entries if entry.is_dir() or locate.looks_like_data(entry)):
        if (other := tables.setdefault(folded(_stem(each)), each)) != each:
            raise TieoutError(
                f"{other} and {each} have the same name. Move one away, or give two files."
            )
    return tables


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else Path(re.sub(r"(?i)\.(gz|bz2|xz)$", "", path.name)).stem


def _from_project(location: str, folder: Path) -> str:
    return (
        location
        if Path(location).is_absolute()
        else Path(os.path.relpath(location, folder)).as_posix()
    )


def _looked_at(
    workspace: Workspace, locations: Sequence[str]
) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    """The settings of the rows check, the metrics that can be summed, and notes."""
    engine, spec = workspace.engine, RowsSpec()

    def opened() -> list[Dataset]:
        return [open_files(FileSpec(file=each), engine, workspace.context()) for each in locations]

    def look(datasets: Sequence[Dataset]) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
        layout = lay_out(spec, datasets)
        readings = Readings(engine, datasets, layout.paired)
        plan = Plan(layout, tuple(readings.rules()[0]), (), tuple(map(readings.rows, SIDES)))
        key = find_key(engine, plan, readings.samples)
        settings = {"key": _inline([plan.pairs[n].name for n in key])} if key else {"no_key": True}
        amounts = [
            pair
            for pair in plan.pairs
            if pair.rule.kind is Kind.NUMBER
            and pair.number not in key
            and not looks_like_identifier(pair)
        ]
        sums = {}
        for pair in _summable(workspace, plan, amounts):
            positions = zip(datasets, layout.paired[pair.number].positions, strict=True)
            left, right = (f"sum({_quoted(each.relation.names[at])})" for each, at in positions)
            sums["total " * (pair.name == "rows") + pair.name] = (
                left if left == right else _inline({"source": left, "target": right})
            )
        notes = [
            f"Only {datasets[each.side].label} has '{each.name}'. The rows check fails until it "
            "is under ignore or map."
            for each in layout.unpaired
        ]
        return settings, sums, notes

    return guarded(workspace, spec, opened, look)


def _summable(workspace: Workspace, plan: Plan, pairs: Sequence[Pair]) -> list[Pair]:
    """Those with some value, one currency, and no cell that a sum would stop at."""
    filled, unfit = [0] * len(pairs), [0] * len(pairs)
    for side in SIDES if pairs else ():
        figures = []
        for pair in pairs:
            fits = coalesce(matches(as_text(pair.rule.value(side, pair.cell())), _SUMMABLE), False)
            figures += [
                count_rows(not_null(pair.cell())),
                count_rows(all_of([not_null(pair.cell()), negate(fits)])),
            ]
        [found] = workspace.engine.rows(select(figures, plan.rows(side)))
        filled, unfit = (
            [a + b for a, b in zip(so_far, found[n::2], strict=True)]
            for n, so_far in enumerate((filled, unfit))
        )
    return [
        pair
        for pair, some, bad in zip(pairs, filled, unfit, strict=True)
        if some and not bad and len(pair.rule.currencies) < 2
    ]


def _quoted(name: str) -> str:
    is_plain = (
        re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
        and tokenize(name, dialect="duckdb")[0].token_type is TokenType.VAR
    )
    return exp.to_identifier(name, quoted=not is_plain).sql("duckdb")


def _inline(value: dict[str, Any] | list[str]) -> Any:
    node = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    node.fa.set_flow_style()
    return node
