"""One bank statement, of our own making, in three formats."""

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
