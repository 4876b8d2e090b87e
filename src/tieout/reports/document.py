"""The result as a JSON document."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tieout.result import CheckResult, Status, Table, worst

if TYPE_CHECKING:
    import pyarrow as pa

SCHEMA = 1
_ROWS_GO_HERE = f"rows {os.urandom(16).hex()}"


def as_dict(results: Sequence[CheckResult]) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "status": str(worst(results)),
        "checks": [_check(each) for each in results],
    }


def render(results: Sequence[CheckResult]) -> str:
    document = as_dict(results)
    for check, result in zip(document["checks"], results, strict=True):
        if result.has_records:
            check["tables"] = {name: list(_rows(table)) for name, table in result.tables.items()}
    return json.dumps(document, indent=2, default=bytes.hex) + "\n"


def write(results: Sequence[CheckResult], path: Path) -> None:
    """The document with every row of every table, which are streamed into it."""
    document = as_dict(results)
    tables = [table for result in results for table in result.tables.values()]
    for check, result in zip(document["checks"], results, strict=True):
        check["tables"] = dict.fromkeys(result.tables, _ROWS_GO_HERE)
    *pieces, last = json.dumps(document, indent=2).split(json.dumps(_ROWS_GO_HERE))
    with path.open("w", encoding="utf-8") as stream:
        for piece, table in zip(pieces, tables, strict=True):
            stream.write(piece + "[")
            stream.writelines(
                f"{',' * bool(n)}\n{' ' * 10}{json.dumps(row, default=bytes.hex)}"
                for n, row in enumerate(_rows(table))
            )
            stream.write("]")
        stream.write(last + "\n")


def _rows(table: Table) -> Iterator[dict[str, Any]]:
    for batch in table.batches():
        yield from batch.cast(_for_json(batch.schema)).to_pylist()


def _for_json(schema: "pa.Schema") -> "pa.Schema":
    """Whatever JSON has no exact form for becomes text."""
    import pyarrow as pa

    def plain(held: pa.DataType) -> pa.DataType:
        if (
            pa.types.is_list(held)
            or pa.types.is_large_list(held)
            or pa.types.is_fixed_size_list(held)
        ):
            return pa.list_(plain(held.value_type))
        if pa.types.is_struct(held):
            return pa.struct([field.with_type(plain(field.type)) for field in held])
        if pa.types.is_map(held):
            return pa.map_(plain(held.key_type), plain(held.item_type))
        return (
            held
            if pa.types.is_integer(held) or pa.types.is_boolean(held) or pa.types.is_binary(held)
            else pa.string()
        )

    return pa.schema([field.with_type(plain(field.type)) for field in schema])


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
        "inputs": [each.as_dict() for each in result.inputs],
    }
    document |= result.more
    if result.variance is not None:
        document["variance"] = result.variance
    if result.hub:
        document["hub"] = dict(result.hub)
    if result.rules:
        document["rules"] = {name: dict(counts) for name, counts in result.rules.items()}
    if result.bridge:
        document["bridge"] = asdict(result.bridge)
    return document
