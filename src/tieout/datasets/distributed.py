"""Datasets that the machines of a cluster read for themselves."""

import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from tieout.connections import address
from tieout.datasets import versioned
from tieout.datasets.base import Context, Dataset, File, Part, column_names
from tieout.engines.base import Cluster, Engine, ParquetScan, QueryScan, Relation, cell
from tieout.errors import TieoutError
from tieout.result import Provenance
from tieout.spec.files import FileSpec
from tieout.sql import call, is_null, not_null, one_of, select

CATALOG = "catalog://"


def open_in_place(spec: FileSpec, engine: Engine) -> Dataset | None:
    """A table of the catalog, or a store's Parquet or ORC. None for what must be copied here."""
    label, cluster = address.label(spec.file), engine.cluster
    if spec.file.startswith(CATALOG):
        if cluster is None:
            raise TieoutError(f"{label} is in Spark's catalog. Add --engine spark.")
        return _dataset(label, cluster.from_catalog(spec.file.removeprefix(CATALOG)), "Spark table")
    ending = re.search(r"\.(parquet|orc)/?$", spec.file)
    file_format = spec.format or (ending and ending[1])
    if cluster is None or file_format not in ("parquet", "orc") or spec.storage or spec.nulls:
        return None
    # Only the cluster can list the files, so one name below the location stands for them.
    any_file = f"{spec.file.rstrip('/')}/*.{file_format}"
    versioned.refuse_as_files(spec.file, [any_file], cluster.store_holds, address.label)
    return _dataset(
        label, cluster.from_store(spec.file, str(file_format)), f"{file_format}, by Spark"
    )


def open_frame(frame: Any, label: str, cluster: Cluster) -> Dataset:
    return replace(
        _dataset(label, cluster.from_frame(frame), "Spark DataFrame"), provenance=Provenance()
    )


def _dataset(label: str, relation: Relation, reading: str) -> Dataset:
    names, notices = column_names(label, relation.names)
    return Dataset(
        label,
        replace(relation, names=names),
        reading,
        notices=lambda: notices,
        provenance=Provenance(table=label),
    )


def arrow_tasks(
    cluster: Cluster, count: int, read: Callable[[int], Iterable[pa.RecordBatch]], schema: pa.Schema
) -> Relation:
    """`read` gives the rows of one task, and runs on an executor."""
    held = pa.schema([pa.field(each.name, _portable(each.type)) for each in schema])
    return cluster.from_tasks(count, partial(_converted, read, held), held)


def _portable(held: pa.DataType) -> pa.DataType:
    if pa.types.is_timestamp(held):
        return pa.timestamp("us", held.tz and "UTC")
    if pa.types.is_list(held) or pa.types.is_large_list(held):
        return pa.list_(_portable(held.value_type))
    if pa.types.is_struct(held):
        return pa.struct([pa.field(each.name, _portable(each.type)) for each in held])
    if pa.types.is_map(held):
        return pa.map_(_portable(held.key_type), _portable(held.item_type))
    plain = {
        pa.string_view(): pa.string(),
        pa.large_string(): pa.string(),
        pa.binary_view(): pa.binary(),
        pa.large_binary(): pa.binary(),
    }
    return plain.get(held, held)


def _converted(
    read: Callable[[int], Iterable[pa.RecordBatch]], schema: pa.Schema, task: int
) -> Iterator[pa.RecordBatch]:
    for batch in read(task):
        arrays = []
        for field in schema:
            try:
                arrays.append(batch.column(field.name).cast(field.type))
            except pa.ArrowInvalid:
                raise TieoutError(
                    f"Column '{field.name}' has nanoseconds, which Spark cannot hold. Use "
                    "--engine duckdb."
                ) from None
        yield pa.RecordBatch.from_arrays(arrays, schema=schema)


_PARSED = pa.schema({"file": pa.int32(), "cells": pa.list_(pa.string()), "part": pa.binary()})
_Reader = Callable[[File, FileSpec, Context], Part]


def parsed_parts(
    read: _Reader, files: Sequence[File], spec: FileSpec, named: frozenset[str], engine: Engine
) -> list[Part]:
    """Each executor runs our own reader on some of the files."""
    assert engine.cluster is not None
    anywhere = [replace(each, path=each.path.absolute()) for each in files]
    rows = engine.cluster.from_tasks(
        len(files), partial(_parsed, read, anywhere, spec, named), _PARSED
    ).source
    found = dict(engine.rows(select([cell(0), cell(2)], rows, where=not_null(cell(2)))))
    parts: list[Part] = [pickle.loads(found[n]) for n in range(len(files))]
    scans = {}
    for names in {each.names for each in parts if each.names}:
        cells = {f"c{n}": call("element", cell(1), n + 1) for n in range(len(names))}
        alike = one_of(cell(0), [n for n, each in enumerate(parts) if each.names == names])
        scans[names] = QueryScan(
            select(cells, select(None, rows, where=is_null(cell(2))), where=alike)
        )
    return [replace(each, scan=scans.get(each.names, each.scan)) for each in parts]


def _parsed(
    read: _Reader, files: Sequence[File], spec: FileSpec, named: frozenset[str], task: int
) -> Iterator[pa.RecordBatch]:
    import numpy as np
    import pyarrow.parquet as pq

    with tempfile.TemporaryDirectory() as folder:
        part = read(files[task], spec, Context(Path(folder), named))
        assert isinstance(part.scan, ParquetScan)
        yield pa.record_batch([[task], [None], [pickle.dumps(part)]], schema=_PARSED)
        for batch in (
            each for path in part.scan.paths for each in pq.ParquetFile(path).iter_batches(16_384)
        ):
            size, width = len(batch), batch.num_columns
            by_row = np.arange(size * width).reshape(width, size).T.ravel()
            texts = pa.concat_arrays(batch.columns).take(by_row).cast(pa.string())
            cells = pa.ListArray.from_arrays(
                np.arange(0, size * width + 1, width, dtype=np.int32), texts
            )
            yield pa.record_batch(
                [pa.repeat(pa.scalar(task, pa.int32()), size), cells, pa.nulls(size, pa.binary())],
                schema=_PARSED,
            )
