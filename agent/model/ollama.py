"""Ollama, through its own API. Its OpenAI-compatible one cannot set the context window."""

import re
from collections.abc import Sequence
from typing import Any

import ollama
from langchain_ollama import ChatOllama

from dagrep.agent.errors import SetupError
from dagrep.agent.model import failures
from dagrep.agent.model.model import Model, describe, effort_option, variable
from dagrep.agent.settings import Settings

# Room for the prompt and a round of results. Ollama's own default is 4,096 on most machines.
_WINDOW = 16_384
_ASKING_SECONDS = 15


class _Chat(ChatOllama):
    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Any:
        return super().bind_tools([_typed(tool) for tool in tools], **options)


def _typed(schema: Any) -> Any:
    """Ollama's SDK drops `anyOf`, which would leave such an argument with no type."""
    if not isinstance(schema, dict):
        return schema
    named = (choice.get("type", ()) for choice in schema.get("anyOf", ()) if choice is not True)
    kinds = [kind for each in named for kind in ([each] if isinstance(each, str) else each)]
    return ({"type": kinds} if kinds else {}) | {key: _typed(v) for key, v in schema.items()}


def ollama_model(name: str | None, settings: Settings) -> Model:
    host = variable("OLLAMA_HOST")
    try:
        with ollama.Client(host, timeout=_ASKING_SECONDS) as client:
            name = name or variable("OLLAMA_MODEL") or _only_model(client)
            about = client.show(name)
    except SetupError:
        raise
    except ConnectionError as error:
        raise SetupError(
            f"Ollama does not answer at {host or 'its usual address'}. "
            "Run `ollama serve`, or set OLLAMA_HOST."
        ) from error
    except Exception as error:
        if isinstance(error, ollama.ResponseError) and error.status_code == 404:
            raise SetupError(f"Ollama does not have {name}. Run: ollama pull {name}") from error
        raise SetupError(str(failures.explain(error))) from error
    # An old server lists no capabilities.
    abilities, window = about.capabilities or ["tools"], _window(about, settings)
    chat = _Chat(model=name, base_url=host, temperature=settings.temperature, num_ctx=window)
    options = {}
    if "thinking" in abilities:
        effort = effort_option(chat, settings, ("low", "medium", "high")).get("reasoning_effort")
        options["reasoning"] = settings.reasoning_effort != "none" and (effort or True)
    return describe(
        chat,
        settings.model_copy(update={"context_tokens": window}),
        options,
        calls_tools="tools" in abilities,
        tells_ending=True,
    )


def _only_model(client: ollama.Client) -> str:
    names = [each.model for each in client.list().models if each.model]
    names = [name for name in names if "embed" not in name]
    if not names:
        raise SetupError("Ollama has no model. Run: ollama pull qwen3:4b")
    if len(names) > 1:
        raise SetupError(f"Choose a model with -m ollama:NAME. Ollama has {', '.join(names[:8])}.")
    return names[0]


def _window(about: ollama.ShowResponse, settings: Settings) -> int:
    """What the user chose, here or for Ollama. It gives no more than the model was trained for."""
    own = re.search(r"^num_ctx\s+(\d+)", about.parameters or "", re.MULTILINE)
    chosen = own[1] if own else variable("OLLAMA_CONTEXT_LENGTH") or ""
    wanted = settings.context_tokens or (chosen.isdecimal() and int(chosen)) or _WINDOW
    facts = about.modelinfo or {}
    trained = facts.get(f"{facts.get('general.architecture')}.context_length")
    return min(wanted, int(trained or wanted))
