"""The result as a JSON document."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tieout.result import CheckResult, Status, worst

SCHEMA = 1


def as_dict(results: Sequence[CheckResult]) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "status": str(worst(results)),
        "checks": [_check(each) for each in results],
    }


def render(results: Sequence[CheckResult]) -> str:
    return json.dumps(as_dict(results), indent=2) + "\n"


def write(results: Sequence[CheckResult], path: Path) -> None:
    path.write_text(render(results), encoding="utf-8")


def _check(result: CheckResult) -> dict[str, Any]:
    document: dict[str, Any] = {
        "name": result.name,
        "kind": result.kind,
        "status": str(result.status),
        "error" if result.status is Status.ERROR else "summary": result.summary,
        "key": list(result.key),
        "counts": dict(result.counts),
        "columns": dict(result.columns),
        "causes": [asdict(cause) | {"columns": list(cause.columns)} for cause in result.causes],
        "notices": list(result.notices),
        "inputs": [
            {"role": each.role, "label": each.label, "reading": each.reading, "rows": each.rows}
            for each in result.inputs
        ],
    }
    if result.rules:
        document["rules"] = {name: dict(counts) for name, counts in result.rules.items()}
    if result.bridge:
        document["bridge"] = asdict(result.bridge)
    return document
