"""From a check's settings to the code of its kind. Each is loaded only by a run that has it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from tieout.checks import names, needs
from tieout.checks.rows.check import check_rows
from tieout.checks.rows.plan import lay_out
from tieout.checks.verdicts import refuse_empty
from tieout.datasets.base import Dataset
from tieout.errors import TieoutError
from tieout.result import CheckResult
from tieout.runner.catalog import Catalog
from tieout.runner.guarded import guarded
from tieout.runner.parameters import Parameters
from tieout.runner.workspace import Workspace
from tieout.spec.checks import CheckSpec, RowsSpec
from tieout.spec.groups import GroupsSpec
from tieout.spec.matching import MatchSpec
from tieout.spec.totals import TotalsSpec

if TYPE_CHECKING:
    from tieout.checks.match.items import Past

_Outcome = TypeVar("_Outcome")
Runner = Callable[[str], CheckResult]
"""Runs a check under a name."""


def with_check(
    workspace: Workspace,
    catalog: Catalog,
    parameters: Parameters,
    spec: CheckSpec,
    then: Callable[[Runner], _Outcome],
    *,
    is_recorded: bool,
    past: "Past | None" = None,
) -> _Outcome:
    """Opens a check's datasets and finds its columns. `then` may go on to run it."""

    def work(datasets: Sequence[Dataset]) -> _Outcome:
        masked = names.masking_derived(spec, datasets)
        return then(
            _prepared(workspace, masked, datasets, parameters, past, is_recorded=is_recorded)
        )

    parameters.require(spec)
    return guarded(workspace, spec, lambda: [catalog.get(name) for _, name in spec.datasets], work)


def _prepared(
    workspace: Workspace,
    spec: CheckSpec,
    datasets: Sequence[Dataset],
    parameters: Parameters,
    past: "Past | None",
    *,
    is_recorded: bool,
) -> Runner:
    engine = workspace.engine
    if isinstance(spec, TotalsSpec) and spec.push_down:
        from tieout.checks.pushed_totals import check_totals

        return lambda name: check_totals(name, spec, datasets, engine, parameters.values)
    if isinstance(spec, TotalsSpec):
        from tieout.checks.totals import TotalsCheck

        return TotalsCheck(spec, needs.fetched(spec, datasets), engine, parameters.values).run
    if isinstance(spec, GroupsSpec):
        from tieout.checks.groups.check import GroupsCheck

        return GroupsCheck(spec, needs.fetched(spec, datasets), engine, parameters.values).run
    if isinstance(spec, MatchSpec):
        from tieout.checks.match.check import prepare_match

        run = prepare_match(spec, datasets, engine, workspace.progress, parameters.as_of, past)
        return _refusing_empty(spec, datasets, run)
    assert isinstance(spec, RowsSpec)
    if not lay_out(spec, datasets).key and not spec.no_key and is_recorded:
        raise TieoutError(
            "A check that the hub follows needs a key, since one that is found could change from "
            "run to run. Give key (`tieout diff` shows one), or no_key: true."
        )

    def rows(name: str) -> CheckResult:
        return check_rows(
            name, spec, datasets, engine, lambda step: workspace.progress(f"{name}: {step.lower()}")
        )

    return _refusing_empty(spec, datasets, rows)


def _refusing_empty(spec: CheckSpec, datasets: Sequence[Dataset], run: Runner) -> Runner:
    def checked(name: str) -> CheckResult:
        result = run(name)
        refuse_empty(spec, datasets, [each.rows for each in result.inputs])
        return result

    return checked
