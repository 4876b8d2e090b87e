"""Any database with a JDBC driver. Java reads each cell as text and hands over Arrow batches."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jpype
import pyarrow as pa
import pyarrow.compute as pc

from tieout.connections import address, base, postgresql_types, python_rows
from tieout.connections.base import Column, Connection, Extract, TableName
from tieout.errors import TieoutError
from tieout.values.types import TEXT, ColumnType, Kind

_ROWS_PER_BATCH = 10_000
_REPEATABLE_READ, _H2_SNAPSHOT = 4, 6
# By the constants of java.sql.Types.
_WHOLE, _EXACT, _PADDED = (-6, 5, 4, -5), (2, 3), (1, -15)
_BYTES, _ARRAY, _STRUCT = (-2, -3, -4, 2004), 2003, 2002
_TYPES = {
    7: base.FLOAT,
    6: base.DOUBLE,
    8: base.DOUBLE,
    16: base.BOOLEAN,
    -7: base.BOOLEAN,
    91: base.DATE,
    92: base.TIME,
    93: base.TIMESTAMP,
    2014: base.INSTANT,
}
_BY_NAME = {"uuid": base.UUID, "json": base.JSON, "decfloat": base.ANY_NUMBER, "year": base.BIGINT}
_SERIALS = {"smallserial": "int2", "serial": "int4", "bigserial": "int8"}
_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog", "sys", "mysql", "performance_schema")
_starting = threading.Lock()


def _start_java() -> None:
    with _starting:
        if jpype.isJVMStarted():
            return
        package = find_spec("jaydebeapiarrow")
        assert package and package.origin
        try:
            jpype.startJVM(
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "-Duser.timezone=UTC",
                "-Dfile.encoding=UTF-8",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=off",
                "-XX:+UseSerialGC",
                classpath=list(Path(package.origin).parent.glob("lib/*.jar")),
                convertStrings=True,
                interrupt=False,
            )
        except jpype.JVMNotFoundException:
            raise TieoutError(
                "JDBC needs Java 11 or later. Install it, or set JAVA_HOME."
            ) from None


def driver_for(url: str, jars: Sequence[str], name: str | None) -> Any:
    label = address.label(url)
    for jar in (each for each in jars if not Path(each).is_file()):
        raise TieoutError(f"The jar {jar} does not exist. Check the path.")
    _start_java()
    files = [jpype.JClass("java.io.File")(each).toURI().toURL() for each in jars]
    loader = jpype.JClass("java.net.URLClassLoader")(jpype.JClass("java.net.URL")[:](files))
    if name:
        try:
            drivers = [loader.loadClass(name).getConstructor().newInstance()]
        except jpype.JClass("java.lang.ClassNotFoundException"):
            raise TieoutError(f"No jar of {label} holds the class {name}. Check both.") from None
    else:
        interface = jpype.JClass("java.sql.Driver").class_
        drivers = list(jpype.JClass("java.util.ServiceLoader").load(interface, loader))
    for driver in drivers:
        if driver.acceptsURL(url):
            return driver
    raise TieoutError(
        f"No driver takes {label}. Name its jar with --jar and, if need be, its class "
        "with --driver."
    )


class Database(Connection):
    product = "JDBC"
    backslash_escapes = None
    nests_queries = False

    def _connect(self) -> None:
        driver = driver_for(self.spec.url, self.spec.jar, self.spec.driver)
        login = jpype.JClass("java.util.Properties")()
        for name, value in {"user": self.spec.user, "password": self.spec.password}.items():
            if value is not None:
                login.setProperty(name, value)
        if self.spec.url.startswith("jdbc:h2:") and "ifexists" not in self.spec.url.lower():
            login.setProperty("IFEXISTS", "TRUE")  # H2 would create a database that is misspelt.
        self._link = link = driver.connect(self.spec.url, login)
        self._statement: Any = None
        self._driver, self._awkward = str(driver.getClass().getName()), set[str]()
        about = link.getMetaData()
        self._product = about.getDatabaseProductName()
        self.quote = about.getIdentifierQuoteString().strip() or '"'
        self.nests_queries = self._product in ("PostgreSQL", "H2")
        if self._product == "PostgreSQL":
            link.createStatement().execute(postgresql_types.SETTINGS)
        link.setReadOnly(True)
        link.setAutoCommit(False)
        # SQL Server's REPEATABLE READ takes locks.
        level = _H2_SNAPSHOT if self._product == "H2" else _REPEATABLE_READ
        if about.supportsTransactionIsolationLevel(level) and "Microsoft" not in self._product:
            link.setTransactionIsolation(level)
        self.default_schema = link.getSchema() or link.getCatalog()

    def for_cluster(self, columns: Sequence[Column]) -> dict[str, str] | None:
        url = self.spec.url
        is_embedded = (
            self._product in ("H2", "SQLite", "DuckDB", "Apache Derby") and "://" not in url
        )
        if is_embedded or any(each.read in self._awkward for each in columns):
            return None
        # Under that scheme, Spark reads the names of the columns as their values.
        if url.startswith("jdbc:mariadb:"):
            mark = "&" if "?" in url else "?"
            url = f"{url.replace('mariadb', 'mysql', 1)}{mark}permitMysqlScheme"
        plain = f"{postgresql_types.SETTINGS}; SET default_transaction_read_only = on"
        options = {
            "url": url,
            "driver": self._driver,
            "user": self.spec.user,
            "password": self.spec.password,
            "queryTimeout": str(int(self.spec.timeout.total_seconds()) + 1),
            "sessionInitStatement": plain if self._product == "PostgreSQL" else None,
        }
        return {name: value for name, value in options.items() if value is not None}

    def _close(self) -> None:
        self._link.rollback()
        self._link.close()

    def _cancel(self) -> None:
        self._statement.cancel()

    def _list_tables(self) -> list[TableName]:
        found = self._link.getMetaData().getTables(self._link.getCatalog(), None, "%", None)
        tables = []
        for catalog, schema, name, kind in _texts_of(found, 1, 2, 3, 4):
            is_data = kind and ("TABLE" in kind or "VIEW" in kind) and "SYSTEM" not in kind
            if is_data and (schema or catalog or "").lower() not in _SYSTEM_SCHEMAS:
                tables.append(TableName(schema or catalog, name, "VIEW" in kind))
        return tables

    def _primary_key(self, table: TableName) -> list[str]:
        about = self._link.getMetaData()
        found = _texts_of(about.getPrimaryKeys(self._link.getCatalog(), *table[:2]), 5, 4)
        return [name for _, name in sorted(found, key=lambda row: int(row[0]))]

    def _columns(self, query: str, table: TableName | None) -> list[Column]:
        with self._run(query) as found:
            return self._described(found.getMetaData())

    def _run(self, query: str) -> Any:
        self._statement = self._link.createStatement()
        self._statement.setFetchSize(_ROWS_PER_BATCH)
        with suppress(jpype.JException):
            self._statement.setQueryTimeout(int(self.spec.timeout.total_seconds()) + 5)
        return self._statement.executeQuery(query)

    def _described(self, about: Any) -> list[Column]:
        return [self._column(about, n) for n in range(1, about.getColumnCount() + 1)]

    def _column(self, about: Any, n: int) -> Column:
        name, code = about.getColumnLabel(n), int(about.getColumnType(n))
        declared, sql = about.getColumnTypeName(n).lower(), self.quoted(name)
        precision, scale = int(about.getPrecision(n)), int(about.getScale(n))
        if self._product == "PostgreSQL":
            declared = "record" if code == _STRUCT else _SERIALS.get(declared, declared)
            declared = "_array" if code == _ARRAY and declared[0] != "_" else declared
            return postgresql_types.column(name, sql, declared, precision, scale)
        if code in (*_BYTES, *_PADDED, _ARRAY, _STRUCT):  # Their text is not their value.
            self._awkward.add(sql)
        if declared in _BY_NAME:
            return Column(name, _BY_NAME[declared], sql)
        if code in _WHOLE:
            return Column(name, base.BIGINT, sql, sql, f"CAST({sql} AS DECIMAL(38, 0))")
        if code in _EXACT:
            # Some drivers give scale 0 where there is none, and a cast would then round.
            found = base.number_type(precision, scale) if scale > 0 else base.ANY_NUMBER
            return Column(name, found, sql, sql, sql)
        if code in (_ARRAY, _STRUCT):
            return Column(name, base.JSON, sql)
        found = base.BINARY if code in _BYTES else _TYPES.get(code, TEXT)
        if found.kind in (Kind.DATE, Kind.TIME) and scale > 6:
            found = ColumnType(found.kind)
        return Column(name, found, sql, sql if found.kind in (Kind.DATE, Kind.BOOLEAN) else None)

    def _extract(self, query: str, columns: Sequence[Column] | None, to: Path) -> Extract:
        with self._run(query) as found:
            about = found.getMetaData()
            columns = columns or self._described(about)
            codes = [int(about.getColumnType(n + 1)) for n in range(len(columns))]
            # A UUID may call itself binary. Any other column of bytes has no text of its own.
            is_bytes = [
                code in _BYTES and each.type == base.BINARY
                for code, each in zip(codes, columns, strict=True)
            ]
            is_slow = any(is_bytes) or {_ARRAY, _STRUCT} & set(codes)
            batches = _cell_by_cell(found, codes, is_bytes) if is_slow else _in_bulk(found)
            unpadded = (
                [
                    pc.utf8_rtrim(each, " ") if code in _PADDED else each
                    for each, code in zip(arrays, codes, strict=True)
                ]
                for arrays in batches
            )
            rows = python_rows.write_texts(unpadded, len(columns), to)
        names, types = [each.name for each in columns], [each.type for each in columns]
        return Extract(to, "parquet", names, types, rows)


def _texts_of(found: Any, *positions: int) -> list[list[Any]]:
    rows = []
    with found:
        while found.next():
            rows.append([found.getString(each) for each in positions])
    return rows


def _in_bulk(found: Any) -> Iterator[list[pa.Array]]:
    adapter = jpype.JPackage("org").apache.arrow.adapter.jdbc
    extension = jpype.JPackage("org").jaydebeapiarrow.extension
    text = jpype.JClass("org.apache.arrow.vector.types.pojo.ArrowType$Utf8")()
    config = (
        adapter.JdbcToArrowConfigBuilder()
        .setAllocator(extension.AllocatorSingleton.getChildAllocator())
        .setTargetBatchSize(_ROWS_PER_BATCH)
        .setJdbcToArrowTypeConverter(lambda _: text)
        # Always as if NULL could come: drivers say that it cannot even of an outer join.
        .setJdbcConsumerGetter(
            lambda _type, n, _nullable, vector, _config: (
                adapter.consumer.VarCharConsumer.createConsumer(vector, n, True)
            )
        )
        .build()
    )
    with adapter.JdbcToArrow.sqlToArrowVectorIterator(found, config) as batches:
        while batches.hasNext():
            with batches.next() as batch:
                addresses = map(int, extension.JDBCUtils.exportNextBatch(batch))
                yield pa.RecordBatch._import_from_c(*addresses).columns


def _cell_by_cell(
    found: Any, codes: Sequence[int], is_bytes: Sequence[bool]
) -> Iterator[list[pa.Array]]:
    """The text of an array is ambiguous, and bytes have none."""

    def cell(n: int) -> str | None:
        if is_bytes[n]:
            return None if (held := found.getBytes(n + 1)) is None else bytes(held).hex()
        if codes[n] in (_ARRAY, _STRUCT):
            held = _plain(found.getObject(n + 1))
            return None if held is None else python_rows.as_json(held, "")
        return found.getString(n + 1)  # type: ignore[no-any-return]

    rows: list[list[str | None]] = []
    while (more := found.next()) or rows:
        if more:
            rows.append([cell(n) for n in range(len(codes))])
        if not more or len(rows) == _ROWS_PER_BATCH:
            yield [pa.array(each, pa.large_string()) for each in zip(*rows, strict=True)]
            rows = []
        if not more:
            return


def _plain(value: Any) -> Any:
    java = jpype.JClass
    if isinstance(value, java("java.sql.Array")):
        value = value.getArray()
    elif isinstance(value, java("java.sql.Struct")):
        value = value.getAttributes()
    if isinstance(value, jpype.JByte[:]):
        return bytes(value)
    if isinstance(value, jpype.JArray):
        return [_plain(each) for each in value]
    if isinstance(value, java("java.lang.Boolean")):
        return bool(value)
    if isinstance(value, java("java.lang.Number")):
        return Decimal(value.toString())
    return value if value is None else str(value)
