import pyarrow as pa
import pytest
from support import diff_texts, outcomes, said, write, write_csv, write_query

import tieout
from tieout import TieoutError
from tieout.checks.rows import judge


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({}, "FAILED"),
        ({"partial_match": True}, "WARNING"),
        ({"max_invalid": 1}, "WARNING"),
        ({"max_invalid": 0}, "FAILED"),
        ({"max_invalid": "25%"}, "WARNING"),
        ({"max_invalid": "24.9%"}, "FAILED"),
    ],
)
def test_allowances(settings, status):
    result = diff_texts("id,v\n1,a\n2,b\n3,c\n4,d\n", "id,v\n1,a\n2,b\n3,c\n4,x\n", **settings)
    assert (result.status, result.ok) == (status, status == "WARNING")


def test_partial_match_needs_some_match():
    assert diff_texts("id,v\n1,a\n", "id,v\n1,b\n", key="id", partial_match=True).status == "FAILED"


def test_a_column_on_one_side_fails_whatever_is_allowed():
    source, target = "id,v,fee\n1,a,2\n2,b,3\n", "id,v\n1,a\n"
    result = diff_texts(source, target, key="id", max_invalid="100%")
    assert result.status == "FAILED"
    assert "--ignore" in said(result)
    assert result.source_only["fee"].to_pylist() == ["3"]
    assert diff_texts(source, target, key="id", max_invalid=1, ignore="f*").status == "WARNING"


def test_columns_and_ignore_choose_what_is_compared():
    source, target = "id,a,made_at,seen_at\n1,x,1,1\n", "id,a,made_at,seen_at\n1,x,2,2\n"
    assert diff_texts(source, target, key="id", ignore="*_at").ok
    assert diff_texts(source, target, key="id", columns="a,made_at").columns == {"made_at": 1}


def test_names_that_are_alike_pair_only_where_that_is_clear():
    result = diff_texts("id,a b,A_B\n1,2,3\n", "ID,ab\n1,2\n", key="id")
    assert "3 columns are on one side only" in result.summary


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"key": "idd"}, "Did you mean 'id'"),
        ({"key": "id", "no_key": True}, "contradict"),
        ({"key": "id", "tolerance": {"id": 1}}, "in the key"),
        ({"tolerance": {"name": 1}}, "holds text"),
        ({"tolerance": {"n": "2s"}}, "does not suit"),
        ({"tolerance": {"n": "-1"}}, "cannot be read"),
        ({"settle": {"column": "n", "for": "1e30d"}}, "over 100 years"),
        ({"mask": "nmae"}, "Did you mean 'name'"),
        ({"mask": "x*"}, "no such column"),
        ({"map": {"n": "id", "name": "id"}}, "two columns"),
        ({"timezone": "Mars/Olympus"}, "Europe/Berlin"),
        ({"as_": {"n": "numbr"}}, "Did you mean 'number'"),
        ({"max_invalid": "0.5"}, "0.5%"),
        ({"amount": "name"}, "cannot be summed"),
        ({"memory": "lots"}, "1GB"),
    ],
)
def test_a_mistaken_setting_is_refused(settings, words):
    with pytest.raises(TieoutError, match=words):
        diff_texts("id,name,n\n1,x,2\n", "id,name,n\n1,x,2\n", **settings)


def test_no_rows_at_all_is_said():
    result = diff_texts("id,v\n", "id,v\n")
    assert result.ok
    assert "Nothing was compared" in result.summary


def test_a_key_stays_text_where_values_would_merge_it(at_any_size):
    result = diff_texts("k,v\n1.1,a\n1.10,b\n2.0,c\n", "k,v\n1.10,b\n1.1,x\n2,c\n", key="k")
    assert outcomes(result) == [1, 1, 1, 1]
    assert result.counts["duplicate_keys"] == 0
    assert "compared as text" in said(result)


def test_keys_pair_by_value_and_their_spellings_are_counted():
    result = diff_texts("k,v\n1.0,5\n2,6.50\n", "k,v\n1,5\n2,6.5\n", key="k")
    assert result.ok
    assert "2 cells matched by value under different spellings" in said(result)


def test_a_repeated_key_on_one_side_only_is_counted():
    assert diff_texts("id,v\n1,a\n1,b\n", "id,v\n2,a\n", key="id").counts["duplicate_keys"] == 1


def test_leftover_rows_pair_in_value_order():
    result = diff_texts("id,v\n1,10\n1,9\n1,100\n", "id,v\n1,11\n1,8\n", key="id")
    assert result.mismatched.select(["v_source", "v_target"]).to_pylist() == [
        {"v_source": "9", "v_target": "8"},
        {"v_source": "10", "v_target": "11"},
    ]


def test_equal_rows_give_way_where_more_can_then_agree():
    result = diff_texts("id,v\n1,1\n1,2\n", "id,v\n1,2\n1,3\n", key="id", tolerance={"v": 1})
    assert outcomes(result) == [2, 0, 0, 0]


def test_one_crowded_key_with_a_tolerance():
    source = write_query("a.parquet", "select 1 id, i * 10 v from range(20000) t(i)")
    target = write_query("b.parquet", "select 1 id, i * 10 + 1 v from range(1, 20000) t(i)")
    assert outcomes(tieout.diff(source, target, key="id", tolerance={"v": 1})) == [19999, 0, 1, 0]


def test_texts_that_duckdb_hashes_alike_differ(as_if_large):
    import duckdb

    texts = [f"aaaaaaa{chr(i)}bbbbbbb{chr(j)}cc" for i in range(48, 112) for j in range(48, 112)]
    groups = duckdb.execute(
        "select list(t) from (select unnest(?) t) group by hash(t) having count(*) > 1", [texts]
    ).fetchall()
    assert groups, "DuckDB's hash has been mended: hash_text can be made simpler"
    left = [text for (group,) in groups for text in group[:-1]]
    right = [text for (group,) in groups for text in group[1:]]
    source, target = (pa.table({"id": range(len(each)), "v": each}) for each in (left, right))
    assert outcomes(tieout.diff(source, target, key="id")) == [0, len(left), 0, 0]


def test_books_that_do_not_balance_are_an_error(monkeypatch):
    whole = judge._open_rows
    monkeypatch.setattr(
        judge, "_open_rows", lambda *given: judge.select(None, whole(*given), limit=1)
    )
    rows = [(n, "a") for n in range(9000)]
    write_csv("a.csv", [("id", "v"), *rows])
    write_csv("b.csv", [("id", "v"), *rows[5:]])
    with pytest.raises(TieoutError, match="do not balance"):
        tieout.diff("a.csv", "b.csv", key="id")


def test_a_file_that_changes_while_it_is_read_is_an_error(monkeypatch):
    audit = judge._audit
    monkeypatch.setattr(
        judge, "_audit", lambda counts: (audit(counts), write("b.csv", "id\n1\n2\n"))
    )
    with pytest.raises(TieoutError, match=r"b\.csv changed while it was read"):
        diff_texts("id\n1\n", "id\n1\n")


def test_hundreds_of_columns():
    names = [f"c{n}" for n in range(600)]
    write_csv("a.csv", [names, range(600), range(1, 601)])
    write_csv("b.csv", [names, range(600), [*range(1, 600), 0]])
    assert tieout.diff("a.csv", "b.csv").columns == {"c599": 1}
