"""What a report says, apart from how it looks. The page, the workbook and Markdown follow it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from tieout.errors import counted
from tieout.reports import words
from tieout.result import Cell, CheckResult, Field, Table

_COLUMNS_WITH_CHANGES = 20
Entry = str | int | Decimal | None


@dataclass(frozen=True)
class Line:
    entries: Sequence[Entry]
    table: str | None = None
    """The table of the rows that it counts."""
    is_total: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    header: Sequence[str]
    lines: Sequence[Line]

    def is_numeric(self, position: int) -> bool:
        has_numbers = any(isinstance(line.entries[position], (int, Decimal)) for line in self.lines)
        return has_numbers or "Share" in self.header[position : position + 1]


@dataclass(frozen=True)
class Excerpt:
    """A table's first rows, with the two sides of a compared column in one place."""

    name: str
    table: Table
    fields: Sequence[Field]
    rows: Sequence[Sequence[tuple[Cell, Cell | None]]]

    @property
    def extent(self) -> str:
        whole = counted(self.table.count, "row")
        return (
            whole if len(self.rows) == self.table.count else f"first {len(self.rows):,} of {whole}"
        )


def counts(result: CheckResult) -> Section:
    lines = [
        Line([label, count, share], _table_of(result, name))
        for name, label, count, share in words.counts_of(result.kind, result.counts)
    ]
    return Section("Outcome", ("Outcome", "Count", "Share"), lines)


def details(result: CheckResult) -> Iterator[Section]:
    rules = [Line([name, each["passed"], each["failed"]]) for name, each in result.rules.items()]
    basis = [
        Line(
            [
                each.role.capitalize() if each.role in ("source", "target") else each.role,
                f"{each.label} ({counted(each.rows, 'row')}; {each.reading})",
            ]
        )
        for each in result.inputs
    ]
    basis += [Line(["Hub", news]) for news in filter(None, [words.news(result)])]
    basis += [Line(setting) for setting in result.settings.items()]
    sections = (
        _statement(result),
        _causes(result),
        _columns(result),
        Section("Rules", ("Rule", "Passed", "Failed"), rules),
        Section("What was compared", (), basis),
        Section("Notices", (), [Line([notice]) for notice in result.notices]),
    )
    return (section for section in sections if section.lines)


def excerpts(result: CheckResult, most_rows: int) -> Iterator[Excerpt]:
    for name, table in result.tables.items():
        if not table.count:
            continue
        fields, rows = table.fields, list(table.cells(most_rows))
        shown = [
            n
            for n, field in enumerate(fields)
            if field.role not in ("target", "label")
            and (field.role != "source" or any(row[n].differs for row in rows))
        ]
        shown.sort(key=lambda n: fields[n].role == "cause")
        merged = [
            [
                (row[n], row[n + 1] if fields[n].role == "source" and row[n].differs else None)
                for n in shown
            ]
            for row in rows
        ]
        yield Excerpt(name, table, [fields[n] for n in shown], merged)


def spelt(entry: Entry) -> str:
    if isinstance(entry, (int, Decimal)):
        return format(entry, "," if isinstance(entry, int) else ",f")
    return words.visible(entry or "")


def _table_of(result: CheckResult, count: str) -> str | None:
    name = next(iter(result.tables), "") if count in ("total", "invalid", "rejected") else count
    name = "matched" if count.endswith("_matched") else name
    return name if name in result.tables and result.tables[name].count else None


def _statement(result: CheckResult) -> Section:
    found = result.more.get("statement", ())
    first = 0 if any(each["group"] for each in found) else 1
    lines = [
        Line(
            [each["group"], each["label"], each["items"], Decimal(each["amount"])][first:],
            is_total=each["is_total"],
        )
        for each in found
    ]
    return Section("Statement", ("Of", "Line", "Items", "Amount")[first:], lines)


def _causes(result: CheckResult) -> Section:
    bridge, total = result.bridge, sum(cause.count for cause in result.causes)
    lines = []
    for cause in result.causes:
        remedy = (
            f"{cause.setting} would clear {counted(cause.clears, 'row')}" if cause.setting else None
        )
        size = Decimal(cause.amount or 0) if bridge else words.share(cause.count, total)
        lines.append(Line([cause.sentence, cause.count or None, size, cause.example, remedy]))
    if bridge is None:
        return Section("Causes", ("Cause", "Rows", "Share", "Example", "To accept it"), lines)
    source, target = (
        Line([f"Total {bridge.column} in {side}", None, Decimal(amount), None, None], is_total=True)
        for side, amount in (("source", bridge.source_total), ("target", bridge.target_total))
    )
    return Section(
        "Causes", ("Cause", "Rows", "Amount", "Example", "To accept it"), [source, *lines, target]
    )


def _columns(result: CheckResult) -> Section:
    if result.kind != "rows":
        return Section(
            "Metrics",
            ("Metric", "Groups that differ"),
            [Line(each) for each in result.columns.items()],
        )
    lines = []
    for position, (name, count) in enumerate(result.columns.items()):
        change = (
            next(iter(result.changes(name)), None) if position < _COLUMNS_WITH_CHANGES else None
        )
        described = None
        if change is not None:
            source, target = words.change(change.source, change.target)
            described = f"{source} → {target} ({words.occurrence(change)})"
        lines.append(Line([name, count, described], "mismatched"))
    return Section("Columns", ("Column", "Rows that differ", "Commonest change"), lines)
