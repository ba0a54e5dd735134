"""`#prev1`, `#prev2`…: the tables of the last answer, for a follow-up to build on.

Each is an ordinary node, which is declared when a plan first refers to it.
"""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

from pydantic import Field

from dagrep.agent import prompts
from dagrep.agent.execute.actions import ActionContext, Builtin, needs_the_engine
from dagrep.agent.kept import KeptRun
from dagrep.agent.plan.nodes import Node
from dagrep.agent.record import NodeRecord
from dagrep.agent.settings import Settings
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.core.arguments import Arguments
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import counted
from dagrep.tools.core.result import Result, value_text

NAME = "last_answer"

_MOST_TABLES, _MOST_COLUMNS, _SAMPLE_CHARS = 6, 40, 40
_MENTION = re.compile(r"\bprev([1-9])\b")


class PreviousArguments(Arguments):
    table: int = Field(ge=1, description="1 for #prev1")


class Previous(Builtin):
    def __init__(self, run: KeptRun, tables: list[NodeRecord]) -> None:
        self._run, self._tables = run, tables
        about = "A table of the last answer, with all its rows"
        traits = Traits[PreviousArguments](recalls=True)
        super().__init__(
            Tool(NAME, about, PreviousArguments, needs_the_engine, lambda *_: None, traits)
        )

    @classmethod
    def of(cls, run: KeptRun | None, settings: Settings) -> Self | None:
        """None if there is nothing to build on, or if it may hold what is withheld now."""
        if not run or set(settings.deny) - set(run.deny) or set(run.allow) - set(settings.allow):
            return None
        # A table that a model filled is dear to make again, even if the answer only added it up.
        dear = [n.key for n in run.record.nodes if (n.calls_model or n.recalls) and n.item is None]
        dear = [key for key in dear if key in run.results and len(run.columns(key)) > 1]
        keys = [*dict.fromkeys([*run.record.tables, *dear])][:_MOST_TABLES]
        return cls(run, [*map(run.node, keys)]) if keys else None

    def described(self) -> str:
        return prompts.previous(
            f"#prev{number} (from {node.tool}), {counted(node.total or 0, 'row')}: "
            + self._columns(node)
            for number, node in enumerate(self._tables, 1)
        )

    def nodes_for(self, written: object) -> Iterator[Node]:
        """Those that a node or an ANSWER refers to."""
        for number in sorted(set(map(int, _MENTION.findall(str(written))))):
            if number <= len(self._tables):
                yield Node(f"prev{number}", NAME, {"table": number})

    async def run(self, arguments: PreviousArguments, context: ActionContext) -> Result:
        if arguments.table > len(self._tables):
            raise ToolError(f"the last answer has {counted(len(self._tables), 'table')}")
        result = await asyncio.to_thread(self._run.result, self._tables[arguments.table - 1].key)
        return replace(result, cached=False, entries=[], chart=None)

    def _columns(self, node: NodeRecord) -> str:
        first, names = next(iter(node.rows), {}), self._run.columns(node.key)
        samples = {name: value_text(first.get(name))[:_SAMPLE_CHARS] for name in names}
        shown = [f"{name} ({sample})" if sample else name for name, sample in samples.items()]
        return ", ".join(shown[:_MOST_COLUMNS]) + ", …" * (len(shown) > _MOST_COLUMNS)
