"""Opens the files at a location as one dataset, whatever their format."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from tieout.connections import address
from tieout.connections.base import BIGINT
from tieout.datasets import locate, parquet, stores
from tieout.datasets.base import Context, Dataset, File, Part, Stamp, Verbatim
from tieout.datasets.empty_lines import EmptyLines
from tieout.engines.base import Engine, IrregularText, QueryScan, Relation, TextScan, cell
from tieout.errors import NO_ROOM, TieoutError, counted, is_disk_full, listed, suggestion
from tieout.spec.files import FileSpec
from tieout.sql import Sql, call, case, cast, coalesce, not_null, one_of, select, union_all
from tieout.values.types import UNTYPED, ColumnType, Kind

if TYPE_CHECKING:
    from tieout.datasets.records import Records

VERBATIM_FROM_BYTES = 32 * 2**20
"""Below this, loading the libraries that cut records costs more than it saves."""
# Each has `read(file, spec, context) -> Part`, and is imported only when it is needed.
_READERS = {
    "csv": "delimited",
    "excel": "workbook",
    "json": "json_records",
    "xml": "xml_records",
    "fixed": "fixed_width",
    **{name: f"statements.{name}" for name in ("mt940", "camt", "bai2")},
}


def open_files(
    spec: FileSpec, engine: Engine, context: Context, paths: Sequence[Path] = ()
) -> Dataset:
    """`paths` narrows the files at the spec's location to some already found."""
    if not paths:
        if (in_place := open_in_place(spec, engine)) is not None:
            return in_place
        with _explained(spec.file):
            spec, paths = locate.gather(spec, context)
    location, part = locate.split_part(spec.file)
    spec = replace(spec, part=part or spec.part)
    with _explained(location):
        context.inputs.update(path.absolute() for path in paths)
        stamps = tuple(Stamp.of(path) for path in paths if path.is_file())
        files = [locate.fetch(path, context) for path in paths]
        file_format = _one_format(files, spec)
    label = (files[0].label if len(files) == 1 else stores.shown(location)) + (
        f"#{part}" if part else ""
    )

    def opened(context: Context) -> Dataset:
        with _explained(location):
            if file_format == "parquet":
                dataset = Dataset(label, parquet.attach(files, location, engine), "Parquet")
            elif file_format == "orc":
                from tieout.datasets import orc

                dataset = Dataset(label, orc.attach(files, engine), "ORC")
            else:
                parts = _parts(file_format, files, spec, engine, context)
                try:
                    dataset = _joined(label, files, parts, engine, context)
                except IrregularText:  # A cluster finds out at once.
                    if context.careful:
                        raise
                    return opened(replace(context, careful=True))
        names = dataset.relation.names
        for name in {*spec.decimal, *spec.date_order} - {"*", *names}:
            raise TieoutError(f"{label} has no column '{name}'. {suggestion(name, names)}")
        relation = _with_nulls(dataset.relation, spec.nulls, engine)
        return replace(
            dataset,
            relation=_numbered(relation, engine) if context.numbered else relation,
            row_number=len(names) if context.numbered else None,
            reading=dataset.reading + (f", {len(files):,} files" if len(files) > 1 else ""),
            stamps=stamps,
            records=None if spec.nulls or context.numbered else dataset.records,
            decimal=spec.decimal,
            date_order=spec.date_order,
            read_carefully=partial(opened, replace(context, careful=True))
            if file_format == "csv" and not context.careful
            else None,
        )

    return opened(context)


def open_in_place(spec: FileSpec, engine: Engine) -> Dataset | None:
    if not address.is_url(spec.file):
        return None
    from tieout.datasets import distributed

    return distributed.open_in_place(spec, engine)


def _parts(
    file_format: str, files: Sequence[File], spec: FileSpec, engine: Engine, context: Context
) -> list[Part]:
    read = import_module(f"tieout.datasets.{_READERS[file_format]}").read
    if (
        engine.cluster
        and file_format in ("json", "xml")
        and _is_large(each.path for each in files)
        and not any(context.folder in each.path.parents for each in files)
    ):
        from tieout.datasets import distributed

        return distributed.parsed_parts(read, files, spec, context.named, engine)
    return [read(file, spec, context) for file in files]


def _is_large(paths: Iterable[Path]) -> bool:
    return sum(path.stat().st_size for path in paths) >= VERBATIM_FROM_BYTES


@contextmanager
def _explained(location: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise TieoutError(NO_ROOM) from None
        raise TieoutError(
            f"{error.filename or location} cannot be read: {error.strerror or error}."
        ) from None


def _one_format(files: Sequence[File], spec: FileSpec) -> str:
    stated = spec.format or ("fixed" if spec.layout else None)
    examples = {stated or locate.format_of(file): file.label for file in files}
    if len(examples) > 1:
        raise TieoutError(
            f"The files are in several formats: {listed(examples.values())}. "
            "Pick one with a pattern such as '*.csv'."
        )
    [file_format] = examples
    if spec.part is not None and file_format not in ("excel", "json", "xml"):
        raise TieoutError(
            f"{files[0].label} has no part '{spec.part}': only workbooks, XML and JSON have parts."
        )
    return file_format


def _joined(
    label: str, files: Sequence[File], parts: Sequence[Part], engine: Engine, context: Context
) -> Dataset:
    names = tuple(dict.fromkeys(name for part in parts for name in part.names))
    if not names:
        nothing = engine.store_integers({"c0": []})
        return Dataset(
            label, Relation(nothing, (), ()), parts[0].reading, notices=lambda: parts[0].notices
        )
    for file, part in zip(files, parts, strict=True):
        if not part.is_sparse and (odd := set(part.names) ^ set(parts[0].names)):
            raise TieoutError(
                f"{file.label} and {files[0].label} differ in their columns: "
                f"{listed(sorted(odd))}. "
                "Give a pattern that matches only files of one table."
            )
    merged = _merged([part for part in parts if part.names])
    queries = [_rows_of(part, names, engine) for part in merged]
    types = tuple(_common_type(name, parts) for name in names)
    as_they_came = [
        (part.scan, part.newline)
        for part in merged
        if isinstance(part.scan, TextScan) and part.newline
    ]
    empty_lines = EmptyLines(as_they_came)

    def notices() -> list[str]:
        found = [notice for part in parts for notice in part.notices]
        if len(found) > 10:
            found[10:] = [f"{label}: and {len(found) - 10:,} more notices like these."]
        count = empty_lines.count() + sum(part.empty_lines for part in parts)
        return found + ([f"{label}: skipped {counted(count, 'empty line')}."] if count else [])

    relation = Relation(engine.view(union_all(queries)), names, types)
    readings = " or ".join(dict.fromkeys(part.reading for part in parts))
    records = (
        _verbatim(as_they_came, empty_lines, context)
        if len(merged) == len(as_they_came) == 1 and not engine.cluster
        else None
    )
    return Dataset(
        label, relation, readings, parts[0].has_header, notices, parts=tuple(parts), records=records
    )


def _merged(parts: Sequence[Part]) -> list[Part]:
    """Text files that are laid out alike make one scan, however many they are."""
    alike: dict[object, list[Part]] = {}
    for number, part in enumerate(parts):
        layout = (
            (replace(part.scan, paths=()), part.names, part.newline)
            if isinstance(part.scan, TextScan)
            else id(part.scan)
            if isinstance(part.scan, QueryScan)
            else number
        )
        alike.setdefault(layout, []).append(part)
    merged = []
    for first, *others in alike.values():
        if isinstance(first.scan, TextScan):
            paths = [
                path
                for part in others
                if isinstance(part.scan, TextScan)
                for path in part.scan.paths
            ]
            first = replace(first, scan=replace(first.scan, paths=(*first.scan.paths, *paths)))
        merged.append(first)
    return merged


def _rows_of(part: Part, names: Sequence[str], engine: Engine) -> Sql:
    positions = {name: position for position, name in enumerate(part.names)}
    cells = [
        cell(positions[name]) if name in positions else cast(None, "VARCHAR") for name in names
    ]
    is_row = not_null(coalesce(*cells)) if part.newline else None
    columns = {f"c{n}": each for n, each in enumerate(cells)}
    return select(columns, engine.attach(part.scan).source, where=is_row)


def _common_type(name: str, parts: Sequence[Part]) -> ColumnType:
    if all(part.types is None for part in parts):
        return UNTYPED
    types = {
        part.types[part.names.index(name)] if part.types else UNTYPED
        for part in parts
        if name in part.names
    }
    types = {each for each in types if each.kind is not Kind.NULL} or types
    return types.pop() if len(types) == 1 else replace(UNTYPED, has_native_cells=True)


def _with_nulls(relation: Relation, words: Sequence[str], engine: Engine) -> Relation:
    if not words:
        return relation
    columns = {
        f"c{n}": case((one_of(cell(n), words), None), otherwise=cell(n))
        if each.is_text
        else cell(n)
        for n, each in enumerate(relation.types)
    }
    return replace(relation, source=engine.view(select(columns, relation.source)))


def _numbered(relation: Relation, engine: Engine) -> Relation:
    cells = [*map(cell, range(len(relation.names))), call("row_id")]
    rows = engine.view(select({f"c{n}": each for n, each in enumerate(cells)}, relation.source))
    return Relation(rows, (*relation.names, "tieout row"), (*relation.types, BIGINT))


def is_worth_cutting(scan: TextScan) -> bool:
    """Into unparsed records."""
    return _is_large(scan.paths) and (scan.delimiter + scan.quote).isascii() and scan.width <= 1000


def _verbatim(
    scans: Sequence[tuple[TextScan, str]], empty_lines: EmptyLines, context: Context
) -> Verbatim | None:
    [(scan, newline)] = scans
    if newline == "\r" or not is_worth_cutting(scan):
        return None

    def opened() -> "Records":
        from tieout.datasets.records import Records

        return Records(scan, newline, empty_lines, context)

    return Verbatim(
        (scan.width, scan.delimiter, scan.quote, newline), tuple(range(scan.width)), opened
    )
