"""The totals and groups checks beside hand-written SQL for the same answer."""

import json
from collections.abc import Callable
from functools import partial

from bench.data import FOLDER, Pair, written
from bench.databases import empty
from bench.measure import counts_of, measure, require_equal, script, tieout

_METRICS = {
    "n": "count(*)",
    "amount": "sum(amount)",
    "latest": "max(updated)",
    "notes": "count(note)",
}


def _against_sql(files: dict[str, str], check: dict[str, object], sql: str) -> str:
    project = FOLDER / "tieout.yaml"
    hub = empty("sqlite").url
    project.write_text(json.dumps({"hub": hub, "datasets": files, "checks": {"it": check}}))
    run = tieout("run", "-f", str(project))
    commands = {"tieout": run, "bare": [*run, "--no-hub"], "sql": script("by_hand", sql)}
    ours, bare, base = measure(commands, 3).values()
    require_equal(
        sql, [counts_of(ours)[name] for name in ("total", "invalid")], json.loads(base.printed)
    )
    recorded, unrecorded = (f"{each.seconds / base.seconds:.2f}" for each in (ours, bare))
    return f"{ours} | hand-written SQL: {base} | {recorded}, or {unrecorded} with --no-hub"


def totals(ending: str) -> str:
    files = dict(zip("ab", Pair(ending=ending).files(), strict=True))
    check = {
        "kind": "totals",
        "source": "a",
        "target": "b",
        "group_by": ["booked", "status"],
        "metrics": _METRICS,
    }
    reader = "read_csv('{}', types = {{amount: 'decimal(18, 2)'}})" if ending == "csv" else "'{}'"
    metrics = ", ".join(f"{value} as {name}" for name, value in _METRICS.items())
    a, b = (
        f"(select booked, status, {metrics} from {reader.format(path)} group by all)"
        for path in files.values()
    )
    differs = " or ".join(f"a.{name} is distinct from b.{name}" for name in _METRICS)
    sql = (
        f"select count(*), count(*) filter ({differs}) from {a} a full join {b} b using (booked, "
        "status)"
    )
    return _against_sql(files, check, sql)


def groups() -> str:
    rows = (
        "select i // 2 as po, ((hash(i) % 100000 + (hash(i * 8 + {n}) % 200 = 0)::int) * "
        "0.01)::decimal(18, 2) as amount "
        "from range(5000000) t(i) order by hash(i * 8 + {n} + 4)"
    )
    files = {
        name: written(f"{name}.parquet", rows.format(n=n))
        for n, name in enumerate(("orders", "invoices", "payments"))
    }
    rules = {
        "billed": {"type": "accumulate", "left": "orders", "right": "invoices", "value": "amount"},
        "paid": {"type": "accumulate", "left": "invoices", "right": "payments", "value": "amount"},
        "split": {"type": "many_to_many", "left": "orders", "right": "payments"},
    }
    o, i, p = (
        f"(select po, count(*) n, sum(amount) s from '{path}' group by po)"
        for path in files.values()
    )
    passes = (
        "coalesce(o.s, 0) = coalesce(i.s, 0) and coalesce(i.s, 0) = coalesce(p.s, 0) and o.n > 1 "
        "and p.n > 1"
    )
    sql = (
        f"select count(*), count(*) filter (({passes}) is not true) from {o} o full join {i} i "
        f"using (po) full join {p} p using (po)"
    )
    return _against_sql(
        files, {"kind": "groups", "inputs": dict.fromkeys(files, "po"), "rules": rules}, sql
    )


AGAINST_A_BASELINE: dict[str, Callable[[], str]] = {
    "Totals, Parquet": partial(totals, "parquet"),
    "Totals, CSV": partial(totals, "csv"),
    "Groups, three inputs of 5M rows": groups,
}
