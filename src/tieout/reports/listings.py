"""What the hub holds, for a terminal and as JSON."""

import io
import json
import shutil
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from tieout.reports import words
from tieout.reports.document import SCHEMA

Row = Mapping[str, Any]


def as_json(data: Row, indent: int | None = 2) -> str:
    return json.dumps({"schema": SCHEMA, **data}, indent=indent, default=as_text) + "\n"


def as_text(value: Decimal | date) -> str:
    return format(value, "f") if isinstance(value, Decimal) else value.isoformat()


def discrepancies(rows: Sequence[Row], total: int) -> str:
    if not total:
        return "No discrepancy fits. `--state all` lists resolved ones too."
    table = _table(
        {
            "Id": row["id"],
            "Check": series(row),
            "Record": record(row),
            "What": what(row),
            "Source less target": row["difference"],
            "State": row["resolution"] or row["state"],
            "Since": row["opened_on"],
            "Ticket": row["ticket"],
        }
        for row in rows
    )
    more = f"The first {len(rows):,} of {total:,}. Narrow them down, or export all with --out."
    return table + f"\n{more}" * (total > len(rows))


def history(versions: Sequence[Row]) -> str:
    now = versions[-1]
    source, target = now["source_values"] or {}, now["target_values"] or {}
    facts = {
        "Check": series(now),
        "Record": record(now),
        "Cause": now["cause"],
        "Ticket": f"{now['ticket']}, with {now['assignee'] or 'nobody'}",
        "Source less target": now["difference"],
    }
    values = _table(
        {
            "Column": name,
            "Source": words.value(source[name]) if name in source else None,
            "Target": words.value(target[name]) if name in target else None,
            " ": "differs" if name in now["differs_in"] else None,
        }
        for name in {**source, **target}
    )
    log = _table(
        {
            "From": row["valid_from"],
            "Change": row["change"],
            "What": row["resolution"] or what(row),
            "Until": row["accepted_until"],
            "Reason": row["reason"],
            "By": f"run {row['run']}" if row["run"] else row["changed_by"],
            "At": row["changed_at"],
        }
        for row in versions
    )
    return "\n".join([f"Discrepancy {now['id']} is {now['state']}.\n", _facts(facts), values, log])


def tickets(rows: Sequence[Row]) -> str:
    columns = {
        "Id": "id",
        "Check": "check",
        "Cause": "title",
        "Open": "open_count",
        "Source less target": "open_amount",
        "State": "state",
        "Assignee": "assignee",
        "Since": "opened_on",
    }
    table = _table({title: row[name] for title, name in columns.items()} for row in rows)
    return table or "No ticket fits. `--state all` lists closed ones too."


def ticket(row: Row) -> str:
    facts = {
        "Check": row["check"],
        "Cause": row["title"],
        "Open": row["open_count"],
        "Source less target": row["open_amount"],
        "Assignee": row["assignee"],
        "Root cause": row["root_cause"],
        "Steps taken": "; ".join((row["steps_taken"] or "").splitlines()),
    }
    log = _table(
        {"At": each["happened_at"], "By": each["who"], "What": each["action"], " ": each["detail"]}
        for each in row["events"]
    )
    return "\n".join(
        [f"Ticket {row['id']} is {row['state'].replace('_', ' ')}.\n", _facts(facts), log]
    )


def runs(rows: Sequence[Row]) -> str:
    table = _table(
        {
            "Run": row["id"],
            "Check": series(row),
            "Date": row["as_of"],
            "Status": row["status"],
            "Summary": (row["summary"] or "").partition("\n")[0],
            "Started": row["started_at"],
        }
        for row in rows
    )
    return table or "The hub has no runs."


def series(row: Row) -> str:
    return " ".join(
        [row["check"], *(f"{name}={value}" for name, value in row["parameters"].items())]
    )


def record(row: Row) -> str:
    again = f" (#{row['occurrence']})" * (row["occurrence"] > 1)
    return str((row["record"] or row["part"]) + again)


def what(row: Row) -> str:
    if row["type"] not in ("mismatched", "rule_failed"):
        return str(row["type"].replace("_", " "))
    first, *others = row["differs_in"]
    change = words.change(row["source_values"][first], row["target_values"][first], 24)
    return f"{first} {change[0]} → {change[1]}" + f" and {len(others)} more" * bool(others)


def _spelt(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, Decimal):
        return words.amount(str(value))
    return "" if value is None else words.visible(str(value))


def matches(rows: Sequence[Row]) -> str:
    table = _table(
        {
            "Match": row["id"],
            "Pass": row["pass"],
            **{
                side.capitalize(): _items([each for each in row["items"] if each["side"] == side])
                for side in ("source", "target")
            },
            "Residual": row["residual"] or None,
            "Made": row["made_on"],
            "Reason": row["reason"],
        }
        for row in rows
    )
    return table or "No match fits. `tieout matches open` lists the items that have none."


def unmatched(rows: Sequence[Row]) -> str:
    table = _table(
        {
            "Id": row["id"],
            "Date": row["date"],
            "Reference": words.clipped(row["reference"] or row["text"] or "", 40),
            **{
                side.capitalize(): row["amount"] if row["side"] == side else None
                for side in ("source", "target")
            },
            "Suggestions": "; ".join(
                f"{n}. {each['why']}: {_items(each['items'])}"
                for n, each in enumerate(row["suggestions"], 1)
            ),
        }
        for row in rows
    )
    return table or "No open item fits."


def _items(items: Sequence[Row]) -> str:
    shown = [
        " ".join(
            map(
                str,
                filter(
                    None,
                    [
                        each["date"],
                        each["amount"],
                        words.clipped(each["reference"] or each["text"] or "", 24),
                    ],
                ),
            )
        )
        for each in items[:3]
    ]
    return " + ".join(shown) + f" + {len(items) - 3:,} more" * (len(items) > 3)


def _facts(facts: Row) -> str:
    width = max(map(len, facts))
    return "".join(
        f"  {name:{width}}  {_spelt(value)}\n" for name, value in facts.items() if _spelt(value)
    )


def _table(lines: Any) -> str:
    """A column with nothing in it is left out."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows: list[Row] = list(lines)
    titles = [name for name in (rows[0] if rows else ()) if any(_spelt(row[name]) for row in rows)]
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False)
    for name in titles:
        is_number = any(isinstance(row[name], (int, Decimal)) for row in rows)
        is_short = is_number or any(isinstance(row[name], date) for row in rows)
        table.add_column(
            name, justify="right" if is_number else "left", no_wrap=is_short, overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(_spelt(row[name])) for name in titles))
    text = io.StringIO()
    Console(file=text, width=shutil.get_terminal_size((160, 0)).columns, color_system=None).print(
        table
    )
    return "".join(line.rstrip() + "\n" for line in text.getvalue().splitlines() if rows)
