"""Our regular expressions, which are RE2's, as Java must have them to mean the same."""

import re

# Only \n ends a line, and case is Unicode's.
_FLAGS = "(?du)"
_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\$", re.DOTALL)


def for_java(pattern: str) -> str:
    """Java's $ also matches before a last line break, and its classes nest."""

    def piece(found: re.Match[str]) -> str:
        if found[0].startswith("["):
            return "[" + re.sub(
                r"(\\.)|([\[&])", lambda each: each[1] or "\\" + each[2], found[0][1:]
            )
        return r"\z" if found[0] == "$" else found[0]

    return f"{_FLAGS}(?:{_PIECE.sub(piece, pattern)})"


def whole(pattern: str) -> str:
    return rf"\A{for_java(pattern)}\z"


def replacing(pattern: str, replacement: str, *, once: bool) -> tuple[str, str]:
    """Spark replaces every match. The first is the one that can be reached from the start."""

    def piece(found: re.Match[str]) -> str:
        return f"${int(found[1]) + once}" if found[1] else "\\" + found[0][-1]

    spelt = re.sub(r"\\([1-9])|\\\\|[$0-9]", piece, replacement)
    return (
        (rf"\A((?s:.*?)){for_java(pattern)}", f"$1{spelt}") if once else (for_java(pattern), spelt)
    )
