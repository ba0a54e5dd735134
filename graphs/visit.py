"""How the turn goes from one graph node to the next, while its tools keep running.

A node that ends saves the turn as plain data, and parks the live one under a random token. A node
that finds nothing under the token is in a resumed run, and rebuilds the turn from the data.
"""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langgraph.config import get_config
from langgraph.func import task
from langgraph.graph.message import push_message
from langgraph.runtime import get_runtime

from dagrep.agent.attachments import attach
from dagrep.agent.engine import Engine
from dagrep.agent.events import Event, event
from dagrep.agent.execute.actions import Action
from dagrep.agent.kept import KeptRun, NotKeptError
from dagrep.agent.loop.state import Progress, TurnState
from dagrep.agent.loop.turn import Turn
from dagrep.agent.loop.whole_plan import plan_of
from dagrep.agent.record import RunRecord
from dagrep.graphs import background, injection, ledger, tool_messages, write_log
from dagrep.graphs.keeper import keeper_of, memory_of
from dagrep.graphs.state import NOT_APPLIED, Context, State

_PATIENCE_SECONDS = 60.0


class Parking:
    def __init__(self) -> None:
        self._parked: dict[str, tuple[Turn, asyncio.AbstractEventLoop, asyncio.TimerHandle]] = {}

    def park(self, turn: Turn) -> str:
        turn.detach()  # the run may be cancelled between two nodes
        token, loop = secrets.token_hex(16), asyncio.get_running_loop()
        for old, (_, its_loop, _) in list(self._parked.items()):
            if its_loop.is_closed():
                self._parked.pop(old, None)
        self._parked[token] = turn, loop, loop.call_later(_PATIENCE_SECONDS, self._expire, token)
        return token

    def adopt(self, token: str) -> Turn | None:
        turn, loop, timer = self._parked.get(token, (None, None, None))
        if timer is None or loop is not asyncio.get_running_loop():
            return None
        del self._parked[token]
        timer.cancel()
        return turn

    def _expire(self, token: str) -> None:
        if turn := self.adopt(token):
            turn.run.scheduler.cancel()


class Visit:
    """One graph node's time with the turn: taking it over, reporting for it, and handing it on."""

    def __init__(
        self,
        engine: Engine,
        parking: Parking,
        state: State,
        blocking: bool,
        unwanted: Sequence[str],
    ) -> None:
        self.turn: Turn | None = None
        self._engine, self._parking, self._blocking = engine, parking, blocking
        self._state, self._stored = state, state.get("turn") or {}
        self._config, self._runtime, self._context = get_config(), get_runtime(), copy_context()
        self._unwanted = {name: state.get(name) for name in unwanted}
        self._message_id = str(uuid4())
        self._keeper, self._memory = keeper_of(self._config, blocking), memory_of(self._config)

    @property
    def actions(self) -> Mapping[str, Action]:
        return self._engine.actions

    @cached_property
    def saved(self) -> TurnState:
        return TurnState.load(self._stored)

    @property
    def can_pause(self) -> bool:
        return ledger.checkpointer(self._config) is not None

    async def begin(self) -> Turn:
        """A new turn. Whatever an earlier question left unfinished is dropped."""
        if abandoned := self._adopt():
            await abandoned.run.cancel()
        chosen = self._runtime.context  # which may be that of a parent graph
        state = TurnState(context=chosen.chosen() if isinstance(chosen, Context) else {})
        return self._attach(await self._build(state))

    async def resume(self) -> Turn:
        """The live turn if this process has it, or else one rebuilt from the checkpoint."""
        return self.turn or self._attach(self._adopt() or await self._build(self.saved))

    async def checkpoint_jobs(self) -> Turn:
        """Resume, and save each batch of jobs as it ends, until none is left.

        LangGraph matches a task to its saved result by the order of the calls. So there is one task
        for "whatever ends next", not one for each node. Checkpoints hold it under its name.
        """

        async def nodes_ended() -> dict[str, Any]:
            return (await (await self.resume()).progress()).model_dump(mode="json")

        def in_a_thread() -> dict[str, Any]:
            return background.wait(nodes_ended())

        in_a_thread.__name__ = nodes_ended.__name__  # either kind of run can resume the other
        while self.turn is None or self.turn.run.scheduler.active:
            if self._blocking:
                progress = await asyncio.wrap_future(task(in_a_thread)())
            else:
                progress = await task(nodes_ended)()
            if self.turn is None:  # the task did not run: this is its saved result
                self.saved.catch_up(Progress.model_validate(progress))
        return self.turn

    async def leave(self, round_ended: bool) -> dict[str, Any]:
        """The update of the graph's state: the answer, or else the turn."""
        assert self.turn
        run, asking = self.turn.run, self.turn.state.asking
        if run.record or asking:
            await run.rest()
        calls = []
        if run.settings.tool_messages and (run.record or (round_ended and not asking)):
            known = {message.id for message in self._state["messages"]}
            calls = [*tool_messages.unreported(self.turn, known)]
        if run.record:
            await self._keep(self.turn)
            self._runtime.stream_writer(event("done", **run.record.model_dump()))
            return self._ending(run.record, calls)
        saved = self.turn.save().dump()
        # A person may take days, and meanwhile the folder changes: nothing stays live.
        saved["token"] = "" if asking else self._parking.park(self.turn)
        return {"turn": saved} | ({"messages": calls} if calls else {})

    def refuse(self, reason: str) -> dict[str, Any]:
        """The update that ends a question for which no turn could be made."""
        record = RunRecord(status="error", answer=reason, latency_ms=0)
        self._report(event("error", message=reason))
        self._runtime.stream_writer(event("done", **record.model_dump()))
        return self._ending(record, [])

    def _ending(self, record: RunRecord, calls: Sequence[BaseMessage]) -> dict[str, Any]:
        metadata = {"dagrep": record.bounded()}
        answer = AIMessage(record.answer, id=self._message_id, response_metadata=metadata)
        update: dict[str, Any] = {"messages": [*calls, answer], "turn": None}
        if format := self._engine.wanted.format:
            update["structured_response"] = format.parsed(record.structured)
        return update

    async def _keep(self, turn: Turn) -> None:
        whole, room = turn.run.whole(turn.question), turn.run.settings.kept_mb << 20
        if self._memory:
            self._memory.last, self._memory.plan = whole, partial(plan_of, turn)
        if not (self._keeper and room and whole.record.nodes):
            return
        whole.record.kept = uuid4().hex
        try:
            await self._keeper.put(whole.record.kept, whole, room)
        except Exception as error:  # each checkpointer has its own, and none may cost the answer
            whole.record.kept = None
            turn.run.journal.warn(f"The whole results of this run could not be kept: {error}")
            whole.record.warnings = turn.run.journal.facts.warnings

    async def _last_run(self) -> KeptRun | None:
        """That of the last answer in the conversation."""
        if self._memory and self._memory.previous:
            return self._memory.previous
        answers = (m for m in reversed(self._state["messages"]) if isinstance(m, AIMessage))
        records = (answer.response_metadata.get("dagrep") for answer in answers)
        last = next((r for r in records if isinstance(r, dict) and r.get("status") != "error"), {})
        with suppress(NotKeptError):
            if self._keeper and last.get("kept"):
                return await self._keeper.get(last["kept"])
        return None

    def _adopt(self) -> Turn | None:
        return self._parking.adopt(self._stored.get("token", ""))

    async def _build(self, state: TurnState) -> Turn:
        # Asked again after each pause, and never saved: a client can rewrite what is.
        server, thread = self._runtime.server_info, self._config["configurable"].get("thread_id")
        engine = await self._engine.for_user(server and server.user, thread and str(thread))
        settings = Context(**state.context).narrow(engine.settings)
        seen = await attach(await engine.sandbox(), self._state["messages"], settings)
        can_write = any(action.traits.writes for action in engine.actions.values())
        log = await self._write_log(state.id) if can_write else None
        # Its restored jobs start at the next await, so none may come before it is attached.
        turn = Turn(engine, seen.sandbox, settings, seen.messages, state, await self._last_run())
        for warning in seen.warnings:
            turn.run.journal.warn(warning)
        turn.run.executor.ledger = log
        return turn

    async def _write_log(self, turn_id: str) -> write_log.WriteLog:
        asked = (m.id for m in reversed(self._state["messages"]) if m.type == "human")
        claim = partial(ledger.claim, self._config, blocking=self._blocking)
        writes = await write_log.read(self._keeper)
        return write_log.WriteLog(self._keeper, claim, next(asked, None), turn_id, writes)

    def _attach(self, turn: Turn) -> Turn:
        self.turn, turn.run.scheduler.may_ask = turn, self.can_pause
        # Jobs outlive the node that started them, so they cannot use their own context.
        turn.attach(self._config, lambda event: self._context.run(self._report, event))
        state = {k: v for k, v in self._state.items() if k not in ("turn", "remaining_steps")}
        turn.run.executor.inject_with(injection.injector(state, self._runtime))
        for name in self._not_applied():
            turn.run.journal.warn(f"`{name}` was not applied: a run cannot choose what is read.")
        return turn

    def _not_applied(self) -> list[str]:
        chosen, sent = self._runtime.context, self._config["configurable"]
        if isinstance(chosen, Context):
            sent = sent | {name: value for name, value in chosen if value is not None}
        # A parent graph passes on its whole state, where such a key may mean anything.
        given = {} if "|" in sent.get("checkpoint_ns", "") else self._unwanted
        return [name for name in NOT_APPLIED if any(e.get(name) is not None for e in (sent, given))]

    def _report(self, event: Event) -> None:
        if event["type"] != "done":  # that waits until the run is kept
            self._runtime.stream_writer(event)
        if event["type"] == "token":
            push_message(AIMessageChunk(content=event["text"], id=self._message_id), state_key=None)
        elif event["type"] == "reset":
            self._message_id = str(uuid4())
