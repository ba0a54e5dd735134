"""One model call: streamed, timed, retried and put on the bill."""

import asyncio
import codecs
import json
import math
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, cast

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.runnables import RunnableConfig

from dagrep.agent.journal import Journal, out_of_seconds, out_of_tokens
from dagrep.agent.model import endings, failures, stream, usage
from dagrep.agent.model.model import Model
from dagrep.agent.model.window import Prompt, Window
from dagrep.agent.plan.thinking import DraftSplitter, ThinkSplitter
from dagrep.agent.record import CallRole, ModelCall
from dagrep.agent.retry import Breaker, Failure, retrying
from dagrep.agent.settings import Settings
from dagrep.agent.tokens import estimate, size

_OVERFLOW_TRIES = 3
# A call that starts at the end of a budget has been paid for, and may still write a short reply.
_LEAST_TOKENS = 500
_LEAST_SECONDS = 2.0


@dataclass
class Reply:
    text: str  # without the reasoning
    message: AIMessage
    # Why it ended early, if it did, as a clause: "the model hit its output limit".
    cut: str | None = None
    # The server dropped a part of the prompt.
    misread: bool = False
    # How many chunks brought some of it.
    pieces: int = 1


class Reader:
    """Takes a reply in as it streams. This one ignores it."""

    @property
    def reason(self) -> str:
        """Why the reply asks for another round, if it does."""
        return ""

    def begin(self, iteration: int | None) -> None:
        """A reply starts. When it is a retry, what was fed before is void."""

    def feed(self, text: str) -> None:
        pass

    def end(self, reply: Reply) -> int:
        """The reply is over. Returns how many tool calls it made."""
        return 0


@dataclass
class Request:
    role: CallRole
    # Given the room in tokens, if that is known.
    messages: Prompt
    reader: Reader = field(default_factory=Reader)
    options: dict[str, Any] = field(default_factory=dict)
    tools: list[dict[str, Any]] | None = None
    config: RunnableConfig | None = None
    # What it is asked to mend.
    reason: str | None = None


class _Intake:
    """One reply as it arrives: its text goes to the reader, and its reasoning to the journal."""

    def __init__(self, reader: Reader, iteration: int | None, journal: Journal) -> None:
        self.chunks: list[AIMessage] = []
        self.spoken: list[str] = []
        # Of text, reasoning and tool calls.
        self.characters = 0
        # The budget that ended it.
        self.stopped: str | None = None
        self._reader, self._iteration, self._journal = reader, iteration, journal
        self._blocks, self._drafts = ThinkSplitter(), DraftSplitter()
        # JSON lets a server send half a character, or cut one in two.
        self._mender = codecs.getincrementaldecoder("utf-16-le")("replace")
        reader.begin(iteration)

    @property
    def tokens(self) -> int:
        return self.characters // 4

    def add(self, chunk: AIMessage) -> None:
        self.chunks.append(chunk)
        reasoning = stream.reasoning(chunk).encode(errors="replace").decode()
        text = self._mender.decode(chunk.text.encode("utf-16-le", "surrogatepass"))
        self.characters += len(text + reasoning + stream.call_text(chunk))
        self._think(reasoning)
        self._take(*self._blocks.feed(text))

    def close(self) -> None:
        self._take(*self._blocks.close())
        self._speak(self._drafts.close())

    def _take(self, reasoning: str, text: str) -> None:
        self._think(reasoning)
        was_draft, text = self._drafts.feed(text)
        if was_draft:
            self.spoken.clear()
            self._reader.begin(self._iteration)
        self._speak(text)

    def _think(self, reasoning: str) -> None:
        if reasoning and self._iteration:
            self._journal.emit("thinking", text=reasoning)

    def _speak(self, text: str) -> None:
        if text:
            self.spoken.append(text)
            self._reader.feed(text)


class Caller:
    def __init__(self, model: Model, settings: Settings, journal: Journal, breaker: Breaker):
        self.model = model
        self._settings, self._journal, self.breaker = settings, journal, breaker
        self._window = Window(model, journal)

    async def call(self, request: Request, tool_calls_so_far: int = 0) -> Reply:
        journal = self._journal
        steps = sum(call.role != "llm" for call in journal.facts.calls)
        iteration = None if request.role == "llm" else steps + 1
        call = ModelCall(
            iteration=iteration,
            role=request.role,
            model=self.model.name,
            started_ms=journal.now_ms(),
            reason=request.reason,
        )
        if iteration:
            journal.emit(
                "iteration_start",
                iteration=iteration,
                role=request.role,
                tool_calls_so_far=tool_calls_so_far,
                reason=call.reason,
            )
        try:
            reply = await retrying(
                lambda number: self._attempt(request, call, number),
                target="model",
                retries=self._settings.retries,
                breaker=self.breaker,
                journal=journal,
                settings=self._settings,
            )
            call.tool_count = request.reader.end(reply)
            call.reason = call.reason or request.reader.reason or None
            return reply
        except Failure as failure:
            call.error = str(failure)
            raise
        finally:
            call.duration_ms = round(journal.now_ms() - call.started_ms, 2)
            journal.facts.calls.append(call)
            if iteration:
                journal.emit(
                    "iteration_end",
                    iteration=iteration,
                    has_tool_calls=call.tool_count > 0,
                    tool_count=call.tool_count,
                    tokens=call.tokens.model_dump(),
                    reason=call.reason,
                    error=call.error,
                )

    async def _attempt(self, request: Request, call: ModelCall, number: int) -> Reply:
        """Asks again at once if the server wants a shorter prompt, or another form of request."""
        call.retries, overflows = number, 0
        tools = estimate(json.dumps(request.tools)) if request.tools else 0
        messages = self._window.fit(request.messages, tools)
        while True:
            intake = _Intake(request.reader, call.iteration, self._journal)
            sent = size(messages) + tools
            outcome: Reply | failures.Overflow
            try:
                await self._receive(self._chunks(request, messages), intake, sent)
                misread = self._account(call, intake, sent, tools)
                outcome = self._reply(request, intake, misread)
                if not misread:
                    return outcome
                reason = "The server cut the prompt."
            except failures.Overflow as overflow:
                self._window.refused(sent)
                outcome, reason = overflow, str(overflow)
            except _Adapted:
                continue
            smaller, overflows = self._window.fit(request.messages, tools), overflows + 1
            if overflows > _OVERFLOW_TRIES or size(smaller) >= size(messages):
                if isinstance(outcome, Reply):
                    return outcome
                raise outcome
            messages, reason = smaller, f"{reason} Trying again with less evidence."
            self._journal.emit(
                "retry", target="model", attempt=overflows, reason=reason, breaker_open=False
            )

    async def _receive(self, chunks: AsyncGenerator[AIMessage], intake: _Intake, sent: int) -> None:
        """Take the reply in, until it ends or a budget does."""
        settings = self._settings
        tokens, seconds = self._journal.left(settings)
        most_tokens = math.inf if tokens is None else max(tokens - sent, _LEAST_TOKENS)
        most_seconds = None if seconds is None else max(seconds, _LEAST_SECONDS)
        try:
            async with asyncio.timeout(most_seconds), aclosing(chunks):
                async for chunk in chunks:
                    # Only once more text comes, so that a reply that is whole is not called cut.
                    if intake.tokens > most_tokens and stream.has_output(chunk):
                        intake.stopped = out_of_tokens(settings)
                        break
                    intake.add(chunk)
                    if intake.characters > settings.max_plan_bytes:
                        raise Failure(
                            f"The model wrote over {settings.max_plan_bytes:,} characters "
                            "(DAGREP_MAX_PLAN_BYTES). Ask a narrower question."
                        )
        except TimeoutError:
            intake.stopped = out_of_seconds(settings)
        intake.close()

    async def _chunks(
        self, request: Request, messages: list[BaseMessage]
    ) -> AsyncGenerator[AIMessage]:
        """The model's stream, with each failure explained."""
        # The tag keeps plans out of LangGraph's `messages` stream.
        base = request.config or self._journal.config
        config: RunnableConfig = {**base, "tags": ["nostream"], "run_name": f"{request.role} call"}
        chat, options = self.model.chat, self.model.options | request.options
        if self.model.needs_cache_marks:
            messages = usage.with_cache_marks(messages, request.role)
        try:
            runnable = chat.bind_tools(request.tools) if request.tools else chat
            raw = cast(AsyncGenerator[AIMessage], runnable.astream(messages, config, **options))
            journal = None if request.role == "llm" else self._journal
            async with aclosing(stream.timed(raw, self._settings, journal)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except Failure:
            raise
        except Exception as error:  # every provider has exception types of its own
            if adapted := failures.adapted(chat, error):
                self.model.chat = adapted
                raise _Adapted from error
            raise failures.explain(error) from error

    def _account(self, call: ModelCall, intake: _Intake, sent: int, tools: int) -> bool:
        """Put an attempt on the bill. True if the bill shows that the server cut the prompt."""
        facts, tokens = self._journal.facts, usage.tokens_of(intake.chunks)
        if not tokens or not tokens.input:
            facts.tokens_spent += sent + intake.tokens
            return False
        facts.tokens_spent += tokens.input + (tokens.output or 0)
        call.tokens += tokens
        transcript = {"llm": None, "iterative": "iterative"}.get(call.role, "plan")
        return self._window.was_cut(sent, tools, tokens.input, transcript)

    def _reply(self, request: Request, intake: _Intake, misread: bool) -> Reply:
        """Raises Failure if there is none to speak of."""
        text, message = "".join(intake.spoken), _joined(intake.chunks)
        if intake.stopped:
            return Reply(text, message, intake.stopped)
        said = endings.endings(intake.chunks)
        if refusal := endings.refusal(message, said):
            raise Failure(refusal)
        if not said and self.model.tells_ending:
            raise Failure("The model's reply broke off. Check the server.", passing=True)
        cut = endings.cut(said)
        calls = request.tools and (message.tool_calls or message.invalid_tool_calls)
        if cut and not text.strip():
            raise Failure(f"There is no reply, since {cut.why}. {cut.advice}", passing=cut.passing)
        # An `llm` node may well be asked for something that is not there.
        if not (text.strip() or calls or request.role == "llm"):
            raise Failure(
                "The model sent an empty reply. Try again, or another model.", passing=True
            )
        if misread and request.role == "llm":  # its node must say that it is partial
            cut = cut or endings.Cut("the server dropped a part of the prompt")
        pieces = sum(map(stream.has_output, intake.chunks))
        return Reply(text, message, cut.why if cut else None, misread, pieces)


class _Adapted(Exception):
    """The server refused a form of request that the user never asked for. It is now changed."""


def _joined(chunks: list[AIMessage]) -> AIMessage:
    if len(chunks) < 2:  # a model that cannot stream sends one whole message
        return chunks[0] if chunks else AIMessage("")
    # Not added to an empty message: that leaves an empty text block, which Anthropic refuses.
    return add_ai_message_chunks(*cast(list[AIMessageChunk], chunks))
