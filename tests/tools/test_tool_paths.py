"""A path that a person or a model would reasonably write for a file is that file."""

import os

import pytest

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.references import Spliced
from dagrep.tools.fs.paths import shown
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.scope.lookup import place_meant


def relative(sandbox, written):
    return shown(place_meant(Call(sandbox, Limits()), written).path)


@pytest.mark.parametrize(
    "written",
    [
        "docs/a.md",
        "./docs/a.md",
        "/docs/a.md",
        "docs//a.md",
        "docs\\a.md",
        ".\\docs\\a.md",
        "ROOT/docs/a.md",
        "file://ROOT/docs/a.md",
        "~/project/docs/a.md",
        "project/docs/a.md",
        "../project/docs/a.md",
        "docs/../docs/a.md",
        "`docs/a.md`",
        " 'docs/a.md' ",
        "docs/a.md:12",
        "`docs/a.md`:12:5",
        "docs/a.md#L3-L9",
        "a.md",
        "A.MD",
    ],
)
def test_spellings_of_one_file(folder, written, monkeypatch, tmp_path):
    folder.write({"docs/a.md": "hello\n"})
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir("/")
    written = written.replace("ROOT", str(folder.root))
    assert relative(folder.sandbox(), written) == "docs/a.md"
    assert folder.run("cat", path=written).rows == [
        {"path": "docs/a.md", "line": 1, "text": "hello"}
    ]


@pytest.mark.parametrize("written", [".", "./", "/", "", "project", "project/"])
def test_spellings_of_the_root(folder, written):
    assert relative(folder.write({"a": ""}).sandbox(), written) == "."


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize(
    "name",
    ["[id].tsx", "a*", "{a,b}", "a:12", "a\nb", "-rf", "-", "a\\b", "'a'", "project/a", "é ", "!a"],
)
def test_an_odd_name_is_first_of_all_itself(folder, data, name):
    folder.write({name: "x right\n", "a": "x wrong\n", "i.tsx": "x wrong\n"})
    for path in (name, data([name], "path")):
        assert folder.texts("grep", pattern="x", path=path) == ["x right"]
    assert folder.paths("grep", pattern="right") == [name]


@pytest.mark.usefixtures("either_search")
def test_a_name_that_is_not_utf8_survives_a_round_trip(folder, data):
    folder.write({os.fsdecode(b"d\xff/caf\xe9.txt"): "x\n"})
    found = folder.paths("find", type="file")
    assert found == folder.paths("grep", pattern="x") == ["d\\xff/caf\\xe9.txt"]
    assert folder.texts("cat", path=data(found, "path")) == ["x"]


def test_backslashes_list_a_folder_and_a_missing_one_is_not_empty(folder):
    folder.write({"docs/guides/a.md": ""})
    assert folder.paths("ls", path="docs\\guides") == ["docs/guides/a.md"]
    with pytest.raises(ToolError, match=r"not found; did you mean 'docs/guides'"):
        folder.run("ls", path="docs\\guide")


def test_a_guess_is_noted_and_never_made_between_two(folder):
    folder.write({"a/x.py": "", "b/x.py": "", "b/c/y.py": ""})
    assert "taken to mean 'b/c/y.py'" in folder.notes("wc", path="y.py")
    assert folder.paths("wc", path="c/*.py") == ["b/c/y.py"]
    with pytest.raises(ToolError, match=r"'a/x\.py' or 'b/x\.py'"):
        folder.run("cat", path="x.py")


def test_one_bad_path_costs_a_note_and_all_bad_an_error(folder):
    missing = [f"gone{n}" for n in range(7)]
    result = folder.write({"a": "1\n"}).run("cat", path=["a", *missing])
    assert (len(result.rows), result.complete) == (1, False)
    assert "'gone0' not found" in result.note_texts[0]
    assert "2 more" in result.note_texts[-1]
    with pytest.raises(ToolError, match="not found"):
        folder.run("cat", path=missing)


@pytest.mark.parametrize("written", ["a\0b", "\ud800", "x" * 5000, "a/*.py", "nowhere/*.py"])
def test_an_impossible_path_is_not_found(folder, written):
    with pytest.raises(ToolError, match="not found"):
        folder.write({"a": ""}).run("cat", path=written)


@pytest.mark.parametrize("tool", ["find", "ls", "tree", "grep", "cat", "head", "tail", "wc"])
def test_an_empty_reference_is_never_the_root(folder, data, tool):
    folder.write({"a": "x\n"})
    extra = {"pattern": "x"} if tool == "grep" else {}
    nothing = data([], "path")
    for path in (nothing, [nothing], data([None, ""], "path"), Spliced((nothing, "/*"))):
        result = folder.run(tool, path=path, **extra)
        assert (result.rows, result.complete, result.columns[0]) == ([], True, "path")


def test_referenced_paths_are_distinct_literal_and_in_order(folder, data):
    folder.write({"a.py": "", "b.py": "", "2024/c": ""})
    rows = [{"path": name, "line": 1} for name in ("b.py", "a.py", "b.py")]
    assert folder.paths("wc", path=[data(rows), "*.py", 2024]) == ["b.py", "a.py", "2024/c"]
    with pytest.raises(ToolError, match="not found"):
        folder.run("wc", path=data(["*.py"], "path"))
    with pytest.raises(ToolError, match=r"no column 'path'.*#node1\.name"):
        folder.run("wc", path=data([{"name": "a.py", "size": 1}]))


def test_a_spliced_path_gives_a_path_for_each_value(folder, data):
    folder.write({"[ab]/x.py": "", "a/x.py": "", "c/x.py": "", "c/y.md": "", "c/d/z.py": ""})
    folders = data(["[ab]", "c"], "path")
    assert folder.paths("wc", path=Spliced((folders, "/*.py"))) == ["[ab]/x.py", "c/x.py"]
    assert folder.paths("wc", path=Spliced((folders, "/x.py"))) == ["[ab]/x.py", "c/x.py"]
    assert folder.paths("wc", path=Spliced(("**/", data(["?"], "n"), ".py"))) == []
    many = data(range(2_000), "n")
    with pytest.raises(ToolError, match="too many combinations"):
        folder.run("wc", path=Spliced((many, "/", many)))


def test_a_bad_root_is_one_clear_line(folder):
    folder.link("loop", "loop")
    os.mkfifo(folder.root / "fifo")
    for name, cause in {"gone": "not exist", "fifo": "not a folder", "loop": "be read"}.items():
        with pytest.raises(ToolError, match=cause):
            Sandbox(folder.root / name)


def test_a_root_behind_a_link_answers_to_both_names(folder, tmp_path):
    folder.write({"a": ""})
    (tmp_path / "alias").symlink_to(folder.root)
    sandbox = Sandbox(tmp_path / "alias")
    assert sandbox.roots.folders == (folder.root,)
    assert relative(sandbox, f"{tmp_path}/alias/a") == relative(sandbox, f"{folder.root}/a") == "a"
