"""Nothing that the release offered has gone. Additions pass."""

import json
import runpy
import subprocess
import sys
from importlib import import_module

import pytest
from fastapi.testclient import TestClient

from dagrep import FilesystemAgent, SetupError, create_graph
from released import scenes, surface
from support.servers import REPOSITORY

RELEASED = scenes.pinned("surface")
# Any text is a value of these, so each is tried for its effect.
FREE_TEXT = ("model", "home", "deny", "allow", "ripgrep")


def gone(part, facts):
    return sorted(set(RELEASED[part]) - facts)


def test_exported_names_and_their_arguments():
    facts = surface.python()
    assert [fact for fact in gone("python", facts) if " requires " not in fact] == []
    known = {fact.split()[0] for fact in RELEASED["python"]}
    required = {fact for fact in facts if " requires " in fact and fact.split()[0] in known}
    assert required <= set(RELEASED["python"])


def test_fields_of_the_record():
    assert gone("record", surface.record()) == []


def test_nodes_state_and_context_of_the_graph(folder):
    assert gone("graph", surface.graph(folder)) == []


def test_commands_and_flags(folder):
    names = [fact for fact in RELEASED["commands"] if " -" not in fact]
    assert gone("commands", surface.commands(folder, names)) == []


def test_events_and_their_fields(folder, mock):
    assert gone("events", surface.events(folder, mock)) == []


def test_tools_with_their_arguments_and_columns(folder, mock):
    assert gone("tools", surface.tools(folder, mock)) == []


def test_settings_as_keywords(folder, monkeypatch):
    monkeypatch.chdir(folder)
    for name, values in RELEASED["settings"].items():
        for value in values:
            FilesystemAgent("shop", **{name: value})
    create_graph("shop", **{name: values[0] for name, values in RELEASED["settings"].items()})


def test_settings_as_variables(folder, monkeypatch):
    for name in sorted(RELEASED["settings"].keys() - FREE_TEXT):
        with monkeypatch.context() as patch:
            patch.setenv(f"DAGREP_{name.upper()}", "nonsense")
            with pytest.raises(SetupError, match=f"DAGREP_{name.upper()}"):
                FilesystemAgent(folder / "shop")


def test_variables_that_take_any_text(folder, mock, monkeypatch):
    monkeypatch.setenv("DAGREP_MODEL", "openai:another")
    monkeypatch.setenv("DAGREP_DENY", "*.ini,*.md")
    monkeypatch.setenv("DAGREP_ALLOW", '[".env"]')
    mock.says("Fine.")
    plan = 'n1 = cat(path="app.ini")\nn2 = cat(path=".env")\nn3 = llm(prompt="Rate it.")'
    nodes = FilesystemAgent(folder / "shop").run_plan(plan).nodes
    assert [node.status for node in nodes] == ["failed", "completed", "completed"]
    assert mock.requests[0]["model"] == "another"
    assert (folder / scenes.CACHE).exists()

    (folder / "grep.plan").write_text('n1 = grep(pattern="TODO")')
    ran = scenes.dagrep(folder, "run", "grep.plan", "shop", DAGREP_RIPGREP=folder / "no-such-rg")
    assert "no-such-rg" in ran.stderr
    assert "Traceback" in scenes.dagrep(folder, "run", "gone.plan", DAGREP_DEBUG=1).stderr


def test_what_langgraph_json_names(folder, monkeypatch):
    """Users have copied these paths into files of their own."""
    monkeypatch.setenv("DAGREP_ROOT", str(folder / "shop"))
    config = json.loads((REPOSITORY / "langgraph.json").read_text())
    for name, path in RELEASED["graphs"].items():
        file, variable = path.split(":")
        assert runpy.run_path(str(REPOSITORY / file))[variable].name == name
        assert name in config["graphs"]

    module, variable = RELEASED["app"].split(":")
    app = runpy.run_module(module)[variable]  # not an import, which would keep this folder
    client = TestClient(app, base_url="http://localhost")
    for path in ("/chat", "/chat/about", "/chat/file?path=app.ini"):
        assert client.get(path).status_code == 200


def test_documented_modules():
    for name in ("dagrep.agent", "dagrep.graphs", "dagrep.tools"):
        import_module(name)
    assert subprocess.check_output([sys.executable, "-m", "dagrep", "--version"])
