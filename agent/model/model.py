"""A chat model, with what dagrep knows about it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, get_args
from uuid import uuid4

from dagrep.agent.settings import Effort, Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_NAME_FIELDS = ("model", "model_name", "model_id")
_ADDRESS_FIELDS = ("openai_api_base", "azure_endpoint", "base_url", "anthropic_api_url")


@dataclass
class Model:
    # Replaced by a copy when the server turns out to want requests in another form.
    chat: BaseChatModel
    name: str
    window: int | None
    # The same for models that would reply alike.
    identity: str
    # Runs in this machine's CPU time: short prompts, and replies under a grammar.
    embedded: bool = False
    calls_tools: bool = True
    # Its server may drop a part of a long prompt, where others refuse the request.
    cuts_prompts: bool = False
    # Its provider caches a prompt only as far as the request marks it.
    needs_cache_marks: bool = False
    # Its provider always says why a reply ended, so one that does not was broken off.
    tells_ending: bool = False
    # Sent with every call.
    options: dict[str, Any] = field(default_factory=dict)


def describe(
    chat: BaseChatModel,
    settings: Settings,
    options: dict[str, Any] | None = None,
    window: int | None = None,
    **known: Any,
) -> Model:
    """What the chat model says of itself, under what is `known` of its provider."""
    from langchain_core.language_models import BaseChatModel

    options, about = options or {}, chat.asdict()
    name = next(filter(None, (about.get(f) or getattr(chat, f, None) for f in _NAME_FIELDS)), None)
    kind = [type(chat).__name__, name, about, options, settings.temperature]
    kind += [getattr(chat, each, None) for each in _ADDRESS_FIELDS]
    # A model that does not describe itself is like no other, so nobody else gets its replies.
    described = known.get("tells_ending") or any(map(about.get, _NAME_FIELDS))
    embedded = getattr(chat, "embedded", False)
    window = window or (getattr(chat, "profile", None) or {}).get("max_input_tokens")
    traits = {
        "embedded": embedded,
        "calls_tools": getattr(type(chat), "bind_tools", None) is not BaseChatModel.bind_tools,
        "cuts_prompts": window is None and not embedded,
        "needs_cache_marks": about.get("_type") == "anthropic-chat",
    }
    return Model(
        chat,
        str(name or type(chat).__name__),
        window if embedded else settings.context_tokens or window,
        json.dumps(kind, sort_keys=True, default=repr) if described else uuid4().hex,
        options=options,
        **traits | known,
    )


def effort_option(
    chat: BaseChatModel, settings: Settings, levels: tuple[Effort, ...] = get_args(Effort)
) -> dict[str, Any]:
    """The reasoning effort, as the nearest level that the model has, or else its provider."""
    if not settings.reasoning_effort:
        return {}
    scale, profile = get_args(Effort), dict(chat.profile or {})
    own: Any = profile.get("reasoning_effort_levels") or levels
    offered = [level for level in scale if level in own] or levels
    wanted = scale.index(settings.reasoning_effort)
    return {"reasoning_effort": min(offered, key=lambda level: abs(scale.index(level) - wanted))}


def variable(*names: str) -> str | None:
    """The first of these environment variables that is set."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)
