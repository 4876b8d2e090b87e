"""Databases: against reladiff, with push-down, and each connector alone."""

import atexit
import json
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack, chdir
from functools import cache, partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb

from bench.data import FOLDER, Pair
from bench.measure import HERE, counts_of, measure, peer, require_equal, script, tieout

sys.path.append(str(HERE.parent / "tests"))
import databases
import servers

COLUMNS = {
    "customer": "int",
    "email": "varchar(40)",
    "status": "varchar(10)",
    "amount": "decimal(18, 2)",
    "rate": "double precision",
    "booked": "date",
    "updated": "timestamp",
    "active": "boolean",
    "note": "varchar(20)",
}
_DEFINITION = ", ".join(f"{name} {kind}" for name, kind in {"id": "bigint", **COLUMNS}.items())
_running = ExitStack()
atexit.register(_running.close)


@cache
def server(name: str) -> str:
    return _running.enter_context(getattr(servers, name)())


def empty(system: str) -> databases.Database:
    FOLDER.mkdir(exist_ok=True)
    with chdir(_running.enter_context(TemporaryDirectory(dir=FOLDER))):
        return databases.create(system, server)


@cache
def filled(system: str, rows: int, side: str) -> databases.Database:
    """With a table t, which is one side of the generated pair."""
    db, pair = empty(system), Pair(rows, "csv")
    file = pair.files()["ab".index(side)]
    if db.dialect == "postgresql":
        db.run(f"create table t ({_DEFINITION})")
        with (
            db.cursor() as cursor,
            cursor.copy("copy t from stdin csv header") as copy,
            open(file, "rb") as stream,
        ):
            shutil.copyfileobj(stream, copy)
        db.run("alter table t add primary key (id)", "vacuum freeze analyze t", "checkpoint")
    elif system == "duckdb":
        db.run(f"create table t ({_DEFINITION})", f"copy t from '{file}'")
    elif system == "h2":
        db.run(f"create table t ({_DEFINITION}) as select * from csvread('{file}')")
    elif system == "hive":
        db.run(f"create table t using parquet as select * from parquet.`{Pair(rows).files()[0]}`")
    else:
        db.run(f"create table t ({_DEFINITION.replace('timestamp', 'datetime')})")
        texts = f"read_csv('{file}', all_varchar = true)"
        found = duckdb.execute(f"select * replace (active::bool::int as active) from {texts}")
        marks = ", ".join(["?" if system == "sqlite" else "%s"] * (len(COLUMNS) + 1))
        with db.cursor() as cursor:
            cursor.execute("begin")
            cursor.executemany(f"insert into t values ({marks})", found.fetchall())
            cursor.execute("commit")
    return db


@cache
def copy_of(rows: int, differing: int) -> databases.Database:
    source, target = filled("postgresql", rows, "a"), empty("postgresql")
    name, own = (db.url.rpartition("/")[2] for db in (source, target))
    source.run(f"drop database {own}", f"create database {own} template {name}")
    changed = f"select id from t order by md5(id::text) limit {differing}"
    target.run(f"update t set amount = amount + 1 where id in ({changed})", "vacuum analyze t")
    return target


def against_reladiff(rows: int, *, differs: bool) -> str:
    source = filled("postgresql", rows, "a")
    target = filled("postgresql", rows, "b") if differs else copy_of(rows, 0)
    commands = {
        "tieout": tieout("diff", f"{source.url}#t", f"{target.url}#t"),
        "reladiff": peer("reladiff", source.url, target.url, ",".join(COLUMNS)),
    }
    ours, theirs = measure(commands, 1 if rows > 10**6 else 3).values()
    counts = counts_of(ours)
    lacking = [counts["mismatched"] + counts[f"{side}_only"] for side in ("source", "target")]
    require_equal("PostgreSQL", lacking, json.loads(theirs.printed))
    return f"{ours} | {theirs} | {theirs.seconds / ours.seconds:.1f}"


def pushed_down(rows: int, differing: int) -> str:
    urls = [db.url for db in (filled("postgresql", rows, "a"), copy_of(rows, differing))]
    travelled = []
    for flags in ([], ["--push-down"]):
        with databases.Wire(urls[0]) as source, databases.Wire(urls[1]) as target:
            command = tieout("diff", f"{source.url}#t", f"{target.url}#t", *flags)
            [found] = measure({"tieout": command}, 1).values()
            travelled.append(source.bytes + target.bytes)
        require_equal("push-down", counts_of(found)["mismatched"], differing)
    direct = tieout("diff", *(f"{url}#t" for url in urls), "--push-down")
    [timing] = measure({"tieout": direct}, 1).values()
    return f"{timing} | {travelled[1]:,} | {100 * travelled[1] / travelled[0]:.2f}%"


def connector(system: str, rows: int = 1_000_000) -> str:
    if system == "delta":
        import pyarrow.parquet as pq
        from deltalake import write_deltalake

        arguments = [str(Path(_running.enter_context(TemporaryDirectory()), "t"))]
        write_deltalake(arguments[0], pq.read_table(Pair(rows).files()[0]))
    else:
        db = filled(system, rows, "a")
        arguments = [f"{db.url}#t", *db.jar]
    runs = [measure({system: script("fetch", *arguments)}, 1)[system] for _ in range(3)]
    count, seconds = map(median, zip(*(json.loads(each.printed) for each in runs), strict=True))
    return f"{count:,} | {seconds:.2f} | {round(count / seconds, -3):,.0f}"


AGAINST_RELADIFF: dict[str, Callable[[], str]] = {
    f"PostgreSQL, {millions}M rows, {'1% differ' if differs else 'none differs'}": partial(
        against_reladiff, millions * 10**6, differs=differs
    )
    for millions in (1, 10)
    for differs in (True, False)
}
PUSHED_DOWN: dict[str, Callable[[], str]] = {
    f"Checksums of {millions}M rows, {differing} differ": partial(
        pushed_down, millions * 10**6, differing
    )
    for millions, differing in ((1, 0), (1, 100), (10, 100))
}
CONNECTORS: dict[str, Callable[[], str]] = {
    f"Connector: {title}": partial(connector, system)
    for system, title in {
        "postgresql": "PostgreSQL",
        "mariadb": "MariaDB",
        "sqlite": "SQLite",
        "duckdb": "DuckDB",
        "sqlalchemy": "SQLAlchemy, on psycopg",
        "jdbc-postgresql": "JDBC, PostgreSQL",
        "h2": "JDBC, H2",
        "hive": "HiveServer2",
        "delta": "Delta",
    }.items()
}
