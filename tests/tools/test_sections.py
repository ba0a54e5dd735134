import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dagrep.tools.call.collector import Collector
from dagrep.tools.code import sections
from dagrep.tools.code.indentation import Nesting
from dagrep.tools.code.languages import language_of
from dagrep.tools.scope.scope import Scope


def sections_of(folder, path, text):
    call = folder.write({path: text}).call()
    with Scope(Collector(call), ()) as scope, scope.open(path) as file:
        finder = sections.section_finder(call, file)
    return [finder(number) for number in range(1, text.count("\n") + 1)]


def test_a_line_is_under_the_nearest_heading(folder):
    text = "intro\n### Ann (id: 7)\nage: 3\n\nBob\n===\nage: 4\n"
    expected = [None, *["Ann (id: 7)"] * 3, *["Bob"] * 3]
    assert sections_of(folder, "people.txt", text) == expected


@pytest.mark.parametrize("path", ["a.yaml", "a.log", "Makefile", "requirements.txt", "a.py"])
def test_a_comment_is_not_a_heading(folder, path):
    assert sections_of(folder, path, "# comment\nvalue\n") == [None, None]


def test_a_rule_between_records_is_not_an_underline(folder):
    assert set(sections_of(folder, "a.txt", "name: Ann\nage: 3\n-----\nname: Bob\n")) == {None}


def test_a_definition_ends(folder):
    text = "def a():\n    pass\n\n# about b\nb = 1\n"
    assert sections_of(folder, "a.py", text) == ["a", "a", None, None, None]


def test_a_quote_in_a_comment_does_not_swallow_the_file(folder):
    text = '# use """ for these\ndef a():\n    """Doc."""\n    pass\n'
    assert sections_of(folder, "a.py", text) == [None, "a", "a", "a"]


def test_a_function_may_have_more_labels_than_code(folder):
    text = "int f(int a)\n{\n\tswitch (a) {\n" + "\tcase A:\n" * 600 + "\t\treturn 1;\n\t}\n}\n"
    assert set(sections_of(folder, "a.c", text)) == {"f"}


def test_a_huge_file_has_no_sections(folder, monkeypatch):
    monkeypatch.setattr(sections, "MAX_BYTES", 10)
    assert sections_of(folder, "a.txt", "# Title\nsome text\n") == [None, None]


LINES = ["def a():", "class B {", "int c(void)", "{", "}", "):", "", "# x", "@d", '"""', "e \\"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    lines=st.lists(st.tuples(st.sampled_from(["", " ", "    ", "\t"]), st.sampled_from(LINES))),
    path=st.sampled_from(["a.py", "a.cpp", "a.java"]),
    chance=st.randoms(),
)
def test_a_section_does_not_depend_on_which_other_lines_were_asked(lines, path, chance):
    text, language = "\n".join(map("".join, lines)), language_of(path)
    numbers = list(range(len(lines) + 2))
    chance.shuffle(numbers)
    shared = Nesting(text, language)
    alone = [Nesting(text, language).section(number) for number in numbers]
    assert [shared.section(number) for number in numbers] == alone
