"""grep, find and wc agree with GNU's on generated trees."""

import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dagrep.tools.ripgrep import prefilter

if b"GNU" not in subprocess.run(["wc", "--version"], capture_output=True).stdout:
    pytest.skip("needs GNU tools", allow_module_level=True)

PATHS = st.tuples(
    st.lists(st.sampled_from(["src", ".hid", "a b"]), max_size=3),
    st.sampled_from(["a.py", "b.py", "ab.md", ".c.py", "x:1", "-n", "new\nline", "[a].py"]),
).map(lambda parts: "/".join([*parts[0], parts[1]]))
WORDS = st.sampled_from(["a", "ab", "Ab", "é", "b.", "12", " ", " ", "\t", "\n", "\n"])
TREES = st.dictionaries(PATHS, st.lists(WORDS, max_size=25).map("".join), min_size=1, max_size=8)


def gnu(folder, *command):
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    done = subprocess.run(command, cwd=folder.root, env=environment, capture_output=True, text=True)
    assert not done.stderr
    return done.stdout


@given(
    tree=TREES,
    pattern=st.sampled_from(["a", "^a", "b$", "a|12", "[0-9]+", "b.", "(ab)+ ", "^$", "é"]),
    option=st.sampled_from([("-E", None), ("-F", "literal"), ("-Ei", "ignore_case")]),
    few_files=st.sampled_from([0, 64]),
)
def test_grep(new_folder, tree, pattern, option, few_files):
    folder, (flag, name) = new_folder().write(tree), option
    expected, rest = [], gnu(folder, "grep", "-rnZ", flag, "-e", pattern, ".")
    while rest:
        path, rest = rest.split("\0", 1)
        line, rest = rest.split("\n", 1)
        number, text = line.split(":", 1)
        expected.append((path[2:], int(number), text))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prefilter, "FEW_FILES", few_files)
        result = folder.run("grep", pattern=pattern, **({name: True} if name else {}))
    assert [(row["path"], row["line"], row["text"]) for row in result.rows] == sorted(expected)


@given(
    tree=TREES,
    glob=st.sampled_from(["*", "*.py", "a*", "?.py", "[ab]*", "[!a]*", "src", "*e", ".*"]),
    kind=st.sampled_from("fd"),
)
def test_find(new_folder, tree, glob, kind):
    folder = new_folder().write(tree)
    found = gnu(folder, "find", "-mindepth", "1", "-name", glob, "-type", kind, "-printf", "%P\\0")
    assert folder.paths("find", name_pattern=glob, type=kind) == sorted(found.split("\0")[:-1])


@given(tree=TREES)
def test_wc(new_folder, tree):
    folder = new_folder().write(tree)
    lines = gnu(folder, "wc", "--", *sorted(tree)).splitlines()[: len(tree)]
    rows = folder.run("wc", path=".").rows
    assert [row["path"] for row in rows] == sorted(tree)
    assert [[row["lines"], row["words"], row["bytes"]] for row in rows] == [
        [int(count) for count in line.split()[:3]] for line in lines
    ]
