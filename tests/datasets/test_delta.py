import json
import os
import shutil
import struct
import threading
import time
import zlib
from datetime import UTC, date, datetime
from decimal import Decimal
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from servers import PASSWORD
from support import outcomes, project, write, write_query

import tieout


def rows(*ids):
    return pa.table({"id": list(ids), "day": [date(2026, 5, each) for each in ids]})


def csv(name, *ids):
    return write(name, "id,day\n" + "".join(f"{each},2026-05-0{each}\n" for each in ids))


def test_versions_and_times(cli):
    before = datetime.now(UTC)
    time.sleep(0.02)
    write_deltalake("t", rows(1, 2), partition_by="day")
    time.sleep(0.02)
    between = datetime.now(UTC)
    time.sleep(0.02)
    write_deltalake("t", rows(3), mode="overwrite", partition_by="day")
    assert tieout.diff("t", csv("new.csv", 3)).ok
    assert tieout.diff("t#0", csv("old.csv", 1, 2)).ok
    assert "Delta, version 0" in cli(f"diff 't#{between.isoformat()}' old.csv").out
    for part, message in (
        (before.isoformat(), "did not exist"),
        ("7", "at that version"),
        ("March", "a version or a time"),
    ):
        with pytest.raises(tieout.TieoutError, match=message):
            tieout.diff(f"t#{part}", "old.csv")


def test_a_time_in_a_copied_table_and_before_what_the_log_keeps():
    after = []
    for version in range(4):
        write_deltalake("t", rows(version + 1), mode="overwrite")
        if version == 2:
            DeltaTable("t").create_checkpoint()
        time.sleep(0.02)
        after.append(datetime.now(UTC).isoformat())
        time.sleep(0.02)
    shutil.copytree("t", "copy", copy_function=shutil.copy)
    assert tieout.diff(f"copy#{after[1]}", csv("second.csv", 2)).ok
    for version in (0, 1):
        Path(f"t/_delta_log/{version:020}.json").unlink()
    assert tieout.diff(f"t#{after[2]}", csv("third.csv", 3)).ok
    with pytest.raises(tieout.TieoutError, match="no longer goes back"):
        tieout.diff(f"t#{after[1]}", "third.csv")


def test_types():
    query = (
        "select 1 as id, 0.1::float f, 1.000000000000000001::decimal(38, 18) d, timestamptz "
        "'2024-01-01 00:00:00.000001Z' z, timestamp '2024-01-01' l, '' s, 'a'::blob b, [1, null] "
        "xs, {'a': 'b'} st, map {'k': 1} m"
    )
    write_deltalake("t", pq.read_table(write_query("t.parquet", query)))
    assert outcomes(tieout.diff("t", "t.parquet", key="id")) == [1, 0, 0, 0]


def test_deletion_vectors_and_column_mapping():
    """The log is written here, to the protocol, since the library cannot write both."""
    Path("t/_delta_log").mkdir(parents=True)
    pq.write_table(pa.table({"col-a": [1, 2, 3], "col-b": ["x", "y", "z"]}), "t/part.parquet")
    # One 32-bit roaring bitmap, with one container, which holds the row at position 1.
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, 1)
    vector = Path("t/vector.bin").absolute()
    vector.write_bytes(
        b"\x01" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    fields = [
        {
            "name": name,
            "type": kind,
            "nullable": True,
            "metadata": {"delta.columnMapping.id": n, "delta.columnMapping.physicalName": stored},
        }
        for n, (name, kind, stored) in enumerate(
            [("id", "long", "col-a"), ("Full Name", "string", "col-b")], 1
        )
    ]
    features = ["deletionVectors", "columnMapping"]
    actions = [
        {
            "protocol": {
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": features,
                "writerFeatures": features,
            }
        },
        {
            "metaData": {
                "id": "t",
                "format": {"provider": "parquet", "options": {}},
                "schemaString": json.dumps({"type": "struct", "fields": fields}),
                "partitionColumns": [],
                "configuration": {
                    "delta.columnMapping.mode": "name",
                    "delta.columnMapping.maxColumnId": "2",
                },
            }
        },
        {
            "add": {
                "path": "part.parquet",
                "partitionValues": {},
                "size": os.path.getsize("t/part.parquet"),
                "modificationTime": 0,
                "dataChange": True,
                "stats": '{"numRecords": 3}',
                "deletionVector": {
                    "storageType": "p",
                    "pathOrInlineDv": vector.as_uri(),
                    "offset": 1,
                    "sizeInBytes": len(bitmap),
                    "cardinality": 1,
                },
            }
        },
    ]
    write(f"t/_delta_log/{0:020}.json", "\n".join(map(json.dumps, actions)))
    assert outcomes(tieout.diff("t", write("a.csv", "id,Full Name\n1,x\n3,z\n"), key="id")) == [
        2,
        0,
        0,
        0,
    ]
    assert outcomes(tieout.diff("t", "a.csv", key="id", where="id > 1")) == [1, 0, 0, 0]


def test_a_filter_spares_files_and_a_lake_has_schemas():
    write_deltalake("lake/finance/ledger", rows(1, 2, 3), partition_by="day")
    next(Path("lake/finance/ledger/day=2026-05-01").iterdir()).unlink()
    csv("a.csv", 3)
    checks = project("""
        connections: {lake: {delta: lake}, finance: {delta: lake, schema: finance}}
        datasets:
          a: a.csv
          by_path: {delta: lake/finance/ledger, version: 0, where: "day >= :day and id % 2 = 1"}
          by_name: {connection: lake, table: finance.ledger, where: "day in ('2026-05-03')"}
          in_schema: {connection: finance, table: ledger, where: "id > 2"}
          broken: {connection: finance, table: ledger}
        checks:
          by_path: {kind: rows, source: by_path, target: a, key: id}
          by_name: {kind: totals, source: by_name, target: a, metrics: {n: sum(id)}}
          in_schema: {kind: rows, source: in_schema, target: a, key: id}
          broken: {kind: rows, source: broken, target: a, key: id}
    """)
    assert [each.status for each in checks.run(params={"day": "2026-05-02"})] == ["SUCCESS"] * 3 + [
        "ERROR"
    ]


@pytest.mark.parametrize(
    ("where", "spares"),
    [
        ("day between '2026-05-02' and date '2026-05-03'", True),
        ("day > '2026-05-01'::date and id not in (1)", True),
        ("day not between '2026-04-01' and '2026-05-01'", False),
        ("id not in (1, 4)", False),
        ("id = 2 or id = 3", False),
    ],
)
def test_skipping_files_loses_no_row(where, spares):
    write_deltalake("t", rows(1, 2, 3), partition_by="day")
    if spares:
        next(Path("t/day=2026-05-01").iterdir()).unlink()
    assert outcomes(tieout.diff("t", rows(1, 2, 3), key="id", where=where)) == [2, 0, 0, 0]


def test_a_filter_skips_no_row_by_the_text_of_a_column_that_is_read_as_a_number():
    codes = pa.table({"code": ["8", "9", "10"]})
    write_deltalake("t", codes)
    settings = {"key": "code", "as_": {"code": "number"}, "where": "code >= '9'"}
    assert outcomes(tieout.diff("t", codes, **settings)) == [2, 0, 0, 0]
    write("a.csv", "code\n9\n10\n")
    checks = project("""
        datasets: {a: a.csv, t: {delta: t, as: {code: number}, where: "code >= :least"}}
        checks: {it: {kind: rows, source: t, target: a, key: code}}
    """)
    assert checks.run(params={"least": 9}).ok


@pytest.mark.parametrize("folder", ["lake/year=1/t", "lake/year=1"])
def test_a_folder_that_holds_a_delta_table_is_not_read_as_its_files(folder):
    write_deltalake(folder, rows(1))
    with pytest.raises(tieout.TieoutError, match="is a Delta table"):
        tieout.diff("lake", csv("a.csv", 1))


LAKES = {
    "a Delta": "_delta_log/0.json",
    "a Hudi": ".hoodie/hoodie.properties",
    "an Iceberg": "metadata/00001-a.metadata.json",
}


@pytest.mark.parametrize("kind", LAKES)
@pytest.mark.parametrize("store", ["disk", "s3"])
def test_the_files_of_a_lake_table_are_refused_however_they_are_named(kind, store, request):
    """Its older files still hold the rows that were lost."""
    one = "lake/y=1/t/data/day=1/0.parquet"
    Path(one).parent.mkdir(parents=True)
    pq.write_table(pa.table({"id": [1]}), one)
    shutil.copytree("lake", "plain")
    write(f"lake/y=1/t/{LAKES[kind]}", "{}")
    ids, root = write("a.csv", "id\n1\n"), ""
    if store == "s3":
        files, bucket = request.getfixturevalue("s3")
        for each in filter(Path.is_file, Path().rglob("*")):
            files.put_file(str(each), f"{bucket}/{each.as_posix()}")
        root = f"{bucket}/"
    for below in ("", "/y=1/t/data", "/y=1/t/data/day=1/", "/*/t/data/*/*", "/**/*.parquet"):
        with pytest.raises(tieout.TieoutError, match=f"lake/y=1/t is {kind} table"):
            tieout.diff(f"{root}lake{below}", ids, key="id")
        assert tieout.diff(f"{root}plain{below}", ids, key="id").counts["matched"] == 1
    assert tieout.diff(root + one, ids, key="id").ok


def test_partitions_on_s3_are_not_listed_one_by_one_and_none_may_be_a_table(s3, monkeypatch):
    files, bucket = s3
    pq.write_table(pa.table({"id": [1]}), "0.parquet")
    for day in range(20):
        files.put_file("0.parquet", f"{bucket}/t/day={day}/0.parquet")
    listed, list_folder = [], type(files)._iterdir

    def counted(*arguments, **options):
        listed.append(arguments)
        return list_folder(*arguments, **options)

    monkeypatch.setattr(type(files), "_iterdir", counted)
    assert tieout.diff(f"{bucket}/t", f"{bucket}/t", key="day").counts["matched"] == 20
    assert 0 < len(listed) < 20
    files.pipe(f"{bucket}/t/day=7/{LAKES['a Delta']}", b"{}")
    with pytest.raises(tieout.TieoutError, match="day=7 is a Delta table"):
        tieout.diff(f"{bucket}/t", "0.parquet", key="id")


def test_files_and_delta_on_s3(s3, cli):
    files, bucket = s3
    write_deltalake(f"{bucket}/lake/t", rows(1, 2), storage_options={"AWS_ALLOW_HTTP": "true"})
    files.put(csv("a.csv", 1, 2), f"{bucket}/in/2026-05-02.csv")
    files.put(csv("old.csv", 1), f"{bucket}/in/2026-05-01.csv")
    for day in (1, 2):
        files.put(
            write_query("part.parquet", f"select {day} as id"),
            f"{bucket}/parts/day=2026-05-0{day}/0.parquet",
        )
    files.pipe(f"{bucket}/parts/_SUCCESS", b"")
    for location in ("lake/t", "lake/t#0", "in/2026-05-02.csv", "in/*2.csv", "parts", "parts/"):
        ran = cli(f"diff '{bucket}/{location}' a.csv")
        assert ran.status == 0 and bucket in ran.out and "staged" not in ran.out, ran
    for location, message in (
        ("in/none.csv", "No file matches"),
        ("in/*.csv#x", f"{bucket}/in/2026-05-01.csv has no part"),
    ):
        assert message in cli(f"diff '{bucket}/{location}' a.csv").err
    write("exports/t.csv", Path("a.csv").read_text())
    assert tieout.diff_all(f"{bucket}/lake", "exports")["t"].ok
    checks = project(f"""
        datasets:
          latest: {{file: "{bucket}/in/*.csv", pick: latest, max_age: 1h, ready: "{{stem}}.done"}}
          dated: {{file: "{bucket}/in/{{as_of}}.csv", storage: {{key: tester, secret: {PASSWORD}}}}}
        checks: {{it: {{kind: rows, source: latest, target: dated, key: id}}}}
    """)
    assert (
        f"{bucket}/in/2026-05-02.done does not exist"
        in checks.run(as_of="2026-05-02")["it"].summary
    )
    files.pipe(f"{bucket}/in/2026-05-02.done", b"")
    assert checks.run(as_of="2026-05-02").ok


def test_the_files_of_a_delta_table_on_s3_are_never_taken_for_its_rows(s3, cli):
    _, bucket = s3
    for name in ("dotted/sales.orders", "nested/t.parquet"):
        for day in (1, 2):
            options = {"AWS_ALLOW_HTTP": "true"}
            write_deltalake(
                f"{bucket}/{name}", rows(day), mode="overwrite", storage_options=options
            )
    assert tieout.diff(f"{bucket}/dotted/sales.orders", csv("a.csv", 2)).ok
    assert f"as in {bucket}/dotted/sales.orders." in cli(f"diff {bucket}/dotted a.csv").err
    ran = cli(f"diff {bucket}/nested/t.parquet a.csv")
    assert ran.status == 2 and f"{bucket}/nested/t.parquet is a Delta table" in ran.err


def test_files_on_a_web_server(cli):
    Path("parts").mkdir()
    pq.write_table(rows(1), "parts/0.parquet")
    write_deltalake("t", rows(1))
    csv("a.csv", 1)
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            for name in ("a.csv", "a.csv?token=1", "parts/0.parquet", "parts/*.parquet"):
                assert tieout.diff(f"{url}/{name}", "a.csv", key="id").ok
            assert cli(f"diff {url}/none.csv a.csv").status == 2
            with pytest.raises(tieout.TieoutError, match=f"^{url}/t is a Delta table"):
                tieout.diff(f"{url}/t/*.parquet", "a.csv")
        finally:
            server.shutdown()


def test_a_name_in_a_store_is_not_taken_for_a_pattern(s3):
    files, bucket = s3
    files.put_file(csv("a.csv", 1), f"{bucket}/in/a[1].csv")
    files.put_file(csv("b.csv", 2), f"{bucket}/in/a1.csv")
    assert tieout.diff(f"{bucket}/in/a[1].csv", "a.csv", key="id").ok


def test_another_store_through_fsspec():
    import fsspec

    fsspec.filesystem("memory").pipe("/tieout/a.csv", b"id,amount\n1,1.50\n")
    assert tieout.diff(
        "memory://tieout/a.csv", pa.table({"id": [1], "amount": [Decimal("1.5")]})
    ).ok
