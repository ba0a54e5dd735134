"""What the rest of dagrep derives from a tool's definition."""

from pathlib import Path

import pytest

from dagrep.tools.catalog import TOOLS
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.references import Spliced, plain
from support import documents


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_is_described_for_models_and_people(name):
    tool = TOOLS[name]
    schema = tool.arguments.model_json_schema()
    assert "$defs" not in schema
    for field in schema["properties"].values():
        assert field["description"]
        assert "type" in field or "anyOf" in field
    assert " -> " in tool.description
    assert len(tool.description) < 120
    page = (Path(__file__).parents[2] / "docs/tools.md").read_text()
    [row] = [line for line in page.splitlines() if line.startswith(f"| `{name}` |")]
    assert [field for field in schema["properties"] if f"`{field}" not in row] == []


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("find", {}),
        ("tail", {"path": "."}),
        ("wc", {"path": "."}),
        ("grep", {"regex": "(?P<a>x)", "context": "1"}),
        ("grep", {"pattern": "(?P<a>x)", "literal": True}),
        ("grep", {"pattern": "(?P<a>x)", "mode": "counts"}),
        ("count", {"group_by": "n", "sum": "n"}),
        ("sort", {"by": "n"}),
    ],
)
def test_columns_are_known_before_the_run(folder, data, name, written):
    if name in ("count", "sort"):
        written = written | {"input": data([], "n")}
    folder.write({"paper.pdf": documents.pdf(["text"])})  # so that tail has every column it can
    assert TOOLS[name].columns(written, ("n",)) == folder.run(name, **written).columns


def test_columns_that_rest_on_a_reference_are_unknown():
    assert TOOLS["grep"].columns({"pattern": "x", "mode": "#node1.mode"}, None) is None
    assert TOOLS["count"].columns({"by": object()}, None) is None


@pytest.mark.parametrize(("path", "heavy"), [(".", True), ("src", True), ("a/b.py", False)])
def test_a_search_of_a_tree_is_heavy(path, heavy):
    grep = TOOLS["grep"]
    assert grep.traits.heavy(grep.arguments.model_validate({"pattern": "x", "path": path})) == heavy


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"patern": "x"}, "did you mean 'pattern'"),
        ({}, "'pattern' is missing"),
        ({"pattern": "x", "path": "a", "files": "b"}, "given twice"),
        ({"pattern": {}}, "must be a regular expression"),
        ({"pattern": "x", "path": {}}, "must be a path"),
    ],
)
def test_bad_arguments_are_named(written, message):
    with pytest.raises(ToolError, match=message):
        TOOLS["grep"].arguments.parse(written)


def test_an_argument_that_wants_one_value(data):
    parse = TOOLS["cat"].arguments.parse
    assert parse({"path": "a", "around": data([7], "line")}).around == 7
    with pytest.raises(ToolError, match="2 values where one is needed"):
        parse({"path": "a", "around": data([7, 8], "line")})


def test_data_becomes_plain_values_for_other_tools(data):
    lines = data([{"path": "a", "line": 1, "text": "x"}])
    assert plain(lines, "string") == "a:1: x"
    assert plain(Spliced(("got ", data([{"a": 1, "b": None}])))) == "got a: 1, b: "
    assert plain({"ids": [0, data([1, 2], "id")]}) == {"ids": [0, 1, 2]}
    assert plain(data([3], "n"), "integer") == plain(data([3], "n")) == 3
