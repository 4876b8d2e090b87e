"""The one error that users are meant to see."""

from collections.abc import Iterable

NO_ROOM = "There is no room to write a file. Free some, or point TMPDIR at a larger disk."
_FULL = ("No space left", "not enough space", "quota exceeded", "File too large")


def is_disk_full(error: Exception) -> bool:
    """Libraries pass on the system's words, but not always its number."""
    return any(each in str(error) for each in _FULL)


class TieoutError(Exception):
    """No verdict could be reached. The message says why and what to do.

    Anything quoted from the data goes in `excerpt`, never in the message, so that a check with
    masked columns can drop it.
    """

    def __init__(self, message: str, *, excerpt: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.excerpt = excerpt

    def __str__(self) -> str:
        if self.excerpt is None:
            return self.message
        return f"{self.message}\nFound: {self.excerpt[:400]}"


class CannotPushDown(Exception):
    """A database could not do some work exactly. Its one argument says why."""

    @property
    def notice(self) -> str:
        return f"The rows were fetched despite --push-down: {self}."


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else lists the first few."""
    from difflib import get_close_matches

    names = list(valid)
    by_folded = {each.casefold(): each for each in names}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Choose from: {listed(names)}." if names else "There are none to choose from."


def listed(names: Iterable[str], most: int = 12) -> str:
    every = list(names)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
