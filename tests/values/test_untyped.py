"""What cells of text equal."""

import pytest
from support import diff_cells, diff_texts, differing, outcomes, said

from tieout import TieoutError

EQUAL = {
    "plain numbers": [
        ("1", "1.0"),
        ("-0", "0.00"),
        (".5", "0.50"),
        ("100", "1e+2"),
        ("1.5E3", "1500"),
        ("1e-07", "0.0000001"),
        ("-2.5e-1", "-.25"),
        ("NaN", "nan"),
        ("inf", "Infinity"),
        ("+inf", "inf"),
        ("1" * 60, "1" * 60 + ".0"),
    ],
    "accounting": [
        ("$1,234.50", "1234.5"),
        ("(20.00)", "-20"),
        ("5.25-", "-5.25"),
        ("−3", "-3"),
        ("-$4", "-4"),
        ("$-4", "-4"),
        ("$(4.00)", "-4"),
        ("+7.50", "7.5"),
        (" 8 ", "8"),
        ("12,34,567.00", "1234567"),
        ("1'234.5", "1234.5"),
    ],
    "decimal commas": [
        ("1.234,50", "1234.5"),
        ("1\u00a0234,5", "1234.5"),
        ("-0,75", "-.75"),
        ("1.234", "1234"),
        ("12,00 €", "12"),
        ("1,5E+03", "1500"),
    ],
    "currency words": [("EUR 5.00", "5"), ("6.50 EUR", "6.5")],
    "truths": [("TRUE", "true"), ("False", "false")],
    "iso": [
        ("2024-07-05", "2024-07-05 00:00:00"),
        ("2024/7/6", "2024-07-06"),
        ("2024-07-05T08:30", "2024-07-05 08:30:00.000"),
        ("2024-07-05 08:30:00.123456789", "2024-07-05T08:30:00.123456789"),
        ("0001-01-01", "0001-01-01T00:00:00"),
    ],
    "zones": [
        ("2024-07-05T00:30:00+02:00", "2024-07-04T22:30:00Z"),
        ("2024-07-05 08:30:00 -0330", "2024-07-05 12:00:00 UTC"),
        ("2024-07-05 08:30:00.000000001+01", "2024-07-05T07:30:00.000000001Z"),
    ],
    "day first": [
        ("25/07/2024", "2024-07-25"),
        ("6.7.2024 14:05", "2024-07-06 14:05:00"),
        ("06-07-24", "2024-07-06"),
        ("01/02/99", "1999-02-01"),
    ],
    "month first": [
        ("7/25/2024 12:05 AM", "2024-07-25 00:05:00"),
        ("7/6/2024 12:05:01 pm", "2024-07-06 12:05:01"),
        ("7/6/2024 1:05 PM", "2024-07-06 13:05:00"),
    ],
    "day and month name": [
        ("25 Jul 2024", "2024-07-25"),
        ("5-JAN-24", "2024-01-05"),
        ("1st December 2024", "2024-12-01"),
        ("25JUL2024:10:00:00", "2024-07-25 10:00:00"),
    ],
    "month name and day": [
        ("Jul 25, 2024", "2024-07-25"),
        ("Thursday, September 5, 2024", "2024-09-05"),
    ],
    "compact dates": [("20240725", "2024-07-25")],
}
UNEQUAL = {
    "codes": [
        ("02134", "2134"),
        ("+4420123456", "4420123456"),
        ("12E3", "12000"),
        ("007.5", "7.5"),
        ("1_000", "1000"),
        ("0x10", "16"),
    ],
    "near numbers": [
        ("0.1", "0.10000000000000001"),
        ("1" * 50, "1" * 49 + "2"),
        ("inf", "-inf"),
        ("nan", ""),
        ("10", "1"),
        ("1e+2", "1e+3"),
        ("n/a", "N/A"),
        ("'5", "5"),
    ],
    "clutter": [
        ("5$50", "550"),
        ("(5", "-5"),
        ("--5", "5"),
        ("-5-", "-5"),
        ("1,23.5", "123.5"),
        ("USD100", "100"),
        ("5%", "5"),
    ],
}


@pytest.mark.parametrize("pairs", EQUAL.values(), ids=EQUAL)
def test_spellings_of_one_value(pairs):
    result = diff_cells(pairs)
    assert differing(result) == []
    assert f"{len(pairs)} cell" in said(result)


@pytest.mark.parametrize("pairs", EQUAL.values(), ids=EQUAL)
def test_no_two_of_those_values_are_confused(pairs):
    distinct = list(
        {
            right: left
            for left, right in pairs
            if "inf" not in left and left != "$-4" and left != "$(4.00)"
        }.items()
    )
    if len(distinct) > 1:
        crossed = [(distinct[n - 1][1], right) for n, (right, _) in enumerate(distinct)]
        assert differing(diff_cells([*crossed, *pairs])) == list(range(len(crossed)))
    else:
        assert differing(diff_cells([("20240725", "2024-07-26"), *pairs])) == [0]


@pytest.mark.parametrize("pairs", UNEQUAL.values(), ids=UNEQUAL)
def test_cells_that_only_look_equal(pairs):
    numbers = [("$1,000.50", "1000.5")] * 20
    assert differing(diff_cells([*pairs, *numbers])) == list(range(len(pairs)))


def test_moments_that_only_look_equal():
    pairs = [
        ("2024-07-05 08:30:00.000000001", "2024-07-05 08:30:00"),
        ("2024-02-30", "2024-03-01"),
        ("2024-07-05 00:00:00.5", "2024-07-05"),
    ]
    assert differing(diff_cells([*pairs, ("2024-02-30", "2024-02-30")])) == [0, 1, 2]


def test_a_column_that_is_mostly_text_is_text():
    assert differing(diff_cells([("1.0", "1"), ("a", "a"), ("b", "b")])) == [0]


def test_as_overrules_what_is_detected():
    assert diff_cells([("02134", "2134"), ("+44", "44")], as_={"v": "number"}).ok
    assert not diff_cells([("1.0", "1")], as_={"v": "text"}).ok
    uuid = "123e4567-e89b-12d3-a456-426614174000"
    assert diff_cells([(uuid, "{" + uuid.upper().replace("-", "") + "}")], as_={"v": "uuid"}).ok


def test_json_is_compared_by_structure_and_exactly():
    pairs = [
        ('{"a": 1.0, "b": ["é", null]}', '{"b":["\\u00e9",null],"a":1}'),
        ("[12345678901234567.01]", "[12345678901234567.02]"),
        ('["1"]', "[1]"),
        ('["#1"]', "[1]"),
        ("[1, 2]", "[2, 1]"),
        ('{"a": null}', "{}"),
        ("{broken", "{broken"),
    ]
    assert differing(diff_cells(pairs, as_={"v": "json"})) == [1, 2, 3, 4, 5]


def test_currencies_differ_only_from_each_other():
    pairs = [("$5", "€5"), ("$6", "6.0"), ("7", "€7"), ("$8.00", "$8"), ("$9.00", "€9.01")]
    assert differing(diff_cells(pairs)) == [0, 4]
    assert differing(diff_cells(pairs, tolerance={"v": 1})) == [0, 4]


def test_a_lone_comma_is_refused_unless_something_settles_it():
    with pytest.raises(TieoutError, match=r"'v' of 0\.csv.*--decimal"):
        diff_cells([("1,234", "1234")])
    assert diff_cells([("1,234", "1234")], decimal=".").ok
    assert diff_cells([("1,234", "1.234")], decimal={"v": ","}, columns="v").counts["source"] == 1
    assert "on both sides" in said(diff_cells([("1,234", "1,234")]))
    assert diff_texts("id;a;b\n1;1,234;0,5\n", "id,a,b\n1,1.234,0.5\n", key="id").ok


def test_a_lone_point_groups_in_a_file_of_decimal_commas():
    assert diff_texts("id;a;b\n1;1.234;0,5\n", "id,a,b\n1,1234,0.5\n", key="id").ok
    assert not diff_texts("id;a\n1;1.234\n", "id,a\n1,1234\n", key="id").ok


def test_date_order_can_be_stated_and_is_never_picked_to_match():
    assert diff_cells([("06/07/2024", "2024-06-07")], date_order="mdy").ok
    assert not diff_cells([("06/07/2024", "2024-06-07")], date_order="dmy").ok
    assert diff_cells([("24/06/07", "2024-06-07")], date_order="ymd").ok
    assert differing(diff_cells([("06/07/2024", "06/07/2024"), ("25/07/2024", "07/25/2024")])) == [
        0
    ]


def test_a_side_that_mixes_date_orders_is_refused():
    with pytest.raises(TieoutError, match="--date-order"):
        diff_cells([("25/07/2024", "2024-07-25"), ("07/25/2024", "2024-07-25")])


def test_times_without_a_zone():
    pairs = [
        ("2024-07-05 14:00:00", "2024-07-05T12:00:00Z"),
        ("2024-01-05", "2024-01-04T23:00:00Z"),
    ]
    assert differing(result := diff_cells(pairs)) == [0, 1]
    assert "read as UTC" in said(result)
    assert diff_cells(pairs, timezone="Europe/Berlin").ok
    in_the_gap = [("2024-03-31 02:30:00", "2024-03-31 03:30:00")]
    assert not diff_cells(in_the_gap, timezone="Europe/Berlin").ok


def test_a_time_tolerance_includes_its_bound_to_the_nanosecond():
    start = "1969-12-31 23:59:59.999999999"
    pairs = [
        (start, "1970-01-01 00:00:01.999999999"),
        (start, "1970-01-01 00:00:02"),
        ("2200-01-01", "2200-01-01 00:00:02.000000001"),
    ]
    assert differing(diff_cells(pairs, tolerance={"v": "2s"})) == [1, 2]


LATE = {
    "numbers after empty cells": ([("", "")], [("10.50", "10.5")], []),
    "numbers after words": ([("n/a", "n/a")], [("10.50", "10.5")] * 99, []),
    "grouping": ([("5", "5")], [("1,234.50", "1234.5")], []),
    "commas that make earlier points grouping": (
        [("1.234", "1.234")],
        [("0,5", "0.5")],
        list(range(40)),
    ),
    "the date order": ([("06/07/2024", "2024-06-07")], [("07/25/2024", "2024-07-25")], []),
    "two date orders": (
        [("06/07/2024", "06/07/2024")],
        [("07/25/2024", "25/07/2024")],
        list(range(40)),
    ),
    "a zone": ([("2024-06-07", "2024-06-07")], [("2024-06-07T02:00:00+02:00", "2024-06-07")], []),
    "a currency": ([("$5", "$5")], [("€5", "£5"), ("€6", "€6.0")], [40]),
}


@pytest.mark.parametrize(("early", "late", "expected"), LATE.values(), ids=LATE)
def test_what_the_sample_did_not_show_is_not_misread(early, late, expected, as_if_large):
    assert differing(diff_cells(early * 40 + late)) == expected


def test_a_key_spelt_anew_past_the_sample(as_if_large):
    rows = "".join(f"{n},x\n" for n in range(40))
    result = diff_texts(f'id,v\n{rows}"1,000.0",y\n', f"id,v\n{rows}1000,y\n", key="id")
    assert outcomes(result) == [41, 0, 0, 0]


def test_a_spreadsheets_day_numbers_are_named_and_can_be_read():
    pairs = [("45498", "2024-07-25"), ("45498.75", "2024-07-25 18:00:00")]
    assert "--as v=date" in said(diff_cells(pairs))
    assert diff_cells(pairs, as_={"v": "date"}).ok
