"""The runs of `dagrep serve`. A run outlives its request, and keeps its events for latecomers."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import Any, Literal
from uuid import uuid4

import orjson
from fastapi import HTTPException
from langgraph.types import Command, StateSnapshot

from dagrep.agent.engine import Engine
from dagrep.agent.errors import DagrepError
from dagrep.conversations import Conversations, thread_config, why_not_resume
from dagrep.graphs.driver import stream_events
from dagrep.graphs.state import NOT_APPLIED
from dagrep.graphs.wiring import build_graph
from dagrep.web.standalone.bodies import NewRun

logger = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 10.0
_REMEMBERED_THREADS = 32
_REMEMBERED_RUNS = 50


class Run:
    task: asyncio.Task[None]

    def __init__(self, thread_id: str, request: NewRun) -> None:
        self.id, self.thread_id, self.request = str(uuid4()), thread_id, request
        self.status: Literal["pending", "running", "success", "error", "interrupted"] = "pending"
        self.answered = False
        self._created = self._updated = datetime.now(UTC)
        self._frames: list[bytes] = []
        self._changed = asyncio.Event()

    def describe(self) -> dict[str, Any]:
        ids = {"run_id": self.id, "thread_id": self.thread_id}
        times = {"created_at": self._created.isoformat(), "updated_at": self._updated.isoformat()}
        return (
            ids
            | times
            | {"status": self.status, "kwargs": self.request.model_dump(include={"input"})}
        )

    def add(self, name: str, data: dict[str, Any]) -> None:
        head = f"id: {len(self._frames) + 1}\nevent: {name}\ndata: ".encode()
        self._frames.append(head + _as_json(data) + b"\n\n")
        self._wake()

    def ended(self, task: asyncio.Task[None]) -> None:
        self._updated = datetime.now(UTC)
        if task.cancelled():
            self.status = "interrupted"
        elif error := task.exception():
            self.status = "error"
            known = isinstance(error, DagrepError)
            message = str(error) if known else f"Unexpected {type(error).__name__}: {error}"
            logger.error("A question failed. %s", message, exc_info=error)
            self.add("error", {"error": type(error).__name__, "message": message})
        else:
            self.status = "success"
        self._wake()

    @property
    def active(self) -> bool:
        return self.status in ("pending", "running")

    async def follow(self, seen: int) -> AsyncIterator[bytes]:
        """Server-sent events: all but the first `seen`, until the run ends."""
        while self.active or seen < len(self._frames):
            fresh = self._frames[seen:]
            seen += len(fresh)
            yield b"".join(fresh) or b": alive\n\n"
            if self.active and seen >= len(self._frames):
                with suppress(TimeoutError):
                    async with asyncio.timeout(_HEARTBEAT_SECONDS):
                        await self._changed.wait()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


class Runs:
    def __init__(self, engine: Engine, store: Conversations, permissions: str) -> None:
        self._store, self._permissions = store, permissions
        self._graph = build_graph(engine, store.checkpointer)
        # A thread's latest run, and those without an answer: their events are all there is of them.
        self._by_thread: dict[str, list[Run]] = {}

    def of(self, thread_id: str) -> list[Run]:
        return self._by_thread.get(thread_id, [])

    async def state(self, thread_id: str) -> StateSnapshot:
        with self._store.explained():
            return await self._graph.aget_state(thread_config(thread_id, self._permissions))

    async def start(self, thread_id: str, request: NewRun) -> Run:
        input = self._input(request, await self.state(thread_id))
        if any(run.active for run in self.of(thread_id)):
            raise HTTPException(409, "This conversation is still answering. Wait, or stop it.")
        run = Run(thread_id, request)
        run.task = asyncio.create_task(self._work(run, input))
        run.task.add_done_callback(run.ended)
        unanswered = [old for old in self._by_thread.pop(thread_id, []) if not old.answered]
        self._by_thread[thread_id] = [*unanswered, run][-_REMEMBERED_RUNS:]
        for old in list(self._by_thread)[:-_REMEMBERED_THREADS]:
            if not self._by_thread[old][-1].active:
                del self._by_thread[old]
        return run

    async def cancel(self, runs: list[Run]) -> None:
        """Returns once their tools have stopped and their state is saved."""
        tasks = [run.task for run in runs if run.active]
        for task in tasks:
            if not task.cancelling():  # a second cancel would cut the saving short
                task.cancel()
        if tasks:
            await asyncio.wait(tasks)

    async def forget(self, thread_id: str) -> None:
        await self.cancel(self._by_thread.pop(thread_id, []))

    async def close(self) -> None:
        await self.cancel([runs[-1] for runs in self._by_thread.values()])

    def _input(self, request: NewRun, state: StateSnapshot) -> Any:
        if request.input:
            known = {message.id for message in state.values.get("messages", [])}
            # What is gone already need not be removed, and LangGraph would fail on it.
            kept = [m for m in request.input.messages if m.role != "remove" or m.id in known]
            unwanted = {name: True for name in NOT_APPLIED if getattr(request.input, name)}
            return {"messages": [message.model_dump() for message in kept]} | unwanted
        assert request.command
        if not state.interrupts:
            raise HTTPException(409, "Nothing in this conversation waits for a decision.")
        if reason := why_not_resume(state, self._permissions):
            raise HTTPException(409, reason)
        return Command(resume=request.command.resume)

    async def _work(self, run: Run, input: Any) -> None:
        store, thread_id = self._store, run.thread_id
        async with store.hold(thread_id):
            run.status = "running"
            await store.touch(thread_id)
            config = thread_config(thread_id, self._permissions)
            events = stream_events(self._graph, input, config, None, run.request.context)
            async with aclosing(events):
                async for event in events:
                    run.answered = event["type"] == "done"
                    if run.answered and (unsaved := store.why_unsaved(thread_id)):
                        event["warnings"].append(unsaved)
                    run.add("custom", event)
            if run.answered:
                await store.compact(thread_id)


def _as_json(data: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(data)
    except orjson.JSONEncodeError:  # some model servers send an emoji as two halves
        return json.dumps(data).encode()
