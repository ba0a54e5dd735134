"""A tool is one small definition: its arguments, its description, its function and its traits."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from dagrep.tools.call.call import Call
from dagrep.tools.core.arguments import Arguments
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.result import Result

A = TypeVar("A", bound=Arguments)
# None stands for columns that only running the tool will tell.
Columns = tuple[str, ...] | None


@dataclass(frozen=True)
class Occasion:
    """What decides whether a tool is worth its line in the prompt."""

    question: str
    # How many files have each suffix, as in `.py`. Of a huge tree, only the top is counted.
    suffixes: Mapping[str, int]
    has_history: bool


Use = Callable[[Occasion], bool]


@dataclass(frozen=True)
class Fusion(Generic[A]):
    """How several calls of a tool share one pass over their files."""

    # Calls with equal keys can run together. None for a call that would gain nothing.
    key: Callable[[A], Hashable | None]
    # For each call, in order, what it would return or raise alone.
    run: Callable[[Sequence[A], Call], Sequence[Result | ToolError]]


@dataclass(frozen=True)
class Traits(Generic[A]):
    """All that the engine knows of a tool. It never goes by a tool's name."""

    # It has side effects, so it runs alone, and only once it is approved.
    writes: bool = False
    # Calling it twice is harmless, so it may be merged with a twin, or retried.
    idempotent: bool = True
    # It keeps this machine busy, as opposed to waiting for another.
    local: bool = True
    # Each call is paid for.
    calls_model: bool = False
    # Its one row is the model's own text, and no table.
    prose: bool = False
    # Its rows are those of an earlier question, so a plan that uses it cannot stand alone.
    recalls: bool = False
    # The argument that takes a node's item or one dependency, if the node refers to nothing.
    default_input: str | None = None
    # It still runs when one of its inputs is a branch that WHEN or UNLESS did not choose.
    joins_branches: bool = False
    # Its rows are unbroken runs of lines, and this is the end of each that matters most.
    excerpt: Literal["start", "end"] | None = None
    # It is for a picture, which is of no use where another model reads the results.
    draws: bool = False
    # It reads files as data, and its notes say how it understood them.
    reads_data: bool = False
    # Whether this call keeps all cores busy, as a search of a whole tree does.
    heavy: Callable[[A], bool] = lambda _: False
    # Whether the same files give the same rows again, as a query that reads the clock does not.
    # It is asked with None about a call that never ran.
    repeatable: Callable[[A | None], bool] = lambda _: True
    fusion: Fusion[A] | None = None
    # Whether the model is told of the tool, and of some of its arguments. Any plan may use them.
    offered: Use = lambda _: True
    offered_arguments: Mapping[str, Use] = field(default_factory=dict)


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    # One short line for the prompt: what it does, and the columns of its rows.
    description: str
    arguments: type[A]
    # Blocking. It returns soon after `call.stopped()` turns true, with what it has so far.
    run: Callable[[A, Call], Result]
    # Every column that its rows may have, given the arguments as written and its input's columns.
    columns: Callable[[Mapping[str, Any], Columns], Columns]
    traits: Traits[A] = field(default_factory=Traits)
