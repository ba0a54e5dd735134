"""`dagrep mcp` with the official client, and `--mcp` with small servers."""

import asyncio
import json
import os
import socket
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from dagrep.agent.engine import Engine
from dagrep.agent.tokens import estimate
from dagrep.mcp.server import build_server
from support.mock_openai import STALL, Refusal, Stream
from support.plans import node

REPOSITORY = Path(__file__).parents[2]
PORT = node("node1", "grep", pattern="^port")


async def call(project, tool, settings=(), **arguments):
    async with Client(build_server(Engine(project, **dict(settings)))) as client:
        return await client.call_tool(tool, arguments)


async def nodes(project, plan, **settings):
    result = await call(project, "run_plan", settings, plan=plan)
    assert json.loads(result.content[0].text) == result.structured_content
    return {each["id"]: each for each in result.structured_content["nodes"]}


@pytest.mark.parametrize("mode", ["legacy", pytest.param("auto", marks=pytest.mark.slow)])
async def test_a_host_asks_over_stdio_and_sees_progress(project, mock, mode):
    mock.says(PORT, "It is 8080 (app.ini:3).")
    arguments = ["-m", "dagrep", "mcp", str(project), "--deny", "README.md"]
    program = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    progress = []

    async def note(number, total, message):
        progress.append((number, message))

    async with Client(program, mode=mode) as client:
        tools = (await client.list_tools()).tools
        asked = await client.call_tool("ask", {"question": "Port?"}, progress_callback=note)
        denied = await client.call_tool("run_plan", {"plan": 'n1 = cat(path="README.md")'})
    assert [(t.name, t.annotations.read_only_hint) for t in tools] == [("ask", 1), ("run_plan", 1)]
    assert asked.content[0].text == "It is 8080 (app.ini:3)."
    assert asked.structured_content["citations"][0]["verified"]
    assert [source["path"] for source in asked.structured_content["sources"]] == ["app.ini"]
    said = ["Planning", "node1: grep", "node1: grep, 1 row", "Reading the results"]
    assert progress == list(enumerate(said, 1))
    assert denied.is_error and "withheld" in denied.content[0].text


async def test_with_no_model_the_plan_in_the_description_runs(project):
    (project / "sales.csv").write_text("region,amount\nnorth,3\nnorth,4\n")
    async with Client(build_server(Engine(project))) as client:
        description = (await client.list_tools()).tools[1].description
        asked = await client.call_tool("ask", {"question": "Port?"})
    assert asked.is_error and "use run_plan" in asked.content[0].text
    assert "\nsql(query" in description and not any(
        f"\n{name}(" in description for name in ("llm", "chart")
    )
    found = await nodes(project, description.split("\n\n")[1])
    assert {each["status"] for each in found.values()} == {"completed"}
    assert (found["n1"]["total"], "rows" in found["n1"]) == (3, False)
    assert [[*row.values()] for row in found["n3"]["rows"]] == [["north", 7]]
    assert {row["path"] for row in found["n4"]["rows"]} == {"src/main.py", "src/server.py"}


async def test_rows_are_bounded_and_a_cut_is_said(project):
    (project / "long.txt").write_text("a line of text\n" * 20_000)
    (project / "long.py").write_text("def f():\n" + "    x = 1\n" * 5_000)
    plan = 'a = grep(pattern="a line")\nb = outline(name="f")\nc = cat(path="app.ini")'
    found = await nodes(project, plan, evidence_tokens=2_000)
    assert estimate(json.dumps(found)) < 2_300
    assert (found["a"]["total"], "of 20,000 rows" in found["a"]["cut"]) == (20_000, True)
    assert found["b"]["rows"][0]["text"].endswith("[cut]") and "cut" in found["b"]
    assert (len(found["c"]["rows"]), "cut" in found["c"]) == (3, False)


async def test_a_huge_plan_keeps_its_failure(project):
    plan = 'bad = cat(path="gone")\n' + "".join(f'n{n} = wc(path="app.ini")\n' for n in range(150))
    result = (await call(project, "run_plan", {"evidence_tokens": 1_000}, plan=plan)).content[0]
    assert estimate(result.text) < 1_600
    assert "gone" in result.text and json.loads(result.text)["omitted_nodes"] > 100


@pytest.mark.parametrize("plan", ["Find the port.", 'n1 = grep(needle="port")'])
async def test_a_wrong_plan_comes_back_with_the_tools(project, plan):
    result = await call(project, "run_plan", plan=plan)
    assert result.is_error and "grep(pattern" in result.content[0].text


async def test_a_failed_or_cancelled_question_leaves_the_server_working(project, mock):
    waiting = threading.Event()
    mock.says(Refusal(400, "broken"), Stream([waiting.set, STALL]), "Hello.")
    async with Client(build_server(Engine(project))) as client:
        failed = await client.call_tool("ask", {"question": "One?"})
        slow = asyncio.create_task(client.call_tool("ask", {"question": "Two?"}))
        assert await asyncio.to_thread(waiting.wait, 30)
        slow.cancel()
        answered = await client.call_tool("ask", {"question": "Three?"})
    assert failed.is_error and "broken" in failed.content[0].text
    assert answered.structured_content["answer"] == "Hello."


def test_the_example_servers_ids_are_passed_on_and_its_write_needs_approval(
    dagrep, mock, project, monkeypatch
):
    monkeypatch.chdir(REPOSITORY)
    monkeypatch.setenv("PYTHON", sys.executable)
    mock.says('n1 = issues(word="TLS")\nn2 = close_issue(id=#n1.id)', "No.")
    ran = dagrep("--mcp", "examples/tracker/mcp.json", "--json", "Close it", str(project))
    found, closing = ran.events[-1]["nodes"]
    assert found["rows"] == [{"id": 7, "title": "Add TLS"}]
    assert (closing["status"], "rejected" in closing["error"]) == ("skipped", True)
    assert "this word -> id, title\n" in mock.told()
    assert "Close an issue (has side effects)" in mock.told()


@contextmanager
def listening(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(
            uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0.1)
        )
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join(20)


def config(folder, **servers):
    (file := folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}), "utf-8-sig")
    return str(file)


@pytest.mark.parametrize("kind", ["http", "sse"])
def test_a_server_on_a_port(dagrep, tmp_path, monkeypatch, kind):
    server, reads = MCPServer("wiki", log_level=None), ToolAnnotations(read_only_hint=True)

    @server.tool("search", annotations=reads)
    def whose(context: Context, config: str = "lost") -> dict[str, str]:
        return {"token": context.request_context.request.headers["authorization"], "got": config}

    @server.tool("get-page", annotations=reads)
    def page(id: int) -> str:
        raise ToolError(f"no page {id}")

    monkeypatch.setenv("TOKEN", "sesame")
    monkeypatch.setenv("HOW", "Bearer")
    with listening(server.sse_app() if kind == "sse" else server.streamable_http_app()) as address:
        url = f"{address}/{'sse' if kind == 'sse' else 'mcp'}"
        wiki = {"type": kind, "url": url, "headers": {"Authorization": "${env:HOW} ${TOKEN}"}}
        file = config(tmp_path, wiki=wiki, off={"command": "no-such-program", "disabled": True})
        plan = 'a = wiki_search(config="x")\nb = get_page(id=4)\nc = search(query="port")'
        ran = dagrep("run", "-", "--mcp", file, "--json", input=plan)
    theirs, failed, ours = ran.events[-1]["nodes"]
    assert theirs["rows"] == [{"token": "Bearer sesame", "got": "x"}]
    assert "no page 4" in failed["error"] and ours["rows"][0]["path"] == "app.ini"


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": "no-such-program"}, "'broken' (FileNotFoundError"),
        ({"command": sys.executable, "args": ["-c", "exit('No token.')"]}, "printed: No token."),
        ({"command": "${NO_SUCH_VARIABLE}"}, "the variable NO_SUCH_VARIABLE"),
        ({"command": "x", "args": "-y"}, "at mcpServers.broken.args"),
        ({}, "needs a command or a url"),
    ],
)
def test_a_bad_entry_is_named(dagrep, tmp_path, entry, cause):
    file = config(tmp_path, broken=entry)
    assert cause in dagrep("run", "-", "--mcp", file, input="n1 = ls()").complaint
