import json
from fractions import Fraction
from itertools import product
from pathlib import Path
from random import Random
from statistics import mean, median

import pyarrow.parquet as pq
import pytest
from support import one_check, project, seeds, write_csv, write_query

COMPUTE = {
    "sum": sum,
    "count": len,
    "distinct_count": lambda values: len(set(values)),
    "mean": mean,
    "min": min,
    "max": max,
    "median": median,
}
MATCHES = {
    "a.v = b.v": lambda a, b: a["v"] == b["v"],
    "a.v <= b.v + 1 and b.tag <> 'z'": lambda a, b: a["v"] <= b["v"] + 1 and b["tag"] != "z",
    "b.v < a.v": lambda a, b: b["v"] < a["v"],
    "abs(a.v - b.v) <= 1 or a.tag = b.tag": lambda a, b: (
        abs(a["v"] - b["v"]) <= 1 or a["tag"] == b["tag"]
    ),
    "case when a.tag = 'x' then a.v > b.v else a.v <> b.v end": lambda a, b: (
        a["v"] > b["v"] if a["tag"] == "x" else a["v"] != b["v"]
    ),
}
FILTERS = {
    "true": lambda a, b: True,
    "a.tag = b.tag and a.v > 0": lambda a, b: a["tag"] == b["tag"] and a["v"] > 0,
    "a.v + b.v > 2": lambda a, b: a["v"] + b["v"] > 2,
}


def accumulated(rows, compute):
    values = [row["v"] for row in rows]
    return (
        COMPUTE[compute](values)
        if values or compute in ("sum", "count", "distinct_count")
        else None
    )


def near(values, tolerance):
    return None not in values and max(values) - min(values) <= tolerance


def rules(random):
    """Each as its settings, and as a function of the records of a, b and c."""
    for left, right in product(("one", "many"), repeat=2):
        sizes = {"one": range(1, 2), "many": range(2, 99)}
        yield (
            {"type": f"{left}_to_{right}", "left": "a", "right": "c"},
            lambda a, b, c, s=(sizes[left], sizes[right]): len(a) in s[0] and len(c) in s[1],
        )
    for compute in COMPUTE:
        tolerance = random.choice([0, Fraction(1, 2)])
        left = {"input": "a", "where": "tag <> 'z'", "value": "v", "compute": compute}
        yield (
            {
                "type": "accumulate",
                "left": left,
                "right": "b",
                "value": "v",
                "compute": compute,
                "tolerance": float(tolerance),
            },
            lambda a, b, c, how=compute, t=tolerance: near(
                [accumulated([r for r in a if r["tag"] != "z"], how), accumulated(b, how)], t
            ),
        )
    yield (
        {"type": "agree", "inputs": ["a", "b", "c"], "value": "v", "tolerance": 1},
        lambda *sides: near([accumulated(each, "sum") for each in sides], 1),
    )
    for (expression, holds), (where, counts) in product(MATCHES.items(), FILTERS.items()):
        if_none = random.choice(["pass", "fail"])

        def passes(a, b, c, holds=holds, counts=counts, if_none=if_none):
            pairs = [pair for pair in product(a, b) if counts(*pair)]
            return all(holds(*pair) for pair in pairs) if pairs else if_none == "pass"

        yield (
            {
                "type": "match",
                "left": "a",
                "right": "b",
                "where": where,
                "expression": expression,
                "if_none": if_none,
            },
            passes,
        )


@seeds(2)
def test_groups_agree_with_a_naive_reference(seed, on_each_engine, at_any_size):
    random = Random(seed)
    inputs = [
        [
            {
                "k": random.choice([None, *range(60)]),
                "v": Fraction(random.randrange(5), 2),
                "tag": random.choice("xyz"),
            }
            for _ in range(100)
        ]
        for _ in "abc"
    ]
    for name, rows in zip("abc", inputs, strict=True):
        write_csv(
            f"{name}.csv",
            [("k", "v", "tag"), *((row["k"], float(row["v"]), row["tag"]) for row in rows)],
        )
    settings, naive = zip(*rules(random), strict=True)
    check = {
        "kind": "groups",
        "inputs": dict.fromkeys("abc", "k"),
        "rules": {f"r{n}": each for n, each in enumerate(settings)},
    }

    result = project(
        json.dumps({"datasets": {name: f"{name}.csv" for name in "abc"}, "checks": {"it": check}})
    ).run()["it"]

    assert result.status == "FAILED", result.summary
    groups = result.table("groups").to_pylist()
    assert (
        len(groups) == result.counts["total"] == len({row["k"] for rows in inputs for row in rows})
    )
    for number, passes in enumerate(naive):
        expected = [
            passes(
                *(
                    [row for row in rows if row["k"] == (group["k"] and int(group["k"]))]
                    for rows in inputs
                )
            )
            for group in groups
        ]
        assert [group[f"r{number}"] for group in groups] == expected, settings[number]
        assert result.rules[f"r{number}"] == {
            "passed": sum(expected),
            "failed": len(groups) - sum(expected),
        }


def groups(rule, more="", **files):
    inputs = ", ".join(f"{name}: k" for name in files)
    return one_check(
        f"{{kind: groups, inputs: {{{inputs}}}, rules: {{r: {rule}}}, {more}}}", **files
    )


def test_the_output_has_both_sides_and_their_difference():
    result = groups(
        "{type: accumulate, left: a, right: b, value: v}",
        a="k,v\n001,5\n001,2.5\n",
        b="k,v\n002,1\n",
    )
    assert [list(map(str, row.values())) for row in result.table("groups").to_pylist()] == [
        ["001", "False", "7.5", "0", "7.5"],
        ["002", "False", "0.0", "1", "-1.0"],
    ]
    assert result.table("groups").column_names == ["k", "r", "r_left", "r_right", "r_diff"]


def test_the_odd_one_out_is_named():
    result = groups(
        "{type: agree, inputs: [a, b, c], value: v}",
        a="k,v\n1,5\n2,1\n3,1\n4,1\n",
        b="k,v\n1,5\n2,7\n3,2\n4,1\n",
        c="k,v\n1,6\n2,7\n3,3\n4,1\n",
    )
    assert result.table("groups")["r_odd"].to_pylist() == ["c", "a", None, None]


def test_null_fails_a_match_and_equality_is_ours():
    rule = "{type: match, left: a, right: b, expression: a.v = b.v}"
    result = groups(
        rule,
        a="k,v\n1,\n2,1.50\n3,02134\n4,n/a\n5,1\n5,\n6,3\n",
        b="k,v\n1,\n2,1.5\n3,2134\n4,n/a\n5,1\n6,3\n",
    )
    assert {row["k"]: row["r"] for row in result.table("groups").to_pylist()} == {
        "1": False,
        "2": True,
        "3": False,
        "4": True,
        "5": False,
        "6": True,
    }


def test_a_cell_that_a_side_leaves_out_need_not_be_a_number():
    rule = "{type: accumulate, left: {input: a, where: \"state = 'ok'\"}, right: b, value: v}"
    assert (
        groups(rule, a="k,state,v\n1,ok,5\n1,ok,1\n1,void,n/a\n", b="k,v\n1,6\n").status
        == "SUCCESS"
    )


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("expression: a.v = b.v", "FAILED"),
        ("expression: a.v = b.v, where: a.id = b.id", "SUCCESS"),
        ("expression: a.v < b.v + 100000", "SUCCESS"),
        ("expression: a.v * b.v >= 0", "ERROR"),
    ],
)
def test_one_huge_group_is_never_paired_out(rule, status):
    write_query("a.parquet", "select 1 k, i id, i v from range(100000) t(i)")
    text = (
        "datasets: {a: a.parquet}\nchecks: "
        "{it: {kind: groups, inputs: {a: k, b: {dataset: a, by: k}}, rules: {r: {type: match, left: a, right: b, %s}}}}"
    )
    assert project(text % rule).run().status == status


def test_records_are_in_parquet_json_and_python_but_not_csv():
    result = groups(
        "{type: one_to_one, left: a, right: b}",
        "records: true, mask: pay",
        a="k,pay\n1,5\n1,6\n",
        b="k,w\n2,x\n",
    )
    first = result.table("groups").to_pylist()[0]
    assert (first["a"], first["b"]) == ([{"k": "1", "pay": "•••"}] * 2, [])
    for ending in ("parquet", "json", "csv"):
        result.write(f"r.{ending}")
    assert pq.read_table("r.parquet").to_pylist()[0] == first
    assert json.loads(Path("r.json").read_text())["checks"][0]["tables"]["groups"][0] == first
    assert Path("r.csv").read_text().splitlines()[0] == "k,r,r_left,r_right,r_diff"


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("v = 1", "Write a.v or b.v"),
        ("c.v = a.v", "not one of its two inputs"),
        ("a.v + b.v", "true or false"),
        ("a.vv = b.v", "Did you mean 'v'"),
    ],
)
def test_a_mistaken_match(expression, words):
    assert (
        words
        in groups(
            f"{{type: match, left: a, right: b, expression: {expression}}}",
            a="k,v\n1,1\n",
            b="k,v\n1,1\n",
        ).summary
    )
