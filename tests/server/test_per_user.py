"""examples/per_user on both servers, under their own authentication, and a client's example."""

import asyncio
import base64
import runpy
import shutil
from contextlib import ExitStack

import httpx2
import pytest
from langgraph_sdk import get_client
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from support.mock_openai import MockOpenAI
from support.plans import node
from support.servers import (
    REPOSITORY,
    cluster,
    cluster_lacks,
    dev_server,
    new_thread,
    question,
    record,
)

pytestmark = pytest.mark.slow

USERS = ("ada", "bob")
NOTES = node("node1", "cat", path="notes.txt") + "ANSWER: #node1.text"


@pytest.fixture(scope="module")
def model():
    with MockOpenAI() as model:
        model.respond = lambda request: NOTES
        yield model


@pytest.fixture(scope="module", params=["langgraph", "aegra"])
def server(request, tmp_path_factory, model):
    place = tmp_path_factory.mktemp("users")
    shutil.copytree(REPOSITORY / "examples/per_user", place, dirs_exist_ok=True)
    for user in USERS:
        (folder := place / "data" / user).mkdir(parents=True)
        for name in ("notes.txt", "payroll.txt", f"{user}.txt"):
            (folder / name).write_text(f"of {user}\n")
    # The viewer must not go by this root, which holds both users' folders.
    settings = {"DAGREP_ROOT": "data", "ADA_TOKEN": "ada-token", "BOB_TOKEN": "bob-token"}
    with ExitStack() as stack:
        if request.param == "langgraph":
            running = stack.enter_context(dev_server(place, **settings, **model.env))
        elif lacking := cluster_lacks():
            pytest.skip(lacking)
        else:
            running = stack.enter_context(cluster(place, None, 1, **settings, **model.env))[
                "aegra1"
            ]
        running.kind = request.param
        yield running
        assert "BlockingError" not in running.log.read_text()


def bearer(user):
    return {"Authorization": f"Bearer {user}-token"} if user else {}


def get(server, user, route, **query):
    return httpx2.get(server.url + route, headers=bearer(user), params=query, timeout=30)


async def ask(server, user, content, input=None, **options):
    async with get_client(url=server.url, api_key=None, headers=bearer(user)) as client:
        thread = await new_thread(client)
        input = question(content) | (input or {})
        state = await client.runs.wait(thread, "dagrep", input=input, **options)
    return thread, record(state)


async def test_two_users_at_once_get_their_own_answers_and_caches(server):
    for calls in (1, 0):
        asked = await asyncio.gather(*(ask(server, user, "My notes?") for user in USERS))
        got = [(run["answer"][:6], run["usage"]["model_calls"]) for _, run in asked]
        assert got == [("of ada", calls), ("of bob", calls)]


async def test_a_conversation_and_its_attachment_are_their_owners(server):
    file = {"type": "file", "filename": "sent.txt", "base64": base64.b64encode(b"mine").decode()}
    thread, run = await ask(server, "ada", [{"type": "text", "text": "Look."}, file])
    opened = get(server, "ada", "/chat/file", path="sent.txt", thread=thread)
    assert opened.json()["lines"] == ["mine"]
    routes = [
        ("/chat/file", {"path": "sent.txt", "thread": thread}),
        (f"/threads/{thread}/state", {}),
        (f"/chat/threads/{thread}/kept/{run['kept']}/rows", {"node": "node1"}),
    ]
    for route, query in routes:
        codes = [get(server, user, route, **query).status_code for user in ("ada", "bob", None)]
        assert codes == [200, 404, 401], route
    assert get(server, "ada", "/chat/file", path="sent.txt").status_code == 404
    async with get_client(url=server.url, api_key=None, headers=bearer("bob")) as bob:
        assert thread not in str(await bob.threads.search(limit=100))
        own = f"/chat/threads/{await new_thread(bob)}/kept/{run['kept']}"
        assert get(server, "bob", own).status_code == 404
        with pytest.raises(Exception, match=r"(?i)not found"):
            await bob.runs.wait(thread, "dagrep", input=question("And?"))


def test_the_viewer_has_the_graphs_own_roots_and_rules(server):
    for user in USERS:
        assert get(server, user, "/chat/about").json() == {"folders": [user]}
        assert get(server, user, "/chat/file", path="notes.txt").json()["lines"] == [f"of {user}"]
    paths = {"payroll.txt": 403, "ada.txt": 404, "../ada/ada.txt": 404, "ada/ada.txt": 404}
    assert {p: get(server, "bob", "/chat/file", path=p).status_code for p in paths} == paths
    for user in (None, "eve"):
        assert get(server, user, "/chat/file", path="notes.txt").status_code == 401
    assert get(server, None, "/chat").status_code == 200


@pytest.mark.parametrize("way", ["context", "config", "input"])
async def test_a_client_is_told_that_it_cannot_choose(server, way):
    wishes = {"root": "data/ada", "deny": ["notes.txt"]}
    if way == "config":
        wishes = {"configurable": wishes | {"langgraph_auth_user": {"identity": "ada"}}}
    _, run = await ask(server, "bob", "Whose?", **{way: wishes})
    assert run["answer"].startswith("of bob")
    assert [warning.split()[0] for warning in run["warnings"]] == ["`root`", "`deny`"]


async def test_the_servers_mcp_route_knows_the_user(server):
    if server.kind == "aegra":
        pytest.skip("Aegra has no /mcp")
    async with (
        httpx2.AsyncClient(headers=bearer("bob"), timeout=30) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http)) as mcp,
    ):
        result = await mcp.call_tool("dagrep", question("Over MCP?"))
    assert result.content[0].text.startswith("of bob")


def test_the_example_sends_a_file_and_sees_tool_calls(server, model, tmp_path, monkeypatch, capsys):
    (file := tmp_path / "sales.csv").write_text("item,price\ntea,3\ncake,4\n")
    query = "SELECT sum(price) t FROM 'sales.csv'"
    model.says(node("node1", "sql", query=query) + "ANSWER: #node1.t in all.")
    monkeypatch.setattr("sys.argv", ["", "Total?", str(file), server.url, "ada-token"])
    runpy.run_path(str(REPOSITORY / "examples/attachment.py"))
    assert capsys.readouterr().out.startswith(
        f"sql { ({'query': query}) }\nnode1: 1 row\nt\n7\n7 in all."
    )
