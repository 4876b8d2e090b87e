"""Runs a query on DuckDB and prints its one row."""

import sys

import duckdb

print(list(duckdb.connect().execute("set enable_progress_bar = false;" + sys.argv[1]).fetchone()))
