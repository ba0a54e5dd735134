"""One growing conversation for all the calls of a question, so that prompt caches hit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_from_dict,
)

from dagrep.agent import prompts
from dagrep.agent.execute.dag import Dag
from dagrep.agent.loop import evidence
from dagrep.agent.loop.evidence import Evidence
from dagrep.agent.tokens import estimate, size

_HISTORY_TOKENS = 8_000
_LEAST_EVIDENCE = 150


@dataclass
class Exchange:
    """A reply of the model, and what it was told next."""

    reply: str
    # A reply with native tool calls, whole, and the key of the job that each call became.
    message: dict[str, Any] | None = None
    jobs: dict[str, str] = field(default_factory=dict)
    round: int | None = None
    evidence: Evidence = field(default_factory=Evidence)
    instruction: str = ""

    def messages(self) -> list[BaseMessage]:
        texts = self.evidence.texts
        if self.message is None:
            told = "\n\n".join(text for text in (*texts.values(), self.instruction) if text)
            return [AIMessage(self.reply), HumanMessage(told)]
        results = [ToolMessage(texts[key] or "…", tool_call_id=id) for id, key in self.jobs.items()]
        told_too = [HumanMessage(self.instruction)] if self.instruction else []
        return [*messages_from_dict([self.message]), *results, *told_too]


class Transcript:
    def __init__(self, conversation: Sequence[BaseMessage], instructions: str = "") -> None:
        self.host_instructions = [instructions.strip()] if instructions.strip() else []
        self.host_instructions += [m.text for m in conversation if isinstance(m, SystemMessage)]
        turns = _turns(conversation)
        self.question = turns.pop()[0] if turns else ""
        self.history = [(asked, answered or prompts.NO_ANSWER) for asked, answered in turns]
        while sum(estimate(a + b) for a, b in self.history[:-1]) > _HISTORY_TOKENS:
            del self.history[0]

    def messages(
        self, opening: tuple[str, str], exchanges: list[Exchange], dag: Dag, room: int | None
    ) -> list[BaseMessage]:
        """One system message, then alternating roles, cut down to `room` tokens if possible."""
        system, question = opening
        while True:
            messages: list[BaseMessage] = [
                SystemMessage("\n\n".join([system, *self.host_instructions]))
            ]
            for asked, answered in self.history:
                messages += [HumanMessage(asked), AIMessage(answered)]
            messages.append(HumanMessage(question))
            for exchange in exchanges:
                messages += exchange.messages()
            excess = 0 if room is None else size(messages) - room
            if excess <= 0 or not self._shrink(exchanges, dag, excess):
                return messages

    def _shrink(self, exchanges: list[Exchange], dag: Dag, excess: int) -> bool:
        if len(self.history) > 1:
            del self.history[0]
            return True
        for exchange in sorted(exchanges, key=_evidence_size, reverse=True):
            before = _evidence_size(exchange)
            if exchange.round and before > _LEAST_EVIDENCE:
                budget = max(before - excess - 20, before // 2, _LEAST_EVIDENCE)
                smaller = evidence.gather(dag, exchange.round, budget)
                if sum(map(estimate, smaller.texts.values())) < before:
                    exchange.evidence = smaller
                    return True
        return bool(self.history and self.history.pop())


def _evidence_size(exchange: Exchange) -> int:
    return sum(map(estimate, exchange.evidence.texts.values()))


def _turns(conversation: Sequence[BaseMessage]) -> list[tuple[str, str]]:
    """Questions and answers as text. A host's tool calls are dropped, so none is left unpaired."""
    turns: list[tuple[str, str]] = []
    for message in conversation:
        text = _text(message)
        if isinstance(message, HumanMessage):
            turns.append((text, ""))
        elif isinstance(message, AIMessage) and turns and text and not _failed(message):
            turns[-1] = (turns[-1][0], text)
    return [turn for turn in turns[:-1] if turn[0]] + turns[-1:]


def _text(message: BaseMessage) -> str:
    blocks = [block["text"] for block in message.content_blocks if block["type"] == "text"]
    return "\n".join(blocks).strip()


def _failed(message: AIMessage) -> bool:
    return bool(message.response_metadata.get("dagrep", {}).get("status") == "error")
