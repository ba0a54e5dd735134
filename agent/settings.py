"""Every setting, each also a DAGREP_* environment variable."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import platformdirs
from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from dagrep.agent.errors import SetupError
from dagrep.tools.core.errors import unknown


def _items(value: Any) -> Any:
    """A list from a variable: JSON, or separated by the commas that stand outside braces."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(('["', "[]")):
        return json.loads(value)
    items, depth = [""], 0
    for character in value:
        depth += (character == "{") - (character == "}")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]


Globs = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_items)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
PlanFormat = Literal["node", "compact"]
Pass = Literal["merge", "prune", "fuse"]
# Still accepted, and without effect.
_RetiredPass = Literal["push_down", "prioritize"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="DAGREP_", env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    model: str | None = None
    """`provider:NAME`, a provider alone for its default model, `local` or `local:SOURCE`."""
    fast_model: str | None = None
    """A cheaper model, named in the same way, for the calls that a plan makes for each item."""
    root: str = "."
    """The folder that a server answers about. Several are separated as in `PATH`."""
    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("dagrep", False))
    """Where conversations, the cache and converted models are kept."""
    mode: Literal["plan", "iterative"] = "plan"
    """Compile a plan, or run an ordinary tool-calling loop."""
    plan_format: PlanFormat = "node"
    """How a hosted model is asked to write plans: `node`, or `compact` with one line a node."""
    instructions: str = ""
    """What the model should know or do for every question, such as a language or a definition."""

    deny: Globs = ()
    """Globs to withhold from every tool, on top of the usual secrets."""
    allow: Globs = ()
    """Globs to read although they look like secrets."""
    include_ignored: bool = False
    """Also search what ignore files exclude."""
    ripgrep: Path | None = None
    """The `rg` program to use."""

    max_rounds: int = Field(10, ge=1, le=999)
    """Rounds of tool calls for one question."""
    max_tokens: int | None = Field(None, ge=1)
    """Tokens, in and out, after which a question stops the model and calls it no more."""
    max_seconds: float | None = Field(None, gt=0)
    """Seconds after which a question stops the model and calls it no more."""
    max_parallel: int = Field(8, ge=1)
    """Nodes that run at once, and model calls that nodes make at once."""
    max_nodes: int = Field(1_000, ge=1)
    """Nodes in one plan."""
    max_plan_bytes: int = Field(1_000_000, ge=1)
    """The size of one plan."""
    max_items: int = Field(1_000, ge=1)
    """Items of one FOR_EACH."""
    max_llm_items: int = Field(50, ge=1)
    """Items of one FOR_EACH over `llm`."""
    max_extract_items: int = Field(50_000, ge=1)
    """Files or rows of one `extract`."""
    extract_tokens: int = Field(500_000, ge=0)
    """Tokens that a question may spend on `extract` without approval."""
    tool_timeout: float = Field(30.0, gt=0)
    """Seconds for one tool call."""
    max_rows: int = Field(1_000_000, ge=1)
    """Rows in one result."""
    max_result_mb: int = Field(256, ge=1)
    """Megabytes in one result."""
    max_unpacked_mb: int = Field(512, ge=1)
    """Megabytes that one document or `.gz` may unpack to."""
    max_sql_mb: int = Field(2_000, ge=16)
    """Megabytes of memory for one query of `sql` or `table`."""
    max_attachment_mb: int = Field(50, ge=1)
    """Megabytes of one file in a message."""
    passes: Annotated[frozenset[Pass | _RetiredPass], NoDecode, BeforeValidator(_items)] = (
        frozenset(get_args(Pass))
    )
    """The compiler passes to use. They change the time that a plan takes, not its results."""
    checkpoint_node_kb: int = Field(64, ge=1)
    """Kilobytes of a checkpoint for one node. A larger result is recomputed after a resume."""
    kept_mb: int = Field(100, ge=0)
    """Megabytes of whole runs that a conversation keeps, before compression. 0 keeps none."""

    first_look_tokens: int = Field(3_000, ge=0)
    """Tokens of the files that best match a question, shown before the first plan. 0 for none."""
    evidence_tokens: int = Field(12_000, ge=100)
    """Tokens of results shown to the model each round."""
    context_tokens: int | None = Field(None, ge=1_000)
    """The model's context window, where dagrep cannot look it up. Ollama is told to use it."""
    reasoning_effort: Effort | None = None
    """How hard a model thinks: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`."""
    thinking_timeout: float = Field(600.0, gt=0)
    """Seconds that a model may stay silent before its first text. The call is not retried."""
    stream_timeout: float = Field(60.0, gt=0)
    """Seconds of silence in mid-reply after which a model counts as stalled, and is retried."""
    temperature: float | None = None
    """Sent to the model only when set."""
    input_price: float | None = Field(None, ge=0)
    """The price of a million input tokens, for the cost in the run record."""
    output_price: float | None = Field(None, ge=0)
    """The price of a million output tokens."""
    cached_price: float | None = Field(None, ge=0)
    """The price of a million input tokens read from the provider's cache. Else `input_price`."""
    cache_write_price: float | None = Field(None, ge=0)
    """The price of a million input tokens written to that cache. Else `input_price`."""
    reasoning_price: float | None = Field(None, ge=0)
    """The price of a million output tokens of reasoning. Else `output_price`."""
    fast_input_price: float | None = Field(None, ge=0)
    """The price of a million input tokens of `fast_model`, cached or not."""
    fast_output_price: float | None = Field(None, ge=0)
    """The price of a million output tokens of `fast_model`."""

    retries: int = Field(3, ge=0)
    """Further attempts after a passing failure of a model or an idempotent tool."""
    retry_delay: float = Field(0.5, ge=0)
    """Seconds before the first retry. The wait doubles each time."""
    breaker_failures: int = Field(5, ge=1)
    """Failures in a row after which a tool or model is left alone."""
    breaker_seconds: float = Field(30.0, ge=0)
    """How long it is left alone."""

    cache: bool = True
    """Reuse results, plans and answers for as long as they hold."""
    cache_mb: int = Field(1_000, ge=1)
    """Megabytes that the cache may take."""
    cache_check: Literal["stat", "hash"] = "stat"
    """How a changed file is noticed: by its size, inode and times, or also by its content."""

    approve_writes: bool = True
    """Pause for approval before each write tool."""
    review_plan: bool = False
    """Pause for approval of each plan before any of it runs."""
    tool_messages: bool = False
    """Also add the nodes to a graph's `messages`, as tool calls and tool messages."""

    @classmethod
    def load(cls, **given: Any) -> Self:
        """Read the environment, with `given` on top. Raises SetupError for a bad value."""
        for name in given.keys() - cls.model_fields.keys():
            raise SetupError(unknown("setting", name, cls.model_fields))
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise SetupError(
                f"The setting {name} (DAGREP_{name.upper()}) cannot be {first['input']!r}: "
                f"{first['msg'].lower()}."
            ) from error
