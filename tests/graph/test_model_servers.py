"""The ways in which OpenAI-compatible servers differ and fail."""

import asyncio
import socket
from dataclasses import replace
from itertools import cycle

import pytest
from langchain_openai import ChatOpenAI

from dagrep import FilesystemAgent
from dagrep.agent.tokens import estimate
from support.mock_openai import CUT, STALL, Refusal, Stream, in_chunks, tool_calls
from support.plans import answer_text, node, of_type

PORT = node("node1", "grep", pattern="^port")


def test_a_think_block_is_neither_plan_nor_answer(ask):
    draft = f"<think>\n{node('node9', 'ls')}</think>\n"
    record = ask(in_chunks(draft + PORT), in_chunks("<think>REPLAN: no</think>\n\n8080."))
    assert [n.id for n in record.nodes] == ["node1"]
    assert answer_text(ask.events) == record.answer == "8080."
    assert "".join(e["text"] for e in of_type(ask.events, "thinking")).endswith("REPLAN: no")


@pytest.mark.parametrize("size", [1, 500])
@pytest.mark.parametrize(
    "reply",
    [
        "It may be 80.\nREPLAN: no, wait.\n</think>\n\n8080.",
        "It may be 80.</think>8080.",
        "</think>\n8080.",
        "8080.\n</think>\n",
    ],
)
def test_a_lone_end_of_thought_is_left_out_of_an_answer(ask, reply, size):
    record = ask(PORT, in_chunks(reply, size))
    assert answer_text(ask.events).strip() == record.answer == "8080."
    assert ask(in_chunks(reply, size), question="Hello?").answer == "8080."


@pytest.mark.parametrize(
    "answer",
    [
        "It ends at `</think>`, as 1 < 2.",
        "It ends at </think> and no sooner.",
        "It has:\n```\n</think>\n```\nNo more.",
        "It reads <think>\nand\n</think>\nas tags.",
        "It ends at </think>",
    ],
)
def test_an_answer_may_quote_the_tag(ask, answer):
    assert ask(PORT, in_chunks(answer)).answer == answer


def test_reasoning_that_uses_up_the_output_is_an_error(ask):
    record = ask(Stream([{"reasoning_content": "Let me see"}], finish="length"))
    assert record.status == "error"
    assert "output limit" in record.answer
    assert of_type(ask.events, "thinking")[0]["text"] == "Let me see"


@pytest.mark.parametrize("half", ['{"pattern": "po', '{"pattern": "port"'])
def test_half_a_node_never_runs(ask, half):
    cut = f"NODE: node2\nTOOL: grep\nARGS: {half}"
    record = ask(Stream([cut], finish="length"))
    assert (record.status, record.nodes) == ("error", [])
    assert "output limit" in record.answer

    record = ask(Stream([PORT + cut], finish="length"), "8080.")
    assert [n.id for n in record.nodes] == ["node1"]
    assert "output limit" in record.answer


def test_an_answer_that_is_cut_off_says_so(ask):
    record = ask(PORT, Stream(["It is 80"], finish="length"))
    assert record.status == "limit"
    assert record.answer.endswith("this answer is cut off.")


def test_usage_is_exact_or_unknown(ask):
    replies = Stream([PORT], usage=(1000, 30)), Stream(["8080."], usage=(1200, 5))
    usage = ask(*replies, input_price=2, output_price=10).usage
    assert (usage.model_calls, usage.input_tokens, usage.output_tokens) == (2, 2200, 35)
    assert usage.cost == pytest.approx(0.00475)

    usage = ask(
        Stream([PORT], usage=False), Stream(["8080."], usage=False), input_price=2, cache=False
    ).usage
    assert (usage.input_tokens, usage.output_tokens, usage.cost) == (None, None, None)


def test_usage_on_every_chunk_is_a_running_total(ask):
    def counted(n, text):
        usage = {"prompt_tokens": 1000, "completion_tokens": n, "total_tokens": 1000 + n}
        return {"choices": [{"index": 0, "delta": {"content": text}}], "usage": usage}

    usage = ask(Stream([counted(n, c) for n, c in enumerate("Hi.", 1)], usage=(1000, 3))).usage
    assert (usage.input_tokens, usage.output_tokens) == (1000, 3)


@pytest.mark.parametrize(
    ("refused", "calls"), [(Refusal(400), 41), (Stream([{"refusal": "No."}], usage=(100, 2)), 42)]
)
def test_one_refused_item_leaves_the_bill_of_the_others(project, ask, mock, refused, calls):
    (project / "items.txt").write_text("".join(f"item{n}x\n" for n in range(40)))

    def respond(request):
        if len(request["messages"]) > 2:  # the joiner
            return Stream(["Fine."], usage=(9000, 2))
        return refused if "item7x" in str(request) else Stream(["Fine."], usage=(100, 2))

    mock.respond = respond
    plan = node("a", "cat", path="items.txt") + node("b", "llm", for_each="#a", prompt="#item.text")
    usage = ask(Stream([plan], usage=(2000, 2)), input_price=1, output_price=0).usage
    read = 11_000 + (calls - 2) * 100
    assert (usage.model_calls, usage.input_tokens, usage.output_tokens) == (42, read, calls * 2)
    assert usage.cost == pytest.approx(read / 1e6)


@pytest.mark.parametrize("ending", ["length", "stop"])
def test_an_ending_that_is_said_twice(ask, ending):
    said = {"choices": [{"index": 0, "delta": {}, "finish_reason": ending}]}
    record = ask(PORT, Stream(["8080.", said], finish=ending))
    assert record.status == {"length": "limit", "stop": "answered"}[ending]


def for_ever(*pieces):
    return Stream(cycle(pieces))


@pytest.mark.parametrize("before", [(), (PORT,)], ids=["planner", "joiner"])
@pytest.mark.parametrize("piece", ["and again " * 20, {"reasoning_content": "hmm " * 50}])
def test_a_model_that_repeats_itself_stops_at_the_budget_of_tokens(ask, mock, before, piece):
    record = ask(*before, for_ever(piece, 0.001), max_tokens=8000)
    assert (record.status, len(mock.requests)) == ("limit", len(before) + 1)
    assert "DAGREP_MAX_TOKENS" in record.answer
    assert len(record.answer) < 8000 * 4


def test_a_model_that_repeats_itself_stops_at_the_budget_of_seconds(ask, mock):
    record = ask(for_ever(PORT, 0.2), max_seconds=1)
    assert (record.status, len(mock.requests)) == ("limit", 1)
    assert ("DAGREP_MAX_SECONDS" in record.answer, "8080" in record.answer) == (True, True)


@pytest.mark.parametrize(
    "last", [{"finish_reason": "stop"}, {"delta": None, "finish_reason": "stop"}]
)
def test_chunks_without_choices_or_a_delta(ask, last):
    record = ask(Stream([{"choices": []}, PORT, {"choices": [last]}], finish=None), "8080.")
    assert (record.answer, record.nodes[0].total) == ("8080.", 1)
    assert of_type(ask.events, "retry") == []


@pytest.mark.parametrize("status", [400, 422])
@pytest.mark.parametrize(
    "parameter", ["stop", "temperature", "max_tokens", "response_format", "tools", "stream_options"]
)
def test_a_parameter_that_a_server_refuses_is_not_in_the_way(ask, mock, status, parameter):
    replies = [PORT, "8080."]
    mock.respond = lambda request: (
        Refusal(status, f"Unsupported parameter: {parameter}")
        if parameter in request
        else replies.pop(0)
    )
    assert ask().answer == "8080."
    assert len(mock.requests) == (3 if parameter == "stream_options" else 2)


def test_a_refused_setting_is_named(ask):
    record = ask(Refusal(400, "Unsupported value: 'temperature'"), temperature=0.2)
    assert "DAGREP_TEMPERATURE" in record.answer


def test_a_prompt_that_the_server_cut_is_noticed(project, ask):
    (project / "long.txt").write_text("some words on a line of text\n" * 1000)
    record = ask(node("node1", "cat", path="long.txt"), Stream(["Words."], usage=(2048, 2)))
    [warning] = record.warnings
    assert "probably cut the prompt" in warning
    assert "DAGREP_CONTEXT_TOKENS" in warning


@pytest.mark.parametrize("mode", ["plan", "iterative"])
@pytest.mark.parametrize("lines", [700, 3000])
def test_the_question_survives_a_server_that_cuts_prompts(project, ask, mock, mode, lines):
    """As Ollama does: it drops the oldest messages but the system's, then the start of the rest."""
    (project / "long.txt").write_text("".join(f"line {n} has some words\n" for n in range(lines)))
    cat = {"path": "long.txt"}
    plan = Stream([node("node1", "cat", **cat)]) if mode == "plan" else tool_calls(("cat", cat))
    seen = []

    def respond(request):
        system, *rest = [str(message["content"]) for message in request["messages"]]
        system += str(request.get("tools", ""))
        while len(rest) > 1 and len(system + "".join(rest)) > 4096 * 4:
            del rest[0]
        seen.append((system + "".join(rest))[-4096 * 4 :])
        return replace(Stream(["Words."]) if seen[1:] else plan, usage=(len(seen[-1]) // 4, 5))

    mock.respond = respond
    record = ask(question="Which words are there?", mode=mode)
    assert all("Which words are there?" in prompt for prompt in seen)
    assert "line 0 has" in seen[-1]
    assert (record.answer[:6], "DAGREP_CONTEXT_TOKENS" in record.warnings[0]) == ("Words.", True)


def test_an_answer_to_a_prompt_that_was_cut_is_not_kept(ask, mock):
    mock.says(Stream([PORT], usage=(2048, 9)))
    mock.respond = lambda _: Stream(["80."], usage=(2048, 2))
    assert "cut the prompt" in ask(question="Port? " * 3000).warnings[0]
    assert ask(PORT, "8080.", question="Port? " * 3000).answer == "8080."


def test_every_request_fits_a_small_window(project, ask, mock):
    for name in "abc":
        (project / f"{name}.txt").write_text(f"{name} has some words on a line of text\n" * 1000)
    history = [("user", "Long? " * 800), ("ai", "Yes. " * 800)] * 3
    plans = [node("node1", "cat", path=f"{name}.txt") for name in "abc"]
    replies = plans[0], *(f"REPLAN: more\n{plan}" for plan in plans[1:]), "Words."
    assert ask(*replies, history=history, context_tokens=4096).status == "answered"
    assert max(estimate(mock.told(n)) for n in range(4)) < 4096
    assert all(f"1: {name} has some" in mock.told() for name in "abc")


def test_a_stalled_stream_is_an_error_and_a_slow_one_is_not(project, mock):
    agent = FilesystemAgent(project, stream_timeout=0.5, retries=0)
    mock.says(Stream([PORT, STALL]))
    record = agent.chat("Port?")
    assert record.status == "error"
    assert "DAGREP_STREAM_TIMEOUT" in record.answer
    mock.says(PORT, Stream(["8", 0.1] * 8))
    assert agent.chat("Port?").answer == "8" * 8


@pytest.mark.parametrize("cut", [Stream(["It is 80", CUT]), Stream(["It is 80"], finish=None)])
def test_a_cut_stream_is_never_an_answer(ask, cut):
    record = ask(PORT, cut, retries=0)
    assert record.status == "error"
    assert answer_text(ask.events) == ""


def test_a_wrong_key_is_one_line_without_the_key(ask, mock):
    record = ask(Refusal(401, "Incorrect API key:\ntest-key."))
    assert (
        record.answer
        == "The model server answered 401: Incorrect API key: [key]. Check the API key."
    )
    assert len(mock.requests) == 1


def test_a_server_that_is_down_is_named(ask, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://{address}/v1")
        assert f"model server at {address} failed" in ask().answer


def test_a_model_that_never_stops_is_stopped(ask):
    assert "DAGREP_MAX_PLAN_BYTES" in ask(Stream(["x" * 100] * 50), max_plan_bytes=1000).answer
    assert "DAGREP_MAX_NODES" in ask(PORT + node("node2", "ls"), max_nodes=1).answer


def test_one_agent_serves_several_event_loops(project, mock):
    agent = FilesystemAgent(project, retries=0)
    mock.says("One.", "Two.", "Three.")
    answers = [asyncio.run(agent.achat("?")), agent.chat("?"), asyncio.run(agent.achat("?"))]
    assert [record.answer for record in answers] == ["One.", "Two.", "Three."]


@pytest.mark.parametrize(
    ("spec", "sent"),
    [("", "mock"), ("openai:a:b", "a:b"), ("llama3", "llama3"), ("qwen3:4b", "qwen3:4b")],
)
def test_naming_a_model_on_a_server_of_ones_own(ask, mock, monkeypatch, spec, sent):
    monkeypatch.setenv("DAGREP_MODEL", spec)
    monkeypatch.delenv("OPENAI_API_KEY")
    assert ask("Hi.").answer == "Hi."
    assert mock.requests[0]["model"] == sent


def test_azure(ask, mock, monkeypatch):
    for name in mock.env:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", mock.url.removesuffix("/v1"))
    assert "AZURE_OPENAI_API_KEY" in ask().answer
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    assert "AZURE_OPENAI_DEPLOYMENT" in ask().answer
    monkeypatch.setenv("AZURE_OPENAI_DEPLOYMENT", "prod")
    assert ask("Hi.").answer == "Hi."
    [request] = mock.requests
    assert request["_path"].startswith("/openai/deployments/prod/chat/completions?api-version=")
    assert request["_headers"]["api-key"] == "azure-key"


def test_a_model_that_cannot_be_chosen_says_why(ask, mock, monkeypatch):
    mock.models = ["small", "large"]
    assert "The server has small, large" in ask(model="openai").answer
    assert "langchain-groq" in ask(model="groq:any").answer
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost:1")
    assert "must start with http" in ask().answer
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "Set OPENAI_API_KEY" in ask().answer
    assert "Write provider:NAME" in ask(model="nonsense").answer


def test_half_a_character_is_joined_or_replaced(ask):
    assert ask(PORT, Stream(["A \ud83d", "\ude00, \ud83d."])).answer == "A \U0001f600, \ufffd."


def test_items_go_to_the_fast_model(ask, mock):
    record = ask(node("node1", "llm", prompt="Say 1"), "1", "One.", fast_model="openai:small")
    assert record.answer == "One."
    assert [request["model"] for request in mock.requests] == ["mock", "small", "mock"]


def test_a_plan_that_had_to_be_repaired_is_not_kept(ask):
    assert ask(node("node1", "bash"), PORT, "8080.").answer == "8080."
    assert (ask(PORT, "8080.").route, ask().route) == ("plan", "cached_plan")


def test_a_model_may_be_given_with_fallbacks(ask, mock):
    first, second = (ChatOpenAI(model=n, base_url=mock.url, max_retries=0) for n in "ab")
    assert ask(Refusal(500), "Hi.", model=first.with_fallbacks([second])).answer == "Hi."
    assert [request["model"] for request in mock.requests] == ["a", "b"]
