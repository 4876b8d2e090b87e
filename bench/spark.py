"""On Spark: against datacompy in the same session, and how much is shuffled."""

import json
import os
import subprocess
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from bench.data import Pair
from bench.measure import HERE, peer, require_equal

_FULL = 10_000_000


@cache
def _measured(rows: int) -> Any:
    command = peer("spark", *Pair(rows).files(), *["datacompy"] * (rows == _FULL))
    environment = os.environ | {"PYTHONPATH": str(HERE.parent / "src")}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def against_datacompy() -> str:
    found = _measured(_FULL)
    require_equal("Spark", found["outcomes"], found["their_outcomes"])
    ours, theirs = found["seconds"], found["their_seconds"]
    return f"{ours:.1f} s | {theirs:.1f} s | {theirs / ours:.2f}"


def shuffled(rows: int) -> str:
    found = _measured(rows)
    sizes = (f"{found[name] / rows:.0f} bytes a key" for name in ("shuffled", "kept"))
    return " | ".join([*sizes, f"{found['seconds']:.1f} s"])


AGAINST_DATACOMPY: dict[str, Callable[[], str]] = {"Spark, 10M rows": against_datacompy}
SHUFFLED: dict[str, Callable[[], str]] = {
    f"Spark's shuffle, {rows // 10**6}M rows": partial(shuffled, rows) for rows in (10**6, _FULL)
}
