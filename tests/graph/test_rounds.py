"""Plans and rounds, through HTTP."""

import json
import threading
from datetime import date

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from dagrep import FilesystemAgent, create_graph
from support.mock_openai import Stream, in_chunks
from support.plans import answer_text, by_id, node, of_type

PORT = node("node1", "grep", pattern="^port")


def test_a_question_costs_two_calls_on_one_growing_transcript(ask, mock):
    record = ask(PORT, "It is 8080 (app.ini:3).")
    assert (record.status, record.answer) == ("answered", "It is 8080 (app.ini:3).")
    first, second = (request["messages"] for request in mock.requests)
    assert second[:2] == first
    assert [message["role"] for message in second] == ["system", "user", "assistant", "user"]
    assert "server.py" in first[0]["content"]
    assert date.today().isoformat() in first[0]["content"]
    assert "<data>\napp.ini\n3: port = 8080\n</data>" in second[-1]["content"]


def test_the_events(ask):
    ask(PORT, in_chunks("It is 8080."))
    assert {event["v"] for event in ask.events} == {1}
    json.dumps(ask.events)
    assert [e["role"] for e in of_type(ask.events, "iteration_start")] == ["planner", "joiner"]
    assert [e["tool_calls_so_far"] for e in of_type(ask.events, "iteration_start")] == [0, 1]
    assert [e["tool_count"] for e in of_type(ask.events, "iteration_end")] == [1, 0]
    kinds = ("route", "node_planned", "tool_call", "tool_result", "done")
    assert tuple(e["type"] for e in ask.events if e["type"] in kinds) == kinds
    assert len(of_type(ask.events, "token")) > 1
    assert answer_text(ask.events) == "It is 8080."


def test_a_reply_with_no_nodes_is_the_answer(ask):
    record = ask("Hello! Ask me about the shop.")
    assert (record.answer, record.route) == ("Hello! Ask me about the shop.", "direct")
    assert record.usage.model_calls == 1


@pytest.mark.parametrize("ending", ["\n```\nLet me know!\n", "\n```\nLet me know!", ""])
def test_a_chatty_plan_runs_each_node_once(ask, ending):
    plan = "Hello!\n```\n" + PORT + node("node2", "wc", path="#node1").rstrip() + ending
    record = ask(in_chunks(plan), "8080.")
    assert [event["id"] for event in of_type(ask.events, "tool_call")] == ["node1", "node2"]
    assert answer_text(ask.events) == record.answer == "8080."


def test_four_nodes_in_one_chunk_with_a_gap_in_their_ids(ask):
    record = ask(
        "".join(node(f"node{n}", "head", path="app.ini", lines=n) for n in (1, 2, 4, 5)), "Ok."
    )
    assert [n.total for n in record.nodes] == [1, 2, 3, 3]


def test_nodes_run_while_the_planner_pauses(ask):
    ran, seen = threading.Event(), []

    @tool
    def signal(text: str) -> None:
        """Tell the model server."""
        ran.set()

    plan = Stream(
        [PORT + node("node2", "signal", text="#node1"), lambda: seen.append(ran.wait(10)), "Done."]
    )
    ask(plan, "8080.", tools=[signal])
    assert seen == [True]


def test_a_tool_that_raises_skips_only_its_dependents(ask, mock):
    @tool
    def broken() -> str:
        """Fail."""
        raise OSError("disk on fire")

    record = ask(
        PORT + node("node2", "broken") + node("node3", "count", ["node2"]), "8080.", tools=[broken]
    )
    assert [n.status for n in record.nodes] == ["completed", "failed", "skipped"]
    assert "node2 = broken() failed: OSError: disk on fire" in mock.told()


@pytest.mark.parametrize(
    "answer",
    [
        "Call main().\n\n- serve()\n  and wait\n\n```py\ndef main():\n\n\n    pass\n```\nDone.",
        "A plan looks like this:\nNODE: node1\nTOOL: ls\n```\nREPLAN: quoted\n#node1\n```",
        "# Title\n#hashtag\nREPLANTING is at 10:30, on localhost:8080 or example.com:443.",
        "The tag <think> opens it.",
    ],
)
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_an_answer_arrives_whole(ask, answer, size):
    record = ask(PORT, in_chunks(answer, size))
    assert answer_text(ask.events) == record.answer == answer
    assert record.usage.model_calls == 2


def test_an_empty_joiner_is_retried_and_then_an_error(ask, mock):
    record = ask(PORT, "", "", "", retries=2)
    assert (record.status, len(mock.requests)) == ("error", 4)
    assert record.answer.startswith("The model sent an empty reply")
    assert of_type(ask.events, "error")[0]["message"] == record.answer


def test_a_second_round_may_start_again_at_node1(ask, mock):
    record = ask(
        node("node1", "grep", pattern="listen"),
        in_chunks("Hmm.\nREPLAN: wrong word\n" + PORT + node("node2", "wc", path="#node1")),
        "8080.",
    )
    assert [(n.round, n.id, n.total) for n in record.nodes] == [
        (1, "node1", 0),
        (2, "node1", 1),
        (2, "node2", 1),
    ]
    assert record.usage.model_calls == 3
    assert 'grep(pattern="listen") -> 0 rows' in mock.told()
    assert answer_text(ask.events) == record.answer == "8080."


def test_a_later_round_reads_an_earlier_result(ask):
    record = ask(PORT, "REPLAN: size\n" + node("node1", "wc", path="#node1"), "3 lines.")
    later = by_id(record, 2)["node1"]
    assert (later.rows[0]["lines"], later.earlier) == (3, {"node1": 1})


def test_replan_calls_the_model_only_when_the_joiner_gave_no_nodes(ask, mock):
    plan = node("node1", "grep", pattern="alpha") + node("node2", "grep", pattern="beta")
    record = ask(plan, "REPLAN: try the word port", PORT, "8080.")
    assert [call.role for call in record.calls] == ["planner", "joiner", "replan", "joiner"]
    told = mock.told(2)
    assert 'node1 = grep(pattern="alpha") -> 0 rows' in told
    assert 'node2 = grep(pattern="beta") -> 0 rows' in told
    assert "try the word port" in told


def test_a_search_that_repeats_itself_ends(ask, mock):
    mock.respond = lambda _: "REPLAN: the TLS port\n" + PORT
    record = ask(PORT)
    assert (record.status, record.usage.model_calls) == ("limit", 3)
    assert 'grep(pattern="^port")' in record.answer
    assert "port = 8080" in record.answer
    assert record.answer.endswith("found nothing new. Still missing: the TLS port.")


def test_rounds_stop_at_their_limit_with_the_best_answer(ask, mock):
    more = "REPLAN: more\n" + node("node1", "ls")
    record = ask(PORT, more, "Probably 8080.\n" + more, max_rounds=2)
    assert "No more tools can run" in mock.told()
    assert (record.status, len(record.nodes)) == ("limit", 2)
    assert record.answer == (
        "Probably 8080.\n\nStopped early: the limit of 2 rounds was reached (DAGREP_MAX_ROUNDS). "
        "Still missing: more."
    )


def test_a_follow_up_sees_the_conversation_and_starts_afresh(project, mock):
    graph = create_graph(project, checkpointer=InMemorySaver(), max_rounds=2)
    config = {"configurable": {"thread_id": "1"}}
    mock.says(node("node1", "ls"), "REPLAN: look\n" + PORT, "app.ini")
    graph.invoke({"messages": [("user", "Which file sets the port?")]}, config)
    mock.says(node("node1", "wc", path="app.ini"), "3 lines.")
    state = graph.invoke({"messages": [("user", "How many lines does it have?")]}, config)
    assert [m["content"] for m in mock.requests[3]["messages"][1:]] == [
        "Which file sets the port?",
        "app.ini",
        "How many lines does it have?",
    ]
    assert "No more tools" not in mock.told()
    assert list(state) == ["messages"]
    [only] = state["messages"][-1].response_metadata["dagrep"]["nodes"]
    assert (only["round"], only["rows"][0]["lines"]) == (1, 3)


def test_an_edit_between_two_questions_is_seen(project, mock):
    graph = create_graph(project, checkpointer=InMemorySaver())
    for port in ("8080", "9090"):
        (project / "app.ini").write_text(f"port = {port}\n")
        mock.says(PORT, lambda request: request["messages"][-1]["content"].split("port = ")[1][:4])
        state = graph.invoke(
            {"messages": [("user", "Port?")]}, {"configurable": {"thread_id": "1"}}
        )
        assert state["messages"][-1].content == port


def test_a_secret_is_in_no_request_event_or_checkpoint(project, mock):
    (project / ".env").write_text("TOKEN=fake-canary\n")
    (project / ".env.example").write_text("TOKEN=example\n")
    (project / "app.env.ts").write_text("export const TOKEN = 1\n")
    saver = InMemorySaver()
    mock.says(
        node("node1", "grep", pattern="TOKEN") + node("node2", "cat", path=".env"), "By file."
    )
    events = list(
        create_graph(project, checkpointer=saver).stream(
            {"messages": [("user", "How is it configured?")]},
            {"configurable": {"thread_id": "1"}},
            stream_mode=["custom", "values", "updates"],
        )
    )
    everything = repr([mock.requests, events, list(saver.list(None))])
    assert "fake-canary" not in everything
    assert "TOKEN=example" in mock.told()
    assert "export const TOKEN" in mock.told()
    assert "withheld" in mock.requests[-1]["messages"][-1]["content"].lower()


async def test_any_chat_model_works_with_history_in_any_form(project):
    model = GenericFakeChatModel(messages=iter([PORT, "It is 8080."]))
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    record = await FilesystemAgent(project, model).achat("Which port?", history)
    assert (record.answer, record.usage.input_tokens) == ("It is 8080.", None)


def test_an_empty_question_calls_no_model(ask, mock):
    assert "question is empty" in ask(question=" ").answer
    assert mock.requests == []
