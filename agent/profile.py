"""All that differs between kinds of model. The loop asks a profile, and never tests the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from dagrep.agent import prompts
from dagrep.agent.answer.writer import AnswerWriter
from dagrep.agent.execute.actions import Action
from dagrep.agent.execute.dag import Dag
from dagrep.agent.record import FindingRecord
from dagrep.agent.settings import Settings
from dagrep.agent.tokens import characters
from dagrep.tools.call.call import Call
from dagrep.tools.core.bulk import in_bulk
from dagrep.tools.core.origin import Origin
from dagrep.tools.look.findings import Finding
from dagrep.tools.look.first_look import first_look
from dagrep.tools.look.folder_map import folder_map

if TYPE_CHECKING:  # a look may start before LangChain is imported
    from dagrep.agent.model.caller import Reader


@dataclass(frozen=True)
class Look:
    """What was seen of the folder before the first model call. It is saved with the turn."""

    # As the model is shown them: the folder's map, and what was found for this question.
    map: str = ""
    text: str = ""
    # What a profile keeps for its own later steps, as JSON.
    kept: dict[str, Any] = field(default_factory=dict)
    # The lines of sources that the text shows. They count as read.
    origins: tuple[Origin, ...] = ()
    findings: tuple[FindingRecord, ...] = ()
    # The files that the map names.
    listed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Profile:
    """That of a hosted model. Another kind overrides what differs, as in local/profile.py."""

    actions: Mapping[str, Action]
    settings: Settings
    window: int | None

    # Budgets

    # Only against a file system that hangs: sizes bound the look.
    look_seconds: ClassVar[float] = 120.0
    # Why the model may not replan, if it may not.
    plans_once: ClassVar[str | None] = None
    # Whether it is told of the last answer's tables, and of what the caller wants.
    takes_wishes: ClassVar[bool] = True

    @property
    def map_chars(self) -> int:
        return min(2_000, (self.window or 10**9) // 4)

    @property
    def first_look_tokens(self) -> int:
        return min(self.settings.first_look_tokens, (self.window or 10**9) // 6)

    @property
    def evidence_tokens(self) -> int:
        return self.settings.evidence_tokens

    # What the model is told

    @in_bulk()
    def look(self, call: Call, question: str, earlier: str = "") -> Look:
        """Blocking. `earlier` is the question before this one, which a follow-up may lean on."""
        folder = folder_map(call, self.map_chars)
        found = first_look(call, question, characters(self.first_look_tokens), earlier)
        return Look(
            map=folder.text,
            listed=folder.files,
            text="\n\n".join(finding.text for finding in found),
            origins=tuple(origin for finding in found for origin in finding.origins),
            findings=tuple(map(_record, found)),
        )

    def instructions(self, iterative: bool) -> str:
        """The part of the prompt that is the same for every question."""
        if iterative:
            return prompts.ITERATIVE
        signatures = (action.signature for action in self.actions.values())
        return prompts.planner(signatures, self.settings.plan_format)

    def opening(self, instructions: str, today: str, look: Look, question: str) -> tuple[str, str]:
        """The system message, and the message that asks the question."""
        system = f"{instructions}\n\n{prompts.folder(today, look.map)}"
        return system, prompts.first_look(look.text, question)

    def after_results(self, question: str, last_round: bool) -> str:
        return prompts.LAST_CALL if last_round else prompts.ANSWER_OR_REPLAN

    # What it writes

    def plan_options(self, look: Look) -> dict[str, Any]:
        """Sent with each call that asks for nodes."""
        return {}

    def plan_reader(self, reader: "Reader", look: Look, question: str) -> "Reader":
        """What takes in such a call's reply, given the reader of ordinary plans."""
        return reader

    def say(self, reply: str, look: Look, question: str, writer: AnswerWriter) -> None:
        """Answer with a first reply that was no plan."""
        writer.prose(reply)

    def show(self, look: Look, dag: Dag, writer: AnswerWriter) -> bool:
        """Answer in the model's place, if it is not to read the results. True if it did."""
        return False


def _record(finding: Finding) -> FindingRecord:
    lines = [line for each in finding.origins for line in each[1:3] if line]
    if finding.kind == "uses" or not lines:
        return FindingRecord(kind=finding.kind, name=finding.label)
    return FindingRecord(
        kind=finding.kind, name=finding.label, first_line=min(lines), last_line=max(lines)
    )
