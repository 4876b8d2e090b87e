"""The four outcome counts, without datacompy's report."""

import sys

import polars as pl
from datacompy import PolarsCompare

*paths, key = sys.argv[1:]
frames = [pl.read_csv(path) if path.endswith(".csv") else pl.read_parquet(path) for path in paths]
comparison = PolarsCompare(*frames, join_columns=key.split(","))
matched, paired = comparison.count_matching_rows(), len(comparison.intersect_rows)
print([matched, paired - matched, len(comparison.df1_unq_rows), len(comparison.df2_unq_rows)])
