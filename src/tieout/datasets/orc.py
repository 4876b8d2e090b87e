"""ORC files, a stripe at a time. Spark's own reader would cut their nanoseconds."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import orc

from tieout.datasets import arrow, distributed
from tieout.datasets.base import File
from tieout.engines.base import Engine, Relation
from tieout.errors import TieoutError


def attach(files: Sequence[File], engine: Engine) -> Relation:
    stripes, schemas = [], list[pa.Schema]()
    for file in files:
        try:
            opened = orc.ORCFile(file.path)
        except (OSError, pa.ArrowException):
            raise TieoutError(
                f"{file.label} is not a complete ORC file. Write or fetch it again."
            ) from None
        schemas.append(opened.schema)
        if not schemas[-1].equals(schemas[0]):
            raise TieoutError(
                f"{file.label} has other columns or types than {files[0].label}. Compare them "
                "apart."
            )
        stripes += [(file.path.absolute(), n) for n in range(opened.nstripes)]
    if engine.cluster:
        return distributed.arrow_tasks(
            engine.cluster, len(stripes), partial(_stripe, stripes), schemas[0]
        )
    batches = (each for n in range(len(stripes)) for each in _stripe(stripes, n))
    return arrow.attach(
        pa.RecordBatchReader.from_batches(schemas[0], batches), files[0].label, engine
    )[0]


def _stripe(stripes: Sequence[tuple[Path, int]], task: int) -> list[pa.RecordBatch]:
    path, number = stripes[task]
    return [orc.ORCFile(path).read_stripe(number)]
