import re


def test_a_suggestion_is_confirmed_and_undone_on_the_page(demo):
    before = demo.get("/api/matches").json()["total"]
    ids = re.search(r'name="confirm" value="([\d,]+)"', demo.get("/matching").text)[1]
    assert (
        demo.submit("/matching", "/matching", confirm=ids, reason="Paid short").status_code == 303
    )
    [made] = demo.get("/api/matches?show=matched&limit=1").json()["matches"]
    assert (made["pass"], demo.get("/api/matches").json()["total"]) == ("by hand", before - 2)
    assert "Paid short" in demo.get("/matching?show=matched").text
    demo.submit("/matching", "/matching", undo=made["id"], reason="Not so")
    assert demo.get("/api/matches").json()["total"] == before


def test_two_dropped_files_are_matched(demo):
    files = {
        "source": ("bank.csv", "date,amount,text\n2026-05-01,9.5,a\n"),
        "target": ("books.csv", "date,amount,text\n2026-05-01,10,b\n"),
    }
    page = demo.submit("/compare", "/compare", files, kind="match").headers["location"]
    assert "2 of 2 rows have no match" in demo.get(page).text
    assert "All 2 rows are matched" in demo.get(page + "&fee=0.50").text
    assert "kind: match" in demo.get(page.replace("?", "/tieout.yaml?")).text
