"""Imports go one way, between the four packages and between the folders inside them."""

import ast
import tomllib
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

from dagrep.agent.engine import Engine

ROOT = Path(__file__).parents[1]
PACKAGES = {"tools": "dagrep.tools", "agent": "dagrep.agent", "graphs": "dagrep.graphs"}
PACKAGES |= {"app": "dagrep"}
# From the bottom. Each part may import only from the floors below its own.
FLOORS = {
    "tools": "core / fs / cache / call / process / formats / scope / ripgrep tables / code"
    " / grep search files rows history / look / catalog",
    "agent": "errors events record tokens / settings users wanted / journal attachments"
    " / retry prompts / plan / kept model / execute / answer / profile / local look_ahead"
    " / engine / loop",
    "app": "text saver / conversations / export / api / evaluation mcp / web / cli / __main__",
}
BANNED = {"tools": ("langchain", "langgraph", "openai"), "agent": ("langgraph",)}


@cache
def sources():
    """The text of each module, by its name."""
    found = {}
    for folder, package in PACKAGES.items():
        for file in (ROOT / folder).rglob("*.py"):
            parts = file.relative_to(ROOT / folder).with_suffix("").parts
            found[".".join([package, *parts]).removesuffix(".__init__")] = file.read_text()
    return found


def imports(source):
    """Also those inside functions, and those for type checkers."""
    for statement in ast.walk(ast.parse(source)):
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            base = "dagrep" if statement.level else statement.module
            for name in (f"{base}.{alias.name}" for alias in statement.names):
                yield name if name in sources() else base


def place(module):
    """Its package's height, its floor in there, and its part of that floor."""
    folder = next(f for f, package in PACKAGES.items() if f"{module}.".startswith(f"{package}."))
    part = module.removeprefix(PACKAGES[folder]).lstrip(".").partition(".")[0]
    if folder not in FLOORS or not part:
        return list(PACKAGES).index(folder), 99 * (module == "dagrep"), ""
    floors = [floor.split() for floor in FLOORS[folder].split("/")]
    heights = [height for height, parts in enumerate(floors) if part in parts]
    assert heights, f"give {folder}/{part} a floor in FLOORS"
    return list(PACKAGES).index(folder), heights[0], part


def violations(module, source):
    own, banned = place(module), BANNED.get(list(PACKAGES)[place(module)[0]], ())
    for name in imports(source):
        is_ours = name.partition(".")[0] == "dagrep"
        if name.startswith(banned) or (
            is_ours and own != place(name) and place(name)[:2] >= own[:2]
        ):
            yield name


def cycle_in(modules):
    try:
        TopologicalSorter({name: set(imports(text)) for name, text in modules.items()}).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def names_tested(source, names):
    """The tools' names that the source compares a `.tool` or a `.name` with."""
    for test in ast.walk(ast.parse(source)):
        inside = list(ast.walk(test)) if isinstance(test, ast.Compare) else []
        if any(isinstance(n, ast.Attribute) and n.attr in ("tool", "name") for n in inside):
            yield from (n.value for n in inside if isinstance(n, ast.Constant) and n.value in names)


def test_imports_go_one_way():
    assert len(sources()) > 100
    assert [(m, name) for m, text in sources().items() for name in violations(m, text)] == []


@pytest.mark.parametrize(
    ("module", "statement", "found"),
    [
        ("dagrep.agent.engine", "from dagrep.graphs import state", ["dagrep.graphs.state"]),
        ("dagrep.agent.engine", "import langgraph.types", ["langgraph.types"]),
        ("dagrep.tools.fs.roots", "from dagrep.tools.call import call", ["dagrep.tools.call.call"]),
        ("dagrep.tools.rows.sort", "import dagrep.tools.grep.grep", ["dagrep.tools.grep.grep"]),
        ("dagrep.tools.rows.sort", "import dagrep.tools.core.note", []),
    ],
)
def test_the_check_sees_an_import_inside_a_function(module, statement, found):
    assert list(violations(module, f"def f():\n    {statement}")) == found


def test_no_modules_import_each_other():
    assert cycle_in(sources()) is None
    assert cycle_in(sources() | {"dagrep.tools.core.note": "import dagrep.tools.core.result"})


def test_no_code_tests_a_tools_name():
    names = set(Engine(ROOT).actions)
    assert list(names_tested('job.tool in ("cat", "other")', names)) == ["cat"]
    assert [(m, n) for m, text in sources().items() for n in names_tested(text, names)] == []


def test_mypy_sees_every_module():
    linked = {path.resolve() for path in (ROOT / ".typing/dagrep").iterdir()}
    mapped = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ]
    expected = {ROOT / folder for folder in mapped.values() if folder != "app"}
    expected |= {*ROOT.glob("app/*.py"), *(init.parent for init in ROOT.glob("app/*/__init__.py"))}
    assert expected <= linked
