"""The little that differs between a hub in SQLite and one in PostgreSQL."""

import io
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from tieout.connections import address
from tieout.connections.pool import route_of
from tieout.errors import TieoutError
from tieout.hub import formats
from tieout.hub.columns import SqliteExactSum
from tieout.spec.connections import ConnectionSpec

if TYPE_CHECKING:
    import pyarrow as pa

WAIT_SECONDS = 600
"""For another writer to finish."""
_WRITE_LOCK = 0x7469656F7574


class NoHub(TieoutError):
    pass


class Store(ABC):
    """One writer at a time. Readers never wait, and see only what is committed."""

    def __init__(self, url: str, label: str, dialect: str) -> None:
        self.label, self._secrets = label, address.secrets_in(url)
        self.engine = sa.create_engine(
            dialect,
            creator=self._connect,
            poolclass=sa.QueuePool,
            max_overflow=-1,
            pool_pre_ping=True,
            hide_parameters=True,
        )

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._explained(), self.engine.connect() as link:
            link.exec_driver_sql(self._BEGIN_READING)
            yield link

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self._explained(), self.engine.connect() as link:
            link.exec_driver_sql(self._BEGIN_WRITING)
            yield link
            link.commit()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            said = str(getattr(error, "orig", error)).partition("\nCONTEXT")[0]
            said = " ".join(address.scrubbed(said, self._secrets).split())
            raise TieoutError(
                f"The hub {self.label} could not be used, and is as it was: {said.rstrip('.')}."
            ) from None

    _BEGIN_READING: str
    _BEGIN_WRITING: str

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def insert(
        self, link: sa.Connection, table: sa.Table, batches: "Iterable[pa.RecordBatch]"
    ) -> None:
        """Many rows, in the table's own order of columns. Dates and amounts come as text."""

    @abstractmethod
    def alive(self, process: int) -> AbstractContextManager[object]:
        """Holds a lock that the system frees however this process ends."""

    @abstractmethod
    def is_alive(self, process: int) -> bool: ...

    @abstractmethod
    def damage(self, link: sa.Connection) -> list[str]: ...

    @abstractmethod
    def compact(self) -> None: ...


class SqliteStore(Store):
    _BEGIN_READING, _BEGIN_WRITING = "BEGIN", "BEGIN IMMEDIATE"

    def __init__(self, path: Path) -> None:
        self.path = path
        super().__init__("", str(path), "sqlite://")

    def _connect(self) -> sqlite3.Connection:
        link = sqlite3.connect(
            self.path, WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        for attempts_left in range(200, -1, -1):
            try:
                link.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # While two processes switch a new file over, SQLite does not wait by itself.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                    raise
                time.sleep(0.05)
        link.executescript("PRAGMA cache_size = -131072; PRAGMA journal_size_limit = 67108864")
        link.create_aggregate("exact_sum", 1, SqliteExactSum)  # type: ignore[arg-type]
        return link

    def insert(
        self, link: sa.Connection, table: sa.Table, batches: "Iterable[pa.RecordBatch]"
    ) -> None:
        driver: Any = link.connection.driver_connection
        statement = f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(table.columns))})"
        for batch in batches:
            driver.executemany(statement, zip(*batch.to_pydict().values(), strict=True))

    @contextmanager
    def alive(self, process: int) -> Iterator[None]:
        try:
            with (
                self._explained(),
                closing(sqlite3.connect(self._lock_file(process), check_same_thread=False)) as lock,
            ):
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                yield
        finally:
            with suppress(OSError):
                self._lock_file(process).unlink()

    def is_alive(self, process: int) -> bool:
        try:
            with closing(sqlite3.connect(self._lock_file(process), timeout=0)) as lock:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            return True
        self._lock_file(process).unlink(missing_ok=True)
        return False

    def _lock_file(self, process: int) -> Path:
        return self.path.with_name(f"{self.path.name}-run-{process:x}")

    def damage(self, link: sa.Connection) -> list[str]:
        return [
            each for (each,) in link.exec_driver_sql("PRAGMA integrity_check(5)") if each != "ok"
        ]

    def compact(self) -> None:
        with self._explained(), closing(self._connect()) as link:
            link.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


class PostgresqlStore(Store):
    _BEGIN_READING = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
    _BEGIN_WRITING = (
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
        f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'; SET LOCAL work_mem = '128MB'; "
        "SET LOCAL default_statistics_target = 5; "
        f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
    )

    def __init__(self, url: str) -> None:
        self._url = url
        super().__init__(url, address.label(url), "postgresql+psycopg://")

    def _connect(self) -> Any:
        from tieout.connections.postgresql import connect

        link = connect(ConnectionSpec(url=self._url))
        link.execute("SET TimeZone = 'UTC'; SET DateStyle = ISO; SET jit = off")
        link.autocommit = False
        return link

    def insert(
        self, link: sa.Connection, table: sa.Table, batches: "Iterable[pa.RecordBatch]"
    ) -> None:
        from pyarrow import csv

        driver: Any = link.connection.driver_connection
        with driver.cursor().copy(f"COPY {table.name} FROM STDIN (FORMAT csv)") as copy:
            for batch in batches:
                csv.write_csv(batch, lines := io.BytesIO(), csv.WriteOptions(include_header=False))
                copy.write(lines.getbuffer())

    @contextmanager
    def alive(self, process: int) -> Iterator[None]:
        with self._explained(), closing(self._connect()) as lock:
            lock.execute("SELECT pg_advisory_lock(%s)", [process])
            lock.commit()
            yield

    def is_alive(self, process: int) -> bool:
        with self.reading() as link:
            return not link.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(process)))

    def damage(self, link: sa.Connection) -> list[str]:
        return []

    def compact(self) -> None:
        """Autovacuum does that."""


def open_store(location: str, *, create: bool) -> Store:
    store = _store_at(location, create=create)
    try:
        with store.reading() as link:
            version = formats.version_of(link, store.label)
        if version is None and not create:
            raise _no_hub(store.label)
        if version != formats.current_version():
            with store.writing() as link:
                formats.bring_up_to_date(link, store.label)
    except BaseException:
        store.close()
        raise
    return store


def _store_at(location: str, *, create: bool) -> Store:
    if address.is_url(location) and address.scheme_of(location) != "sqlite":
        if route_of(location) != "postgresql":
            raise TieoutError(
                f"A hub is a SQLite file or a PostgreSQL database, and {address.label(location)} "
                "is neither."
            )
        return PostgresqlStore(location)
    path = Path(address.parse(location).database if address.is_url(location) else location)
    if not path.exists() and not create:
        raise _no_hub(str(path))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TieoutError(
            f"The hub {path} cannot be created: {error.strerror}. Name another under hub, or run "
            "with --no-hub."
        ) from None
    return SqliteStore(path)


def _no_hub(label: str) -> TieoutError:
    return NoHub(f"There is no hub at {label} yet. `tieout run` makes it.")
