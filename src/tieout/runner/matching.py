"""Runs a match check: of two files as they are, or in a project with what the hub has kept."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from tieout.checks.match.check import prepare_match
from tieout.checks.match.items import Past
from tieout.checks.rows.plan import SIDE_NAMES
from tieout.datasets.base import Dataset
from tieout.errors import TieoutError
from tieout.evidence import Ledger
from tieout.result import CheckResult
from tieout.runner.catalog import Catalog
from tieout.runner.diff import Side, located, open_side
from tieout.runner.guarded import guarded
from tieout.runner.kinds import with_check
from tieout.runner.parameters import Parameters
from tieout.runner.recorded import History
from tieout.runner.workspace import Workspace
from tieout.spec.matching import MatchSpec


def match_files(
    workspace: Workspace, sides: Sequence[Side], spec: MatchSpec, as_of: date | None = None
) -> CheckResult:
    context = workspace.context(spec.named_columns())

    def opened() -> list[Dataset]:
        return [
            open_side(workspace, Side(located(side.rows), side.where), role, spec, {}, context)
            for side, role in zip(sides, SIDE_NAMES, strict=True)
        ]

    try:
        return guarded(
            workspace,
            spec,
            opened,
            lambda datasets: prepare_match(
                spec, datasets, workspace.engine, workspace.progress, as_of
            )("match"),
        )
    finally:
        workspace.connections.close()


class Remembered:
    """A match check of a project. What the hub had when it began must still hold when it ends."""

    def __init__(self, workspace: Workspace, history: History, name: str) -> None:
        self._workspace, self._recorder, self._name = workspace, history.recorder, name
        self._state: tuple[int, ...] | None = None
        self._ledger: Ledger | None = None

    def run(self, catalog: Catalog, spec: MatchSpec, parameters: Parameters) -> CheckResult:
        past: Past | None = None
        if self._recorder:
            from tieout.hub import matches

            past, self._state = matches.past(self._recorder.store, self._name)

        result = with_check(
            self._workspace,
            catalog,
            parameters,
            spec,
            lambda run: run(self._name),
            is_recorded=self._recorder is not None,
            past=past,
        )
        self._ledger = result.evidence.ledger if result.evidence else None
        return result

    def keep(self, link: Any, stamp: Any) -> None:
        from tieout.hub import matches

        if self._recorder is None or not self._ledger:
            return
        series_id = matches.series_of(link, self._name)
        if matches.state_of(link, series_id) != self._state:
            raise TieoutError(
                "Another run, or a person, changed this check's matches while it ran. Run it again."
            )
        matches.keep(
            self._recorder.store, link, self._workspace.engine, self._ledger, series_id, stamp
        )
