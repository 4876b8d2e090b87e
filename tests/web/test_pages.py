import re
from collections import Counter
from decimal import Decimal

import lxml.html
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import project, write

import tieout
from tieout.hub.explore import DIMENSIONS

on_the_demo = pytest.mark.xdist_group("demo")


@on_the_demo
def test_every_link_leads_somewhere_and_every_count_to_its_rows(demo):
    waiting, seen, counted = ["/", "/tickets?state=all", "/explore?by=age&by=type"], Counter(), 0
    for path in waiting:
        answer = demo.get(path)
        assert answer.status_code == 200, (path, answer.text[-600:])
        links = (
            lxml.html.fromstring(answer.content).iter("a")
            if "html" in answer.headers["content-type"]
            else ()
        )
        for link in links:
            to = link.get("href", "").partition("#")[0]
            kind = re.sub(r"=[^&]*|\d+", "", to) + to * (
                "/check" in to or (path == "/" and "/runs" in to)
            )
            if to and to not in waiting and seen[kind] < 2:
                seen[kind] += 1
                waiting.append(to)
                if (
                    to.startswith("/discrepancies?")
                    and "currency" not in to
                    and "sort" not in to
                    and (link.text or "").isdigit()
                ):
                    assert demo.get(f"/api{to}").json()["total"] == int(link.text), (path, to)
                    counted += 1
    assert len(waiting) > 100 and counted > 8


@on_the_demo
@pytest.mark.parametrize("filters", [{}, {"state": "all"}, {"search": "100", "state": "resolved"}])
def test_each_figure_agrees_with_the_hub(demo, filters):
    with tieout.Hub() as hub:
        for by in DIMENSIONS:
            rows = demo.get(
                "/api/explore", params={"by": by, "measure": "amount", **filters}
            ).json()["rows"]
            assert sum(each["count"] for each in rows) == hub.count(**filters) > 0
            for each in rows[:4]:
                found = hub.discrepancies(**filters | each["filters"])
                amounts = [row["difference"] for row in found if row["difference"] is not None]
                assert (len(found), sum(amounts)) == (
                    each["count"],
                    Decimal(each["amount"] or 0),
                ), each


@on_the_demo
def test_metrics_and_the_description(demo):
    samples = [
        each
        for family in text_string_to_metric_families(demo.get("/metrics").text)
        for each in family.samples
    ]
    assert [
        each.labels["check"]
        for each in samples
        if each.name == "tieout_check_overdue" and each.value
    ] == ["stock"]
    assert (
        sum(each.value for each in samples if each.name == "tieout_open_discrepancies")
        == demo.get("/api/discrepancies").json()["total"]
    )
    schemas = demo.get("/api/openapi.json").json()["components"]["schemas"]
    for name, title in {"discrepancies": "Discrepancy", "tickets": "Ticket", "runs": "Run"}.items():
        assert (
            demo.get(f"/api/{name}").json()[name][0].keys() == schemas[title]["properties"].keys()
        )


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_the_server_keeps_up_with_the_hub(serving, database, store):
    def run(day, target):
        write("b.csv", "id,amount,ccy\n" + target)
        return loaded.run(as_of=f"2026-05-{day:02}")["it"]

    def listed(**filters):
        return [
            (each["record"], each["state"])
            for each in client.get("/api/discrepancies", params=filters).json()["discrepancies"]
        ]

    loaded = project(
        f"hub: {database(store).url}\ndatasets: {{a: a.csv, b: b.csv}}\nchecks: {{it: {{kind: rows, source: a, target: b, key: id, amount: amount}}}}",
        a="id,amount,ccy\n1,0.10,EUR\n2,0.20,EUR\n3,5.00,USD\n4,1,USD\n",
    )
    with serving() as client:
        assert "Never run" in client.get("/").text
        assert "several currencies" in run(1, "4,1,USD\n").notices[0]
        amounts = client.get("/api/explore?measure=amount").json()["rows"]
        assert [(each["labels"], each["amount"]) for each in amounts] == [
            (["it", "EUR"], "0.30"),
            (["it", "USD"], "5.00"),
        ]
        assert client.get("/api/tickets").json()["tickets"][0]["open_amount"] is None
        assert not re.search(r"6\.30(?!\d* s)", client.get("/runs/1").text)
        accepting = {"which": {"ids": [3]}, "reason": "fee", "until": "2199-01-01"}
        assert client.post("/api/discrepancies/accept", json=accepting).json()["changed"] == 1
        assert listed(sort="-amount", limit=1) == [("id 3", "accepted")]
        run(2, "1,0.10,EUR\n4,1,USD\n")
        assert listed(on="2026-05-01") == [("id 1", "open"), ("id 2", "open"), ("id 3", "open")]
        assert listed(on="2026-05-02") == listed() == [("id 2", "open"), ("id 3", "accepted")]
        loaded.hub().prune("2026-06-01")
        assert listed(state="all", search="eur") == [("id 2", "open")]
        for which, status in (({"check": "it", "serach": "x"}, 422), ({}, 400)):
            assert (
                client.post(
                    "/api/discrepancies/resolve", json={"which": which, "reason": "x"}
                ).status_code
                == status
            )
        assert (
            client.post(
                "/api/discrepancies/resolve",
                json={"which": {"check": "it"}, "reason": "x", "expected": 1},
            ).status_code
            == 400
        )
        assert client.patch("/api/tickets/1", json={"assignee": "ann"}).json()["assignee"] == "ann"
        for path in (
            "/",
            "/check?check=it",
            "/tickets?assignee=ann",
            "/discrepancies/2",
            "/explore?by=source_system",
        ):
            assert client.get(path).status_code == 200


def test_an_empty_hub_says_what_to_do_and_takes_counts(serving):
    write("tieout.yaml", "hub: hub.sqlite")
    with serving() as client:
        assert all(
            'class="empty"' in client.get(path).text
            for path in ("/", "/discrepancies", "/tickets", "/explore")
        )
        assert (
            client.post(
                "/api/flow/record", json={"job": "j", "counts": {"source_count": 3}}
            ).status_code
            == 200
        )
        [check] = client.post(
            "/api/flow/check", json={"job": "j", "entity": "file", "counts": {"insert_count": 2}}
        ).json()["checks"]
        assert (check["status"], check["variance"]) == ("FAILED", "1")
        assert (
            "3 - 2 = 1" in client.get("/runs/1").text
            and client.get("/discrepancies/1").status_code == 200
        )
        assert (
            client.post(
                "/api/flow/record", json={"job": "j", "counts": {"source_cuont": 3}}
            ).status_code
            == 400
        )
        for path, status in {
            "/runs/9": 404,
            "/api/tickets/9": 404,
            "/api/discrepancies?limit=501": 422,
            f"/tickets/{2**70}": 422,
            "/explore?by=x": 400,
        }.items():
            assert client.get(path).status_code == status


def test_the_demo_overwrites_nothing(cli):
    write("mine/data.csv", "")
    assert "holds other files" in cli("demo mine --no-serve").err
