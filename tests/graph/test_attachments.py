"""A file in a message is a source for that conversation."""

import base64

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from dagrep import create_graph
from support.plans import node

CSV = "item,price\ntea,3\ncake,4\n"
TOTAL = node("node1", "sql", query="SELECT sum(price) t FROM 'a.csv'") + "ANSWER: #node1.t"


def encoded(content):
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


def file(name="a.csv", content=CSV):
    return {"type": "file", "filename": name, "base64": encoded(content)}


def asking(*blocks, text="What is the total?"):
    return {"messages": [{"role": "user", "content": [{"type": "text", "text": text}, *blocks]}]}


def record(state):
    return state["messages"][-1].response_metadata["dagrep"]


def thread(name):
    return {"configurable": {"thread_id": name}}


DATA = encoded(CSV)
FORMS = {
    "langchain": {"type": "file", "base64": DATA, "extras": {"filename": "a.csv"}},
    "older": {
        "type": "file",
        "source_type": "base64",
        "data": DATA,
        "mime_type": "text/csv",
        "metadata": {"filename": "a.csv"},
    },
    "javascript": {
        "type": "file",
        "mimeType": "text/csv",
        "data": DATA,
        "metadata": {"filename": "a.csv"},
    },
    "openai": {
        "type": "file",
        "file": {"filename": "a.csv", "file_data": f"data:text/csv;base64,{DATA}"},
    },
    "openai, bare": {"type": "file", "file": {"filename": "a.csv", "file_data": DATA}},
    "anthropic": {
        "type": "document",
        "title": "a",
        "source": {"type": "base64", "media_type": "text/csv", "data": DATA},
    },
    "text": {"type": "text-plain", "title": "a.csv", "mime_type": "text/plain", "text": CSV},
    "with a path": file("..\\..\\x/a.csv"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_usual_form(project, mock, form):
    mock.says(node("node1", "grep", pattern="^cake"), "It is 4 (a.csv:3).")
    answered = record(create_graph(project).invoke(asking(FORMS[form])))
    assert answered["citations"] == [{"path": "a.csv", "line": 3, "verified": True}]
    assert 'total?\n[Attached: the file "a.csv"]' in mock.told()
    assert DATA not in str(mock.requests) and not (project / "a.csv").exists()


def test_it_lasts_for_its_conversation_and_no_other(project, mock):
    graph = create_graph(project, checkpointer=InMemorySaver())
    mock.says("Thanks.", TOTAL, TOTAL, "There is none.", TOTAL)
    graph.invoke(asking(file(), text="Here."), thread("1"))
    graph.invoke(asking(), thread("1"), context={"review_plan": True})
    assert record(graph.invoke(Command(resume="approve"), thread("1")))["answer"].startswith("7")
    assert record(graph.invoke(asking(), thread("2")))["nodes"][0]["status"] == "failed"


def test_other_content_under_the_same_name_is_never_answered_from_the_cache(project, mock):
    mock.respond = lambda request: TOTAL
    graph = create_graph(project)
    for content, total in ((CSV, "7"), (CSV.replace("4", "5"), "8")):
        assert record(graph.invoke(asking(file(content=content))))["answer"].startswith(total)


def test_no_index_or_first_look_carries_it_to_another_conversation(project, mock):
    search = node("node1", "search", query="walrus price")
    mock.says(search, "It is 917.", search, "I found none.")
    graph, text = create_graph(project), "What is the price of a walrus?"
    sent = file(content="item,price\nwalrus,917917\n")
    assert record(graph.invoke(asking(sent, text=text)))["nodes"][0]["rows"][0]["path"] == "a.csv"
    mock.requests.clear()
    assert record(graph.invoke(asking(text=text)))["answer"] == "I found none."
    assert "917917" not in str(mock.requests)


def test_a_name_that_is_taken_gets_a_number_and_a_repeat_does_not(project, mock):
    mock.says("Thanks.")
    mine = file("app.ini", "port = 1\n")
    create_graph(project).invoke(asking(mine, mine, file("app.ini", "port = 2\n")))
    names = [line for line in mock.told().splitlines() if line.startswith("[Attached")]
    assert names == [f'[Attached: the file "app-{n}.ini"]' for n in (2, 2, 3)]


@pytest.mark.parametrize(
    ("block", "why"),
    [
        ({"type": "file", "url": "https://files.invalid/a.csv"}, "nothing is fetched"),
        ({"type": "file", "file_id": "file-1"}, "nothing is fetched"),
        ({"type": "file", "base64": "item,price"}, "not valid base64"),
        (file(content=""), "empty"),
        (file(content="a" * (2**20 + 1)), "DAGREP_MAX_ATTACHMENT_MB"),
        (file(".env", "TOKEN=hidden"), "looks like a secret"),
        (file("a.pages", b"PK\3\4\0"), "save it as PDF"),
        ({"type": "audio", "mime_type": "audio/mpeg", "base64": encoded(bytes(99))}, "no tool"),
    ],
)
def test_what_cannot_be_used_gets_one_warning_and_the_model_is_told(project, mock, block, why):
    graph = create_graph(project, checkpointer=InMemorySaver(), max_attachment_mb=1)
    mock.says("I cannot see it.", "Hello.")
    [warning] = record(graph.invoke(asking(block), thread("1")))["warnings"]
    assert why in warning and warning in mock.told()
    assert record(graph.invoke(asking(text="Hello?"), thread("1")))["warnings"] == []
