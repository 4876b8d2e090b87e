import json
from decimal import Decimal
from random import Random

import openpyxl
import pytest
from support import said, write

import tieout


def match(bank, books, header="date,amount,text", books_header=None, **settings):
    """A row that begins with a number is of that day in May."""

    def text(title, rows):
        return (
            title
            + "\n"
            + "".join(
                f"2026-05-{int(day):02},{rest}\n"
                for day, rest in (each.split(",", 1) for each in rows)
            )
        )

    return tieout.match(
        write("bank.csv", text(header, bank)),
        write("books.csv", text(books_header or header, books)),
        **settings,
    )


def matches(result):
    found = {}
    for row in result.table("matched").to_pylist():
        found.setdefault(row["match"], [row["pass"]]).append(row["reference"])
    return sorted(map(tuple, found.values()))


def suggestions(result, side="source_only"):
    return result.table(side)["suggestion"].to_pylist()


@pytest.mark.parametrize(
    ("bank", "books", "settings", "expected"),
    [
        (["28,10,inv-1"], ["1,10.00,INV-1", "28,10,INV-2"], {}, [("reference", "inv-1", "INV-1")]),
        (
            ["28,10,PAID INV-10/X"],
            ["1,10,INV-1", "1,10,INV-10"],
            {},
            [("token", "PAID INV-10/X", "INV-10")],
        ),
        (["28,10,PAID INV-10-2"], ["1,10,INV-10"], {}, []),
        (
            ["28,100,PAY INV-1 INV-2"],
            ["1,60,INV-1", "2,40,INV-2"],
            {},
            [("batch", "PAY INV-1 INV-2", "INV-1", "INV-2")],
        ),
        (
            ["28,60,PART OF INV-1", "20,40,REST OF INV-1"],
            ["1,100,INV-1"],
            {},
            [("batch", "PART OF INV-1", "REST OF INV-1", "INV-1")],
        ),
        (["28,100,PAY INV-1 INV-2", "28,5,INV-2 TOO"], ["1,60,INV-1", "2,40,INV-2"], {}, []),
        (["4,10,a"], ["1,10,b"], {}, [("amount", "a", "b")]),
        (["5,10,a"], ["1,10,b"], {}, []),
        (["5,10,a"], ["1,10,b"], {"within": "4d"}, [("amount", "a", "b")]),
        (["1,10.05,a"], ["1,10,b"], {"tolerance": "0.05"}, [("amount within tolerance", "a", "b")]),
        (["1,10.06,a"], ["1,10,b"], {"tolerance": "0.05"}, []),
        (["1,99,a"], ["1,100,b"], {"tolerance": "1%"}, [("amount within tolerance", "a", "b")]),
        (["1,96.80,a"], ["1,100,b"], {"fee": "2.9% + 0.30"}, [("amount less fee", "a", "b")]),
        (["1,96.81,a"], ["1,100,b"], {"fee": "2.9% + 0.30"}, []),
        (["1,10,a"], ["1,-10,b"], {}, []),
        (["1,10,a"], ["1,-10,b"], {"opposite": True}, [("amount", "a", "b")]),
        (
            ["1,60,INV-1", "20,40,INV-1"],
            ["1,100,INV-1"],
            {},
            [("batch", "INV-1", "INV-1", "INV-1")],
        ),
        (["3,31.17,a"], ["1,10.04,b", "2,21.13,c", "2,7.77,d"], {}, [("subset", "a", "b", "c")]),
        (["1,3.17,a", "1,8.01,b"], ["1,5.05,c", "1,6.13,d"], {}, [("date", "a", "b", "c", "d")]),
        (
            ["1,10,RENT", "8,10,RENT"],
            ["2,10,RENT", "9,10,RENT"],
            {},
            [("reference", "RENT", "RENT")] * 2,
        ),
        (["1,5,a"] * 2, ["1,5,b"] * 3, {}, [("amount", "a", "b")] * 2),
    ],
)
def test_each_pass(bank, books, settings, expected):
    found = matches(match(bank, books, **settings))
    assert [(each[0], *sorted(each[1:])) for each in found] == [
        (each[0], *sorted(each[1:])) for each in expected
    ]


def test_a_tie_stays_open_with_its_candidates():
    result = match(["4,80,TRANSFER"], ["3,80,INV-1", "4,80,INV-2"])
    [offered] = suggestions(result)
    assert not matches(result) and "INV-1" in offered and "INV-2" in offered


def test_two_subsets_are_a_tie():
    result = match(["3,31.17,a"], ["1,10.04,b", "2,21.13,c", "1,11.04,d", "2,20.13,e"])
    assert not matches(result) and "add up" in suggestions(result)[0]


def test_a_sum_among_many_candidates_may_be_chance():
    chance = Random(1)
    cents = [chance.randrange(100, 9000) for _ in range(60)]
    result = match(
        [f"3,{sum(cents[:3]) / 100},a"],
        [f"{2 + n % 3},{each / 100},b{n}" for n, each in enumerate(cents)],
    )
    assert not matches(result)


def test_a_common_amount_is_not_matched_by_amount_alone():
    known = [f"{1 + n % 5},50,INV-{n}" for n in range(12)]
    others = [f"3,{n}.37,x{n}" for n in range(1, 4)]
    result = match(
        [*known, *others, "3,50,a"], [*known, *(each + "y" for each in others), "3,50,b"]
    )
    assert result.counts["source_only"] == 1 and "b" in suggestions(result)[0]


def test_a_batch_is_found_in_the_other_sides_text():
    result = match(
        ["20,30,SETTLEMENT B77", "20,30,OTHER"],
        ["1,10,a,B77", "2,20,b,B77"],
        books_header="date,amount,text,lot",
        batch={"target": "lot"},
    )
    assert [each[:2] for each in matches(result)] == [("batch", "SETTLEMENT B77")]


def test_debit_and_credit_columns_are_found_and_named():
    result = match(
        ["1,,10.50,a", "2,3.00,,b"],
        ["1,10.5,c", "2,-3,d"],
        "Posted,Debit,Credit,Memo",
        "date,amount,text",
    )
    assert result.ok and "Credit less Debit against amount (found)" in str(result)


def test_currencies_never_mix_and_have_a_statement_each():
    result = match(["1,10,a,EUR"], ["1,10,a,USD"], "date,amount,text,currency")
    assert not matches(result) and {each["group"] for each in result.statement} == {"EUR", "USD"}


def test_the_other_sign_is_pointed_out():
    assert "--opposite" in said(match(["1,10,a"], ["1,-10,a"]))


@pytest.mark.parametrize(
    ("bank", "header", "message"),
    [
        (["1,10,a", "1,12,a", "1,ten,b"], "date,amount,text", "ten"),
        (["1,10,2"], "date,x,y", "--amount"),
    ],
)
def test_what_cannot_be_read_is_refused(bank, header, message):
    with pytest.raises(tieout.TieoutError, match=message):
        match(bank, ["1,10,a"], header, "date,amount,text")


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_changes_nothing_and_the_statement_adds_up(seed):
    chance = Random(seed)
    bank, books = (
        [
            f"{chance.randint(1, 28)},{chance.choice([5, 10, 15, chance.randrange(9999) / 100])},REF{chance.randrange(40)}"
            for _ in range(60)
        ]
        for _ in "ab"
    )
    result = match(bank, books, tolerance="0.50")
    again = match(chance.sample(bank, 60), chance.sample(books, 60), tolerance="0.50")
    assert result.table("matched").equals(again.table("matched")) and matches(result)
    amounts = [Decimal(each["amount"]) for each in result.statement]
    totals = [sum(Decimal(each.split(",")[1]) for each in rows) for rows in (bank, books)]
    assert [amounts[0], sum(amounts[:-1]), amounts[-1]] == [totals[0], totals[1], totals[1]]


def test_a_masked_column_is_in_no_table():
    result = match(["1,10,a,DE89"], ["1,11,b,DE89"], "date,amount,text,iban", mask="iban")
    assert "DE89" not in json.dumps(result.source_only.to_pylist(), default=str) + str(result)


def test_the_statement_is_in_every_report(cli):
    match(["1,10,a", "1,-3,FEE"], ["1,10,b"])
    ran = cli(
        "match bank.csv books.csv --closing source=107 --closing target=110 --as-of 2026-05-31 -o r.xlsx -o r.html"
    )
    cells = [
        cell for sheet in openpyxl.load_workbook("r.xlsx") for row in sheet.values for cell in row
    ]
    assert ran.status == 1
    for label in ("Closing balance of the source", "Only in the source, 8-30 days old"):
        with open("r.html", encoding="utf-8") as page:
            assert label in ran.out and label in cells and label in page.read()


@pytest.mark.xdist_group("spark")
def test_spark_is_refused_by_name(on_spark, cli):
    write("a.csv", "amount\n1\n")
    assert "cannot run on Spark" in cli("match a.csv a.csv --engine spark").err


def test_a_spreadsheets_day_numbers_are_dates():
    assert tieout.match(
        write("a.csv", "Date,Amount\n46144,5\n"), write("b.csv", "day,amount\n2026-05-03,5\n")
    ).ok


def test_a_debit_is_no_credit_where_a_column_says_which():
    result = match(
        ["1,50,DR,a", "9,5,Cr,b", "20,7,DR,c"],
        ["1,50,d", "9,5,e", "20,-7,f"],
        "date,amount,Dr/Cr,text",
        "date,amount,text",
    )
    assert matches(result) == [("amount", "b", "e"), ("amount", "c", "f")]


def test_amounts_with_their_mark_behind_them():
    bank = ['1,"1,250.00 DR",a', "9,5.00Cr,b", "20,7.00 (dr),c", "28,0.00,z"]
    result = match(bank, ["1,1250,d", "9,5,e", "20,-7,f"])
    assert matches(result) == [("amount", "b", "e"), ("amount", "c", "f")]
    assert result.source_only["amount"].to_pylist() == [-1250, 0]
    with pytest.raises(tieout.TieoutError, match=r"others with neither(?s:.*)12\.50"):
        match([*bank, "2,12.50,g"], ["1,5,d"])


@pytest.mark.parametrize("mask", ["iban", "account_no"])
def test_a_mask_covers_the_column_that_it_is_paired_with(mask):
    headers = ("date,amount,text,iban", "date,amount,text,account_no")
    result = match(
        ["1,10,a,DE89"], ["1,11,b,DE89"], *headers, mask=mask, map={"iban": "account_no"}
    )
    rows = [*result.source_only["row"].to_pylist(), *result.target_only["row"].to_pylist()]
    assert [each.count("•••") for each in rows] == [1, 1]
