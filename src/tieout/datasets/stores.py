"""Files on S3 and in other stores, through fsspec. They are copied here, then read as any file."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from tieout import extras
from tieout.connections import address
from tieout.datasets import versioned
from tieout.datasets.base import Context
from tieout.errors import TieoutError

# One spelling of S3's options serves both libraries.
_FOR_DELTALAKE = {
    "key": "AWS_ACCESS_KEY_ID",
    "secret": "AWS_SECRET_ACCESS_KEY",
    "token": "AWS_SESSION_TOKEN",
    "endpoint_url": "AWS_ENDPOINT_URL",
    "anon": "AWS_SKIP_SIGNATURE",
}
_MIRROR = re.compile(r"[^\s'\"]*staged-\d+\.store[/\\](\w+)[/\\]")


class Store:
    def __init__(self, url: str, options: Mapping[str, str]) -> None:
        self._url, self._options, self.label = url, options, address.label(url)
        self._scheme = address.scheme_of(url)
        extras.require("s3fs" if self._scheme in ("s3", "s3a") else "fsspec", "s3", self.label)
        from fsspec.core import url_to_fs

        plain = {
            name: {"true": True, "false": False}.get(value, value)
            for name, value in options.items()
        }
        with self._explained():
            self._files, self._path = url_to_fs(url, skip_instance_cache=True, **plain)

    def has(self, name: str) -> bool:
        with self._explained():
            # Whoever may read a file need not be allowed to look below it.
            files, path = self._files, self._path.rstrip("/")
            return not files.isfile(path) and bool(files.exists(f"{path}/{name}"))

    def entries(self) -> dict[str, bool]:
        """The names in a folder, each with whether it is a folder too."""
        with self._explained():
            if not self._files.isdir(self._path):
                return {}
            found = self._files.ls(self._path, detail=True)
        return {
            PurePosixPath(each["name"]).name: each["type"] == "directory"
            for each in found
            if each["name"].strip("/") != self._path.strip("/")
        }

    def copy(self, context: Context, *, latest: bool = False) -> tuple[str, list[Path]]:
        """Where the location now is, and its files. There may be none."""
        mirror = context.scratch(".store") / self._scheme

        def local(name: str) -> Path:
            parts = PurePosixPath(name.rpartition("://")[2].partition("?")[0].lstrip("/")).parts
            if ".." in parts:
                raise TieoutError(f"{self.label} holds a name with '..' in it. Rename that.")
            return mirror.joinpath(*parts)

        with self._explained():
            names = self._matching()[-1 if latest else 0 :]
            before = [self._files.info(name) for name in names]
            for name in names:
                local(name).parent.mkdir(parents=True, exist_ok=True)
            if names:
                self._files.get(names, [str(local(name)) for name in names])
            self._files.invalidate_cache()
            for name, about in zip(names, before, strict=True):
                self._confirm(name, about, local(name))
        return str(local(self._path)), list(map(local, names))

    def _matching(self) -> list[str]:
        files, path = self._files, self._path
        with suppress(FileNotFoundError):
            if files.info(path)["type"] == "file":
                return [path]
        if re.search(r"[*?\[]", path):
            found = files.glob(path, detail=True)
            names = [name for name, about in found.items() if about["type"] == "file"]
        else:
            # Spark and Hive mark what is no data with a leading _ or dot.
            names = [
                name
                for name in files.find(path)
                if not name.endswith("/") and not re.search("/[._]", name[len(path.rstrip("/")) :])
            ]
        versioned.refuse_as_files(path, names, self._holds, self._label_of)
        return sorted(names)

    def _label_of(self, name: str) -> str:
        return address.label(self._files.unstrip_protocol(name))

    def _holds(self, folder: str, pattern: str) -> bool:
        # Whoever may read a partition need not be allowed to look above it.
        with suppress(PermissionError, FileNotFoundError):
            # Finding the files has cached this listing, so a plain partition costs no request.
            names = [PurePosixPath(each).name for each in self._files.ls(folder, detail=False)]
            if not fnmatch.filter(names, pattern.partition("/")[0]):
                return False
        with suppress(PermissionError, FileNotFoundError):
            return bool(self._files.glob(f"{glob.escape(folder)}/{pattern}"))
        return False

    def _confirm(self, name: str, before: Mapping[str, Any], copy: Path) -> None:
        now = self._files.info(name)
        if any(before.get(each) != now.get(each) for each in ("size", "ETag", "mtime")):
            raise TieoutError(
                f"{shown(str(copy))} changed while it was read. Run again once it is complete."
            )
        # With no time of its own, a file must not pass for fresh.
        modified = 0
        with suppress(NotImplementedError):
            modified = self._files.modified(name).timestamp()
        os.utime(copy, (modified, modified))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TieoutError:
            raise
        except Exception as error:  # Each store has errors of its own.
            said = address.scrubbed(str(error), secrets_of(self._url, self._options))
            raise TieoutError(
                f"{self.label} cannot be read. Check the address and the credentials.",
                excerpt=said or type(error).__name__,
            ) from None


def shown(text: str) -> str:
    """With each copy's path as the address that it came from."""
    return _MIRROR.sub(r"\1://", text)


def secrets_of(url: str, options: Mapping[str, str]) -> set[str]:
    named = {**os.environ, **options}.items()
    return address.secrets_in(url) | {
        value for name, value in named if value and re.search("(?i)secret|token|key|passw", name)
    }


def for_deltalake(options: Mapping[str, str]) -> dict[str, str]:
    renamed = {_FOR_DELTALAKE.get(name, name): value for name, value in options.items()}
    endpoint = renamed.get("AWS_ENDPOINT_URL", os.environ.get("AWS_ENDPOINT_URL", ""))
    return {"AWS_ALLOW_HTTP": "true"} | renamed if endpoint.startswith("http://") else renamed
