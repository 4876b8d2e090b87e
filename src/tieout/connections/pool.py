"""Opens each database once for a run, so that all its tables come from one snapshot."""

import threading
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import quote

from tieout import extras
from tieout.connections import address
from tieout.errors import TieoutError
from tieout.spec.connections import ConnectionSpec

if TYPE_CHECKING:
    from tieout.connections.base import Connection

# By scheme: our module, which has a class Database, and the library and the extra that it needs.
_ROUTES = {
    **dict.fromkeys(("postgresql", "postgres"), ("postgresql", "psycopg", "postgresql")),
    **dict.fromkeys(("mysql", "mariadb"), ("mysql", "pymysql", "mysql")),
    "sqlite": ("sqlite", "sqlite3", ""),
    "duckdb": ("duck", "duckdb", ""),
    "jdbc": ("jdbc", "jaydebeapiarrow", "jdbc"),
    "hive": ("hive", "impala", "hive"),
}
_ANY_OTHER = ("alchemy", "sqlalchemy", "")


def route_of(url: str) -> str:
    """The name of our module for a database, once its driver is known to be installed."""
    module, library, extra = _ROUTES.get(address.scheme_of(url), _ANY_OTHER)
    extras.require(library, extra, f"Connecting to {address.label(url)}")
    return module


class Pool:
    def __init__(self, on_sql: Callable[[str], None] = lambda _: None) -> None:
        self._on_sql = on_sql
        self._locks: dict[object, threading.Lock] = {}
        self._opened: dict[object, Connection | TieoutError] = {}

    def get(
        self, spec: ConnectionSpec, table: str | None = None
    ) -> "tuple[Connection, str | None]":
        """The connection that reaches a table, and its name there."""
        parts = address.name_parts(table or "")
        if len(parts) == 3 and route_of(spec.url) == "postgresql":
            # PostgreSQL reaches another database only by connecting to it.
            if parts[0] != address.parse(spec.url).database:
                mark = "&" if "?" in spec.url.rpartition("@")[2] else "?"
                spec = replace(spec, url=f"{spec.url}{mark}dbname={quote(parts[0])}")
            table = ".".join('"' + each.replace('"', '""') + '"' for each in parts[1:])
        identity = (spec.url, spec.user, spec.password, spec.schema, spec.timeout)
        with self._locks.setdefault(identity, threading.Lock()):
            if identity not in self._opened:
                module = import_module(f"tieout.connections.{route_of(spec.url)}")
                self._opened[identity] = connection = module.Database(spec, self._on_sql)
                try:
                    connection.open()
                except TieoutError as error:
                    self._opened[identity] = error
        if isinstance(opened := self._opened[identity], TieoutError):
            raise opened
        return opened, table

    def interrupt(self) -> None:
        """Stop the statements that other threads wait for."""
        for opened in list(self._opened.values()):
            if not isinstance(opened, TieoutError):
                opened.interrupt()

    def close(self) -> None:
        while self._opened:
            if not isinstance(opened := self._opened.popitem()[1], TieoutError):
                opened.close()
