"""The server of `dagrep serve`: the page, and as much of LangGraph's API as the page needs."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import BaseCheckpointSaver

from dagrep.agent.engine import Engine
from dagrep.conversations import Conversations, StoreError
from dagrep.web.guard import Guard
from dagrep.web.hosts import ask_server
from dagrep.web.page import PUBLIC, page_routes
from dagrep.web.results import result_routes
from dagrep.web.settings import ServerSettings
from dagrep.web.standalone.bodies import MAX_QUESTION_CHARS, TOO_LONG, BodyLimit
from dagrep.web.standalone.runs import Runs
from dagrep.web.standalone.threads import thread_routes


async def serve(
    engine: Engine,
    settings: ServerSettings,
    permissions: str,
    listener: socket.socket,
    ready: Callable[[], None],
) -> None:
    """Until it is cancelled. Questions in progress are then stopped and saved."""
    async with Conversations.open(engine.settings.home) as store:
        runs = Runs(engine, store, permissions)
        app = build_app(engine, settings, store, runs)
        config = uvicorn.Config(
            app, log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=1
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        ready()
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await runs.close()  # which ends their streams, for which the server waits
            await serving


def build_app(
    engine: Engine, settings: ServerSettings, store: Conversations, runs: Runs
) -> FastAPI:
    async def open_thread(request: Request, thread_id: str) -> BaseCheckpointSaver[Any]:
        await ask_server(request, "GET", f"/threads/{thread_id}")
        return store.checkpointer

    async def find(_: Request, thread_id: str | None) -> tuple[Engine, list[BaseMessage]]:
        if thread_id and await store.get(engine.open().roots.subject, thread_id):
            return engine, (await runs.state(thread_id)).values.get("messages", [])
        return engine, []

    app = FastAPI(openapi_url=None)
    app.include_router(result_routes(open_thread))
    app.include_router(page_routes(find))
    app.include_router(thread_routes(store, runs, engine.open().roots.subject))
    app.add_middleware(BodyLimit, attachment_mb=engine.settings.max_attachment_mb)
    app.add_middleware(Guard, settings=settings, public=PUBLIC | {"/"}, origins=())

    @app.get("/")
    async def home() -> Response:
        return RedirectResponse("chat")

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "string_too_long" and "content" in first["loc"]:
            sizes = f"{len(first['input']):,} characters, and may have {MAX_QUESTION_CHARS:,}"
            return JSONResponse({"detail": f"The question has {sizes}. {TOO_LONG}"}, 422)
        place, reason = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        return JSONResponse({"detail": f"The request is malformed at {place}: {reason}."}, 422)

    @app.exception_handler(StoreError)
    async def unusable(_: Request, error: StoreError) -> Response:
        return JSONResponse({"detail": str(error)}, 500)

    return app


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """The caller turns signals into a cancel."""
        return nullcontext()
