"""Copies a CSV file into a table of PostgreSQL, and does nothing else."""

import shutil
import sys

import psycopg

url, table, path = sys.argv[1:]
with (
    psycopg.connect(url) as link,
    link.cursor().copy(f"copy {table} from stdin csv") as copy,
    open(path, "rb") as rows,
):
    shutil.copyfileobj(rows, copy, 2**17)
