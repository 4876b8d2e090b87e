from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from random import Random

import pyarrow as pa
import pytest
from support import diff_cells, diff_texts, seeds, write_csv

import tieout
from tieout import TieoutError


def ledger(random, count):
    return [
        {
            "ref": f"INV-{n:05}",
            "branch": random.choice(["north", "south", "east", "west"]),
            "customer": f"{random.choice(['Müller', 'Café', 'Søren'])} Trading {random.randrange(10**6)}",
            "zip": f"0{random.randrange(1000, 9999)}",
            "amount": Decimal(random.randrange(10**4, 10**7) * 10 + random.randrange(1, 10)).scaleb(
                -3
            ),
            "due": date(2024, random.randrange(1, 6), random.randrange(7, 13)),
            "posted": datetime(2024, 1, 1) + timedelta(minutes=n),
            "debit": random.randrange(10**5),
            "credit": random.randrange(10**5, 10**6),
        }
        for n in range(count)
    ]


CHANGES = {
    "offset": lambda row: {"amount": row["amount"] + Decimal("12.5")},
    "factor": lambda row: {"amount": row["amount"] * 100},
    "sign_flip": lambda row: {"amount": -row["amount"]},
    "rounding": lambda row: {"amount": row["amount"].quantize(Decimal("0.01"), ROUND_HALF_UP)},
    "became_null": lambda row: {"amount": None},
    "timezone": lambda row: {"posted": row["posted"] - timedelta(hours=5, minutes=30)},
    "day_month_swap": lambda row: {"due": date(2024, row["due"].day, row["due"].month)},
    "truncation": lambda row: {"customer": row["customer"][:9]},
    "case": lambda row: {"customer": row["customer"].upper()},
    "spaces": lambda row: {"customer": row["customer"] + "  "},
    "misdecoded": lambda row: {"customer": row["customer"].encode().decode("cp1252")},
    "leading_zeros": lambda row: {"zip": row["zip"].lstrip("0")},
    "columns_swapped": lambda row: {"debit": row["credit"], "credit": row["debit"]},
    "case+sign_flip": lambda row: {"customer": row["customer"].lower(), "amount": -row["amount"]},
}


def compared(source, target, as_text, **settings):
    if as_text:
        sides = [
            write_csv(name, [list(rows[0]), *(row.values() for row in rows)])
            for name, rows in (("a.csv", source), ("b.csv", target))
        ]
    else:
        sides = [pa.Table.from_pylist(rows) for rows in (source, target)]
    return tieout.diff(*sides, key="ref", **settings)


def found(result):
    return sorted((cause.name, cause.count) for cause in result.causes)


@seeds(4)
def test_several_causes_at_once_come_back_exactly(seed, on_each_engine, at_any_size):
    random = Random(seed)
    source = ledger(random, 2500)
    target = [dict(row) for row in source[:2460]]
    planted = {"cut_off": 40}
    free = random.sample(range(2400), 2400)

    def take(name):
        planted[name] = random.randrange(15, 60)
        return [free.pop() for _ in range(planted[name])]

    for name, change in CHANGES.items():
        for n in take(name):
            target[n] |= change(target[n])
    for n in take("unexplained"):
        target[n]["amount"] += Decimal(random.randrange(100, 10**6)).scaleb(-3)
    for n in take("recoded"):
        source[n]["branch"], target[n]["branch"] = "central", "HQ"
    for n in take("key_spelling"):
        target[n]["ref"] = target[n]["ref"].lower()
    planted["key_spelling"] *= 2
    target += [dict(target[n]) for n in take("extra_copies")]
    for n in sorted(take("shared_value"), reverse=True):
        source[n]["branch"] = "online"
        del target[n]
    random.shuffle(target)

    result = compared(source, target, as_text=seed % 2, amount="amount")

    assert found(result) == sorted(planted.items())
    totals = [sum(row["amount"] or 0 for row in rows) for rows in (source, target)]
    assert [Decimal(result.bridge.source_total), Decimal(result.bridge.target_total)] == totals
    assert totals[0] + sum(Decimal(cause.amount) for cause in result.causes) == totals[1]
    assert all(cause.example for cause in result.causes)
    labels = [
        label
        for name in ("mismatched", "source_only", "target_only")
        for label in result.table(name)["cause"].to_pylist()
    ]
    assert all(labels.count(cause.sentence[:-1]) == cause.count for cause in result.causes)


@pytest.mark.parametrize("count", [12, 300, 6000])
@pytest.mark.parametrize("seed", range(3))
def test_random_noise_has_no_cause(seed, count):
    random = Random(f"{seed} {count}")
    source, others = ledger(random, count * 4), ledger(random, count * 4)
    random.shuffle(others)
    target = [dict(row) for row in source]
    for n in random.sample(range(len(target)), count):
        name = random.choice(["branch", "customer", "zip", "amount", "posted", "debit", "cents"])
        if name == "cents":
            target[n]["amount"] += Decimal(random.randrange(-500, 500)).scaleb(-3)
        else:
            target[n][name] = others[n][name]
    source, target = (random.sample(rows, len(rows) * 19 // 20) for rows in (source, target))
    assert [cause.sentence for cause in compared(source, target, seed % 2).causes] == [
        "Unexplained."
    ]


def test_a_code_with_an_exception_is_not_always_replaced():
    always = [("A", "B")] * 5 + [("C", "C")] * 3
    assert found(diff_cells(always)) == [("recoded", 5)]
    assert found(diff_cells([*always, ("A", "A")])) == [("unexplained", 5)]


def test_an_exception_that_was_settled_by_digest_counts_too(as_if_large):
    assert found(diff_cells([("A", "B")] * 5 + [("C", "C")] * 90 + [("A", "A")])) == [
        ("unexplained", 5)
    ]


@pytest.mark.parametrize(
    ("pairs", "setting", "applied"),
    [
        ([("a", "A"), ("b", "B"), ("c", "x")], "--ignore-case", {"ignore_case": True}),
        ([("a ", "a"), ("c", "x")], "--trim", {"trim": True}),
        ([("007", "7"), ("008", "9")], "--as v=number", {"as_": {"v": "number"}}),
        (
            [("1.234", "1.23"), ("2.345", "2.35"), ("3.456", "3.46"), ("9", "9.001"), ("5", "7")],
            "--tolerance v=0.005",
            {"tolerance": {"v": "0.005"}},
        ),
    ],
)
def test_a_setting_clears_as_many_rows_as_is_said(pairs, setting, applied):
    before = diff_cells(pairs)
    assert before.causes[0].setting == setting
    assert before.causes[0].clears == diff_cells(pairs, **applied).counts["matched"] > 0


def test_the_bridge_accounts_for_what_was_tolerated():
    result = diff_cells([("1.00", "1.01"), ("5", "9")], tolerance={"v": "0.01"}, amount="v")
    assert [(cause.name, cause.amount) for cause in result.causes] == [
        ("unexplained", "4.00"),
        ("tolerated", "0.01"),
    ]


@pytest.mark.parametrize(
    ("cell", "words"), [("n/a", "cannot be summed.*\nFound: n/a"), ("€5", "several currencies")]
)
def test_amounts_that_cannot_be_summed(cell, words):
    with pytest.raises(TieoutError, match=words):
        diff_cells([("$1", "$1"), (cell, cell)], amount="v")


def test_an_empty_side_is_its_own_cause():
    assert found(diff_texts("id\n1\n2\n", "id\n")) == [("empty_side", 2)]


def test_differences_that_are_hard_to_see_are_named():
    assert found(diff_cells([("é", "e\u0301")])) == [("accents", 1)]
    assert found(diff_cells([("12", "\uff11\uff12"), ("1", "1")])) == [("misfit", 1)]


def test_a_cause_found_in_a_sample_is_applied_exactly_to_all(monkeypatch):
    monkeypatch.setattr("tieout.causes.changed._CELLS_TO_SEARCH", 20)
    monkeypatch.setattr("tieout.causes.changed._FEWEST_PER_COLUMN", 20)
    pairs = [(str(n), str(n + 5)) for n in range(100, 1100)]
    assert found(diff_cells([*pairs, ("7", "12.001")])) == [("offset", 1000), ("unexplained", 1)]
