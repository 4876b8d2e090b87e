import json

import pytest

import tieout

HEADER = "date,amount,text"


@pytest.fixture
def bank(office):
    office.check("kind: match")
    return lambda day, *sides: office.run(
        day, *(" ".join(f"2026-05-0{row}" for row in each) for each in sides), HEADER
    )


def test_an_open_item_clears_against_a_later_file_and_overlaps_add_nothing(office, bank):
    assert bank(1, ["1,5,A-1"], ["1,5,A-1", "1,70,INV-7"]).hub["opened"] == 1
    again = bank(2, ["1,5.00,A-1"], ["1,70,INV-7", "1,5,A-1"])
    assert (again.hub["opened"], again.hub["still_open"], len(office.matches())) == (0, 1, 1)
    later = bank(3, ["3,70,PAID/INV-7"], ["3,9,INV-9"])
    assert (later.hub["resolved"], later.hub["opened"], later.counts["target_carried"]) == (1, 1, 1)
    assert [each["pass"] for each in office.matches()] == ["token", "reference"]
    assert [each["text"] for each in office.unmatched()] == ["INV-9"]


def test_a_second_identical_row_is_a_second_item(office, bank):
    bank(1, ["1,5,A-1"], ["1,5,A-1"])
    assert bank(2, ["1,5,A-1"] * 2, ["1,5,A-1"]).counts["source_only"] == 1


def test_later_runs_respect_a_confirmed_suggestion(office, bank):
    files = ["4,80,TRANSFER"], ["3,80,INV-1", "3,80,INV-2"]
    bank(4, *files)
    [item] = office.unmatched(search="TRANSFER")
    with pytest.raises(tieout.TieoutError, match="2 suggestions"):
        office.confirm(item["id"])
    office.confirm(item["id"], 2)
    result = bank(5, *files)
    assert (result.counts["source_only"], result.counts["target_only"], result.hub["opened"]) == (
        0,
        1,
        0,
    )
    assert office.unmatched()[0]["text"] == item["suggestions"][0]["items"][0]["text"]


def test_what_was_undone_is_not_matched_again_but_by_hand(office, bank, cli):
    files = ["1,10,a"], ["1,10,b"]
    bank(1, *files)
    assert cli("matches undo 1 --reason 'Another customer'").status == 0
    assert bank(2, *files).counts["source_only"] == 1
    items = json.loads(cli("matches open --json").out)["items"]
    assert "That is match 2" in cli(f"matches add {items[0]['id']} {items[1]['id']}").out
    assert bank(3, *files).ok and "by hand" in cli("matches").out
    assert cli("hub check").status == 0


def test_amounts_that_differ_need_a_reason(office, bank):
    bank(1, ["1,9.50,INV-1"], ["1,10,INV-1"])
    ids = [each["id"] for each in office.unmatched()]
    with pytest.raises(tieout.TieoutError, match=r"-0\.5"):
        office.match(ids)
    office.match(ids, reason="Bank charge")
    assert float(office.matches()[0]["residual"]) == -0.5 and not office.discrepancies()


def test_an_item_that_a_person_wrote_off_stays_so(office, bank):
    files = ["1,-3,FEE", "1,5,A-1"], ["1,5,A-1"]
    bank(1, *files)
    office.resolve(1, reason="Booked by hand")
    assert bank(2, ["2,6,A-2"], ["2,6,A-2"]).ok and not office.discrepancies()


def test_a_rerun_matches_more_only_under_other_settings(office, bank):
    files = ["4,80,TRANSFER"], ["3,80,INV-1", "3,80,INV-2"]
    bank(4, *files)
    office.resolve(search="INV-1", check="it", reason="Cancelled")
    assert bank(5, files[0], files[1][1:]).counts["source_only"] == 1
    office.check("kind: match, within: 2d")
    assert bank(6, files[0], files[1][1:]).ok


def test_a_column_made_from_a_masked_one_is_masked(office):
    office.check(
        "kind: match, mask: iban, text: text",
        "a: {file: a.csv, derive: {land: 'lower(iban)'}}, b: b.csv",
    )
    result = office.run(1, "2026-05-01,5,a,DE89X", "2026-05-01,6,b,DE89X", HEADER + ",iban")
    assert result.counts["source_only"] == 1
    assert "de89x" not in f"{result.source_only.to_pylist()} {office.discrepancies()}".lower()
