"""Runs the company's checks and loads day by day, and works a few tickets as its staff would."""

import shutil
from collections.abc import Callable
from contextlib import chdir
from datetime import date, timedelta
from importlib.resources import files
from pathlib import Path

from tieout.demo.company import DAYS, Company
from tieout.errors import TieoutError
from tieout.history import Hub
from tieout.project.load import load
from tieout.runner.loading import run_loads
from tieout.runner.run import run
from tieout.runner.workspace import Workspace

_MARK = ".tieout-demo"


def live_through(folder: Path, progress: Callable[[str], None]) -> str:
    if folder.exists() and not (folder / _MARK).exists() and any(folder.iterdir()):
        raise TieoutError(f"{folder} holds other files. Name a new folder for the demo.")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    (folder / "tieout.yaml").write_bytes(files("tieout.demo").joinpath("tieout.yaml").read_bytes())
    first_day = date.today() - timedelta(DAYS - 1)
    with chdir(folder):
        company, project = Company(Path(), first_day), load(Path("tieout.yaml"))
        for day in range(DAYS):
            today = first_day + timedelta(day)
            progress(f"Day {day + 1} of {DAYS}")
            company.export(day)
            with Workspace() as workspace:
                run_loads(workspace, project, ["ledger", *["accounts"] * (day == 0)], as_of=today)
                run(workspace, project, _due(day), as_of=today, jobs=2)
            _work_tickets(day, today)
    return f"{folder} has a month of runs, from {first_day}. Its tieout.yaml holds the checks."


def _due(day: int) -> list[str]:
    """One check was forgotten after its first week, and one has never run."""
    is_last = day == DAYS - 1
    every = {
        "orders": 1,
        "journal_arrived": 1,
        "invoicing": 3,
        "revenue": 3,
        "crm_migration": 6,
        "bank_account": 10,
    }
    return (
        [name for name, days in every.items() if day % days == 0 or is_last]
        + ["payroll_sent"] * (day >= DAYS - 2)
        + ["stock"] * (day == 6)
    )


def _work_tickets(day: int, today: date) -> None:
    if day not in (10, 12, 24):
        return
    with Hub(user="data-team") as hub:
        if day == 10:
            found = hub.tickets_of(check="orders", search="multiplied by 100")
            hub.update(
                found,
                state="in_progress",
                root_cause="interface",
                comment="The shop's new export sends cents.",
            )
        elif day == 12:
            hub.update(
                hub.tickets_of(check="orders", search="multiplied by 100"),
                step="Divide by 100 in the loader, and reload both days.",
            )
        else:
            hub.update(
                hub.tickets_of(check="orders", search="encoding"),
                assignee="shop-team",
                state="in_progress",
                comment="Is the new till writing cp1252?",
            )
            hub.accept(
                check="orders",
                search="order_id 10137",
                reason="A manual correction for freight.",
                until=today + timedelta(60),
            )
