"""Compares two tables, or all tables of two schemas, with no project file and no history."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tieout.background import side_by_side
from tieout.checks import names
from tieout.checks.rows.check import check_rows
from tieout.checks.rows.plan import SIDE_NAMES, lay_out
from tieout.connections import address
from tieout.datasets import locate
from tieout.datasets.base import Context, Dataset
from tieout.datasets.listing import Listing, listing_of
from tieout.datasets.sources import Source, open_source, resolved
from tieout.errors import TieoutError
from tieout.result import CheckResult, failure
from tieout.runner.guarded import guarded, stored
from tieout.runner.workspace import Workspace, explained
from tieout.spec.checks import CheckSpec, IfPresent, RowsSpec
from tieout.spec.connections import SqlText, TableSpec
from tieout.spec.files import FileSpec
from tieout.spec.schemas import SchemaSpec


@dataclass(frozen=True)
class Side:
    rows: object
    """A `Source`, a path, a URL, or anything with the Arrow stream interface."""
    where: SqlText | None = None


def diff(
    workspace: Workspace, sides: Sequence[Side], spec: SchemaSpec, *, many: bool | None = None
) -> list[CheckResult]:
    """One result called diff, or one for each table. `many` says which, if the caller must know."""
    for setting, mistake in (each for each in spec.mistakes() if each[0] == "target_name"):
        raise TieoutError(f"--{setting.replace('_', '-')}: {mistake}.")
    try:
        sides = [replace(side, rows=located(side.rows)) for side in sides]
        if all(isinstance(side.rows, FileSpec) and side.rows.file == "-" for side in sides):
            raise TieoutError("Only one side can be standard input. Give the other as a path.")
        workspace.progress("Opening the inputs")
        listings = listings_of(workspace, [side.rows for side in sides], spec)
        if many is False and listings and any(each.is_certain for each in listings):
            raise TieoutError("Each side holds tables. Pick one of each, or call tieout.diff_all.")
        if listings and many is not False:
            return compare_all(workspace, listings, spec, wheres=[side.where for side in sides])
        if spec.exclude or spec.target_name != SchemaSpec().target_name:
            raise TieoutError("--exclude and --target-name apply only to two schemas or folders.")
        return [compare(workspace, "diff", sides, spec)]
    finally:
        workspace.connections.close()


def located(rows: object) -> object:
    if isinstance(rows, (str, os.PathLike)):
        rows = FileSpec.of(file=rows)
    return resolved(rows) if isinstance(rows, FileSpec) else rows


def listings_of(
    workspace: Workspace, sources: Sequence[object], spec: SchemaSpec
) -> list[Listing] | None:
    """None if each is one table."""
    context = workspace.context()
    jobs = [partial(listing_of, each, context) for each in sources]
    is_slow = all(isinstance(each, TableSpec) for each in sources)
    source, target = side_by_side(jobs) if is_slow else [job() for job in jobs]
    if source and target:
        from tieout.runner.schemas import pair_tables

        pairs = pair_tables(source, target, replace(spec, exclude=()))
        if source.is_certain or target.is_certain or any(p.source and p.target for p in pairs):
            return [source, target]
    elif (several := source or target) and several.is_certain:
        if isinstance(other := sources[0 if target else 1], FileSpec):
            path = Path(locate.split_part(other.file)[0]).expanduser()
            if path.is_file():
                locate.refuse_database(path, str(path))
        name, table = next(iter(several.tables.items()), ("TABLE", None))
        example = (
            address.label(table.file)
            if isinstance(table, FileSpec)
            else f"{several.label.partition('#')[0]}#{name}"
        )
        raise TieoutError(
            f"{several.label} holds tables, and the other side is one table. Pick one, as in "
            f"{example}."
        )
    return None


def compare_all(
    workspace: Workspace,
    listings: Sequence[Listing],
    spec: SchemaSpec,
    *,
    wheres: Sequence[SqlText | None] = (None, None),
    prefix: str = "",
    parameters: Mapping[str, str] | None = None,
    around: Callable[[str, RowsSpec, Callable[[], CheckResult]], CheckResult] | None = None,
    finds_keys: bool = True,
) -> list[CheckResult]:
    """One table's error does not stop the others. `around` runs each, and catches its error."""
    from tieout.runner.schemas import TablePair, pair_tables

    def compared(name: str, pair: TablePair, context: Context) -> CheckResult:
        if pair.source is None or pair.target is None:
            return pair.as_lone(name, source, target)
        sides = [
            Side(resolved(rows), pair.where or where)
            for rows, where in zip((pair.source, pair.target), wheres, strict=True)
        ]
        return compare(workspace, name, sides, pair.spec, parameters, context, finds_key=finds_keys)

    def caught(name: str, _: RowsSpec, work: Callable[[], CheckResult]) -> CheckResult:
        try:
            return work()
        except Exception as error:
            workspace.on_fault(error)
            return failure(name, "rows", explained(error))

    source, target = listings
    pairs, results = pair_tables(source, target, spec), []
    both = [
        each for pair in pairs for each in (pair.source, pair.target) if pair.source and pair.target
    ]
    _require_masked(workspace, spec, both, parameters)
    for number, pair in enumerate(pairs, 1):
        workspace.progress(f"Table {number:,} of {len(pairs):,}: {pair.name}")
        name = prefix + pair.name
        with workspace.passing() as context:
            results.append(
                (around or caught)(name, pair.spec, partial(compared, name, pair, context))
            )
    return results


def _require_masked(
    workspace: Workspace,
    spec: SchemaSpec,
    sources: Sequence[Source | None],
    parameters: Mapping[str, str] | None,
) -> None:
    """A misspelt mask would show what it was meant to hide, so some table must have each."""
    unseen = [each for each in names.split(spec.mask, ()) if not isinstance(each, IfPresent)]
    every: dict[str, None] = {}
    unreadable = None
    for source in filter(None, sources if unseen else ()):
        try:
            with workspace.passing() as context:
                found = open_source(resolved(source), workspace.engine, context, parameters)
        except TieoutError as error:
            unreadable = TieoutError(error.message)  # Without the data that it quotes.
            continue
        every |= dict.fromkeys(found.relation.names)
        if not (
            unseen := [each for each in unseen if not names.matching(each, found.relation.names)]
        ):
            return
    if unseen:
        raise unreadable or names.missing(unseen[0], "the data", list(every), "--mask")


def compare(
    workspace: Workspace,
    name: str,
    sides: Sequence[Side],
    spec: RowsSpec,
    parameters: Mapping[str, str] | None = None,
    context: Context | None = None,
    *,
    finds_key: bool = True,
) -> CheckResult:
    """Unless it `finds_key`, a table with no stated or primary key is compared by whole rows."""

    def check(datasets: Sequence[Dataset]) -> CheckResult:
        is_whole = not finds_key and not lay_out(spec, datasets).key
        own = replace(spec, no_key=True) if is_whole else spec
        return check_rows(name, own, datasets, workspace.engine, progress)

    context = replace(context or workspace.context(), named=spec.named_columns())
    jobs = [
        partial(open_side, workspace, side, role, spec, parameters or {}, context)
        for side, role in zip(sides, SIDE_NAMES, strict=True)
    ]
    # Unpacking, parsing and waiting leave Python's lock free. A frame belongs to its own thread.
    can_overlap = all(isinstance(side.rows, Source) for side in sides)
    progress = workspace.progress if name == "diff" else lambda _: None
    return guarded(
        workspace,
        spec,
        lambda: side_by_side(jobs) if can_overlap else [job() for job in jobs],
        check,
    )


def open_side(
    workspace: Workspace,
    side: Side,
    role: str,
    spec: CheckSpec,
    parameters: Mapping[str, str],
    context: Context,
) -> Dataset:
    engine, rows = workspace.engine, side.rows
    if isinstance(rows, TableSpec):
        return open_source(
            replace(rows, where=rows.where or side.where), engine, context, parameters
        )
    where = for_store = None
    if side.where is not None:
        from tieout.runner import shaping

        where = shaping.parsed_filter(side.where, parameters)
        for_store = shaping.as_stored(where, spec.as_)
    if isinstance(rows, Source):
        dataset = open_source(rows, engine, context, where=for_store)
    elif engine.cluster and hasattr(type(rows), "sparkSession"):
        from tieout.datasets import distributed

        dataset = distributed.open_frame(rows, role, engine.cluster)
    else:
        from tieout.datasets.arrow import open_frame

        dataset = open_frame(rows, role, engine)
    if where is None:
        return dataset
    from tieout.checks.expressions import Scope

    dataset = stored(engine, dataset.fetched()) if dataset.parts else dataset.fetched()
    dataset = shaping.filtered(engine, Scope(engine, dataset, spec, parameters, guess=False), where)
    return replace(dataset, reading=f"{dataset.reading}, where {side.where}")
