"""Keys of whole numbers take shortcuts. Each must give what the naive reference gives."""

from random import Random

import pyarrow as pa
import pytest
from reference import compare_rows
from support import outcomes, write_csv

import tieout
from tieout.checks.rows import pairing

# Keys that one side or the other also gets, and whether the keys are still places in an array.
EXTRAS = {
    "none": ([], True),
    "repeated": ([3, 3, 41], True),
    "null": ([None], False),
    "far apart": ([-(2**62)], False),
}


def sides(first, extras):
    random = Random(f"{first} {extras}")
    keys = [first + n for n in range(60)]
    more = [each if each is None or each < 0 else first + each for each in extras]
    return [
        [
            {"id": key, "v": random.choice("aaaab")}
            for key in random.sample(keys, 50) + random.sample(more, max(len(more) - side, 0))
        ]
        for side in (0, 1)
    ]


def as_csv(name, rows):
    return write_csv(f"{name}.csv", [("id", "v"), *(row.values() for row in rows)])


@pytest.fixture
def scattered(as_if_large, monkeypatch):
    calls, scatter = [], pairing._scattered
    monkeypatch.setattr(pairing, "_scattered", lambda *given: calls.append(1) or scatter(*given))
    return calls


@pytest.mark.parametrize("save", [as_csv, lambda _, rows: pa.Table.from_pylist(rows)])
@pytest.mark.parametrize("first", [-30, -(2**63), 2**63 - 60])
@pytest.mark.parametrize("extra", EXTRAS)
def test_keys_as_places(extra, first, save, scattered):
    extras, has_places = EXTRAS[extra]
    source, target = sides(first, extras)
    result = tieout.diff(save("a", source), save("b", target), key="id")
    assert outcomes(result) == compare_rows(source, target, ["id"])
    assert bool(scattered) == has_places
    if not extras:
        lone = {row["id"] for row in source} - {row["id"] for row in target}
        assert set(map(int, result.source_only["id"].to_pylist())) == lone


@pytest.mark.parametrize(
    ("spelt", "pairs"),
    [
        ("70.0", True),
        ("7e+1", True),
        ("070", False),
        ("70.4", False),
        ("0x46", False),
        ("7_0", False),
    ],
)
def test_a_key_that_a_cast_would_misread(spelt, pairs, scattered):
    rows = [{"id": n, "v": "a"} for n in range(70)]
    source, target = ([*rows, {"id": last, "v": "a"}] for last in (70, spelt))
    result = tieout.diff(as_csv("a", source), as_csv("b", target), key="id")
    assert outcomes(result) == ([71, 0, 0, 0] if pairs else [70, 0, 1, 1])


def test_a_memory_limit_leaves_no_room_for_places(scattered):
    source, target = sides(0, [])
    result = tieout.diff(as_csv("a", source), as_csv("b", target), key="id", memory="300MB")
    assert outcomes(result) == compare_rows(source, target, ["id"])
    assert not scattered
