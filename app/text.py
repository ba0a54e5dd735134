"""Users' text and dagrep's figures, as a terminal or a drawing shows them.

Twin of web/static/graph/words.js.
"""

import re
from typing import TYPE_CHECKING

from dagrep.tools.core.humanize import counted

if TYPE_CHECKING:
    from dagrep.agent.record import RunRecord

# Controls and half characters.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# Marks that reorder text, so that a line could read as something else, and two that XML forbids.
_MARKS = re.compile(r"[\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def visible(text: str) -> str:
    """The text with whatever a terminal would obey spelled out, as JSON would spell it."""
    return _CONTROLS.sub(_spelled, text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return _MARKS.sub(_spelled, re.sub(r"(?<!\s)\s*\n\s*|\t", " ", visible(text)))


def clip(text: str, width: int) -> str:
    text = one_line(visible(text).replace("\n", " "))  # a space for each break, as in the twin
    return f"{text[: width - 1]}…" if len(text) > width else text


def _spelled(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def duration(ms: float) -> str:
    return f"{ms:.0f} ms" if ms < 999.5 else f"{ms / 1000:.1f} s"


def closing_line(record: "RunRecord") -> str:
    usage = record.usage
    parts = [duration(record.latency_ms), counted(usage.model_calls, "model call")]
    if usage.model_calls:
        if usage.input_tokens is None or usage.output_tokens is None:
            parts.append("tokens unknown")
        else:
            parts.append(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")
        parts += [f"{usage.cached_tokens:,} cached"] if usage.cached_tokens else []
        parts += [f"{usage.reasoning_tokens:,} of reasoning"] if usage.reasoning_tokens else []
        if usage.cost is not None:
            parts.append(f"cost {usage.cost:.4f}" if usage.cost >= 1e-4 else "cost under 0.0001")
    return ", ".join(parts)
