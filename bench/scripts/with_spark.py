"""Times Tieout, and datacompy if asked, in one session of Spark. Prints JSON."""

import json
import os
import sys
import time
import urllib.request

from pyspark.sql import SparkSession
from pyspark.sql.functions import expr

import tieout

source, target, *peers = sys.argv[1:]
os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
settings = {
    "spark.driver.memory": "12g",
    "spark.driver.host": "127.0.0.1",
    "spark.sql.shuffle.partitions": "8",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
}
session = SparkSession.builder.config(map=settings).getOrCreate()


def status(what: str) -> list[dict[str, int]]:
    context = session.sparkContext
    url = f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/{what}"
    with urllib.request.urlopen(url) as answer:
        return json.load(answer)


def with_datacompy() -> list[int]:
    from datacompy import SparkSQLCompare

    # It fails where dates or times differ, unless they are numbers.
    numbers = {
        "booked": expr("unix_date(booked)"),
        "updated": expr("unix_micros(timestamp(updated))"),
    }
    frames = (session.read.parquet(each).withColumns(numbers) for each in (source, target))
    comparison = SparkSQLCompare(session, *frames, join_columns="id")
    matched, paired = comparison.count_matching_rows(), comparison.intersect_rows.count()
    return [
        matched,
        paired - matched,
        comparison.df1_unq_rows.count(),
        comparison.df2_unq_rows.count(),
    ]


# Ours goes first, and so has the JVM cold.
start = time.perf_counter()
with tieout.diff(source, target, key="id", engine=session) as result:
    found = {
        "seconds": time.perf_counter() - start,
        "outcomes": [
            result.counts[each] for each in ("matched", "mismatched", "source_only", "target_only")
        ],
        "shuffled": sum(each["totalShuffleWrite"] for each in status("executors")),
        "kept": sum(each["memoryUsed"] + each["diskUsed"] for each in status("storage/rdd")),
    }
if peers:
    start = time.perf_counter()
    found |= {"their_outcomes": with_datacompy(), "their_seconds": time.perf_counter() - start}
print(json.dumps(found))
