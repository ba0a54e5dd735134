"""Separating a model's `<think>` block from what it has to say."""

import re

_OPEN = re.compile(r"<(think|thinking|reasoning)>", re.IGNORECASE)
_TAGS = ("<think>", "<thinking>", "<reasoning>")


class ThinkSplitter:
    """Only a block that opens the reply is reasoning: an answer may well quote the tag."""

    def __init__(self) -> None:
        self._held = ""
        self._closing: str | None = None
        self._speaking = False

    def feed(self, chunk: str) -> tuple[str, str]:
        """The reasoning and the text that are certain by now."""
        if self._speaking:
            return "", chunk
        self._held += chunk
        reasoning = ""
        while True:
            if self._closing:
                end = re.search(self._closing, self._held, re.IGNORECASE)
                if not end:
                    certain = max(0, len(self._held) - len(self._closing))
                    reasoning, self._held = reasoning + self._held[:certain], self._held[certain:]
                    return reasoning, ""
                reasoning += self._held[: end.start()]
                self._held, self._closing = self._held[end.end() :], None
            start = self._held.lstrip()
            if opening := _OPEN.match(start):
                self._held, self._closing = start[opening.end() :], f"</{opening[1]}>"
            elif any(tag.startswith(start.lower()) for tag in _TAGS):
                return reasoning, ""
            else:
                self._speaking = True
                text, self._held = self._held, ""
                return reasoning, text

    def close(self) -> tuple[str, str]:
        held, self._held = self._held, ""
        return (held, "") if self._closing else ("", held)
