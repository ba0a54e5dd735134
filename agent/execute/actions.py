"""What a node can call, and the built-in tools in that form."""

import asyncio
import copy
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from pydantic import ValidationError

from dagrep.agent.execute.spending import Spending
from dagrep.agent.journal import Journal
from dagrep.agent.settings import Settings
from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.call.tool import Columns, Fusion, Occasion, Tool, Traits
from dagrep.tools.core.arguments import Role, problems
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import gap
from dagrep.tools.core.references import Data
from dagrep.tools.core.result import Result
from dagrep.tools.fs.sandbox import Sandbox

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool

    from dagrep.agent.model.caller import Caller

T = TypeVar("T")
R = TypeVar("R", bound=Result | ToolError)
# Given a user's tool and the id of its call: the arguments that the graph supplies, not the model.
Injector = Callable[["BaseTool", str, "RunnableConfig"], dict[str, Any]]

# How long a stopped tool may take to hand over what it has.
_GRACE_SECONDS = 5.0
_FEW_ROWS = 100


@dataclass(frozen=True)
class ActionContext:
    """What an action may use while it runs."""

    sandbox: Sandbox
    settings: Settings
    journal: Journal
    # Of `fast_model`, or else of the main one. It is loaded when first needed.
    caller: Callable[[], Awaitable["Caller"]]
    config: "RunnableConfig"
    spending: Spending
    cache: CallCache | None = None
    inject: Injector = lambda *_: {}
    # Sends a `progress` event for the node.
    report: Callable[..., None] = lambda **_: None
    # The tokens that a person has allowed the node.
    approved: int = 0

    def new_call(self) -> Call:
        cache = self.cache and self.cache.for_another_call()
        return Call(self.sandbox, limits_of(self.settings), cache)


class Action(ABC):
    name: str
    description: str
    traits: Traits[Any]

    @property
    @abstractmethod
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of its arguments."""

    @abstractmethod
    def canonical(self, written: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments under their own names. Raises ToolError for an unknown one."""

    @abstractmethod
    def check(self, args: Mapping[str, Any], deferred: set[str], columns: Columns) -> Columns:
        """Validate all but the `deferred` arguments, and tell the columns of the result."""

    @abstractmethod
    def prepare(self, filled: Mapping[str, Any]) -> Any:
        """Validate the arguments, now that Data stands for each reference."""

    @abstractmethod
    async def run(self, arguments: Any, context: ActionContext) -> Result: ...

    def role(self, argument: str) -> Role | None:
        return None

    @property
    def signature(self) -> str:
        """Its line in the planner's prompt."""
        required = self.schema.get("required", ())
        arguments = ", ".join(
            f"{name}{'' if name in required else '?'}{self._explain(schema)}"
            for name, schema in self.schema["properties"].items()
        )
        effects = " (has side effects)" if self.traits.writes else ""
        return f"{self.name}({arguments}): {self.description}{effects}"

    @property
    def function(self) -> dict[str, Any]:
        """Its definition for a model that calls tools natively."""
        parameters = {k: v for k, v in self.schema.items() if k not in ("title", "description")}
        parameters["properties"] = {
            name: {key: value for key, value in schema.items() if key != "title"}
            for name, schema in self.schema["properties"].items()
        }
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}

    def _explain(self, argument: dict[str, Any]) -> str:
        """What follows an argument's name. Those of the built-in tools explain themselves."""
        return ""


def of_no_use(actions: Mapping[str, Action], occasion: Occasion) -> list[str]:
    """The tools, and the arguments as in `cat.rev`, that the model is not to be told of."""
    uses = {name: action.traits.offered for name, action in actions.items()}
    for name, action in actions.items():
        uses |= {f"{name}.{each}": use for each, use in action.traits.offered_arguments.items()}
    return [name for name, use in uses.items() if not use(occasion)]


def offered(actions: Mapping[str, Action], left_out: Collection[str]) -> dict[str, Action]:
    """The actions as the model is told of them."""
    found = {name: action for name, action in actions.items() if name not in left_out}
    for name, action in found.items():
        if action.traits.offered_arguments:
            arguments = action.schema["properties"].items()
            kept = {each: schema for each, schema in arguments if f"{name}.{each}" not in left_out}
            found[name] = copy.copy(action)
            vars(found[name])["schema"] = action.schema | {"properties": kept}
    return found


class Builtin(Action):
    def __init__(self, tool: Tool[Any]) -> None:
        self.tool = tool
        self.name = tool.name
        self.description = tool.description
        self.traits = tool.traits
        self._roles: dict[str, Role | None] = {
            name: tool.arguments.role(name) for name in tool.arguments.model_fields
        }

    @cached_property
    def schema(self) -> dict[str, Any]:
        return copy.deepcopy(_schema(self.tool.arguments.model_json_schema))

    def canonical(self, written: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self.tool.arguments.canonical(written))

    def check(self, args: Mapping[str, Any], deferred: set[str], columns: Columns) -> Columns:
        stand_in = Result(columns=columns or ())
        known = {name: value for name, value in args.items() if name not in deferred}
        known |= {name: Data(name, stand_in) for name in deferred if self.role(name) is Role.ROWS}
        try:
            parsed = self.tool.arguments.model_validate(known)
        except ValidationError as error:
            undecided = {*deferred, ""} if deferred else set()
            found = [text for name, text in problems(error).items() if name not in undecided]
            if found:
                raise ToolError("; ".join(found)) from error
        else:
            for name, value in parsed:
                if value and self.role(name) is Role.COLUMN:
                    for column in [value] if isinstance(value, str) else value:
                        stand_in.require(column)
        return self.tool.columns(args, columns)

    def prepare(self, filled: Mapping[str, Any]) -> Any:
        return self.tool.arguments.parse(filled)

    async def run(self, arguments: Any, context: ActionContext) -> Result:
        if self._is_slight(arguments):
            return self.tool.run(arguments, context.new_call())
        [result] = await in_time(lambda call: [self.tool.run(arguments, call)], context)
        return result

    def role(self, argument: str) -> Role | None:
        return self._roles.get(argument)

    def _is_slight(self, arguments: Any) -> bool:
        """Whether it only rearranges a few rows, in less time than a thread takes to wake."""
        inputs = [name for name, role in self._roles.items() if role not in (None, Role.COLUMN)]
        return bool(inputs) and all(
            self._roles[name] is Role.ROWS and len(getattr(arguments, name).rows) <= _FEW_ROWS
            for name in inputs
        )


def needs_the_engine(arguments: Any, call: Call) -> NoReturn:
    """The function of a built-in tool whose action runs it in a way of its own."""
    raise TypeError("this tool runs only as a node of a plan")


class SharedPass:
    """One pass over some files for several calls. It stops when the last of them leaves."""

    def __init__(self, fusion: Fusion[Any], calls: Mapping[str, Any]) -> None:
        """`calls` are the arguments of each, by the key of its job."""
        self._fusion, self._calls = fusion, calls
        self._waiting = set(calls)
        self._pass: asyncio.Task[Sequence[Result | ToolError]] | None = None

    async def result(self, key: str, context: ActionContext) -> Result:
        work = partial(self._fusion.run, [*self._calls.values()])
        self._pass = self._pass or asyncio.create_task(in_time(work, context))
        try:
            found = (await asyncio.shield(self._pass))[[*self._calls].index(key)]
        finally:
            self._waiting.discard(key)
            if not self._waiting:
                self._pass.cancel()
        if isinstance(found, ToolError):
            raise found
        return found


async def in_time(work: Callable[[Call], Sequence[R]], context: ActionContext) -> Sequence[R]:
    """Run tools within the time limit. What it cuts short says so."""
    settings = context.settings
    call, loop = context.new_call(), asyncio.get_running_loop()

    def report(done: int, total: int) -> None:
        if total and not call.stopped():
            loop.call_soon_threadsafe(
                lambda: context.report(done=done, total=total, failed=0, cached=0)
            )

    call.watchers.append(report)
    results = await stoppable(work, call, settings.tool_timeout)
    for result in results:
        if call.stopped() and isinstance(result, Result) and not result.complete:
            result.notes.append(gap("timeout", f"{timed_out(settings)}; the rows are partial"))
    return results


def limits_of(settings: Settings) -> Limits:
    return Limits(**{field.name: getattr(settings, field.name) for field in fields(Limits)})


def timed_out(settings: Settings) -> str:
    return f"stopped after {settings.tool_timeout:g} s (DAGREP_TOOL_TIMEOUT)"


async def stoppable(work: Callable[[Call], T], call: Call, seconds: float) -> T:
    """Run blocking work in a thread, and stop it when time is up or the caller is cancelled."""
    loop = asyncio.get_running_loop()
    timer = loop.call_later(seconds, call.stop)
    limit = asyncio.timeout(seconds + _GRACE_SECONDS)

    def restart() -> None:
        nonlocal timer
        if not timer.cancelled() and not call.stopped():
            timer.cancel()
            timer = loop.call_later(seconds, call.stop)
            limit.reschedule(timer.when() + _GRACE_SECONDS)

    call.watchers.append(lambda *_: loop.is_closed() or loop.call_soon_threadsafe(restart))
    try:
        async with limit:
            return await loop.run_in_executor(_threads(), work, call)
    except TimeoutError:
        raise ToolError(f"the file system gave no answer within {seconds:g} s") from None
    except asyncio.CancelledError:
        call.stop()
        raise
    finally:
        timer.cancel()


@cache
def _threads() -> ThreadPoolExecutor:
    # asyncio's own pool has fewer threads than a plan has slots on a small machine.
    return ThreadPoolExecutor(64, thread_name_prefix="dagrep-tool")


@cache
def _schema(build: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Working these out would be a third of a new agent's first question."""
    return build()
