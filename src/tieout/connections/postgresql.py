"""PostgreSQL, by COPY as CSV."""

import selectors
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import psycopg
from psycopg import pq

from tieout.connections import address, postgresql_types
from tieout.connections.base import CONNECT_SECONDS, Column, Extract, TableName
from tieout.connections.checksums import Checksumming
from tieout.spec.connections import ConnectionSpec
from tieout.values.types import TEXT

_Session = psycopg.Connection[tuple[Any, ...]]
_MOST_SESSIONS = 2
_MOST_ARGUMENTS = 99
_BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_TABLES = """
    SELECT nspname, relname, relkind NOT IN ('r', 'p') OR relispartition
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_|^information_schema$'
    ORDER BY 1, 2"""
_TYPES = """
    SELECT oid, CASE WHEN typtype = 'c' THEN 'record' WHEN typcategory = 'A' THEN typname::text
        WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname::text ELSE 'text' END
    FROM pg_type WHERE oid = ANY(%s)"""
_PRIMARY_KEY = """
    SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS k(number, place)
    JOIN pg_attribute ON attnum = number
    WHERE conrelid = %s::regclass AND attrelid = conrelid AND contype = 'p' ORDER BY place"""


def connect(spec: ConnectionSpec) -> _Session:
    """A session in which values have their plain spelling."""
    found = address.parse(spec.url)
    settings: dict[str, Any] = {
        "host": found.host,
        "port": found.port,
        "dbname": found.database or None,
        "user": spec.user or found.user,
        "password": spec.password or found.password,
        "application_name": "tieout",
        "connect_timeout": CONNECT_SECONDS,
        "keepalives_idle": 60,
        **found.options,
        "client_encoding": "UTF8",
    }
    return psycopg.connect(autocommit=True, prepare_threshold=None, **settings)


class Database(Checksumming):
    product = "PostgreSQL"
    spans_schemas = True

    def __init__(self, spec: ConnectionSpec, on_sql: Callable[[str], None]) -> None:
        super().__init__(spec, on_sql)
        self._sessions: list[_Session] = []
        self._idle: list[_Session] = []
        self._turns = threading.Semaphore(_MOST_SESSIONS)

    def _connect(self) -> None:
        # This one runs no SQL of the user's, so no error can end the snapshot that others share.
        self._holder = self._begin("")
        [(self.default_schema, self._snapshot)] = self._holder.execute(
            "SELECT current_schema(), pg_export_snapshot()"
        )

    def _begin(self, snapshot: str) -> _Session:
        session = connect(self.spec)
        self._sessions.append(session)
        # The server's own limit is a second line of defence, should this process be killed.
        milliseconds = min(int(self.spec.timeout.total_seconds() * 1000) + 5000, 2**31 - 1)
        settings = (
            f"{postgresql_types.SETTINGS}; SET statement_timeout = {milliseconds}; "
            "SET synchronize_seqscans = off; SET jit = off"
        ).replace("SET ", "SET LOCAL ")
        if self.spec.schema:
            settings += (
                f"; SELECT set_config('search_path', {self.literal(self.quoted(self.spec.schema))}"
                " || ',' || current_setting('search_path'), true)"
            )
        session.execute(f"{_BEGIN}; {snapshot}{settings}".encode())
        return session

    @contextmanager
    def _session(self) -> Iterator[_Session]:
        """One that fails is not used again."""
        try:
            session = self._idle.pop()
        except IndexError:
            session = self._begin(f"SET TRANSACTION SNAPSHOT {self.literal(self._snapshot)}; ")
        try:
            yield session
        except BaseException:
            session.close()
            raise
        self._idle.append(session)

    def _close(self) -> None:
        for session in self._sessions:
            session.close()

    def _cancel(self) -> None:
        self._holder.close()
        for session in (each for each in self._sessions if not each.closed):
            session.cancel_safe(timeout=5)

    def _turn_to_extract(self) -> AbstractContextManager[object]:
        return self._turns

    def _list_tables(self) -> list[TableName]:
        return [TableName(*row) for row in self._holder.execute(_TABLES)]

    def _columns(self, query: str, table: TableName | None) -> list[Column]:
        with self._session() as session:
            described = session.execute(query.encode()).description or []
        names: dict[int, str] = dict(
            self._holder.execute(_TYPES, [[each.type_code for each in described]]).fetchall()
        )
        return [
            postgresql_types.column(
                each.name, self.quoted(each.name), names[each.type_code], each.precision, each.scale
            )
            for each in described
        ]

    def _primary_key(self, table: TableName) -> list[str]:
        return [name for (name,) in self._holder.execute(_PRIMARY_KEY, [self.qualified(table)])]

    def _extract(self, query: str, columns: Sequence[Column] | None, to: Path) -> Extract:
        assert columns is not None
        with self._session() as session, to.open("wb") as file:
            copy = f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER)"
            rows, longest, may_misfit = _copy_out(session.pgconn, copy, file)
        names, types = [each.name for each in columns], [each.type or TEXT for each in columns]
        return Extract(to, "csv", names, types, rows, longest, may_misfit)

    def _joined(self, texts: Sequence[str]) -> str:
        if len(texts) > _MOST_ARGUMENTS:
            half = len(texts) // 2
            texts = [self._joined(texts[:half]), self._joined(texts[half:])]
        return texts[0] if len(texts) == 1 else f"concat_ws(',', {', '.join(texts)})"

    def _counted(self, text: str) -> str:
        return f"length({text}) || ':' || {text}"

    def _digest(self, text: str, bits: int) -> str:
        if self._holder.info.parameter_status("server_encoding") != "UTF8":
            text = f"convert_to({text}, 'UTF8')"
        return f"('x' || left(md5({text}), {bits // 4}))::bit({bits})::int8"


def _copy_out(link: pq.abc.PGconn, copy: str, file: BinaryIO) -> tuple[int, int, bool]:
    """The count of rows, a bound on their size, and whether any may hold NaN or a year BC.

    Through libpq itself, since psycopg's own loop takes longer over a row than the server does.
    """
    longest, may_misfit, take = 0, False, link.get_copy_data
    with selectors.DefaultSelector() as ready:
        ready.register(link.socket, selectors.EVENT_READ)

        def wait() -> None:
            ready.select()
            link.consume_input()

        def outcome(expected: pq.ExecStatus) -> pq.abc.PGresult:
            while link.is_busy():
                wait()
            result = link.get_result()
            if result is None or result.status != expected:
                raise psycopg.OperationalError(
                    result.get_error_message() if result else link.get_error_message()
                )
            return result

        link.nonblocking = 0
        link.send_query_params(copy.encode(), None)
        outcome(pq.ExecStatus.COPY_OUT)
        size = 0
        while size >= 0:
            lines = []
            size, line = take(1)
            while size > 0:
                lines.append(line)
                size, line = take(1)
            file.write(chunk := b"".join(lines))
            longest = max(longest, len(chunk))
            may_misfit = may_misfit or b"NaN" in chunk or b" BC" in chunk
            if size == 0:
                wait()
        rows = outcome(pq.ExecStatus.COMMAND_OK).command_tuples or 0
        link.get_result()
        link.nonblocking = 1
    return rows, longest, may_misfit
