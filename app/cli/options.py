"""The arguments and options that commands share."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, Self

from typer import Argument, Option

Paths = Annotated[list[str] | None, Argument(metavar="[PATH...]", hidden=True)]
Model = Annotated[
    str | None,
    Option("-m", "--model", metavar="MODEL", help="openai:NAME, another provider:NAME, or local."),
]
Continue = Annotated[
    bool, Option("-c", "--continue", help="Continue the folder's latest conversation.")
]
Quiet = Annotated[bool, Option("-q", "--quiet", help="Show no plan and no closing line.")]
Json = Annotated[bool, Option("--json", help="Print the events as JSON Lines, `done` last.")]
PlanOnly = Annotated[bool, Option("--plan-only", help="Print the plan and run nothing.")]
Mode = Annotated[
    Literal["plan", "iterative"] | None,
    Option("--mode", metavar="MODE", help="plan (the default) or iterative."),
]
Instructions = Annotated[
    str | None,
    Option("--instructions", metavar="TEXT", help="What the model should always know or do."),
]
MaxRounds = Annotated[
    int | None, Option("--max-rounds", metavar="N", help="The most rounds of tool calls.")
]
Deny = Annotated[
    list[str] | None, Option("--deny", metavar="GLOB", help="Withhold these files. Repeatable.")
]
Allow = Annotated[
    list[str] | None,
    Option("--allow", metavar="GLOB", help="Read these though they look secret. Repeatable."),
]
IncludeIgnored = Annotated[
    bool, Option("--include-ignored", help="Also search what ignore files exclude.")
]
ReviewPlan = Annotated[bool, Option("--review-plan", help="Ask before each plan runs.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the cache.")]
Tools = Annotated[
    list[str] | None,
    Option("--tools", metavar="MODULE:NAME", help="Add your own LangChain tools. Repeatable."),
]
WriteTools = Annotated[
    list[str] | None,
    Option("--write-tools", metavar="MODULE:NAME", help="The same, for tools that need approval."),
]
Mcp = Annotated[
    str | None, Option("--mcp", metavar="FILE", help="Add the tools of these MCP servers.")
]

Output = Annotated[
    str | None,
    Option(
        "-o",
        "--output",
        metavar="FILE",
        help="Write the whole table (.csv .tsv .xlsx .json .parquet; - for CSV on stdout) "
        "or the chart (.svg .png).",
    ),
]


@dataclass(frozen=True)
class Options:
    """What a command was told about the folder, the model and the tools."""

    paths: Sequence[str] | None = None
    model: str | None = None
    mode: str | None = None
    instructions: str | None = None
    max_rounds: int | None = None
    deny: Sequence[str] | None = None
    allow: Sequence[str] | None = None
    include_ignored: bool = False
    review_plan: bool = False
    no_cache: bool = False
    tools: Sequence[str] | None = None
    write_tools: Sequence[str] | None = None
    mcp: str | None = None

    @classmethod
    def among(cls, parameters: Mapping[str, Any]) -> Self:
        """From all the parameters of a command."""
        return cls(**{f.name: parameters[f.name] for f in fields(cls) if f.name in parameters})

    @property
    def is_piped(self) -> bool:
        return "-" in (self.paths or ())

    def overrides(self) -> dict[str, Any]:
        """The settings that an option replaces. The others are left to the environment."""
        names = ("model", "mode", "instructions", "max_rounds", "include_ignored", "review_plan")
        given = {name: getattr(self, name) for name in names}
        given = {name: v for name, v in given.items() if v is not None and v is not False}
        return given | ({"cache": False} if self.no_cache else {})

    def permissions(self) -> str:
        """The options that decide what a run may read and do, as they would be typed."""
        words = []
        for name in ("deny", "allow", "tools", "write_tools", "include_ignored", "review_plan"):
            flag, given = f"--{name.replace('_', '-')}", getattr(self, name)
            if given is True:
                words.append(flag)
            elif given:
                words += [word for value in sorted(given) for word in (flag, value)]
        return shlex.join([*words, "--mcp", self.mcp] if self.mcp else words)
