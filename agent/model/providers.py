"""The providers that work with no further install, and which one a model's name stands for.

Every command imports this, so a provider's client is imported only on use.
"""

import os
import re
import shlex
import sys
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from dagrep.agent.errors import SetupError
from dagrep.agent.model.model import Model, describe, variable
from dagrep.agent.settings import Settings

OWN_SERVER = ("OPENAI_BASE_URL", "OPENAI_API_BASE")


@dataclass(frozen=True)
class Provider:
    name: str
    # `module:function`, from a model's name or None, and the settings, to a Model.
    builder: str
    # Any of these chooses the provider when no model is named.
    variables: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    # The names that only it serves, so that they need no prefix.
    family: str | None = None

    @property
    def configured(self) -> bool:
        return bool(variable(*self.variables))

    def build(self, name: str | None, settings: Settings) -> Model:
        module, _, function = self.builder.partition(":")
        try:
            builder = getattr(import_module(module, __package__), function)
        except ImportError as error:
            raise _missing_package(self.name, error) from error
        model: Model = builder(name, settings)
        return replace(model, name=f"{self.name}:{model.name}")


OPENAI = Provider(
    "openai",
    ".openai:openai_model",
    ("OPENAI_API_KEY", *OWN_SERVER),
    family=r"ft:.*|(gpt-(?!oss)|chatgpt|o\d)[^:]*",
)
OPENROUTER = Provider("openrouter", ".openai:openrouter_model", ("OPENROUTER_API_KEY",))
OLLAMA = Provider("ollama", ".ollama:ollama_model", ("OLLAMA_HOST",))
# In the order of choice.
PROVIDERS = (
    OPENAI,
    Provider(
        "azure_openai",
        ".openai:azure_model",
        ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
        aliases=("azure",),
    ),
    Provider(
        "anthropic",
        ".anthropic:anthropic_model",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        family="claude[^:]*",
    ),
    Provider(
        "gemini",
        ".gemini:gemini_model",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        aliases=("google_genai", "google"),
        family="gemini[^:]*",
    ),
    OPENROUTER,
    Provider(
        "deepseek",
        ".openai:deepseek_model",
        ("DEEPSEEK_API_KEY",),
        family="deepseek-(chat|reasoner|flash|v4)[^:]*",
    ),
    OLLAMA,
)
# LangChain would take these for a hosted model's, as in gpt-oss or mistral:7b.
_OPEN_WEIGHTS = re.compile(r"gpt-|deepseek|[\w-]+:")


def build(spec: str, settings: Settings) -> Model:
    """A colon may follow a provider, as in openai:NAME, or be a part of the name: qwen3:4b."""
    prefix, _, name = spec.partition(":")
    prefix, own_server = prefix.lower().replace("-", "_"), variable(*OWN_SERVER)
    for provider in PROVIDERS:
        if prefix in (provider.name, *provider.aliases):
            # A gateway may well have a model that is called just `gemini`.
            serving = provider if name or provider.configured or not own_server else None
            return (serving or OPENAI).build((name or None) if serving else spec, settings)
    if name and (model := _through_langchain(name, prefix, settings)):
        return model
    if own_server:
        return OPENAI.build(spec, settings)
    for provider in PROVIDERS:
        if provider.family and re.fullmatch(provider.family, spec):
            return provider.build(spec, settings)
    if not _OPEN_WEIGHTS.match(spec) and (model := _through_langchain(spec, None, settings)):
        return model
    for host in (OPENROUTER, OLLAMA) if "/" in spec else (OLLAMA,):
        if host.configured:
            return host.build(spec, settings)
    raise SetupError(
        f"Cannot tell who serves the model {spec!r}. Write provider:NAME, as in ollama:{spec}. "
        f"The providers are {', '.join(p.name for p in PROVIDERS)}, and LangChain's others."
    )


def _through_langchain(name: str, provider: str | None, settings: Settings) -> Model | None:
    """None if LangChain knows no such provider, or cannot tell it from the name."""
    from langchain.chat_models import init_chat_model

    spec = f"{provider}:{name}" if provider else name
    options: dict[str, Any] = {}
    if settings.temperature is not None:
        options["temperature"] = settings.temperature
    try:
        chat = init_chat_model(name, model_provider=provider, **options)
        # dagrep retries itself. Only the client's class knows whether it takes these.
        wanted: dict[str, Any] = {"max_retries": 0, "reasoning_effort": settings.reasoning_effort}
        fields = type(chat).model_fields
        if more := {k: v for k, v in wanted.items() if k in fields and v is not None}:
            chat = init_chat_model(name, model_provider=provider, **options | more)
    except ImportError as error:
        if provider is None and OLLAMA.configured:  # a name such as mistral
            return None
        raise _missing_package(spec, error) from error
    except Exception as error:  # every provider has exception types of its own
        reason = " ".join(str(error).split())
        if reason.startswith(("Unsupported provider", "Unable to infer")):
            return None
        key = re.search(r"\b[A-Z][A-Z_]*_(KEY|TOKEN)\b", reason)
        advice = f"Run: export {key[0]}=..." if key else "Check that provider's variables."
        raise SetupError(f"Cannot load {spec}: {reason[:240].rstrip('.')}. {advice}") from error
    return replace(describe(chat, settings), name=spec)


def _missing_package(spec: str, error: ImportError) -> SetupError:
    cause = error.__cause__ if isinstance(error.__cause__, ImportError) else error
    package = (cause.name or "").partition(".")[0].replace("_", "-")
    if not package:
        return SetupError(f"Cannot load {spec}: {error}")
    # uv makes environments that have no pip.
    uv = [os.environ.get("UV", "uv"), "pip", "install", "--python", sys.executable]
    install = [sys.executable, "-m", "pip", "install"] if find_spec("pip") else uv
    return SetupError(f"{spec} needs another package. Run: {shlex.join([*install, package])}")
