import gc
import tempfile
from datetime import timedelta
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import outcomes, write

import tieout

DATA = {"id": [1, 2, 3], "v": ["a", "b", None]}
TABLES = {
    "pandas": lambda: pd.DataFrame(DATA),
    "pandas, reordered": lambda: pd.DataFrame(DATA).iloc[[2, 0, 1]].astype({"v": "category"}),
    "pandas, with a named index": lambda: pd.DataFrame(DATA).set_index("v"),
    "polars": lambda: pl.DataFrame(DATA),
    "polars, lazy": lambda: pl.LazyFrame(DATA).cast({"v": pl.Categorical}),
    "pyarrow": lambda: pa.table(DATA),
    "a stream": lambda: pa.table(DATA).to_reader(1),
    "duckdb": lambda: duckdb.connect().from_arrow(pa.table(DATA)),
    "a path": lambda: Path(write("a.csv", "id,v\n1,a\n2,b\n3,\n")),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_anything_that_streams_arrow(table):
    result = tieout.diff(table(), pa.table({"id": [2, 3, 4], "v": ["x", None, "d"]}))
    assert (outcomes(result), result.key) == ([1, 1, 1, 1], ["id"])
    assert pl.DataFrame(result.mismatched)["v_target"].to_list() == ["x"]
    assert "one side only" not in result.summary


def test_what_is_no_table():
    with pytest.raises(tieout.TieoutError, match="The target is a list"):
        tieout.diff(pa.table(DATA), [1, 2])


def test_a_result_is_true_only_if_it_passed_and_shows_in_a_notebook():
    same, other = (
        tieout.diff(pa.table(DATA), pa.table(DATA)),
        tieout.diff(pa.table(DATA), pa.table(DATA).slice(1)),
    )
    assert (bool(same), bool(other)) == (True, False)
    assert "1 of 3 rows differs" in other._repr_html_()
    assert same.mismatched.num_rows == 0
    assert other.to_dict()["checks"][0]["counts"] == other.counts


def test_tolerances_as_python_values():
    source = pd.DataFrame({"id": [1], "n": [1.0], "at": pd.to_datetime(["2024-01-01 00:00:00"])})
    target = pd.DataFrame({"id": [1], "n": [1.1], "at": pd.to_datetime(["2024-01-01 00:00:02"])})
    assert tieout.diff(
        source, target, key="id", tolerance={"n": 0.1, "at": timedelta(seconds=2)}
    ).ok


def test_assert_reconciled():
    tieout.testing.assert_reconciled(pa.table(DATA), pl.DataFrame(DATA), key="id")
    with pytest.raises(AssertionError, match=r"(?s)FAILED.*b → z"):
        tieout.testing.assert_reconciled(
            pa.table(DATA), pa.table(DATA | {"v": ["a", "z", None]}), key="id"
        )


def test_temporary_files_go_with_the_result(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    result = tieout.diff(pa.table(DATA), pa.table(DATA))
    assert list(temporary.iterdir())
    del result
    gc.collect()
    assert not list(temporary.iterdir())


def test_an_interrupt_while_a_stream_is_read_stays_an_interrupt():
    def batches():
        yield from pa.table(DATA).to_batches()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tieout.diff(
            pa.RecordBatchReader.from_batches(pa.table(DATA).schema, batches()), pa.table(DATA)
        )
