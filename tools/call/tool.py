"""A tool is one small definition: its arguments, its description and its function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from dagrep.tools.call.call import Call
from dagrep.tools.core.arguments import Arguments
from dagrep.tools.core.result import Result

A = TypeVar("A", bound=Arguments)

# None stands for columns that only running the tool will tell.
Columns = tuple[str, ...] | None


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
    # Whether this call keeps all cores busy, as a search of a whole tree does.
    heavy: Callable[[A], bool] = lambda _: False
    # Whether the same files give the same rows again, as a query that reads the clock does not.
    repeatable: Callable[[A], bool] = lambda _: True
