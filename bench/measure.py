"""Runs commands in turn, and keeps the median time and memory of each."""

import json
import subprocess
import sys
import venv
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.data import FOLDER

HERE = Path(__file__).parent
OUTCOMES = ("matched", "mismatched", "source_only", "target_only")
# A child's peak memory starts at its parent's, so a small process stands between.
_TIMER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
unit = 1 if sys.platform == "darwin" else 1024
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
print(status, time.perf_counter() - start, peak, file=sys.stderr)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    printed: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def measure(commands: dict[str, list[str]], runs: int) -> dict[str, Timing]:
    found: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            done = subprocess.run(
                [sys.executable, "-c", _TIMER, *command], capture_output=True, text=True, check=True
            )
            status, seconds, peak = done.stderr.splitlines()[-1].split()
            if int(status) not in (0, 1) or "Traceback" in done.stderr:
                sys.exit(f"{name} failed:\n{done.stderr}")
            found[name].append(Timing(float(seconds), int(peak) / 1e9, done.stdout))
    return {
        name: Timing(
            median(t.seconds for t in each), median(t.gigabytes for t in each), each[0].printed
        )
        for name, each in found.items()
    }


def tieout(*arguments: str) -> list[str]:
    return [str(Path(sys.executable).with_name("tieout")), *arguments, "--json"]


def counts_of(timing: Timing) -> dict[str, int]:
    return json.loads(timing.printed)["checks"][0]["counts"]


def outcomes_of(timing: Timing) -> list[int]:
    return [counts_of(timing)[name] for name in OUTCOMES]


def script(name: str, *arguments: str, python: str = sys.executable) -> list[str]:
    return [python, str(HERE / "scripts" / f"{name}.py"), *arguments]


def peer(name: str, *arguments: str) -> list[str]:
    """A peer's script, in an environment of its own."""
    home = FOLDER / name
    python = str(home / "bin" / "python")
    if not (home / "installed").exists():
        venv.create(home, with_pip=True)
        lock = HERE.parent / "requirements" / f"{name}.txt"
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", lock], check=True)
        (home / "installed").touch()
    return script(f"with_{name}", *arguments, python=python)


def require_equal(what: str, *answers: object) -> None:
    if any(answer != answers[0] for answer in answers):
        sys.exit(f"The answers for {what} do not agree: {answers}")
