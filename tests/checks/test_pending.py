from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from support import diff_texts, one_check, outcomes, said

import tieout

SETTLE = {"column": "changed", "for": "15m"}


def ago(minutes, zone=UTC):
    return f"{datetime.now(zone) - timedelta(minutes=minutes):%Y-%m-%d %H:%M:%S}"


def table(*rows):
    return "id,amount,changed\n" + "".join(
        f"{key},{amount},{moment}\n" for key, amount, moment in rows
    )


def test_a_recent_difference_is_pending_and_an_old_one_fails(at_any_size):
    old, new = ago(60), ago(1)
    source = table(
        (1, 10, old), (2, 20, new), (3, 30, new), (4, 40, old), (5, 50, new), (7, 70, old)
    )
    target = table((1, 10, old), (2, 21, old), (4, 41, old), (5, 50, new), (6, 60, new))
    result = diff_texts(source, target, key="id", settle=SETTLE, amount="amount")
    assert (outcomes(result), result.counts["pending"]) == ([2, 1, 1, 0], 3)
    assert result.columns == {"amount": 1}
    assert sorted(result.table("pending")["id"].to_pylist()) == ["2", "3", "6"]
    assert [each.amount for each in result.causes if each.name == "pending"] == ["31"]


def test_pending_rows_alone_fail_nothing_and_are_not_called_matched():
    result = one_check(
        "{kind: rows, source: a, target: b, key: id, ignore: changed, settle: {column: changed, for: 15m}}",
        a=table((1, 10, ago(60)), (2, 20, ago(1))),
        b="id,amount\n1,10\n",
    )
    assert (result.status, result.summary) == ("SUCCESS", "1 row matches, and 1 more is pending.")


def test_any_recent_row_of_a_repeated_key_makes_it_pending():
    old, new = ago(60), ago(1)
    result = diff_texts(
        table((1, 1, old), (1, 2, new)), table((1, 2, new)), key="id", settle=SETTLE
    )
    assert (outcomes(result), result.counts["pending"]) == ([1, 0, 0, 0], 1)


def test_a_time_far_ahead_or_missing_hides_nothing():
    source = table(
        (1, 1, "2999-01-01 00:00:00"), (2, 2, ""), (3, 3, ago(1, ZoneInfo("Asia/Tokyo")))
    )
    result = diff_texts(source, table(), key="id", settle=SETTLE)
    assert result.counts["source_only"] == 3 and "--timezone" in said(result)
    assert (
        diff_texts(source, table(), key="id", settle=SETTLE, timezone="Asia/Tokyo").counts[
            "pending"
        ]
        == 1
    )


def test_the_column_must_exist(cli):
    with pytest.raises(tieout.TieoutError, match="Did you mean 'changed'"):
        diff_texts(
            table((1, 1, ago(1))), table(), key="id", settle={"column": "chnaged", "for": "1m"}
        )
    ran = cli("diff a.csv b.csv --key id --settle changed=15m")
    assert ran.status == 0 and "id 1" in ran.out and "source only" in ran.out
