"""Random tables in random formats, against the naive reference."""

import json
from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reference import cells_agree, compare_rows
from support import outcomes, seeds, write, write_csv

import tieout

WORDS = [
    "a",
    "A",
    "a ",
    " a",
    "NULL",
    "x,y",
    'say "hi"',
    '"',
    "two\nlines",
    "Łódź",
    "東京",
    "k;1",
    "'a",
]
COLUMNS = {
    "whole": (
        pa.int64(),
        lambda r: r.choice([0, -1, 7, 2**53, 2**53 + 1, -(2**63), r.randrange(10**6)]),
    ),
    "money": (pa.decimal128(18, 2), lambda r: Decimal(r.randrange(-(10**7), 10**7)).scaleb(-2)),
    "wide": (
        pa.decimal128(38, 2),
        lambda r: Decimal(r.choice(["-0.01", "0.00", "1" * 25 + ".01", "1" * 25 + ".02"])),
    ),
    "real": (
        pa.float64(),
        lambda r: r.choice(
            [0.0, -0.0, 0.1, 0.1 + 0.2, 0.3, 1e-7, 1e22, float("inf"), float("nan"), r.random()]
        ),
    ),
    "word": (pa.string(), lambda r: r.choice(WORDS)),
    "day": (pa.date32(), lambda r: date(1960, 1, 1) + timedelta(r.randrange(30_000))),
    "at": (
        pa.timestamp("us"),
        lambda r: (
            datetime(1969, 12, 31)
            + timedelta(microseconds=r.choice([0, 1, 500_000, 86_400 * 10**6, r.randrange(10**15)]))
        ),
    ),
    "flag": (pa.bool_(), lambda r: r.random() < 0.5),
}


def random_cell(random, name):
    return None if random.random() < 0.08 else COLUMNS[name][1](random)


def as_arrow(name, rows, names):
    types = {column: COLUMNS[column][0] if column in COLUMNS else pa.int32() for column in names}
    return pa.Table.from_pylist(rows, pa.schema(types))


def as_parquet(name, rows, names):
    pq.write_table(as_arrow(name, rows, names), f"{name}.parquet")
    return f"{name}.parquet"


def as_csv(name, rows, names):
    return write_csv(f"{name}.csv", [names, *(row.values() for row in rows)])


def as_german_csv(name, rows, names):
    def spelt(cell):
        if isinstance(cell, (Decimal, float)):
            return f"{cell:,}".translate(str.maketrans(",.", ".,"))
        if isinstance(cell, date):
            return cell.strftime(
                "%d.%m.%Y %H:%M:%S.%f" if isinstance(cell, datetime) else "%d.%m.%Y"
            )
        return str(cell).upper() if isinstance(cell, bool) else cell

    lines = [names, *([spelt(cell) for cell in row.values()] for row in rows)]
    path = write_csv(f"{name}.csv", lines, delimiter=";", lineterminator="\r\n")
    return tieout.File(path, decimal=",", date_order="dmy")


def as_json_lines(name, rows, names):
    def spelt(cell):
        return str(cell) if isinstance(cell, Decimal) else json.dumps(cell, default=str)

    lines = ("{" + ",".join(f'"{k}":{spelt(v)}' for k, v in row.items()) + "}\n" for row in rows)
    return write(f"{name}.jsonl", "".join(lines))


FORMATS = [
    (as_csv, as_csv),
    (as_parquet, as_parquet),
    (as_csv, as_parquet),
    (as_german_csv, as_csv),
    (as_arrow, as_german_csv),
    (as_json_lines, as_arrow),
]


def compared(formats, source, target, **settings):
    names = list((source or target)[0])
    sides = [
        save(name, rows, names)
        for save, name, rows in zip(formats, "ab", (source, target), strict=True)
    ]
    return tieout.diff(*sides, **settings)


def ids(table):
    return sorted(int(each) for each in table["id"].to_pylist())


@seeds(12)
def test_planted_differences_come_back_exactly(seed, on_each_engine, at_any_size):
    random = Random(seed)
    source = [
        {"id": n, **{name: random_cell(random, name) for name in COLUMNS}} for n in range(150)
    ]
    target = [dict(row) for row in source]
    changed = {name: set() for name in COLUMNS}
    for row in random.sample(target[5:140], 40):
        name = random.choice(list(COLUMNS))
        row[name] = random_cell(random, name)
        if not cells_agree(row[name], source[row["id"]][name]):
            changed[name].add(row["id"])
    source, target = source[5:], random.sample(target[:140], 140)

    result = compared(FORMATS[seed % len(FORMATS)], source, target, key="id")

    assert outcomes(result) == compare_rows(source, target, ["id"])
    assert ids(result.mismatched) == sorted(set().union(*changed.values()))
    assert ids(result.source_only) == list(range(140, 150))
    assert ids(result.target_only) == list(range(5))
    assert result.columns == {name: len(rows) for name, rows in changed.items() if rows}
    assert sum(cause.count for cause in result.causes) == sum(outcomes(result)[1:])


def crowded(random, count):
    """Few keys and few values, so that many rows could pair with many others."""
    return [
        {
            "id": random.choice([1, 2, 3, 4, 5, None]),
            "word": random.choice(["a", "a", "b"]),
            "money": random.choice([None, *(Decimal(100 + n).scaleb(-2) for n in range(9))]),
            "real": random.choice([float("nan"), 98.0, 99.0, 100.0, 101.0, 102.5]),
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize("key", [["id"], ["id", "word"], []], ids=str)
@pytest.mark.parametrize(
    "tolerance", [{}, {"money": "0.01"}, {"money": "0.02", "real": "1%"}], ids=str
)
@pytest.mark.parametrize("seed", range(3))
def test_repeated_keys_in_any_order_and_from_either_side(seed, key, tolerance, as_if_large):
    random = Random(f"{seed} {key} {tolerance}")
    formats = FORMATS[seed]
    source, target = crowded(random, 90), crowded(random, 80)
    settings = {"key": key, "no_key": not key, "tolerance": tolerance}

    result = compared(formats, source, target, **settings)
    mismatched, source_only = result.mismatched, result.source_only
    assert outcomes(result) == compare_rows(source, target, key, tolerance)

    shuffled = compared(formats, random.sample(source, 90), random.sample(target, 80), **settings)
    assert (shuffled.counts, shuffled.columns) == (result.counts, result.columns)
    assert repr(shuffled.mismatched.to_pylist()) == repr(mismatched.to_pylist())

    mirrored = compared(formats[::-1], target, source, **settings)
    matched, changed, only_here, only_there = outcomes(result)
    assert outcomes(mirrored) == [matched, changed, only_there, only_here]
    assert mirrored.columns == result.columns
    assert repr(mirrored.target_only.drop("cause").to_pylist()) == repr(
        source_only.drop("cause").to_pylist()
    )


@seeds(6)
def test_tolerances_agree_with_exact_fractions(seed, on_each_engine):
    random = Random(seed)
    tolerance = ["0.01", "1%", "0.000001", "12.5%", "3", "0"][seed]
    source, target = [], []
    for n in range(300):
        value = Decimal(random.randrange(-(10**5), 10**5)).scaleb(random.choice([-4, -2, 0, 14]))
        bound = Decimal(tolerance.rstrip("%")) * (-value / 100 if "%" in tolerance else 1)
        source.append({"id": n, "v": f"{value:f}"})
        target.append(
            {"id": n, "v": f"{value + bound + random.choice([-1, 0, 0, 1]) * Decimal('1e-7'):f}"}
        )

    result = compared((as_csv, as_csv), source, target, key="id", tolerance={"v": tolerance})

    beyond = [
        a["id"]
        for a, b in zip(source, target, strict=True)
        if not cells_agree(Decimal(a["v"]), Decimal(b["v"]), tolerance)
    ]
    assert 0 < len(beyond) < 300
    assert ids(result.mismatched) == beyond
