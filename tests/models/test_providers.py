"""Each provider's real client, against a mock of its wire format."""

import asyncio
import json
import subprocess
import sys

import pytest
from langchain_core.tools import StructuredTool

from dagrep import FilesystemAgent
from support.mock_openai import Refusal
from support.mock_providers import SIGNATURE, Say
from support.plans import node, of_type

PORT = node("node1", "grep", pattern="^port")
CALLS = Say(thinking="Look first", calls=[("grep", {"pattern": "^port"}), ("ls", {})])
NAMES = {
    "openai": "openai:mock",
    "azure": "azure_openai:prod",
    "anthropic": "anthropic:claude-sonnet-5-5",
    "gemini": "gemini:gemini-flash-latest",
    "openrouter": "openrouter:openai/gpt-5.4-mini",
    "deepseek": "deepseek:deepseek-flash",
    "ollama": "ollama:mock",
    "vllm": "openai:mock",
    "llamacpp": "openai:mock",
}
# One for each wire format, and each client.
CLIENTS = ["openai", "anthropic", "gemini", "ollama"]
RESPONSES_ONLY = Refusal(
    400,
    "Function tools with reasoning_effort are not supported for gpt-5.6-luna in "
    "/v1/chat/completions. To use function tools, use /v1/responses.",
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("provider", NAMES)
def test_one_key_is_enough_for_a_plan(use, ask, server, provider):
    use(provider)
    record = ask(Say(PORT, thinking="Grep it"), "8080 (app.ini:3).")
    assert (record.status, record.answer, record.warnings) == ("answered", "8080 (app.ini:3).", [])
    assert [call.model for call in record.calls] == [NAMES[provider]] * 2
    assert "port = 8080" in json.dumps(server.requests[1])
    assert "temperature" not in json.dumps(server.requests[1])
    usage, counted_apart = record.usage, (None, None) if provider == "ollama" else (6000, 40)
    assert (usage.input_tokens, usage.output_tokens) == (10_000, 100)
    assert (usage.cached_tokens, usage.reasoning_tokens) == counted_apart
    if provider not in ("openai", "azure"):  # they send no reasoning
        assert "".join(e["text"] for e in of_type(ask.events, "thinking")).strip() == "Grep it"
    assert (ask().route, len(server.requests)) == ("cached_plan", 2)


@pytest.mark.parametrize("provider", [*CLIENTS, "azure"])
def test_the_command_imports_enough_of_a_client_to_retry_and_call_tools(
    use, server, project, provider
):
    use(provider)
    server.says(Refusal(429, "Slow down"), CALLS, "8080.")
    command = [sys.executable, "-m", "dagrep", "--json", "--mode", "iterative", "Which port?"]
    ran = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    done = json.loads(ran.stdout.splitlines()[-1])
    assert (done["answer"], [call["retries"] for call in done["calls"]]) == ("8080.", [1, 0])
    assert [each["status"] for each in done["nodes"]] == ["completed"] * 2


THOUGHT = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
RETURNED = {
    "anthropic": lambda reply: (
        reply["content"][0]
        == {"type": "thinking", "thinking": "Look first", "signature": SIGNATURE}
    ),
    "gemini": lambda reply: (
        next(p for p in reply["parts"] if "functionCall" in p)["thoughtSignature"]
        == SIGNATURE.replace("/", "_").replace("+", "-")
    ),
    "gemini_compatible": lambda reply: (
        [call.get("extra_content") for call in reply["tool_calls"]]
        == [{"google": {"thought_signature": SIGNATURE}}, None]
    ),
    "openrouter": lambda reply: (
        reply["reasoning_details"] == [THOUGHT | {"text": "Look first ", "signature": SIGNATURE}]
    ),
    "deepseek": lambda reply: reply["reasoning_content"] == "Look first ",
    "llamacpp": lambda reply: reply["reasoning_content"] == "Look first ",
    "ollama": lambda reply: reply["thinking"] == "Look first",
    # Strict servers refuse a field that they did not send.
    **dict.fromkeys(
        ("openai", "azure", "vllm"), lambda reply: reply.keys() == {"role", "content", "tool_calls"}
    ),
}


@pytest.mark.parametrize("provider", RETURNED)
def test_the_loop_gives_back_the_reasoning_that_a_provider_demands(
    use, ask, server, caplog, provider
):
    use(provider)
    record = ask(CALLS, "8080.", mode="iterative")
    assert (record.answer, [n.status for n in record.nodes]) == ("8080.", ["completed"] * 2)
    told = server.requests[1].get("messages") or server.requests[1]["contents"]
    [reply] = [message for message in told if message["role"] in ("assistant", "model")]
    assert RETURNED[provider](reply), reply
    assert "port = 8080" in json.dumps(told)
    assert [each.message for each in caplog.records if each.levelname == "WARNING"] == []


def test_every_argument_of_a_tool_reaches_ollama_with_a_type(use, ask, server):
    use("ollama")
    ask("Hi.", mode="iterative")
    tools = [tool["function"]["parameters"]["properties"] for tool in server.requests[0]["tools"]]
    assert [name for each in tools for name, schema in each.items() if "type" not in schema] == []


def test_deepseek_gets_the_field_on_replies_of_earlier_questions_too(use, ask, server):
    use("deepseek")
    demand = Refusal(400, "The `reasoning_content` in the thinking mode must be passed back.")
    history = [("user", "Hi"), ("ai", "Hello.")]
    assert ask(demand, "8080.", mode="iterative", history=history).answer == "8080."
    assert server.requests[1]["messages"][2]["reasoning_content"] == ""


@pytest.mark.parametrize("provider", ["openai", "azure"])
def test_a_model_that_takes_tools_only_through_the_responses_api(use, ask, server, provider):
    use(provider)
    record = ask(RESPONSES_ONLY, CALLS, "8080.", mode="iterative", reasoning_effort="high")
    assert (record.answer, record.usage.reasoning_tokens, len(record.nodes)) == ("8080.", 40, 2)
    last = server.requests[2]
    assert ("/responses" in last["_path"], last["store"]) == (True, False)
    assert last["reasoning"] == {"effort": "high"}
    assert [i["encrypted_content"] for i in last["input"] if i["type"] == "reasoning"] == [
        SIGNATURE
    ]
    assert sum(item["type"] == "function_call_output" for item in last["input"]) == 2

    assert "output limit" in ask(RESPONSES_ONLY, Say("It", ending="max_output_tokens")).answer
    assert ask(RESPONSES_ONLY, Say(refusal="No.")).answer == "The model refused: No."
    assert ask(RESPONSES_ONLY, RESPONSES_ONLY).status == "error"


@pytest.mark.parametrize(
    ("provider", "ending", "cause"),
    [
        ("anthropic", "refusal", "refused"),
        ("anthropic", "model_context_window_exceeded", "context window"),
        ("anthropic", "max_tokens", "output limit"),
        ("gemini", "RECITATION", "RECITATION"),
        ("gemini", "SAFETY", "SAFETY"),
        ("gemini", "MAX_TOKENS", "output limit"),
        ("deepseek", "insufficient_system_resource", "capacity"),
        ("openrouter", "length", "output limit"),
        ("ollama", "length", "output limit"),
        ("vllm", "abort", "(abort)"),
    ],
)
def test_a_reply_that_was_cut_says_why_and_is_not_kept(use, ask, provider, ending, cause):
    use(provider)
    record = ask(PORT, Say("It is 80", ending=ending))
    assert (record.status, record.answer[:8]) == ("limit", "It is 80")
    assert cause in record.answer
    assert record.answer.endswith("so this answer is cut off.")
    assert ask(PORT, "8080.").answer == "8080."


def test_a_cut_is_told_wherever_it_falls(use, ask):
    use("anthropic")

    def cut(text, **more):
        return Say(text, ending="refusal", **more)

    direct = ask(cut("It is 80"))
    assert (direct.status, direct.route, "refused" in direct.answer) == ("limit", "direct", True)
    assert "lost, since the model refused" in ask(cut(PORT + "NODE: no"), "8080.").answer
    loop = ask(cut("Let me see", calls=CALLS.calls), mode="iterative")
    assert (loop.status, loop.nodes) == ("limit", [])
    item = node("node1", "llm", prompt="Say it")
    [rated] = ask(item, cut("It"), "Fine.").nodes
    assert (rated.complete, "refused" in rated.notes[0]) == (False, True)
    assert ask(item, "Whole", "Fine.", question="Again?").nodes[0].rows == [{"text": "Whole"}]


@pytest.mark.parametrize("provider", CLIENTS)
def test_a_stream_with_no_ending_is_asked_for_again(use, ask, provider):
    use(provider)
    assert ask(Say("It is 80", ending=""), "It is 8080.").answer == "It is 8080."


@pytest.mark.parametrize(
    ("provider", "reply", "words"),
    [
        ("openai", Say(refusal="I can't help."), "The model refused: I can't help."),
        ("azure", Say("It", ending="content_filter"), "content filter"),
        ("anthropic", Say(ending="refusal"), "refused"),
        ("gemini", Say(refusal="PROHIBITED_CONTENT"), "blocked the prompt (PROHIBITED_CONTENT)"),
    ],
)
def test_a_refusal_is_told_and_not_retried(use, ask, server, provider, reply, words):
    use(provider)
    record = ask(reply)
    assert (record.status, len(server.requests)) == ("error", 1)
    assert words in record.answer
    assert record.calls[0].error == record.answer


@pytest.mark.parametrize("provider", CLIENTS)
def test_long_thinking_is_waited_for_and_shown(use, ask, server, provider):
    use(provider)
    record = ask(Say("Hello.", wait=0.6), stream_timeout=0.25)
    assert (record.answer, len(server.requests)) == ("Hello.", 1)
    assert of_type(ask.events, "waiting")[0]["waited_ms"] >= 200


def test_thinking_beyond_its_limit_is_not_paid_for_again(use, ask, server):
    use("anthropic")
    record = ask(Say("Hello.", wait=30), thinking_timeout=0.5)
    assert ("DAGREP_THINKING_TIMEOUT" in record.answer, len(server.requests)) == (True, 1)


@pytest.mark.parametrize(
    ("provider", "status"),
    [("anthropic", 529), ("gemini", 503), ("ollama", 503), ("deepseek", 429)],
)
def test_retries_do_not_stack(use, ask, server, provider, status):
    use(provider)
    server.respond = lambda _: Refusal(status, "Overloaded")
    assert f"answered {status}: Overloaded." in ask(retries=2).answer
    assert len(server.requests) == 3


def test_geminis_wait_is_honoured(use, ask, server):
    use("gemini")
    retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3600s"}
    record = ask(Refusal(429, "Quota exceeded", fields={"details": [retry]}))
    assert ("answered 429: Quota exceeded." in record.answer, len(server.requests)) == (True, 1)


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [
        ("anthropic", Refusal(401, "invalid x-api-key the-secret")),
        ("gemini", Refusal(400, "API key not valid: the-secret")),
    ],
)
def test_a_wrong_key_is_one_line_without_the_key(use, ask, provider, refusal):
    use(provider)
    told = refusal.message.replace("the-secret", "[key]")
    assert ask(refusal).answer.endswith(f"{refusal.status}: {told}. Check the API key.")


@pytest.mark.parametrize(
    ("provider", "message"),
    [
        ("anthropic", "prompt is too long: 9000 tokens > 8000 maximum"),
        ("gemini", "The input token count exceeds the maximum number of tokens allowed (8000)."),
        ("vllm", "This model's maximum context length is 8000 tokens."),
        ("anthropic", "input length and `max_tokens` exceed context limit: 9000 + 100 > 8000"),
        ("vllm", "The number of tokens to keep is greater than the context length."),
        ("vllm", "Request too large for m on tokens per min (TPM): Limit 8000, Requested 9000."),
    ],
)
def test_an_overflow_is_followed_by_less_evidence(use, ask, server, project, provider, message):
    use(provider)
    (project / "long.txt").write_text("".join(f"line {n} has some words\n" for n in range(900)))
    words = Say("Words.", usage=(7900, 2, 0, 0))
    record = ask(node("node1", "cat", path="long.txt"), Refusal(400, message), words)
    assert record.status == "answered"
    assert len(json.dumps(server.requests[2])) < len(json.dumps(server.requests[1])) * 0.8


@pytest.mark.parametrize(
    ("provider", "effort", "sent"),
    [
        ("openai", "high", '"reasoning_effort": "high"'),
        ("anthropic", "minimal", '"output_config": {"effort": "low"}'),
        ("gemini", "max", 'level": "high"'),
        ("openrouter", "low", '"reasoning": {"effort": "low"}'),
        ("deepseek", "none", '"thinking": {"type": "disabled"}'),
        ("ollama", "none", '"think": false'),
        ("ollama", "xhigh", '"think": "high"'),
    ],
)
def test_reasoning_effort_in_each_providers_words(use, ask, server, provider, effort, sent):
    use(provider)
    assert ask("Hi.", reasoning_effort=effort).answer == "Hi."
    assert sent in json.dumps(server.requests[0]).lower()


def marked(request):
    """The places of the messages that ask for caching, with the system's as 0."""
    messages = [request["system"]] if "system" in request else []
    messages += request["messages"]
    return [n for n, message in enumerate(messages) if "cache_control" in json.dumps(message)]


@pytest.mark.parametrize("model", ["anthropic", "openrouter:anthropic/claude-sonnet-5.5"])
def test_prompt_caching_is_asked_for_where_it_must_be(use, ask, server, model):
    use("anthropic", "openrouter")
    ask(PORT, "8080.", model=model)
    assert [marked(request) for request in server.requests] == [[0, 1], [0, 1]]
    ask(PORT, "8080.", model="openrouter")
    assert marked(server.requests[-1]) == []


def test_the_loop_caches_its_tool_results(use, ask, server):
    use("anthropic")
    ask(CALLS, "8080.", mode="iterative")
    assert server.requests[1]["messages"][-1]["content"][-1]["cache_control"]


def test_cached_and_reasoning_tokens_have_their_own_prices(use, ask):
    use("anthropic")
    prices = {"input_price": 3, "output_price": 15}
    assert ask("Hi.", **prices).usage.cost == pytest.approx((5000 * 3 + 50 * 15) / 1e6)
    prices |= {"cached_price": 0.3, "cache_write_price": 3.75, "reasoning_price": 20}
    usage = ask("Hi.", question="Hello?", **prices).usage
    assert usage.cache_write_tokens == 100
    assert usage.cost == pytest.approx((1900 * 3 + 3000 * 0.3 + 100 * 3.75 + 30 * 15 + 400) / 1e6)


def test_the_fast_model_has_its_own_provider_and_prices(use, ask, server):
    use("anthropic", "deepseek")
    settings = {"fast_model": "deepseek", "reasoning_effort": "max", "cache": False}
    settings |= {"input_price": 3, "output_price": 15}
    replies = node("node1", "llm", prompt="Say 1"), "1", "One."
    record = ask(*replies, fast_input_price=1, fast_output_price=2, **settings)
    assert record.calls[1].model == "deepseek:deepseek-flash"
    assert "reasoning_effort" not in server.requests[1]
    assert record.usage.cost == pytest.approx((2 * (5000 * 3 + 50 * 15) + 5000 + 50 * 2) / 1e6)
    assert ask(*replies, **settings).usage.cost is None


@pytest.mark.parametrize(
    ("settings", "parameters", "window"),
    [
        ({}, "", 16_384),
        ({}, "top_k 20\nnum_ctx    8192", 8192),
        ({"context_tokens": 32_000}, "num_ctx 8192", 32_000),
        ({"context_tokens": 100_000}, "", 40_960),
    ],
)
def test_ollama_is_told_its_window(use, ask, server, settings, parameters, window):
    use("ollama")
    server.about["parameters"] = parameters
    ask("Hi.", **settings)
    assert server.requests[0]["options"] == {"num_ctx": window}


def test_ollama_is_not_asked_for_what_its_model_cannot_do(use, ask, server):
    use("ollama")
    server.about["capabilities"] = ["completion"]
    assert ask("Hi.", reasoning_effort="high").answer == "Hi."
    assert "think" not in server.requests[0]
    assert "cannot call tools" in ask(mode="iterative").answer


@pytest.mark.parametrize("provider", CLIENTS[1:])
def test_one_agent_serves_several_event_loops(use, server, project, provider):
    use(provider)
    agent = FilesystemAgent(project, retries=0, cache=False)
    server.says("One.", "Two.")
    assert [asyncio.run(agent.achat("?")).answer for _ in range(2)] == ["One.", "Two."]


def test_azures_versions(use, ask, server, monkeypatch):
    use("azure")
    ask("Hi.")
    assert server.requests[0]["_path"].endswith("/chat/completions?api-version=2025-04-01-preview")
    assert "to v1" in ask(Refusal(400, "API version not supported"), cache=False).answer
    monkeypatch.setenv("AZURE_OPENAI_API_VERSION", "v1")
    ask("Hi.")
    last = server.requests[-1]
    assert (last["_path"], last["model"]) == ("/azure/openai/v1/chat/completions", "prod")
    assert last["_headers"]["authorization"] == "Bearer the-secret"


@pytest.mark.parametrize("name", ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"])
def test_azures_variables_as_they_are_pasted(use, ask, server, monkeypatch, name):
    use("azure")
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    monkeypatch.setenv(name, "the-secret\r")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.root}/azure/openai/\r")
    assert ask("Hi.").answer == "Hi."
    assert server.requests[0]["_path"].startswith("/azure/openai/deployments/prod/chat")
    assert "the-secret" in str(server.requests[0]["_headers"])


def test_a_key_in_curly_quotes_is_named_as_the_cause(use, ask, monkeypatch):
    use("openai")
    monkeypatch.setenv("OPENAI_API_KEY", "“the-secret”")
    assert "curly quote" in ask().answer


def test_a_list_of_types_among_the_choices_reaches_ollama(use, ask, server):
    use("ollama")
    value = {"anyOf": [{"type": ["string", "number"]}, {"type": "null"}]}
    schema = {"type": "object", "properties": {"v": value}}
    own = StructuredTool(name="echo", description="Echo.", args_schema=schema, func=lambda v: v)
    assert ask("Hi.", mode="iterative", tools=[own]).answer == "Hi."
    assert '["string", "number", "null"]' in json.dumps(server.requests[0]["tools"][-1])
