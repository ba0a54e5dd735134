"""The `llm` tool: the model as one more node of a plan."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, PlainValidator, WithJsonSchema

from dagrep.agent import prompts
from dagrep.agent.execute.actions import ActionContext, Builtin, needs_the_engine
from dagrep.agent.execute.rendering import fitting, with_a_start
from dagrep.agent.retry import Failure
from dagrep.tools.cache.call_cache import Stopwatch
from dagrep.tools.cache.store import Entry, Store, key_of
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.core.arguments import Arguments, Role
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import gap
from dagrep.tools.core.references import Data, Spliced
from dagrep.tools.core.result import Result, value_text

if TYPE_CHECKING:
    from dagrep.agent.model.caller import Caller, Reply


def _parts(value: Any) -> tuple[str | Data, ...]:
    if isinstance(value, list):
        return tuple(part for item in value for part in _parts(item))
    if isinstance(value, Spliced):
        return value.parts
    return (value if isinstance(value, Data) else value_text(value),)


Parts = Annotated[tuple[Any, ...], PlainValidator(_parts), WithJsonSchema({"type": "string"})]


class LlmArguments(Arguments):
    prompt: Annotated[Parts, Role.DATA] = Field(description="What to do with the input")
    input: Annotated[Parts, Role.DATA] = Field((), description="A reference such as #node1")


class LlmTool(Builtin):
    def __init__(self) -> None:
        description = "have a model write about its input -> text"
        traits = Traits[LlmArguments](
            local=False, calls_model=True, prose=True, default_input="input"
        )
        super().__init__(
            Tool("llm", description, LlmArguments, needs_the_engine, lambda *_: ("text",), traits)
        )

    async def run(self, arguments: LlmArguments, context: ActionContext) -> Result:
        parts = (*arguments.prompt, "\n", *arguments.input)
        share = context.settings.evidence_tokens // max(1, sum(isinstance(p, Data) for p in parts))
        pieces, notes = [], []
        for part in parts:
            if isinstance(part, str):
                pieces.append(part)
                continue
            rows = part.result.rows if part.column is None else [{"": v} for v in part.values()]
            shown = fitting(rows, share)
            pieces.append(prompts.as_data(with_a_start(rows, shown, share)))
            if len(shown) < len(rows):
                seen = f"the model saw {len(shown):,} of the {len(rows):,} rows of {part.label}"
                notes.append(gap("input_cut", seen))
        reply = await ask(prompts.LLM_TOOL, "".join(pieces).strip(), context)
        return reply.noting(*notes)


async def ask(system: str, prompt: str, context: ActionContext) -> Result:
    """The model's reply as one row's text: from the cache, or else within the budget."""
    asker, watch = await Asker.of(system, context), Stopwatch()
    if rows := (await asker.recall([prompt]))[0]:
        return Result(rows, cached=True)
    try:
        reply = await asker.call(lambda: prompt)
    except Failure as failure:  # the caller has retried already
        raise ToolError(str(failure)) from failure
    rows = [{"text": reply.text.strip()}]
    if reply.cut:
        note = f"the reply was cut off, since {reply.cut}"
        return Result(rows).noting(gap("reply_cut", note))
    if reply.text.strip():
        await asker.keep({prompt: rows}, watch)
    return Result(rows)


class Asker:
    """A node's calls of the model under one system message, and the cache of what came of them."""

    def __init__(self, system: str, caller: "Caller", context: ActionContext) -> None:
        self.system = prompts.instructed(system, context.settings.instructions)
        self.window = caller.model.window
        self._caller, self._context = caller, context
        self._store = context.cache.store if context.cache else None

    @classmethod
    async def of(cls, system: str, context: ActionContext) -> Self:
        return cls(system, await context.caller(), context)

    async def recall(self, texts: Sequence[str]) -> list[Any]:
        """What was kept for each, or None."""

        def value(store: Store, text: str) -> Any:
            if found := store.get(self._key(text)):
                store.count("llm", "hits", found.cost_ms)
            return found and found.value

        if not (store := self._store):
            return [None] * len(texts)
        return await asyncio.to_thread(lambda: [value(store, text) for text in texts])

    async def keep(self, values: Mapping[str, Any], watch: Stopwatch) -> None:
        def put(store: Store) -> None:
            for text, value in values.items():
                store.count("llm", "misses")
                store.put(self._key(text), Entry("llm", text[:80], value, watch.ms / len(values)))

        if self._store:
            await asyncio.to_thread(put, self._store)

    async def call(self, prompt: Callable[[], str]) -> "Reply":
        """The prompt is asked for when its turn has come. Raises ToolError if a budget is spent."""
        from langchain_core.messages import HumanMessage, SystemMessage

        from dagrep.agent.model.caller import Request

        context = self._context
        async with context.spending.slot(self._caller.breaker):
            if spent := context.journal.spent(context.settings):
                raise ToolError(spent)
            messages = [SystemMessage(self.system), HumanMessage(prompt())]
            return await self._caller.call(
                Request("llm", lambda _: messages, config=context.config)
            )

    def _key(self, text: str) -> str:
        return key_of("llm", self._caller.model.identity, self.system, text)
