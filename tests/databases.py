"""Empty databases of every system, and a way to write to each that does not go through Tieout."""

import socket
import sqlite3
import threading
import uuid
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import pytest

import tieout

JARS = {name: f"/usr/share/java/{name}.jar" for name in ("h2", "postgresql")}
WAREHOUSES = ["sqlite", "duckdb", "postgresql", "mariadb"]
SYSTEMS = [
    *WAREHOUSES,
    "sqlalchemy",
    "jdbc-postgresql",
    "h2",
    pytest.param("hive", marks=pytest.mark.xdist_group("spark")),
]


def fresh_name():
    return f"t{uuid.uuid4().hex[:12]}"


@dataclass(frozen=True)
class Database:
    dialect: str
    url: str
    """As Tieout is given it."""
    own_url: str
    jar: list[str] = field(default_factory=list)

    def table(self, name=None, **settings):
        return tieout.Table(self.url, name, jar=self.jar, **settings)

    def run(self, *statements):
        """The rows of the last."""
        with self.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            is_query = statements[-1].lower().startswith("select")
            return [tuple(row) for row in cursor.fetchall()] if is_query else None

    @contextmanager
    def cursor(self):
        with (
            closing(_CONNECT[self.dialect](self.own_url)) as link,
            closing(link.cursor()) as cursor,
        ):
            yield cursor


def create(system, server):
    name = fresh_name()
    if system in ("sqlite", "duckdb"):
        path = str(Path(f"{name}.{system}").absolute())
        _CONNECT[system](path).close()
        return Database(system, f"{system}:///{path}", path)
    if system == "h2":
        url = f"jdbc:h2:{Path(name).absolute()};DATABASE_TO_LOWER=TRUE"
        return Database("h2", url, url, [JARS["h2"]])
    dialect = system if system in ("mariadb", "hive") else "postgresql"
    root = server(dialect)
    Database(dialect, "", root + "/postgres" * (dialect == "postgresql")).run(
        f"create database {name}"
    )
    made = Database(dialect, f"{root}/{name}", f"{root}/{name}")
    if system == "sqlalchemy":
        from sqlalchemy.dialects import registry

        # PostgreSQL under a name that Tieout has no route of its own for.
        registry.register("elsewhere", "sqlalchemy.dialects.postgresql.psycopg", "dialect")
        return replace(made, url=made.url.replace("postgresql", "elsewhere"))
    if system == "jdbc-postgresql":
        parts = urlsplit(made.url)
        url = (
            f"jdbc:postgresql://127.0.0.1:{parts.port}/{name}?user=tester&password={parts.password}"
        )
        return replace(made, url=url, jar=[JARS["postgresql"]])
    return made


def _postgresql(url):
    import psycopg

    return psycopg.connect(url, autocommit=True)


def _mariadb(url):
    import pymysql

    parts = urlsplit(url)
    return pymysql.connect(
        host=parts.hostname,
        port=parts.port,
        user=parts.username,
        password=parts.password,
        database=parts.path[1:] or None,
        autocommit=True,
        sql_mode="NO_BACKSLASH_ESCAPES",
        init_command="set time_zone = '+00:00'",
    )


def _hive(url):
    from impala.dbapi import connect

    parts = urlsplit(url)
    return connect(parts.hostname, parts.port, parts.path[1:] or None, auth_mechanism="PLAIN")


class _H2:
    description = None

    def __init__(self, url):
        import jpype

        from tieout.connections.jdbc import driver_for

        self._link = driver_for(url, [JARS["h2"]], None).connect(
            url, jpype.JClass("java.util.Properties")()
        )

    def cursor(self):
        return self

    def execute(self, statement):
        self._link.createStatement().execute(statement)

    def close(self):
        self._link.close()


_CONNECT = {
    "sqlite": lambda path: sqlite3.connect(path, isolation_level=None),
    "duckdb": duckdb.connect,
    "postgresql": _postgresql,
    "mariadb": _mariadb,
    "hive": _hive,
    "h2": _H2,
}


class Wire:
    """Stands between Tieout and a server, counts the bytes, and can cut the line."""

    def __init__(self, url, cut_after=None):
        self.bytes, self._cut_after = 0, cut_after
        self._port = urlsplit(url.removeprefix("jdbc:")).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}", f":{self._listener.getsockname()[1]}")
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = (
                    self._listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self._port)),
                )
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, start, end):
        with suppress(OSError):
            while chunk := start.recv(2**16):
                self.bytes += len(chunk)
                if self._cut_after is not None and self.bytes > self._cut_after:
                    break
                end.sendall(chunk)
        for each in (start, end):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        start.close()
