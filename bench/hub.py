"""What recording in the hub adds to a run."""

import json
from collections.abc import Callable
from functools import partial

from bench.data import FOLDER, Pair
from bench.databases import empty
from bench.measure import measure, require_equal, tieout


def recording(system: str, rows: int) -> str:
    """Every row differs. The hub is new, and the rerun finds nothing changed."""
    project, db = FOLDER / "tieout.yaml", empty(system)
    check = {"kind": "rows", "source": "a", "target": "b", "key": "id", "amount": "amount"}
    datasets = dict(zip("ab", Pair(rows, percent_differing=100).files(), strict=True))
    checks = {"it": check | {"date": "booked"}}
    project.write_text(json.dumps({"hub": db.url, "datasets": datasets, "checks": checks}))
    command = tieout("run", "-f", str(project))
    [base] = measure({"without": [*command, "--no-hub"]}, 3).values()
    first, again = measure({"first": command, "again": command}, 1).values()
    opened, kept = (json.loads(each.printed)["checks"][0]["hub"] for each in (first, again))
    require_equal("the hub", rows, opened["opened"], kept["still_open"])
    added = (f"{each.seconds - base.seconds:.2f} s" for each in (first, again))
    return " | ".join([f"{base.seconds:.2f} s", *added])


RECORDING: dict[str, Callable[[], str]] = {
    f"Hub in {title}, {rows:,} discrepancies": partial(recording, system, rows)
    for rows in (100_000, 1_000_000)
    for system, title in (("sqlite", "SQLite"), ("postgresql", "PostgreSQL"))
}
