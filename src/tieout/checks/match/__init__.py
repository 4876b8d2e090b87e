"""Matches transactions that share no key. It runs on DuckDB alone, and so is in its SQL."""
