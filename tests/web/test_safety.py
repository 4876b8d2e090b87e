import io
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import lxml.html
import pytest
from support import project, write

PASSWORD = "a long enough word"
MARKUP = "<img src=x onerror=alert(1)>\"'"


@pytest.fixture
def add_user(cli, monkeypatch):
    def add(name, role):
        monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD + "\n"))
        assert cli(f"users add {name} --role {role}").status == 0
        return {"Authorization": f"Bearer {cli(f'users token {name}').out.strip()}"}

    return add


@pytest.fixture(autouse=True)
def _a_run(_in_own_folder):
    quoted = MARKUP.replace("'", "''")
    cell = '"' + MARKUP.replace('"', '""') + '"'
    project(
        f"datasets: {{a: {{file: a.csv, system: '{quoted}', owner: '{quoted}'}}, b: b.csv}}\nchecks: {{'{quoted}': {{kind: rows, source: b, target: a, key: id}}}}",
        a=f"id,{cell}\n{cell},{cell}\n",
        b=f"id,{cell}\n{cell},x\n",
    ).run()


def test_data_stays_text(serving):
    with serving() as client:
        paths = [
            "/",
            "/runs/1",
            "/discrepancies",
            "/discrepancies/1",
            "/tickets",
            "/tickets/1",
            "/explore?by=cause&by=assignee",
            "/explore?by=check",
        ]
        answers = [
            *map(client.get, paths),
            *(
                client.get(path, params={"check": MARKUP, "search": MARKUP})
                for path in ("/check", "/discrepancies")
            ),
        ]
        for answer in answers:
            page = lxml.html.fromstring(answer.text)
            assert "<img src=x" in page.text_content() and not page.xpath("//*[@onerror]"), (
                answer.url
            )
            assert "default-src 'none'" in answer.headers["content-security-policy"]


def test_other_sites_get_nothing(serving):
    change = {"action": "resolve", "chosen": "1", "reason": "x"}
    with serving() as client:
        assert client.get("/", headers={"Host": "elsewhere.invalid"}).status_code == 421
        assert (
            client.patch(
                "/api/tickets/1",
                json={"comment": "x"},
                headers={"Origin": "http://elsewhere.invalid"},
            ).status_code
            == 403
        )
        assert (
            client.patch(
                "/api/tickets/1", json={"comment": "x"}, headers={"Origin": "null"}
            ).status_code
            == 403
        )
        assert client.post("/discrepancies", data=change).status_code == 403
        assert client.get("/api/discrepancies").json()["total"] == 1
        assert (
            client.submit("/discrepancies", **change, back="//elsewhere.invalid").headers[
                "location"
            ]
            == "/"
        )
        assert client.get("/api/discrepancies").json()["total"] == 0


def test_no_other_address_until_there_are_users(cli):
    ran = cli("serve --host 0.0.0.0")
    assert ran.status == 2 and "tieout users add" in ran.err


def test_with_users_everything_needs_a_login(serving, add_user, cli):
    with serving() as client:
        viewer, analyst = add_user("vi", "viewer"), add_user("an", "analyst")
        calls = [
            (method, re.sub(r"\{action}", "accept", path))
            for path, each in client.get("/api/openapi.json", headers=viewer)
            .json()["paths"]
            .items()
            for method in each
        ]
        for method, path in [*calls, ("get", "/metrics"), ("get", "/api/openapi.json")]:
            assert client.request(method, re.sub(r"\{\w+}", "1", path)).status_code == 401, path
        for path in (
            "/",
            "/check",
            "/runs/1",
            "/discrepancies",
            "/discrepancies.csv",
            "/discrepancies/1",
            "/tickets",
            "/tickets/1",
            "/explore",
            "/compare",
            "/api",
        ):
            assert client.get(path).headers["location"].startswith("/login"), path
        assert client.get("/healthz").text == "ok\n"
        assert [
            client.patch("/api/tickets/1", json={"comment": "x"}, headers=each).status_code
            for each in (viewer, analyst)
        ] == [403, 200]

        assert (
            client.submit("/login", name="vi", password=PASSWORD, to="/tickets").headers["location"]
            == "/tickets"
        )
        assert "Work on it" not in client.get("/tickets/1").text
        assert client.submit("/tickets/1", comment="x").status_code == 403
        client.submit("/login", name="an", password=PASSWORD)
        assert client.patch("/api/tickets/1", json={"comment": "x"}).status_code == 401
        assert client.submit("/tickets/1", comment="mine").status_code == 303
        assert client.get("/api/tickets/1").json()["events"][-1]["who"] == "an"
        session = client.cookies["tieout_session"]
        with closing(sqlite3.connect(".tieout/hub.sqlite")) as hub:
            assert not any(
                secret in "".join(hub.iterdump())
                for secret in (PASSWORD, session, analyst["Authorization"][7:])
            )
        client.submit("/logout")
        assert (
            client.get("/api/checks", headers={"Authorization": f"Bearer {session}"}).status_code
            == 401
        )

        assert [
            client.submit("/login", name="an", password=each).status_code
            for each in ["guess"] * 5 + [PASSWORD]
        ] == [401] * 5 + [429]
        for name in ("vi", "an"):
            cli(f"users remove {name}")
        assert client.get("/api/checks", headers=analyst).status_code == 401


def test_uploads_are_bounded_and_name_no_path(serving, monkeypatch):
    secret = Path(write("secret.csv", "id\nhidden\n")).absolute()
    monkeypatch.setattr("tieout.web.guard.MAX_UPLOAD", 10_000)
    with serving() as client:
        for name in (str(secret), "../../secret.csv", "*.csv", "-", "sqlite:///x#select 1"):
            answer = client.post(
                "/api/compare",
                files={"source": (name, b"id\n1\n"), "target": ("b.csv", b"id\n1\n")},
            )
            assert (
                answer.json()["status"] == "SUCCESS"
                and "/" not in answer.json()["checks"][0]["inputs"][0]["label"]
            )
        assert secret.read_text() == "id\nhidden\n"
        assert (
            client.post("/api/compare", files={"source": b"x" * 20_000, "target": b""}).status_code
            == 413
        )
        assert (
            client.post(
                "/api/flow/record",
                content=iter([b" " * 2**16] * 5),
                headers={"Content-Type": "application/json"},
            ).status_code
            == 413
        )
        assert client.get("/compare/0123").status_code == 404
