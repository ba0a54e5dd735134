import pytest

from dagrep.tools.code import sections
from dagrep.tools.core.errors import ToolError

CART = """class Cart:
    @property
    def size(self):
        return 1

    @size.setter
    def size(self, value):
        pass


def size():
    return Cart().size
"""
GUIDE = """---
title: Guide
---
# Guide

## Install ##

```sh
# not a heading
```

### On C#
Text.

Use
---
More.
"""


def spans(result):
    return [(row["name"], row["line"], row["end_line"]) for row in result.rows]


def test_a_name_gives_every_definition_whole(folder, either_search):
    folder.write({"shop/cart.py": CART, "b.go": "func size() {}\n", "c.py": "size = 1\n"})
    result = folder.run("outline", name="size")
    assert result.column("text") == [
        "func size() {}",
        "    @property\n    def size(self):\n        return 1",
        "    @size.setter\n    def size(self, value):\n        pass",
        "def size():\n    return Cart().size",
    ]
    assert (result.note_texts, result.complete) == ([], True)


@pytest.mark.parametrize(
    "name", ["Cart.size", "Cart::size", "`Cart.size()`", "shop.cart.Cart.size"]
)
def test_a_method_may_be_named_with_its_class(folder, either_search, name):
    result = folder.write({"shop/cart.py": CART}).run("outline", name=name)
    assert spans(result) == [("size", 2, 4), ("size", 6, 8)]


@pytest.mark.parametrize("name", ["art.size", "Size", "siz", "Other.size"])
def test_a_near_name_finds_nothing_and_says_so(folder, name):
    result = folder.write({"cart.py": CART}).run("outline", name=name)
    assert not result.rows
    assert f"is named {name!r}" in result.note_texts[0]


def test_several_names_are_read_at_once_and_one_that_is_missing_is_told(folder):
    folder.write({"a.py": "def one(): ...\ndef two(): ...\n", "b.py": "def three(): ...\n"})
    found = folder.run("outline", name=["three", "one"])
    assert ([row["name"] for row in found.rows], found.notes) == (["one", "three"], [])
    partly = folder.run("outline", name=["one", "four"])
    assert [row["name"] for row in partly.rows] == ["one"]
    assert [note.text for note in partly.notes if note.is_doubt] == [
        "No definition or heading is named 'four'; grep finds variables."
    ]


@pytest.mark.parametrize("name", ["", " ", ".", "a\nb", []])
def test_a_blank_name_is_refused(folder, name):
    with pytest.raises(ToolError, match="give one name"):
        folder.run("outline", name=name)


def test_markdown_headings_reach_over_their_subsections(folder, either_search):
    result = folder.write({"guide.md": GUIDE}).run("outline")
    assert spans(result) == [
        ("Guide", 4, 17),
        ("Install", 6, 14),
        ("On C#", 12, 14),
        ("Use", 15, 17),
    ]
    assert result.column("parent") == [None, "Guide", "Install", "Guide"]
    assert folder.texts("outline", name="on c#") == ["### On C#\nText.\n"]


@pytest.mark.parametrize("path", ["a.rst", "a.txt", "README"])
def test_underlines_rank_in_order_of_use(folder, path):
    text = "=====\nTitle\n=====\n\nPart\n~~~~\nSome words\nin two lines\n----\n\nNext\n~~~~\n"
    result = folder.write({path: text}).run("outline")
    assert spans(result) == [("Title", 2, 12), ("Part", 5, 10), ("Next", 11, 12)]


def test_a_syntax_error_hides_no_other_definition(folder):
    text = "def first():\n    x = call(1,\n\nclass Later:\n    def method(self):\n        pass\n"
    result = folder.write({"a.py": text}).run("outline")
    assert result.column("name") == ["first", "Later", "method"]
    assert spans(result)[1:] == [("Later", 4, 6), ("method", 5, 6)]


def test_a_macro_that_the_parser_does_not_know(folder):
    text = "static int sizes[] __initdata = {\n\t1,\n};\n\nint __init start(void)\n{\n}\n"
    result = folder.write({"a.c": text}).run("outline")
    assert spans(result) == [("sizes", 1, 3), ("start", 5, 7)]
    assert result.column("kind") == ["variable", "function"]
    assert "partly by indentation" in result.note_texts[0]


@pytest.mark.parametrize(
    "text",
    [
        "struct __packed it {\n\tint a;\n};",
        "static __printf(1, 2) void it(char *a)\n\n{\n}",
        "#define it *pointer",
        "class A {\n  int it() { return 1; };\n};",
        "class A {\n  using it = int;\n};",
        "typedef int\n(*it)(void);",
        "static const struct ops\nit = {\n\t1,\n};",
    ],
)
def test_a_c_definition_is_told_from_its_uses(folder, text):
    uses = "void f(struct it *a)\n{\n\tit(1);\n}\n"
    folder.write({"a.h": f"{uses}\n{text}\n", "b.c": uses})
    assert folder.paths("outline", name="it") == ["a.h"]


def test_an_unsupported_language_is_not_taken_for_an_empty_one(folder):
    folder.write({"a.hs": "main = pure ()\n"})
    for written in ({}, {"name": "main"}):
        result = folder.run("outline", **written)
        assert "No outline for this kind of file (try grep): a.hs" in result.note_texts
        assert not result.complete


def test_too_large_a_file_is_refused_and_the_rest_are_read(folder, monkeypatch):
    monkeypatch.setattr(sections, "MAX_BYTES", 100)
    result = folder.write({"a.py": CART, "b.py": "def b(): ...\n"}).run("outline")
    assert (result.column("name"), result.complete) == (["b"], False)
    assert "too much to outline" in result.note_texts[0]


def test_secrets_stay_withheld(folder, either_search):
    folder.options = {"deny": ["private.py"]}
    folder.write({"private.py": CART})
    assert not folder.run("outline").rows
    assert not folder.run("outline", name="Cart").rows


def test_a_stopped_call_is_incomplete(folder):
    call = folder.write({"a.py": CART}).call()
    call.stop()
    result = folder.run("outline", call)
    assert (result.rows, result.complete) == ([], False)


def test_names_may_come_from_any_number_of_rows(folder, data):
    folder.write({"a.py": "def one(): ...\ndef two(): ...\ndef three(): ...\n"})
    listed = folder.run("outline")
    for names, found in [
        (data(["one", None, "three", "", "one"], "name"), ["one", "three"]),
        (data(listed.rows[:2]), ["one", "two"]),
        (data([], "name"), []),
    ]:
        result = folder.run("outline", name=names)
        assert (result.column("name"), result.columns[-1]) == (found, "text")
