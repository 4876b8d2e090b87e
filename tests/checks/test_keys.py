import pytest
from support import diff_texts, outcomes, write_query

import tieout


def found(source, target=None, **settings):
    sides = write_query("a.parquet", source), write_query("b.parquet", target or source)
    return tieout.diff(*sides, **settings).key


def test_an_identifier_beats_a_column_that_happens_to_be_unique():
    assert found("select i * 1.5 price, 'n' || i as name, i order_no from range(50) t(i)") == [
        "order_no"
    ]


def test_the_leftmost_of_equals_wins():
    assert found("select 'a' || i x, 'b' || i y from range(50) t(i)") == ["x"]


def test_an_identifier_that_pairs_nothing_gives_way():
    rows = "select i + {} id, 'r' || i email from range(50) t(i)"
    assert found(rows.format(0), rows.format(1000)) == ["email"]


def test_a_few_repeats_do_not_disqualify():
    assert found("select least(i, 98) id, i * 1.25 amount from range(100) t(i)") == ["id"]


def test_a_load_that_ran_twice_keeps_its_key():
    rows = "select i % 50 id, i % 5 v from range({}) t(i)"
    assert found(rows.format(50), rows.format(100)) == ["id"]


@pytest.mark.parametrize("count", [900, 60_000])
def test_a_key_of_three_columns_even_where_the_first_rows_hide_one(count):
    third = count // 3
    rows = (
        f"select i // {third} store, i % {third} // 30 as week, i % 30 shelf, i % 7 sold from "
        f"range({count}) t(i)"
    )
    assert found(rows) == ["store", "week", "shelf"]


def test_a_column_that_only_looks_unique_in_the_first_rows():
    rows = "select i % 20000 customer_id, 'r' || i receipt from range(100000) t(i)"
    assert found(rows, f"{rows} order by hash(i)") == ["receipt"]


def test_a_column_with_a_tolerance_is_no_key():
    result = diff_texts("g,v\nx,1\nx,2\nx,3\n", "g,v\nx,1.1\nx,2\nx,9\n", tolerance={"v": "0.1"})
    assert (result.key, outcomes(result)) == ([], [2, 1, 0, 0])


def test_with_no_key_to_find_whole_rows_are_compared():
    result = diff_texts("a,b\nx,1\nx,1\ny,1\ny,1\n", "a,b\nx,1\nx,1\nx,1\ny,1\n")
    assert (result.key, outcomes(result)) == ([], [3, 0, 1, 1])
    assert "whole rows" in str(result)
