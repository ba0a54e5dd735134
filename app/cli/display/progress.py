"""What the events so far say about a run."""

import time

from dagrep.agent.events import Event
from dagrep.agent.plan.shape import Key
from dagrep.agent.record import NodeRecord, RunRecord, Usage

_ACTIVITIES = {"planner": "planning", "replan": "planning again", "joiner": "reading the results"}


class Progress:
    def __init__(self) -> None:
        self.nodes: dict[Key, NodeRecord] = {}
        # The items of each FOR_EACH node, by their ids.
        self.items: dict[Key, dict[str, NodeRecord]] = {}
        # The last `progress` event of each node.
        self.counts: dict[Key, Event] = {}
        self.answer = ""
        self.activity = "looking at the folder"
        # Why something is being tried again, until there is news.
        self.retry: str | None = None
        self.record: RunRecord | None = None
        self._calls = 0
        self._started = time.perf_counter()

    @property
    def elapsed_ms(self) -> float:
        return round((time.perf_counter() - self._started) * 1000, 2)

    def take(self, event: Event) -> None:
        self.retry = None
        match event["type"]:
            case "node_planned" | "tool_call" | "tool_result":
                self._put(NodeRecord.model_validate(event), new=event["type"] == "node_planned")
            case "progress":
                self.counts[event["round"], event["id"]] = event
            case "iteration_start":
                self._calls += 1
                self.activity = _ACTIVITIES.get(event["role"], "waiting for the model")
            case "iteration_end":
                self.activity = "running tools" if event["has_tool_calls"] else "finishing"
            case "route" if event["route"] == "plan":
                self.activity = "planning" if self._calls else "running tools"
            case "waiting" if self.activity != "thinking":
                self.activity = "waiting for the model"
            case "thinking":
                self.activity = "thinking"
            case "token":
                self.answer += event["text"]
                self.activity = "answering"
            case "reset":
                self.answer = ""
            case "retry":
                self.retry = f"retry {event['attempt']} of {event['target']}: {event['reason']}"
            case "done":
                self.record = RunRecord.model_validate(event)
                # The record lacks withdrawn nodes, and has those that ended before a resume.
                self.nodes, self.items = {}, {}
                for node in self.record.nodes:
                    self._put(node, new=False)

    def broken_off(self, message: str) -> RunRecord:
        """A record for a run that ended before it could write its own."""
        items = [item for group in self.items.values() for item in group.values()]
        return RunRecord(
            status="error",
            answer=message,
            latency_ms=self.elapsed_ms,
            usage=Usage(model_calls=self._calls),
            nodes=[*self.nodes.values(), *items],
        )

    def _put(self, node: NodeRecord, new: bool) -> None:
        parent, is_item, _ = node.id.partition("[")
        key = (node.round, parent)
        if is_item:
            self.items.setdefault(key, {})[node.id] = node
            return
        self.nodes[key] = node
        if new:  # it may replace a node that had fanned out
            self.items.pop(key, None)
