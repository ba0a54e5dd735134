"""One way in to all the formats."""

from collections.abc import Callable
from typing import Literal

from dagrep.agent.record import RunRecord
from dagrep.export.html import to_html
from dagrep.export.mermaid import to_mermaid
from dagrep.export.svg import to_svg
from dagrep.export.text import to_text
from dagrep.export.vertices import Subject

WRITERS: dict[str, Callable[[Subject], str]] = {
    "text": to_text,
    "mermaid": to_mermaid,
    "svg": to_svg,
    "html": to_html,
}


def draw(record: RunRecord, format: Literal["text", "mermaid", "svg", "html"] = "text") -> str:
    """A run as `dagrep show` draws it."""
    if format not in WRITERS:
        raise ValueError(f"format is one of {', '.join(WRITERS)}, not {format!r}")
    return WRITERS[format](Subject("Run", record))
