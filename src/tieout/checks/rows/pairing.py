"""Brings the two indexes together by key, in whichever way is quickest on the engine."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from tieout.checks.rows.plan import SIDES
from tieout.engines.base import ArrowScan, Engine
from tieout.sql import (
    Sql,
    aliased,
    call,
    case,
    cast,
    coalesce,
    column,
    equal,
    join,
    minus,
    named,
    plus,
    same_columns,
    select,
    union_all,
)
from tieout.values.rules import SOURCE, TARGET

BY_PLACE_FROM_ROWS = 2_000_000
"""Below this, a join takes less time than numpy and Arrow take to load."""
_MOST_PLACES_PER_ROW = 3
_BYTES_PER_PLACE = 18
_BATCH = 2**17


def joined(
    engine: Engine,
    indexes: Sequence[Sql],
    keys: Sequence[str],
    carried: Sequence[str],
    limit: int | None,
) -> Sql:
    """A row for each key, with each carried column of both sides, as sdigest and tdigest.

    Where keys repeat, the rows do not add up to the sides' totals.
    """
    if engine.stops_joins_early:
        columns = {key: coalesce(column(key, "s"), column(key, "t")) for key in keys}
        columns |= {table + name: column(name, table) for name in carried for table in "st"}
        both = join("full", indexes[TARGET], "t", same_columns(keys, "s", "t"))
        return select(columns, named(indexes[SOURCE], "s"), join=both, limit=limit)
    stacked = [
        select([*map(column, [*keys, *carried]), aliased(side, "side")], indexes[side])
        for side in SIDES
    ]
    columns = {key: column(key) for key in keys} | {
        "st"[side] + name: call("min", case((equal(column("side"), side), column(name))))
        for name in carried
        for side in SIDES
    }
    return select(columns, union_all(stacked), group_by=list(map(column, keys)))


def by_place(engine: Engine, indexes: Sequence[Sql], totals: Sequence[int]) -> Sql | None:
    """What `joined` gives, for one key of whole numbers with few gaps. It can be read once.

    Such a key, less the lowest, is a place in an array, which takes half the time of a join.
    """
    if not engine.spare_bytes or min(totals) < BY_PLACE_FROM_ROWS:
        return None
    key = column("k0")
    ends = [call(each, key) for each in ("min", "max", "count")]
    lows, highs, present = zip(
        *(engine.rows(select(ends, each))[0] for each in indexes), strict=True
    )
    if present != tuple(totals):  # NULL has no place.
        return None
    lowest, span = min(lows), max(highs) - min(lows) + 1
    if span > min(_MOST_PLACES_PER_ROW * max(totals), engine.spare_bytes // _BYTES_PER_PLACE):
        return None
    import pyarrow as pa

    first = cast(str(lowest), "BIGINT")
    placed = [
        select([minus(key, first), cast(column("digest"), "UBIGINT")], each) for each in indexes
    ]
    sides = engine.at_once([partial(_scattered, engine, each, span) for each in placed])
    schema = pa.schema({"place": pa.int64(), "s": pa.uint64(), "t": pa.uint64()})
    stream = pa.RecordBatchReader.from_batches(schema, _side_by_side(sides, span, schema))
    rows = engine.attach(ArrowScan(stream, read_once=True)).source
    return select(
        {"k0": plus(column("c0"), first), "sdigest": column("c1"), "tdigest": column("c2")}, rows
    )


def _scattered(engine: Engine, placed: Sql, span: int) -> tuple[Any, Any]:
    """Each place's digest, and whether it has one."""
    import numpy as np

    digests, is_taken = np.zeros(span, np.uint64), np.zeros(span, np.bool_)
    for batch in engine.batches(placed):
        places: Any = np.from_dlpack(batch[0])
        digests[places], is_taken[places] = np.from_dlpack(batch[1]), True
    return digests, is_taken


def _side_by_side(sides: Sequence[tuple[Any, Any]], span: int, schema: Any) -> Iterator[Any]:
    import numpy as np
    import pyarrow as pa

    from tieout.datasets.records import as_arrow

    for start in range(0, span, _BATCH):
        part = slice(start, start + _BATCH)
        places = np.flatnonzero(sides[SOURCE][1][part] | sides[TARGET][1][part]) + start
        columns = [as_arrow(digests[places], is_taken[places]) for digests, is_taken in sides]
        yield pa.RecordBatch.from_arrays([as_arrow(places), *columns], schema=schema)
