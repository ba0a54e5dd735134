"""One graph node's time with the turn: taking it over, reporting for it, and handing it on."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AIMessageChunk
from langgraph.config import get_config
from langgraph.func import task
from langgraph.graph.message import push_message
from langgraph.runtime import get_runtime
from langgraph.types import Command

from dagrep.agent.engine import Engine
from dagrep.agent.events import Event
from dagrep.agent.loop.turn import Saved, Step, Turn
from dagrep.graphs import background, ledger
from dagrep.graphs.parking import Parking
from dagrep.graphs.state import Context, State


class Visit:
    def __init__(self, engine: Engine, parking: Parking, state: State, blocking: bool) -> None:
        self.state = state
        self.saved: Saved = dict(state.get("turn") or {})
        self.turn: Turn | None = None
        # What the person is asked, when the next node is `approve`.
        self.asking: Saved | None = None
        self._engine, self._parking, self._blocking = engine, parking, blocking
        self._config, self._runtime, self._context = get_config(), get_runtime(), copy_context()
        self._message_id = str(uuid4())

    @property
    def can_pause(self) -> bool:
        return ledger.checkpointer(self._config) is not None

    async def begin(self) -> Turn:
        """A new turn. Whatever an earlier question left unfinished is dropped."""
        if abandoned := self._parking.adopt(self.saved.get("token", "")):
            await abandoned.cancel()
        # The question keeps its context, since the reply to a pause need not repeat it.
        chosen = self._runtime.context  # which may be that of a parent graph
        self.saved = {"context": chosen.model_dump()} if isinstance(chosen, Context) else {}
        return self._attach(await self._new_turn(0.0))

    async def resume(self) -> Turn:
        """The live turn if this process has it, or else one rebuilt from the checkpoint."""
        if self.turn:
            return self.turn
        turn = self._parking.adopt(self.saved.get("token", ""))
        if turn is None:
            turn = await self._new_turn(self.saved.get("elapsed_ms", 0.0))
            turn.restore(self.saved)
        return self._attach(turn)

    async def checkpointed(self, work: Callable[[], Awaitable[Saved]]) -> Saved:
        """Run `work` as a LangGraph task: after a resume, its saved result comes back instead."""

        async def nodes_ended() -> Saved:
            return await work()

        if not self._blocking:
            return await task(nodes_ended)()

        def in_a_thread() -> Saved:
            return background.wait(nodes_ended())

        in_a_thread.__name__ = nodes_ended.__name__  # either kind of run can resume the other
        return await asyncio.wrap_future(task(in_a_thread)())

    async def rest(self) -> None:
        """Before the end, or a pause."""
        assert self.turn
        self.turn.executor.prefetch.stop()
        await asyncio.to_thread(self._engine.store.flush)

    def leave(self, step: Step) -> Command[Any]:
        turn = self.turn
        assert turn
        if turn.record is None:
            saved = turn.save() | {"asking": self.asking, "context": self.saved.get("context", {})}
            # A person may take days, and meanwhile the folder changes: nothing stays live.
            token = "" if self.asking else self._parking.park(turn)
            return Command(goto=step, update={"turn": saved | {"token": token}})
        metadata = {"dagrep": turn.record.bounded()}
        answer = AIMessage(turn.record.answer, id=self._message_id, response_metadata=metadata)
        return Command(goto=step, update={"messages": [answer], "turn": None})

    async def _new_turn(self, elapsed_ms: float) -> Turn:
        settings = Context(**self.saved.get("context", {})).narrow(self._engine.settings)
        sandbox = await self._engine.sandbox()
        return Turn(self._engine, sandbox, settings, self.state["messages"], elapsed_ms)

    def _attach(self, turn: Turn) -> Turn:
        self.turn, config = turn, self._config
        turn.journal.config = config
        # Jobs outlive the node that started them, so they cannot use their own context.
        turn.journal.listen(lambda event: self._context.run(self._report, event))
        turn.executor.claim = lambda key: ledger.claim(config, f"{turn.id}-{key}", self._blocking)
        turn.allow_work()
        return turn

    def _report(self, event: Event) -> None:
        self._runtime.stream_writer(event)
        if event["type"] == "token":
            push_message(AIMessageChunk(content=event["text"], id=self._message_id), state_key=None)
        elif event["type"] == "reset":
            self._message_id = str(uuid4())
