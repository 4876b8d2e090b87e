"""What typed values equal, among themselves and against text."""

from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import differing, said, write_csv, write_query

import tieout
from tieout.spec.amounts import EXACT

PAIRS = [
    ("0.1::float", "0.1::double", True),
    ("64841250::float", "64841250", True),
    ("0.1::float", "0.1::float::double", False),
    ("9007199254740993::bigint", "9007199254740992::double", False),
    ("1e22::double", "10000000000000000000000::hugeint", True),
    ("18446744073709551615::ubigint", "-1::bigint", False),
    ("-1::integer", "4294967295::uinteger", False),
    ("'0.5'::decimal(38,37)", "'0.5'::decimal(38,1)", True),
    ("'-0.5'::decimal(1,1)", "-0.5::double", True),
    ("'nan'::float", "-'nan'::double", True),
    ("0::bigint", "null::bigint", False),
    ("true", "1", True),
    ("'12.50'", "12.5", True),
    ("''", "null::integer", False),
    ("'1.0'", "'1'", False),
    ("date '2024-01-01'", "timestamp '2024-01-01 00:00:00'", True),
    ("date '2024-01-01'", "timestamp '2024-01-01 00:00:00.000001'", False),
    ("date '2024-01-01'", "20240101", False),
    ("timestamptz '2024-01-01 01:00:00+01'", "timestamp '2024-01-01'", True),
    ("'2024-01-01 00:00:00.000000001'::timestamp_ns", "timestamp '2024-01-01'", False),
    ("'2024-01-01 00:00:00.000001'::timestamp_ns", "timestamp '2024-01-01 00:00:00.000001'", True),
    ("'infinity'::date", "'infinity'::timestamp", True),
    ("'infinity'::date", "'-infinity'::timestamp", False),
    ("time '08:30:00'", "'8:30'", True),
    ("time '08:30:00'", "time '08:30:00.000001'", False),
    ("interval 1 month", "interval 30 day", False),
    ("'123e4567-e89b-12d3-a456-426614174000'::uuid", "'123E4567E89B12D3A456426614174000'", True),
    (
        "'00000000-0000-0001-0000-000000000002'::uuid",
        "'00000000-0000-0002-0000-000000000001'::uuid",
        False,
    ),
    ("'ab'::blob", "'ab'", True),
    ("'\\x00'::blob", "''::blob", False),
    ("'b'::enum('a', 'b')", "'b'::enum('b', 'z')", True),
    ("[1, 2]", "[1.0, 2.0]", True),
    ("[null]::int[]", "[]::int[]", False),
    ("['a,b']", "['a', 'b']", False),
    ("['1']", "[1]", False),
    ("[[1], [2]]", "[[1, 2]]", False),
    ("{a: 1, b: 'x'}", "{b: 'x', a: 1.0}", True),
    ("{a: null::int}", "null::struct(a int)", False),
    ("map {'a': 1, 'b': 2}", "map {'b': 2, 'a': 1}", True),
    ("map {'a': 1, 'b': 2}", "map {'a': 2, 'b': 1}", False),
    (
        "{a: [0.10::decimal(5,2)], d: date '2024-01-01'}",
        """'{"d": "2024-01-01", "a": [0.1]}'::json""",
        True,
    ),
    ("[(-0.01)::decimal(38,2)]", "[0::decimal(38,2)]", False),
]


@pytest.mark.parametrize(("left", "right", "is_equal"), PAIRS)
def test_pair_of_values(left, right, is_equal):
    source, target = (
        write_query("a.parquet", f"select 1 id, {left} v"),
        write_query("b.parquet", f"select 1 id, {right} v"),
    )
    assert tieout.diff(source, target, key="id").ok == is_equal
    assert tieout.diff(target, source, key="v").ok == is_equal


@pytest.mark.parametrize(
    ("value", "equal", "unequal"),
    [
        ("8", ["8", "8.0", "8.000"], ["8.4", "7.5", "08", "8e0", "", "0x8"]),
        ("9007199254740993", ["9007199254740993.0"], ["9007199254740992.0"]),
        ("1.25::decimal(5,2)", ["1.25", "1.2500"], ["1.251", "1.245"]),
        ("0.1::double", ["0.1", "0.10", "1e-01"], ["0.10000000000000001"]),
        ("null::integer", [""], ["x", "0", "99999999999", "0.5"]),
        ("date '2024-01-02'", ["2024-01-02", "2024-01-02 00:00:00"], ["2024-01-02 08:00:00"]),
        (
            "timestamp '2024-01-02 03:04:05'",
            ["2024-01-02T03:04:05"],
            ["2024-01-02 03:04:05.0000001", "2024-01-02 03:04:05+01"],
        ),
        ("true", ["TRUE"], ["yes", "false"]),
        ("''", [""], [" "]),
    ],
)
def test_text_against_a_typed_value(value, equal, unequal, at_any_size):
    cells = [equal[0]] * 30 + equal + unequal
    source = write_csv("a.csv", [("id", "v"), *enumerate(cells)])
    target = write_query("b.parquet", f"select i id, {value} v from range({len(cells)}) t(i)")
    assert differing(tieout.diff(source, target, key="id")) == list(
        range(len(cells) - len(unequal), len(cells))
    )


@pytest.mark.parametrize(
    ("floats", "bits"), [(np.float16, np.uint16), (np.float32, np.uint32), (np.float64, np.uint64)]
)
def test_a_float_stands_for_its_shortest_spelling(floats, bits):
    values = np.random.default_rng(1).integers(0, np.iinfo(bits).max, 3000, bits).view(floats)
    values = values[np.isfinite(values) & (np.abs(values) >= np.finfo(floats).tiny)]
    spelt = [np.format_float_positional(each, trim="-") for each in values]
    typed, text = (pa.table({"id": range(len(values)), "v": each}) for each in (values, spelt))
    assert differing(result := tieout.diff(typed, text, key="id", decimal=".")) == []
    assert "compared as number" in said(result)


WIDE = "1" * 45
NARROWLY_APART = {
    "decimal256": [pa.array([Decimal(f"{WIDE}.0{n}")], pa.decimal256(50, 2)) for n in (1, 2)],
    "nested decimal256": [
        pa.array([[Decimal(f"{WIDE}.0{n}")]], pa.list_(pa.decimal256(50, 2))) for n in (1, 2)
    ],
    "zoned nanoseconds": [pa.array([n], pa.timestamp("ns", "Asia/Tokyo")) for n in (1, 2)],
    "time of day": [pa.array([n], pa.time64("ns")) for n in (1, 2)],
    "duration": [pa.array([n], pa.duration("ns")) for n in (1, 2)],
    "nested duration": [pa.array([[n]], pa.list_(pa.duration("ns"))) for n in (1, 2)],
}


@pytest.mark.parametrize("arrays", NARROWLY_APART.values(), ids=NARROWLY_APART)
def test_nothing_is_rounded_on_the_way_in(arrays):
    tables = [pa.table({"id": [1], "v": each}) for each in arrays]
    for name, table in zip("ab", tables, strict=True):
        pq.write_table(table, f"{name}.parquet")
    assert differing(tieout.diff(*tables, key="id")) == [1]
    assert differing(tieout.diff("a.parquet", "b.parquet", key="id")) == [1]
    assert tieout.diff("a.parquet", tables[0], key="id").ok


def test_an_infinite_time_is_near_nothing():
    pairs = [("infinity", "infinity"), ("infinity", "-infinity"), ("infinity", "2024-01-01")]
    pairs.append(("2024-01-01", "2024-01-02"))
    files = []
    for name, times in zip("ab", zip(*pairs, strict=True), strict=True):
        cells = f"unnest({list(range(len(times)))}) id, unnest({list(times)})::timestamp v"
        files.append(write_query(f"{name}.parquet", f"select {cells}"))
    assert differing(tieout.diff(*files, key="id", tolerance={"v": "200000000d"})) == [1, 2]


def test_durations_equal_across_units():
    source, target = (
        pa.table({"v": pa.array([timedelta(seconds=90)], pa.duration(unit))})
        for unit in ("s", "ns")
    )
    assert tieout.diff(source, target).ok


def test_one_second_in_parquet_is_not_one_millisecond():
    for unit in ("s", "ms"):
        pq.write_table(pa.table({"v": pa.array([1], pa.duration(unit))}), f"{unit}.parquet")
    assert not tieout.diff("s.parquet", "ms.parquet").ok


def test_int96_keeps_nanoseconds_and_far_years():
    def written(name, array):
        pq.write_table(
            pa.table({"id": [1], "v": array}), name, use_deprecated_int96_timestamps=True
        )
        return name

    one, two = (written(f"{n}.parquet", pa.array([n], pa.timestamp("ns"))) for n in (1, 2))
    assert not tieout.diff(one, two, key="id").ok
    far = pa.array([datetime(9999, 12, 31)])
    assert tieout.diff(written("far.parquet", far), pa.table({"id": [1], "v": far}), key="id").ok


def test_only_cells_that_needed_a_tolerance_are_counted_as_tolerated():
    source, target = (
        pa.table({"id": [1, 2, 3], "v": [1, 2, 3]}),
        pa.table({"id": [1, 2, 3], "v": [1.0, 2.5, 9.0]}),
    )
    assert "1 cell matched within tolerance" in said(
        tieout.diff(source, target, key="id", tolerance={"v": 1})
    )


@pytest.mark.parametrize(
    ("kind", "allowed", "start", "inside", "outside"),
    [
        (pa.decimal128(18, 2), "0.019", "9999999999999999.99", "-0.01", "-0.02"),
        (pa.decimal128(18, 2), "0.01", "9999999999999999.99", "-0.01", "-19999999999999999.98"),
        (pa.decimal128(38, 2), "0.01", "9" * 36, "-0.01", "-1" + "9" * 35 + "8"),
        (pa.int64(), "1.5", str(2**63 - 1), "-1", str(1 - 2**64)),
        (pa.int8(), "254", "127", "-254", "-255"),
        (pa.timestamp("us"), "1999ns", "0", "1", "-2"),
    ],
    ids=str,
)
def test_a_tolerance_at_the_ends_of_a_type(kind, allowed, start, inside, outside):
    def table(*steps):
        cells = [EXACT.add(Decimal(start), Decimal(step)) for step in steps]
        cells = cells if pa.types.is_decimal(kind) else list(map(int, cells))
        return pa.table(
            {"id": [0, 1, 2], "v": pa.array([*cells, None if any(steps) else cells[0]], kind)}
        )

    result = tieout.diff(table(0, 0), table(inside, outside), key="id", tolerance={"v": allowed})
    assert result.mismatched["id"].to_pylist() == [1, 2]
