"""Lake tables keep deleted rows in older files. Read as files, lost rows would look present."""

import re
from collections.abc import Callable, Iterable

from tieout.datasets.base import DELTA_LOG
from tieout.errors import TieoutError

_AS_DELTA = "Give that folder itself, or in a project name it under delta."
_EXPORT = "Export its rows, or query it through a database that reads it."
# A pattern below the table's folder, what that makes it, and the remedy.
_MARKS = (
    (f"{DELTA_LOG}/*.json", "a Delta", _AS_DELTA),
    (".hoodie*", "a Hudi", _EXPORT),
    ("metadata/*.metadata.json", "an Iceberg", _EXPORT),
)
# Patterns, partitions and Iceberg's folder of data lie below a table's own folder.
_BELOW_A_TABLE = re.compile(r"(/[^/]*[*?\[].*|/[^/]*=[^/]*|/data|/)$")


def refuse_as_files(
    location: str,
    files: Iterable[str],
    holds: Callable[[str, str], bool],
    shown: Callable[[str], str] = str,
) -> None:
    """Names use forward slashes. `holds` says whether a pattern matches below a folder."""
    top = location
    while below := _BELOW_A_TABLE.search(top):
        top = top[: below.start()]
    inner = {name.rpartition("/")[0] for name in files if name.endswith((".parquet", ".orc"))}
    folders = {
        folder[: end.start()]
        for folder in inner
        for end in re.finditer("(?<=[^/:])(/|$)", folder)
        if end.start() >= len(top)
    }
    for folder in sorted(folders):
        for pattern, kind, remedy in _MARKS:
            if holds(folder, pattern):
                raise TieoutError(
                    f"{shown(folder)} is {kind} table, whose files hold more than its rows. "
                    + remedy
                )
