"""The rows check beside its peers, and beside itself on harder inputs."""

import json
from collections.abc import Callable
from functools import partial

from bench import data
from bench.data import Pair
from bench.measure import measure, outcomes_of, peer, require_equal, script, tieout

PEERS = ("diffly", "datacompy")


def against_peers(pair: Pair, runs: int, *, with_key: bool = True) -> str:
    files = pair.files()
    commands = {"tieout": tieout("diff", *files, *["--key", pair.key] * with_key)}
    times = measure(commands | {name: peer(name, *files, pair.key) for name in PEERS}, runs)
    ours = times["tieout"]
    require_equal(
        str(pair), outcomes_of(ours), *(json.loads(times[name].printed) for name in PEERS)
    )
    return " | ".join(
        [
            str(ours),
            *(f"{times[name]} ({times[name].seconds / ours.seconds:.2f}x)" for name in PEERS),
        ]
    )


def under_a_memory_limit() -> str:
    commands = {
        "10M": tieout("diff", *Pair().files(), "--key", "id"),
        "50M": tieout("diff", *Pair(rows=50_000_000).files(), "--key", "id", "--memory", "1GB"),
    }
    small, large = measure(commands, 1).values()
    return f"{large} | 10M rows with no limit: {small} | {large.seconds / small.seconds:.2f}"


def causes(ending: str) -> str:
    [timing] = measure({"causes": script("time_causes", *Pair(ending=ending).files())}, 1).values()
    spent = float(timing.printed)
    return (
        f"{spent:.2f} s | the rest of the run: {timing.seconds - spent:.2f} s | "
        f"{spent / (timing.seconds - spent):.2f}"
    )


def german_export() -> str:
    clean, german = data.german_twins(Pair(rows=1_000_000))
    commands = {
        "clean": tieout("diff", *clean, "--key", "id"),
        "cp1252": tieout("diff", german[0], clean[1], "--key", "id"),
    }
    base, ours = measure(commands, 3).values()
    require_equal("cp1252", outcomes_of(base), outcomes_of(ours))
    return f"{ours} | its clean twin: {base} | {ours.seconds / base.seconds:.2f}"


def workbook() -> str:
    pair = Pair(rows=200_000)
    books = data.workbooks(pair)
    commands = {
        "tieout": tieout("diff", *books, "--key", "id"),
        "calamine": script("read_workbooks", *books),
    }
    ours, base = measure(commands, 3).values()
    [twin] = measure({"parquet": tieout("diff", *pair.files(), "--key", "id")}, 1).values()
    require_equal("workbooks", outcomes_of(twin), outcomes_of(ours))
    return f"{ours} | python-calamine alone: {base} | {ours.seconds / base.seconds:.2f}"


AGAINST_PEERS: dict[str, Callable[[], str]] = {
    "Parquet": partial(against_peers, Pair(), 3),
    "CSV": partial(against_peers, Pair(ending="csv"), 3),
    "CSV, 1,000 rows": partial(against_peers, Pair(rows=1000, ending="csv"), 9),
    "Text key": partial(against_peers, Pair(key="uid"), 1),
    "Three-column key": partial(against_peers, Pair(key="store,week,line"), 1),
    "No --key": partial(against_peers, Pair(), 1, with_key=False),
    "200 columns, 500,000 rows": partial(against_peers, Pair(rows=500_000, columns=200), 1),
    "Nothing differs": partial(against_peers, Pair(percent_differing=0), 1),
    "Every row differs": partial(against_peers, Pair(percent_differing=100), 1),
}
AGAINST_A_BASELINE: dict[str, Callable[[], str]] = {
    "50M rows under --memory 1GB": under_a_memory_limit,
    "Causes, Parquet": partial(causes, "parquet"),
    "Causes, CSV": partial(causes, "csv"),
    "cp1252 with decimal commas, 1M rows": german_export,
    "Two workbooks of 200,000 rows": workbook,
}
