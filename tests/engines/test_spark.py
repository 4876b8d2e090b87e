"""Whatever is particular to Spark. The cases and the properties run on it too."""

import json
import os
import subprocess
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers
from deltalake import write_deltalake
from pyarrow import orc
from support import outcomes, project, said, write, write_query

import tieout
from tieout import TieoutError
from tieout.engines.base import ArrowScan, cell
from tieout.runner.workspace import Workspace
from tieout.spec.expressions import expression
from tieout.sql import as_text, call, matches, select

pytestmark = pytest.mark.xdist_group("spark")


def on_both(spark, table, values):
    found = []
    for engine in (None, spark):
        with Workspace() as workspace:
            workspace.use(engine)
            rows = workspace.engine.attach(ArrowScan(table)).source
            found.append(
                sorted(workspace.engine.rows(select(list(map(as_text, values)), rows)), key=repr)
            )
    return found


def test_text_functions_mean_the_same(spark):
    texts = [
        "",
        None,
        "a\n",
        "a\rb",
        "ß İ ΑΣ",
        "${x}\\'",
        "0010.50",
        '{"b":1,"a":[2]}',
        "1 x",
        "1,2",
        '1],"x"]',
        "\x1f😀",
        "É",
    ]
    text = cell(0)
    values = [
        text,
        matches(text, "a.b|a$|(?i)é"),
        call("replace_first", text, "(0)|a$", r"<\1$1>"),
        call("replace_all", text, "[0[&]", r"1\\"),
        call("lower", call("upper", text)),
        call("json_string", text),
        call("json_valid", call("coalesce", text, "")),
        call("concat", "${spark.app.name}\\'", text),
        call("sha256", text),
    ]
    ours, theirs = on_both(spark, pa.table({"t": texts}), values)
    assert theirs == ours


def test_floats_and_times_are_spelt_the_same(spark):
    floats = [
        0.0,
        -0.0,
        0.1,
        0.1 + 0.2,
        1e-5,
        1e-4,
        1e7,
        123456789.125,
        1e15,
        1e16,
        2e23,
        2.82879384806159e17,
        float("nan"),
        -float("inf"),
        None,
    ]
    times = [
        datetime(2024, month, day, 2, 30, 0, 500) for month, day in [(10, 27), (3, 31), (6, 1)]
    ] * 5
    table = pa.table(
        {
            "d": floats,
            "f": pa.array(floats, pa.float32()),
            "t": times,
            "z": pa.array(times, pa.timestamp("us", "UTC")),
        }
    )
    zoned = call("local_to_utc", cell(2), "Europe/Berlin")
    ours, theirs = on_both(
        spark,
        table,
        [cell(0), call("try_divide", cell(0), 4), as_text(cell(1)), cell(2), cell(3), zoned],
    )
    assert theirs == ours


def test_expressions_mean_the_same_or_are_refused(spark):
    table = pa.table(
        {
            "n": [Decimal("2.50"), Decimal("-7.75")],
            "s": ["a\\b_", " Aa "],
            "d": [datetime(2024, 5, 7, 1), None],
        }
    )
    written = """c0 / 3; c0 / 0; cast(c0 as int); c0 % 2; c0 * c0; round(c0, 1); floor(c0); 7 // 2; c1 like 'a\\b%'; c1 ilike '%A_'
    ; regexp_replace(c1, '[aA]', '$'); regexp_matches(c1, 'a $'); concat(c1, null); c1 || null; trim(c1); substring(c1, 2, 2)
    ; strftime(c2, '%Y-%m'); date_trunc('month', c2); year(c2); c2 + interval 1 day; c2 > '2024-05-07'; c1 in ('x', null)"""
    ours, theirs = on_both(spark, table, [expression(each).tree for each in written.split(";")])
    assert theirs == ours
    with pytest.raises(TieoutError, match=r"cannot run on Spark: jaro_similarity\(\)"):
        on_both(spark, table, [expression("jaro_similarity(c1, 'a')").tree])


def test_null_does_not_hide_in_a_digest(spark):
    source, target = (
        pa.table({"id": [1], "a": pa.array([a], pa.string()), "b": pa.array([b], pa.string())})
        for a, b in [("x", None), (None, "x")]
    )
    assert outcomes(tieout.diff(source, target, key="id", engine=spark)) == [0, 1, 0, 0]


def test_frames_and_the_catalog(spark):
    spark.sql(
        "create table if not exists sales using orc as select id, cast('a' as char(3)) c from range(5)"
    )
    frame = spark.sql("select id, if(id = 1, 'A', 'a') collate utf8_lcase c from range(1, 6)")
    result = tieout.diff(frame, "catalog://default.sales", key="id")
    assert outcomes(result) == [3, 1, 1, 1]
    assert result.mismatched["id"].to_pylist() == [1]
    result.write("out/")
    result.write("out/")
    assert duckdb.sql("select count(*) from 'out/*.parquet'").fetchall() == [(3,)]
    assert spark.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo"
    with pytest.raises(TieoutError, match="no table 'nothing'"):
        tieout.diff(frame, "catalog://nothing")
    with pytest.raises(TieoutError, match="--engine spark"):
        tieout.diff("catalog://a", "catalog://b")


def test_what_the_executors_read(spark, as_if_large, cli, on_spark):
    rows = pa.table(
        {
            "id": [1, 2],
            "at": pa.array([datetime(2024, 1, 1), None], pa.timestamp("us")),
            "p": ["x", "y"],
        }
    )
    write_deltalake("delta", rows, partition_by="p")
    write_deltalake("vectors", rows, configuration={"delta.enableDeletionVectors": "true"})
    orc.write_table(rows, "a.orc")
    pq.write_to_dataset(rows, "parts", partition_cols=["p"])
    write("json/1.jsonl", '{"id": 1, "at": "2024-01-01", "p": "x"}\n')
    write("json/2.jsonl", '{"p": "y", "id": 2}\n')
    write("a [1].csv", 'id,at,p\n1,2024-01-01,"x"\n\n2,"",y\n')
    pq.write_table(rows, "b.parquet")
    for source in (
        "delta",
        "vectors",
        "a.orc",
        "parts",
        "json",
        "a [1].csv",
        Path("b.parquet").absolute().as_uri(),
    ):
        ran = cli(f"diff '{source}' b.parquet --key id --show-sql --json")
        assert ran.check["counts"].get("matched") == 2, ran.out
        assert "arrow_" not in ran.err and "read_csv" not in ran.err  # No row went through DuckDB.


@pytest.mark.parametrize("mark", ["_delta_log/0.json", ".hoodie/a", "metadata/1.metadata.json"])
def test_spark_does_not_read_a_lake_table_as_its_files(spark, mark):
    table = Path("t.parquet").absolute()
    table.mkdir()
    pq.write_table(pa.table({"id": [1]}), table / "0.parquet")
    ids, urls = write("a.csv", "id\n1\n"), (table.as_uri(), f"{table.as_uri()}/*.parquet")
    assert all(tieout.diff(url, ids, key="id").ok for url in urls)
    write(f"t.parquet/{mark}", "{}")
    for url in urls:
        with pytest.raises(tieout.TieoutError, match="table, whose files hold more than its rows"):
            tieout.diff(url, ids, key="id")


def test_what_spark_would_misread_goes_through_our_readers(spark):
    pq.write_table(pa.table({"id": [1, 2], "v": ["a\nb", None]}), "b.parquet")
    write("ragged.csv", 'id,v\n1,"a\nb"\n2\n')
    write("_hidden.csv", 'id,v\n1,"a\nb"\n2,\n')
    for source in ("ragged.csv", "_hidden.csv"):
        assert outcomes(tieout.diff(source, "b.parquet", key="id", engine=spark)) == [2, 0, 0, 0]


def test_nanoseconds_are_refused_by_name(spark):
    for nanoseconds in (1000, 1001):
        rows = pa.table({"id": [1], "seen": pa.array([nanoseconds], pa.timestamp("ns"))})
        pq.write_table(rows, f"{nanoseconds}.parquet")
        orc.write_table(rows, f"{nanoseconds}.orc")
    assert tieout.diff("1000.parquet", "1000.orc", key="id", engine=spark).ok
    for ending in ("parquet", "orc"):
        with pytest.raises(TieoutError, match="'seen' has nanoseconds"):
            tieout.diff(f"1001.{ending}", "1000.parquet", key="id", engine=spark)


def test_jdbc_in_parts(spark, database):
    db = database("jdbc-postgresql")
    db.run(
        "create table t (id int primary key, n numeric, d date, b bytea, ok bool, z timestamptz)",
        "insert into t select i, 1 / 3.0 + i * 1e-25, date '2024-01-01' + i, 'ab', true, '2024-01-01 10:00+02' from generate_series(-3, 40) i",
        "update t set d = 'infinity' where id = 1",
    )
    result = tieout.diff(db.table("t"), f"{db.own_url}#t", engine=spark)
    assert outcomes(result) == [44, 0, 0, 0] and "not one snapshot" in said(result)


def test_a_check_changes_engine_and_reopens_nothing(spark):
    rows = "select i::double * 1e7 id, {} * i / 7 v, timestamptz '2024-01-01' + to_days(i::int) z, [i, {}] l from range(1, {}) t(i)"
    write_query("a.parquet", rows.format(1, 1, 5))
    write_query("b.parquet", rows.format(100, 2, 4))
    loaded = project(
        """
        datasets: {a: a.parquet, b: b.parquet}
        checks:
          rows: {kind: rows, source: a, target: b, key: [id, z], amount: v, date: z}
          masked: {kind: rows, source: a, target: b, key: id, mask: [id, v]}
          sums: {kind: totals, source: a, target: b, group_by: z, metrics: {v: sum(v), m: avg(v)}}
        """
    )
    first, second = loaded.run(), loaded.run(engine=spark)
    for before, after in zip(first, second, strict=True):
        assert after.status == "FAILED", after.summary
        assert after.hub == before.hub | {"opened": 0, "still_open": before.hub["opened"]}


def command(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "tieout", *arguments, "--json"],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    return json.loads(done.stdout)["checks"][0]


def with_a_hot_key():
    rows = "select if(i % 2 = 0, -1, i) id, i + (i % 50000 = {})::int v from range(200000) t(i)"
    return (
        write_query("a.parquet", rows.format(-1)),
        write_query("b.parquet", rows.format(2)),
        "--key",
        "id",
    )


def test_on_two_executors():
    settings = "--master local-cluster[2,1,1024] --conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 --conf spark.sql.shuffle.partitions=4"
    settings += "".join(
        f" --conf spark.{each}.extraJavaOptions=-XX:TieredStopAtLevel=1"
        for each in ("driver", "executor")
    )
    with servers.spark_home() as home:
        check = command(
            "diff",
            *with_a_hot_key(),
            "--engine",
            "spark",
            "--out",
            "out/",
            "--out",
            "out.csv",
            PYSPARK_SUBMIT_ARGS=f"{settings} pyspark-shell",
            **home,
        )
    assert (check["counts"]["matched"], check["counts"]["mismatched"]) == (199_996, 4)
    assert duckdb.sql(
        "select count(*) from 'out/*.parquet' union all select count(*) from 'out.csv'"
    ).fetchall() == [(4,), (4,)]


def test_through_spark_connect():
    write("a.csv", "id,v\n1,1.0\n2,2\n")
    write("b.jsonl", '{"id": 1, "v": 1}\n{"id": 2, "v": 200}\n')
    pq.write_table(pa.table({"id": [1]}), "c.parquet")
    in_a_store = Path("c.parquet").absolute().as_uri()
    with servers.spark_connect() as url:
        in_place = command("diff", in_a_store, "a.csv", "--key", "id", "--engine", url)
        assert in_place["counts"]["matched"] == 1
        write(
            "tieout.yaml",
            f"engine: {url}\ndatasets: {{a: a.csv, b: b.jsonl}}\nchecks: {{it: {{kind: rows, source: a, target: b, key: id}}}}",
        )
        check = command("run")
    assert (check["counts"]["mismatched"], check["causes"][0]["name"], check["hub"]["opened"]) == (
        1,
        "factor",
        1,
    )
