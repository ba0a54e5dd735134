"""The chat page and the routes that open a file. All else that it calls is LangGraph's API."""

import hashlib
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from dagrep.web import viewer

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_TYPES[".svg"] = "image/svg+xml"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
PRIVATE = _HEADERS | {"Cache-Control": "no-store"}
# By its address, so that no request ever names a file on the disk.
_FILES = {"/chat": _STATIC / "index.html"} | {
    f"/chat/static/{file.relative_to(_STATIC).as_posix()}": file
    for file in _STATIC.rglob("*")
    if file.suffix in _TYPES and file.name != "index.html"
}
# These hold no data, and a person needs them to type the key.
PUBLIC = frozenset({*_FILES, "/chat/"})

_Line = Annotated[int, Query(ge=1, le=10**12)]


def page_routes(find: viewer.Finder) -> APIRouter:
    """The routes are sync, so they run in threads."""
    router = APIRouter(include_in_schema=False)

    async def visible(
        request: Request, thread: Annotated[str | None, Query(pattern=r"^[\w-]{1,200}$")] = None
    ) -> viewer.Files | None:
        return await viewer.files_for(find, request, thread)

    def opened(files: Annotated[viewer.Files | None, Depends(visible)]) -> viewer.Files:
        if files is None:
            advice = "Export a graph of create_graph as `dagrep`, or set DAGREP_ROOT."
            raise HTTPException(404, f"This server has no folder to open for you. {advice}")
        return files

    @router.get("/chat")
    def page(request: Request) -> Response:
        return _static("/chat", request)

    @router.get("/chat/")
    def without_the_slash(request: Request) -> Response:
        return RedirectResponse(f"../chat?{request.url.query}".rstrip("?"))

    @router.get("/chat/static/{name:path}")
    def static(name: str, request: Request) -> Response:
        return _static(f"/chat/static/{name}", request)

    @router.get("/chat/about")
    def about(files: Annotated[viewer.Files | None, Depends(visible)]) -> Response:
        roots = files and files.sandbox.roots
        named = roots.named | roots.files if roots else {}
        return _private({"folders": [viewer.folder_name(*root) for root in named.items()]})

    @router.get("/chat/file")
    def file(
        files: Annotated[viewer.Files, Depends(opened)],
        path: Annotated[str, Query(min_length=1, max_length=4096)],
        first: _Line = 1,
        count: Annotated[int, Query(ge=1, le=viewer.MAX_LINES)] = viewer.MAX_LINES,
        table: Annotated[str | None, Query(max_length=1000)] = None,
    ) -> Response:
        return _private(viewer.excerpt(files, path, range(first, first + count), table))

    @router.get("/chat/page")
    def picture(
        files: Annotated[viewer.Files, Depends(opened)],
        path: Annotated[str, Query(min_length=1, max_length=4096)],
        first: _Line = 1,
        last: _Line = 1,
    ) -> Response:
        return _private(viewer.page(files, path, first, max(first, last)))

    return router


def _static(address: str, request: Request) -> Response:
    if address not in _FILES:
        raise HTTPException(404, "The page has no such file.")
    content = _FILES[address].read_bytes()
    tag = f'"{hashlib.sha256(content).hexdigest()[:20]}"'
    headers = _HEADERS | {"ETag": tag, "Cache-Control": "no-cache"}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    return Response(content, media_type=_TYPES[_FILES[address].suffix], headers=headers)


def _private(body: dict[str, Any]) -> Response:
    return JSONResponse(body, headers=PRIVATE)
