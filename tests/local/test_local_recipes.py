"""A weak model's whole path, with its one reply given: grammar, plan and answer."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.language_models import GenericFakeChatModel

from dagrep import FilesystemAgent
from dagrep.agent.engine import Engine
from dagrep.agent.local import prompts
from dagrep.agent.local.mentions import mentions
from dagrep.agent.local.recipes import RECIPES, expand, recipe_grammar
from dagrep.agent.loop.run import check_plan
from dagrep.agent.plan.parser import parse_plan
from dagrep.tools.call.call import Call, Limits
from support.gbnf import as_regex

FILES = {
    "src/cart.py": "MAX_ITEMS = 12\n\n\n@final\nclass Cart:\n    size = 3  # TODO see #n1\n",
    "src/deep/pay.py": "# TODO a\n# TODO b\n",
    "src/notes.md": "# Parking\n\nGuests may park for 4 hours.\nTODO\n",
    "app.ini": "MAX_ITEMS = 9\n",
    "ships.csv": "ship,home port,tons\nAurora,Oslo,900\nBris,Oslo,40\nCeres,Malmö,7\n",
    "secrets.yaml": "- name: Aurora\n- name: Bris\n",
}


class Weak(GenericFakeChatModel):
    embedded: bool = True
    weak: bool = True


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("recipes")
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def found_in(folder, question):
    return mentions(Call(Engine(folder).open(), Limits()), question)


def ask(folder, question, call):
    return FilesystemAgent(folder, Weak(messages=iter([f"n1 = {call}"])), cache=False).chat(
        question
    )


CASES = [
    ("Where is Cart?", 'definition(name="Cart", path=".")', "- src/cart.py:5: class Cart:"),
    ("MAX_ITEMS?", 'definition(name="MAX_ITEMS", path=".")', "- app.ini:1: MAX_ITEMS = 9\n- src/"),
    ("How long may guests park?", 'search(path=".")', "- src/notes.md:3: Guests may park for 4"),
    ("Who says 'see #n1'?", 'find_text(exact="see #n1", path=".")', "- src/cart.py:6: size = 3"),
    (
        "What is in pay.py?",
        'read(file="src/deep/pay.py")',
        "src/deep/pay.py begins:\n\n```\n# TODO",
    ),
    ("List src/deep", 'list_files(folder="src/deep", glob="*")', "1.\n\n| path |"),
    (
        "Longest?",
        'find_largest(folder=".", glob="*.py", measure="lines")',
        "- |\n| src/cart.py | 6",
    ),
    ("Python in src?", 'count_files(folder="src", glob="*.py")', "`*.py` in src, at any depth: 2."),
    ("Named pay.py?", 'count_files(folder=".", glob="pay.py")', "at any depth: 1."),
    ("Is MAX_ITEMS set?", 'search(path=".")', "MAX_ITEMS = 9\n- src/cart.py:1: MAX_ITEMS = 12"),
    ("Folders in src?", 'count_folders(folder="src")', "Folders directly in src: 1."),
    ("Folders in src/deep?", 'count_folders(folder="src/deep")', "in src/deep: 0."),
    ("Lines in src?", 'count_lines(path="src", glob="*.py")', "named `*.py` in src: 8."),
    ("TODO?", 'count_matches(unit="files", text="TODO", path=".", glob="*.py")', "“TODO”: 2."),
    ("FIXME?", 'count_matches(unit="lines", text="FIXME", path=".", glob="*")', "“FIXME”: 0."),
    ("In cart.py?", 'count_definitions(kind="class", path="src/cart.py")', "src/cart.py: 1."),
    (
        "bris?",
        'search_table(table="ships.csv", where=["ship = Bris"])',
        "- |\n| Bris | Oslo | 40 |",
    ),
    (
        "Ships from Oslo over 100 tons?",
        'count_rows(table="ships.csv", where=["home port = Oslo", "tons > 100"])',
        "Records in ships.csv with home port = Oslo and tons > 100: 1.",
    ),
    ("All tons?", 'add_up(table="ships.csv", column="tons")', "tons in ships.csv: 947."),
    ("Ships?", 'rank_rows(table="ships.csv", column="tons", order="lowest")', "- |\n| Ceres"),
]


@pytest.mark.parametrize(("question", "call", "shown"), CASES, ids=[case[0] for case in CASES])
def test_a_recipe_is_offered_and_shows_its_result(folder, question, call, shown):
    assert as_regex(recipe_grammar(found_in(folder, question))).fullmatch(f"n1 = {call}")
    record = ask(folder, question, call)
    assert shown in record.answer
    assert (record.status, record.usage.model_calls) == ("answered", 1)
    assert all(citation.verified for citation in record.citations)


def test_every_recipe_has_a_case_and_an_example():
    assert {call.partition("(")[0] for _, call, _ in CASES} == RECIPES.keys()
    examples = re.findall(r"n1 = (\w+)(.*)", prompts.RECIPES)
    assert {name for name, _ in examples} == RECIPES.keys()
    for name, arguments in examples:
        assert parse_plan(expand(f"n1 = {name}{arguments}", "Why?")).nodes


@pytest.mark.parametrize(
    ("question", "call"),
    [
        ("Files in src/deep?", 'count_files(folder=".", glob="*")'),
        ("Files in src/deep?", 'count_files(folder="src/deep", glob="*.md")'),
        ("Classes in cart.py?", 'count_definitions(kind="class", path=".")'),
        ("Where is MAX_ITEMS?", 'definition(name="Where", path=".")'),
        ("Ships from Oslo?", 'count_rows(table="ships.csv")'),
        ("Ships from Oslo?", 'count_rows(table="ships.csv", where=["home port = Malmö"])'),
    ],
)
def test_what_the_question_does_not_say_is_ruled_out(folder, question, call):
    assert not as_regex(recipe_grammar(found_in(folder, question))).fullmatch(f"n1 = {call}")


def test_a_withheld_file_is_never_offered(folder):
    found = found_in(folder, "Is the name Aurora in secrets.yaml?")
    assert ([table.path for table in found.tables], found.files) == (["ships.csv"], [])


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from([*"\"'\\#(é`", " ", "#n2", "a_b", "src/deep", "x/y", "*.c"])),
    st.data(),
)
def test_whatever_the_grammar_allows_is_a_valid_plan(folder, pieces, data):
    question = f"Is '{''.join(pieces)}' in src/deep?"
    reply = data.draw(
        st.from_regex(as_regex(recipe_grammar(found_in(folder, question))), fullmatch=True)
    )
    assert parse_plan(reply).nodes[0].problem is None
    nodes = check_plan(Engine(folder), parse_plan(expand(reply, question)))
    assert [node.error for node in nodes if node.error] == []


def test_a_mistyped_path_fails_with_the_nearest(folder):
    question, call = "Files in src/depe?", 'count_files(folder="src/depe", glob="*")'
    assert as_regex(recipe_grammar(found_in(folder, question))).fullmatch(f"n1 = {call}")
    record = ask(folder, question, call)
    assert record.status == "limit"
    assert "did you mean 'src/deep'" in record.answer


def test_a_near_miss_says_that_it_is_one(folder):
    record = ask(folder, "Where is GuestParking?", 'definition(name="GuestParking", path=".")')
    assert "There is no exact match." in record.answer


def test_a_search_for_an_identifier_looks_for_its_definition_first(folder):
    assert ask(folder, "Is MAX_ITEMS set?", 'search(path=".")').nodes[0].tool == "outline"


def test_a_reply_that_was_cut_off_becomes_a_search(folder):
    assert "4 hours" in ask(folder, "May guests park?", 'count_files(folder="sr').answer
