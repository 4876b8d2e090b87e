"""From a location, as a user types it, to what it names, and from that to a dataset."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from tieout import extras
from tieout.connections import address
from tieout.datasets.base import DELTA_LOG, Context, Dataset
from tieout.datasets.files import open_files
from tieout.datasets.locate import looks_like_data
from tieout.engines.base import Engine
from tieout.errors import TieoutError
from tieout.spec.connections import MOMENT, ConnectionSpec, DeltaSpec, SqlText, TableSpec
from tieout.spec.files import FileSpec
from tieout.sql import Sql

Source: TypeAlias = FileSpec | TableSpec | DeltaSpec


def table_at(location: str, **settings: object) -> TableSpec:
    """`settings` are those of a connection, and `table`, `sql` or `where`."""
    url, part = address.split_part(location)
    own = {name: settings.pop(name, None) for name in ("table", "sql", "where")}
    if part and re.match(r"(?i)[\s(]*(select|with|values)[\s(*]", part):
        own["sql"] = own["sql"] or SqlText(part)
    elif part:
        own["table"] = own["table"] or part
    if own["table"] and own["sql"]:
        raise TieoutError(f"{address.label(url)} is given both a table and a query. Keep one.")
    return TableSpec.of(connection=ConnectionSpec.of(url=url, **settings), **own)


def resolved(source: Source) -> Source:
    """A location that is no file, as the database or the Delta table that it is."""
    if not isinstance(source, FileSpec) or source.file.startswith("catalog://"):
        return source
    if address.is_database(source.file):
        return table_at(source.file)
    if address.is_url(source.file):
        from tieout.datasets.stores import Store

        folder, part = address.split_part(source.file)
        # A web server may answer to any name.
        is_no_folder = re.search(r"(?i)^https?:|[*?]", folder) or looks_like_data(Path(folder))
        is_delta = not is_no_folder and Store(folder, source.storage).has(DELTA_LOG)
    else:
        folder, part = source.file, None
        if not Path(folder).exists() and "#" in folder:
            folder, _, part = folder.rpartition("#")
        is_delta = (Path(folder).expanduser() / DELTA_LOG).is_dir()
    if not is_delta:
        return source
    latest = DeltaSpec(delta=folder, storage=source.storage)
    try:
        if (part := part or source.part) is None:
            return latest
        if part.isdecimal():
            return replace(latest, version=int(part))
        return replace(latest, timestamp=MOMENT.parse(part))
    except ValueError:
        raise TieoutError(
            f"After the # of a Delta table comes a version or a time, such as 41 or "
            f"2026-05-31T18:00, not '{part}'."
        ) from None


def open_source(
    source: Source,
    engine: Engine,
    context: Context,
    parameters: Mapping[str, str] | None = None,
    where: Sql | None = None,
) -> Dataset:
    """`where` is a filter that the caller will apply, of which a Delta table takes what it can."""
    if isinstance(source, TableSpec):
        from tieout.datasets.database import open_table

        return open_table(source, parameters or {}, engine, context)
    if isinstance(source, DeltaSpec):
        extras.require("deltalake", "delta", "A Delta table")
        from tieout.datasets.delta import open_delta

        return open_delta(source, engine, context, where)
    return open_files(source, engine, context)
