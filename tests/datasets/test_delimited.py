import bz2
import gzip

import pytest
from support import diff_texts, outcomes, said, write, write_csv

import tieout
from tieout import File, TieoutError

CLEAN = 'id,name,amount\n1,Müller,5.50\n2,"Smith, J",-6\n3,Café Zürich,7\n'
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "tabs": "id\tname\tamount\n1\tMüller\t5.5\n2\tSmith, J\t-6\n3\tCafé Zürich\t7\n",
    "bars": "id|name|amount\n1|Müller|5.5\n2|Smith, J|-6\n3|Café Zürich|7\n",
    "excel's hint": "sep=;\nid;name;amount\n1;Müller;5,5\n2;Smith, J;-6\n3;Café Zürich;7\n",
    "blanks after separators": 'id, name, amount\n1, Müller, 5.5\n2, "Smith, J", -6\n3, Café Zürich, 7\n',
    "blanks before bare cells only": 'id, name, amount\n1, Müller, 5.5\n2,"Smith, J", -6\n3, Café Zürich, 7\n',
    "a separator at the end": CLEAN.replace("\n", ",\n"),
    "titles": "Open items\nPrinted,2024-08-01\n\n" + CLEAN,
    "a title with an open quote": 'Disks of 3.5"\n\n' + CLEAN,
    "group names above": "Who,,What\n" + CLEAN,
    "empty rows": CLEAN.replace("\n2", '\n\n,,\n   \n"","",""\n2') + "\n\n",
    "loose names": CLEAN.replace("id,name,amount", " ID ,Name,AMOUNT"),
    "a line break in the header": CLEAN.replace("\n", "\r\n").replace("amount", '"am\nount"'),
    "no header": CLEAN.partition("\n")[2],
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it(content, at_any_size):
    result = diff_texts(content, CLEAN)
    assert (outcomes(result), result.ok, result.key[0].lower()) == ([3, 0, 0, 0], True, "id")


def test_every_line_is_accounted_for():
    source = write("a.csv", "Title\n\nid,v,w\n1,a,x\n\n2\n,,\nEND,2\n\n")
    result = tieout.diff(File(source, footer=1), write("b.csv", "id,v,w\n1,a,x\n2,,\n"), key="id")
    assert result.ok
    for words in ("2 lines above", "1 footer line", "1 short line", "line 6", "2 empty lines"):
        assert words in said(result)


def test_blanks_that_only_some_cells_have_are_data():
    assert not diff_texts("id,v\n1, a\n2, b\n", "id,v\n1,a\n2,b\n", key="id").ok


def test_a_setting_that_names_a_cell_makes_its_line_the_header():
    years = "region,2023,2024\nN,1,2\nS,3,4\n"
    assert diff_texts(years, years).counts["source"] == 3
    assert diff_texts(years, years, key="region").counts["source"] == 2


def test_everything_can_be_stated():
    odd = write("a.dat", "junk\n1 'two words' NA\n", "cp500")
    reading = {"encoding": "cp500", "delimiter": "space", "quote": "'", "skip": 1, "header": False}
    assert tieout.diff(
        File(odd, nulls="NA", **reading), write("b.csv", "id,v,w\n1,two words,\n")
    ).ok


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,v\n1,a\n2,b,c\n", r"a\.csv, line 3 has 3 cells.*\nFound: 2,b,c"),
        ('id,v\n1,a\n2,"b\n3,c\n', r"a\.csv, line 3: a quoted cell"),
        ('"id"x,v\n1,a\n', r"a\.csv, line 1: a quoted cell"),
        ("", r"a\.csv is empty"),
        ("id,v\n1," + "x" * 2**23, r"line 2 is longer than 8 MiB"),
        (",".join(map("c{}".format, range(17_000))), "16,384 columns"),
        (gzip.compress(b"id,v\n1,a\n" * 99)[:-9], "cut short"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_refused_by_line(content, words):
    with pytest.raises(TieoutError, match=words):
        diff_texts(content, "id,v\n1,a\n", key="id")


def test_a_stated_encoding_that_is_wrong():
    with pytest.raises(TieoutError, match=r"line 2: this is not utf-8.*--encoding"):
        tieout.diff(File(write("a.csv", CLEAN, "cp1252"), encoding="utf-8"), write("b.csv", CLEAN))


def test_an_archive_that_unpacks_too_far(monkeypatch):
    monkeypatch.setattr("tieout.datasets.locate.ALWAYS_UNPACKS_TO", 1000)
    with pytest.raises(TieoutError, match="500 times its size"):
        tieout.diff(write("a.csv.bz2", bz2.compress(b"1\n" * 10**6)), write("b.csv", "1\n"))


ROWS = "id,v\n" + "".join(f"{n},{'x' * 40}\n" for n in range(30_000))
LATE = {
    "a short line": (b"30000\n", b"30000,\n", "1 short line"),
    "another line end": (b"30000,a\r\n30001,b\n", b"30000,a\n30001,b\n", ""),
    "another encoding": (
        "30000,Müller & Söhne\n".encode("cp1252"),
        "30000,Müller & Söhne\n".encode(),
        "",
    ),
    "empty lines": (b'\n,\n30000,"a\n\nb"\n\n', b'30000,"a\n\nb"\n', "3 empty lines"),
    "a stray quote": (b'30000,5" disk\n30001,a\n', b'30000,"5"" disk"\n30001,a\n', ""),
}


@pytest.mark.parametrize(("late", "clean", "notice"), LATE.values(), ids=LATE)
@pytest.mark.parametrize("as_records", [False, True])
def test_what_only_shows_far_down_a_file(late, clean, notice, as_records, monkeypatch):
    if as_records:
        monkeypatch.setattr("tieout.datasets.files.VERBATIM_FROM_BYTES", 0)
    result = diff_texts(ROWS.encode() + late, ROWS.encode() + clean, key="id")
    assert result.ok
    assert result.counts["matched"] > 30_000
    assert notice in said(result)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("key", ["first", "middle", "last"])
def test_unparsed_records_give_the_keys_that_the_parser_gives(key, newline, as_if_large, cli):
    words = ["plain", "a,b", 'say "hi"', '"', "two\nlines", "é", " "]
    rows = [[f"{words[(n + shift) % 7]}{n}" for shift in (0, 2, 5)] for n in range(200)]
    changed = [[*row] for row in rows[3:]]
    changed[7][0 if key != "first" else 1] = "other"
    for name, content in (("a.csv", rows), ("b.csv", changed[::-1])):
        write_csv(name, [["first", "middle", "last"], *content], lineterminator=newline)
    ran = cli(f"diff a.csv b.csv --key {key} --json --show-sql")
    assert "contains(c0" in ran.err
    assert [ran.check["counts"][name] for name in ("matched", "mismatched", "source_only")] == [
        196,
        1,
        3,
    ]


@pytest.mark.parametrize("rows", ["ref\n{}\n\nk3;k4\n", "name,n\n{},1\ntotal,none\nb,2\nc,3\n"])
def test_rows_are_not_hidden_as_titles(rows):
    assert not diff_texts(rows.format("k1"), rows.format("k2"), ignore="total*").ok


def test_titles_as_wide_as_the_table():
    assert diff_texts("Made by,Ann\n\nid,n\n1,2\n", "id,n\n1,2\n", key="id").ok


def test_stated_utf8_may_have_a_mark():
    assert tieout.diff(
        File(write("a.csv", CLEAN, "utf-8-sig"), encoding="utf-8"), write("b.csv", CLEAN)
    ).ok
