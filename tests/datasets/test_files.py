"""Globs, folders and Parquet."""

import re
import sqlite3
from contextlib import closing

import duckdb
import pytest
from support import outcomes, write, write_query

import tieout
from tieout import TieoutError


def test_a_glob_of_files_that_are_saved_differently():
    write("in/1.csv", "id,v\n1,a\n")
    write("in/2.csv", "v;id\nb;2\n")
    write("in/3.csv", "id,v\n3,c\n")
    whole = write("all.csv", "id,v\n1,a\n2,b\n3,c\n")
    assert outcomes(tieout.diff("in/*.csv", whole)) == [3, 0, 0, 0]
    write("in/4.csv", "id,w\n4,d\n")
    with pytest.raises(TieoutError, match=r"4\.csv and .* differ in their columns: v, w"):
        tieout.diff("in", whole)


@pytest.mark.parametrize("name", ["a[1].csv", "a#1.csv", "it's.csv", "a*.csv", "day=1/a.csv"])
def test_a_path_that_exists_is_taken_as_it_is(name):
    write("a1.csv", "id\n9\n")
    assert tieout.diff(write(name, "id\n1\n"), write("b.csv", "id\n1\n")).ok


@pytest.mark.parametrize(("scheme", "driver"), [("sqlite", sqlite3), ("duckdb", duckdb)])
def test_the_path_of_a_database_is_answered_with_a_url_that_works(scheme, driver):
    with closing(driver.connect("my 100%.db")) as database:
        database.execute("create table t as select 1 as id")
    url, table = f"{scheme}:///my%20100%25.db", write("t.csv", "id\n1\n")
    for sides in (("my 100%.db#t", table), ("my 100%.db", url), (url, "my 100%.db")):
        with pytest.raises(TieoutError, match=re.escape(f"database. Give it as {url} ")):
            tieout.diff(*sides)
    assert tieout.diff(f"{url}#t", table).ok


def test_text_that_resembles_the_start_of_a_database_is_text():
    birds = write("birds.csv", "id,nm\n1,DUCK\n2,GOOSE\n3,SWAN\n")
    assert outcomes(tieout.diff(birds, birds)) == [3, 0, 0, 0]


def test_a_folder_of_partitions():
    write_query("run=7/t/year=2023/part-0.parquet", "select 1 id")
    write_query("run=7/t/year=2024/part-0.parquet", "select 2 id")
    write("run=7/t/_SUCCESS", "")
    assert tieout.diff("run=7/t", write("b.csv", "id,year\n1,2023\n2,2024\n")).ok
    assert tieout.diff("run=7/t/year=2023/part-0.parquet", write("c.csv", "id\n1\n")).ok


def test_parquet_files_of_different_types_are_not_cast_to_the_first():
    write_query("in/1.parquet", "select 1 id, 1 v")
    write_query("in/2.parquet", "select 2 id, 1.4::double v")
    with pytest.raises(TieoutError, match="'v' is DOUBLE in"):
        tieout.diff("in", write("b.csv", "id,v\n1,1\n2,1\n"))


def test_a_column_that_only_a_later_parquet_file_has_is_seen():
    write_query("in/1.parquet", "select 1 id")
    write_query("in/2.parquet", "select 2 id, 5 fee")
    assert "one side only" in tieout.diff("in", write("b.csv", "id\n1\n2\n")).summary


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("ledgr.csv", "Did you mean 'ledger.csv'"),
        ("*.xml", "No file matches"),
        ("half.parquet", "not a complete Parquet file"),
        ("ledger.csv#March", "has no part"),
    ],
)
def test_a_location_that_holds_no_table(location, words):
    write("half.parquet", b"PAR1 and then nothing")
    with pytest.raises(TieoutError, match=words):
        tieout.diff(location, write("ledger.csv", "id\n1\n"))


def test_backslashes_separate_folders_on_any_system():
    write("in/a.csv", "id\n1\n")
    write(
        "tieout.yaml",
        "datasets: {a: 'in\\*.csv'}\nchecks: {it: {kind: rows, source: a, target: a, key: id}}",
    )
    assert tieout.Project.load().run().ok and tieout.diff("in\\a.csv", "in/a.csv").ok
