"""Unusual shapes at two sizes, to show how time grows, and one job through each interface."""

import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import httpx

import tieout as library
from bench.data import FOLDER, Pair
from bench.measure import measure, tieout

_HOME = FOLDER / "shapes"


def _of(query: str, size: int, *flags: str) -> list[str]:
    """In the target, `changed` is 1 in a hundredth of the rows."""
    for side in (0, 1):
        rows = f"(SELECT i, (hash(i) % 100 = 0)::INT * {side} AS changed FROM range({size}) t(i))"
        duckdb.sql(f"COPY (SELECT {query} FROM {rows}) TO '{_HOME}/{side}.csv'")
    return [f"{_HOME}/0.csv", f"{_HOME}/1.csv", *flags]


def _files(size: int, pattern: str) -> list[str]:
    for side in (0, 1):
        (_HOME / str(side)).mkdir()
        for n in range(size):
            rows = (f"{n * 20 + i},{i + (side and not i and n % 100 == 0)}\n" for i in range(20))
            (_HOME / f"{side}/t{n}.csv").write_text("id,amount\n" + "".join(rows))
    return [f"{_HOME}/0{pattern}", f"{_HOME}/1{pattern}", "--key", "id"]


def _report(size: int, ending: str) -> list[str]:
    return [*Pair(size, percent_differing=100).files(), "-k", "id", "-o", f"{_HOME}/out.{ending}"]


def _growth(make: Callable[[int], list[str]], size: int) -> str:
    found = []
    for each in (size // 10, size):
        shutil.rmtree(_HOME, ignore_errors=True)
        _HOME.mkdir(parents=True)
        found.append(measure({"it": tieout("diff", *make(each))}, 1)["it"])
    return f"{found[0]} | {found[1]} | {found[1].seconds / found[0].seconds:.1f}"


def _interfaces(size: int) -> str:
    files = Pair(size, "csv").files()

    def timed(call: Callable[[], object]) -> float:
        call()
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    def upload() -> None:
        sides = {
            name: (f"{name}.csv", Path(each).read_bytes())
            for name, each in zip(("source", "target"), files, strict=True)
        }
        httpx.post(f"{url}/api/compare?key=id", files=sides, timeout=600).raise_for_status()

    serve = tieout("serve", "--hub", str(FOLDER / "empty.sqlite"), "--port", "0")[:-1]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().split()[-1].rstrip("/")
        try:
            command = partial(
                subprocess.run, tieout("diff", *files, "-k", "id"), capture_output=True
            )
            calls = (command, lambda: library.diff(*files, key="id").to_dict(), upload)
            return " | ".join(f"{timed(each):.2f} s" for each in calls)
        finally:
            server.terminate()


_SHAPES: dict[str, tuple[Callable[[int], list[str]], int]] = {
    "50,000 texts of 10 kB": (
        lambda size: _of("i AS id, repeat(md5(i::TEXT), 320) || changed AS text", size),
        50_000,
    ),
    "2M rows, half under one key": (
        lambda size: _of("i * (i % 2) AS id, i + changed AS amount", size, "-k", "id"),
        2_000_000,
    ),
    "1,000 small tables": (partial(_files, pattern=""), 1_000),
    "10,000 files a side": (partial(_files, pattern="/*.csv"), 10_000),
    **{
        f"100,000 differences to .{each}": (partial(_report, ending=each), 100_000)
        for each in ("csv", "parquet", "json", "xlsx", "html", "md", "xml")
    },
}
GROWTH = {f"Shape: {name}": partial(_growth, *each) for name, each in _SHAPES.items()}
INTERFACES = {
    f"Interfaces: {size:,} rows of CSV": partial(_interfaces, size)
    for size in (1_000, 50_000, 500_000)
}
