"""Turns whatever a provider raises into one line, and says whether to try again."""

import os
import re
import time
from email.utils import parsedate_to_datetime
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel

from dagrep.agent.retry import Failure

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
    r"|exceeds? (the )?(available )?context|longer than the maximum model length"
    # The last is over what an account may send in a minute, so no wait would help.
    r"|greater than the context length|request.too.large",
    re.IGNORECASE,
)
_NETWORK = re.compile(r"Connect|Transport|Protocol|Network|Timeout|ReadError|IncompleteStream")
_ADVICE = {
    401: "Check the API key.",
    402: "Add credit to your account.",
    403: "Check that the API key may use this model.",
    404: "Check the model's name and the server's address.",
    429: "Wait a little, or check your quota.",
}
# For a request that was refused, by what the refusal speaks of.
_REMEDIES = {
    r"temperature": "Unset DAGREP_TEMPERATURE.",
    r"effort|thinking.level|think value": "Change or unset DAGREP_REASONING_EFFORT.",
    r"API key not valid|API_KEY_INVALID": _ADVICE[401],
    r"credit balance": _ADVICE[402],
    r"api.version": "Set AZURE_OPENAI_API_VERSION, for example to v1.",
    r"enable-auto-tool-choice|--jinja|not support tools": "Let the server call tools, or use "
    "the plan mode.",
}
# The same where dagrep can comply by itself: what to change in the client.
_ADAPTATIONS: dict[str, dict[str, Any]] = {
    r"stream_options": {"stream_usage": False},
    r"v1/responses|Responses API|chatCompletion operation does not work|operation is unsupported": {
        "use_responses_api": True,
        "store": False,  # as in the chat API
    },
    r"reasoning_content.*passed back|Missing .reasoning_content": {"returns_blank_reasoning": True},
}


class Overflow(Failure):
    """The request does not fit the model's context window."""


def adapted(chat: BaseChatModel, error: Exception) -> BaseChatModel | None:
    """A client whose requests the server will take, if its refusal says how."""
    for pattern, fields in _ADAPTATIONS.items():
        applies = fields.keys() <= vars(chat).keys() and _refuses(error, pattern)
        if applies and any(getattr(chat, name) != value for name, value in fields.items()):
            return chat.model_copy(update=fields)
    return None


def explain(error: Exception) -> Failure:
    overflowed = isinstance(error, ContextOverflowError)
    error = _from_server(error)
    status, said, whole = _status(error), _said(error), f"{error} {_body(error)}"
    if overflowed or _OVERFLOW.search(whole):
        return Overflow(
            f"The question does not fit the model's context ({said}). "
            "Set DAGREP_CONTEXT_TOKENS to its size, or use a larger model."
        )
    if status and status >= 400:
        passing = status in (408, 409, 429) or status >= 500
        advice = _ADVICE.get(status, "Try again later." if passing else "Check the settings.")
        advice = next((a for about, a in _REMEDIES.items() if _refuses(error, about)), advice)
        wait = _retry_after(getattr(getattr(error, "response", None), "headers", {}), whole)
        return Failure(
            f"The model server answered {status}: {said}. {advice}",
            passing=passing and "insufficient_quota" not in whole,
            wait=wait or (0.0 if status == 429 else None),
        )
    if any(_NETWORK.search(kind.__name__) for kind in type(error).__mro__):
        return Failure(
            f"The connection to the model server{_host(error)} failed: {said}. "
            "Check that it is running, and its address.",
            passing=True,
        )
    if isinstance(error, UnicodeEncodeError) and "header" in whole:
        return Failure("The API key has a character that no key has, such as a curly quote.")
    # An error inside a stream that began well has no status of failure, and is the server's own.
    passing = getattr(error, "is_retryable", False) or _body(error) is not None
    return Failure(f"The model failed with {type(error).__name__}: {said}.", passing=passing)


def _refuses(error: Exception, pattern: str) -> bool:
    refused = _status(error) in (400, 404, 422)
    return refused and bool(re.search(pattern, f"{error} {_body(error)}", re.IGNORECASE))


def _from_server(error: Exception) -> Exception:
    """LangChain's client for Gemini wraps the error that has the status."""
    cause = error.__cause__
    return (
        cause if not _status(error) and isinstance(cause, Exception) and _status(cause) else error
    )


def _status(error: Exception) -> int | None:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status if isinstance(status, int) else None


def _body(error: Exception) -> Any:
    """Under the names that the SDKs of OpenAI and Anthropic, Google and Ollama give it."""
    bodies = (getattr(error, name, None) for name in ("body", "details", "error"))
    return next((body for body in bodies if body is not None), None)


def _said(error: Exception) -> str:
    message = _body(error)
    while isinstance(message, dict):
        message = message.get("message") or message.get("error")
    text = " ".join(str(message or error).split())
    # Some servers repeat the key that they refuse.
    for name, key in os.environ.items():
        if name.endswith(("_API_KEY", "_AD_TOKEN", "_AUTH_TOKEN")) and len(key.strip()) > 6:
            text = text.replace(key.strip(), "[key]")
    return text[:300].rstrip(".") or "no reason given"


def _host(error: Any) -> str:
    try:
        return f" at {error.request.url.netloc.decode()}"
    except (AttributeError, RuntimeError):  # httpx raises the latter where it has no request
        return ""


def _retry_after(headers: Any, body: str) -> float | None:
    if delay := re.search(r"retryDelay\W+(\d+(\.\d+)?)s", body):  # Gemini's
        return float(delay[1])
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * scale
    try:
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
    except ValueError:
        return None
