from collections import defaultdict
from decimal import Decimal
from fractions import Fraction
from random import Random
from statistics import mean, median

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import one_check, project, seeds, write_csv, write_query

METRICS = {
    "count(*)": len,
    "sum(amount)": lambda values: sum(filter(None, values), 0) if present(values) else None,
    "avg(amount)": lambda values: mean(present(values)) if present(values) else None,
    "median(amount)": lambda values: median(present(values)) if present(values) else None,
    "max(amount)": lambda values: max(present(values), default=None),
    "count(distinct amount)": lambda values: len(set(present(values))),
}


def present(values):
    return [each for each in values if each is not None]


def naive(sides, keys, metrics, tolerance):
    """For each group, the metrics that differ."""
    groups = defaultdict(lambda: ([], []))
    for side, rows in enumerate(sides):
        for row in rows:
            amount = row["amount"]
            groups[tuple(row[key] for key in keys)][side].append(
                None if amount is None else Fraction(amount)
            )

    def differs(metric, left, right):
        if not left or not right:
            return True
        a, b = METRICS[metric](left), METRICS[metric](right)
        return a != b if None in (a, b) else abs(a - b) > Fraction(tolerance)

    return {key: [each for each in metrics if differs(each, *both)] for key, both in groups.items()}


@seeds(6)
def test_totals_agree_with_a_naive_reference(seed, on_each_engine, at_any_size):
    random = Random(seed)

    def amount():
        return random.choice(
            [None, *[Decimal(random.randrange(-9, 9)).scaleb(-random.randrange(3))] * 9]
        )

    source = [
        {
            "id": n,
            "region": random.choice(["N", "S", "E", None]),
            "year": random.randrange(2020, 2028),
            "amount": amount(),
        }
        for n in range(150)
    ]
    target = [dict(row) for row in random.sample(source, 146)] + [
        {"id": 999, "region": "W", "year": 2020, "amount": Decimal(1)}
    ]
    for row in target[:10]:
        row["amount"] = amount()
    write_csv("a.csv", [list(source[0]), *(row.values() for row in source)])
    as_floats = [
        row | {"amount": None if row["amount"] is None else float(row["amount"])} for row in target
    ]
    pq.write_table(pa.Table.from_pylist(as_floats if seed % 2 else target), "b.parquet")
    tolerance = ["0", "0.05", "1"][seed % 3]
    metrics = "\n".join(
        f"      {name}: "
        f"{{source: '{name}', tolerance: {tolerance}, detail: {name == 'sum(amount)'}}}"
        for name in METRICS
    )
    text = (
        "datasets: {a: a.csv, b: b.parquet}\nchecks:\n  it:\n    kind: totals\n    source: a\n   "
        " target: b\n    key: id\n    group_by: [region, year]\n    rollup: true\n    metrics:\n"
    )

    result = project(text + metrics).run()["it"]

    levels = [naive((source, target), ["region", "year"][:n], METRICS, tolerance) for n in range(3)]
    groups = [differing for level in levels for differing in level.values()]
    by_key = naive((source, target), ["region", "year", "id"], ["sum(amount)"], tolerance)
    detail = sorted(key[2] for key, differing in by_key.items() if differing and levels[2][key[:2]])
    assert result.counts == {
        "total": len(groups),
        "invalid": sum(map(bool, groups)),
        "detail": len(detail),
    }, result.summary
    assert result.columns == {
        name: count for name in METRICS if (count := sum(name in each for each in groups))
    }
    assert sorted(map(int, result.table("detail")["id"].to_pylist())) == detail
    assert result.table("summary").num_rows == len(groups) * len(METRICS)


def totals(metric, a, b, more=""):
    return one_check(
        f"{{kind: totals, source: a, target: b, metrics: {{m: {metric}}}, {more}}}", a=a, b=b
    )


def test_the_summary_has_both_values_the_difference_and_the_verdict():
    result = totals("sum(v)", "g,v\nN,1.50\nS,2\nW,1\n", "g,v\nN,1.25\nS,2\n", "group_by: g")
    assert [list(row.values()) for row in result.table("summary").to_pylist()] == [
        ["N", "m", "1.5", "1.25", "0.25", "differs"],
        ["W", "m", "1.0", None, None, "only in source"],
        ["S", "m", "2.0", "2.00", "0.00", "agrees"],
    ]


def test_means_are_compared_by_sum_and_count():
    big = "v\n100000000000000000.01\n100000000000000000.0{}\n"
    assert not totals("avg(v)", big.format(1), big.format(2)).ok
    assert totals("mean(v)", "v\n1\n2\n", "v\n1\n1.5\n2\n").ok
    assert not totals("median(v)", "v\n0.01\n0.02\n", "v\n0.01\n0.01\n").ok


def test_a_sum_of_floats_does_not_depend_on_their_order():
    rows = "select (hash(i) % 10000000) / 7e3 v from range(200000) t(i)"
    write_query("a.parquet", rows)
    write_query("b.parquet", f"{rows} order by v")
    text = (
        "datasets: {a: a.parquet, b: b.parquet}\nchecks: "
        "{it: {kind: totals, source: a, target: b, metrics: {s: sum(v), m: avg(v)}}}"
    )
    assert project(text).run().ok


def test_more_places_or_another_spelling_past_the_sample(as_if_large):
    rows = "v\n" + "8\n" * 50
    assert totals("sum(v)", rows + '0.004\n"1,000.5"\n', rows + "1000.504\n").ok
    assert not totals("sum(v)", rows + "8.4\n", rows + "8\n").ok


def test_groups_follow_the_rules_for_keys(at_any_size):
    filler = "5,1\n" * 30
    assert totals(
        "sum(v)",
        f'g,v\n{filler}1.0,1\n"1,000.5",2\n',
        f"g,v\n{filler}1,1\n1000.5,2\n",
        "group_by: g",
    ).ok
    assert (
        totals("sum(v)", "g,v\n1.1,1\n1.10,2\n", "g,v\n1.1,2\n1.10,1\n", "group_by: g").counts[
            "invalid"
        ]
        == 2
    )
    assert totals(
        "sum(v)", "g,v\nab ,1\n", "g,v\nAB,1\n", "group_by: g, trim: true, ignore_case: true"
    ).ok


def test_map_translates_a_shared_expression():
    assert totals("sum(v)", "v,w\n1,2\n", "v,w\n2,1\n", "map: {v: w}").ok


def test_any_aggregate():
    rows = "day,v,s\n25/07/2024,1,a\n01/08/2024,n/a,b\n"
    for metric in (
        "max(day)",
        "count(v)",
        '"count(*) filter (where v = 1)"',
        "\"string_agg(s, '' order by s)\"",
        '"arg_max(s, day)"',
    ):
        assert (
            totals(
                metric,
                rows,
                rows.replace("25/07/2024", "2024-07-25").replace("01/08/2024", "2024-08-01"),
            ).status
            == "SUCCESS"
        )


@pytest.mark.parametrize(
    ("metric", "rows", "words"),
    [
        ("sum(v)", "v\n1\n2\nn/a\n", "Found: n/a"),
        ("max(v)", "v\n1\n2\n02134\n", "Found: 02134"),
        ("sum(v)", "v\nabc\n", "Found: abc"),
        ("sum(v)", "v\n$1\n€2\n", "several currencies"),
        ("sum(v)", "v,w\n,1\n", "NULL throughout"),
        ("sum(v)", "v\n" + ("9" * 38 + "\n") * 3, "overflow"),
        ("count(*)", "v\n", "allow_empty"),
        ("v", "v\n1\n", "must be an aggregate"),
        ("sum(v) + v", "v\n1\n", "mixes aggregates"),
        ("sum(vv)", "v\n1\n", "Did you mean 'v'"),
        ("summ(v)", "v\n1\n", "summ does not exist"),
    ],
)
def test_what_proves_nothing_is_an_error(metric, rows, words):
    result = totals(metric, rows, rows)
    assert (result.status, words in result.summary) == ("ERROR", True), result.summary


def test_sums_in_two_currencies_are_not_equal():
    assert totals("sum(v)", "v\n$5\n", "v\n€5\n").status == "ERROR"


def test_no_rows_can_be_allowed_and_one_empty_side_fails():
    assert totals("sum(v)", "v\n", "v\n", "allow_empty: true").ok
    assert totals("sum(v)", "v\n1\n", "v\n").status == "FAILED"


def test_a_metric_of_a_masked_column_is_masked(
    on_each_engine,
):
    result = totals("sum(pay)", "g,pay\nN,7311\n", "g,pay\nN,7355\n", "group_by: g, mask: pay")
    assert result.table("summary").to_pylist()[0] == {
        "g": "N",
        "metric": "m",
        "source": "•••",
        "target": "•••",
        "difference": "•••",
        "verdict": "differs",
    }
