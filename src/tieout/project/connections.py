"""The hub and the connections of a project file, and the datasets that name one."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from tieout.connections import address
from tieout.errors import suggestion
from tieout.project import document as documents
from tieout.project.document import Document, Place
from tieout.project.validation import build
from tieout.spec.connections import ConnectionSpec
from tieout.spec.datasets import DatasetSpec
from tieout.spec.hub import HubSpec


def connection_of(data: object, place: Place, document: Document) -> ConnectionSpec:
    """With its paths made to lead from the project's folder."""
    given = {"url": data} if isinstance(data, str) else data
    spec = build(ConnectionSpec, given, place, document) or ConnectionSpec()
    folder = document.path.parent

    def beside(path: str) -> str:
        return path if address.is_url(path) else str(folder / Path(path).expanduser())

    return replace(
        spec,
        url=url_beside(spec.url, folder),
        jar=tuple(map(beside, spec.jar)),
        delta=spec.delta and beside(spec.delta),
    )


def hub_of(document: Document) -> HubSpec:
    data = document.data.get("hub") if isinstance(document.data, dict) else None
    given = {"url": data} if isinstance(data, str) else data or {}
    spec, folder = build(HubSpec, given, ("hub",), document) or HubSpec(), document.path.parent
    if address.is_url(spec.url):
        return replace(spec, url=url_beside(spec.url, folder))
    return replace(spec, url=str(folder / Path(spec.url or HubSpec().url).expanduser()))


def only_the_hub(path: Path) -> HubSpec:
    """Whoever only works the hub need not have the secrets of every connection."""
    if not path.exists() and (default := path.parent / HubSpec().url).exists():
        return HubSpec(url=str(default))
    document = documents.read(path, only="hub")
    spec = hub_of(document)
    document.raise_mistakes()
    return spec


def url_beside(url: str, folder: Path) -> str:
    if not address.is_in_a_file(url) or folder == Path():
        return url
    start = quote(folder.as_posix(), safe="/: ")
    return re.sub(r":///(?![/~]|[A-Za-z]:)", lambda _: f":///{start}/", url, count=1)


def dataset_of(
    data: object, connections: Mapping[str, ConnectionSpec], place: Place, document: Document
) -> DatasetSpec | None:
    """A table under a lake's root becomes the Delta table that it is."""
    if isinstance(data, dict) and isinstance(name := data.get("connection"), str):
        if (connection := connections.get(name)) is None:
            document.add_mistake(
                (*place, "connection"),
                f"there is no connection '{name}'. {suggestion(name, connections)}",
            )
        elif connection.delta and isinstance(table := data.get("table"), str):
            parts = address.name_parts(table)
            above = [connection.schema] if connection.schema and len(parts) == 1 else []
            root = connection.delta.rstrip("/")
            root = root if address.is_url(root) else str(Path(root).absolute())
            data = {"storage": dict(connection.storage), **data, "connection": None, "table": None}
            data = {key: value for key, value in data.items() if value is not None}
            data["delta"] = "/".join([root, *above, *parts])
        elif connection.delta:
            document.add_mistake(
                place, "a lake runs no SQL. Give a table, and query it from another dataset"
            )
    return build(DatasetSpec, {"file": data} if isinstance(data, str) else data, place, document)
