"""Which checks a project has. Reading that needs none of its secrets."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from tieout.project import document as documents
from tieout.spec.amounts import duration


def planned(path: Path) -> dict[str, tuple[str, timedelta | None]]:
    """Each check and load, with its kind and how often it is due."""
    data = documents.read(path).data
    default, found = _mapping(_mapping(data).get("defaults")).get("every"), {}
    for section in ("checks", "loads"):
        for name, settings in _mapping(_mapping(data).get(section)).items():
            every, given = None, _mapping(settings)
            with suppress(ValueError):  # `tieout validate` reports it.
                every = duration(given.get("every", default))
            found[name] = (str(given.get("kind")) if section == "checks" else "load", every)
    return found


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
