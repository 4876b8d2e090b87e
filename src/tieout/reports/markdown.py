"""The report as Markdown, for a pull request or a ticket."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tieout.reports import outline, words
from tieout.result import Cell, CheckResult

ROWS_SHOWN = 20
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$@#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def write(results: Sequence[CheckResult], path: Path) -> None:
    blocks = [block for result in results for block in _blocks(result)]
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def _blocks(result: CheckResult) -> Iterator[str]:
    yield f"# {result.status}: {_escaped(words.title(result))}"
    yield _escaped(" ".join(result.summary.splitlines()))
    for section in filter(
        lambda each: each.lines, (outline.counts(result), *outline.details(result))
    ):
        yield f"## {section.title}"
        rows = [
            [_escaped(outline.spelt(entry)) for entry in line.entries] for line in section.lines
        ]
        if section.header:
            yield _table(section.header, map(section.is_numeric, range(len(section.header))), rows)
        else:
            yield "\n".join("- " + ": ".join(row) for row in rows)
    for excerpt in outline.excerpts(result, ROWS_SHOWN):
        yield f"## {excerpt.table.title} ({excerpt.extent})"
        header = [_escaped(field.compared or field.name) for field in excerpt.fields]
        rows = [[_cell(*cells) for cells in row] for row in excerpt.rows]
        yield _table(header, (field.kind == "number" for field in excerpt.fields), rows)


def _cell(cell: Cell, other: Cell | None) -> str:
    if other is not None:
        return "{} → **{}**".format(*map(_escaped, words.change(cell.text, other.text, 80)))
    text = _escaped(words.clipped(words.value(cell.text), 120))
    return f"**{text}**" if cell.differs else text


def _table(header: Sequence[str], numeric: Iterable[bool], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---:" if each else "---" for each in numeric]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", words.visible(text))
