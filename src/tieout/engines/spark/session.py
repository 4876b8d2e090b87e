"""A session of our own, beside the caller's or on a Spark that we start."""

import logging
import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tieout.connections import address
from tieout.errors import TieoutError

EXACT = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.parser.escapedStringLiterals": "false",
    # Or ${name} in a user's text would be filled in from the settings.
    "spark.sql.variable.substitute": "false",
    # Or decimals that are too wide together would be rounded.
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.legacy.decimal.retainFractionDigitsOnTruncate": "true",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    "spark.sql.parquet.binaryAsString": "false",
    "spark.sql.parquet.inferTimestampNTZ.enabled": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.analyzer.maxIterations": "2000",
    "spark.sql.constraintPropagation.enabled": "false",
}
# Compiling and planning for many tasks is most of the time that a few rows take.
FOR_LITTLE_DATA = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
}
_starting = threading.Lock()


def base_for(engine: Any, memory: int | None) -> Any:
    """`engine` is spark, a Spark Connect URL, or a session."""
    from pyspark.sql import SparkSession

    # They print each failed query, with the data that it failed on.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    if not isinstance(engine, str):
        return engine
    with _starting, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if engine.startswith("sc://"):
            return _connected(engine)
        return SparkSession.getActiveSession() or _started(memory)


def _connected(url: str) -> Any:
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    try:
        session = SparkSession.builder.remote(url).create()
        # By itself it tries for ten minutes.
        session.client.set_retry_policies([DefaultPolicy(max_retries=4)])
        session.conf.get("spark.sql.session.timeZone")
    except Exception as error:
        raise TieoutError(
            f"Spark at {address.label(url.partition(';')[0])} cannot be reached "
            f"({type(error).__name__}). Check the URL."
        ) from None
    return session


def _started(memory: int | None) -> Any:
    """Where Spark has been set up, as by SPARK_CONF_DIR, that says where it runs."""
    from pyspark.sql import SparkSession

    settings = {"spark.ui.showConsoleProgress": "false"}
    if not {"SPARK_HOME", "SPARK_CONF_DIR", "PYSPARK_SUBMIT_ARGS"} & os.environ.keys():
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings |= {
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": f"{max((memory or 2**32) // 2**20, 512)}m",
            # Java's regular expressions recurse.
            "spark.driver.extraJavaOptions": "-Xss64m -XX:+UseParallelGC",
            "spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
            "spark.sql.warehouse.dir": os.path.join(tempfile.gettempdir(), "tieout-spark"),
            "spark.log.level": "OFF",
        }
    with tempfile.TemporaryFile() as log:
        try:
            with _errors_to(log.fileno()):
                return (
                    SparkSession.builder.appName("tieout").config(map=dict(settings)).getOrCreate()
                )
        except Exception:
            log.seek(0)
            raise TieoutError(
                "Spark did not start. It needs Java 17 or later: install it, or set JAVA_HOME.",
                excerpt=log.read().decode(errors="replace")[-400:].strip() or None,
            ) from None


@contextmanager
def _errors_to(file: int) -> Iterator[None]:
    """Java keeps the stream that it starts with, and its log may quote data."""
    own = os.dup(2)
    os.dup2(file, 2)
    try:
        yield
    finally:
        os.dup2(own, 2)
        os.close(own)
