"""The tables of a database, a schema or a folder."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tieout.connections import address
from tieout.datasets import locate
from tieout.datasets.base import DELTA_LOG, Context
from tieout.datasets.sources import Source
from tieout.errors import TieoutError, suggestion
from tieout.spec.connections import TableSpec
from tieout.spec.files import FileSpec

_PART_OF_A_TABLE = re.compile(r".*=|(part|data)[-_.]?\d|\d+(_\d+)?\b")


@dataclass(frozen=True)
class Listing:
    label: str
    tables: Mapping[str, Source]
    """By name, with its schema where that is not the usual one."""
    is_certain: bool
    """A folder of files could also be the parts of one table."""


def listing_of(source: object, context: Context) -> Listing | None:
    """None for what is one table."""
    if isinstance(source, TableSpec):
        return _of_database(source, context) if source.sql is None else None
    if isinstance(source, FileSpec) and not source.file.startswith("catalog://"):
        return _of_folder(source)
    return None


def _of_database(source: TableSpec, context: Context) -> Listing | None:
    if len(address.name_parts(source.table or "")) > 2:
        return None
    connection, _ = context.connections.get(source.connection)
    stated = source.connection.schema
    if source.table is not None:
        stated = source.table.removesuffix(".*")
        is_table = len(address.name_parts(stated)) > 1 or connection.find(stated)
        if stated == source.table and (is_table or not connection.schema_called(stated)):
            return None
    schema = connection.schema_called(stated) if stated else connection.default_schema
    if stated and schema is None:
        known = sorted({each.schema for each in connection.tables() if each.schema})
        raise TieoutError(
            f"{connection.label} has no tables in a schema '{stated}'. {suggestion(stated, known)}"
        )
    is_whole = not stated and (connection.spans_schemas or schema is None)
    tables = {
        each.name if each.schema == schema else f"{each.schema}.{each.name}": replace(
            source, table=connection.shown(each)
        )
        for each in connection.tables()
        if not each.is_view and (is_whole or each.schema == schema)
    }
    return Listing(connection.label + f"#{schema}" * bool(stated), tables, is_certain=True)


def _of_folder(source: FileSpec) -> Listing | None:
    root, entries = source.file.rstrip("/\\") or source.file, _lister(source)
    label = address.label(root) if address.is_url(root) else root
    tables: dict[str, Source] = {}
    has_delta = False

    def add(name: str, location: str) -> None:
        # Two files with one name and two endings stay apart, and neither pairs by chance.
        tables[location[len(root) + 1 :] if name in tables else name] = replace(
            source, file=location
        )

    top = entries(root)
    if DELTA_LOG in top or all(map(_PART_OF_A_TABLE.match, _visible(top))):
        return None
    for name in _visible(top):
        if not top[name]:
            if locate.looks_like_data(Path(name)):
                add(Path(re.sub(r"(?i)\.(gz|bz2|xz)$", "", name)).stem, f"{root}/{name}")
            continue
        inside = entries(f"{root}/{name}")
        deltas = [
            each
            for each in _visible(inside)
            if inside[each]
            and not _PART_OF_A_TABLE.match(each)
            and DELTA_LOG in entries(f"{root}/{name}/{each}")
        ]
        has_delta = has_delta or DELTA_LOG in inside or bool(deltas)
        for each in (entry for entry in _visible(inside) if deltas and inside[entry]):
            add(f"{name}.{each}", f"{root}/{name}/{each}")
        if not deltas:
            add(name, f"{root}/{name}")
    return Listing(label, tables, is_certain=has_delta) if tables else None


def _lister(source: FileSpec) -> Callable[[str], dict[str, bool]]:
    """Gives the names in a folder, each with whether it is a folder too."""
    if address.is_url(source.file):
        from tieout.datasets.stores import Store

        return lambda url: Store(url, source.storage).entries()

    def local(location: str) -> dict[str, bool]:
        folder = Path(location).expanduser()
        return {each.name: each.is_dir() for each in folder.iterdir()} if folder.is_dir() else {}

    return local


def _visible(entries: Mapping[str, bool]) -> list[str]:
    return sorted(name for name in entries if name[0] not in "._")
