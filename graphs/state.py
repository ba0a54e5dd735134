"""The graph's state, and the settings that a client may choose for one run."""

from typing import Annotated, Any, Literal

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from langgraph.managed import RemainingSteps
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from dagrep.agent.settings import Settings


class Messages(TypedDict):
    """All that goes in, and all that comes out."""

    messages: Annotated[list[AnyMessage], add_messages]


class State(Messages, total=False):
    # The question in progress, as `TurnState.dump` writes it. None between questions.
    turn: dict[str, Any] | None
    remaining_steps: RemainingSteps


class Context(BaseModel):
    """Settings for one run. A client can lower a limit, but never raise it."""

    mode: Literal["plan", "iterative"] | None = Field(
        None, description="Compile a plan, or run an ordinary tool-calling loop."
    )
    review_plan: bool = Field(False, description="Pause for approval of each plan.")
    max_rounds: int | None = Field(None, ge=1, description="Rounds of tool calls.")
    max_tokens: int | None = Field(None, ge=1, description="Tokens for one question.")
    max_seconds: float | None = Field(None, gt=0, description="Seconds for one question.")
    evidence_tokens: int | None = Field(None, ge=100, description="Tokens of results a round.")

    def narrow(self, settings: Settings) -> Settings:
        chosen: dict[str, Any] = {
            "mode": self.mode or settings.mode,
            "review_plan": self.review_plan or settings.review_plan,
        }
        for name in ("max_rounds", "max_tokens", "max_seconds", "evidence_tokens"):
            if wanted := getattr(self, name):
                chosen[name] = min(wanted, getattr(settings, name) or wanted)
        return settings.model_copy(update=chosen)
