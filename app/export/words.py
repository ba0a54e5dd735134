"""Figures and foreign text in words. Twin of static/graph/words.js."""

import re

from dagrep.cli.display.figures import closing_line
from dagrep.export.subject import Subject
from dagrep.tools.core.humanize import counted

# Controls, half characters, and the marks that reorder the text around them. XML forbids most.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def line(text: str) -> str:
    spelled = _UNSEEN.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))
    return re.sub(r"[\t\n]", " ", spelled)


def clip(text: str, width: int) -> str:
    text = line(text)
    return f"{text[: width - 1]}…" if len(text) > width else text


def summary(subject: Subject) -> str:
    record = subject.record
    tools = counted(sum(n.item is None for n in record.nodes) + record.omitted_nodes, "tool")
    return f"{tools}, {closing_line(record) if subject.ran else 'not run'}"


def route(subject: Subject) -> str:
    record = subject.record
    return line(f"Route {record.route}: {record.reason}") if record.route else ""
