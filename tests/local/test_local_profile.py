"""The embedded model's whole path, with its one reply given: what it is offered, and the answer."""

import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from langchain_core.language_models import GenericFakeChatModel

from dagrep import FilesystemAgent
from dagrep.agent.engine import Engine
from dagrep.agent.local import prompts, queries
from dagrep.agent.local.offer import offer
from dagrep.agent.local.profile import NO_ANSWER
from dagrep.agent.local.tables import Column, Table
from dagrep.tools.call.call import Call, Limits
from support.gbnf import as_regex

FILLER = "".join(f"Paragraph {n} of the story goes on and on.\n\n" for n in range(40))
PRINTABLE = st.characters(min_codepoint=32, max_codepoint=126)
PROJECT = {
    "README.md": f"# Tern\n\nTern is a small server for booking ferries.\n\n{FILLER}"
    "## Installing\n\n    pip install tern\n",
    "pyproject.toml": '[project]\nname = "tern"\nrequires-python = ">=3.10"\n'
    'dependencies = [\n    "anchor>=2",\n    "buoy",\n]\n',
    "src/__init__.py": '__version__ = "4.2.0"\n',
    "src/cart.py": "class Tern:\n    pass\n\n\ndef checkout(cart):\n    pass  # TODO see #n1\n",
    "src/deep/pay.js": "// TODO a\nlet x;\n\n/**\n * Gives the money back.\n */\n\n"
    "function payBack(order) {\n  return 1; // TODO b\n}\n",
    "CHANGELOG.md": "# 1.0\n\nThe oldest Python that it supports is 2.7.\n",
    "notes.md": "# Parking\n\nGuests may park for 4 hours.\n",
}
DATA = {
    "ships.csv": "ship,home port,tons,built,password\nAurora,Oslo,900,2001-05-01,hunter2\n"
    "Bris,Oslo,40,2011-06-01,swordfish\nO'Hara,Malmö,7,2011-07-01,letmein\n",
    "towns.csv": "town,state\nMany,LA\nRuston,LA\nSalem,OR\n",
    "rain_oslo.csv": "year,mm\n2020,800\n2021,700\n",
    "secrets.yaml": "- name: Aurora\n- name: Bris\n",
    **{f"sales_{year}.csv": f"item,amount\nrope,{year - 2000}\nsail,1\n" for year in (2021, 2022)},
}


class Local(GenericFakeChatModel):
    embedded: bool = True


def built(tmp_path_factory, files):
    root = tmp_path_factory.mktemp("first")
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return built(tmp_path_factory, PROJECT)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return built(tmp_path_factory, DATA)


def offered(folder, question, earlier="", room=600):
    return offer(Call(Engine(folder).open(), Limits()), question, earlier, room)


def ask(folder, question, reply):
    return FilesystemAgent(folder, Local(messages=iter([reply])), cache=False).chat(question)


@pytest.mark.parametrize(
    ("question", "read"),
    [
        ("what is this project?", "booking ferries"),
        ("How do I install it?", "pip install tern"),
        ("What does it depend on?", '"buoy"'),
        ("Which Python do I need?", ">=3.10"),
        ("What version is this?", "4.2.0"),
        ("current version number?", "4.2.0"),
        ("When was the oldest Python changed?", "2.7"),
        ("where is checkout defined", "[src/cart.py: checkout]\ndef checkout(cart):"),
        ("What does payBack do?", "Gives the money back."),
        ("How long may guests park at Tern?", "[notes.md]\n# Parking\nGuests may park for 4"),
    ],
)
def test_the_lines_that_answer_are_read_and_little_else(code, question, read):
    text = str(offered(code, question))
    assert read in text
    assert len(text) <= 600


@pytest.mark.parametrize(("question", "room"), [("Is the moon full?", 600), ("What is this?", 0)])
def test_nothing_is_read_if_nothing_fits_or_the_look_is_off(code, question, room):
    assert str(offered(code, question, room=room)) == ""


def test_an_old_release_is_no_evidence_for_today(code):
    text = str(offered(code, "What is the oldest Python that it supports?"))
    assert ">=3.10" in text
    assert "2.7" not in text


def test_a_follow_up_is_looked_up_with_the_question_before(code):
    assert "4 hours" in str(offered(code, "And on Sundays?", "May guests park?"))


def test_a_sentence_comes_with_the_line_that_bears_it_out(code):
    record = ask(code, "How long may guests park?", "They may park for four hours.")
    assert record.answer == (
        "They may park for four hours.\n\n- notes.md:3: Guests may park for 4 hours."
    )
    assert [(c.path, c.line, c.verified) for c in record.citations] == [("notes.md", 3, True)]
    assert [finding.name for finding in record.look.findings] == ["notes.md"]


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        (
            "Are refunds allowed?",
            "Refunds are not allowed after use.",
            "Refunds are allowed after use.",
        ),
        ("When is the desk staffed?", "It is staffed at night.", "It is not staffed at night."),
        ("What is the timeout in job.py?", "The timeout is 30.", "The timeout is 5."),
    ],
)
def test_true_words_that_are_put_together_wrongly_are_not_said(tmp_path, question, right, wrong):
    (tmp_path / "refunds.md").write_text("Refunds are not allowed after use.\n")
    (tmp_path / "desk.md").write_text("The desk is staffed at night.\n")
    (tmp_path / "job.py").write_text("timeout = 30\nretries = 5\n")
    assert ask(tmp_path, question, right).answer.startswith(right)
    assert ask(tmp_path, question, wrong).answer.startswith(NO_ANSWER)


def test_words_for_code_may_be_about_a_table(tmp_path):
    (tmp_path / "orders.csv").write_text("id,payment method,state\n1,card,late\n2,cash,sent\n")
    for question in ("How many payment methods are there?", "How many order lines were late?"):
        assert [table.name for table in offered(tmp_path, question).tables] == ["orders"]


def test_a_data_file_that_is_named_comes_before_prose_about_it(tmp_path):
    (tmp_path / "birds.csv").write_text("kind,grams\ntern,100\ngull,900\n")
    (tmp_path / "notes.md").write_text("The rows and columns of birds.csv have been checked.\n")
    assert [each.name for each in offered(tmp_path, "How many rows in birds.csv?").tables] == [
        "birds"
    ]
    assert "Columns: kind, grams" in str(offered(tmp_path, "What columns does birds.csv have?"))


def test_a_count_must_keep_to_the_language_and_the_folder_that_are_named(code):
    every = "SELECT count(*) FROM files"
    assert ask(code, "How many Python files are there?", every).answer.startswith(NO_ANSWER)
    assert ask(code, "How many files are in the tests folder?", every).status == "limit"
    assert "| 7 |" in ask(code, "How many files are in this folder?", every).answer


def test_an_edited_plan_shows_its_results(code):
    def edit(request):
        action = {"name": "run_plan", "args": {"plan": 'n1 = wc(path="notes.md")'}}
        return {"decisions": [{"type": "edit", "edited_action": action}]}

    model = Local(messages=iter(["SELECT count(*) FROM files"]))
    agent = FilesystemAgent(code, model, cache=False, review_plan=True, approve=edit)
    assert "| notes.md | 3 |" in agent.chat("How many files are in src?").answer


def test_a_quoted_line_stays_as_it_is(tmp_path):
    (tmp_path / "log.txt").write_text("The crash is at cart.py:9, says #n1.\n")
    record = ask(tmp_path, "Where is the crash?", "It is in cart.py.")
    assert record.answer.endswith("- log.txt:1: The crash is at cart.py:9, says #n1.")
    assert [citation.path for citation in record.citations] == ["log.txt"]


@pytest.mark.parametrize(
    "reply",
    [
        "NONE",
        "Guests may park for 3 hours.",  # the number of the line
        "Guests may park for five hours.",
        "Guests may park for 4 hours in Bergen.",
        "They may park for 4 hours, says parking_rules.txt.",
        "Parking is free whenever the harbour office stays open.",
        "The hours are not mentioned.",
        "Guests may park.",
    ],
)
def test_what_the_lines_do_not_bear_out_is_not_said(code, reply):
    record = ask(code, "How long may guests park?", reply)
    assert record.answer.startswith(NO_ANSWER)
    assert "OPENAI_API_KEY" in record.answer
    assert "park" not in record.answer


def assert_answered(folder, question, query, shown):
    assert as_regex(queries.grammar(offered(folder, question).tables, question)).fullmatch(query)
    record = ask(folder, question, query)
    assert shown in record.answer
    assert "That is the result of" in record.answer
    assert (record.status, record.usage.model_calls) == ("answered", 1)


@pytest.mark.parametrize(
    ("question", "query", "shown"),
    [
        ("How many py files are in src?", "SELECT count(*) FROM files WHERE extension = 'py'", 2),
        ("How many files are in src/deep?", "SELECT count(*) FROM files", 1),
        ("How many folders does src have?", "SELECT count(*) FROM folders", 1),
        ("How many lines has cart.py?", "SELECT sum(lines) FROM files", 6),
        ("How many classes are in src?", "SELECT count(*) FROM definitions", 1),
        ("How many TODOs are there?", "SELECT count(*) FROM lines", 3),
        ("How many files mention TODO?", "SELECT count(*) FROM files", 2),
        ("Which file contains the text 'see #n1'?", "SELECT path FROM files", "src/cart.py"),
        ("The biggest file?", "SELECT path FROM files ORDER BY size DESC LIMIT 1", "README.md"),
    ],
)
def test_the_folder_is_counted_by_a_query(code, question, query, shown):
    assert_answered(code, question, query, f"- |\n| {shown} |")


@pytest.mark.parametrize(
    ("question", "query", "shown"),
    [
        ("How many tons has the o'hara?", "SELECT tons FROM ships WHERE ship = 'O''Hara'", 7),
        ("Ships built in 2011?", "SELECT count(*) FROM ships WHERE year(built) = 2011", 2),
        (
            "Which port has most ships?",
            'SELECT "home port" FROM ships GROUP BY "home port" ORDER BY count(*) DESC LIMIT 1',
            "Oslo",
        ),
        ("how many towns are listed", "SELECT count(*) FROM towns", 3),
        ("Which states have towns?", "SELECT state FROM towns", "LA |\n| OR"),
        ("Total amount of sales?", "SELECT sum(amount) FROM sales", 45),
        ("Total amount of sales in 2022?", "SELECT sum(amount) FROM sales_2022", 23),
    ],
)
def test_data_is_answered_by_a_query(data, question, query, shown):
    assert_answered(data, question, query, f"- |\n| {shown} |")


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("How many tons has the Aurora?", "SELECT sum(tons) FROM ships"),
        ("How many ships have over 100 tons?", "SELECT count(*) FROM ships"),
        ("How many ships have over 5 tons?", "SELECT count(*) FROM ships WHERE tons > 50"),
        ("How many ships are not the Bris?", "SELECT count(*) FROM ships WHERE ship = 'Bris'"),
        ("How many tourists visit the ships in summer?", "SELECT count(*) FROM ships"),
        ("How many tons has the ship Zed?", "SELECT tons FROM ships WHERE ship = 'Zed'"),
        ("How many ships are from Rome?", "SELECT count(*) FROM ships WHERE ship = 'Rome'"),
        ("Which ship has most tons?", "The Aurora has most."),
    ],
)
def test_a_query_for_another_question_or_a_guess_is_no_answer(data, question, reply):
    assert ask(data, question, reply).answer.startswith(NO_ANSWER)


@pytest.mark.parametrize(
    ("folder", "question", "reply"),
    [
        ("data", "How many ships are there?", "NONE"),
        ("data", "How many items are in sales?", "SELECT count(*) FROM sales"),
        ("data", "Which ship is heaviest?", "SELECT weight FROM ships"),
        ("data", "Which ship is heaviest?", "SELECT max(tons) FROM ships"),
        ("code", "How long is cart.py, in lines?", "SELECT count(*) FROM files"),
        ("code", "How many TODOs are there?", "SELECT count(*) FROM lines WHERE text = 'a'"),
    ],
)
def test_the_grammar_rules_out_common_slips(request, folder, question, reply):
    tables = offered(request.getfixturevalue(folder), question).tables
    assert tables
    assert not as_regex(queries.grammar(tables, question)).fullmatch(reply)


def test_tables_show_the_values_to_ask_for_and_no_secret(data):
    text = str(offered(data, "What is the password of the ship Aurora?"))
    assert "'Aurora'" in text
    assert not re.search("hunter2|secrets", text)


def test_a_folder_of_data_and_a_table_can_be_described(data):
    assert "rain_oslo.csv" in str(offered(data, "What data is in here?"))
    record = ask(data, "What columns has rain_oslo.csv?", "It has year and mm.")
    assert record.answer.endswith("- rain_oslo.csv: Columns: year, mm")


def test_a_mistyped_path_fails_with_the_nearest(code):
    record = ask(code, "How many files are in src/depe?", "SELECT count(*) FROM files")
    assert record.status == "limit"
    assert "did you mean 'src/deep'" in record.answer


@settings(max_examples=5, phases=[Phase.generate])
@given(st.data())
def test_whatever_the_grammar_allows_runs(data, drawn):
    grammar = queries.grammar(offered(data, "Ships?").tables, "Ships?")
    grammar = re.sub("(?m)^day ::= .*", "day ::= \"'2011-02-03'\"", grammar)  # one that exists
    query = drawn.draw(st.from_regex(as_regex(grammar), fullmatch=True, alphabet=PRINTABLE))
    assert [node.status for node in ask(data, "Ships?", query).nodes] == ["completed"]


def test_the_examples_in_the_prompt_obey_the_grammar():
    def table(name, **kinds):
        return Table(name, name, "", [Column(*each) for each in kinds.items()])

    trips = table("trips", day="date", ship="text", state="text", tons="number")
    farms = table("farms", **{"Name": "text", "Total area": "number"})
    examples = re.findall(r"\[assistant\]\n(.*)", prompts.QUERYING)
    assert len(examples) > 3
    assert all(map(as_regex(queries.grammar([trips, farms], "Fuel?")).fullmatch, examples))
