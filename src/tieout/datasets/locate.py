"""From what a user typed to files on disk, unpacked, and their format."""

import glob
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from urllib.parse import quote

from tieout.connections import address
from tieout.datasets import stores, versioned
from tieout.datasets.base import Context, File
from tieout.errors import TieoutError, suggestion
from tieout.spec.files import FileSpec

_FORMAT_BY_ENDING = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "csv"),
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), "excel"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".xml": "xml",
    ".orc": "orc",
    **dict.fromkeys((".sta", ".mt940", ".940"), "mt940"),
    **dict.fromkeys((".bai", ".bai2"), "bai2"),
}
_STATEMENTS = {
    "camt": rb"\A[^<]{0,9}<(?s:.*)iso:20022:tech:xsd:camt\.05[23]\.",
    "mt940": rb"(?m)^:25:(?s:.*)^:60[FM]:",
    "bai2": rb"\A\W*01,.*,2/\s+02,",
}
_FORMAT_BY_START = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"<?xml": "xml",
    b"{": "json",
    b"[{": "json",
}
_DATABASES = {"SQLite": rb"SQLite format 3\0", "DuckDB": rb"(?s).{8}DUCK..\0{6}"}
_UNPACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
ALWAYS_UNPACKS_TO = 256 * 2**20
MAX_PACKING_RATIO = 500


def split_part(location: str) -> tuple[str, str | None]:
    """`book.xlsx#March` as a path and a part. A path that exists is taken as it is."""
    if not Path(location).exists():
        for at in (n for n, character in enumerate(location) if character == "#"):
            if location[:at] == "-" or Path(location[:at]).is_file() or glob.glob(location[:at]):
                return location[:at], location[at + 1 :]
    return location, None


def gather(
    spec: FileSpec, context: Context, *, latest: bool = False
) -> tuple[FileSpec, Sequence[Path]]:
    """The files at a location, or the last by name. Those of a URL are copied here first."""
    if not address.is_url(spec.file):
        return spec, find(split_part(spec.file)[0])[-1 if latest else 0 :]
    if address.is_database(spec.file):
        raise TieoutError(f"{address.label(spec.file)} is no file. Name it under connections.")
    url, part = address.split_part(spec.file)
    location, paths = stores.Store(url, spec.storage).copy(context, latest=latest)
    if not paths:
        raise TieoutError(f"No file matches {address.label(url)}. Check the address.")
    return replace(spec, file=location, part=part or spec.part), paths


def find(location: str) -> list[Path]:
    path = Path(location).expanduser()
    if location == "-" or (path.exists() and not path.is_dir()):
        return [path]
    if path.is_dir():
        # Spark and Hive mark what is no data with a leading _ or dot.
        found = [
            each
            for each in path.rglob("*")
            if not any(part[0] in "._" for part in each.relative_to(path).parts)
        ]
    else:
        found = [Path(each) for each in glob.glob(str(path), recursive=True)]
    if files := sorted(each for each in found if each.is_file()):
        versioned.refuse_as_files(
            path.absolute().as_posix(),
            (each.absolute().as_posix() for each in files),
            lambda folder, pattern: any(Path(folder).glob(pattern)),
        )
        return files
    if path.is_dir() or glob.escape(location) != location:
        raise TieoutError(f"No file matches {location}. Check the path.")
    beside = [each.name for each in path.parent.glob("*")][:1000]
    close = suggestion(path.name, beside)
    raise TieoutError(
        f"{location} does not exist. {close if close.startswith('Did') else 'Check the path.'}"
    )


def fetch(path: Path, context: Context) -> File:
    """A file that can be read many times: pipes are copied, and archives unpacked."""
    label = "standard input" if str(path) == "-" else stores.shown(str(path))
    if not path.is_file():
        with context.scratch().open("wb") as copy:
            with sys.stdin.buffer if str(path) == "-" else path.open("rb") as stream:
                shutil.copyfileobj(stream, copy)
            path = Path(copy.name)
    with path.open("rb") as stream:
        is_gzip = stream.read(2) == b"\x1f\x8b"
    if unpacker := "gzip" if is_gzip else _UNPACKERS.get(path.suffix.lower()):
        path = _unpacked(label, path, unpacker, context)
    refuse_database(path, label)
    return File(label, path)


def refuse_database(path: Path, label: str) -> None:
    """Read as a file, it would be taken for damaged text."""
    with path.open("rb") as stream:
        head = stream.read(20)
    for product, mark in _DATABASES.items():
        if re.match(mark, head):
            place = quote(path.as_posix(), safe="/:") if path == Path(label) else "PATH"
            raise TieoutError(
                f"{label} is a {product} database. Give it as {product.lower()}:///{place} "
                "(in a project file, under connections)."
            )


def format_of(file: File) -> str:
    endings = [each for each in Path(file.label.lower()).suffixes if each not in _UNPACKERS]
    named = _FORMAT_BY_ENDING.get(endings[-1]) if endings else None
    if named not in (None, "xml"):
        return str(named)
    with file.path.open("rb") as stream:
        head = stream.read(2048).replace(b"\0", b"")
    if found := next((name for name, mark in _STATEMENTS.items() if re.search(mark, head)), named):
        return found
    start = b"".join(head[:256].removeprefix(b"\xef\xbb\xbf").split())
    return next((name for mark, name in _FORMAT_BY_START.items() if start.startswith(mark)), "csv")


def looks_like_data(path: Path) -> bool:
    return any(
        each in (*_FORMAT_BY_ENDING, ".xls", ".txt")
        for each in Path(path.name.lower()).suffixes[-2:]
    )


def refuse_bomb(label: str, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKS_TO, packed * MAX_PACKING_RATIO):
        raise TieoutError(
            f"{label} unpacks to more than {MAX_PACKING_RATIO} times its size, which is the limit. "
            "If you trust it, unpack it or save it as CSV first."
        )


def _unpacked(label: str, path: Path, unpacker: str, context: Context) -> Path:
    packed_size, target = path.stat().st_size, context.scratch()
    with import_module(unpacker).open(path) as stream, target.open("wb") as copy:
        while True:
            try:
                chunk = stream.read(2**20)
            except Exception as error:  # Each of the three libraries has errors of its own.
                raise TieoutError(
                    f"{label} is cut short or damaged ({error}). Fetch it again."
                ) from None
            if not chunk:
                return target
            copy.write(chunk)
            refuse_bomb(label, packed_size, copy.tell())
