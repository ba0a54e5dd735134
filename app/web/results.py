"""The routes that read what a thread keeps: its writes, and each run's record and results."""

import asyncio
import codecs
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from langgraph.checkpoint.base import BaseCheckpointSaver

from dagrep.agent.answer.sources import sheet_rows
from dagrep.agent.errors import DagrepError
from dagrep.agent.kept import KeptRun, NotKeptError
from dagrep.export import charts, tables
from dagrep.graphs import write_log
from dagrep.graphs.keeper import Keeper
from dagrep.tools.cache.store import dumps
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.origin import origin_of
from dagrep.tools.core.result import Result
from dagrep.tools.rows.sort import in_order
from dagrep.web.page import PRIVATE

# Gives the checkpointer that holds this thread. It raises unless the caller may read the thread.
Opener = Callable[[Request, str], Awaitable[BaseCheckpointSaver[Any]]]
Format = Literal["csv", "tsv", "xlsx", "json", "parquet", "svg", "png"]

MAX_ROWS = 1_000

_PICTURES = {"svg": "image/svg+xml", "png": "image/png"}
# A picture's own styles stand inside it.
_PICTURE_POLICY = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


def result_routes(open_thread: Opener) -> APIRouter:
    thread = APIRouter(prefix="/chat/threads/{thread_id}", include_in_schema=False)
    router = APIRouter(prefix="/kept/{id}")

    async def keeper(
        request: Request, thread_id: Annotated[str, Path(pattern=r"^[\w-]{1,200}$")]
    ) -> Keeper:
        return Keeper(await open_thread(request, thread_id), thread_id)

    async def kept(
        runs: Annotated[Keeper, Depends(keeper)],
        id: Annotated[str, Path(pattern=r"^\w{1,64}$")],
    ) -> KeptRun:
        with _refusals():
            return await runs.get(id)

    async def result(
        run: Annotated[KeptRun, Depends(kept)],
        node: str,
        sort: str | None = None,
        descending: bool = False,
    ) -> Result:
        with _refusals():
            found = await asyncio.to_thread(run.result, node)
            return await asyncio.to_thread(in_order, found, sort, descending) if sort else found

    @thread.get("/writes")
    async def writes(runs: Annotated[Keeper, Depends(keeper)]) -> Response:
        return _json({"writes": [write.model_dump() for write in await write_log.read(runs)]})

    @router.get("")
    def record(run: Annotated[KeptRun, Depends(kept)]) -> Response:
        return _json({"question": run.question, "record": run.record.model_dump(mode="json")})

    @router.get("/rows")
    def rows(
        found: Annotated[Result, Depends(result)],
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=MAX_ROWS)] = 200,
    ) -> Response:
        page = found.rows[offset : offset + limit]
        about = {"columns": found.columns, "total": len(found.rows), "offset": offset}
        about |= {"complete": found.complete, "notes": found.note_texts}
        origins = [
            each and each._asdict() | {"sheet_rows": sheet_rows([each])}
            for each in map(origin_of, page)
        ]
        return _json(about | {"rows": page, "origins": origins})

    @router.get("/file.{format}")
    def file(found: Annotated[Result, Depends(result)], node: str, format: Format) -> Response:
        if format in _PICTURES:
            if found.chart is None:
                raise HTTPException(404, "That node is no chart.")
            with _refusals():
                picture = charts.draw(found, format)
            return Response(picture, 200, PRIVATE | _PICTURE_POLICY, _PICTURES[format])
        with _refusals():
            content = tables.WRITERS[format](found)
        # Excel reads CSV as UTF-8 only after this mark.
        mark = codecs.BOM_UTF8 if format in ("csv", "tsv") else b""
        name = re.sub(r"[^A-Za-z0-9]+", "-", node.rpartition(":")[2]).strip("-") or "rows"
        name += "" if found.complete else "-partial"
        saving = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
        return Response(mark + content, 200, PRIVATE | saving, "application/octet-stream")

    thread.include_router(router)
    return thread


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (DagrepError, ToolError) as error:
        raise HTTPException(404 if isinstance(error, NotKeptError) else 422, str(error)) from error


def _json(body: dict[str, Any]) -> Response:
    return Response(dumps(body), 200, PRIVATE, "application/json")
