"""The `llm` tool: the model as one more node of a plan."""

import asyncio
from typing import Annotated, Any

from pydantic import Field, PlainValidator, WithJsonSchema

from dagrep.agent import prompts
from dagrep.agent.execute.actions import Builtin, Context, needs_the_engine
from dagrep.agent.execute.rendering import fitting, with_a_start
from dagrep.agent.retry import Failure
from dagrep.tools.cache.call_cache import Stopwatch
from dagrep.tools.cache.store import Entry, key_of
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.core.arguments import Arguments, Role
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import gap
from dagrep.tools.core.references import Data, Spliced
from dagrep.tools.core.result import Result, value_text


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
        description = "have a model summarize, classify or extract -> text"
        traits = Traits[LlmArguments](local=False, calls_model=True, default_input="input")
        super().__init__(
            Tool("llm", description, LlmArguments, needs_the_engine, lambda *_: ("text",), traits)
        )

    async def run(self, arguments: LlmArguments, context: Context) -> Result:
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


async def ask(system: str, prompt: str, context: Context) -> Result:
    """The model's reply as one row's text: from the cache, or else within the budget."""
    from langchain_core.messages import HumanMessage, SystemMessage

    from dagrep.agent.model.caller import Request

    caller, watch = await context.caller(), Stopwatch()
    system = prompts.instructed(system, context.settings.instructions)
    store = context.cache.store if context.cache else None
    key = key_of("llm", caller.model.identity, system, prompt)
    if store and (found := await asyncio.to_thread(store.get, key)):
        store.count("llm", "hits", found.cost_ms)
        return Result(found.value, cached=True)
    if spent := context.journal.spent(context.settings):
        raise ToolError(spent)
    messages = [SystemMessage(system), HumanMessage(prompt)]
    try:
        reply = await caller.call(Request("llm", lambda _: messages, config=context.config))
    except Failure as failure:  # the caller has retried already
        raise ToolError(str(failure)) from failure
    rows = [{"text": reply.text.strip()}]
    if reply.cut:
        note = f"the reply was cut off, since {reply.cut}"
        return Result(rows).noting(gap("reply_cut", note))
    if store and reply.text.strip():
        store.count("llm", "misses")
        await asyncio.to_thread(store.put, key, Entry("llm", prompt[:80], rows, watch.ms))
    return Result(rows)
