"""Keeping prompts inside a model's context window, also where the server cuts them unasked."""

from collections.abc import Callable

from langchain_core.messages import BaseMessage

from dagrep.agent.journal import Journal
from dagrep.agent.model.model import Model
from dagrep.agent.tokens import size

Prompt = Callable[[int | None], list[BaseMessage]]

_USUAL = [2**power for power in range(11, 21)]


class Window:
    """Sizes are estimates, but for what a server says that it has `read`."""

    def __init__(self, model: Model, journal: Journal) -> None:
        self._model, self._journal = model, journal
        self._room = model.window and _less_reply(model.window)
        # What was sent and read of the last whole prompt of each growing transcript.
        self._last: dict[str, tuple[int, int]] = {}
        self._warned = model.embedded  # its profile shows it little in any case

    def fit(self, prompt: Prompt, tools: int) -> list[BaseMessage]:
        """The messages, cut down if need be to leave room for `tools` tokens and a reply."""
        whole = prompt(None)
        if self._room is None or size(whole) + tools <= self._room:
            return whole
        smaller = prompt(max(0, self._room - tools))
        if size(smaller) < size(whole) and not self._warned:
            self._warned = True
            self._journal.warn(
                "The model's context window is too small for all that was found, so the model "
                "saw less of it. Give it a larger one, and set DAGREP_CONTEXT_TOKENS to match."
            )
        return smaller

    def refused(self, sent: int) -> None:
        self._room = sent * 6 // 10

    def was_cut(self, sent: int, tools: int, read: int, transcript: str | None) -> bool:
        """Whether the server's count gives away that it dropped a part. If so, expect less."""
        sent_before, read_before = self._last.get(transcript or "", (sent, read))
        added = sent - sent_before
        to_the_brim = sent > read and any(w - read in (0, 1) for w in self._likely())
        grew_too_little = added > 800 and read - read_before < added * 0.4
        shrank = added > 0 and sent > 3_000 and read < read_before - 500
        hinted = self._model.cuts_prompts and (to_the_brim or grew_too_little or shrank)
        text = sent - tools  # a server may shorten the tools, or leave them out
        if not (hinted or (text > 3_000 and read < text * 0.4)):
            if transcript:
                self._last[transcript] = sent, read
            return False
        if not self._warned:
            self._warned = True
            self._journal.warn(
                f"The server read {read:,} tokens of a prompt of about {sent:,}, so it probably "
                "cut the prompt. Raise its context size, or set DAGREP_CONTEXT_TOKENS to match it."
            )
        # Some servers count only what they had not cached, so a window that was named is believed.
        if self._model.cuts_prompts and (to_the_brim or not self._model.window):
            most = max(read, read_before)
            window = min((w for w in self._likely() if w >= most), default=most)
            self._room = min(_less_reply(window), sent * 7 // 10)
        return True

    def _likely(self) -> list[int]:
        return [*_USUAL, self._model.window] if self._model.window else _USUAL


def _less_reply(window: int) -> int:
    return window - min(window // 8, 8_000)
