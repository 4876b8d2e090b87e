"""Balances the row counts of your own jobs: `tieout.flow.check("file", source_count=10, ...)`."""

from datetime import date
from typing import TYPE_CHECKING

from tieout.errors import TieoutError
from tieout.runner import jobs

if TYPE_CHECKING:
    from tieout.api import Result


def record(
    job: str, *, run: str | None = None, hub: str | None = None, **counts: int
) -> dict[str, int]:
    """As `tieout flow record`. Gives all the counts of the run, which is today's by default."""
    from tieout.history import Hub

    if (found := jobs.hub_if_any(hub, None)) is None:
        raise TieoutError(
            "There is no tieout.yaml here, and so no hub to keep counts. Name one with hub."
        )
    with Hub(found, create=True) as opened:
        return opened.record(job, counts, run)


def check(
    entity: str,
    *,
    job: str | None = None,
    run: str | None = None,
    as_of: date | str | None = None,
    owner: str | None = None,
    hub: str | None = None,
    **counts: int,
) -> "Result":
    """As `tieout flow check`."""
    from tieout.api import Result
    from tieout.runner.workspace import Workspace

    with Workspace() as workspace:
        found = jobs.check_job(
            workspace,
            jobs.hub_if_any(hub, None),
            entity,
            counts,
            job=job,
            run=run,
            as_of=as_of,
            owner=owner,
        )
    return Result(found, workspace)
