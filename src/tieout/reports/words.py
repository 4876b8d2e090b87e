"""How every report spells values, counts and shares."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal

from tieout.result import Change, CheckResult

_COUNT_LABELS = {
    "matched": "Matched",
    "source_matched": "Matched in source",
    "target_matched": "Matched in target",
    "mismatched": "Mismatched",
    "source_only": "Only in source",
    "target_only": "Only in target",
    "pending": "Pending",
    "total": "Groups",
    "invalid": "Invalid",
    "detail": "Keys that differ",
}
UNNAMED = ("diff", "match")
"""What a check is called outside a project."""
_OF_A_LOAD = ("source", "inserted", "updated", "unchanged", "deleted", "rejected")
_OUTCOMES = ("matched", "mismatched", "source_only", "target_only", "pending")
# Control characters would act on a terminal, and the others cannot be seen.
_HIDDEN = re.compile(
    "[\x00-\x1f\x7f-\xa0\xad\u2000-\u200f\u2028-\u202f\u2060-\u2069\ufeff\ufffe\uffff\ud800-\udfff]"
)


def visible(text: str) -> str:
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def lines(text: str) -> str:
    return "\n".join(map(visible, text.splitlines()))


def value(text: str | None) -> str:
    """NULL, the word NULL, empty text and blanks at either end all look different."""
    if text is None:
        return "NULL"
    needs_quotes = text in ("", "NULL") or text != text.strip(" ") or text[0] == text[-1] == '"'
    return f'"{visible(text)}"' if needs_quotes else visible(text)


def change(source: str | None, target: str | None, width: int = 40) -> tuple[str, str]:
    """Two values cut to `width`, around the place where they first differ."""
    left, right = value(source), value(target)
    if source is not None and target is not None and _look_alike(source, target):
        left, right = ascii(source)[1:-1], ascii(target)[1:-1]
    start = 0
    if max(len(left), len(right)) > width:
        agree = next(
            (n for n, (a, b) in enumerate(zip(left, right, strict=False)) if a != b),
            min(len(left), len(right)),
        )
        start = agree - width // 3 if agree > width - width // 3 else 0
    return clipped(left, width, start), clipped(right, width, start)


def clipped(text: str, width: int, start: int = 0) -> str:
    text = "…" + text[start:] if start else text
    return text if len(text) <= width else text[: width - 1] + "…"


def share(count: int, total: int) -> str:
    """Never rounds to a false 0% or 100%."""
    if count in (0, total):
        return "100%" if count else ""
    percent = round(100 * count / total, 1)
    return "<0.1%" if percent == 0 else ">99.9%" if percent == 100 else f"{percent}%"


def amount(number: str | None, *, signed: bool = True) -> str:
    return (
        ""
        if number is None
        else format(Decimal(number), "+,f" if signed and Decimal(number) else ",f")
    )


def counts_of(kind: str, counts: Mapping[str, int]) -> Iterator[tuple[str, str, int, str]]:
    """Each count that leads to records: its name, its label, its size and its share."""
    if kind in ("flow", "load"):
        for name in (each for each in (counts if kind == "flow" else _OF_A_LOAD) if each in counts):
            label = name if kind == "flow" else name.replace("source", "read").capitalize()
            yield name, label, counts[name], ""
        return
    total = counts.get("total", sum(counts.get(name, 0) for name in _OUTCOMES))
    for name, label in _COUNT_LABELS.items():
        if name in counts:
            count = counts[name]
            if kind == "match":  # Of its own side.
                total = sum(counts[name[:6] + each] for each in ("_matched", "_only"))
            yield name, label, count, "" if name in ("total", "detail") else share(count, total)


def news(result: CheckResult) -> str:
    """What a run did to the discrepancies in the hub."""
    names = ("opened", "reopened", "changed", "resolved", "still_open", "accepted")
    found = [
        f"{result.hub[name]:,} {name.replace('_', ' ')}" for name in names if result.hub.get(name)
    ]
    return ", ".join(found)


def title(result: CheckResult) -> str:
    is_unnamed = result.name in UNNAMED and result.inputs
    return visible(
        " against ".join(each.label for each in result.inputs) if is_unnamed else result.name
    )


def occurrence(change: Change) -> str:
    return (
        f"{f'{change.count:,} times, as at' if change.count > 1 else 'at'} "
        f"{visible(change.example)}"
    )


def now() -> str:
    return datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")


def _look_alike(source: str, target: str) -> bool:
    return source != target and unicodedata.normalize("NFC", source) == unicodedata.normalize(
        "NFC", target
    )
