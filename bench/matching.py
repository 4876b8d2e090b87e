"""Matching, on synthetic months whose seeds were not used to tune it."""

import json
from functools import partial

import duckdb

from bench.data import FOLDER
from bench.measure import measure, tieout
from bench.transactions import SETTINGS, Month

_FLAGS = ("--same", "account", "--batch", "target=batch", "--fee", SETTINGS["fee"])
_JOIN = """
    SELECT a.line AS match, unnest([a.line, b.line]) FROM '{}' AS a JOIN '{}' AS b
    ON a.account = b.account AND a.amount = b.amount AND lower(a.reference) = lower(b.reference)"""


def _month(rows: int, seed: int) -> str:
    (home := FOLDER / "matching").mkdir(parents=True, exist_ok=True)
    month, out = Month(rows, seed), home / "matched.parquet"
    files = list(map(str, month.write(home)))
    timing = measure({"it": tieout("match", *files, *_FLAGS, "--out", str(out))}, 1)["it"]
    found = duckdb.sql(f"SELECT match, row ->> 'line' FROM '{out}' WHERE match IS NOT NULL")
    ours, plain = (
        month.score(each.fetchall()) for each in (found, duckdb.sql(_JOIN.format(*files)))
    )
    return (
        f"{timing}; precision {ours[0]:.3%}, recall {ours[1]:.2%} | "
        f"precision {plain[0]:.3%}, recall {plain[1]:.2%} | {ours[2]:.2%} and {plain[2]:.2%}"
    )


def _one_amount(rows: int) -> str:
    (home := FOLDER / "matching").mkdir(parents=True, exist_ok=True)
    for name in "ab":
        lines = (f"2026-05-{n % 28 + 1:02},50.00,{name}{n}\n" for n in range(rows))
        (home / f"{name}.csv").write_text("date,amount,text\n" + "".join(lines))
    timing = measure({"it": tieout("match", str(home / "a.csv"), str(home / "b.csv"))}, 1)["it"]
    return f"{timing}; {json.loads(timing.printed)['checks'][0]['summary']} | | "


AGAINST_A_JOIN = {
    "Match, 5,000 rows": partial(_month, 5_000, 9001),
    "Match, 100,000 rows": partial(_month, 100_000, 9002),
    "Match, 1M rows": partial(_month, 1_000_000, 9003),
    "Match, 10,000 of one amount": partial(_one_amount, 10_000),
    "Match, 100,000 of one amount": partial(_one_amount, 100_000),
}
