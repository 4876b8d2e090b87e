"""An engine and a temporary folder, which live as long as a result needs them."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from tieout import extras
from tieout.connections.pool import Pool
from tieout.datasets import stores
from tieout.datasets.base import Context
from tieout.engines.base import Engine
from tieout.engines.duck import DuckEngine
from tieout.errors import NO_ROOM, TieoutError, is_disk_full
from tieout.spec.checks import ENGINE

_LEAST_MEMORY = 200 * 10**6


def _ignore(_: object) -> None:
    pass


class Workspace:
    def __init__(
        self,
        memory: str | None = None,
        progress: Callable[[str], None] = _ignore,
        on_sql: Callable[[str], None] | None = None,
        on_fault: Callable[[Exception], None] = _ignore,
    ) -> None:
        """`on_fault` hears of each error that becomes a result and is not raised."""
        self._limit = limit = None if memory is None else _bytes(memory)
        self.folder = Path(tempfile.mkdtemp(prefix="tieout-"))
        self.progress, self.on_fault = progress, on_fault
        self.inputs: set[Path] = set()
        self.redact: Callable[[str], str] = str
        """Takes secrets out of the SQL that is shown."""
        shown = on_sql and (lambda statement: on_sql(self.redact(statement)))
        self._local = DuckEngine(self.folder / "spill", limit, shown)
        self.engine: Engine = self._local
        self.show_sql: Callable[[str], None] = shown or _ignore
        self.connections = Pool(self.show_sql)
        # Tied to the engine, which every table of a result holds on to.
        self._remove = weakref.finalize(self.engine, shutil.rmtree, self.folder, ignore_errors=True)

    def use(self, engine: object) -> None:
        """duckdb, spark, the URL of Spark Connect, or a session of Spark's."""
        if engine in (None, "duckdb"):
            return
        if not hasattr(type(engine), "createDataFrame"):
            try:
                engine = ENGINE.parse(engine)
            except ValueError as mistake:
                raise TieoutError(f"--engine: {mistake}.") from None
        extras.require("pyspark", "spark", "The Spark engine")
        from tieout.engines.spark.engine import SparkEngine

        self.progress("Starting Spark")
        self.engine = SparkEngine(engine, self._local, self.folder, self._limit, self.show_sql)

    def context(self, named: frozenset[str] = frozenset()) -> Context:
        return Context(self.folder, named, self.inputs, connections=self.connections)

    @contextmanager
    def passing(self) -> Iterator[Context]:
        """For one table of many, whose copies need not outlast its check."""
        with tempfile.TemporaryDirectory(dir=self.folder, ignore_cleanup_errors=True) as folder:
            yield replace(self.context(), folder=Path(folder))

    def close(self) -> None:
        try:
            self.connections.close()
            self.engine.close()
        finally:
            self._remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _bytes(size: str) -> int:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([MGT])(i?)B?\s*", size, re.IGNORECASE)
    count = 0
    if found:
        count = int(
            float(found[1]) * (1024 if found[3] else 1000) ** "  MGT".index(found[2].upper())
        )
    if count < _LEAST_MEMORY:
        raise TieoutError(f"--memory must be a size of at least 200MB, such as 1GB, not '{size}'.")
    return count


def explained(error: Exception) -> str:
    """What to tell the user. An unexpected error's own words may quote data, so they stay out."""
    if isinstance(error, TieoutError):
        return stores.shown(str(error))
    if is_disk_full(error):
        return NO_ROOM
    if isinstance(error, OSError):
        return f"{error.filename or 'A file'} could not be used: {error.strerror or error}."
    return (
        f"Tieout hit a fault of its own ({type(error).__name__}). Run with --debug and report "
        "what it prints."
    )
