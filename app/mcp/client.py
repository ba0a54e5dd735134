"""`--mcp FILE`: the tools of other MCP servers, in the form that LangChain's adapters give them."""

import asyncio
import atexit
import os
import re
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Literal, TextIO

import httpx2
from langchain_core.tools import BaseTool, ToolException
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from dagrep.agent.errors import SetupError
from dagrep.agent.execute.returned import list_field
from dagrep.agent.execute.user_tools import describe
from dagrep.graphs import background

_START_SECONDS = 60.0  # npx and uvx may first have to download the server
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class _Entry(BaseModel):
    type: Literal["stdio", "http", "streamable-http", "streamable_http", "sse"] | None = Field(
        None, validation_alias=AliasChoices("type", "transport")
    )
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False


class _File(BaseModel):
    servers: dict[str, _Entry] = Field(validation_alias=AliasChoices("mcpServers", "servers"))


def load_mcp_tools(file: str, taken: Collection[str]) -> tuple[list[BaseTool], list[BaseTool]]:
    """Those that say that they only read, and the others. The servers run until dagrep exits."""
    servers = [_Server(name, entry) for name, entry in _read(file).items()]

    async def each(step: str) -> None:
        await asyncio.gather(*(getattr(server, step)() for server in servers))

    atexit.register(lambda: background.wait(each("stop")))
    background.wait(each("start"))
    listed = [(server, tool) for server in servers for tool in server.tools]
    uses = Counter([*taken, *(_identifier(tool.name) for _, tool in listed)])
    reading: list[BaseTool] = []
    writing: list[BaseTool] = []
    for server, tool in listed:
        clashes = uses[_identifier(tool.name)] > 1
        name = _identifier(f"{server.name}_{tool.name}" if clashes else tool.name)
        reads = bool(tool.annotations and tool.annotations.read_only_hint)
        (reading if reads else writing).append(_adapted(server, tool, name, reads))
    return reading, writing


class _Server:
    """Its connection belongs to one task on the background loop, as the SDK's scopes demand."""

    def __init__(self, name: str, entry: _Entry) -> None:
        self.name, self._entry = name, entry
        self.tools: list[types.Tool] = []
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._client: asyncio.Future[Client] = self._loop.create_future()
        self._task = asyncio.create_task(self._stay_connected())
        await self._client

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """From any loop."""
        if self._task is None or self._task.done():
            raise ToolException(f"the connection to the MCP server {self.name!r} was lost")
        work = self._client.result().call_tool(tool, arguments)
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))
        except MCPError as error:
            raise ToolException(f"the MCP server {self.name!r} failed: {error}") from error

    async def _stay_connected(self) -> None:
        # What a server prints would break up the live view.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with AsyncExitStack() as stack, asyncio.timeout(_START_SECONDS) as clock:
                    client = await stack.enter_async_context(await self._connect(stack, log))
                    page = await client.list_tools()
                    self.tools += page.tools
                    while page.next_cursor:
                        page = await client.list_tools(cursor=page.next_cursor)
                        self.tools += page.tools
                    clock.reschedule(None)
                    self._client.set_result(client)
                    await asyncio.Future()
            except Exception as error:  # the transports raise many kinds, also in groups
                if not self._client.done():
                    self._client.set_exception(self._explained(error, log))

    async def _connect(self, stack: AsyncExitStack, log: TextIO) -> Client:
        entry = self._entry
        if entry.command:
            program = entry.model_dump(include={"command", "args", "env", "cwd"})
            return Client(stdio_client(StdioServerParameters(**program), log))
        if entry.type == "sse":
            return Client(sse_client(entry.url, entry.headers))
        # A call's time is limited by tool_timeout.
        http = httpx2.AsyncClient(headers=entry.headers, timeout=None)
        await stack.enter_async_context(http)
        return Client(
            streamable_http_client(entry.url, http_client=http, keep_open_on_network_error=True)
        )

    def _explained(self, error: BaseException, log: TextIO) -> SetupError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        log.seek(0)
        printed = log.read().strip().rpartition("\n")[2][:300]
        late = isinstance(error, TimeoutError)
        reason = f"no reply within {_START_SECONDS:g} s" if late else describe(error)
        return SetupError(
            f"Cannot use the MCP server {self.name!r} ({reason}). "
            + (f"It printed: {printed}" if printed else "Check its entry in the file.")
        )


def _read(file: str) -> dict[str, _Entry]:
    try:
        written = Path(file).expanduser().read_text(encoding="utf-8-sig")
        servers = _File.model_validate_json(written).servers
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "it is not UTF-8")
        raise SetupError(f"Cannot read the MCP file {file!r}: {reason}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its top"
        raise SetupError(f"{file} is no `mcpServers` file: at {place}, {first['msg']}.") from error
    entries = {name: entry for name, entry in servers.items() if not entry.disabled}
    for name, entry in entries.items():
        if not (entry.command or entry.url):
            raise SetupError(f"The MCP server {name!r} in {file} needs a command or a url.")
    return {name: _Entry(**_expanded(entry.model_dump())) for name, entry in entries.items()}


def _expanded(value: Any) -> Any:
    """With each `${NAME}`, `${env:NAME}` and `${NAME:-default}` filled in from the environment."""

    def variable(match: re.Match[str]) -> str:
        if (found := os.environ.get(match[1], match[2])) is None:
            raise SetupError(f"The MCP file needs the variable {match[1]}, which is not set.")
        return found

    if isinstance(value, dict):
        return {key: _expanded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_expanded, value)]
    return _VARIABLE.sub(variable, value) if isinstance(value, str) else value


def _identifier(name: str) -> str:
    """As both syntaxes of a plan, and providers' tool calls, can spell it."""
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)


class _Tool(BaseTool):
    """StructuredTool would keep an argument named `config` or `run_manager` for itself."""

    call: Callable[[dict[str, Any]], Awaitable[Any]]

    def _run(self, /, **arguments: Any) -> Any:
        raise NotImplementedError("MCP tools are async")

    async def _arun(self, /, **arguments: Any) -> Any:
        return await self.call(arguments)


def _adapted(server: _Server, tool: types.Tool, name: str, reads: bool) -> BaseTool:
    async def call(arguments: dict[str, Any]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        result = await server.call(tool.name, arguments)
        blocks = [*map(_block, result.content)]
        if result.is_error:
            said = " ".join(block["text"] for block in blocks if "text" in block)
            raise ToolException(said[:500] or "it failed, and did not say why")
        return blocks, {"structured_content": result.structured_content}

    columns = ", ".join(_columns(tool.output_schema or {}))
    return _Tool(
        name=name,
        description=(tool.description or tool.name) + (f" -> {columns}" if columns else ""),
        args_schema={"properties": {}, **tool.input_schema},
        call=call,
        response_format="content_and_artifact",
        metadata={"idempotent": reads},
    )


def _block(content: types.ContentBlock) -> dict[str, Any]:
    part = content.resource if isinstance(content, types.EmbeddedResource) else content
    if isinstance(part, types.TextContent | types.TextResourceContents):
        return {"type": "text", "text": part.text}
    if isinstance(part, types.ResourceLink):
        return {"type": "file", "url": part.uri}
    return {"type": "file", "base64": "", "mime_type": part.mime_type}


def _columns(schema: dict[str, Any]) -> list[str]:
    """Those of the rows that a result of this schema becomes, as far as it tells."""

    def fields(part: Any) -> dict[str, Any]:
        if not isinstance(part, dict):
            return {}
        named = schema.get("$defs", {}).get(part.get("$ref", "").rpartition("/")[2], part)
        return {k: v for k, v in named.get("properties", {}).items() if isinstance(v, dict)}

    top = fields(schema)
    if name := list_field(top, [name for name, each in top.items() if "items" in each]):
        return list(fields(top[name]["items"]))
    return list(fields(top["result"]) if top.keys() == {"result"} else top)
