"""`dagrep serve` without a browser: starting it, its guard, the files it shows, bad requests."""

import asyncio
import json
import socket
import sqlite3
import subprocess
from base64 import b64encode
from contextlib import closing, suppress

import httpx
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from dagrep.agent.engine import Engine
from dagrep.agent.errors import SetupError
from dagrep.conversations import Conversations
from dagrep.web.guard import STUDIO_ORIGIN
from dagrep.web.page import PUBLIC, page_routes
from dagrep.web.settings import ServerSettings
from dagrep.web.standalone import app as standalone
from dagrep.web.standalone.listening import listen
from dagrep.web.standalone.runs import Runs
from support.kept import check_kept_runs
from support.mock_openai import STALL, Stream
from support.plans import node
from support.servers import DAGREP, environment, question, record


@pytest.fixture(scope="module")
def http(served):
    with httpx.Client(base_url=served.url) as http:
        yield http


@pytest.fixture
def thread(http):
    return (
        "/threads/" + http.post("/threads", json={"metadata": {"title": "t"}}).json()["thread_id"]
    )


def run_to_its_end(http, thread, **body):
    run = http.post(f"{thread}/runs", json=body).raise_for_status().json()
    return http.get(f"{thread}/runs/{run['run_id']}/stream").text


def test_the_terminal_and_the_page_share_conversations(http, site, model):
    model.says("From the terminal.", node("node1", "note", name="c", text="x"))
    env = environment(DAGREP_HOME=site / "home", **model.env)
    subprocess.run([DAGREP, "Shared?", "shop"], cwd=site, env=env, check=True, capture_output=True)
    [found] = http.post("/threads/search", json={"limit": 1}).json()
    thread = f"/threads/{found['thread_id']}"
    assert found["metadata"]["title"] == "Shared?"
    run_to_its_end(http, thread, input=question("Note it"))
    assert "From the terminal." in model.told()
    [pause] = http.get(f"{thread}/state").json()["interrupts"]
    assert pause["value"]["action_requests"][0]["name"] == "note"


async def test_a_conversation_that_found_no_room_says_so_and_is_listed_like_others(
    site, tmp_path, mock
):
    mock.says("Long. " * 20_000)
    engine = Engine(site / "docs")
    async with Conversations.open(tmp_path) as store:
        sql = store.checkpointer.conn.execute
        await sql("PRAGMA max_page_count = 1")
        with suppress(sqlite3.OperationalError):
            for n in range(1000):
                await sql(f"INSERT INTO conversations VALUES ('{n}', '[]', '{'x' * 90}', 0, 0)")
                await store.checkpointer.conn.commit()
        app = standalone.build_app(engine, ServerSettings(), store, Runs(engine, store, ""))
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:

            async def titles():
                found = (await http.post("/threads/search", json={})).json()
                return [each["metadata"]["title"] for each in found]

            id = (await http.post("/threads", json={"metadata": {"title": "t" * 80}})).json()
            id = id["thread_id"]
            assert store.why_unsaved(id)
            assert await store.get([site / "shop"], id) is None
            thread = f"/threads/{id}"
            run = (await http.post(f"{thread}/runs", json={"input": question("Well?")})).json()
            await http.get(f"{thread}/runs/{run['run_id']}/stream")
            for _ in range(2):
                state = (await http.get(f"{thread}/state")).json()["values"]
                assert sum("not saved" in text for text in record(state)["warnings"]) == 1
            await http.patch(thread, json={"metadata": {"title": "renamed"}})
            assert await titles() == ["renamed"]
            await http.delete(thread)
            assert (await titles(), store.why_unsaved(id)) == ([], None)


async def test_another_server_sees_only_its_folder_and_resumes_only_its_own_rules(
    http, thread, site, model
):
    model.says(node("node1", "note", name="d", text="x"))
    await asyncio.to_thread(run_to_its_end, http, thread, input=question("A note, please"))
    replies = []
    async with Conversations.open(site / "home") as store:
        for folder in ("docs", "shop"):
            engine = Engine(site / folder)
            app = standalone.build_app(engine, ServerSettings(), store, Runs(engine, store, ""))
            async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as other:
                resume = {"command": {"resume": "approve"}}
                replies.append(await other.post(f"http://localhost{thread}/runs", json=resume))
    assert [reply.status_code for reply in replies] == [404, 409]
    assert "--deny 'payroll.*'" in replies[1].text


async def test_with_a_key_only_the_page_itself_is_open(project):
    engine, settings = Engine(project), ServerSettings.load(api_key="key")
    async with Conversations.open(None) as store:
        app = standalone.build_app(engine, settings, store, Runs(engine, store, ""))
        routes = [(m, path) for path, methods in app.openapi()["paths"].items() for m in methods]
        assert ("get", "/threads/{thread_id}/state") in routes
        routes += [("get", path) for path in ("/chat/about", "/chat/file", "/chat/page", *PUBLIC)]
        routes += [("post", "/chat"), ("get", "/chat/static/%2e%2e/file")]
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            opened = {r for r in routes if (await http.request(*r)).status_code != 401}
    assert opened == {("get", path) for path in ("/", *PUBLIC)}


@pytest.mark.parametrize(
    "headers", [{"origin": "https://a.example"}, {"origin": STUDIO_ORIGIN}, {"host": "a.example"}]
)
@pytest.mark.parametrize("path", ["/chat", "/chat/file?path=app.ini"])
def test_another_site_is_refused(headers, path, http):
    assert (http.get(path).status_code, http.get(path, headers=headers).status_code) == (200, 403)


def test_the_page_has_a_strict_policy_and_is_fetched_once(http):
    reply = http.get("/chat/?c=1", follow_redirects=True)
    assert reply.url.raw_path == b"/chat?c=1"
    policy = reply.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert not any(loose in policy for loose in ("unsafe", "*", "http", "data:"))
    assert http.get("/chat", headers={"if-none-match": reply.headers["etag"]}).status_code == 304
    assert http.get("/chat/static/%2e%2e/page.py").status_code == 404


@pytest.mark.parametrize(
    ("path", "status"),
    [
        *[(path, 403) for path in (".env", ".env copy", "src/../.env", "payroll.txt", "notes.txt")],
        *[(path, 404) for path in ("../diary.txt", "{site}/diary.txt", "link.txt", "src", "*")],
        *[(path, 404) for path in ("gone.txt", "a\0b", "n" * 4000)],
        ("", 422),
    ],
    ids=lambda value: str(value)[:20],
)
def test_files_that_no_tool_would_read_stay_closed(path, status, http, site):
    reply = http.get("/chat/file", params={"path": path.format(site=site)})
    assert reply.status_code == status
    assert reply.json()["detail"]
    assert "hidden" not in reply.text


def test_a_file_comes_in_bounded_parts_that_say_what_was_left_out(http):
    def read(path, **more):
        return http.get("/chat/file", params={"path": path, **more}).json()

    start, end = read("long.log"), read("long.log", first=1199, count=2)
    assert (len(start["lines"]), start["more"]) == (500, True)
    assert (end["lines"], end["more"]) == (["entry 1199", "entry 1200"], False)
    assert "count" in read("long.log", count=501)["detail"]
    wide, binary = read("wide.txt"), read("logo.png")
    assert len(wide["lines"][0]) < 5000
    assert "wide.txt" in wide["notes"][0]
    assert (binary["lines"], "binary" in binary["notes"][0].lower()) == ([], True)


def test_a_database_comes_as_a_grid_in_parts(http, site):
    with closing(sqlite3.connect(site / "shop/crm.sqlite")) as database:
        database.executescript("""
            CREATE TABLE a AS VALUES (1), (2), (3), (4);
            CREATE TABLE people (id, name);
            INSERT INTO people VALUES (9007199254740993, 'Ada'), (2, NULL), (3, 'Cy');
        """)
    asked = {"path": "crm.sqlite", "table": "people", "count": 2}
    part = http.get("/chat/file", params=asked).json()
    assert part["grid"]["headers"][0]["rows"][0]["cells"] == ["id", "name"]
    cells = [row["cells"] for row in part["grid"]["rows"]]
    assert (cells, part["more"]) == ([["9007199254740993", "Ada"], ["2", ""]], True)


@pytest.mark.parametrize(
    ("path", "status"), [(".env", 403), ("app.ini", 404), ("../diary.txt", 404)]
)
def test_only_a_pdf_that_a_tool_would_read_is_drawn(http, path, status):
    assert http.get("/chat/page", params={"path": path}).status_code == status


def test_a_row_that_was_drawn_column_by_column_is_marked_at_its_height(http):
    for line in (2, 3, 4):
        marks = http.get("/chat/page", params={"path": "fees.pdf", "first": line}).json()["marks"]
        baselines = [(top + height) * 792 for _, top, _, height in marks]
        assert baselines == pytest.approx([80 + 20 * line] * 2, abs=2)


def test_an_attachment_is_read_and_opens_only_in_its_conversation(http, thread, model):
    text = "filler\n" * 400_000 + "needle\n"  # more than a request without files may have
    file = {"type": "file", "filename": "big.txt", "base64": b64encode(text.encode()).decode()}
    model.says(node("node1", "grep", pattern="needle", path="big.txt") + "ANSWER: #node1.line")
    asked = question([{"type": "text", "text": "Where?"}, file])
    events = run_to_its_end(http, thread, input=asked | {"deny": ["*"]}, context={"root": "docs"})
    assert "`deny` was not applied" in events
    assert '"line":400001' in events and "`root` was not applied" in events
    place = {"path": "big.txt", "first": 400_001}
    opened = http.get("/chat/file", params=place | {"thread": thread.rpartition("/")[2]})
    assert opened.json()["lines"] == ["needle"]
    assert http.get("/chat/file", params=place).status_code == 404


def test_a_server_with_no_named_folder_opens_no_files():
    async def find(request, thread_id):
        return None, []

    app = FastAPI()
    app.include_router(page_routes(find))
    reply = TestClient(app).get("/chat/file?path=README.md")
    assert (reply.status_code, "DAGREP_ROOT" in reply.text) == (404, True)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("{", 422, "JSON"),
        ("[" * 100_000, 400, "parsing"),
        ("{}", 422, "input or command"),
        (json.dumps({"input": question(" ")}), 422, "must be a question"),
        (json.dumps({"input": question("\ud800")}), 422, "content"),
        (json.dumps({"input": question("x" * 200_001)}), 422, "has 200,001 characters"),
        (json.dumps({"input": {"messages": [{"role": "system", "content": "x"}]}}), 422, "role"),
        (json.dumps({"command": {"update": {"turn": {}}}}), 422, "resume"),
        (json.dumps({"command": {"resume": ["\ud800"]}}), 422, "surrogates"),
        (json.dumps({"command": {"resume": {"\ud800": 1}}}), 422, "surrogates"),
        (json.dumps({"command": {"resume": [10**30]}}), 422, "64-bit"),
        (json.dumps({"command": {"resume": "approve"}}), 409, "waits for a decision"),
        (" " * 2_000_001, 413, "at most 2,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why(body, status, cause, http, thread):
    chunked = iter([body.encode()])
    headers = {"content-type": "application/json"}
    reply = http.post(f"{thread}/runs", content=chunked, headers=headers)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert http.get(f"{thread}/runs").json() == []


def test_a_deeply_nested_decision_leaves_the_question_waiting(http, thread, model):
    model.says(node("node1", "note", name="e", text="x"))
    run_to_its_end(http, thread, input=question("Another note"))
    run_to_its_end(http, thread, command={"resume": json.loads("[" * 254 + "]" * 254)})
    assert [run["status"] for run in http.get(f"{thread}/runs").json()] == ["success"] * 2
    [pause] = http.get(f"{thread}/state").json()["interrupts"]
    assert "could not be used" in pause["value"]["error"]


@pytest.mark.parametrize("pieces", [["Fine \ud83d", "\ude00"], ["Fine \ud83d"]], ids=["two", "one"])
def test_halves_of_a_character_do_not_cost_the_answer(pieces, http, thread, model):
    model.says(Stream(pieces))
    last = run_to_its_end(http, thread, input=question("Smile")).rpartition("data: ")[2]
    assert json.loads(last)["answer"].startswith("Fine")
    saved = http.get(f"{thread}/state").json()["values"]["messages"]
    assert [message["content"][:4] for message in saved] == ["Smil", "Fine"]


def test_one_question_at_a_time_and_deleting_stops_it(http, thread, model):
    model.says(Stream([{"reasoning_content": "Hm."}, STALL]))
    run = http.post(f"{thread}/runs", json={"input": question("One")}).json()
    with http.stream("GET", f"{thread}/runs/{run['run_id']}/stream") as stream:
        lines = stream.iter_lines()
        assert any("Hm." in line for line in lines)
        assert http.post(f"{thread}/runs", json={"input": question("Two")}).status_code == 409
        assert http.delete(thread).status_code == 204
        assert not any('"done"' in line for line in lines)
    assert http.get(f"{thread}/state").status_code == 404


def test_it_does_not_start_beyond_loopback_without_a_key(project):
    command = [DAGREP, "serve", project, "--host", "0.0.0.0", "--port", "0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=50)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Set DAGREP_API_KEY" in done.stderr


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SetupError, match=f"Port {port} is in use"):
            listen("127.0.0.1", port, has_key=False)


def test_whole_runs_are_kept_with_their_thread(served, model):
    check_kept_runs(served, model, "app.ini", 3)
