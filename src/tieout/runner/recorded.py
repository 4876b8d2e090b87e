"""Runs a check between the hub's record of its start and that of its result."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from tieout.errors import TieoutError, counted
from tieout.project.load import ProjectSpec
from tieout.result import CheckResult, failure
from tieout.runner.workspace import Workspace, explained
from tieout.spec.checks import CheckSpec
from tieout.spec.hub import FOLDER

if TYPE_CHECKING:
    from tieout.hub.runs import Recorder

_WEBHOOK_SECONDS = 3


class History:
    """With no recorder, it only turns errors into results."""

    def __init__(self, workspace: Workspace, project: ProjectSpec, *, is_kept: bool) -> None:
        self._workspace, self._project = workspace, project
        self.recorder: Recorder | None = None
        if is_kept:
            from tieout.hub import runs, stores, versions

            store = stores.open_store(project.hub.url, create=True)
            if isinstance(store, stores.SqliteStore):
                workspace.inputs.add(store.path)
            key_file = project.folder / FOLDER / "mask.key"
            self.recorder = runs.Recorder(
                store, project.hub, key_file, versions.current_user(), project.document.redacted
            )

    def around(
        self,
        name: str,
        kind: str,
        spec: CheckSpec,
        series: Mapping[str, str],
        as_of: date,
        work: Callable[[], CheckResult],
        reworded: Callable[[CheckResult], CheckResult],
    ) -> CheckResult:
        def attempt(step: Callable[[], CheckResult]) -> CheckResult:
            try:
                return step()
            except Exception as error:
                self._workspace.on_fault(error)
                return reworded(failure(name, kind, explained(error)))

        def recorded() -> CheckResult:
            if (recorder := self.recorder) is None:
                return reworded(work())
            started = recorder.begin(name, kind, series, as_of, self._project.definition_of(spec))
            result, engine = attempt(lambda: reworded(work())), self._workspace.engine
            self._workspace.progress(f"{name}: recording")
            return recorder.finish(
                started, result, engine, owner=spec.owner, is_snapshot=spec.snapshot
            )

        return attempt(recorded)

    def announced(self, results: list[CheckResult]) -> list[CheckResult]:
        """A webhook that is down delays a run by a moment, and changes no status."""
        if self.recorder is None or not self._project.hub.webhook or not results:
            return results
        from tieout.hub import webhook

        try:
            waiting, why = webhook.deliver(self.recorder.store, self._project.hub, _WEBHOOK_SECONDS)
        except TieoutError as error:
            waiting, why = 1, error.message
        if not waiting or not why:
            return results
        notice = (
            f"The webhook failed ({why}). The next run, or `tieout hub notify`, sends the "
            f"{counted(waiting, 'message')} again."
        )
        return [replace(results[0], notices=(*results[0].notices, notice)), *results[1:]]

    def close(self) -> None:
        if self.recorder is not None:
            self.recorder.close()
