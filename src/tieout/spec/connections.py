"""Databases and lakes, and the tables in them."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Annotated

from tieout.spec.amounts import DURATION
from tieout.spec.fields import NAME, NAMES, TEXT, Model, Parsed
from tieout.spec.files import PATH, STORAGE

_QUOTED = r"""'(?:[^'{0}]|{1}'')*'|"(?:[^"{0}]|{1}"")*"|`[^`]*`"""
_NO_CODE = r"--[^\n]*|/\*.*?\*/|(?<!\w)(?P<tag>\$\w*\$).*?(?P=tag)"
_PARAMETER = r"(?<![\w:\])]):(?P<name>[A-Za-z_]\w*)"
_PIECES = {
    escapes: re.compile(f"{_QUOTED.format(*parts)}|{_NO_CODE}|{_PARAMETER}|(?P<end>;)", re.DOTALL)
    for escapes, parts in ((False, ("", "")), (True, (r"\\", r"\\.|")))
}


@dataclass(frozen=True)
class SqlText:
    """SQL that may be a database's own, and so is not parsed."""

    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def parameters(self) -> set[str]:
        return {each["name"] for each in _PIECES[False].finditer(self.text) if each["name"]}

    def filled(self, literal: Callable[[str], str], *, backslash_escapes: bool) -> str:
        """With `literal(name)` for each parameter. Raises ValueError on a second statement."""

        def piece(found: re.Match[str]) -> str:
            if found["end"]:
                raise ValueError("it must be one statement")
            return literal(found["name"]) if found["name"] else found[0]

        return _PIECES[backslash_escapes].sub(piece, self.text.strip().rstrip("; \t\r\n"))


def _sql_text(value: object) -> SqlText:
    if not isinstance(value, (str, SqlText)) or not str(value).strip():
        raise ValueError(f"expected SQL, not {value!r}")
    return SqlText(str(value))


def _moment(value: object) -> datetime:
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"'{value}' must be a time like 2026-05-31 18:00:00+02:00") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _paths(value: object) -> tuple[str, ...]:
    given = [value] if isinstance(value, (str, os.PathLike)) else value
    if not isinstance(given, (list, tuple)):
        raise ValueError("expected a path, or a list of paths")
    return tuple(map(PATH.parse, given))


def _secret(value: object) -> str:
    if not isinstance(value, str):  # Unlike `text`, this quotes nothing back.
        raise ValueError("expected text")
    return value


SQL_TEXT = Parsed(_sql_text, {"type": ["string", "number", "boolean"]})
MOMENT = Parsed(_moment, TEXT)
SECRET = Parsed(_secret, TEXT)


@dataclass(frozen=True, kw_only=True)
class ConnectionSpec(Model):
    url: Annotated[str, SECRET] = field(default="", repr=False)
    """Such as postgresql://user@host/db, sqlite:///shop.db or jdbc:h2:./shop."""
    delta: Annotated[str | None, PATH] = None
    """The root folder of Delta tables, in place of a URL."""
    user: Annotated[str | None, NAME] = None
    """In place of the URL's."""
    password: Annotated[str | None, SECRET] = field(default=None, repr=False)
    """In place of the URL's."""
    schema: Annotated[str | None, NAME] = None
    """Of the tables whose names carry none."""
    timeout: Annotated[timedelta, DURATION] = timedelta(hours=1)
    """For each statement."""
    driver: Annotated[str | None, NAME] = None
    """The class of a JDBC driver. By default the jar names it."""
    jar: Annotated[tuple[str, ...], Parsed(_paths, NAMES.schema)] = ()
    """That of a JDBC driver."""
    storage: Annotated[Mapping[str, str], STORAGE] = field(default_factory=dict, repr=False)
    """Options for the store under `delta`."""

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if bool(self.url) == bool(self.delta):
            yield "", "give exactly one of url and delta"
        elif self.url and not re.match(r"jdbc:|[A-Za-z][\w+]*://", self.url):
            yield "url", "write it like postgresql://user@host/db or sqlite:///shop.db"


@dataclass(frozen=True, kw_only=True)
class TableSpec(Model):
    """Rows in a database. With no table and no query, it stands for all tables of a schema."""

    connection: ConnectionSpec
    table: Annotated[str | None, NAME] = None
    sql: Annotated[SqlText | None, SQL_TEXT] = None
    where: Annotated[SqlText | None, SQL_TEXT] = None


@dataclass(frozen=True, kw_only=True)
class DeltaSpec(Model):
    delta: str
    version: int | None = None
    timestamp: datetime | None = None
    storage: Mapping[str, str] = field(default_factory=dict, repr=False)
