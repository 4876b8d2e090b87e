"""Tickets, the commands, and the webhook."""

import csv
import hmac
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openpyxl
import pytest
from support import said


def test_one_ticket_for_each_cause_closes_and_reopens_with_its_discrepancies(office):
    office.check(
        "kind: rows, key: id, amount: amount, owner: finance",
        "a: a.csv, b: {file: b.csv, owner: lake}",
    )
    source = " ".join(f"{n},{n}.5" for n in range(1, 31))

    def target(scaled):
        return " ".join(f"{n},{n}50" if n in scaled else f"{n},{n}.5" for n in range(1, 30))

    office.run(1, source, target(range(1, 9)))
    scaled, lost = office.tickets()
    assert (scaled["open_count"], scaled["assignee"], lost["open_count"]) == (
        8,
        "finance",
        1,
    ) and "100" in scaled["title"]
    office.update(
        scaled["id"],
        assignee="bo",
        state="in_progress",
        root_cause="interface",
        step="Mended the mapping",
    )
    office.run(2, target=target([1]))
    assert [each["open_count"] for each in office.tickets()] == [1, 1]
    office.run(3, target=target([]))
    assert [each["id"] for each in office.tickets()] == [lost["id"]]
    office.run(4, target=target(range(11, 19)))
    found = office.ticket(scaled["id"])
    assert (found["state"], found["assignee"], found["open_count"], found["steps_taken"]) == (
        "open",
        "bo",
        8,
        "Mended the mapping",
    )
    assert [each["action"] for each in found["events"] if each["action"] != "run"] == [
        "opened",
        "assignee",
        "state",
        "root_cause",
        "step",
        "closed",
        "reopened",
    ]
    assert found["events"][2]["who"] == "ann"


def test_the_commands(office, cli):
    office.run(1, "1,10 2,20 3,30", "1,11 2,27")

    def data(line):
        ran = cli(f"{line} --json")
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    assert "amount 10 → 11" in cli("discrepancies").out
    assert [
        each["record"] for each in data("discrepancies --type source_only")["discrepancies"]
    ] == ["id 3"]
    assert (
        data("discrepancies --limit 1")["total"] == 3
        and data("discrepancies --on 2026-04-30")["total"] == 0
    )
    assert (
        cli("discrepancies accept 1 --reason Rounding --until 2199-01-01 --by bo").out
        == "Accepted 1 discrepancy.\n"
    )
    assert "Rounding" in cli("discrepancies show 1").out
    assert data("discrepancies assign 3 --to bo")["tickets"][0]["assignee"] == "bo"
    assert cli("tickets comment 2 --text 'Asked the bank'").status == 0
    assert cli("tickets update 2 --root-cause human_error --step Phoned").status == 0
    assert (
        "Asked the bank" in cli("tickets show 2").out and "bo" in cli("tickets --assignee bo").out
    )
    assert data("tickets resolve 2 --reason 'Booked by hand'")["changed"] == 1
    assert [each["id"] for each in data("tickets --state closed")["tickets"]] == [2]
    assert [
        cli(line).status
        for line in (
            "discrepancies --out d.csv",
            "discrepancies --out d.xlsx",
            "tickets --out t.parquet",
        )
    ] == [0, 0, 0]
    with open("d.csv") as stream:
        assert [row["record"] for row in csv.DictReader(stream)] == ["id 1", "id 2"]
    assert openpyxl.load_workbook("d.xlsx")["Discrepancies"].max_row == 3
    assert (
        "FAILED" in cli("hub runs").out
        and "is whole" in cli(f"hub check --hub {office.db.url} -f none.yaml").out
    )
    for line, advice in {
        "discrepancies accept 1": "needs --reason and --until",
        "discrepancies resolve --reason All": "Say which",
        "discrepancies --check ti": "knows no check",
        "discrepancies --on yesterday": "a date like",
        "discrepancies show 99": "no discrepancy 99",
        "tickets update 1 --state closed": "closes and reopens with",
        "tickets update 1 --root-cause human": "human_error",
        "tickets --hub none.sqlite": "no hub at",
    }.items():
        ran = cli(line)
        assert ran.status == 2 and advice in ran.err, line


@pytest.fixture
def listener():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if (answer := server.answers.pop(0) if server.answers else 200) == 200:
                server.heard.append((self.headers, body))
            time.sleep(6 * (answer == 0))
            self.send_response(answer or 500)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.heard = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_webhook_is_signed_and_loses_nothing(office, listener, monkeypatch):
    monkeypatch.setattr("tieout.hub.webhook._PAUSES", (0.01,))
    monkeypatch.setattr("tieout.runner.recorded._WEBHOOK_SECONDS", 1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    office.hub_settings = (
        f"webhook: 'http://127.0.0.1:{listener.server_port}/T0KEN', webhook_secret: hush"
    )
    office.check("kind: rows, key: id", "a: {file: a.csv, where: \":who <> ''\"}, b: b.csv")
    listener.answers += [500, 302, 0]
    results = [office.run(day, "1,10", "1,11", params={"who": "<!channel>"}) for day in (1, 2)]
    assert [each.status for each in results] == ["FAILED"] * 2 and not listener.heard
    assert "status 302" in said(results[0]) and "T0KEN" not in str(results[0]) + str(
        office.db.run("select * from outbox")
    )
    assert office.notify() == (0, None)
    office.run(3, params={"who": "<!channel>"})
    [(headers, body)] = listener.heard
    signed = hmac.new(b"hush", headers["X-Tieout-Timestamp"].encode() + b"." + body, "sha256")
    assert headers["X-Tieout-Signature"] == f"sha256={signed.hexdigest()}"
    assert (
        json.loads(body)["text"]
        == "FAILED it (2026-05-01, who &lt;!channel&gt;): 1 discrepancy opened, 0 reopened, 0 still open."
    )
