"""All that a question needs to go on after a pause or a kill. Field names are a stored format."""

from datetime import date
from typing import Any, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, Field, ValidationError

from dagrep.agent.errors import SetupError
from dagrep.agent.execute.saved import SavedOutcome, SavedWork
from dagrep.agent.journal import Facts
from dagrep.agent.loop.transcript import Exchange
from dagrep.agent.profile import Look


class Asking(BaseModel):
    """What waits for a person's decision."""

    # Those of the jobs that would write, or none if it is the plan.
    keys: list[str]
    request: dict[str, Any]


class Progress(Facts):
    """What is saved between two whole states, each time that some jobs have ended."""

    outcomes: dict[str, SavedOutcome]


class TurnState(BaseModel):
    """Plain data, which the steps change. A new field needs a default, and no new version."""

    v: Literal[2] = 2
    id: str = Field(default_factory=lambda: uuid4().hex)
    today: str = Field(default_factory=lambda: date.today().isoformat())
    # The settings that a client chose, since its reply to a pause need not repeat them.
    context: dict[str, Any] = {}
    look: Look = Look()
    # The tools and arguments that this folder has no use for.
    left_out: list[str] = []
    exchanges: list[Exchange] = []
    # The ANSWER of the newest plan.
    template: str | None = None
    # What the answer may lack, beyond what the results themselves say.
    gaps: list[str] = []
    # The last round whose plan a person has reviewed.
    reviewed: int = 0
    asking: Asking | None = None
    journal: Facts = Facts()
    # A copy that `Turn.save` makes. While the turn is live, ask its scheduler.
    work: SavedWork = SavedWork()

    def dump(self) -> dict[str, Any]:
        # A provider's message may hold bytes, which must go back to it as they came.
        return self.model_dump(exclude={"work"}) | {"work": self.work.model_dump(mode="json")}

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Self:
        if saved.get("v") == 1:  # the fields of its parts stood side by side
            look = {"map": saved.get("folder_map")}
            saved = saved | {"v": 2, "look": look, "journal": saved, "work": saved}
        if saved.get("v") != 2:
            raise SetupError("A newer dagrep paused this question. Upgrade, or ask it again.")
        try:
            return cls.model_validate(saved)
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise SetupError(f"The saved question is damaged at {place}. Ask it again.") from error

    def catch_up(self, progress: Progress) -> None:
        self.work.outcomes |= progress.outcomes
        newer = progress.model_fields_set - {"outcomes"}  # version 1 had only some
        self.journal = self.journal.model_copy(update={k: getattr(progress, k) for k in newer})
