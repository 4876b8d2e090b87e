"""Parquet files, alone or as the parts of one table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tieout.datasets.base import File
from tieout.engines.base import Engine, NeedsArrow, ParquetScan, Relation, cell
from tieout.errors import TieoutError
from tieout.sql import select
from tieout.values.types import UNTYPED


def attach(files: Sequence[File], root: str, engine: Engine) -> Relation:
    """`root` is what the user typed: only folders below it add `column=value` partitions."""
    for file in files:
        _refuse_incomplete(file)
    paths = tuple(file.path for file in files)
    above = {
        part.partition("=")[0]
        for part in Path(root).absolute().parts
        if "=" in part and "*" not in part
    }
    partitions = {
        part.partition("=")[0] for part in paths[0].absolute().parent.parts if "=" in part
    }
    below = partitions - above
    try:
        if _holds_durations(files[0]):
            raise NeedsArrow(
                f"{files[0].label} holds durations, which cannot be read from partitions. Compare "
                "each partition apart."
            )
        relation = engine.attach(ParquetScan(paths, partitioned=bool(below)))
    except NeedsArrow:
        if below:
            raise
        return _through_arrow(paths, root, engine)
    if not below:
        return relation
    kept = [n for n, name in enumerate(relation.names) if name not in above]
    return replace(
        relation,
        source=engine.view(
            select({f"c{n}": cell(at) for n, at in enumerate(kept)}, relation.source)
        ),
        names=tuple(relation.names[at] for at in kept),
        types=tuple(
            UNTYPED
            if relation.names[at] in below and relation.types[at].is_text
            else relation.types[at]
            for at in kept
        ),
    )


def _refuse_incomplete(file: File) -> None:
    with file.path.open("rb") as stream:
        stream.seek(max(os.fstat(stream.fileno()).st_size - 4, 0))
        if stream.tell() < 8 or stream.read() != b"PAR1":
            raise TieoutError(
                f"{file.label} is not a complete Parquet file. Write or fetch it again."
            )


def _holds_durations(file: File) -> bool:
    """Parquet has them as bare integers. Their unit is only in the schema that Arrow adds."""
    with file.path.open("rb") as stream:
        end = stream.seek(-8, os.SEEK_END)
        stream.seek(max(end - int.from_bytes(stream.read(4), "little"), 0))
        if b"ARROW:schema" not in stream.read():
            return False
    import pyarrow.parquet as pq

    return any("duration[" in str(each) for each in pq.read_schema(file.path).types)


def _through_arrow(paths: Sequence[Path], label: str, engine: Engine) -> Relation:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from tieout.datasets import arrow

    schema = pq.read_schema(paths[0])
    if odd := next((path for path in paths if not pq.read_schema(path).equals(schema)), None):
        raise TieoutError(f"{odd} has other columns or types than {paths[0]}. Compare them apart.")
    batches = (batch for path in paths for batch in pq.ParquetFile(path).iter_batches())
    return arrow.attach(pa.RecordBatchReader.from_batches(schema, batches), label, engine)[0]
