"""`tieout serve`, `tieout users` and `tieout demo`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from tieout.cli import project, session
from tieout.cli.hub import Answer, answer
from tieout.errors import TieoutError

if TYPE_CHECKING:
    from tieout.history import Hub


def declare_serve(command: ArgumentParser) -> None:
    command.set_defaults(command=_serve)
    _declare_hub(command)
    add = command.add_argument
    add(
        "--host", default="127.0.0.1", help="the address to listen on; by default only this machine"
    )
    add("--allow-host", metavar="NAME", action="append", default=[], help="a name that it goes by")
    add(
        "--certificate",
        metavar="FILE",
        type=Path,
        nargs="+",
        default=[],
        help="for HTTPS, and then its key",
    )
    _declare_port(command)


def declare_demo(command: ArgumentParser) -> None:
    command.set_defaults(command=_demo, hub=None, host="127.0.0.1", allow_host=[], certificate=[])
    command.add_argument(
        "folder",
        metavar="FOLDER",
        type=Path,
        nargs="?",
        default=Path("tieout-demo"),
        help="by default tieout-demo",
    )
    command.add_argument("--no-serve", action="store_true", help="stop before the dashboard")
    _declare_port(command)


def declare_users(command: ArgumentParser) -> None:
    command.set_defaults(command=lambda given: answer(given, _users, create=True), by=None)
    add = command.add_argument
    add("action", nargs="?", choices=("list", "add", "remove", "token"), default="list")
    add("name", metavar="NAME", nargs="?", help="of the user")
    add(
        "--role",
        choices=("viewer", "analyst"),
        default="viewer",
        help="only an analyst can change things",
    )
    add("--no-password", action="store_true", help="for a job, which will use a token")
    add("--json", action="store_true", help="print JSON, and nothing else")
    _declare_hub(command)
    session.declare_debug(command)


def _declare_hub(command: ArgumentParser) -> None:
    project.declare_file(command)
    command.add_argument(
        "--hub", metavar="URL", help="a hub's file or URL, in place of the project's"
    )


def _declare_port(command: ArgumentParser) -> None:
    command.add_argument(
        "--port", type=int, default=8000, help="by default 8000; 0 takes a free one"
    )
    session.declare_debug(command)


def _serve(given: Namespace) -> int:
    from tieout.project.connections import only_the_hub
    from tieout.spec.hub import HubSpec
    from tieout.web.app import serve

    def announce(url: str) -> None:
        session.show(f"The dashboard is at {url}\nStop it with Ctrl-C.\n")

    try:
        has_project = given.file.exists() or given.file != Path("tieout.yaml")
        hub = (
            HubSpec(url=given.hub)
            if given.hub
            else only_the_hub(given.file)
            if has_project
            else HubSpec()
        )
        serve(
            hub,
            given.file if has_project else None,
            given.host,
            given.port,
            announce,
            given.allow_host,
            given.certificate,
        )
    except KeyboardInterrupt:
        pass
    except Exception as error:
        session.complain(error, given.debug)
        return 2
    return 0


def _demo(given: Namespace) -> int:
    from tieout.demo.month import live_through

    status = session.say(given, lambda workspace: live_through(given.folder, workspace.progress))
    given.file = given.folder / "tieout.yaml"
    return status or (0 if given.no_serve else _serve(given))


def _users(hub: "Hub", given: Namespace) -> Answer:
    from tieout.hub import users

    if given.action != "list" and not given.name:
        raise TieoutError(f"{given.action} needs the user's name.")
    password = _password() if given.action == "add" and not given.no_password else None
    with hub.store.writing() as link:
        if given.action == "token":
            secret = users.new_token(link, given.name)
            return {"token": secret}, secret
        if given.action == "add":
            users.add(link, given.name, given.role, password)
        elif given.action == "remove":
            users.remove(link, given.name)
        found = users.every(link)
    said = "\n".join(f"{each.name} ({each.role})" for each in found)
    return {
        "users": list(map(vars, found))
    }, said or "There are no users, so the dashboard serves only this machine."


def _password() -> str:
    """Never an argument, which other users of the machine could see."""
    from getpass import getpass

    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    if (password := getpass()) != getpass("Again: "):
        raise TieoutError("The two are not the same. Try again.")
    return password
