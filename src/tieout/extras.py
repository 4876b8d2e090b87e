"""The libraries that only some users need."""

from importlib.util import find_spec

from tieout.errors import TieoutError


def require(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise TieoutError(
            f"{purpose} needs the {extra} extra. In a clone of Tieout, run: "
            f"pip install '.[{extra}]'"
        )
