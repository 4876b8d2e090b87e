"""Files that people have dropped, kept for a while under names of our own making."""

import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import HTTPException, UploadFile

from tieout.errors import TieoutError
from tieout.hub.queries import NotFound

MOST_KEPT, KEPT_SECONDS, MOST_AT_ONCE = 20, 3600, 2
_SIDES = ("source", "target")


@dataclass(frozen=True)
class Upload:
    owner: str
    folder: Path
    paths: Sequence[Path]
    made: float

    def hiding(self, text: str) -> str:
        """Without the server's own folders."""
        for path in self.paths:
            text = text.replace(str(path), path.name)
        return text


class Uploads:
    def __init__(self) -> None:
        self._folder, self._lock = TemporaryDirectory(prefix="tieout-"), threading.Lock()
        self._kept: dict[str, Upload] = {}
        self._turns = threading.Semaphore(MOST_AT_ONCE)

    def keep(self, owner: str, files: Sequence[UploadFile]) -> str:
        name = secrets.token_hex(16)
        folder, paths = Path(self._folder.name, name), []
        if not all(each.filename for each in files):
            raise TieoutError("Choose both files.")
        for side, file in zip(_SIDES, files, strict=True):
            # Nothing in it can mean another folder, a pattern or a part.
            plain = re.sub(r"[^\w .()-]", "_", re.split(r"[/\\]", file.filename or "")[-1])[
                -60:
            ].strip(". ")
            paths.append(folder / side / (plain or side))
            paths[-1].parent.mkdir(parents=True)
            with paths[-1].open("wb") as copy:
                shutil.copyfileobj(file.file, copy)
        with self._lock:
            self._kept[name] = Upload(owner, folder, paths, time.monotonic())
        self.sweep()
        return name

    def get(self, owner: str, name: str) -> Upload:
        self.sweep()
        if (found := self._kept.get(name)) is None or found.owner != owner:
            raise NotFound("These files are no longer here. Drop them again under Compare.")
        return found

    def drop(self, name: str) -> None:
        if found := self._kept.pop(name, None):
            shutil.rmtree(found.folder, ignore_errors=True)

    def sweep(self) -> None:
        with self._lock:
            for name, each in list(self._kept.items()):
                if len(self._kept) > MOST_KEPT or time.monotonic() - each.made > KEPT_SECONDS:
                    self.drop(name)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Comparisons must not take the threads that pages need."""
        if not self._turns.acquire(timeout=10):
            raise HTTPException(503, "Other comparisons are running. Try again in a moment.")
        try:
            yield
        finally:
            self._turns.release()

    def close(self) -> None:
        self._folder.cleanup()
