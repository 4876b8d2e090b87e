"""In Chromium, on the demo's month."""

import shutil
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import expect, sync_playwright
from support import write

import tieout

pytestmark = pytest.mark.xdist_group("demo")


@pytest.fixture
def tab(demo):
    complaints = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--no-sandbox"]
        )
        page = browser.new_page(base_url=str(demo.base_url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.message))
        yield page
        browser.close()
    assert complaints == []


def test_from_the_overview_to_a_closed_ticket(tab):
    tab.goto("/")
    for word in ("Error", "Failed", "Never run", "Overdue", "Success"):
        expect(tab.locator(".badge", has_text=word).first).to_be_visible()
    tab.get_by_role("link", name="orders", exact=True).click()
    tab.get_by_role("link", name="wrong encoding").click()
    tab.locator("a.main").first.click()
    assert tab.locator("mark").all_text_contents() == ["é", "ü", "Ã©", "Ã¼"]
    tab.get_by_role("link", name="Ticket #").click()
    tab.get_by_label("Root cause").select_option("interface")
    tab.get_by_label("A step taken").fill("Set the till to UTF-8")
    tab.get_by_label("Comment").fill("<script>alert(1)</script>")
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".comment").first).to_contain_text("<script>alert(1)</script>")
    ticket = tab.url

    orders = Path("warehouse/orders.csv")
    orders.write_text(
        orders.read_text(encoding="utf-8").replace("CafÃ© ZÃ¼rich", "Café Zürich"), encoding="utf-8"
    )
    tieout.Project.load().run("orders")
    tab.goto(ticket)
    expect(tab.locator("h1 .badge")).to_have_text("Closed")
    expect(tab.locator(".steps")).to_contain_text("UTF-8")


def test_in_bulk_by_keyboard(tab):
    tab.goto("/discrepancies")
    tab.keyboard.type("/leading zeros\n")
    expect(tab.locator("h1")).to_have_text("3 discrepancies")
    tab.wait_for_load_state()
    tab.keyboard.type("jxjx")
    tab.get_by_label("Reason").fill("Known")
    tab.get_by_label("Accept until").fill("2199-01-01")
    tab.get_by_role("button", name="Accept").press("Enter")
    expect(tab.locator("td .badge")).to_have_text(["Accepted", "Accepted", "Open"])
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Export to Excel").click()
    download.value.save_as("list.xlsx")
    assert openpyxl.load_workbook("list.xlsx")["Discrepancies"].max_row == 4


def test_comparing_two_files(tab):
    tab.goto("/compare")
    tab.set_input_files(
        "[name=source]", write("a/x.csv", "id;day;paid\n1;01/02/2026;1,50\n2;02/02/2026;2,00\n")
    )
    tab.set_input_files(
        "[name=target]", write("b/x.csv", "id,day,amount\n1,2026-02-01,1.51\n2,2026-02-02,2\n")
    )
    tab.get_by_role("button", name="Compare").click()
    expect(tab.locator(".report")).to_contain_text("whether the day or the month")
    tab.get_by_label("Date order").first.select_option("dmy")
    tab.get_by_role("combobox", name="In the target").select_option("amount")
    tab.get_by_label("Tolerance of paid").fill("0.01")
    tab.get_by_role("button", name="Compare again").click()
    expect(tab.locator(".report h1")).to_have_text("All 2 rows match.")
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Settings as a check").click()
    download.value.save_as("mine/tieout.yaml")
    shutil.copytree("a", "mine/source")
    shutil.copytree("b", "mine/target")
    assert tieout.Project.load("mine/tieout.yaml").run().ok


def test_no_page_is_wider_than_a_phone(tab):
    tab.set_viewport_size({"width": 375, "height": 700})
    for path in (
        "/",
        "/check?check=orders",
        "/runs/4",
        "/discrepancies",
        "/discrepancies/1",
        "/tickets",
        "/tickets/1",
        "/explore",
        "/compare",
        "/api",
    ):
        tab.goto(path)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 375, path
