"""Runs a check between the hub's record of its start and that of its result."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from tieout.errors import TieoutError, counted
from tieout.result import CheckResult, failure
from tieout.runner.workspace import Workspace, explained
from tieout.spec.checks import CheckSpec
from tieout.spec.formulas import DEFAULT_FORMULAS
from tieout.spec.hub import FOLDER, HubSpec

if TYPE_CHECKING:
    from tieout.hub.runs import Also, Recorder
    from tieout.project.load import ProjectSpec

_WEBHOOK_SECONDS = 3
_Answer = TypeVar("_Answer")


class History:
    """With no recorder, it only turns errors into results."""

    def __init__(
        self,
        workspace: Workspace,
        hub: HubSpec,
        project: "ProjectSpec | None" = None,
        *,
        is_kept: bool = True,
        user: str | None = None,
    ) -> None:
        self._workspace, self._hub, self._project = workspace, hub, project
        self.recorder: Recorder | None = None
        if is_kept:
            from tieout.hub import runs, stores, versions

            store = stores.open_store(hub.url, create=True)
            if isinstance(store, stores.SqliteStore):
                workspace.inputs.add(store.path)
            key_file = (project.folder if project else Path()) / FOLDER / "mask.key"
            redact = project.document.redacted if project else str
            self.recorder = runs.Recorder(
                store, hub, key_file, user or versions.current_user(), redact
            )

    @classmethod
    def of(cls, workspace: Workspace, project: "ProjectSpec", *, is_kept: bool) -> Self:
        return cls(workspace, project.hub, project, is_kept=is_kept)

    def formulas(self) -> Mapping[str, str]:
        from tieout.hub import flows

        return self._read(flows.formulas) or DEFAULT_FORMULAS

    def counts(self, job: str, run: str) -> dict[str, int]:
        from tieout.hub import flows

        return self._read(lambda link: flows.counts(link, job, run)) or {}

    def around(
        self,
        name: str,
        kind: str,
        spec: CheckSpec,
        series: Mapping[str, str],
        as_of: date,
        work: Callable[[], CheckResult],
        reworded: Callable[[CheckResult], CheckResult] = lambda result: result,
        *,
        also: "Also | None" = None,
        flow_run: tuple[str, str] | None = None,
    ) -> CheckResult:
        """`flow_run` is the job and the run under which a flow check's counts are kept."""

        def attempt(step: Callable[[], CheckResult]) -> CheckResult:
            try:
                return step()
            except Exception as error:
                self._workspace.on_fault(error)
                return reworded(failure(name, kind, explained(error)))

        def recorded() -> CheckResult:
            if (recorder := self.recorder) is None:
                return reworded(work())
            definition = self._project.definition_of(spec) if self._project else spec
            started = recorder.begin(name, kind, series, as_of, definition)
            result, engine = attempt(lambda: reworded(work())), self._workspace.engine
            self._workspace.progress(f"{name}: recording")

            def keep_counts(link: Any, _: object) -> None:
                from tieout.hub import flows

                if flow_run and result.variance:
                    flows.record(link, *flow_run, result.counts, result.variance)

            return recorder.finish(
                started,
                result,
                engine,
                also or keep_counts,
                owner=spec.owner,
                is_snapshot=spec.snapshot,
            )

        return attempt(recorded)

    def announced(self, results: list[CheckResult]) -> list[CheckResult]:
        """A webhook that is down delays a run by a moment, and changes no status."""
        if self.recorder is None or not self._hub.webhook or not results:
            return results
        from tieout.hub import webhook

        try:
            waiting, why = webhook.deliver(self.recorder.store, self._hub, _WEBHOOK_SECONDS)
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

    def _read(self, ask: Callable[[Any], _Answer]) -> _Answer | None:
        """A run that records nothing still goes by the hub, where there is one."""
        from tieout.hub import stores

        try:
            store = (
                self.recorder.store
                if self.recorder
                else stores.open_store(self._hub.url, create=False)
            )
        except stores.NoHub:
            return None
        try:
            with store.reading() as link:
                return ask(link)
        finally:
            if self.recorder is None:
                store.close()
