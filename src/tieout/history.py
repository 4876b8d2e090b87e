"""The hub as people work it, from Python and through the commands."""

import os
from collections.abc import Iterable, Mapping
from copy import copy
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tieout.errors import TieoutError
from tieout.hub import actions, flows, queries, upkeep, webhook
from tieout.hub.columns import now
from tieout.hub.queries import Row, Selection
from tieout.hub.stores import open_store
from tieout.hub.versions import Stamp, current_user
from tieout.spec.fields import day
from tieout.spec.formulas import Formula, counts_of
from tieout.spec.hub import HubSpec

if TYPE_CHECKING:
    import sqlalchemy as sa

Numbers = int | Iterable[int]
_NOTIFY_SECONDS = 60


class Hub:
    """A hub's discrepancies, tickets and runs, as plain dicts.

    `which` takes `check`, `ticket`, `state`, `type`, `assignee`, `search` and `on`.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | HubSpec | None = None,
        *,
        project: str | os.PathLike[str] = "tieout.yaml",
        user: str | None = None,
        create: bool = False,
    ) -> None:
        """At a path or a URL, or else that of a project file. `user` is who the log names."""
        if location is None:
            from tieout.project.connections import only_the_hub

            location = only_the_hub(Path(project))
        spec = location if isinstance(location, HubSpec) else HubSpec(url=os.fspath(location))
        self._spec, self._user = spec, user or current_user()
        self.store = open_store(spec.url, create=create)

    def discrepancies(
        self, ids: Numbers = (), *, limit: int | None = None, **which: Any
    ) -> list[Row]:
        with self.store.reading() as link:
            return queries.fetch(
                link, queries.discrepancies(_selection(ids, which), link).limit(limit)
            )

    def count(self, ids: Numbers = (), **which: Any) -> int:
        with self.store.reading() as link:
            return queries.count(_selection(ids, which), link)

    def history(self, discrepancy: int) -> list[Row]:
        with self.store.reading() as link:
            return queries.history(link, discrepancy)

    def export(self, path: str | os.PathLike[str], ids: Numbers = (), **which: Any) -> int:
        """Writes discrepancies to a file, by its ending, and gives their count."""
        with self.store.reading() as link:
            return _export(
                path, "Discrepancies", link, queries.discrepancies(_selection(ids, which), link)
            )

    def export_tickets(self, path: str | os.PathLike[str], **which: Any) -> int:
        with self.store.reading() as link:
            return _export(path, "Tickets", link, queries.tickets(link, **which))

    def accept(self, ids: Numbers = (), *, reason: str, until: date | str, **which: Any) -> int:
        with self.store.writing() as link:
            return actions.accept(
                link, _selection(ids, which), reason, day(until, "until"), self.stamp()
            )

    def withdraw(self, ids: Numbers = (), *, reason: str, **which: Any) -> int:
        with self.store.writing() as link:
            return actions.withdraw(link, _selection(ids, which), reason, self.stamp())

    def resolve(self, ids: Numbers = (), *, reason: str, **which: Any) -> int:
        with self.store.writing() as link:
            return actions.resolve(link, _selection(ids, which), reason, self.stamp())

    def tickets(self, **which: Any) -> list[Row]:
        """Takes `state`, `check` and `assignee`."""
        with self.store.reading() as link:
            return queries.fetch(link, queries.tickets(link, **which))

    def ticket(self, number: int) -> Row:
        """With its log, under `events`."""
        with self.store.reading() as link:
            return queries.one_ticket(link, number)

    def tickets_of(self, ids: Numbers = (), **which: Any) -> list[int]:
        with self.store.reading() as link:
            return actions.tickets_of(link, _selection(ids, which))

    def update(self, tickets: Numbers, **changes: str | None) -> None:
        """Takes `assignee`, `state`, `root_cause`, `step` and `comment`."""
        with self.store.writing() as link:
            actions.update_tickets(link, _numbers(tickets), self.stamp(), **changes)

    def assign(self, tickets: Numbers, to: str) -> None:
        self.update(tickets, assignee=to)

    def comment(self, tickets: Numbers, text: str) -> None:
        self.update(tickets, comment=text)

    def matches(
        self, check: str | None = None, *, limit: int | None = None, search: str | None = None
    ) -> list[Row]:
        """Those of a match check, the latest first, each with its `items`."""
        from tieout.hub import matches

        check = self.match_check(check)
        with self.store.reading() as link:
            return matches.matches(link, check, 0, limit, search)

    def unmatched(
        self, check: str | None = None, *, limit: int | None = None, search: str | None = None
    ) -> list[Row]:
        """Its open items, the oldest first, each with its `suggestions`."""
        from tieout.hub import matches

        check = self.match_check(check)
        with self.store.reading() as link:
            return matches.open_items(link, check, 0, limit, search)[0]

    def match_check(self, name: str | None = None) -> str:
        """The only one, if none is named."""
        from tieout.hub import matches

        with self.store.reading() as link:
            return matches.check_called(link, name)

    def match(self, ids: Iterable[int], *, reason: str | None = None) -> int:
        """Matches open items, and gives the match's number. If they differ, it needs a reason."""
        from tieout.hub import matches

        with self.store.writing() as link:
            return matches.add(link, _numbers(ids), reason, self.stamp())

    def confirm(
        self, item: int, suggestion: int | None = None, *, reason: str | None = None
    ) -> int:
        from tieout.hub import matches

        with self.store.writing() as link:
            ids = matches.suggested(link, _numbers(item)[0], suggestion)
            return matches.add(link, ids, reason, self.stamp())

    def unmatch(self, match: int, *, reason: str) -> int:
        """Opens its items again, and gives their count."""
        from tieout.hub import matches
        from tieout.runner.workspace import Workspace

        with Workspace() as workspace, self.store.writing() as link:
            return matches.undo(
                self.store, link, workspace.engine, _numbers(match)[0], reason, self.stamp()
            )

    def acting_as(self, user: str) -> Self:
        """The same hub, with another name for the log."""
        other = copy(self)
        other._user = user
        return other

    def runs(self, *, check: str | None = None, limit: int | None = None) -> list[Row]:
        """The latest first."""
        upkeep.mark_interrupted(self.store)
        with self.store.reading() as link:
            return queries.runs(link, check, limit)

    def record(
        self, job: str, counts: Mapping[str, object], run: str | None = None
    ) -> dict[str, int]:
        """Keeps some of a job's row counts, and gives all that its run has."""
        job, run = flows.name_of("job", job), flows.name_of("run", run or str(date.today()))
        if not (checked := counts_of(counts)):
            raise TieoutError("Give at least one count, such as source_count.")
        with self.store.writing() as link:
            flows.record(link, job, run, checked)
            return flows.counts(link, job, run)

    def formulas(self) -> dict[str, str]:
        with self.store.reading() as link:
            return flows.formulas(link)

    def set_formula(self, entity: str, formula: str) -> None:
        with self.store.writing() as link:
            flows.set_formula(link, Formula(entity, formula))

    def check(self) -> list[str]:
        """What is wrong with the hub. Nothing, if it is whole."""
        upkeep.mark_interrupted(self.store)
        return upkeep.problems(self.store)

    def prune(self, before: date | str) -> dict[str, int]:
        return upkeep.prune(self.store, day(before, "before"))

    def notify(self) -> tuple[int, str | None]:
        """Sends the messages that wait. Gives how many still do, and why."""
        if not self._spec.webhook:
            raise TieoutError("The project has no webhook. Give one under hub.")
        return webhook.deliver(self.store, self._spec, _NOTIFY_SECONDS)

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stamp(self) -> Stamp:
        return Stamp(date.today(), self._user, now())


def _export(path: str | os.PathLike[str], title: str, link: "sa.Connection", query: Any) -> int:
    from tieout.runner.export import export

    return export(Path(path), title, *queries.streamed(link, query))


def _numbers(given: Numbers) -> tuple[int, ...]:
    numbers = (given,) if isinstance(given, int) else tuple(given)
    if not all(isinstance(each, int) and 0 <= each < 2**63 for each in numbers):
        raise TieoutError("Discrepancies and tickets are named by their numbers.")
    return numbers


def _selection(ids: Numbers, which: dict[str, Any]) -> Selection:
    stated = {name: value for name, value in which.items() if value is not None}
    stated |= {
        name: day(value, name)
        for name, value in stated.items()
        if name.endswith(("on", "_from", "_to"))
    }
    return Selection(ids=_numbers(ids), **stated)
