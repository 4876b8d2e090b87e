"""The report for a terminal: the verdict, then counts, causes, columns and a few rows."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from tieout.errors import counted
from tieout.reports import words
from tieout.result import Cell, CheckResult, Field, Status, Table, worst

EXAMPLE_ROWS = 5
_SUMMARY_ROWS = 15
_MOST_COLUMNS = 8
_MOST_CAUSES = 10
_MOST_LINES = 40
_COLOURS = {
    Status.SUCCESS: "green",
    Status.WARNING: "yellow",
    Status.FAILED: "red",
    Status.ERROR: "magenta",
}


def show(results: Sequence[CheckResult], console: Console) -> None:
    several = len(results) > 1
    if not results:
        console.print(Text.assemble(_status(Status.SUCCESS), "  There was nothing to do."))
    if several:
        console.print(_overview(results))
    for result in results:
        is_said = result.status is Status.SUCCESS or (
            not result.inputs and "\n" not in result.summary
        )
        if not (several and is_said and not result.notices and not result.counts.get("pending")):
            if several:
                console.rule(style="dim")
            for block in _blocks(result, console.width):
                console.print(block)


def as_text(results: Sequence[CheckResult], width: int = 100) -> str:
    text = io.StringIO()
    show(results, Console(file=text, width=width, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _overview(results: Sequence[CheckResult]) -> RenderableType:
    grid = _grid("left", "left", "left", "left")
    for each in results:
        summary, news = _plain(each.summary.splitlines()[0]), _plain(words.news(each), "dim")
        grid.add_row(_status(each.status), _plain(each.name, "bold"), summary, news)
    passed = sum(each.ok for each in results)
    grid.title_justify, grid.title_style = "left", ""
    grid.title = Text.assemble(
        _status(worst(results)),
        f"  {passed} of {counted(len(results), 'load' if results[0].kind == 'load' else 'check')} "
        "passed.\n",
    )
    return grid


def _blocks(result: CheckResult, width: int) -> Iterator[RenderableType]:
    name = "" if result.name in words.UNNAMED else f"{words.visible(result.name)}: "
    summary = words.lines(result.summary)
    yield Text.assemble(_status(result.status), "  ", (name + summary, "bold"))
    if news := words.news(result):
        yield _indented(Text.assemble(("Hub  ", "dim"), f"{news}."), above=1)
    if not result.inputs and result.variance is None and not result.settings:
        return
    yield _indented(_counts(result), above=1)
    yield _indented(_basis(result), above=1)
    sections: list[tuple[str, RenderableType]] = []
    if result.bridge or any(cause.name != "unexplained" for cause in result.causes):
        sections.append(("Causes", _causes(result)))
    if lines := result.more.get("statement"):
        sections.append(("Statement", _statement(lines)))
    if result.columns:
        sections.append(("Metrics" if result.kind == "totals" else "Columns", _columns(result)))
    if result.rules:
        sections.append(("Rules", _rules(result)))
    for table in result.tables.values():
        if table.count:
            most = _SUMMARY_ROWS if table.title == "Summary" else EXAMPLE_ROWS
            extent = f" (first {most} of {table.count:,})" if table.count > most else ""
            sections.append((table.title + extent, _examples(table, most, width - 2)))
    if result.notices:
        grid = _grid("left", "left")
        for notice in result.notices:
            grid.add_row("-", _plain(notice))
        sections.append(("Notices", grid))
    for title, body in sections:
        yield Text("\n" + title, "bold")
        yield _indented(body)


def _counts(result: CheckResult) -> Grid:
    grid = _grid("left", "right", "right")
    grid.columns[0].no_wrap = True
    for name, label, count, share in words.counts_of(result.kind, result.counts):
        style = (
            "dim"
            if not count
            else "green"
            if name.split("_")[-1] == "matched"
            else ""
            if name in ("total", "pending") or (result.variance and name != "rejected")
            else "red"
        )
        grid.add_row(label, Text(f"{count:,}", style), Text(share, "dim"))
    return grid


def _basis(result: CheckResult) -> Grid:
    grid = _grid("left", "left")
    for each in result.inputs:
        about = (f"  {counted(each.rows, 'row')}; {each.reading}", "dim")
        role = each.role.capitalize() if each.role in ("source", "target") else each.role
        grid.add_row(_plain(role, "dim"), Text.assemble(words.visible(each.label), about))
    for name, value in result.settings.items():
        grid.add_row(Text(name, "dim"), _plain(value))
    return grid


def _causes(result: CheckResult) -> Grid:
    bridge = result.bridge
    grid = _grid("right", "left", *["right"] * bool(bridge))
    if bridge:
        grid.add_row(
            "",
            _plain(f"Total {bridge.column} in source", "bold"),
            words.amount(bridge.source_total, signed=False),
        )
    shown = result.causes if bridge else result.causes[:_MOST_CAUSES]
    for cause in shown:
        text = _plain(cause.sentence)
        if cause.example:
            text.append(f"\nFor example {words.visible(cause.example)}", "dim")
        if cause.setting:
            text.append(
                f"\n{words.visible(cause.setting)} would clear {counted(cause.clears, 'row')}.",
                "cyan",
            )
        grid.add_row(
            f"{cause.count:,}" if cause.count else "",
            text,
            *[words.amount(cause.amount)] * bool(bridge),
        )
    if rest := result.causes[len(shown) :]:
        grid.add_row(
            f"{sum(each.count for each in rest):,}",
            Text(f"With {counted(len(rest), 'other cause')}.", "dim"),
        )
    if bridge:
        grid.add_row(
            "",
            _plain(f"Total {bridge.column} in target", "bold"),
            words.amount(bridge.target_total, signed=False),
        )
    return grid


def _statement(lines: Sequence[Mapping[str, Any]]) -> Grid:
    grid, group = _grid("left", "right", "right"), ""
    for line in lines[:_MOST_LINES]:
        if line["group"] != group:
            grid.add_row(_plain(group := line["group"], "dim"))
        style = "bold" if line["is_total"] else ""
        items = "" if line["items"] is None else counted(line["items"], "item")
        amount = words.amount(line["amount"], signed=not line["is_total"])
        grid.add_row(Text(line["label"], style), Text(items, "dim"), Text(amount, style))
    if len(lines) > _MOST_LINES:
        grid.add_row(Text(f"and {len(lines) - _MOST_LINES:,} more lines; see --out", "dim"))
    return grid


def _columns(result: CheckResult) -> Grid:
    grid = _grid("left", "right", "left")
    columns = list(result.columns.items())
    for name, count in columns[:_MOST_COLUMNS]:
        lines: list[Text] = []
        for change in result.changes(name):
            # Changes that each happen once are no commoner than any other: one shows their kind.
            if change.count > 1 or not lines:
                lines.append(
                    Text.assemble(
                        _change(change.source, change.target),
                        (f"  {words.occurrence(change)}", "dim"),
                    )
                )
        about = (
            Text("\n").join(lines)
            if lines
            else Text("masked" if result.kind == "rows" else "group" + "s" * (count != 1), "dim")
        )
        grid.add_row(_plain(name), f"{count:,}", about)
    if rest := columns[_MOST_COLUMNS:]:
        grid.add_row(Text(f"and {len(rest):,} more", "dim"))
    return grid


def _rules(result: CheckResult) -> Grid:
    grid = _grid("left", "right", "right")
    for name, counts in result.rules.items():
        failed = Text(f"{counts['failed']:,} failed", "red" if counts["failed"] else "dim")
        grid.add_row(_plain(name), f"{counts['passed']:,} passed", failed)
    return grid


def _examples(table: Table, most: int, width: int) -> Grid:
    fields, rows = table.fields, list(table.cells(most, brief=True))
    if any(field.role == "source" for field in fields):
        return _differences(fields, rows)
    shown = [n for n, field in enumerate(fields) if field.role != "cause"]
    grid = Grid(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    texts: list[list[Text]] = []
    for position, n in enumerate(shown):
        column = [_cell(row[n], is_remark=fields[n].name == "suggestion") for row in rows]
        header = _plain(words.clipped(fields[n].name, 24))
        width -= max(text.cell_len for text in [header, *column]) + 2
        if width < (10 if position + 1 < len(shown) else -2) and texts:
            grid.add_column(f"+{len(shown) - position} more")
            break
        grid.add_column(
            header, justify="right" if fields[n].kind == "number" else "left", no_wrap=True
        )
        texts.append(column)
    for row_texts in zip(*texts, strict=True):
        grid.add_row(*row_texts)
    return grid


def _differences(fields: Sequence[Field], rows: Sequence[Sequence[Cell]]) -> Grid:
    grid = _grid("left", "left", "left")
    for row in rows:
        keys = [
            (field, cell) for field, cell in zip(fields, row, strict=True) if field.role == "key"
        ]
        key = ", ".join(
            f"{field.name} {words.clipped(words.value(cell.text), 24)}" for field, cell in keys[:4]
        )
        changed = [n for n, field in enumerate(fields) if field.role == "source" and row[n].differs]
        for n in changed[:3]:
            grid.add_row(
                _plain(key),
                _plain(fields[n].compared or "", "dim"),
                _change(row[n].text, row[n + 1].text),
            )
            key = ""
        if not changed:  # A pending row that one side lacks.
            grid.add_row(_plain(key), "", Text((row[0].text or "").replace("_", " "), "dim"))
        if len(changed) > 3:
            grid.add_row("", Text(f"and {len(changed) - 3} more", "dim"))
    return grid


def _cell(cell: Cell, *, is_remark: bool) -> Text:
    if is_remark:
        return _plain(words.clipped(cell.text or "", 60))
    style = "red" if cell.differs else "dim" if cell.text is None else ""
    return Text(words.clipped(words.value(cell.text), 26), style)


def _change(source: str | None, target: str | None) -> Text:
    left, right = words.change(source, target, 30)
    return Text.assemble(left, (" → ", "dim"), (right, "yellow"))


def _status(status: Status) -> Text:
    return Text(status, f"bold {_COLOURS[status]}")


def _plain(text: str, style: str = "") -> Text:
    return Text(words.visible(text), style)


def _grid(*alignments: str) -> Grid:
    grid = Grid.grid(padding=(0, 2))
    for alignment in alignments:
        grid.add_column(
            justify="right" if alignment == "right" else "left",
            no_wrap=alignment == "right",
            overflow="fold",
        )
    return grid


def _indented(body: RenderableType, above: int = 0) -> RenderableType:
    return Padding(body, (above, 0, 0, 2), expand=False)
