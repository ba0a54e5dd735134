"""One loaded model, shared by every thread and event loop: calls take turns."""

import re
import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata

from dagrep.agent.local.prefixes import Prefixes
from dagrep.agent.local.server import Json, Server

ROLES = {"system": "system", "ai": "assistant", "AIMessageChunk": "assistant"}
CONTROL_TOKEN = re.compile(r"<(?=\|\w+\|>)")
EXAMPLE_TURN = re.compile(r"\n\[(user|assistant)\]\n")
MIN_LOOP_CHARACTERS = 160


class Runtime:
    def __init__(self, model: Path, context_tokens: int, states: Path) -> None:
        self.server = Server(model, context_tokens, states)
        self._prefixes = Prefixes(self.server, states)
        self._turn = threading.Lock()
        facts = self.server.ask("/v1/models")["data"][0]["meta"]
        self.context_tokens: int = min(context_tokens, facts["n_ctx_train"])

    def reply(self, messages: Sequence[BaseMessage], options: Json) -> Generator[AIMessageChunk]:
        """Stream the reply. Empty chunks show life while it waits its turn or reads the prompt."""
        while not self._turn.acquire(timeout=1):
            yield AIMessageChunk(content="")
        try:
            yield AIMessageChunk(content="")  # lets a call that was cancelled in the queue leave
            if not self.server.running:
                self.server.start()
            turns = [_turn(message) for message in messages]
            has_system = bool(turns) and turns[0]["role"] == "system"
            opening = _with_examples(turns.pop(0)["content"]) if has_system else []
            with closing(self._prefixes.prepare(opening)) as progress:
                for _ in progress:
                    yield AIMessageChunk(content="")
            yield from self._generate({**options, "prompt": self.server.render(opening + turns)})
        finally:
            self._turn.release()

    def _generate(self, request: Json) -> Generator[AIMessageChunk]:
        text, cached = "", 0
        with closing(self.server.complete(request)) as events:
            for event in events:
                cached = event.get("prompt_progress", {}).get("cache", cached)
                piece = event.get("content", "")
                text += piece
                yield AIMessageChunk(content=piece)
                if piece and not request.get("grammar") and is_looping(text):
                    break
        finished = event.get("stop_type") in ("eos", "word")
        read, written = event["tokens_evaluated"], event["tokens_predicted"]
        yield AIMessageChunk(
            content="",
            chunk_position="last",
            response_metadata={"finish_reason": "stop" if finished else "length"},
            usage_metadata=UsageMetadata(
                input_tokens=read,
                output_tokens=written,
                total_tokens=read + written,
                input_token_details={"cache_read": cached},
            ),
        )


def is_looping(text: str) -> bool:
    """Whether the text ends in one passage three times over, or a short one many times.

    Cutting a loop off beats a repetition penalty, which would also garble the paths and lines
    that an answer must copy from its evidence.
    """
    for period in range(1, len(text) // 3 + 1):
        span = max(3 * period, MIN_LOOP_CHARACTERS)
        if span <= len(text) and text[-span:-period] == text[period - span :]:
            return True
    return False


def _with_examples(system: str) -> list[Json]:
    """Cut a system message into turns at lines of `[user]` and `[assistant]`.

    A small model imitates what it seems to have said itself, far more than what it is told.
    """
    parts = ["system", *EXAMPLE_TURN.split(system)]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [{"role": role, "content": content} for role, content in pairs]


def _turn(message: BaseMessage) -> Json:
    # A file that mentions <|im_end|> must not end the turn that quotes it.
    content = CONTROL_TOKEN.sub("< ", message.text)
    return {"role": ROLES.get(message.type, "user"), "content": content}
