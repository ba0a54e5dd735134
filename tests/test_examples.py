"""Each program in examples/, run with a scripted model."""

import io
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from support.mock_openai import tool_calls
from support.plans import node

EXAMPLES = Path(__file__).parents[1] / "examples"
PORT = node("node1", "grep", pattern="^port") + "ANSWER: #node1.text"
RELAYED = "The files say: port = 8080\n\nSources: app.ini:3\n"
TICKETS = (
    node("node1", "grep", pattern="TODO", mode="files")
    + node("node2", "owner", for_each="#node1", path="#item.path")
    + node("node3", "file_ticket", for_each="#node2", team="#item.team", title="#item.path")
)


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments, typed=""):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_every_example_has_a_test():
    tests = "".join(file.read_text() for file in Path(__file__).parent.rglob("test_*.py"))
    elsewhere = [e for e in EXAMPLES.glob("[a-z]*") if f"test_{e.stem}" not in globals()]
    assert [each.name for each in elsewhere if f'"examples/{each.name}' not in tests] == []


def test_subgraph(run, mock, project, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "app.ini").write_text("port = 9090\n")
    mock.says(PORT, PORT)
    said = "port = 8080\n\nSources: app.ini:3\nport = 9090\n\nSources: app.ini:1\nThey differ.\n"
    assert run("subgraph.py", "Port?", project, other) == said


def relay(request):
    return f"The files say: {request['messages'][-1]['content']}"


def test_as_tool(run, mock, project):
    mock.says(tool_calls(("ask_files", {"question": "Port?"})), PORT, relay)
    assert run("as_tool.py", "Port?", project) == RELAYED


def test_subagent(run, mock, project):
    task = {"subagent_type": "files", "description": "Port?"}
    mock.says(tool_calls(("task", task)), PORT, relay)
    assert run("subagent.py", "Port?", project) == RELAYED


def test_own_tools(run, mock, project):
    mock.says(TICKETS, "One ticket is filed.")
    output = run("own_tools.py", "File the TODOs.", project, typed="n\ny\n")
    assert output.count("Filed for") == 1
    assert "Filed for platform: src/server.py\nOne ticket is filed." in output


@pytest.mark.slow
def test_mcp_host(run, project):
    plan = 'n1 = grep(pattern="^port")'
    assert run("mcp_host.py", plan, project).startswith(
        "n1: grep\nn1: grep, 1 row\n{'path': 'app.ini'"
    )


def test_injected(run, mock, project):
    plan = node("node1", "my_files") + node("node2", "grep", pattern="TODO", path="#node1")
    mock.says(plan + "ANSWER: #node2.rows TODOs sind deine.")
    assert run("injected.py", "My TODOs?", project).startswith("2 TODOs sind deine.")
    assert "Answer in German." in mock.told()


def outputs_of(name):
    """All that a notebook shows, when a real kernel has run it."""
    notebook = NotebookClient(nbformat.read(EXAMPLES / name, 4), timeout=120).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return "\n".join(o.get("text") or "\n".join(o["data"].values()) for o in outputs)


def test_asking(mock):
    mock.says(
        node("node1", "grep", pattern="^port"),
        "It is 8080 (app.ini:2).",
        node("node1", "wc", path="app.ini") + "ANSWER: #node1.lines lines.",
    )
    shown = outputs_of("asking.ipynb")
    expected = ["3 TODOs in 2 Python files", "<svg", "verified=True", "running wc", "2 lines."]
    assert [text for text in expected if text not in shown] == []


def test_embedding(mock):
    mock.says(TICKETS, "Two tickets are filed.")
    shown = outputs_of("embedding.ipynb")
    assert shown.count("wants to call file_ticket") == 2
    assert "[('product', 'main.py'), ('platform', 'server.py')]" in shown
