"""The four outcome counts, by the calls that cost diffly least."""

import sys

import polars as pl
from diffly import compare_frames

*paths, key = sys.argv[1:]
frames = [pl.read_csv(path) if path.endswith(".csv") else pl.read_parquet(path) for path in paths]
comparison = compare_frames(*frames, primary_key=key.split(","), abs_tol=0, rel_tol=0)
matched, paired = comparison.num_rows_joined_equal(), comparison.num_rows_joined()
print(
    [matched, paired - matched, comparison.num_rows_left_only(), comparison.num_rows_right_only()]
)
