"""The user's own LangChain tools as actions."""

import asyncio
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from uuid import uuid4

from langchain_core.messages.tool import tool_call
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException
from langchain_core.tools.base import get_all_basemodel_annotations
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, ValidationError

from dagrep.agent.execute.actions import Action, ActionContext, timed_out
from dagrep.agent.execute.returned import as_result
from dagrep.agent.retry import Failure
from dagrep.tools.call.tool import Columns, Traits
from dagrep.tools.core.arguments import problems
from dagrep.tools.core.errors import ToolError, unknown
from dagrep.tools.core.note import gap
from dagrep.tools.core.references import plain
from dagrep.tools.core.result import Result


class UserTool(Action):
    def __init__(self, tool: BaseTool, *, writes: bool) -> None:
        self.tool = tool
        self.name = tool.name
        self.description = " ".join(tool.description.split())
        idempotent = not writes and (tool.metadata or {}).get("idempotent") is True
        self.traits = Traits(writes, idempotent, local=False, repeatable=lambda _: False)

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = convert_to_openai_tool(self.tool)["function"]["parameters"]
        return {**schema, "properties": _properties(schema)}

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

    async def run(self, arguments: dict[str, Any], context: ActionContext) -> Result:
        call = self._call(arguments, context)
        # A write is never timed out: stopped halfway, nobody would know what it did.
        clock = asyncio.timeout(None if self.traits.writes else context.settings.tool_timeout)
        try:
            async with clock:
                returned = await self.tool.ainvoke(call, context.config)
        except ValidationError as error:
            raise ToolError("; ".join(problems(error).values())) from error
        except ToolException as error:
            raise ToolError(str(error)) from error
        except Exception as error:  # the user's code may raise anything; it becomes evidence
            reason = timed_out(context.settings) if clock.expired() else describe(error)
            raise Failure(reason, passing=True) from error
        result, limit = as_result(returned), context.settings.max_rows
        if len(result.rows) > limit:
            note = f"kept {limit:,} of {len(result.rows):,} rows (DAGREP_MAX_ROWS)"
            return Result(result.rows[:limit]).noting(*result.notes, gap("limit", note))
        return result

    def _call(self, arguments: dict[str, Any], context: ActionContext) -> Any:
        """Bare arguments where they will do: given a tool call, a tool replies only in text."""
        id = f"call_{uuid4().hex}"
        injected = context.inject(self.tool, id, context.config)
        # ToolNode would also fill an ordinary argument that happens to be named `runtime`.
        hidden = injected.keys() - self.schema["properties"].keys()
        args = arguments | {name: injected[name] for name in hidden}
        return tool_call(name=self.name, args=args, id=id) if self._needs_a_tool_call else args

    @cached_property
    def _needs_a_tool_call(self) -> bool:
        """Without one it gets no id, and drops its artifact, as well as whether it failed."""
        hints = get_all_basemodel_annotations(self.tool.get_input_schema()).values()
        marks = [mark for hint in hints for mark in getattr(hint, "__metadata__", ())]
        return self.tool.response_format == "content_and_artifact" or any(
            mark is InjectedToolCallId or isinstance(mark, InjectedToolCallId) for mark in marks
        )

    def _explain(self, argument: dict[str, Any]) -> str:
        options = _options(argument)
        choices = [str(value) for option in options for value in option.get("enum", ())]
        inner = _properties(_part(argument.get("items", argument)))
        fields = ", ".join(name + self._explain(field) for name, field in inner.items())
        return (
            f": {'|'.join(choices or (option.get('type', 'any') for option in options))}"
            + (f" {{{fields}}}" if fields else "")
            + (f" ({argument['description']})" if "description" in argument else "")
        )

    def _kind(self, name: str) -> str | None:
        schema = self.schema["properties"].get(name, {})
        kinds = {option.get("type") for option in _options(schema)} - {"null"}
        return "array" if "array" in kinds else kinds.pop() if len(kinds) == 1 else None


def _part(schema: Any) -> dict[str, Any]:
    """JSON Schema also allows `true` for anything, and a list for the items of a tuple."""
    return schema if isinstance(schema, dict) else {}


def _properties(schema: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: _part(each) for name, each in _part(schema.get("properties")).items()}


def _options(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """What a value may be, each with one type at most."""
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return [option for choice in choices for option in _options(_part(choice))]
    if isinstance(kinds := schema.get("type"), list):
        rest = [{"type": kind} for kind in kinds[1:]]
        return [schema | {"type": kind} for kind in kinds[:1]] + rest
    return [schema]


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")[:500]
