"""The user's own LangChain tools as actions."""

import asyncio
import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import orjson
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, ValidationError

from dagrep.agent.execute.actions import Action, Context, timed_out
from dagrep.agent.retry import Failure
from dagrep.tools.call.tool import Columns, Traits
from dagrep.tools.core.arguments import problems
from dagrep.tools.core.errors import ToolError, unknown
from dagrep.tools.core.note import gap
from dagrep.tools.core.references import plain
from dagrep.tools.core.result import Result, Row, value_text


class UserTool(Action):
    def __init__(self, tool: BaseTool, *, writes: bool) -> None:
        self.tool = tool
        self.name = tool.name
        self.description = " ".join(tool.description.split())
        idempotent = not writes and (tool.metadata or {}).get("idempotent") is True
        self.traits = Traits(writes, idempotent, local=False, repeatable=lambda _: False)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return {"properties": {}, **convert_to_openai_tool(self.tool)["function"]["parameters"]}

    def canonical(self, written: Mapping[str, Any]) -> dict[str, Any]:
        names = self.schema["properties"]
        for name in written:
            if name not in names and not self.schema.get("additionalProperties"):
                raise ToolError(unknown("argument", name, names))
        return dict(written)

    def check(self, args: Mapping[str, Any], deferred: set[str], columns: Columns) -> Columns:
        for name in self.schema.get("required", ()):
            if name not in args:
                raise ToolError(f"argument {name!r} is missing")
        model = self.tool.tool_call_schema
        if not deferred and isinstance(model, type) and issubclass(model, BaseModel):
            try:
                model.model_validate(args)
            except ValidationError as error:
                raise ToolError("; ".join(problems(error).values())) from error
        return None

    def prepare(self, filled: Mapping[str, Any]) -> dict[str, Any]:
        return {name: plain(value, self._kind(name)) for name, value in filled.items()}

    async def run(self, arguments: dict[str, Any], context: Context) -> Result:
        # A write is never timed out: stopped halfway, nobody would know what it did.
        clock = asyncio.timeout(None if self.traits.writes else context.settings.tool_timeout)
        try:
            async with clock:
                returned = await self.tool.ainvoke(arguments, context.config)
        except ValidationError as error:
            raise ToolError("; ".join(problems(error).values())) from error
        except ToolException as error:
            raise ToolError(str(error)) from error
        except Exception as error:  # the user's code may raise anything; it becomes evidence
            reason = timed_out(context.settings) if clock.expired() else describe(error)
            raise Failure(reason, passing=True) from error
        rows, limit = to_rows(returned), context.settings.max_rows
        if len(rows) > limit:
            note = f"kept {limit:,} of {len(rows):,} rows (DAGREP_MAX_ROWS)"
            return Result(rows[:limit]).noting(gap("limit", note))
        return Result(rows)

    def _explain(self, argument: dict[str, Any]) -> str:
        options = argument.get("anyOf", [argument])
        choices = [str(value) for option in options for value in option.get("enum", ())]
        inner = argument.get("items", argument).get("properties", {})
        fields = ", ".join(name + self._explain(field) for name, field in inner.items())
        return (
            f": {'|'.join(choices or (option.get('type', 'any') for option in options))}"
            + (f" {{{fields}}}" if fields else "")
            + (f" ({argument['description']})" if "description" in argument else "")
        )

    def _kind(self, name: str) -> str | None:
        schema = self.schema["properties"].get(name, {})
        kinds = {option.get("type") for option in schema.get("anyOf", [schema])} - {"null"}
        return "array" if "array" in kinds else kinds.pop() if len(kinds) == 1 else None


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")[:500]


def to_rows(returned: Any) -> list[Row]:
    """A dict is a row, a list is rows, anything else is one row's text."""
    items = returned if isinstance(returned, list | tuple) else [returned]
    return [_row(item) for item in items]


def _row(item: Any) -> Row:
    if isinstance(item, BaseMessage):
        item = item.text
    elif isinstance(item, BaseModel):
        item = item.model_dump()
    elif dataclasses.is_dataclass(item) and not isinstance(item, type):
        item = dataclasses.asdict(item)
    fields = item if isinstance(item, Mapping) else {"text": item}
    return {str(name): _cell(value) for name, value in fields.items()}


def _cell(value: Any) -> Any:
    """A scalar that a checkpoint can store."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    try:
        stored = orjson.loads(orjson.dumps(value, default=str, option=_OPTIONS))
    except orjson.JSONEncodeError:
        return str(value).encode(errors="replace").decode()
    return value_text(stored) if isinstance(stored, dict | list) else stored


_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
