from decimal import Decimal

import pytest
from statements import BAI2, CAMT, MT940
from support import write

import tieout

BOOKS = "date,amount,reference\n2026-05-01,250,INV-1\n2026-05-01,-50,INV-2\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.sta", MT940),
        ("s.txt", MT940.replace("\n", "\r\n")),
        ("s.xml", CAMT),
        ("s.bai", BAI2),
        ("s.txt", BAI2),
    ],
    ids=range(5),
)
def test_signs_reversals_and_the_closing_balance(name, text):
    result = tieout.match(write(name, text), write("books.csv", BOOKS))
    assert result.source_only["amount"].to_pylist() == [Decimal("-20.50")]
    assert result.counts["target_matched"] == 2
    assert (result.statement[0]["label"], result.statement[0]["amount"]) == (
        "Closing balance of the source",
        "279.50",
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("s.sta", MT940.replace("D20,50", "D20,60"), "do not lead from its opening"),
        ("s.xml", CAMT.replace("20.50", "20.60"), "do not lead from its opening"),
        (
            "s.bai",
            BAI2.replace("010,10000", "010,9000").replace("70000", "69000"),
            "do not lead from its opening",
        ),
        ("s.sta", MT940.split(":62F")[0], "cut short"),
        ("s.xml", CAMT[:-40], "cannot be read as CAMT"),
        ("s.bai", BAI2.replace("2050", "2051"), "control totals"),
        ("s.sta", "nothing", "holds no MT940"),
        ("s.bai", "", "cannot be read as BAI2"),
    ],
    ids=range(8),
)
def test_a_statement_that_is_not_whole_is_refused(name, text, message):
    with pytest.raises(tieout.TieoutError, match=message):
        tieout.match(write(name, text), write("books.csv", BOOKS))
