"""One message, whichever way it was saved."""

import re
from dataclasses import dataclass, field

from dagrep.tools.formats.members import Packed, free_name


@dataclass
class Letter:
    headers: list[tuple[str, str]]
    # Each piece of its body, as plain text and as HTML. Either may be empty.
    bodies: list[tuple[str, str]] = field(default_factory=list)
    attachments: list[Packed] = field(default_factory=list)
    problem: str | None = None

    def header(self, name: str) -> str:
        return ", ".join(value for key, value in self.headers if key.lower() == name.lower())

    def attached(self) -> list[Packed]:
        """Under the names that they have as members."""
        taken: set[str] = set()
        named = ((re.sub(r"[/\\]", "_", each.name), each) for each in self.attachments)
        return [each._replace(name=free_name(name, taken)) for name, each in named]
