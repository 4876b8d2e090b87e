"""The rows check knows nothing of DuckDB: given another table of functions, Spark runs its SQL."""

import shutil
from itertools import count

import pytest
from support import write, write_query

import tieout
from tieout.checks.rows.check import check_rows
from tieout.datasets.base import Context
from tieout.datasets.files import open_files
from tieout.engines.base import Relation, TextScan
from tieout.engines.render import renderer
from tieout.spec.checks import RowsSpec
from tieout.sql import table
from tieout.values.types import TEXT, UNTYPED, ColumnType, Kind, decimal_type

pytestmark = [
    pytest.mark.skipif(not shutil.which("java"), reason="apt-get install default-jre-headless"),
    pytest.mark.xdist_group("spark"),
]


def replacing(text, pattern, replacement):
    groups_by_dollar = replacement.replace("\\\\", "$")
    return f"regexp_replace({text}, {pattern}, {groups_by_dollar})"


FUNCTIONS = {
    "let": "transform(array({0}), {1})[0]",
    "unpivot": "posexplode(array({all})) AS (position, cell)",
    "full_match": r"({0} RLIKE concat('\\A(?:', {1}, ')\\z'))",
    "replace_first": replacing,
    "replace_all": replacing,
    "byte_length": "octet_length({0})",
    "utf8_bytes": "encode({0}, 'UTF-8')",
    "concat_present": "concat_ws('', {all})",
    "split_on": r"split({0}, concat('\\Q', {1}, '\\E'))",
    "element": "element_at({0}, {1})",
    "join_list": "array_join({0}, {1})",
    "is_finite": "(abs({0}) < double('inf'))",
    "quotient": "({0} DIV {1})",
    "microseconds": "unix_micros(CAST({0} AS TIMESTAMP))",
    "utc": "CAST({0} AS TIMESTAMP_NTZ)",
    "composed": "{0}",
    "row_id": "monotonically_increasing_id()",
    "hash_fixed": "xxhash64({all})",
    "hash_text": "xxhash64({0})",
}
TYPES = {
    "string": TEXT,
    "bigint": ColumnType(Kind.NUMBER, "BIGINT", 19),
    "double": ColumnType(Kind.NUMBER, "DOUBLE"),
    "date": ColumnType(Kind.DATE, "DATE"),
    "decimal(9,2)": decimal_type(9, 2),
}


class SparkEngine:
    def __init__(self, session):
        self.session = session
        self.render = renderer("spark", FUNCTIONS, copy=True)
        self.numbers = count()

    def attach(self, scan):
        paths = [str(path.absolute()) for path in scan.paths]
        if isinstance(scan, TextScan):
            schema = ",".join(f"c{n} string" for n in range(scan.width))
            frame = self.session.read.csv(
                paths, schema, sep=scan.delimiter, escape='"', header=scan.has_header
            )
            return Relation(self.named(frame), ("",) * scan.width, (UNTYPED,) * scan.width)
        frame = self.session.read.parquet(*paths)
        by_position = frame.toDF(*(f"c{n}" for n in range(len(frame.columns))))
        return Relation(
            self.named(by_position),
            tuple(frame.columns),
            tuple(TYPES[name] for _, name in frame.dtypes),
        )

    def named(self, frame):
        frame.createOrReplaceTempView(name := f"t{next(self.numbers)}")
        return table(name)

    def view(self, query):
        return self.named(self.session.sql(self.render(query)))

    def store(self, query):
        return self.named(self.session.sql(self.render(query)).localCheckpoint())

    def store_first(self, query, count):
        return self.named(self.session.sql(self.render(query)).limit(count).localCheckpoint())

    def drop(self, *stored):
        for each in stored:
            self.session.catalog.dropTempView(each.name)

    def rows(self, query):
        return [tuple(row) for row in self.session.sql(self.render(query)).collect()]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = SparkSession.builder.config(map=settings).getOrCreate()
    yield SparkEngine(session)
    session.stop()


def typed():
    rows = (
        "select i id, (i * 1.5)::{} amount, date '2024-01-01' + i::int as day, 'n' || i as name "
        "from range({}) t(i)"
    )
    source = write_query("a.parquet", rows.format("decimal(9,2)", "0, 40"))
    changed = (
        "case when id % 10 = 0 then amount * 100 when id = 7 then amount + 0.01 else amount end "
        "as amount"
    )
    target = write_query(
        "b.parquet", f"select * replace ({changed}) from ({rows.format('double', '2, 43')})"
    )
    return source, target, {"tolerance": {"amount": "0.02"}, "amount": "amount"}


def untyped():
    source = write(
        "a.csv",
        "id;amount;day;name\n1;1.234,50;25.07.2024;a\n2;7,5;06.07.2024;b\n3;n/a;01.08.2024;c\n3;1,0;01.08.2024;c\n",
    )
    target = write(
        "b.csv",
        "id,amount,day,name\n1,1234.5,2024-07-25,a\n2,7.50,2024-07-06,B\n3,1,2024-08-01,c\n4,1e+2,2024-08-02,d\n",
    )
    return source, target, {"key": "id"}


@pytest.mark.parametrize("inputs", [typed, untyped])
def test_spark_reaches_the_same_result(inputs, spark, tmp_path):
    source, target, settings = inputs()
    datasets = [
        open_files(tieout.File(path), spark, Context(tmp_path)) for path in (source, target)
    ]

    on_spark = check_rows("diff", RowsSpec.of(**settings), datasets, spark, lambda _step: None)

    on_duckdb = tieout.diff(source, target, **settings)
    assert all(
        on_duckdb.counts[name] for name in ("matched", "mismatched", "source_only", "target_only")
    )
    assert on_spark.counts == on_duckdb.counts
    assert (list(on_spark.key), on_spark.columns) == (on_duckdb.key, on_duckdb.columns)
    assert [(each.name, each.count, each.amount) for each in on_spark.causes] == [
        (each.name, each.count, each.amount) for each in on_duckdb.causes
    ]
    assert list(on_spark.notices) == on_duckdb.notices
    assert len(list(on_spark.tables["mismatched"].cells(100))) == on_spark.counts["mismatched"]
