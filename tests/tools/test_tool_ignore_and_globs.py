"""Ignore rules, and the one meaning of a glob."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dagrep.tools.core.errors import ToolError
from dagrep.tools.fs.globs import Globs

TREE = ["a.py", "b.md", "src/c.py", "src/deep/d.py", "src/deep/e.md", "app/[id]/f.tsx"]


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*.py", ["a.py", "src/c.py", "src/deep/d.py"]),
        ("**/*.md", ["b.md", "src/deep/e.md"]),
        ("./*.py", ["a.py"]),
        ("/*.py", ["a.py"]),
        ("src/*.py", ["src/c.py"]),
        ("src\\*.py", ["src/c.py"]),
        ("src/**/*.py", ["src/c.py", "src/deep/d.py"]),
        ("*/deep/?.md", ["src/deep/e.md"]),
        ("src/**", ["src/c.py", "src/deep/d.py", "src/deep/e.md"]),
        ("{a,b}.{py,md}", ["a.py", "b.md"]),
        ("[!a-c].*", ["app/[id]/f.tsx", "src/deep/d.py", "src/deep/e.md"]),
        ("app/[id]/*.tsx", ["app/[id]/f.tsx"]),
        ("[z-a].py", []),
    ],
)
def test_a_glob_means_the_same_everywhere(folder, glob, expected):
    folder.write(dict.fromkeys(TREE, "x\n"))
    assert folder.paths("find", name_pattern=glob, type="file") == expected
    assert folder.paths("grep", pattern="x", glob=glob) == expected
    assert folder.paths("wc", path=glob) == expected
    folder.options = {"deny": [glob]}
    assert folder.paths("wc", path=".") == sorted(set(TREE) - set(expected))


def test_filters_combine_exclude_and_start_from_the_folder_too(folder, data):
    folder.write(dict.fromkeys(TREE, "x\n"))

    def found(glob, path="."):
        return folder.paths("grep", pattern="x", path=path, glob=glob)

    assert found(["*.py", "!deep"]) == ["a.py", "src/c.py"]
    assert found("!{src,app}/") == found("a.*, b.*") == found("a.*|b.*") == ["a.py", "b.md"]
    assert found("deep/*.py", "src") == found("src/deep/*.py", "src") == ["src/deep/d.py"]
    assert found("*.md", ["a.py", "b.md"]) == found(data(["b.md", "*"], "name")) == ["b.md"]
    assert found(data([], "name")) == []
    assert "No file matches" in folder.notes("grep", pattern="x", glob="*.rs")
    assert "matches the glob '*.rs'" in folder.notes("cat", path="*.rs")


def test_a_hostile_glob_is_quick_or_refused():
    assert not Globs(["*a" * 40 + "*[b]"]).among("", ["a" * 250])
    assert not Globs(["**/a/" * 30 + "[b]/*"]).among("a/" * 100, ["x"])
    with pytest.raises(ToolError, match="alternatives"):
        Globs(["{a,b}" * 40])


@pytest.mark.usefixtures("either_search")
def test_dot_folders_are_walked_except_git(folder):
    folder.write({".github/workflows/ci.yml": "pytest\n", ".git/x.yml": "pytest\n"})
    expected = [".github/workflows/ci.yml"]
    assert folder.paths("find", pattern="**/*.yml") == expected
    assert folder.paths("grep", pattern="pytest") == expected


@pytest.mark.usefixtures("either_search")
def test_an_ignored_file_is_read_when_named_and_mentioned_when_missed(folder):
    folder.write({".gitignore": "*.log\n", "run.log": "timeout\n", "a b.log": "timeout\n"})
    folder.write({"main.py": "pass\n"})
    assert folder.texts("cat", path="run.log") == ["timeout"]
    assert folder.paths("grep", pattern="timeout", path="run.log") == ["run.log"]
    assert folder.paths("grep", pattern="timeout") == []
    assert "include_ignored): a b.log, run.log" in folder.notes("grep", pattern="timeout")
    assert folder.notes("grep", pattern="pass") == ""
    folder.options = {"include_ignored": True}
    assert folder.paths("grep", pattern="timeout") == ["a b.log", "run.log"]


def test_rules_count_from_the_root_down_and_not_from_above(folder):
    (folder.root.parent / ".gitignore").write_text("*.py\n")
    folder.write({".gitignore": "\ufeff*.log\r\n/src/gen\r\n", ".git/info/exclude": "*.tmp\n"})
    folder.write({"src/.ignore": "!keep.log\n"})
    folder.write(dict.fromkeys(["src/a.py", "src/a.log", "src/keep.log", "src/a.tmp"], ""))
    folder.write({"src/gen/b.py": "", "src/gen/b.log": ""})
    assert folder.paths("ls", path="src") == ["src/.ignore", "src/a.py", "src/keep.log"]
    assert folder.paths("ls", path="src/gen") == ["src/gen/b.log", "src/gen/b.py"]


@pytest.mark.parametrize("rule", ["/*\n!/debian/\n", "*\n"])
def test_rules_that_hide_everything_are_set_aside(folder, rule):
    folder.write({".gitignore": rule, "src/a.c": "x\n", "src/a.o": "x\n", "src/.gitignore": "*.o"})
    for path in (".", "src"):
        assert folder.paths("grep", pattern="x", path=path) == ["src/a.c"]
        assert "set aside" in folder.notes("grep", pattern="x", path=path)


PIECES = ["a", "b", "*", "**", "?", "/", ".x", "[ab]", "[!a]", "\\a", " "]
RULE = st.tuples(
    st.sampled_from(["", "", "!", "#"]), st.lists(st.sampled_from(PIECES), min_size=1, max_size=4)
).map(lambda rule: rule[0] + "".join(rule[1]))
# git's handling of doubled slashes, and of stars beside a `**`, is an accident of its matcher.
RULES = st.lists(RULE.filter(lambda r: "//" not in r and "***" not in r), max_size=4)


@pytest.fixture(scope="module")
def repository(new_folder):
    folder = new_folder()
    subprocess.run(["git", "init", "-q", folder.root], check=True)
    prefixes = ["", "a/", "b/", "a/a/", "a/b/", "b/a/b/"]
    return folder.write({p + name: "" for p in prefixes for name in ("ab", "a.x", "b.x", "keep")})


@given(top=RULES, nested=RULES)
def test_ignore_rules_agree_with_git(repository, top, nested):
    repository.write({".gitignore": "\n".join([*top, "!keep"]), "a/.gitignore": "\n".join(nested)})
    command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
    expected = subprocess.check_output(command, cwd=repository.root, text=True).splitlines()
    assert repository.paths("find", type="file") == sorted(expected)
