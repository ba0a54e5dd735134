"""The graph's state, and the settings that a client may choose for one run."""

from typing import Annotated, Any, Literal, Required, get_type_hints

from langchain_core.messages import AnyMessage
from langgraph.channels import UntrackedValue
from langgraph.graph import add_messages
from langgraph.managed import RemainingSteps
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict, is_typeddict

from dagrep.agent.errors import SetupError
from dagrep.agent.settings import Settings

# LangGraph silently drops what a schema does not name. These are named to be refused.
NOT_APPLIED = ("root", "deny", "allow")
_Refused = Annotated[
    Any,
    Field(
        description="Never applied: only the server sets it.", json_schema_extra={"readOnly": True}
    ),
]


class Messages(TypedDict):
    """All that goes in, and all that comes out."""

    messages: Required[Annotated[list[AnyMessage], add_messages]]


# Neither saved nor shown to clients.
_Unwanted = Annotated[Any, SkipJsonSchema(), UntrackedValue]


class Unwanted(TypedDict, total=False):
    """Taken from the input only to say that they were not applied."""

    root: _Unwanted
    deny: _Unwanted
    allow: _Unwanted


class State(Messages, total=False):
    # The question in progress, as `TurnState.dump` writes it. None between questions.
    turn: dict[str, Any] | None
    remaining_steps: RemainingSteps


class Structured(TypedDict, total=False):
    """What also comes out under a `response_format`. None unless the question was answered."""

    structured_response: Any


class Context(BaseModel):
    """Settings for one run. A client can lower a limit, but never raise it."""

    model_config = ConfigDict(extra="allow")  # for the user's own tools

    mode: Literal["plan", "iterative"] | None = Field(
        None, description="Compile a plan, or run an ordinary tool-calling loop."
    )
    review_plan: bool = Field(False, description="Pause for approval of each plan.")
    max_rounds: int | None = Field(None, ge=1, description="Rounds of tool calls.")
    max_tokens: int | None = Field(None, ge=1, description="Tokens for one question.")
    max_seconds: float | None = Field(None, gt=0, description="Seconds for one question.")
    evidence_tokens: int | None = Field(None, ge=100, description="Tokens of results a round.")
    tool_messages: bool | None = Field(None, description="Show the nodes as tool calls.")
    root: _Refused = None
    deny: _Refused = None
    allow: _Refused = None

    def chosen(self) -> dict[str, Any]:
        return self.model_dump(include=Context.model_fields.keys() - NOT_APPLIED)

    def narrow(self, settings: Settings) -> Settings:
        chosen: dict[str, Any] = {
            "mode": self.mode or settings.mode,
            "review_plan": self.review_plan or settings.review_plan,
        }
        if self.tool_messages is not None:
            chosen["tool_messages"] = self.tool_messages
        for name in ("max_rounds", "max_tokens", "max_seconds", "evidence_tokens"):
            if wanted := getattr(self, name):
                chosen[name] = min(wanted, getattr(settings, name) or wanted)
        return settings.model_copy(update=chosen)


def with_keys_of(own: type[Any], schema: type[Any] | None) -> type[Any]:
    """One of those above, with the keys of another, such as a host's state, beside its own."""
    if schema is None:
        return own
    if not is_typeddict(schema):
        raise SetupError("state_schema must be a TypedDict, such as a subclass of MessagesState.")
    hints = [get_type_hints(each, include_extras=True) for each in (schema, own)]
    return TypedDict(own.__name__, hints[0] | hints[1], total=False)  # type: ignore[operator, no-any-return]
