"""Turns whatever a provider raises into one line, and says whether to try again."""

import os
import re
import time
from email.utils import parsedate_to_datetime
from typing import Any

from langchain_core.exceptions import ContextOverflowError

from dagrep.agent.retry import Failure

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
    r"|exceeds? the (available )?context",
    re.IGNORECASE,
)
_NETWORK = re.compile(r"Connect|Transport|Protocol|Network|Timeout|ReadError")
_ADVICE = {
    401: "Check the API key.",
    403: "Check that the API key may use this model.",
    404: "Check the model's name and the server's address.",
    429: "Wait a little, or check your quota.",
}


class Overflow(Failure):
    """The request does not fit the model's context window."""


def refuses(error: Exception, parameter: str) -> bool:
    return _status(error) in (400, 422) and parameter in f"{error} {getattr(error, 'body', '')}"


def explain(error: Exception) -> Failure:
    status, said = _status(error), _said(error)
    if isinstance(error, ContextOverflowError) or _OVERFLOW.search(f"{error} {_body(error)}"):
        return Overflow(
            f"The question does not fit the model's context ({said}). "
            "Set DAGREP_CONTEXT_TOKENS to its size, or use a larger model."
        )
    if refuses(error, "temperature"):
        return Failure(f"The model takes no such temperature ({said}). Unset DAGREP_TEMPERATURE.")
    if status and status >= 400:
        passing = status in (408, 409, 429) or status >= 500
        advice = _ADVICE.get(status, "Try again later." if passing else "Check the settings.")
        return Failure(
            f"The model server answered {status}: {said}. {advice}",
            passing=passing and "insufficient_quota" not in str(_body(error)),
            wait=_retry_after(getattr(getattr(error, "response", None), "headers", {})),
        )
    if any(_NETWORK.search(kind.__name__) for kind in type(error).__mro__):
        return Failure(
            f"The connection to the model server{_host(error)} failed: {said}. "
            "Check that it is running, and its address.",
            passing=True,
        )
    # An error inside a stream that began well has no status, and is the server's own.
    passing = getattr(error, "is_retryable", False) or _body(error) is not None
    return Failure(f"The model failed with {type(error).__name__}: {said}.", passing=passing)


def _status(error: Exception) -> int | None:
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) else None


def _body(error: Exception) -> Any:
    return getattr(error, "body", None)


def _said(error: Exception) -> str:
    body = _body(error)
    message = body.get("message") if isinstance(body, dict) else None
    text = " ".join(str(message or error).split())
    # Some servers repeat the key that they refuse.
    for name, key in os.environ.items():
        if name.endswith(("_API_KEY", "_AD_TOKEN")) and len(key) > 6:
            text = text.replace(key, "[key]")
    return text[:300].rstrip(".") or "no reason given"


def _host(error: Any) -> str:
    try:
        return f" at {error.request.url.netloc.decode()}"
    except (AttributeError, RuntimeError):  # httpx raises the latter where it has no request
        return ""


def _retry_after(headers: Any) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * scale
    try:
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
    except ValueError:
        return None
