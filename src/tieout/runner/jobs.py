"""The row counts that outside jobs report. Of a project, only its hub is read."""

from collections.abc import Mapping
from contextlib import closing
from datetime import date
from pathlib import Path

from tieout.checks import flow
from tieout.errors import TieoutError
from tieout.result import CheckResult
from tieout.runner.recorded import History
from tieout.runner.workspace import Workspace
from tieout.spec.checks import CheckSpec
from tieout.spec.fields import day
from tieout.spec.formulas import DEFAULT_FORMULAS, counts_of, formula_of
from tieout.spec.hub import HubSpec


def hub_if_any(location: str | None, project: Path | None) -> HubSpec | None:
    """A project file that is named must exist."""
    if location:
        return HubSpec(url=location)
    if project is None and not Path("tieout.yaml").exists():
        return None
    from tieout.project.connections import only_the_hub

    return only_the_hub(project or Path("tieout.yaml"))


def check_job(
    workspace: Workspace,
    hub: HubSpec | None,
    entity: str,
    given: Mapping[str, object],
    *,
    job: str | None = None,
    run: str | None = None,
    as_of: date | str | None = None,
    owner: str | None = None,
    user: str | None = None,
) -> CheckResult:
    """With a job, the counts that it has recorded for the run are added."""
    counts, today = counts_of(given), day(as_of or date.today(), "--as-of")
    name, run = job or entity, run or str(today)
    if hub is None:
        return flow.check_flow(
            name, flow.balance(formula_of(entity, DEFAULT_FORMULAS), counts), run
        )
    from tieout.hub.flows import name_of

    name_of("job", name), name_of("run", run)
    with closing(History(workspace, hub, user=user)) as history:
        formula = formula_of(entity, history.formulas())
        if not (counts := (history.counts(job, run) if job else {}) | counts) and job:
            raise TieoutError(
                f"'{job}' has recorded no counts for the run '{run}'. Check --job and --run."
            )
        found = flow.balance(formula, counts)
        # Each run is a series of its own, so that an earlier one can be put right at any time.
        result = history.around(
            name,
            "flow",
            CheckSpec(owner=owner),
            {"run": run},
            today,
            lambda: flow.check_flow(name, found, run),
            flow_run=(name, run),
        )
        return history.announced([result])[0]
