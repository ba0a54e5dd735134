"""One `langgraph dev` for the tests here, with a relative root and no blocking calls allowed."""

import asyncio
from pathlib import Path

import pytest

from dagrep.tools.catalog import TOOLS
from support.mock_openai import MockOpenAI
from support.plans import node
from support.repos import commit
from support.servers import dev_server, question

FILES = {
    "shop/app.ini": "[server]\nport = 8080\n",
    "shop/src/main.py": "def main():\n    # TODO: parse flags\n    serve()\n",
    "shop/sales.csv": "item,price\ntea,3\n",
    "shop/.env": "TOKEN=hidden-env\n",
    "shop/payroll.txt": "hidden-payroll\n",
    "elsewhere/diary.txt": "hidden-diary\n",
}
# What a tool needs besides its defaults. The tools come from the catalog, so none is left out.
ARGUMENTS = {
    "grep": {"pattern": "TODO"},
    **{name: {"path": "app.ini"} for name in ("cat", "head", "tail", "wc")},
    "filter": {"input": "#find", "field": "type", "value": "file"},
    "sort": {"input": "#find", "by": "size"},
    "count": {"input": "#find"},
    "combine": {"inputs": ["#find", "#ls"]},
    "llm": {"prompt": "Sum this up.", "input": "#cat"},
    "search": {"query": "parse flags"},
    "outline": {"path": "src/main.py"},
    "chart": {"input": "#table", "x": "item", "y": "price"},
    "table": {"path": "sales.csv"},
    "sql": {"query": "SELECT count(*) FROM 'sales.csv'"},
    "refs": {"name": "serve"},
    "blame": {"path": "app.ini"},
    "diff": {"old": "app.ini", "new": "sales.csv"},
}


@pytest.fixture(scope="session")
def own_graphs():
    return {"noting": f"{Path(__file__).with_name('noting_graph.py')}:graph"}


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The server's working directory."""
    folder = tmp_path_factory.mktemp("server")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    commit(folder / "shop", "Open the shop")
    return folder


@pytest.fixture(scope="session")
def shared_model():
    with MockOpenAI() as model:
        yield model


@pytest.fixture(scope="session")
def started(folder, shared_model, own_graphs):
    """The server, and the result of its very first request: a run that uses every tool."""
    settings = {
        "DAGREP_ROOT": "shop",
        "DAGREP_DENY": "payroll.*",
        "DAGREP_MAX_ROUNDS": 3,
        "DAGREP_API_KEY": "server-key",
    }
    plan = "".join(node(name, name, **ARGUMENTS.get(name, {})) for name in (*TOOLS, "llm"))
    shared_model.says(plan, "A summary.", "The port is in app.ini:2.")

    async def first_request(server):
        async with server.client() as client:
            return await client.runs.wait(None, "dagrep", input=question("?"), raise_error=False)

    with dev_server(folder, own_graphs, **settings, **shared_model.env) as server:
        yield server, asyncio.run(first_request(server))
        assert "BlockingError" not in server.log.read_text()


@pytest.fixture
def server(started):
    return started[0]


@pytest.fixture
def model(started, shared_model):
    """The server's model, with nothing left over from another test."""
    shared_model.script.clear()
    shared_model.requests.clear()
    return shared_model


@pytest.fixture
async def client(server):
    async with server.client() as client:
        yield client
