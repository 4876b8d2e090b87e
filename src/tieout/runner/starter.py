"""Writes a first project file from two tables, schemas or folders."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from sqlglot import TokenType, exp, tokenize

from tieout.checks.readings import Readings
from tieout.checks.rows.keys import find_key, looks_like_identifier
from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Pair, Plan, lay_out
from tieout.connections import address
from tieout.datasets.base import Context, Dataset
from tieout.datasets.listing import Listing
from tieout.datasets.sources import Source, open_source, resolved
from tieout.errors import TieoutError
from tieout.reports.files import write_whole
from tieout.runner.diff import listings_of
from tieout.runner.guarded import guarded
from tieout.runner.schemas import pair_tables
from tieout.runner.workspace import Workspace
from tieout.spec.checks import RowsSpec
from tieout.spec.connections import DeltaSpec, TableSpec
from tieout.spec.files import FileSpec
from tieout.spec.schemas import SchemaSpec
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
    sources = [resolved(FileSpec(file=each)) for each in (source, target)]
    document, notes = CommentedMap(), list[str]()
    listings = listings_of(workspace, sources, SchemaSpec())
    sides = {
        side: _declared(document, side, each, path.parent, notes, is_schema=listings is not None)
        for side, each in zip(SIDE_NAMES, sources, strict=True)
    }
    if listings is None:
        settings, sums, more = _looked_at(workspace, sources, workspace.context())
        notes += more
        checks = {
            "rows": {"kind": "rows", **sides, **settings},
            "totals": {"kind": "totals", **sides, "metrics": {"rows": "count(*)"} | sums},
        }
    else:
        overrides = _keys_of_tables(workspace, listings, notes)
        checks = {
            "tables": {"kind": "schema", **sides} | ({"tables": overrides} if overrides else {})
        }
    document["checks"] = checks
    document.yaml_set_start_comment(
        "\n".join(" ".join(line.split()) for line in [_HEADING, *notes])
    )
    document.yaml_set_comment_before_after_key("checks", before="\n")
    yaml = YAML()
    yaml.width = 1000
    write_whole(path, lambda to: yaml.dump(document, to))
    return list(checks), notes


def _declared(
    document: CommentedMap,
    side: str,
    source: Source,
    folder: Path,
    notes: list[str],
    *,
    is_schema: bool,
) -> str:
    """Adds a side to the document, and gives what a check calls it."""
    if isinstance(source, TableSpec):
        url, variable = source.connection.url, f"{side.upper()}_PASSWORD"
        if address.is_in_a_file(url):
            start, _, file = url.partition(":///")
            url = f"{start}:///{_from_project(file, folder)}"
        elif address.secrets_in(url):
            url = address.with_secrets_as(url, f"${{{variable}}}")
            notes.append(f"The password of the {side} is not in the file. Set {variable}.")
        document.setdefault("connections", {})[side] = url
        if is_schema:
            return side + f".{source.table.removesuffix('.*')}" if source.table else side
        part = {"sql": source.sql.text} if source.sql else {"table": source.table}
        settings: dict[str, Any] = {"connection": side, **part}
    elif isinstance(source, DeltaSpec):
        at = {"version": source.version, "timestamp": source.timestamp and str(source.timestamp)}
        settings = {"delta": _from_project(source.delta, folder)}
        settings |= {name: value for name, value in at.items() if value is not None}
    else:
        settings = {"file": _from_project(source.file, folder)}
    document.setdefault("datasets", {})[side] = _inline(settings)
    return side


def _keys_of_tables(
    workspace: Workspace, listings: Sequence[Listing], notes: list[str]
) -> dict[str, Any]:
    """For the tables that have no primary key."""
    source, target = listings
    overrides = {}
    for pair in pair_tables(source, target, SchemaSpec()):
        if pair.source is None or pair.target is None:
            has = source if pair.source else target
            notes.append(f"Only {has.label} has {pair.name}. That fails until it is under exclude.")
            continue
        workspace.progress(f"Looking at {pair.name}")
        try:
            with workspace.passing() as context:
                sources = [resolved(pair.source), resolved(pair.target)]
                settings, _, more = _looked_at(workspace, sources, context, with_sums=False)
        except TieoutError as error:
            notes.append(f"{pair.name} will not run as it is: {error.message}")
            continue
        notes += more
        if settings:
            overrides[pair.name] = _inline(settings)
    return overrides


def _from_project(location: str, folder: Path) -> str:
    if address.is_url(location):
        return address.with_secrets_as(location, "${STORE_SECRET}")
    if Path(location).is_absolute():
        return location
    return Path(os.path.relpath(location, folder)).as_posix()


def _looked_at(
    workspace: Workspace, sources: Sequence[Source], context: Context, *, with_sums: bool = True
) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    """The settings of the rows check, the metrics that can be summed, and notes."""
    engine, spec = workspace.engine, RowsSpec()

    def opened() -> list[Dataset]:
        return [open_source(each, engine, context) for each in sources]

    def look(datasets: Sequence[Dataset]) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
        layout = lay_out(spec, datasets)
        notes = [
            f"Only {datasets[each.side].label} has '{each.name}'. The rows check fails until it "
            "is under ignore or map."
            for each in layout.unpaired
        ]
        if layout.key and not with_sums:
            return {}, {}, notes
        datasets = [each.fetched() for each in datasets]
        readings = Readings(engine, datasets, layout.paired)
        plan = Plan(layout, tuple(readings.rules()[0]), (), tuple(map(readings.rows, SIDES)))
        key = layout.key or find_key(engine, plan, readings.samples)
        settings = {"key": _inline([plan.pairs[n].name for n in key])} if key else {"no_key": True}
        amounts = [
            pair
            for pair in plan.pairs
            if with_sums
            and pair.rule.kind is Kind.NUMBER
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
