"""ANSWER and its doubts, tables, citations and caveats."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.tools import tool

from dagrep.agent.answer.citations import Checker
from dagrep.tools.core.origin import Origin
from support.mock_openai import Stream, in_chunks
from support.plans import answer_text, node

TODOS = node("node1", "grep", pattern="TODO")
SIZES = node("node1", "wc", path="**/*.*")
OF_TODOS = "\n\nSources: src/main.py:2; src/server.py:2-3"
NONE = node("node1", "grep", pattern="absent")


@tool
def people() -> list[dict]:
    """List people."""
    return [{"name": "a", "age": None, "pets": 0}]


def test_a_count_costs_one_model_call(ask):
    tally = node("node2", "count", input="#node1", by="path")
    record = ask(TODOS + tally + "ANSWER: There are #node1.rows TODOs:\n#node2")
    assert record.usage.model_calls == 1
    assert record.answer == answer_text(ask.events)
    assert record.answer.splitlines()[::2] == [
        "There are 3 TODOs:",
        "| path | count |",
        "| src/server.py | 2 |",
        "",
    ]
    assert record.answer.endswith("|\n\nSources: src/main.py:2; src/server.py:2-3")


DOUBTS = {
    "a node failed": (TODOS + node("node2", "cat", path="gone") + "ANSWER: #node1.rows", {}),
    "it is empty": (NONE + "ANSWER: Found:\n#node1", {}),
    "an ancestor is empty": (
        NONE + node("a", "ls") + node("b", "combine", ["node1", "a"]) + "ANSWER: #b.rows",
        {},
    ),
    "it is incomplete": (TODOS + "ANSWER: #node1.rows", {"max_rows": 2}),
    "an ancestor is incomplete": (
        TODOS + node("a", "count", ["node1"]) + "ANSWER: #a.count",
        {"max_rows": 2},
    ),
    "a column that it uses is blank": (
        node("a", "people") + node("b", "count", ["a"], by="age") + "ANSWER: #b.count",
        {},
    ),
    "a value is null": (node("a", "people") + "ANSWER: Aged #a.age.", {}),
    "a value is zero": (node("a", "people") + "ANSWER: #a.pets pets.", {}),
    "a value is several rows": (TODOS + "ANSWER: It is in #node1.path.", {}),
    "a sort cut through a tie": (
        SIZES + node("a", "sort", ["node1"], by="lines", limit=1) + "ANSWER: #a.path",
        {},
    ),
    "a column is unknown": (TODOS + "ANSWER: It is #node1.colour.", {}),
    "a node is unknown": (TODOS + "ANSWER: #node1.rows of #node7.rows", {}),
    "a branch was not taken": (TODOS + node("a", "ls", unless="#node1") + "ANSWER: #a.rows", {}),
    "a reference is indexed": (TODOS + "ANSWER: #node1.rows, first #node1[0].path", {}),
    "a reference is in braces": (TODOS + "ANSWER: #node1.rows, in {node1.path}", {}),
    "it is a guess": (TODOS + "ANSWER: There are three.", {}),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_at_the_least_doubt_the_model_looks(ask, doubt):
    plan, chosen = DOUBTS[doubt]
    record = ask(plan, "I looked.", tools=[people], **chosen)
    assert record.answer.startswith("I looked.")
    assert record.usage.model_calls == 2


@pytest.mark.parametrize(
    ("plan", "answer"),
    [
        (node("a", "people") + node("b", "count", ["a"], by="name") + "ANSWER: #b.count", "1"),
        (
            SIZES
            + node("a", "sort", ["node1"], by="lines", descending=True, limit=1)
            + "ANSWER: #a.path",
            "src/server.py\n\nSources: src/server.py",
        ),
        (NONE + node("a", "wc", path="app.ini") + "ANSWER: #a.lines", "3\n\nSources: app.ini"),
    ],
)
def test_what_the_answer_does_not_rest_on_is_no_doubt(ask, plan, answer):
    assert ask(plan, tools=[people]).answer == answer


def test_a_later_round_may_end_with_an_answer(ask):
    record = ask(TODOS, f"REPLAN: count\n{node('a', 'count', input='#node1')}ANSWER: #a.count")
    assert (record.answer, record.usage.model_calls) == (f"3{OF_TODOS}", 2)


def test_a_files_text_stays_text_in_an_answer(ask, project):
    (project / "odd.txt").write_text("![x](http://a/b) | #node1 <b>")
    record = ask(node("node1", "cat", path="odd.txt") + "ANSWER: #node1.text\n#node1")
    assert record.answer.startswith("`![x](http://a/b) | #node1 <b>`\n")
    assert record.answer.splitlines()[-3] == r"| odd.txt:1 | `![x](http://a/b) \| #node1 <b>` |"


def test_the_models_answer_may_embed_a_table_but_not_in_a_fence(ask):
    record = ask(TODOS, in_chunks("See:\n#node1\n```\n#node1\nREPLAN: no\n```\nNODE: x"))
    assert record.answer.count("src/server.py:3") == 1
    assert record.answer.endswith("```\n#node1\nREPLAN: no\n```\nNODE: x")
    assert [c.verified for c in record.citations] == [True] * 3


@pytest.mark.parametrize(
    ("written", "cited"),
    [
        ("src/main.py:2", [("src/main.py", 2, True)]),
        ("(`./src/main.py:2`)", [("src/main.py", 2, True)]),
        ("`src/main.py`:2", [("src/main.py", 2, True)]),
        ("`src/main.py`:L7", [("src/main.py", 7, False)]),
        ("[src/main.py:7](src/main.py:7)", [("src/main.py", 7, False)]),
        ("main.py:2", [("src/main.py", 2, True)]),
        ("src/server.py:2-3", [("src/server.py", 2, True)]),
        ("my notes.txt:1", [("my notes.txt", 1, True)]),
        ("src/main.py:3", [("src/main.py", 3, False)]),
        ("src/server.py:2-9", [("src/server.py", 2, False)]),
        ("app.ini:3", [("app.ini", 3, False)]),
        ("lib/main.py:2", [("lib/main.py", 2, False)]),
        ("src/Makefile:2", [("src/Makefile", 2, False)]),
        ("at 10:30, on localhost:8080 or http://a.b/c.py:80 or example.com:443", []),
    ],
)
def test_citations_are_checked_against_what_was_read(ask, project, written, cited):
    (project / "my notes.txt").write_text("TODO\n")
    record = ask(TODOS, in_chunks(f"See {written}.", 2))
    assert [(c.path, c.line, c.verified) for c in record.citations] == cited
    assert record.answer.count("(unverified)") == sum(not verified for *_, verified in cited)
    assert answer_text(ask.events) == record.answer


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("src/server.py:2, and again (:3)", "src/server.py:2, and again (src/server.py:3)"),
        (
            "(main.py:2)\n- In `server.py` (:2-3)",
            "(main.py:2)\n- In `server.py` (src/server.py:2-3)",
        ),
        (
            "(server.py:2 and :3) by self.x (:2)",
            "(server.py:2 and src/server.py:3) by self.x (src/server.py:2)",
        ),
        ("main.py:2 starts other.py (:2)", None),
        ("main.py:2 binds a port (:8080), or :2", None),
        ("main.py:2 has `take(:2)`", None),
        ("nothing named (:2)", None),
        ("main.py:2 reads deploy.yaml (:2)", None),
        ("main.py:2 reads `web/site.scss` (:2)", None),
        ("main.py:2 is run by the Makefile (:2)", None),
        ("main.py:2 was main.py.bak (:2)", None),
        ("main.py:2 has take(:2), a port (:2), VALUES (:2, :3), (:2px) and (:02)", None),
        ("main.py:2 runs (at 10:01, :2)", None),
    ],
)
def test_a_line_alone_cites_the_file_that_was_named_last(ask, written, shown):
    record = ask(TODOS, in_chunks(f"See {written}.", 1))
    assert record.answer == f"See {shown or written}." == answer_text(ask.events)
    assert all(each.verified for each in record.citations)


def test_a_line_may_hold_any_number_of_short_citations():
    checker = Checker([Origin("a.py", 1, 3)])
    with_paths = checker.in_full("a.py\n", "(:2)" * 1_100, 0)
    assert with_paths == "(a.py:2)" * 1_100


REPLY = (
    "**R**: see src/main.py:2, app.ini:12-14.\r\n#node1\n#node1 is #1\n\n```\na.py:1\n```\nEnd: 3\n"
    "#node1.rows in `server.py:2, 9`, [x](a.md#L4), line 2 of src/server.py and `app.ini` (line 1)"
    "\nsrc/server.py (:2, :3-3) and (:30)"
)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.sets(st.integers(1, len(REPLY) - 1), min_size=5))
def test_any_chunking_gives_the_same_answer(ask, cuts):
    edges = [0, *sorted(cuts), len(REPLY)]
    pieces = [REPLY[start:end] for start, end in zip(edges, [*edges[1:], None], strict=True)]
    assert ask(TODOS, Stream(pieces), cache=False).answer == ask(TODOS, REPLY, cache=False).answer


@pytest.mark.parametrize(
    ("plan", "chosen", "reason"),
    [
        (TODOS, {"max_rows": 2}, "node1 (grep) is incomplete"),
        (node("node1", "cat", path="long.txt"), {"evidence_tokens": 200}, "of 500 rows"),
        (TODOS + node("node2", "cat", path="gone"), {}, "node2 (cat) failed"),
    ],
)
def test_partial_evidence_is_told_whatever_the_model_wrote(ask, project, plan, chosen, reason):
    (project / "long.txt").write_text("some words\n" * 500)
    first, _, last = ask(plan, "That is all of them.", **chosen).answer.splitlines()
    assert first == "That is all of them."
    assert last.startswith("Partial evidence:")
    assert reason in last


REPORT = "# Report\n\n" + "- fix src/main.py:2 before the release\n" * 80 + "The end."
WRITE_REPORT = TODOS + node("node2", "llm", prompt="Write a report", input="#node1")


@pytest.mark.parametrize("reference", ["#node2", "#node2.text"])
def test_a_report_that_an_llm_node_wrote_is_shown_whole(ask, reference):
    record = ask(WRITE_REPORT + f"ANSWER:\n{reference}", REPORT)
    assert (record.answer, record.citations[0].verified) == (REPORT + OF_TODOS, True)


def test_a_long_row_is_seen_whole_or_said_to_be_cut(ask, mock):
    assert ask(WRITE_REPORT, REPORT, "Read.").answer == "Read."
    assert "The end." in mock.told()
    record = ask(WRITE_REPORT, REPORT, "Read.", evidence_tokens=600, cache=False)
    assert ("# Report" in mock.told(), "The end." in mock.told()) == (True, False)
    assert record.answer.endswith("the model saw only a part of node2 (llm).")


def test_a_table_says_when_it_cuts_a_cell(ask, project):
    (project / "wide.txt").write_text("x" * 1500)
    assert "are cut at" in ask(node("a", "cat", path="wide.txt") + "ANSWER:\n#a").answer


@pytest.mark.parametrize(
    "start", ["`REPLAN: more`", "Replan: more", "### REPLAN:", "**REPLAN:** x"]
)
def test_a_dressed_up_replan_is_one(ask, start):
    record = ask(TODOS, in_chunks(f"{start}\n{node('a', 'ls')}", 1), "Done.")
    assert (record.answer, len(record.nodes)) == ("Done.", 2)


def test_a_joiner_that_writes_an_answer_line_has_it_filled_in(ask):
    record = ask(TODOS, in_chunks("ANSWER: There are #node1.rows TODOs.\nIn #node1.path."))
    assert record.answer == "There are 3 TODOs.\nIn #node1.path."


def test_a_joiner_that_writes_only_nodes_gets_another_round(ask):
    tally = node("a", "count", input="#node1")
    as_json = '{"nodes": [{"id": "a", "tool": "count", "args": {"input": "#node1"}}]}'
    for plan in (tally, f"```\n{tally}```", "a = count(input=#node1)", as_json):
        record = ask(TODOS, in_chunks(plan, 3), "Three.", cache=False)
        assert (record.answer, [n.round for n in record.nodes]) == ("Three.", [1, 2])
        assert "count" not in "".join(event.get("text", "") for event in ask.events)


@pytest.mark.parametrize(
    "reply",
    ["x = max(a=1)", '{"port": 8080}', "NODE: starts a block.", f"{TODOS}That plan finds them."],
)
def test_an_answer_may_start_like_a_plan(ask, reply):
    assert ask(TODOS, in_chunks(reply, 3)).answer == reply


def test_nodes_in_the_last_reply_are_no_answer(ask):
    record = ask(TODOS, node("a", "ls"), max_rounds=1)
    assert (record.status, "NODE" in record.answer) == ("limit", False)


def test_a_sign_off_after_the_answer_is_left_out(ask):
    plan = TODOS + "ANSWER: TODOs\n\nThere are #node1.rows.\n\nLet me know if you need more!"
    assert ask(plan).answer == "TODOs\n\nThere are 3." + OF_TODOS


def test_a_direct_answer_streams_unless_it_turns_into_a_plan(ask):
    record = ask(in_chunks("ANSWER: Paris is the capital of France."))
    assert (record.answer, record.route) == ("Paris is the capital of France.", "direct")
    types = [event["type"] for event in ask.events]
    assert types.index("token") < types.index("iteration_end")
    record = ask(in_chunks(f"ANSWER: There are #node1.rows.\n\n{TODOS}"), cache=False)
    assert record.answer == answer_text(ask.events) == "There are 3." + OF_TODOS
