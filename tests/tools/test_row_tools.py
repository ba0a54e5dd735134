"""filter, sort, count and combine."""

import pytest

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import TIE
from dagrep.tools.core.references import Spliced

ROWS = [
    {"name": "a.py", "team": "x", "n": 10},
    {"name": "B.py", "team": "y", "n": 9},
    {"name": "c.md", "team": "x", "n": None},
    {"name": "axpy", "team": "z", "n": 10},
]


@pytest.fixture
def names(folder, data):
    return lambda tool, **written: " ".join(
        folder.run(tool, input=data(ROWS), **written).column("name")
    )


@pytest.mark.parametrize(
    ("field", "op", "value", "expected"),
    [
        ("n", "==", "10", "a.py axpy"),
        ("n", "=", None, "c.md"),
        ("n", "!=", 10.0, "B.py c.md"),
        ("n", ">", "9", "a.py axpy"),
        ("n", "lte", 9, "B.py"),
        ("team", ">=", "y", "B.py axpy"),
        ("name", "contains", ".py", "a.py B.py"),
        ("name", "matches", "^a.py$", "a.py axpy"),
        ("n", "matches", "^9?$", "B.py"),
        ("team", "in", ["y", "z"], "B.py axpy"),
        ("team", "in", "y, z", "B.py axpy"),
        ("team", "NOT IN", ["y", "z"], "a.py c.md"),
    ],
)
def test_filter(names, field, op, value, expected):
    assert names("filter", field=field, op=op, value=value) == expected


def test_filter_takes_references_as_data(names, data):
    one, none = data(["a.py"], "name"), data([], "name")
    assert names("filter", field="name", op="matches", value=one) == "a.py"
    assert names("filter", field="name", value=Spliced((data(["a"], "x"), ".py"))) == "a.py"
    assert names("filter", field="n", op="<", value=data([{"rows": 10}])) == "B.py"
    assert names("filter", field="name", op="not_in", value=data(ROWS[1:])) == "a.py"
    for op in ("in", "matches", "contains"):
        assert names("filter", field="name", op=op, value=none) == ""


def test_filter_on_mixed_values(folder, data):
    def run(op, value):
        cells = data(["007", 7, "1,200", "n/a", "2024-03-01"], "v")
        return folder.run("filter", input=cells, field="v", op=op, value=value)

    assert run("=", 7).column("v") == [7]
    assert (run(">", 100).column("v"), run(">", 100).complete) == (["1,200"], False)
    assert "2024-03-01" in run(">=", "2024").column("v")
    assert "include ['007', '7'" in run("=", "N/A").note_texts[0]


def test_matches_cannot_backtrack_for_ever(folder, data):
    cells = data(["a" * 5_000 + "!", "two\nlines a", "aa"], "v")
    result = folder.run("filter", input=cells, field="v", op="matches", value="^(a+)+$")
    assert result.column("v") == ["aa"]


@pytest.mark.parametrize(
    ("tool", "written", "message"),
    [
        ("filter", {"field": "nam", "value": 1}, "did you mean 'name'"),
        ("filter", {"field": "n", "value": [1, 2]}, "use in or not_in"),
        ("filter", {"field": "n", "op": ">", "value": "10kB"}, "holds numbers"),
        ("filter", {"field": "n", "op": ">", "value": None}, "null"),
        ("filter", {"field": "n", "op": "matches", "value": "("}, "invalid regular expression"),
        ("filter", {"field": "n", "op": "near", "value": 1}, "'contains'"),
        ("sort", {"by": "teams"}, "did you mean 'team'"),
        ("sort", {"by": 1}, "column name"),
        ("count", {"sum": "m"}, "unknown column"),
        ("count", {"input": "node1"}, "must be a reference"),
    ],
)
def test_mistakes_are_named(folder, data, tool, written, message):
    with pytest.raises(ToolError, match=message):
        folder.run(tool, **{"input": data(ROWS)} | written)


def test_sort_is_stable_with_blanks_last(names):
    assert names("sort", by="n") == "B.py a.py axpy c.md"
    assert names("sort", by="n", order="DESC") == "a.py axpy B.py c.md"
    assert names("sort", by=["n", "team"], descending=True) == "axpy a.py B.py c.md"
    assert names("sort", by="name", limit="3") == "a.py axpy B.py"


@pytest.mark.parametrize(("limit", "tie"), [(1, True), (2, False), (4, False), (0, False)])
def test_sort_reports_a_cut_through_a_tie(folder, data, limit, tie):
    result = folder.run("sort", input=data(ROWS), by="n", descending=True, limit=limit)
    assert (len(result.rows), TIE in result.notes, result.complete) == (limit, tie, True)


def test_count(folder, data):
    def rows(source, **written):
        return [tuple(row.values()) for row in folder.run("count", input=source, **written).rows]

    assert rows(data(ROWS), by="team") == [("x", 2), ("y", 1), ("z", 1)]
    assert rows(data(ROWS), by="team", sum="n") == [("x", 2, 10), ("z", 1, 10), ("y", 1, 9)]
    assert rows(data([], "n")) == [(0,)]
    assert rows(data([], "n"), by="n") == []
    assert rows(data([0.1, "0.2"], "n"), sum="n") == [(2, 0.3)]
    assert rows(data([2**63, 2**63], "n"), sum="n") == [(2, pytest.approx(2.0**64))]
    assert rows(data([5, 5], "count"), by="count") == [(5, 2)]


def test_a_sum_of_text_is_not_zero(folder, data):
    result = folder.run("count", input=data(ROWS), sum="name")
    assert (result.column("sum"), result.complete) == ([None], False)


def test_combine_keeps_every_row_and_column(folder, data):
    first, second = data([1], "a"), data([{"b": 2}])
    for inputs in ([first, second], Spliced((first, ", ", second)), [first, {"b": 2}]):
        assert folder.run("combine", inputs=inputs).rows == [
            {"a": 1, "b": None},
            {"a": None, "b": 2},
        ]
    assert folder.run("combine", inputs=[data([], "a"), data([], "b")]).columns == ("a", "b")
