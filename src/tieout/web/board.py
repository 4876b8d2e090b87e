"""What the pages and the API both show and do."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

from tieout.errors import TieoutError
from tieout.history import Hub
from tieout.hub import actions, explore, queries, standing, upkeep
from tieout.hub.mirror import Mirror
from tieout.hub.queries import Row, Selection
from tieout.hub.versions import item
from tieout.project.outline import planned
from tieout.spec.hub import HubSpec

SORTS = {"id": "discrepancy_id", "amount": "size", "opened": "opened_on", "record": "record"}


class Board:
    def __init__(self, spec: HubSpec, project: Path | None) -> None:
        self.spec, self._project = spec, project
        self.hub = Hub(spec, create=True)
        self.store, self.mirror = self.hub.store, Mirror(self.hub.store)

    def close(self) -> None:
        self.mirror.close()
        self.hub.close()

    def checks(self) -> list[Row]:
        known: standing.Planned = {}
        with suppress(TieoutError, OSError):  # The hub can be worked while the file is edited.
            known = (
                _planned(self._project, self._project.stat().st_mtime_ns) if self._project else {}
            )
        upkeep.mark_interrupted(self.store)
        with self.store.reading() as link:
            return standing.checks(link, known)

    def discrepancies(
        self, which: Selection, sort: str, offset: int, size: int
    ) -> tuple[list[Row], int]:
        way = "DESC" if sort.startswith("-") else "ASC"
        order = f"{SORTS[sort.lstrip('-')]} {way} NULLS LAST, discrepancy_key"
        with self.mirror.reading() as reader:
            keys, total = reader.page(which, order, offset, size)
            rows = (
                queries.versions()
                .add_columns(item.discrepancy_key)
                .where(item.discrepancy_key.in_(keys))
            )
            by_key = {
                each.pop("discrepancy_key"): each for each in queries.fetch(reader.link, rows)
            }
        return [by_key[each] for each in keys], total

    def explore(
        self, which: Selection, by: Sequence[str], *, with_amounts: bool = False
    ) -> tuple[list[str], list[explore.Figure]]:
        with self.mirror.reading() as reader:
            return explore.explore(reader, which, by, with_amounts=with_amounts)

    def read(self, ask: Any, *arguments: Any, **more: Any) -> Any:
        with self.store.reading() as link:
            return ask(link, *arguments, **more)

    def change(
        self,
        user: str,
        action: str,
        which: Selection,
        *,
        reason: str = "",
        until: date | None = None,
        assignee: str = "",
        expected: int | None = None,
    ) -> int:
        """`expected` is how many the user saw. If a run has changed that, nothing is done."""
        stamp = self.hub.acting_as(user).stamp()
        with self.store.writing() as link:
            if expected is not None and queries.count(which, link) != expected:
                raise TieoutError("The list has changed since it was shown. Look at it again.")
            if action == "assign":
                numbers = actions.tickets_of(link, which)
                actions.update_tickets(link, numbers, stamp, assignee=assignee)
                return len(numbers)
            if action == "accept":
                if until is None:
                    raise TieoutError("An acceptance needs its last day.")
                return actions.accept(link, which, reason, until, stamp)
            return (actions.resolve if action == "resolve" else actions.withdraw)(
                link, which, reason, stamp
            )


@lru_cache(maxsize=1)
def _planned(path: Path, _modified: int) -> standing.Planned:
    return planned(path)
