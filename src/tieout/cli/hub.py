"""`tieout discrepancies`, `tieout tickets` and `tieout hub`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tieout.cli import project, session
from tieout.errors import TieoutError, counted, listed

if TYPE_CHECKING:
    from tieout.history import Hub

_LISTED = 50
Answer = tuple[Any, str]
"""As data, and in words."""


def declare_discrepancies(command: ArgumentParser) -> None:
    actions = ("list", "show", "accept", "withdraw", "resolve", "assign", "comment")
    declare(command, actions, _discrepancies)
    command.add_argument("ids", metavar="ID", type=int, nargs="*", help="their numbers")
    add = command.add_argument_group("which ones").add_argument
    add("--check", metavar="NAME", help="of this check")
    add("--ticket", metavar="ID", type=int, help="of this ticket")
    add("--state", help="open, accepted, resolved or all; by default open and accepted")
    add("--type", help="such as mismatched, source_only or target_only")
    add("--assignee", metavar="NAME", help="whose ticket is with this person")
    add("--search", metavar="TEXT", help="with this in the key, the cause or the values")
    add("--on", metavar="DATE", help="as they stood at the end of that day")
    add = command.add_argument_group("what to do").add_argument
    add("--limit", metavar="N", type=int, help=f"list this many; {_LISTED} unless there is --json")
    add("--out", "-o", metavar="FILE", type=Path, help="export all to .xlsx, .csv or .parquet")
    add("--reason", metavar="TEXT", help="for accept, withdraw and resolve")
    add("--until", metavar="DATE", help="the last day of an acceptance")
    _declare_notes(add)


def declare_tickets(command: ArgumentParser) -> None:
    declare(command, ("list", "show", "assign", "comment", "update", "accept", "resolve"), _tickets)
    command.add_argument("ids", metavar="ID", type=int, nargs="*", help="their numbers")
    add = command.add_argument
    add("--check", metavar="NAME", help="list those of this check")
    add("--assignee", metavar="NAME", help="list those of this person")
    add("--state", help="list open, in_progress, closed or all; or with update, set one")
    add("--out", "-o", metavar="FILE", type=Path, help="export the list to .xlsx, .csv or .parquet")
    add("--root-cause", help="source_system, interface or human_error")
    add("--step", metavar="TEXT", help="add to the steps taken")
    add("--reason", metavar="TEXT", help="to accept or resolve all its discrepancies")
    add("--until", metavar="DATE", help="the last day of an acceptance")
    _declare_notes(add)


def declare_hub(command: ArgumentParser) -> None:
    declare(command, ("runs", "check", "prune", "notify"), _hub)
    add = command.add_argument
    add("--check", metavar="NAME", help="list the runs of this check")
    add("--limit", metavar="N", type=int, default=_LISTED, help="list this many")
    add("--before", metavar="DATE", help="prune what was over before this day")


def _declare_notes(add: Callable[..., object]) -> None:
    add("--to", metavar="NAME", help="whom to assign the ticket to")
    add("--text", help="of a comment")
    add("--by", metavar="NAME", help="who is acting; by default $TIEOUT_USER, or the login")


def declare(
    command: ArgumentParser, actions: tuple[str, ...], work: "Callable[[Hub, Namespace], Answer]"
) -> None:
    command.set_defaults(command=lambda given: answer(given, work), by=None)
    command.add_argument("action", nargs="?", choices=actions, default=actions[0])
    project.declare_file(command)
    command.add_argument(
        "--hub", metavar="URL", help="a hub's file or URL, in place of the project's"
    )
    command.add_argument("--json", action="store_true", help="print JSON, and nothing else")
    session.declare_debug(command)


def answer(
    given: Namespace, work: "Callable[[Hub, Namespace], Answer]", *, create: bool = False
) -> int:
    from tieout.history import Hub
    from tieout.reports import listings

    try:
        with Hub(
            given.hub, project=given.file or "tieout.yaml", user=given.by, create=create
        ) as hub:
            data, said = work(hub, given)
    except Exception as error:
        message = session.complain(error, given.debug)
        if given.json:
            session.show(listings.as_json({"status": "ERROR", "error": message}))
        return 2
    session.show(listings.as_json(data) if given.json else said.rstrip() + "\n")
    return int(bool(data.get("problems") or data.get("waiting")))


def _needed(given: Namespace, *names: str) -> dict[str, Any]:
    if missing := [f"--{name}" for name in names if getattr(given, name) is None]:
        raise TieoutError(f"{given.action} needs {' and '.join(missing)}.")
    return {name: getattr(given, name) for name in names}


def _discrepancies(hub: "Hub", given: Namespace) -> Answer:
    from tieout.reports import listings

    which = {
        name: getattr(given, name)
        for name in ("check", "ticket", "state", "type", "assignee", "search", "on")
    }
    if given.action == "show":
        histories = [hub.history(number) for number in _some(given)]
        data = [versions[-1] | {"history": versions} for versions in histories]
        return {"discrepancies": data}, "\n".join(map(listings.history, histories))
    if given.action in ("assign", "comment"):
        return _noted(hub, hub.tickets_of(given.ids, **which), given)
    if given.action != "list":
        return _changed(hub, given, given.ids, which)
    if given.out:
        return _wrote(given.out, hub.export(given.out, given.ids, **which))
    limit = given.limit if given.json or given.limit is not None else _LISTED
    if limit is not None and limit < 0:
        raise TieoutError("--limit must be 0 or more.")
    found, total = hub.discrepancies(given.ids, limit=limit, **which), hub.count(given.ids, **which)
    return {"total": total, "discrepancies": found}, "" if given.json else listings.discrepancies(
        found, total
    )


def _changed(hub: "Hub", given: Namespace, ids: list[int], which: dict[str, Any]) -> Answer:
    from tieout.hub.tickets import discrepancies

    needed = _needed(given, "reason", *["until"] * (given.action == "accept"))
    count = getattr(hub, given.action)(ids, **needed, **which)
    done = {"accept": "Accepted", "resolve": "Resolved", "withdraw": "Withdrew the acceptance of"}
    return {"changed": count}, f"{done[given.action]} {discrepancies(count)}."


def _tickets(hub: "Hub", given: Namespace) -> Answer:
    from tieout.reports import listings

    if given.action == "list":
        which = {
            "state": given.state or "unresolved",
            "check": given.check,
            "assignee": given.assignee,
        }
        if given.out:
            return _wrote(given.out, hub.export_tickets(given.out, **which))
        found = [each for each in hub.tickets(**which) if not given.ids or each["id"] in given.ids]
        return {"tickets": found}, listings.tickets(found)
    if given.action == "show":
        found = [hub.ticket(number) for number in _some(given)]
        return {"tickets": found}, "\n".join(map(listings.ticket, found))
    if given.action in ("accept", "resolve"):
        if len(given.ids) != 1:
            raise TieoutError(f"{given.action} takes the number of one ticket.")
        return _changed(hub, given, [], {"ticket": given.ids[0]})
    return _noted(hub, _some(given), given)


def _noted(hub: "Hub", numbers: list[int], given: Namespace) -> Answer:
    _needed(given, *{"assign": ["to"], "comment": ["text"]}.get(given.action, []))
    more = ("state", "root_cause", "step") if "step" in given else ()
    hub.update(
        numbers,
        assignee=given.to,
        comment=given.text,
        **{name: getattr(given, name) for name in more},
    )
    found = [hub.ticket(number) for number in numbers]
    return {
        "tickets": found
    }, f"Updated ticket{'s' * (len(numbers) > 1)} {listed(map(str, numbers))}."


def _some(given: Namespace) -> list[int]:
    if not given.ids:
        raise TieoutError(f"{given.action} needs a number, as the list shows it.")
    return list(given.ids)


def _wrote(path: Path, count: int) -> Answer:
    return {"total": count, "file": str(path)}, f"Wrote {counted(count, 'row')} to {path}."


def _hub(hub: "Hub", given: Namespace) -> Answer:
    from tieout.reports import listings

    if given.action == "check":
        problems = hub.check()
        verdict = "is damaged. Restore it from a backup." if problems else "is whole."
        return {"problems": problems}, "\n".join(
            [f"The hub {hub.store.label} {verdict}", *problems]
        )
    if given.action == "prune":
        removed = hub.prune(**_needed(given, "before"))
        return removed, "Removed " + ", ".join(
            f"{name}: {count:,}" for name, count in removed.items()
        ) + "."
    if given.action == "notify":
        waiting, why = hub.notify()
        said = f"Not delivered: {counted(waiting, 'message')} ({why or 'another run is sending'})."
        return {"waiting": waiting}, said if waiting else "No message is waiting."
    found = hub.runs(check=given.check, limit=max(given.limit, 0))
    return {"runs": found}, listings.runs(found)
