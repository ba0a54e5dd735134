"""Which model a name or a variable stands for. No question is sent."""

import logging
import socket
import sys

import pytest

from dagrep import SetupError

ORDER = ["openai", "azure", "anthropic", "gemini", "openrouter", "deepseek", "ollama"]


def test_the_first_provider_that_is_set_up_is_chosen_and_named(use, load, caplog):
    caplog.set_level(logging.INFO, "dagrep")
    for provider in reversed(ORDER):
        use(provider)
        name = load().name
        assert name.startswith(provider)
        assert f"The model is {name}." in caplog.messages[-1]
    caplog.clear()
    load(model="anthropic:claude-haiku-5-5")
    assert not [line for line in caplog.messages if "The model is" in line]


@pytest.mark.parametrize(
    ("key", "address"),
    [
        ("OPENAI_API_KEY", "https://api.openai.com/v1/"),
        ("OPENROUTER_API_KEY", "https://openrouter.ai/api/v1/"),
        ("DEEPSEEK_API_KEY", "https://api.deepseek.com/v1/"),
    ],
)
def test_a_key_goes_only_to_its_own_provider(load, monkeypatch, key, address):
    monkeypatch.setenv(key, "the-secret")
    client = load().chat.root_async_client
    assert (str(client.base_url), client.api_key) == (address, "the-secret")


@pytest.mark.parametrize("key", ["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"])
def test_a_default_model_is_one_that_its_client_knows(load, monkeypatch, key):
    monkeypatch.setenv(key, "the-secret")
    model = load()
    assert model.window >= 200_000
    assert model.chat.profile.get("status") != "deprecated"


@pytest.mark.parametrize(("name", "responses"), [("gpt-5.4-mini", False), ("gpt-5.5-pro", True)])
def test_openai_is_not_asked_to_store_prompts(load, monkeypatch, name, responses):
    monkeypatch.setenv("OPENAI_API_KEY", "the-secret")
    chat = load(model=name).chat
    assert (chat.use_responses_api, chat.store) == (responses, False if responses else None)


@pytest.mark.parametrize(
    ("providers", "spec", "name"),
    [
        ("vllm", "gpt-oss:20b", "openai:gpt-oss:20b"),
        ("vllm", "deepseek-r1:8b", "openai:deepseek-r1:8b"),
        ("vllm", "mistral:7b", "openai:mistral:7b"),
        ("vllm", "gemini", "openai:gemini"),
        ("vllm anthropic", "claude-x", "openai:claude-x"),
        ("vllm anthropic", "anthropic:claude-x", "anthropic:claude-x"),
        ("anthropic", "claude-x", "anthropic:claude-x"),
        ("gemini", "gemini-x", "gemini:gemini-x"),
        ("gemini", "gemini:gemini-x", "gemini:gemini-x"),
        ("gemini", "google_genai:gemini-x", "gemini:gemini-x"),
        ("azure", "azure:other", "azure_openai:other"),
        ("deepseek ollama", "deepseek-v4-pro", "deepseek:deepseek-v4-pro"),
        ("deepseek ollama", "deepseek-r1:8b", "ollama:deepseek-r1:8b"),
        ("ollama", "ollama:gpt-oss:20b", "ollama:gpt-oss:20b"),
        ("ollama", "gpt-oss:20b", "ollama:gpt-oss:20b"),
        ("ollama", "mistral", "ollama:mistral"),
        ("openrouter ollama", "qwen/qwen3:free", "openrouter:qwen/qwen3:free"),
    ],
)
def test_names(use, load, server, providers, spec, name):
    use(*providers.split())
    server.models = ["gpt-oss:20b", "deepseek-r1:8b", "mistral"]
    assert load(model=spec).name == name


@pytest.mark.parametrize(
    ("spec", "command"),
    [
        ("openai", "export OPENAI_API_KEY=..."),
        ("gpt-5.4", "export OPENAI_API_KEY=..."),
        ("azure_openai:prod", "export AZURE_OPENAI_ENDPOINT=https://"),
        ("anthropic:claude-x", "export ANTHROPIC_API_KEY=..."),
        ("gemini:gemini-x", "export GEMINI_API_KEY=..."),
        ("openrouter:a/b", "export OPENROUTER_API_KEY=..."),
        ("deepseek", "export DEEPSEEK_API_KEY=..."),
        ("gpt-oss:20b", "ollama:gpt-oss:20b"),
    ],
)
def test_what_is_missing_comes_with_its_remedy(load, spec, command):
    with pytest.raises(SetupError) as caught:
        load(model=spec)
    assert command in str(caught.value)


def test_a_missing_package_is_installed_for_this_python(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_groq", None)
    with pytest.raises(SetupError, match=r"Run: .*pip install .*langchain-groq$") as caught:
        load(model="groq:any")
    assert sys.executable in str(caught.value)


def test_what_ollama_lacks(use, load, server):
    use("ollama")
    with pytest.raises(SetupError, match=r"Run: ollama pull qwen3:8b$"):
        load(model="ollama:qwen3:8b")
    server.models = ["a:1b", "nomic-embed-text", "b:2b"]
    with pytest.raises(SetupError, match="Ollama has a:1b, b:2b"):
        load()


def test_an_ollama_that_is_not_running(load, monkeypatch, reachable):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        reachable.add(unused.getsockname())
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(SetupError, match="Run `ollama serve`"):
            load()


@pytest.mark.parametrize("told", [{"max_model_len": 4096}, {"meta": {"n_ctx": 4096}}])
def test_a_server_tells_its_window(use, load, server, told):
    use("vllm")
    server.models = [{"id": "small", **told}]
    assert [load(model=spec).window for spec in ("openai", "small", "any")] == [4096] * 3
    assert load(context_tokens=2000).window == 2000


def test_replies_are_kept_apart_by_effort(use, load):
    use("ollama", "anthropic")
    for model in ("ollama", "anthropic"):
        efforts = (None, None, "low", "high")
        identities = [load(model=model, reasoning_effort=effort).identity for effort in efforts]
        assert (identities[0] == identities[1], len(set(identities))) == (True, 3)
