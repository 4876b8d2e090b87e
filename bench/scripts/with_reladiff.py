"""Prints how many rows of each side have no equal on the other."""

import json
import sys
from collections import Counter

from reladiff import connect_to_table, diff_tables

source, target, columns = sys.argv[1:]
tables = [connect_to_table(url, "t", "id", thread_count=2) for url in (source, target)]
found = diff_tables(*tables, extra_columns=tuple(columns.split(",")), max_threadpool_size=2)
signs = Counter(sign for sign, _ in found)
print(json.dumps([signs["-"], signs["+"]]))
