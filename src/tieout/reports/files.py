"""Writes results to a file, in the format that its ending names. It is whole or not there."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from urllib.parse import quote

from tieout.errors import TieoutError, listed
from tieout.result import CheckResult

_TABLES = {".csv": "csv", ".parquet": "parquet"}
# Each has `write(results, path)`, and is imported only when it is needed.
_REPORTS = {
    ".xlsx": "workbook",
    ".html": "page",
    ".md": "markdown",
    ".xml": "junit",
    ".json": "document",
}
# How the reports begin that can stand for an error.
_BEGINNINGS = {
    ".xml": rb'<testsuites name="tieout"',
    ".html": rb'<meta name="generator" content="Tieout">',
    ".md": rb"\A# (SUCCESS|WARNING|FAILED|ERROR): ",
}
_IN_A_FOLDER, _OURS = "*.parquet", "_TIEOUT"


def place(given: str | os.PathLike[str]) -> Path:
    """A slash at its end asks for a folder of Parquet files."""
    is_folder = os.fspath(given).endswith(("/", os.sep)) or Path(given).is_dir()
    return Path(given, _IN_A_FOLDER) if is_folder else Path(given)


def refuse_unwritable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Called before the work, so that a long run does not end in a mistake that was plain."""
    if path.name == _IN_A_FOLDER:
        path = path.parent
        is_input = any(path.resolve() in each.resolve().parents for each in inputs)
        if is_input or (path.exists() and not (path / _OURS).exists() and any(path.iterdir())):
            raise TieoutError(
                f"{path} holds other files, which would be lost. Choose a new folder."
            )
    elif path.suffix.lower() not in _TABLES | _REPORTS:
        raise TieoutError(
            f"{path} has no ending that names a format. Use {listed(_TABLES | _REPORTS)}."
        )
    if not path.parent.is_dir():
        raise TieoutError(
            f"{path} cannot be written: there is no folder {path.parent}. Create it first."
        )
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise TieoutError(f"{path} is an input and would be overwritten. Choose another name.")


def write(results: Sequence[CheckResult], path: Path, inputs: Collection[Path]) -> list[Path]:
    """A table format holds one check, so several give a file each: `out.<check>.csv`."""
    refuse_unwritable(path, inputs)
    ending = path.suffix.lower()
    if path.name == _IN_A_FOLDER:
        _write_folder(results, path.parent)
        return [path.parent]
    if ending in _REPORTS:
        write_whole(
            path, partial(import_module(f"tieout.reports.{_REPORTS[ending]}").write, results)
        )
        return [path]
    written = []
    for result in results:
        for suffix, table in result.exports.items():
            parts = [quote(result.name, safe=" ")] * (len(results) > 1) + [suffix] * bool(suffix)
            own = path.with_suffix("".join(f".{part}" for part in parts) + path.suffix)
            refuse_unwritable(own, inputs)
            write_whole(own, partial(table.write, file_format=_TABLES[ending]))
            written.append(own)
    return written


def _write_folder(results: Sequence[CheckResult], folder: Path) -> None:
    """With more than one table, a folder in it for each."""
    tables = {
        ".".join([quote(result.name, safe=" "), *filter(None, [suffix])]): table
        for result in results
        for suffix, table in result.exports.items()
    }
    with tempfile.TemporaryDirectory(
        ".part", f"{folder.name}.", folder.absolute().parent
    ) as unfinished:
        new, old = Path(unfinished, "new"), Path(unfinished, "old")
        os.chmod(unfinished, folder.absolute().parent.stat().st_mode)  # Executors write here too.
        new.mkdir()
        for name, table in tables.items():
            table.write(new if len(tables) == 1 else new / name, "folder")
        (new / _OURS).touch()
        if folder.exists():
            folder.rename(old)
        new.rename(folder)


def write_error(result: CheckResult, path: Path) -> None:
    """So that an earlier run's report cannot pass for this one's.

    No other file is replaced: the run may have ended before it knew that file for an input.
    """
    if (beginning := _BEGINNINGS.get(path.suffix.lower())) is None:
        return
    with suppress(TieoutError, OSError):
        if path.exists():
            with path.open("rb") as stream:
                if not re.search(beginning, stream.read(200)):
                    return
        write([result], path, ())


def write_whole(path: Path, fill: Callable[[Path], object]) -> None:
    unfinished = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.part")
    try:
        unfinished.touch()
        fill(unfinished)
        unfinished.replace(path)
    except OSError as error:
        advice = " If it is open in Excel, close it." if isinstance(error, PermissionError) else ""
        raise TieoutError(f"{path} cannot be written: {error.strerror or error}.{advice}") from None
    finally:
        if unfinished.exists():
            unfinished.unlink()
