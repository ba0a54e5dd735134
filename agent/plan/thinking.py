"""Separating a model's `<think>` block from what it has to say."""

import re

_OPEN = re.compile(r"<(think|thinking|reasoning)>", re.IGNORECASE)
_TAGS = ("<think>", "<thinking>", "<reasoning>")
_END = "</think>"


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


class DraftSplitter:
    """Some servers open the think block themselves, so only its end shows that text was a draft.

    The tag counts once, where a thought could end, and not where it is quoted or in a code block.
    """

    def __init__(self) -> None:
        self._passed: list[str] = []
        self._held = ""
        self._settled = False

    def feed(self, chunk: str) -> tuple[bool, str]:
        """Whether all the text so far was a draft, and the text that is certain by now."""
        if self._settled:
            return False, chunk
        text, start = self._held + chunk, 0
        while (at := text.find(_END, start)) >= 0:
            start = at + len(_END)
            if not text[start:].strip():  # what follows decides
                return False, self._pass(text, at)
            if _ends_a_thought("".join(self._passed) + text[:at], text[start]):
                self._settled, self._held = True, ""
                return True, text[start:].lstrip()
        begun = text.rfind("<")
        unsure = begun >= 0 and _END.startswith(text[begun:])
        return False, self._pass(text, begun if unsure else len(text))

    def close(self) -> str:
        """With nothing after the tag, what stood before it is the reply."""
        lone = self._held.startswith(_END) and _ends_a_thought("".join(self._passed), "\n")
        return "" if lone else self._held

    def _pass(self, text: str, end: int) -> str:
        self._passed.append(text[:end])
        self._held = text[end:]
        return text[:end]


def _ends_a_thought(before: str, following: str) -> bool:
    if _OPEN.search(before) or before.count("```") % 2 or following in "`'\"\\":
        return False
    after_a_sentence = before.rstrip(" ")[-1:] in ("", "\n", ".", "!", "?")
    return after_a_sentence or (following == "\n" and before[-1] != " ")
