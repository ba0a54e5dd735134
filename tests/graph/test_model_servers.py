"""The ways in which OpenAI-compatible servers differ and fail."""

import asyncio
import socket

import pytest

from dagrep import FilesystemAgent
from dagrep.agent.tokens import estimate
from support.mock_openai import CUT, STALL, Refusal, Stream, in_chunks
from support.plans import answer_text, node, of_type

PORT = node("node1", "grep", pattern="^port")


def test_a_think_block_is_neither_plan_nor_answer(ask):
    draft = f"<think>\n{node('node9', 'ls')}</think>\n"
    record = ask(in_chunks(draft + PORT), in_chunks("<think>REPLAN: no</think>\n\n8080."))
    assert [n.id for n in record.nodes] == ["node1"]
    assert answer_text(ask.events) == record.answer == "8080."
    assert "".join(e["text"] for e in of_type(ask.events, "thinking")).endswith("REPLAN: no")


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
