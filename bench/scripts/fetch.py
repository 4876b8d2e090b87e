"""Prints the rows of a table, and the seconds that a connector takes to fetch them."""

import json
import sys
import time

from tieout.datasets.sources import open_source, resolved, table_at
from tieout.runner.workspace import Workspace
from tieout.spec.files import FileSpec
from tieout.sql import count_rows, select

location, *jars = sys.argv[1:]
source = table_at(location, jar=jars) if jars else resolved(FileSpec(file=location))
if location.startswith("elsewhere"):
    from sqlalchemy.dialects import registry

    registry.register("elsewhere", "sqlalchemy.dialects.postgresql.psycopg", "dialect")
with Workspace() as workspace:
    dataset = open_source(source, workspace.engine, workspace.context())
    start = time.perf_counter()
    rows = dataset.fetched().relation.source
    seconds = time.perf_counter() - start
    print(json.dumps([workspace.engine.rows(select([count_rows()], rows))[0][0], seconds]))
