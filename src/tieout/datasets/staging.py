"""Keeps what a Python reader has parsed as Parquet files of text, which any engine can scan."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from tieout.datasets.base import Context, refuse_too_wide
from tieout.engines.base import ParquetScan

_CELLS_PER_BATCH = 500_000
_Value = TypeVar("_Value")


def stage(batches: Iterable[Sequence[Sequence[str | None]]], context: Context) -> ParquetScan:
    """Each batch is a list of columns. A later one may have more."""
    paths: list[Path] = []
    for columns in batches:
        arrays = {f"c{n}": pa.array(cells, pa.large_string()) for n, cells in enumerate(columns)}
        paths.append(context.scratch(".parquet"))
        pq.write_table(
            pa.table(arrays),
            paths[-1],
            compression="none",
            use_dictionary=False,
            write_statistics=False,
        )
    return ParquetScan(tuple(paths))


def by_column(
    label: str, records: Iterable[Mapping[str, _Value]]
) -> Iterator[dict[str, list[_Value | None]]]:
    """Records with named fields, in batches that hold every field seen so far."""
    names: dict[str, object] = {}
    held: list[Mapping[str, _Value]] = []

    def batches() -> Iterator[dict[str, list[_Value | None]]]:
        # Before the gaps are filled, which for records of ever new fields would take long.
        refuse_too_wide(label, len(names))
        size = _CELLS_PER_BATCH // len(names) + 1
        for batch in (held[at : at + size] for at in range(0, len(held), size)):
            yield {name: [each.get(name) for each in batch] for name in names}
        held.clear()

    fields = 0
    for record in records:
        names.update(record)
        held.append(record)
        if (fields := fields + len(record) + 1) >= _CELLS_PER_BATCH and names:
            yield from batches()
            fields = 0
    if names:
        yield from batches()
