"""Taking a model's reply in as it streams: nodes go to the scheduler, words to the answer."""

from dagrep.agent.model.caller import OUTPUT_LIMIT, Reader, Reply
from dagrep.agent.plan.nodes import Node
from dagrep.agent.plan.parser import PlanParser
from dagrep.agent.retry import Failure
from dagrep.agent.running.job import key_of
from dagrep.agent.turn import Turn


class PlanReader(Reader):
    """Adds nodes to the open round.

    A retry or a repair may declare an id again. The same node goes on running; a different one
    takes its place. So nothing runs twice, and nothing is left of a reply that was cut.
    """

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._parser = PlanParser()
        self._iteration: int | None = None
        self._declared: list[str] = []
        self._void: set[str] = set()

    def begin(self, iteration: int | None) -> None:
        self._void.update(self._declared)
        self._parser, self._iteration, self._declared = PlanParser(), iteration, []

    def feed(self, text: str) -> None:
        for node in self._parser.feed(text):
            self._add(node)

    def end(self, reply: Reply) -> int:
        turn = self._turn
        if not reply.cut:
            for node in self._parser.close():
                self._add(node)
            turn.template = self._parser.answer or turn.template
        elif self._declared:
            turn.template = None
            turn.journal.gaps.append("the end of the plan was lost at the model's output limit")
        else:
            raise Failure(f"{OUTPUT_LIMIT} before its first node ended. Raise it on the server.")
        self.drop_void()
        return len(self._declared)

    def drop_void(self) -> None:
        for key in sorted(self._void.difference(self._declared)):
            if job := self._turn.dag.jobs.get(key):
                self._turn.scheduler.withdraw(job)

    def _add(self, node: Node) -> None:
        turn, limit = self._turn, self._turn.settings.max_nodes
        if len(self._declared) >= limit:
            raise Failure(f"The plan has over {limit:,} nodes (DAGREP_MAX_NODES). Ask for less.")
        if turn.route is None:
            turn.take_route("plan", "the planner wrote a plan")
        job = turn.dag.jobs.get(key_of(turn.dag.round, node.id))
        if job and job.key not in self._declared:
            if job.node == node and job.node.problem == node.problem:
                self._declared.append(job.key)
                return
            turn.scheduler.withdraw(job)
        job = turn.scheduler.add(node, self._iteration)
        self._declared.append(job.key)
        turn.expect(job)


class AnswerReader(Reader):
    """Streams an answer, until a `REPLAN:` line turns the rest into the next round's plan."""

    def __init__(self, turn: Turn, may_replan: bool) -> None:
        self._turn = turn
        self._may_replan = may_replan
        self._plan: PlanReader | None = None
        self._iteration: int | None = None
        self._after_replan: list[str] | None = None

    @property
    def replanned(self) -> bool:
        return self._after_replan is not None

    @property
    def reason(self) -> str:
        first_line = "".join(self._after_replan or ()).strip().partition("\n")[0]
        return "" if first_line.startswith("NODE:") else first_line[:300]

    def begin(self, iteration: int | None) -> None:
        self._iteration, self._after_replan = iteration, None
        self._turn.writer.reset()
        if self._plan:
            self._plan.begin(iteration)

    def feed(self, text: str) -> None:
        if self._after_replan is None:
            rest = self._turn.writer.write(text)
            if rest is None:
                return
            self._after_replan, text = [], rest
            if self._may_replan:
                self._open_round()
        self._after_replan.append(text)
        if self._plan:
            self._plan.feed(text)

    def end(self, reply: Reply) -> int:
        if self._plan and self.replanned:
            return self._plan.end(reply)
        if self._plan:  # a reply that was cut began a plan, but its retry answered
            self._plan.drop_void()
            self._turn.dag.round -= 1
        self._turn.writer.end_line()
        return 0

    def _open_round(self) -> None:
        self._turn.writer.reset()
        if self._plan is None:
            self._turn.open_round()
            self._plan = PlanReader(self._turn)
            self._plan.begin(self._iteration)
