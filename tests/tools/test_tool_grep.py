import re

import pytest

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.references import Spliced
from dagrep.tools.fs.opener import Opener

pytestmark = pytest.mark.usefixtures("either_search")


def test_literals_and_regular_expressions(folder):
    folder.write({"a": "load(x)\n$9.50\n--force\ncat\ndog\n"})
    for text in ("load(x)", "$9.50", "--force"):
        assert folder.texts("grep", pattern=text, literal=True) == [text]
    assert folder.texts("grep", pattern="cat|dog") == ["cat", "dog"]
    assert folder.texts("grep", pattern=["cat", 9]) == ["$9.50", "cat"]
    assert "write a|b" in folder.notes("grep", pattern=r"cat\|dog")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("load(", "unclosed group"), ("(?<=a)b", "look-around"), ("a\nb", "cannot span lines")],
)
def test_a_bad_pattern_is_a_fixable_error(folder, pattern, cause):
    with pytest.raises(ToolError, match=f"invalid regular expression: .*{cause}"):
        folder.write({"a": "load(x)\n"}).run("grep", pattern=pattern)


def test_options_and_modes(folder):
    folder.write({"b": "Cat cat\ncats\n", "a/c": "cat\n", "z": "dog\n"})
    assert folder.texts("grep", pattern="CAT", ignore_case=True, word=True) == ["cat", "Cat cat"]
    assert folder.paths("grep", pattern="cat", recursive=False) == ["b", "b"]
    assert folder.paths("grep", pattern="cat", path=[".", "a", "b"], mode="files") == ["a/c", "b"]
    assert folder.run("grep", pattern="cat", mode="count").column("count") == [1, 2]


def test_a_bom_and_crlf_are_clean(folder):
    folder.write({"a": "\ufefffirst=1\r\ntotal=42\r\n"})
    assert folder.texts("grep", pattern=r"^\w+=\d+$") == ["first=1", "total=42"]
    assert folder.run("grep", pattern="=(?P<n>.*)").column("n") == [1, 42]


def test_named_groups_give_a_row_for_each_match(folder):
    folder.write({"a": "x=1 y=2.50!\nnothing\nz=-3\n"})
    result = folder.run("grep", pattern=r"(?P<key>\w)=(?<value>[-\d.]+)(?P<bang>!)?")
    assert [tuple(row.values())[1:] for row in result.rows] == [
        (1, "x=1 y=2.50!", None, "x", 1, None),
        (1, "x=1 y=2.50!", None, "y", 2.5, "!"),
        (3, "z=-3", None, "z", -3, None),
    ]
    assert folder.run("grep", pattern=r"\(?P<a>|[(?P<b>]").columns == (
        "path",
        "line",
        "text",
        "section",
    )
    with pytest.raises(ToolError, match="another name"):
        folder.run("grep", pattern="(?P<path>x)")


@pytest.mark.parametrize(
    ("name", "values"),
    [("id", ["007", "12"]), ("version", ["3.10", "3.9"]), ("n", ["1.2.3", "4"]), ("n", ["9" * 30])],
)
def test_captures_that_only_look_like_numbers_stay_text(folder, name, values):
    folder.write({"a": "\n".join(values)})
    assert folder.run("grep", pattern=f"(?P<{name}>.+)").column(name) == values


def test_context_gives_each_match_its_own_snippet(folder):
    folder.write({"a": "hit\nhit\n3-a:b\n4\n5\n6\n7\nhit\n", "b": "1\nhit\n"})
    rows = folder.run("grep", pattern="hit", context=1).rows
    assert [(row["start_line"], row["end_line"], row["snippet"]) for row in rows] == [
        (1, 2, "hit\nhit"),
        (1, 3, "hit\nhit\n3-a:b"),
        (7, 8, "7\nhit"),
        (1, 2, "1\nhit"),
    ]


def test_a_match_names_its_section(folder):
    folder.write({"a.py": "x = 1\ndef f():\n    x = 2\n", "b.md": "# Title\nx = 3\n"})
    for written in ({"pattern": "x ="}, {"pattern": "x = (?P<n>.)", "context": 1}):
        assert folder.run("grep", **written).column("section") == [None, "f", "Title"]


def test_referenced_values_are_data(folder, data):
    folder.write({"a": "a.b\naxb\nf(x) y\ndef a.b\ndef a.bc\n"})
    names = data(["a.b", "f(x) y", "", None], "name")
    assert folder.texts("grep", pattern=Spliced(("^", names, "$"))) == ["a.b", "f(x) y"]
    for literal in (False, True):
        pattern = Spliced(("def ", names))
        assert folder.texts("grep", pattern=pattern, literal=literal, word=True) == ["def a.b"]
        for nothing in (data([], "name"), data([""], "name"), [], Spliced(("a", data([], "n")))):
            assert folder.texts("grep", pattern=nothing, literal=literal) == []


def test_very_many_referenced_values(folder, data):
    folder.write({"a": "name_29999\nname_30000\n"})
    names = data([f"name_{n}" for n in range(30_000)], "name")
    assert folder.texts("grep", pattern=names, word=True) == ["name_29999"]


def test_a_long_line_is_cut_around_the_match(folder):
    folder.write({"a.json": "é" * 750_000 + "<needle=7>" + "y" * 1_500_000})
    result = folder.run("grep", pattern=r"needle=(?P<n>\d)")
    [row] = result.rows
    assert (row["text"][:2], row["text"][-2:], row["n"]) == ("…é", "y…", 7)
    assert "<needle=7>" in row["text"]
    assert len(row["text"]) < 1_000
    assert "cut" in result.note_texts[0]
    assert "too long" in folder.notes("grep", pattern="(?P<all>y+)")


def test_a_binary_file_is_never_a_silent_miss(folder):
    folder.write({"a.bin": b"\0needle"})
    assert "Binary" in folder.notes("grep", pattern="needle", path="a.bin")
    folder.write({"b.png": b"\x89PNG\0needle"})
    assert re.search("Binary.*a.bin.*b.png", folder.notes("grep", pattern="needle"))


def test_every_match_is_counted_across_batches(folder, data, monkeypatch):
    monkeypatch.setattr("dagrep.tools.grep.grep.batch_size", lambda: 50)
    monkeypatch.setattr("dagrep.tools.ripgrep.prefilter._FIRST_SHARE_FILES", 10)
    names = sorted(f"{n % 7}/{n}" for n in range(137))
    found = folder.write(dict.fromkeys(names, "TODO\n")).run("grep", pattern="TODO")
    assert found.column("path") == names
    assert folder.run("count", input=data(found.rows)).rows == [{"count": 137}]


def test_a_large_search_names_its_binary_files_without_opening_them(folder, monkeypatch):
    folder.write({f"{n}.png": b"\x89PNG\0\0" for n in range(70)} | {"a.txt": "hay\n"})
    opened, real = [], Opener.open
    monkeypatch.setattr(Opener, "open", lambda self, path: opened.append(path) or real(self, path))
    assert "0.png" in folder.notes("grep", pattern="needle")
    assert opened == []


def test_files_that_may_hold_text_are_counted_however_many_match(folder):
    folder.write({f"{n}.txt": "needle\n" for n in range(70)} | {"a.o": b"\x7fELF\0"})
    folder.write({"scan.png": b"\x89PNG\0", "odd.bin": b"\0\1\2", "a.7z": b"7z\xbc\xaf\0"})
    result = folder.run("grep", pattern="needle")
    assert (len(result.rows), result.complete) == (70, False)
    named = re.findall(r"\w+\.(?:o|png|bin|7z)\b", " ".join(result.note_texts))
    assert sorted(named) == ["a.7z", "odd.bin", "scan.png"]
