"""The Python API."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from dagrep.agent.engine import Engine
from dagrep.agent.events import Event
from dagrep.agent.kept import KeptRun, Memory, NotKeptError
from dagrep.agent.loop.run import run_plan
from dagrep.agent.plan.parser import parse_plan
from dagrep.agent.record import RunRecord
from dagrep.agent.users import Root, RootFunction
from dagrep.agent.wanted import Schema, Wanted
from dagrep.graphs import background, injection
from dagrep.tools.core.origin import origin_of
from dagrep.tools.core.result import Result

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import MessageLikeRepresentation
    from langchain_core.tools import BaseTool
    from langgraph.store.base import BaseStore
    from langgraph.types import Checkpointer

    from dagrep.export.charts import Picture
    from dagrep.graphs.driver import Approver
    from dagrep.graphs.wiring import Graph

    History = Sequence[MessageLikeRepresentation] | None

WrittenPlan = str | dict[str, Any] | list[Any]


def create_graph(
    root: Root | RootFunction,
    model: "BaseChatModel | str | None" = None,
    tools: Sequence["BaseTool"] = (),
    write_tools: Sequence["BaseTool"] = (),
    checkpointer: "Checkpointer" = None,
    *,
    name: str = "dagrep",
    store: "BaseStore | None" = None,
    state_schema: type[Any] | None = None,
    response_format: Schema | None = None,
    **settings: Any,
) -> "Graph":
    """A compiled graph: `messages` in, and out with one AI message more.

    That message has the run record in `response_metadata["dagrep"]`. `root` may be a function of
    the run's authenticated user and its thread's id. `store`, and the further keys of input that
    `state_schema` names, are for your own tools.
    """
    from dagrep.graphs.wiring import build_graph

    engine = Engine(root, model, tools, write_tools, **settings)
    engine.wanted = Wanted.of(response_format)
    if not callable(root):
        engine.open()
    return build_graph(engine, checkpointer, name, store, state_schema)


class FilesystemAgent:
    """Answers questions about the folder `root`. It keeps no conversation: pass `history`.

    `approve` is asked about each write tool, and each plan under `review_plan`. Without it they
    are rejected. A missing folder or model raises SetupError; what goes wrong later is in the
    run record, whose status is then "error".
    """

    def __init__(
        self,
        root: Root,
        model: "BaseChatModel | str | None" = None,
        tools: Sequence["BaseTool"] = (),
        write_tools: Sequence["BaseTool"] = (),
        *,
        approve: "Approver | None" = None,
        store: "BaseStore | None" = None,
        response_format: Schema | None = None,
        **settings: Any,
    ) -> None:
        self._engine = Engine(root, model, tools, write_tools, **settings | {"kept_mb": 0})
        self._engine.wanted = Wanted.of(response_format)
        self._engine.open()
        # In place of a conversation that would keep it.
        self._last: KeptRun | None = None
        self._approve, self._store = approve or _reject, store
        self._may_pause = bool(write_tools or approve) or self._engine.settings.review_plan

    def chat(self, question: str, history: "History" = None) -> RunRecord:
        return background.wait(self.achat(question, history))

    async def achat(self, question: str, history: "History" = None) -> RunRecord:
        events = [event async for event in self.achat_stream(question, history)]
        record, format = RunRecord.model_validate(events[-1]), self._engine.wanted.format
        record.structured = format and format.parsed(record.structured)
        return record

    def chat_stream(self, question: str, history: "History" = None) -> Iterator[Event]:
        return background.iterate(self.achat_stream(question, history))

    async def achat_stream(self, question: str, history: "History" = None) -> AsyncGenerator[Event]:
        """The events of the run. The last is `done`, which holds the run record."""
        from langgraph.checkpoint.memory import InMemorySaver

        from dagrep.graphs.driver import stream_events
        from dagrep.graphs.keeper import remembering

        self._engine.models.require()
        # A run can only pause with a checkpointer. False also declines that of a calling graph.
        graph = (
            self._graph.copy({"checkpointer": InMemorySaver()}) if self._may_pause else self._graph
        )
        messages = {"messages": [*(history or ()), ("user", question)]}
        memory = Memory(self._last if _ends_with(history, self._last) else None)
        config = remembering({"configurable": {"thread_id": str(uuid4())}}, memory)
        events = stream_events(graph, messages, config, self._approve)
        async with aclosing(events):
            async for event in events:
                self._last = memory.last if event["type"] == "done" else self._last
                yield event

    def run_plan(self, plan: WrittenPlan) -> RunRecord:
        """Run a plan, as text or JSON, with no planner. The record has every row."""
        return background.wait(self.arun_plan(plan))

    async def arun_plan(self, plan: WrittenPlan) -> RunRecord:
        inject = injection.outside_a_graph(self._store)
        memory = Memory()
        record = await run_plan(self._engine, parse_plan(plan), inject=inject, memory=memory)
        self._last = memory.last
        return record

    def rows(self, node: str | None = None) -> list[dict[str, Any]]:
        """Every row of a node of the last run, or else of the answer's table."""
        return [*map(dict, self._result(node).rows)]

    def origins(self, node: str | None = None) -> list[dict[str, Any] | None]:
        """Where each of those rows came from. None for one that was worked out from others."""
        return [origin and origin._asdict() for origin in map(origin_of, self._result(node).rows)]

    def chart(self, node: str | None = None) -> "Picture":
        """That of a node of the last run, or else of its last `chart` node."""
        from dagrep.export.charts import Picture

        return Picture(self._last_run().chart(node))

    def get_cache_stats(self) -> dict[str, Any]:
        """Hits, misses, time saved and size, of all who share this cache, since it was cleared."""
        return self._engine.store.stats()

    def _result(self, node: str | None) -> Result:
        return self._last_run().result(node or self._last_run().table().key)

    def _last_run(self) -> KeptRun:
        if self._last is None:
            raise NotKeptError("Nothing has run yet. Call chat or run_plan first.")
        return self._last

    @cached_property
    def _graph(self) -> "Graph":
        from dagrep.graphs.wiring import build_graph

        return build_graph(self._engine, checkpointer=False, store=self._store)


def _ends_with(history: "History", run: KeptRun | None) -> bool:
    from langchain_core.messages import convert_to_messages

    said = [message.text.strip() for message in convert_to_messages([*(history or ())][-2:])]
    return run is not None and said == [run.question, run.record.answer.strip()]


async def _reject(request: dict[str, Any]) -> list[dict[str, str]]:
    message = "nobody was there to approve it; pass approve= or approve_writes=False"
    return [{"type": "reject", "message": message} for _ in request["action_requests"]]
