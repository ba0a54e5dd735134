"""Taking a model's reply in as it streams: nodes go to the scheduler, words to the answer."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import count
from typing import Any

from langchain_core.messages import AIMessage, message_to_dict

from dagrep.agent.answer.template import without_sign_off
from dagrep.agent.answer.writer import OPENING
from dagrep.agent.execute.job import Job, job_key
from dagrep.agent.loop.transcript import Exchange
from dagrep.agent.loop.turn import Turn
from dagrep.agent.model.caller import Reader, Reply
from dagrep.agent.plan import compact
from dagrep.agent.plan.nodes import Node
from dagrep.agent.plan.parser import PlanParser, is_only_a_plan, looks_like_plan, may_start_a_plan
from dagrep.agent.retry import Failure

_NAME = re.compile(r"(?<!#)#([^\W\d]\w*)")


class PlanReader(Reader):
    """Adds nodes to the open round.

    A retry or a repair may declare an id again. The same node goes on running; a different one
    takes its place. So nothing runs twice, and nothing is left of a reply that was cut.
    """

    def __init__(self, turn: Turn) -> None:
        self._turn, self._run, self._state = turn, turn.run, turn.state
        self._parser = PlanParser(turn.run.dag.actions)
        self._iteration: int | None = None
        # The reply so far, while it may be a direct answer. After ANSWER: it is streamed.
        self._direct: str | None = None
        self._streamed = 0
        # What an earlier reply declared, if this one is a repair.
        self._before = self._run.dag.planned(self._run.dag.round)
        # Keys: those of this attempt, and those to withdraw unless it declares them.
        self._declared: set[str] = set()
        self._void: set[str] = set()
        # The jobs in whose arguments `#name` was taken for text, by that name.
        self._mentions: dict[str, list[Job]] = defaultdict(list)

    def begin(self, iteration: int | None) -> None:
        self._void |= self._declared - {job.key for job in self._before}
        self._parser = PlanParser(self._run.dag.actions)
        self._iteration, self._declared = iteration, set()
        self._direct, self._streamed = None if self._before or self._run.dag.round > 1 else "", 0
        self._run.writer.reset()

    def feed(self, text: str) -> None:
        for node in self._parser.feed(text):
            self._add(node)
        self._stream(text)

    def end(self, reply: Reply) -> int:
        if not reply.cut:
            for node in self._parser.close():
                self._add(node)
            answer = self._parser.answer or self._state.template
            self._turn.declare_previous(answer, self._iteration)
            self._state.template = answer and without_sign_off(answer, self._run.dag)
        elif self._declared:
            lost = f"the end of the plan was lost, since {reply.cut}"
            self._state.template = None
            self._state.gaps.append(lost)
            self._run.scheduler.skip_writes(lost)
        elif self._run.dag.jobs or looks_like_plan(reply.text):
            raise Failure(f"The plan was cut off before its first node ended, since {reply.cut}.")
        if self._streamed:
            self._run.writer.end_line()
        if self._declared:
            self._void |= {job.key for job in self._before if job.node.misnamed}
        for key in sorted(self._void - self._declared):
            if job := self._run.dag.jobs.get(key):
                self._run.scheduler.withdraw(job)
        return len(self._declared)

    def _stream(self, text: str) -> None:
        if self._direct is None:
            return
        self._direct += text
        opening = OPENING.match(self._direct)
        if opening and opening[1] == "ANSWER":
            unsent, self._streamed = self._direct[self._streamed :], len(self._direct)
            if self._run.writer.write(unsent) is not None:
                self._stop_streaming()

    def _stop_streaming(self) -> None:
        self._direct, self._streamed = None, 0
        self._run.writer.reset()

    def _add(self, node: Node) -> None:
        run, limit = self._run, self._run.settings.max_nodes
        self._stop_streaming()
        if len(self._declared) >= limit:
            raise Failure(f"The plan has over {limit:,} nodes (DAGREP_MAX_NODES). Ask for less.")
        if run.journal.facts.route is None:
            run.journal.take_route("plan", "the planner wrote a plan")
        old = run.dag.jobs.get(job_key(run.dag.round, node.id))
        if old and old.key not in self._declared:
            if old.node == node and old.node.problem == node.problem:
                self._declared.add(old.key)
                return
            if not old.problem:
                self._state.template = None  # it was written for what this id meant before
            run.scheduler.withdraw(old)
        self._turn.declare_previous(replace(node, id=""), self._iteration)
        job = run.scheduler.add(node, self._iteration)
        self._declared.add(job.key)
        if job.writes:  # a repair may give the same write another id
            self._void |= {j.key for j in self._before if (j.tool, j.args) == (job.tool, job.args)}
        self._resolve_mentions(job)

    def _resolve_mentions(self, job: Job) -> None:
        """Declare again each node that named this one before its id was known."""
        dag, scheduler = self._run.dag, self._run.scheduler
        for key in dict.fromkeys(early.key for early in self._mentions.pop(job.id, ())):
            if (early := dag.jobs.get(key)) and job.id not in early.inputs:
                scheduler.withdraw(early)
                scheduler.add(early.node, early.iteration)
        for name in set(_NAME.findall(str(job.args))) - dag.ids:
            self._mentions[name].append(job)


class AnswerReader(Reader):
    """Streams an answer, until a `REPLAN:` line turns the rest into the next round's plan.

    A reply that starts like a node is held back: if it is nothing but nodes, it is that plan too.
    """

    def __init__(self, turn: Turn, may_replan: bool) -> None:
        self._turn, self._run = turn, turn.run
        self._may_replan = may_replan
        self._plan: PlanReader | None = None
        self._iteration: int | None = None
        self._after_replan: list[str] | None = None
        self._held: str | None = ""

    @property
    def replanned(self) -> bool:
        return self._after_replan is not None

    @property
    def reason(self) -> str:
        first_line = "".join(self._after_replan or ()).strip().partition("\n")[0]
        is_node = first_line.startswith("NODE:") or compact.is_numbered(first_line)
        return "" if is_node else first_line[:300]

    def begin(self, iteration: int | None) -> None:
        self._iteration, self._after_replan, self._held = iteration, None, ""
        self._run.writer.reset()
        if self._plan:
            self._plan.begin(iteration)

    def feed(self, text: str) -> None:
        if self._held is not None:
            self._held += text
            if may_start_a_plan(self._held, self._run.dag.actions):
                return
            text, self._held = self._held, None
        if self._after_replan is None:
            rest = self._run.writer.write(text)
            if rest is None:
                return
            self._after_replan, text = [], rest
            if self._may_replan:
                self._open_round()
        self._after_replan.append(text)
        if self._plan:
            self._plan.feed(text)

    def end(self, reply: Reply) -> int:
        if held := self._held:
            self._held = None
            self.feed("REPLAN:\n" * is_only_a_plan(held, self._run.dag.actions) + held)
        if self._plan and self.replanned:
            return self._plan.end(reply)
        if self._plan:  # a reply that was cut began a plan, but its retry answered
            self._run.scheduler.drop_round()
        self._run.writer.end_line()
        return 0

    def _open_round(self) -> None:
        self._run.writer.reset()
        if self._plan is None:
            self._turn.open_round()
            self._plan = PlanReader(self._turn)
            self._plan.begin(self._iteration)


class CallReader(AnswerReader):
    """Streams an answer, unless the reply calls tools natively. Those calls become a round."""

    def __init__(self, turn: Turn, may_call: bool) -> None:
        super().__init__(turn, may_replan=False)
        # The key of the job that each call became, by the call's id.
        self.jobs: dict[str, str] = {}
        self._may_call = may_call

    def end(self, reply: Reply) -> int:
        run, message = self._run, reply.message
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        if not calls or not self._may_call or reply.cut:
            return super().end(reply)
        run.writer.reset()
        self._turn.open_round()
        for call in calls[: run.settings.max_nodes]:
            ids = (f"node{number}" for number in count(len(run.dag.ids) + 1))
            id, args = next(id for id in ids if id not in run.dag.ids), call["args"]
            node = Node(id, call["name"] or "", args if isinstance(args, dict) else {})
            if not isinstance(args, dict):
                node = Node(id, node.tool, problem="the arguments are not valid JSON")
            call["id"] = call["id"] if call["id"] and call["id"] not in self.jobs else f"call_{id}"
            self._turn.declare_previous(node, self._iteration)
            self.jobs[str(call["id"])] = run.scheduler.add(node, self._iteration).key
        run.scheduler.close_round()
        return len(self.jobs)

    def exchange(self, reply: Reply) -> Exchange:
        """The reply as it goes back to the model: one well-formed call for each result."""
        said = reply.message
        broken: list[Any] = [
            {"name": c["name"] or "", "args": {}, "id": c["id"]} for c in said.invalid_tool_calls
        ]
        message = AIMessage(
            said.content,
            tool_calls=[call for call in (*said.tool_calls, *broken) if call["id"] in self.jobs],
            additional_kwargs={
                k: v for k, v in said.additional_kwargs.items() if k != "tool_calls"
            },
            response_metadata=said.response_metadata,
        )
        return Exchange(reply.text, message_to_dict(message), self.jobs)
