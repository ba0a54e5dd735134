"""Questions about the same folders, each run through the graph and saved in its conversation."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Any, Self

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig

from dagrep.agent.engine import Engine
from dagrep.agent.loop import steps
from dagrep.agent.loop.turn import Turn
from dagrep.cli import piped, streams
from dagrep.cli.approval import decide
from dagrep.cli.display.view import View
from dagrep.cli.engine import load_model
from dagrep.cli.exits import Exit, UsageError
from dagrep.cli.options import Options
from dagrep.conversations import (
    Conversation,
    Conversations,
    StoreError,
    thread_config,
    why_not_resume,
)
from dagrep.graphs.driver import stream_events
from dagrep.graphs.keeper import remembering
from dagrep.graphs.wiring import build_graph


class Session:
    def __init__(self, engine: Engine, store: Conversations, permissions: str) -> None:
        self.roots = roots = engine.open().roots
        # What was piped into this very command.
        self._piped = next((file for file in roots.files.values() if file not in roots.paths), None)
        # None until the first question of a new one.
        self.conversation: Conversation | None = None
        self._engine, self._store, self._permissions = engine, store, permissions
        # Said after an interruption.
        self.way_back = "To go on, run it again with --resume in place of the question."
        self._graph = build_graph(engine, store.checkpointer)

    @classmethod
    @asynccontextmanager
    async def open(cls, engine: Engine, options: Options, continuing: bool) -> AsyncIterator[Self]:
        async with AsyncExitStack() as stack:
            try:
                store = await stack.enter_async_context(Conversations.open(engine.settings.home))
            except StoreError as error:
                if continuing:
                    raise
                streams.complain(f"This conversation will not be saved. {error}")
                store = await stack.enter_async_context(Conversations.open(None))
            session = cls(engine, store, options.permissions())
            if not store.durable:
                session.way_back = ""
            if continuing:
                session.conversation = await store.latest(session.roots.subject)
                session._give_piped()
            yield session

    async def ask(self, question: str, view: View) -> Exit:
        load_model(self._engine)
        if self.conversation is None:
            self.conversation = await self._store.create(self.roots.subject, question)
        async with self._store.hold(self.conversation.thread_id):
            if self._piped:
                self._store.keep_piped(self.conversation.thread_id, self._piped)
            work = self._run({"messages": [HumanMessage(question)]}, view)
            return await view.watch(work, self.way_back)

    async def resume(self, view: View) -> Exit:
        """Go on with a question that was killed, cancelled or left waiting for approval."""
        if self.conversation:
            async with self._store.hold(self.conversation.thread_id):
                state = await self._graph.aget_state(self._config())
                if state.tasks:
                    if reason := why_not_resume(state, self._permissions):
                        raise UsageError(reason)
                    load_model(self._engine)
                    return await view.watch(self._run(None, view), self.way_back)
        raise UsageError(f"There is no unfinished question about {self.roots}. Ask one.")

    async def history(self) -> list[BaseMessage]:
        if self.conversation is None:
            return []
        async with self._store.hold(self.conversation.thread_id):
            return list((await self._graph.aget_state(self._config())).values.get("messages", []))

    async def _run(self, input: Any, view: View) -> None:
        assert self.conversation
        thread_id = self.conversation.thread_id

        async def approve(request: dict[str, Any]) -> list[dict[str, Any]]:
            # It blocks the loop, on which nothing runs while the graph is paused.
            with view.paused():
                return decide(request)

        await self._store.touch(thread_id)
        with self._store.explained():
            events = stream_events(
                self._graph, input, remembering(self._config(), view.memory), approve
            )
            async with aclosing(events):
                async for event in events:
                    view.show(event)
                    streams.out.check()
        await self._store.compact(thread_id)
        if unsaved := self._store.why_unsaved(thread_id):
            streams.complain(unsaved)

    def _give_piped(self) -> None:
        """A conversation goes on with the data that was last piped into it."""
        kept = self.conversation and self._store.piped(self.conversation.thread_id)
        if kept and not self._piped and kept.is_file():
            self._engine.give({piped.NAME: kept})
        elif not (self.roots.paths or self._piped):
            raise UsageError("No data was piped into the last question. Leave out the -.")

    def _config(self) -> RunnableConfig:
        assert self.conversation
        return thread_config(self.conversation.thread_id, self._permissions)


async def draft(engine: Engine, history: Sequence[BaseMessage], question: str, view: View) -> Exit:
    load_model(engine)
    turn = Turn(engine, engine.open(), engine.settings, [*history, HumanMessage(question)])
    turn.run.journal.listen(view.show)
    return await view.watch(steps.draft(turn))
