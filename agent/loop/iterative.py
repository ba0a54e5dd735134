"""An ordinary parallel tool-calling loop on the same tools: the fallback and the baseline.

One step is one model call. Its tool calls become a round of nodes, so that they run, pause and
resume just as a plan's do.
"""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, message_to_dict

from dagrep.agent import prompts
from dagrep.agent.errors import SetupError
from dagrep.agent.execute.actions import Action
from dagrep.agent.loop.limits import last_round
from dagrep.agent.loop.readers import AnswerReader
from dagrep.agent.loop.steps import conclude
from dagrep.agent.loop.transcript import Exchange
from dagrep.agent.loop.turn import Step, Turn
from dagrep.agent.model.caller import Reply
from dagrep.agent.plan.nodes import Node


class _CallReader(AnswerReader):
    def __init__(self, turn: Turn, may_call: bool) -> None:
        super().__init__(turn, may_replan=False)
        self.jobs: dict[str, str] = {}
        self._may_call = may_call

    def end(self, reply: Reply) -> int:
        turn, message = self._turn, reply.message
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        if not calls or not self._may_call or reply.cut:
            return super().end(reply)
        turn.writer.reset()
        turn.open_round()
        for call in calls[: turn.settings.max_nodes]:
            id, args = _free_id(turn), call["args"]
            node = Node(id, call["name"] or "", args if isinstance(args, dict) else {})
            if not isinstance(args, dict):
                node = Node(id, node.tool, problem="the arguments are not valid JSON")
            call["id"] = call["id"] if call["id"] and call["id"] not in self.jobs else f"call_{id}"
            self.jobs[str(call["id"])] = turn.scheduler.add(node, self._iteration).key
        turn.scheduler.close_round()
        return len(self.jobs)


async def iterate(turn: Turn, steps_left: int) -> Step:
    model = (await turn.caller()).model
    if type(model.chat).bind_tools is BaseChatModel.bind_tools:
        raise SetupError(
            f"The iterative loop is needed because {turn.reason}, "
            "but this model cannot call tools. Reword the question, or use another model."
        )
    if spent := turn.journal.spent(turn.settings):
        return turn.give_up(spent)
    limit = None
    if turn.transcript.exchanges:
        limit = last_round(turn, steps_left)
        turn.show_evidence(model, prompts.LAST_CALL if limit else "")
    reader = _CallReader(turn, may_call=not limit)
    tools = [
        _tool(action) for action in turn.engine.actions.values() if not action.traits.calls_model
    ]
    reply = await turn.call("iterative", reader, tools=tools)
    if reader.jobs:
        message = message_to_dict(_as_asked(reply.message, reader.jobs))
        turn.transcript.exchanges.append(Exchange(reply.text, message, reader.jobs))
        return "task_fetching_unit"
    if limit and reply.message.tool_calls:
        turn.writer.reset()
        return turn.give_up(limit)
    return await conclude(turn, reader, reply, limit)


def _free_id(turn: Turn) -> str:
    number = len(turn.dag.ids) + 1
    while f"node{number}" in turn.dag.ids:
        number += 1
    return f"node{number}"


def _as_asked(message: AIMessage, jobs: dict[str, str]) -> AIMessage:
    """The reply as it goes back to the model: one well-formed call for each result."""
    broken: list[Any] = [
        {"name": c["name"] or "", "args": {}, "id": c["id"]} for c in message.invalid_tool_calls
    ]
    calls = [call for call in (*message.tool_calls, *broken) if call["id"] in jobs]
    kept = {k: v for k, v in message.additional_kwargs.items() if k != "tool_calls"}
    return AIMessage(
        message.content,
        tool_calls=calls,
        additional_kwargs=kept,
        response_metadata=message.response_metadata,
    )


def _tool(action: Action) -> dict[str, Any]:
    properties = {
        name: {key: value for key, value in schema.items() if key != "title"}
        for name, schema in action.schema["properties"].items()
    }
    parameters = {k: v for k, v in action.schema.items() if k not in ("title", "description")}
    return {
        "type": "function",
        "function": {
            "name": action.name,
            "description": action.description,
            "parameters": parameters | {"properties": properties},
        },
    }
