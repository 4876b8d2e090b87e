"""One suite of types for every system.

Each case has values that lie as close together as the type allows. They must equal the same values
in a Parquet file, and none may equal its neighbour.
"""

import random
import struct
from dataclasses import dataclass

import pytest
from databases import SYSTEMS
from support import outcomes, write_query

import tieout


@dataclass
class Case:
    reference: str
    """The type in the Parquet file."""
    values: list[str]
    types: dict[str, str]
    spelt: dict[str, list[str]] | None = None
    """Where a dialect needs other SQL than a cast of the same text."""


def everywhere(declared, **others):
    every = dict.fromkeys(("sqlite", "duckdb", "postgresql", "mariadb", "h2", "hive"), declared)
    return {dialect: each for dialect, each in (every | others).items() if each}


def floats(code, bits):
    draw = random.Random(5).getrandbits
    found = (struct.unpack(code, draw(bits).to_bytes(bits // 8))[0] for _ in range(60))
    return [repr(each) for each in found if 1e-37 < abs(each) < 1e300]


LONG = "1" + "0" * 40
CASES = {
    "bigint": Case("bigint", ["9223372036854775807", "9223372036854775806", "-9223372036854775807", "0"], everywhere("bigint")),
    "unsigned": Case("ubigint", ["18446744073709551615", "18446744073709551614"], {"mariadb": "bigint unsigned", "duckdb": "ubigint"}),
    "zerofill": Case("int", ["7", "70", "0"], {"mariadb": "int(6) zerofill"}),
    "decimal": Case("decimal(38, 18)", ["12345678901234567890.123456789012345678", "12345678901234567890.123456789012345679", "-0.01", "0", "100"], everywhere("decimal(38, 18)", sqlite=None)),
    "wide decimal": Case("varchar", [f"{LONG}.00000000000000000001", f"{LONG}.00000000000000000002"], {"postgresql": "numeric", "mariadb": "decimal(65, 20)", "h2": "decimal(65, 20)"}),
    "huge integer": Case("varchar", ["170141183460469231731687303715884105727", "170141183460469231731687303715884105726"], {"duckdb": "hugeint"}),
    "decimal NaN": Case("double", ["NaN", "1.5", "0"], {"postgresql": "numeric(10, 2)"}),
    "numeric infinity": Case("double", ["Infinity", "-Infinity", "NaN", "1"], {"postgresql": "numeric"}),
    "money": Case("decimal(19, 2)", ["1234567.89", "1234567.88", "-5", "92233720368547758.07"], {"postgresql": "money"}),
    "double": Case("double", ["0.1", "0.10000000000000002", "-1.2345678901234567e-300", *floats("d", 64)], everywhere("double precision", hive="double", sqlite=None)),
    "real": Case("double", ["0.1", "0.30000000000000004", "0.3", "1e20"], {"sqlite": "real"}),
    "float": Case("float", ["0.1", "16777216", "16777218", "1.2345678", "1.2345679", *floats("f", 32)], everywhere("real", mariadb="float", hive="float", sqlite=None)),
    "not finite": Case("double", ["NaN", "Infinity", "-Infinity", "0"], everywhere("double precision", hive="double", mariadb=None, sqlite=None)),
    "boolean": Case("boolean", ["true", "false"], everywhere("boolean"), {each: ["true", "false"] for each in ("sqlite", "mariadb")}),
    "bits": Case("int", ["5", "0"], {"mariadb": "bit(9)"}, {"mariadb": ["b'101'", "b'0'"]}),
    "text": Case("varchar", ["a", "A", "a ", "á", "", " ", "NULL", 'say "x", y', "one\r\ntwo", "one\ntwo", "\\.", "\\N", "😀", "😁", "1", "1.0"], everywhere("varchar(20)", hive="string")),
    "padded": Case("varchar", ["a", " a", ""], everywhere("char(5)", duckdb=None), {"sqlite": ["'a    '", "' a'", "' '"]}),
    "enum": Case("varchar", ["new", "paid"], {"postgresql": "mood", **dict.fromkeys(("mariadb", "duckdb", "h2"), "enum('paid', 'new')")}),
    "date": Case("date", ["2024-02-29", "2024-03-01", "9999-12-31", "1900-01-01"], everywhere("date")),
    "infinite date": Case("date", ["infinity", "-infinity", "9999-12-31"], {"postgresql": "date", "duckdb": "date"}),
    "before Christ": Case("timestamp", ["0044-03-15 (BC) 10:00:00", "0044-03-15 10:00:00"], {"postgresql": "timestamp"}, {"postgresql": ["'0044-03-15 10:00:00 BC'", "'0044-03-15 10:00:00'"]}),
    "zero date": Case("varchar", ["0000-00-00", "2024-00-10", "2024-01-10"], {"mariadb": "date"}),
    "timestamp": Case("timestamp", ["2024-03-31 02:30:00.012", "2024-03-31 02:30:00.12", "2024-03-31 02:30:00.120001", "2024-03-31 00:00:00"], everywhere("timestamp", mariadb="datetime(6)", hive="timestamp_ntz")),
    "nanoseconds": Case("timestamp_ns", ["2024-03-31 02:30:00.123456789", "2024-03-31 02:30:00.123456788"], {"duckdb": "timestamp_ns", "h2": "timestamp(9)", "sqlite": "datetime"}),
    "instant": Case("timestamptz", ["2024-10-27 02:30:00+02:00", "2024-10-27 02:30:00+01:00"], everywhere("timestamp with time zone", mariadb="timestamp null", hive="timestamp", sqlite="datetime"), {"mariadb": ["'2024-10-27 00:30:00'", "'2024-10-27 01:30:00'"]}),
    "time": Case("time", ["23:59:59.999999", "23:59:59.999998", "00:00:00"], everywhere("time(6)", hive=None, duckdb="time")),
    "long time": Case("varchar", ["838:59:59", "-01:00:00", "01:00:00"], {"mariadb": "time"}),
    "interval": Case("varchar", ["1 month", "30 days", "2 months 00:00:00.000001"], {"postgresql": "interval", "duckdb": "interval"}),
    "uuid": Case("uuid", ["0a0eebc9-9c0b-4ef8-bb6d-6bb9bd380a11", "0a0eebc9-9c0b-4ef8-bb6d-6bb9bd380a12"], everywhere("uuid", hive=None)),
    "json": Case("json", ['{"b": 0.10000000000000000001, "a": [1, null]}', '{"b": 0.1, "a": [1, null]}', '{"b": "0.1", "a": [1, null]}', "null"], everywhere("json", postgresql="jsonb", hive=None), {"h2": ["""json '{"b": 0.10000000000000000001, "a": [1, null]}'""", """json '{"a":[1,null],"b":0.1}'""", """json '{"b": "0.1", "a": [1, null]}'""", "json 'null'"]}),
    "texts": Case("varchar[]", ["[a, b]", "['a, b']", """['a","b']""", "[NULL]", "['NULL']"], {"postgresql": "text[]", "duckdb": "varchar[]", "h2": "varchar array", "hive": "array<string>"}, {dialect: [f"array{start}{each}{end}" for each in ("'a', 'b'", "'a, b'", """'a","b'""", "null", "'NULL'")] for dialect, start, end in [("postgresql", "[", "]"), ("h2", "[", "]"), ("hive", "(", ")")]}),
    "decimals": Case("decimal(30, 20)[]", ["[0.10000000000000000001]", "[0.1]"], {"postgresql": "numeric[]", "h2": "decimal(30, 20) array", "hive": "array<decimal(30, 20)>"}, {"postgresql": ["array[0.10000000000000000001]", "array[0.1]"], "h2": ["array[0.10000000000000000001]", "array[0.1]"], "hive": ["array(0.10000000000000000001)", "array(0.1)"]}),
    "binary": Case("blob", ["\\x00\\xFF", "\\x00", "", "00"], everywhere("blob", postgresql="bytea", h2="varbinary", hive="binary"), {"postgresql": ["'\\x00ff'", "'\\x00'", "''", "'00'"]} | {each: ["x'00ff'", "x'00'", "x''", "x'3030'"] for each in ("sqlite", "mariadb", "h2", "hive")}),
}  # fmt: skip
# psycopg, as SQLAlchemy's driver, refuses these or spells them its own way.
BEYOND_THE_DRIVER = {"money", "infinite date", "before Christ", "interval"}


def literal(dialect, text, declared):
    if dialect == "hive":
        return "cast('" + text.replace("\\", "\\\\").replace("'", "\\'") + f"' as {declared})"
    return "'" + text.replace("'", "''") + "'"


def filled(db, case, table):
    declared = case.types[db.dialect]
    values = (case.spelt or {}).get(db.dialect) or [
        literal(db.dialect, each, declared) for each in case.values
    ]
    rows = ", ".join(f"({n}, {each})" for n, each in enumerate([*values, "null"]))
    db.run(f"create table {table} (id int, v {declared})", f"insert into {table} values {rows}")


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_type_arrives_exact(system, database):
    db, wrong = database(system), {}
    if db.dialect == "postgresql":
        db.run("create type mood as enum ('paid', 'new')")
    for number, (name, case) in enumerate(CASES.items()):
        if db.dialect not in case.types or (system == "sqlalchemy" and name in BEYOND_THE_DRIVER):
            continue
        filled(db, case, f"t{number}")
        values = [*(literal("", each, "") for each in case.values), "null"]
        count = len(values)
        for shift, expected in ((0, [count, 0, 0, 0]), (1, [0, count, 0, 0])):
            rows = ", ".join(
                f"({(n + shift) % count}, {each}::{case.reference})"
                for n, each in enumerate(values)
            )
            file = write_query("reference.parquet", f"from (values {rows}) t(id, v)")
            try:
                with tieout.diff(db.table(f"t{number}"), file, key="id") as result:
                    if outcomes(result) != expected:
                        wrong[name, shift] = str(result)
            except tieout.TieoutError as error:
                wrong[name, shift] = str(error)
    assert not wrong, "\n".join(f"{name}: {said}" for name, said in wrong.items())


@pytest.mark.parametrize(
    "systems",
    [("postgresql", "postgresql"), ("postgresql", "mariadb"), ("mariadb", "mariadb")],
    ids="-".join,
)
def test_checksums_tell_every_value_from_its_neighbour_as_a_value_and_as_a_key(systems, database):
    dbs = [database(each) for each in systems]
    for db in (each for each in dbs if each.dialect == "postgresql"):
        db.run("create type mood as enum ('paid', 'new')")
    for number, (name, case) in enumerate(CASES.items()):
        if not {*systems} <= case.types.keys():
            continue
        count, table = len(case.values) + 1, f"t{number}"
        for db in dbs:
            filled(db, case, table)
        same, shifted = (
            dbs[1].table(table),
            dbs[1].table(sql=f"select (id + 1) % {count} as id, v from {table}"),
        )
        for key in ("id", "v"):
            pushed = [
                tieout.diff(dbs[0].table(table), each, key=key, push_down=True)
                for each in (same, shifted)
            ]
            assert list(map(outcomes, pushed)) == [[count, 0, 0, 0], [0, count, 0, 0]], (name, key)
            if name not in ("json", "texts", "decimals", "double", "float") and not (
                key == "v" and "" in case.values
            ):
                assert f"{count} rows matched by checksum" in str(pushed[0]), (name, key)


def test_a_sqlite_column_may_mix_types(database):
    a, b = database("sqlite"), database("sqlite")
    a.run(
        "create table t (id integer primary key, n numeric, anything)",
        "insert into t values (1, 9007199254740993, x'61'), (2, 1.5, 7), (3, 'n/a', ''), (4, 2, "
        "'b')",
    )
    b.run(
        "create table t (id integer primary key, n numeric, anything)",
        "insert into t values (1, 9007199254740992, '61'), (2, 1.50, 7), (3, 'n/a', null), (4, "
        "2.0, 'b')",
    )
    result = tieout.diff(a.table("t"), b.table("t"))
    assert (result.counts["matched"], result.columns) == (2, {"n": 1, "anything": 2})


def test_no_verdict_depends_on_the_settings_of_a_session(database):
    odd, plain = database("postgresql"), database("mariadb")
    name = odd.url.rpartition("/")[2]
    settings = [
        "DateStyle = 'SQL, DMY'",
        "TimeZone = 'Asia/Kathmandu'",
        "extra_float_digits = -3",
        "bytea_output = escape",
        "client_encoding = LATIN1",
    ]
    odd.run(
        "create table t as select 1 id, timestamptz '2024-02-01 10:00Z' a, "
        "0.1234567890123456::float8 f, 'é€'::text s",
        *(f"alter database {name} set {each}" for each in settings),
    )
    plain.run(
        "create table t (id int, a timestamp, f double, s char(9) collate utf8mb4_general_ci)",
        "insert into t values (1, '2024-02-01 10:00', 0.1234567890123456, 'é€')",
    )
    for push_down in (False, True):
        assert outcomes(
            tieout.diff(odd.table("t"), plain.table("t"), key="id", push_down=push_down)
        ) == [1, 0, 0, 0]


@pytest.mark.parametrize("system", ["postgresql", "mariadb"])
def test_long_cells_and_a_lone_column_of_nulls(system, database):
    db = database(system)
    kind = "text" if system == "postgresql" else "longtext"
    db.run(
        f"create table t (v {kind})",
        "insert into t values (null), (repeat('x', 9000000)), (''), (null)",
    )
    file = write_query(
        "t.parquet", "from (values (null), (repeat('x', 9000000)), (''), (null)) t(v)"
    )
    assert outcomes(tieout.diff(db.table("t"), file, no_key=True)) == [4, 0, 0, 0]


def test_a_row_past_the_packet_limit_is_an_error_and_no_null(database):
    db = database("mariadb")
    db.run(
        "create table t (id int primary key, v longblob)",
        "insert into t values (1, repeat('x', 9000000))",
        "create table u like t",
        "insert into u values (1, repeat('y', 9000000))",
    )
    for push_down in (False, True):
        with pytest.raises(tieout.TieoutError, match="max_allowed_packet"):
            tieout.diff(db.table("t"), db.table("u"), push_down=push_down)


@pytest.mark.parametrize("system", ["postgresql", "mariadb"])
def test_large_extracts_are_compared_as_unparsed_records(system, database, as_if_large, cli):
    db = database(system)
    rows = "(null, null, null), ('', 1, ''), ('a,\"b', 2, null), ('c', 3, 'x\ny'), ('d', null, '')"
    filler = ", ".join(f"('k{n}', {n}, 'v')" for n in range(50))
    for table in "st":
        db.run(
            f"create table {table} (k varchar(9), n decimal(5, 2), v varchar(9), other int)",
            f"insert into {table} (k, n, v) values {rows}, {filler}",
        )
    db.run(
        "update t set v = null where k = ''",
        "update t set n = 4 where k = 'c'",
        "delete from t where k is null",
    )
    ran = cli(f"diff {db.url}#s {db.url}#t --key k --ignore other --json --show-sql")
    assert list(ran.check["counts"].values()) == [55, 54, 52, 2, 1, 0, 0]
    assert ran.check["columns"] == {"n": 1, "v": 1} and "arrow_" in ran.err
