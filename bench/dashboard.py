"""The dashboard on a hub of a million discrepancies and a year of runs."""

import json
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import cache, partial
from random import Random
from statistics import median, quantiles

import tieout as library
from bench.data import FOLDER, Pair
from bench.databases import _running
from bench.measure import tieout
from bench.transactions import SETTINGS, Month

_HOME = FOLDER / "dashboard"
_PROJECT = _HOME / "tieout.yaml"
_LAST_DAY = date(2026, 12, 31)
_CALLS: dict[str, Callable[[Random], str]] = {
    "overview": lambda _: "/",
    "a check": lambda r: f"/check?check={r.choice(['large', 'small'])}",
    "a run": lambda r: f"/runs/{r.randint(1, 365)}",
    "a list": lambda r: f"/discrepancies?offset={r.randrange(5000)}",
    "a list by amount": lambda r: f"/discrepancies?sort=-amount&offset={r.randrange(5000)}",
    "a past day": lambda r: (
        f"/discrepancies?sort=record&on={_LAST_DAY - timedelta(r.randrange(9))}"
    ),
    "a search": lambda r: (
        f"/discrepancies?search={r.choice(['user', ''])}{r.randrange(9 ** r.randrange(7))}"
    ),
    "a discrepancy": lambda r: f"/discrepancies/{r.randint(1, 10**6)}",
    "tickets": lambda _: "/tickets",
    "a ticket": lambda r: f"/tickets/{r.randint(1, 6)}",
    "explore": lambda r: (
        f"/explore?measure=amount&by=cause&by={r.choice(['age', 'transaction_month'])}"
    ),
    "the API's list": lambda r: f"/api/discrepancies?limit=500&after={r.randrange(10**6)}",
    "open items": lambda r: f"/matching?offset={r.randrange(5000)}",
    "a search of matches": lambda r: f"/matching?show=matched&search={r.randrange(10**5)}",
    "metrics": lambda _: "/metrics",
}


def _fill() -> None:
    shutil.rmtree(_HOME, ignore_errors=True)
    _HOME.mkdir(parents=True)
    check = {"kind": "rows", "key": "id", "amount": "amount"}
    datasets = dict(zip("ab", Pair(10**6, percent_differing=100).files(), strict=True))
    datasets |= dict(
        zip(("bank", "books"), map(str, Month(100_000, 9002).write(_HOME)), strict=True)
    )
    checks = {
        "month": {"kind": "match", "source": "bank", "target": "books", **SETTINGS},
        "large": check | {"source": "a", "target": "b", "date": "booked"},
        "small": check | {"source": "c", "target": "d"},
    }
    _PROJECT.write_text(
        json.dumps({"datasets": datasets | {"c": "c.csv", "d": "d.csv"}, "checks": checks})
    )
    project, chance = library.Project.load(_PROJECT), Random(1)
    for back in range(364, -1, -1):
        for name in "cd":
            lines = (f"{n},{n + (chance.random() < 0.05)}\n" for n in range(200))
            (_HOME / f"{name}.csv").write_text("id,amount\n" + "".join(lines))
        project.run(
            ["small", *["large", "month"] * (back == 5)], as_of=_LAST_DAY - timedelta(back)
        ).close()
    (_HOME / "filled").touch()


@cache
def _server() -> str:
    if not (_HOME / "filled").exists():
        _fill()
    start = time.perf_counter()
    command = tieout("serve", "-f", str(_PROJECT), "--port", "0")[:-1]
    server = _running.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    _running.callback(server.terminate)
    url = server.stdout.readline().split()[-1]
    print(f"| Dashboard: its start | {time.perf_counter() - start:.1f} s | | |")
    return url


def _timed(path: str) -> float:
    """Raises on any error."""
    url, start = _server() + path, time.perf_counter()
    with urllib.request.urlopen(url) as answer:
        answer.read()
    return 1000 * (time.perf_counter() - start)


def _spelt(times: list[float]) -> str:
    return " | ".join(
        f"{each:,.0f} ms" for each in (median(times), quantiles(times, n=20)[-1], max(times))
    )


def one_call(name: str) -> str:
    chance = Random(name)
    return _spelt([_timed(_CALLS[name](chance)) for _ in range(40)])


def during_a_run() -> str:
    def client(seed: int) -> list[float]:
        chance, times = Random(seed), []
        while run.poll() is None:
            times.append(_timed(chance.choice(list(_CALLS.values()))(chance)))
            time.sleep(2)
        return times

    _server()
    command = tieout("run", "large", "small", "-f", str(_PROJECT), "--as-of", str(_LAST_DAY))
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run,
        ThreadPoolExecutor(20) as threads,
    ):
        times = [each for found in threads.map(client, range(20)) for each in found]
    assert run.returncode == 1
    return _spelt(times)


PAGES: dict[str, Callable[[], str]] = {
    f"Dashboard: {name}": partial(one_call, name) for name in _CALLS
} | {"Dashboard: 20 clients during a run": during_a_run}
