"""Any other database that SQLAlchemy has a dialect for. Values are as exact as its driver's."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from tieout.connections import address, base, python_rows
from tieout.connections.base import Column, Connection, Extract, TableName
from tieout.errors import TieoutError

_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog", "sys")


class Database(Connection):
    product = "SQLAlchemy"
    backslash_escapes = None
    nests_queries = False

    def quoted(self, name: str) -> str:
        dialect = self._link.dialect
        stored = dialect.denormalize_name(name) if dialect.requires_name_normalize else name
        quoted = dialect.identifier_preparer.quote_identifier(stored)
        return quoted.replace("%%", "%") if dialect.paramstyle.endswith("format") else quoted

    def _connect(self) -> None:
        found = address.parse(self.spec.url)
        url = sa.URL.create(
            self.spec.url.partition("://")[0],
            self.spec.user or found.user,
            self.spec.password or found.password,
            found.host,
            found.port,
            found.database or None,
            found.options,
        )
        try:
            engine = sa.create_engine(url, poolclass=sa.NullPool)
        except (sa.exc.NoSuchModuleError, ImportError) as error:
            lacking = getattr(error, "name", None) or f"a SQLAlchemy dialect for {url.drivername}"
            raise TieoutError(
                f"{self.label} needs {lacking}, which is not installed. Check the URL, or install "
                "it."
            ) from None
        self._link = engine.connect()
        with suppress(NotImplementedError, AttributeError):
            levels = engine.dialect.get_isolation_level_values(
                self._link.connection.dbapi_connection  # type: ignore[arg-type]
            )
            # SQL Server lists SNAPSHOT even where it is off, and its REPEATABLE READ takes locks.
            if "REPEATABLE READ" in levels and engine.dialect.name != "mssql":
                self._link.execution_options(isolation_level="REPEATABLE READ")
        try:
            self._link.exec_driver_sql("SET TRANSACTION READ ONLY")
        except sa.exc.DBAPIError:  # Not every database can promise it. Nothing is ever committed.
            self._link.rollback()
        self._inspector = sa.inspect(self._link)
        self.default_schema = self._inspector.default_schema_name

    def _close(self) -> None:
        self._link.close()

    def _cancel(self) -> None:
        driver = self._link.connection.dbapi_connection
        getattr(driver, "cancel", self._link.invalidate)()

    def _list_tables(self) -> list[TableName]:
        inspector = self._inspector
        schemas = [
            each for each in inspector.get_schema_names() if each.lower() not in _SYSTEM_SCHEMAS
        ]
        return [
            TableName(schema, name, is_view)
            for schema in dict.fromkeys([self.default_schema, *schemas])
            for is_view in (False, True)
            for name in (inspector.get_view_names if is_view else inspector.get_table_names)(schema)
        ]

    def _columns(self, query: str, table: TableName | None) -> list[Column]:
        assert table is not None
        found = self._inspector.get_columns(table.name, table.schema)
        return [self._column(each["name"], each["type"]) for each in found]

    def _column(self, name: str, declared: sa.types.TypeEngine[object]) -> Column:
        sql = self.quoted(name)
        if isinstance(declared, sa.JSON):  # A driver would read its numbers as floats.
            as_text = sa.cast(sa.literal_column("x"), sa.Text).compile(dialect=self._link.dialect)
            return Column(name, base.JSON, str(as_text).replace("(x ", f"({sql} ", 1))
        if isinstance(declared, (sa.CHAR, sa.NCHAR)):
            return Column(name, None, f"rtrim({sql})")
        is_whole = isinstance(declared, sa.Integer)
        if is_whole or (isinstance(declared, sa.Numeric) and not isinstance(declared, sa.Float)):
            return Column(
                name,
                base.ANY_NUMBER,
                sql,
                sql,
                f"CAST({sql} AS DECIMAL(38, 0))" if is_whole else sql,
            )
        is_moment = isinstance(declared, (sa.Date, sa.DateTime))
        return Column(name, base.ANY_MOMENT if is_moment else None, sql, sql if is_moment else None)

    def _primary_key(self, table: TableName) -> list[str]:
        return self._inspector.get_pk_constraint(table.name, table.schema)["constrained_columns"]

    def _extract(self, query: str, columns: Sequence[Column] | None, to: Path) -> Extract:
        options = {"stream_results": True, "no_parameters": True}
        try:
            with self._link.exec_driver_sql(query, execution_options=options) as result:
                columns = columns or [Column(name, None, "") for name in result.keys()]  # noqa: SIM118
                names, declared = [each.name for each in columns], [each.type for each in columns]
                return python_rows.extract(result.fetchmany, names, declared, to)
        except sa.exc.DBAPIError as error:
            raise error.orig or error from None
