"""One model call: streamed, timed, retried and put on the bill."""

import asyncio
import codecs
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, cast

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.runnables import RunnableConfig

from dagrep.agent.journal import Journal
from dagrep.agent.model import failures
from dagrep.agent.model.choice import Model
from dagrep.agent.plan.thinking import ThinkSplitter
from dagrep.agent.record import CallRole, ModelCall, Tokens
from dagrep.agent.retry import Breaker, Failure, retrying
from dagrep.agent.settings import Settings
from dagrep.agent.tokens import estimate, size

OUTPUT_LIMIT = "The model hit its output limit"

_OVERFLOW_TRIES = 3
_EMPTY_PATIENCE = 10


@dataclass
class Reply:
    text: str  # without the reasoning
    message: AIMessage
    cut: bool


class Reader:
    """Takes a reply in as it streams. This one ignores it."""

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
    messages: Callable[[int | None], list[BaseMessage]]
    reader: Reader = field(default_factory=Reader)
    options: dict[str, Any] = field(default_factory=dict)
    tools: list[dict[str, Any]] | None = None
    config: RunnableConfig | None = None


class Caller:
    def __init__(self, model: Model, settings: Settings, journal: Journal, breaker: Breaker):
        self.model = model
        self._settings, self._journal, self._breaker = settings, journal, breaker
        # An eighth of the window is left for the reply.
        self._room = model.window and model.window - min(model.window // 8, 8_000)

    async def call(self, request: Request, tool_calls_so_far: int = 0) -> Reply:
        journal = self._journal
        steps = sum(call.role != "llm" for call in journal.facts.calls)
        iteration = None if request.role == "llm" else steps + 1
        call = ModelCall(iteration=iteration, role=request.role, started_ms=journal.now_ms())
        if iteration:
            journal.emit(
                "iteration_start",
                iteration=iteration,
                role=request.role,
                tool_calls_so_far=tool_calls_so_far,
            )
        try:
            reply = await retrying(
                lambda number: self._attempt(request, call, number),
                target="model",
                retries=self._settings.retries,
                breaker=self._breaker,
                journal=journal,
                settings=self._settings,
            )
            call.tool_count = request.reader.end(reply)
            return reply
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
                )

    async def _attempt(self, request: Request, call: ModelCall, number: int) -> Reply:
        call.retries = number
        messages, overflows = request.messages(self._room), 0
        while True:
            request.reader.begin(call.iteration)
            try:
                reply = await self._stream(request, messages)
                break
            except failures.Overflow as overflow:
                self._room = size(messages) * 6 // 10
                smaller, overflows = request.messages(self._room), overflows + 1
                if overflows > _OVERFLOW_TRIES or size(smaller) >= size(messages):
                    raise
                messages, reason = smaller, f"{overflow} Trying again with less evidence."
                self._journal.emit(
                    "retry", target="model", attempt=overflows, reason=reason, breaker_open=False
                )
            except _DefaultRefused:
                continue
        self._account(call, messages, reply)
        calls = request.tools and (reply.message.tool_calls or reply.message.invalid_tool_calls)
        # An `llm` node may well be asked for something that is not there.
        if not (reply.text.strip() or calls or request.role == "llm"):
            if reply.cut:
                raise Failure(f"{OUTPUT_LIMIT} before it wrote anything. Raise it on the server.")
            raise Failure(
                "The model sent an empty reply. Try again, or another model.", passing=True
            )
        return reply

    async def _stream(self, request: Request, messages: list[BaseMessage]) -> Reply:
        splitter, chunks, spoken, length = ThinkSplitter(), [], [], 0
        # JSON lets a server send half a character, or cut one in two.
        mender = codecs.getincrementaldecoder("utf-16-le")("replace")

        def take(reasoning: str, text: str) -> None:
            if reasoning and request.role != "llm":
                self._journal.emit("thinking", text=reasoning)
            if text:
                spoken.append(text)
                request.reader.feed(text)

        async with aclosing(self._chunks(request, messages)) as stream:
            async for chunk in stream:
                chunks.append(chunk)
                take(_reasoning(chunk).encode(errors="replace").decode(), "")
                take(*splitter.feed(mender.decode(chunk.text.encode("utf-16-le", "surrogatepass"))))
                length += len(chunk.text) + len(_reasoning(chunk))
                if length > self._settings.max_plan_bytes:
                    raise Failure(
                        f"The model wrote over {self._settings.max_plan_bytes:,} characters "
                        "(DAGREP_MAX_PLAN_BYTES). Ask a narrower question."
                    )
        take(*splitter.close())
        message = _joined(chunks)
        ends = {str(message.response_metadata.get(key)).lower() for key in _END_KEYS}
        if "content_filter" in ends:
            raise Failure("The provider's content filter stopped the reply. Reword the question.")
        return Reply("".join(spoken), message, cut=bool(ends & _CUT_ENDS))

    async def _chunks(
        self, request: Request, messages: list[BaseMessage]
    ) -> AsyncGenerator[AIMessage]:
        """The model's stream, with each failure explained."""
        # The tag keeps plans out of LangGraph's `messages` stream.
        base = request.config or self._journal.config
        config: RunnableConfig = {**base, "tags": ["nostream"], "run_name": f"{request.role} call"}
        silence, options = self._settings.stream_timeout, self.model.options | request.options
        clock = None
        try:
            chat = self.model.chat
            runnable = chat.bind_tools(request.tools) if request.tools else chat
            stream = cast(AsyncGenerator[AIMessage], runnable.astream(messages, config, **options))
            async with aclosing(stream):
                # An empty chunk is a sign of life, but not for ever.
                now, patience = asyncio.get_running_loop().time, silence * _EMPTY_PATIENCE
                said = now()
                while True:
                    async with asyncio.timeout_at(min(now() + silence, said + patience)) as clock:
                        chunk = await anext(stream, None)
                    if chunk is None:
                        return
                    if chunk.content or chunk.additional_kwargs or _has_calls(chunk):
                        said = now()
                    yield chunk
        except Exception as error:  # every provider has exception types of its own
            if clock and clock.expired():
                raise Failure(
                    f"The model was silent for {silence:g} s. "
                    "Check the server, or raise DAGREP_STREAM_TIMEOUT.",
                    passing=True,
                ) from error
            if failures.refuses(error, "stream_options") and "stream_usage" not in options:
                self.model.options["stream_usage"] = False
                raise _DefaultRefused from error
            raise failures.explain(error) from error

    def _account(self, call: ModelCall, messages: list[BaseMessage], reply: Reply) -> None:
        usage, sent = reply.message.usage_metadata, size(messages)
        if not usage or not usage["input_tokens"]:
            self._journal.facts.tokens_spent += sent + estimate(reply.text)
            return
        read, written = usage["input_tokens"], usage["output_tokens"]
        self._journal.facts.tokens_spent += read + written
        before = call.tokens  # of an attempt that came back empty
        call.tokens = Tokens(
            input=read + (before.input or 0), output=written + (before.output or 0)
        )
        if sent > 3_000 and read < sent * 0.4:
            self._journal.warn(
                f"The server read {read:,} tokens of a prompt of about {sent:,}, so it probably "
                "cut the prompt. Raise its context size, or set DAGREP_CONTEXT_TOKENS to match it."
            )


class _DefaultRefused(Exception):
    """The server refused a parameter that the user never asked for. It is now left out."""


_END_KEYS = ("finish_reason", "stop_reason", "done_reason", "status")
_CUT_ENDS = {"length", "max_tokens", "incomplete"}


def _reasoning(chunk: AIMessage) -> str:
    if isinstance(chunk.content, str):
        return str(chunk.additional_kwargs.get("reasoning_content") or "")
    blocks = chunk.content_blocks
    return "".join(block.get("reasoning", "") for block in blocks if block["type"] == "reasoning")


def _has_calls(chunk: AIMessage) -> bool:
    return bool(getattr(chunk, "tool_call_chunks", None))


def _joined(chunks: list[AIMessage]) -> AIMessage:
    if len(chunks) == 1:  # a model that cannot stream sends one whole message
        return chunks[0]
    return add_ai_message_chunks(AIMessageChunk(content=""), *cast(list[AIMessageChunk], chunks))
