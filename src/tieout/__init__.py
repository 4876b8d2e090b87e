"""Tieout proves that data agrees between systems, and says where and why it does not."""

from typing import TYPE_CHECKING, Any

from tieout.errors import TieoutError

if TYPE_CHECKING:
    from tieout.api import File, Project, Result, Run, Table, diff, diff_all, match
    from tieout.history import Hub

__version__ = "0.1.0"
__all__ = [
    "File",
    "Hub",
    "Project",
    "Result",
    "Run",
    "Table",
    "TieoutError",
    "diff",
    "diff_all",
    "match",
]


def __getattr__(name: str) -> Any:
    # The engine loads on first use, so that `tieout --help` does not wait for it.
    from importlib import import_module

    if name in ("flow", "testing"):
        return import_module(f"tieout.{name}")
    if name in __all__:
        return getattr(import_module("tieout.history" if name == "Hub" else "tieout.api"), name)
    raise AttributeError(f"module 'tieout' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "flow", "testing"]
