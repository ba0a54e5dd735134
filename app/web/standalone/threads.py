"""The part of LangGraph's thread and run API that the page uses, on the CLI's conversations."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException
from fastapi.responses import StreamingResponse

from dagrep.conversations import Conversation, Conversations
from dagrep.web.standalone import bodies
from dagrep.web.standalone.runs import Run, Runs

Json = dict[str, Any]

_DELETE_SECONDS = 3.0


def thread_routes(store: Conversations, runs: Runs, roots: Sequence[Path]) -> APIRouter:
    async def known(thread_id: str) -> Conversation:
        if conversation := await store.get(roots, thread_id):
            return conversation
        raise HTTPException(404, "There is no such conversation about this folder.")

    def find(thread_id: str, run_id: str) -> Run:
        for run in runs.of(thread_id):
            if run.id == run_id:
                return run
        raise HTTPException(404, "There is no such run in this conversation.")

    router = APIRouter(prefix="/threads")
    thread = APIRouter(prefix="/{thread_id}", dependencies=[Depends(known)])

    @router.post("")
    async def create(body: bodies.Thread) -> Json:
        return _describe(await store.create(roots, body.metadata.title))

    @router.post("/search")
    async def search(body: bodies.ThreadQuery) -> list[Json]:
        found = await store.list(roots, body.offset + body.limit)
        return [_describe(conversation) for conversation in found[body.offset :]]

    @thread.get("")
    async def get(thread_id: str) -> Json:
        return _describe(await known(thread_id))

    @thread.patch("")
    async def rename(thread_id: str, body: bodies.Thread) -> Json:
        await store.rename(thread_id, body.metadata.title)
        return _describe(await known(thread_id))

    @thread.delete("", status_code=204)
    async def delete(thread_id: str) -> None:
        await runs.forget(thread_id)
        try:
            await asyncio.wait_for(store.delete(thread_id), _DELETE_SECONDS)
        except TimeoutError:
            raise HTTPException(409, "Another dagrep is answering in this conversation.") from None

    @thread.get("/state")
    async def state(thread_id: str) -> Json:
        saved = await runs.state(thread_id)
        fields = {"id", "type", "content", "response_metadata", "tool_calls", "tool_call_id"}
        messages = [m.model_dump(include=fields) for m in saved.values.get("messages", [])]
        if (unsaved := store.why_unsaved(thread_id)) and messages:
            record = messages[-1]["response_metadata"].get("dagrep", {})
            record["warnings"] = [*record.get("warnings", []), unsaved]
        interrupts = [{"id": pause.id, "value": pause.value} for pause in saved.interrupts]
        return {"values": {"messages": messages}, "interrupts": interrupts}

    @thread.get("/runs")
    async def list_runs(thread_id: str) -> list[Json]:
        return [run.describe() for run in reversed(runs.of(thread_id))]

    @thread.post("/runs")
    async def start(thread_id: str, body: bodies.NewRun) -> Json:
        return (await runs.start(thread_id, body)).describe()

    @thread.get("/runs/{run_id}/stream")
    async def join(
        thread_id: str, run_id: str, last_event_id: Annotated[int, Header(ge=0)] = 0
    ) -> StreamingResponse:
        frames = find(thread_id, run_id).follow(last_event_id)
        unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(frames, media_type="text/event-stream", headers=unbuffered)

    @thread.post("/runs/{run_id}/cancel", status_code=204)
    async def cancel(thread_id: str, run_id: str) -> None:
        await runs.cancel([find(thread_id, run_id)])

    router.include_router(thread)
    return router


def _describe(conversation: Conversation) -> Json:
    return {
        "thread_id": conversation.thread_id,
        "metadata": {"title": conversation.title},
        "created_at": datetime.fromtimestamp(conversation.created, UTC).isoformat(),
        "updated_at": datetime.fromtimestamp(conversation.updated, UTC).isoformat(),
    }
