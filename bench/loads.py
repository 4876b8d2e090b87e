"""A fact load with three lookups, against copying its finished rows."""

import json
from collections.abc import Callable
from functools import partial

from bench.data import FOLDER, written
from bench.databases import empty
from bench.measure import counts_of, measure, require_equal, script, tieout

_DIMENSIONS = {
    "store": ("'S' || {}", 500),
    "product": ("{}", 20_000),
    "customer": ("'C-' || {}", 100_000),
}
_MEASURES = """
    date '2026-01-01' + (i % 365)::int as booked, 1 + hash(i, 4) % 20 as quantity,
    (hash(i, 5) % 10000000 * 0.01)::decimal(12, 2) as amount, left(md5(i::text), 20) as note"""


def against_copy(rows: int) -> str:
    db, project, finished = empty("postgresql"), FOLDER / "tieout.yaml", FOLDER / "finished.csv"
    keys, lookups = [], {}
    for name, (code, size) in _DIMENSIONS.items():
        db.run(
            f"create table {name} as select i sk, {code.format('i')} code from generate_series(0, "
            f"{size}) i"
        )
        keys.append(f"{code.format(f'(hash(i, {size}) % {size})')} as {name}")
        lookups[f"{name}_sk"] = {"table": name, "match": {name: "code"}, "take": "sk"}
    file = written(
        f"facts-{rows}.csv",
        f"select i as id, {', '.join(keys)}, {_MEASURES} from range({rows}) t(i)",
    )
    load = {
        "kind": "transaction_fact",
        "from": "f",
        "connection": "w",
        "table": "facts",
        "lookups": lookups,
    }
    document = {"connections": {"w": db.url}, "datasets": {"f": file}, "loads": {"it": load}}
    project.write_text(json.dumps(document))
    timings = []
    for _ in range(3 if rows <= 10**6 else 1):
        db.run("drop table if exists facts, bare", "checkpoint")
        [ours] = measure({"tieout": tieout("load", "-f", str(project))}, 1).values()
        require_equal("the load", counts_of(ours)["inserted"], rows)
        with (
            db.cursor() as cursor,
            cursor.copy("copy facts to stdout csv") as copy,
            finished.open("wb") as stream,
        ):
            stream.writelines(copy)
        db.run("create table bare (like facts)", "checkpoint")
        timings.append(
            (ours, *measure({"copy": script("copy_in", db.url, "bare", str(finished))}, 1).values())
        )
    ours, bare = sorted(timings, key=lambda each: each[0].seconds / each[1].seconds)[
        len(timings) // 2
    ]
    return f"{ours} | {bare} | {ours.seconds / bare.seconds:.2f}"


AGAINST_COPY: dict[str, Callable[[], str]] = {
    f"Load of {millions}M facts": partial(against_copy, millions * 10**6) for millions in (1, 10)
}
