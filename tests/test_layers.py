"""Imports go one way: app → graphs → agent → tools."""

import ast
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# The start of each module name that a layer may import from dagrep, and the libraries it may not.
ALLOWED = {
    "tools": ("dagrep.tools",),
    "agent": ("dagrep.tools", "dagrep.agent"),
    "graphs": ("dagrep.tools", "dagrep.agent", "dagrep.graphs"),
}
BANNED = {"tools": ("langchain", "langgraph", "openai"), "agent": ("langgraph",), "graphs": ()}


def violations(layer, source):
    for statement in ast.walk(ast.parse(source)):
        names = []
        if isinstance(statement, ast.Import):
            names = [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            names = ["dagrep" if statement.level else statement.module]
        for name in names:
            upward = name.startswith("dagrep") and not name.startswith(ALLOWED[layer])
            if upward or name.startswith(BANNED[layer]):
                yield name


@pytest.mark.parametrize("layer", ALLOWED)
def test_imports_go_one_way(layer):
    files = list((ROOT / layer).rglob("*.py"))
    assert files
    assert [(f.name, name) for f in files for name in violations(layer, f.read_text())] == []


def test_the_check_sees_an_import_inside_a_function():
    source = "def f():\n    from dagrep.graphs import wiring\n    import langgraph.types"
    assert list(violations("agent", source)) == ["dagrep.graphs", "langgraph.types"]


def test_mypy_sees_every_module():
    linked = {path.resolve() for path in (ROOT / ".typing/dagrep").iterdir()}
    mapped = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ]
    expected = {ROOT / folder for folder in mapped.values() if folder != "app"}
    expected |= {*ROOT.glob("app/*.py"), *(init.parent for init in ROOT.glob("app/*/__init__.py"))}
    assert expected <= linked
