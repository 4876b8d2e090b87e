"""JSON, XML and fixed-width text."""

import pytest
from support import differing, outcomes, said, write

import tieout
from tieout import File, TieoutError

TABLE = "id,v\n1,a\n2,\n"
FORMS = {
    "array.json": '[{"id": 1, "v": "a"},\n {"v": null, "id": 2}]',
    "lines.jsonl": '{"id": 1, "v": "a"}\n\n{"id": 2}\n',
    "lines.json": '{"id": 1, "v": "a"}\n{"id": 2}',
    "spread.json": '{\n"id": 1, "v": "a"\n}\n{\n"id": 2\n}',
    "wrapped.json": '{"count": 2, "data": {"rows": [{"id": 1, "v": "a"}, {"id": 2}]}}',
    "no ending": ' [ {"id": 1, "v": "a"}, {"id": 2}]',
    "children.xml": "<t><r><id>1</id><v>a</v></r><!-- x --><r><id>2</id><v/></r></t>",
    "attributes.xml": "<t><r id='1' v='a'/><r id='2'/></t>",
    "namespaces.xml": "<t xmlns='urn:x' xmlns:p='urn:p'><p:r><p:id>1</p:id><v><![CDATA[a]]></v></p:r><p:r><p:id>2</p:id></p:r></t>",
    "deeper.xml": "<t><head><made>today</made></head><rows><r><id>1</id><v>a</v></r><r><id>2</id></r></rows></t>",
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("key", [None, "id"])
def test_one_table_in_many_forms(name, key):
    result = tieout.diff(write(name, FORMS[name]), write("b.csv", TABLE), key=key)
    assert (outcomes(result), result.ok) == ([2, 0, 0, 0], True)


def test_what_lies_outside_the_records_is_named():
    write("b.csv", TABLE)
    assert "1 value outside the r records: made" in said(
        tieout.diff(write("a.xml", FORMS["deeper.xml"]), "b.csv")
    )
    assert "'data.rows'" in said(tieout.diff(write("a.json", FORMS["wrapped.json"]), "b.csv"))


@pytest.mark.parametrize(
    ("name", "content"), [("a.json", "[]"), ("a.jsonl", ""), ("a.xml", "<t/>")]
)
def test_no_records_is_an_empty_table(name, content):
    assert outcomes(tieout.diff(write(name, content), write("b.csv", TABLE), key="id")) == [
        0,
        0,
        0,
        2,
    ]


def test_json_values_keep_their_types_and_structure():
    pairs = [
        ('{"a": 1, "b": [2.0]}', '{"b": [2], "a": 1}'),
        ('"[1]"', "[1]"),
        ('"1"', "1"),
        ("[0.1]", "[0.10000000000000001]"),
        ('""', "null"),
    ]
    for side, name in enumerate(("a.jsonl", "b.jsonl")):
        write(name, "".join(f'{{"id": {n}, "v": {pair[side]}}}\n' for n, pair in enumerate(pairs)))
    assert differing(tieout.diff("a.jsonl", "b.jsonl", key="id")) == [1, 2, 3, 4]


def test_a_field_that_first_comes_late(monkeypatch):
    monkeypatch.setattr("tieout.datasets.staging._CELLS_PER_BATCH", 4)
    source = write(
        "a.jsonl", "".join(f'{{"id": {n}}}\n' for n in range(12)) + '{"late": "x", "id": 12}\n'
    )
    assert tieout.diff(
        source, write("b.csv", "id,late\n" + "".join(f"{n},\n" for n in range(12)) + "12,x\n")
    ).ok


def test_repeated_xml_children_keep_their_places():
    record = "<t><r id='1'><line>{}</line><line>{}</line></r></t>"
    source = write("a.xml", record.format("<q>1</q><tax>2</tax>", "<q>1</q>"))
    target = write("b.xml", record.format("<q>1</q>", "<q>1</q><tax>2</tax>"))
    assert tieout.diff(source, target, key="id").columns == {"line.tax": 1}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.jsonl", '{"id": 1}\n{"id": 2,}\n', "line 2: this is not JSON"),
        ("a.json", '[{"id": 1},\n{"id": 2}', "line 2: this is not JSON"),
        ("a.jsonl", '{"id": 1}\n{"id": 2, "id": 3}\n', "line 2: an object has 'id' twice"),
        ("a.json", "[1, 2]", "must be an object"),
        ("a.json", '[{"id": "\\ud800"}]', "half a character"),
        ("a.json", '[{"id": ' + "[" * 200 + "]" * 200 + "}]", "nested more than 100"),
        ("a.json", '[{"id": ' + "[" * 100_000, "nested more than 100"),
        ("a.json", '{"a": [{"id": 1}], "b": [{"id": 2}]}', "a.json#a"),
        ("a.xml", "<t>\n<r><id>1</r></t>", "line 2: this is not well-formed"),
        (
            "a.xml",
            "<t><debit id='1' v='a'/><debit id='2'/><credit id='3' v='b'/></t>",
            "several kinds of record",
        ),
        (
            "a.xml",
            "<!DOCTYPE t [<!ENTITY x SYSTEM 'b.csv'>]><t><r><id>&x;</id></r></t>",
            "entities",
        ),
        ("a.xml", "<!DOCTYPE t [<!ENTITY x 'y'>]><t><r id='&x;'/></t>", "entities"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_is_refused(name, content, words):
    with pytest.raises(TieoutError, match=words):
        tieout.diff(write(name, content), write("b.csv", TABLE))


def test_fixed_width():
    source = write(
        "a.txt", "HDR\nID NAME  AMOUNT\n  1Ann     5.50\n\n  2Bé     -6.00 x\n  3\nEND\n"
    )
    layout = {"id": "1-3", "name": "4-9", "amount": "10-15"}
    result = tieout.diff(
        File(source, layout=layout, skip=1, footer=1),
        write("b.csv", "id,name,amount\n1,Ann,5.5\n2,Bé,-6\n3,,\n"),
    )
    assert result.ok
    assert "does not cover on 1 line, the first at line 5" in said(result)
    assert "padded 1 line with NULL, the first at line 6" in said(result)


def test_json_strings_can_be_dates_but_not_numbers():
    source = write("a.json", '[{"id": 1, "day": "25/07/2024", "code": "1.10"}]')
    result = tieout.diff(source, write("b.csv", "id,day,code\n1,2024-07-25,1.1\n"), key="id")
    assert result.columns == {"code": 1}
