from decimal import Decimal

import pytest
from support import write

import tieout

MT940 = """:20:S1
:25:NL00BANK0123456789
:28C:1/1
:60F:C260501EUR100,00
:61:2605040504C250,00NTRFINV-1//B1
:86:ALDER LTD
:61:2605050505D20,50NCHGNONREF
:86:FEE
:61:2605060506RC50,00NTRFINV-2
:86:RETURNED
:62F:C260506EUR279,50
-
"""
BAI2 = """01,BANK,US,260506,0800,1,,,2/
02,US,BANK,1,260506,0800,USD,2/
03,123456,USD,010,10000,,,015,27950,,/
16,165,25000,Z,B1,INV-1,ALDER LTD
16,698,2050,Z,B2,,FEE
16,552,5000,Z,B3,INV-2,RETURNED
49,70000,5/
98,70000,1,7/
99,70000,1,9/
"""


def _entry(amount, way, day, reference, more="<Sts>BOOK</Sts>"):
    return f'<Ntry><Amt Ccy="EUR">{amount}</Amt><CdtDbtInd>{way}</CdtDbtInd>{more}<BookgDt><Dt>2026-05-0{day}</Dt></BookgDt><NtryDtls><TxDtls><Refs><EndToEndId>{reference}</EndToEndId></Refs></TxDtls></NtryDtls></Ntry>'


CAMT = "".join(
    [
        '<?xml version="1.0"?><Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02"><BkToCstmrStmt><Stmt><Id>S1</Id>',
        *(
            f'<Bal><Tp><CdOrPrtry><Cd>{code}</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">{amount}</Amt><CdtDbtInd>CRDT</CdtDbtInd></Bal>'
            for code, amount in (("OPBD", "100.00"), ("CLBD", "279.50"))
        ),
        _entry("250.00", "CRDT", 4, "INV-1"),
        _entry("20.50", "DBIT", 5, "NOTPROVIDED"),
        _entry("50.00", "DBIT", 6, "INV-2", "<RvslInd>true</RvslInd><Sts>BOOK</Sts>"),
        _entry("9.00", "DBIT", 6, "LATER", "<Sts>PDNG</Sts>"),
        "</Stmt></BkToCstmrStmt></Document>",
    ]
)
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
    ],
    ids=range(7),
)
def test_a_statement_that_is_not_whole_is_refused(name, text, message):
    with pytest.raises(tieout.TieoutError, match=message):
        tieout.match(write(name, text), write("books.csv", BOOKS))


@pytest.mark.parametrize(
    ("name", "text"),
    [("s.sta", MT940), ("s.xml", CAMT), ("s.bai", BAI2)],
    ids=["mt940", "camt", "bai2"],
)
def test_a_damaged_statement_is_read_or_refused_and_never_crashes(name, text):
    from random import Random

    from tieout.datasets.files import open_files
    from tieout.runner.workspace import Workspace

    chance, refused = Random(1), 0
    with Workspace() as workspace:
        for _ in range(150):
            at = chance.randrange(len(text))
            write(
                name,
                text[:at]
                + chance.choice(["", ",", "/", "\n", "9", "X", ":", "-"])
                + text[at + chance.choice([0, 1, 1, 9]) :],
            )
            try:
                open_files(tieout.File(name), workspace.engine, workspace.context())
            except tieout.TieoutError:
                refused += 1
    assert 0 < refused < 150
