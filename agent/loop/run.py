"""The live machinery of a question, or of a plan that is given whole. None of it is saved."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Any

from dagrep.agent.answer import template
from dagrep.agent.answer.caveats import caveat
from dagrep.agent.answer.writer import AnswerWriter
from dagrep.agent.engine import Engine
from dagrep.agent.errors import PlanError
from dagrep.agent.events import Listener
from dagrep.agent.execute.actions import ActionContext, Injector
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.executor import Executor
from dagrep.agent.execute.job import Job
from dagrep.agent.execute.scheduler import Scheduler
from dagrep.agent.execute.spending import Spending
from dagrep.agent.execute.tracing import Tracer
from dagrep.agent.journal import Journal
from dagrep.agent.kept import KeptRun, Memory
from dagrep.agent.model.choice import ModelLoader
from dagrep.agent.plan.nodes import Plan
from dagrep.agent.record import NodeRecord, RunRecord, RunStatus
from dagrep.agent.settings import Settings
from dagrep.tools.core.bulk import in_bulk
from dagrep.tools.fs.sandbox import Sandbox

if TYPE_CHECKING:
    from dagrep.agent.model.caller import Caller


class Run:
    def __init__(
        self, engine: Engine, sandbox: Sandbox, settings: Settings, journal: Journal | None = None
    ) -> None:
        self.engine, self.sandbox, self.settings = engine, sandbox, settings
        self.journal = journal or Journal()
        self.dag = Dag(engine.actions)
        caller = partial(self.caller, fast=True)
        context = ActionContext(sandbox, settings, self.journal, caller, {}, Spending(settings))
        self.tracer = Tracer(self.dag, self.journal)
        self.executor = Executor(context, self.tracer, engine.breakers, engine.new_cache)
        self.scheduler = Scheduler(self.dag, self.executor, self.journal, settings)
        self.writer = AnswerWriter(self.dag, self.journal)
        self.structured: Any = None
        # The answer is a display of what there is, which also has the inputs of empty results.
        self._shows_all = False
        self.record: RunRecord | None = None
        self._callers: dict[ModelLoader, Caller] = {}

    async def caller(self, fast: bool = False) -> "Caller":
        from dagrep.agent.model.caller import Caller

        models = self.engine.fast_models if fast else self.engine.models
        if models not in self._callers:
            caller = Caller(await models.get(), self.settings, self.journal, models.breaker)
            self._callers.setdefault(models, caller)
        return self._callers[models]

    async def settle(self) -> None:
        """Wait until nothing more can run. After a resume, large results are made again."""
        await self.scheduler.drain()
        await self.tracer.end_rounds()

    async def rest(self) -> None:
        """Before the end, or a pause."""
        self.executor.prefetch.stop()
        await asyncio.to_thread(self.engine.store.flush)

    def show_results(self, limit: int) -> None:
        """Put what the last plan found into the answer, as it is."""
        self._shows_all = True
        rounds = [job.round for job in self.dag.planned() if job.status == "completed"]
        for job in self.dag.planned(max(rounds, default=0)):
            final = job.status == "completed" and self.dag.is_final(job)
            if final and job.key not in self.writer.tables:
                self.writer.label(job)
                self.writer.table(job, limit=limit)

    @in_bulk()
    def finish(self, status: RunStatus, all_rows: bool = False) -> RunRecord:
        self.executor.prefetch.stop()
        if warning := self.engine.store.database.take_warning():
            self.journal.warn(warning)
        self.record = record = RunRecord(
            status=status,
            answer=self.writer.text,
            route=self.journal.facts.route,
            reason=self.journal.facts.reason,
            latency_ms=self.journal.now_ms(),
            usage=self.journal.usage(self.settings),
            **({} if status == "error" else self.writer.shown_work()),
            warnings=self.journal.facts.warnings,
            look=self.journal.facts.look,
            calls=self.journal.facts.calls,
            structured=self.structured if status == "answered" else None,
            tables=[job.key for job in self._tables()],
            nodes=[job.record(all_rows) for job in self.dag.jobs.values()],
        )
        self.journal.emit("done", **record.model_dump())
        return record

    def whole(self, question: str) -> KeptRun:
        """After `finish`."""
        assert self.record
        jobs, settings = self.dag.jobs.values(), self.settings
        results = {job.key: job.result for job in jobs if job.status == "completed"}
        return KeptRun(question, self.record, results, settings.deny, settings.allow)

    def _tables(self) -> list[Job]:
        """Those that the answer shows, or else the results that no other node went on from."""
        dag, shown = self.dag, () if self._shows_all else self.writer.tables
        return [dag.jobs[key] for key in shown if key in dag.jobs] or [
            job
            for job in dag.planned(dag.round)
            if job.status == "completed"
            and all(other.outcome and other.outcome.not_chosen for other in dag.dependents(job))
        ]

    async def cancel(self) -> None:
        await asyncio.gather(*self.scheduler.cancel(), return_exceptions=True)
        await self.tracer.end_rounds()


async def run_plan(
    engine: Engine,
    plan: Plan,
    listener: Listener | None = None,
    inject: Injector | None = None,
    memory: Memory | None = None,
) -> RunRecord:
    """Run a whole plan with no planner and no joiner. The record has every row."""
    settings = engine.settings
    _check_size(plan, settings)
    writers = {name.lower() for name, action in engine.actions.items() if action.traits.writes}
    if settings.approve_writes and any(node.tool.lower() in writers for node in plan.nodes):
        raise PlanError(
            "Nobody can approve this plan's write tools here. Set approve_writes=False "
            "(DAGREP_APPROVE_WRITES=false)."
        )
    run = Run(engine, await engine.sandbox(), settings)
    run.journal.listen(listener or (lambda _: None))
    if inject:
        run.executor.inject_with(inject)
    run.journal.take_route("plan", "the plan was given")
    run.writer.groups_digits = False  # scripts read what it prints
    try:
        run.scheduler.open_round()
        run.scheduler.add_plan(plan)
        run.scheduler.close_round()
        await run.scheduler.drain()
    finally:
        await run.cancel()
    await run.rest()
    doubt = plan.answer and template.doubt(plan.answer, run.dag, saved=True)
    if plan.answer and not doubt:
        template.write(plan.answer, run.dag, run.writer, saved=True)
    else:
        run.show_results(limit=50)
    if doubt:
        run.journal.warn(f"ANSWER was not filled in, because {doubt}.")
    if partial := caveat(run.dag, {}, {}, ()):
        run.writer.paragraph(partial)
    failed = any(job.status == "failed" for job in run.dag.jobs.values())
    record = run.finish("limit" if failed else "answered", all_rows=True)
    if memory:
        memory.last = run.whole("")
    return record


def check_plan(engine: Engine, plan: Plan) -> list[NodeRecord]:
    """The nodes of a plan with their dependencies and problems. Nothing runs."""
    _check_size(plan, engine.settings)
    dag = Dag(engine.actions)
    dag.round = 1
    dag.ids.update(node.id for node in plan.nodes)
    jobs = [dag.add(node, None) for node in plan.nodes]
    for job, problem in dag.problems().items():
        job.problem = problem
    return [job.record() for job in jobs]


def _check_size(plan: Plan, settings: Settings) -> None:
    if len(plan.nodes) > settings.max_nodes:
        raise PlanError(
            f"The plan has {len(plan.nodes):,} nodes, and the limit is {settings.max_nodes:,} "
            "(DAGREP_MAX_NODES)."
        )
    if len(plan.text()) > settings.max_plan_bytes:
        raise PlanError(
            f"The plan is over {settings.max_plan_bytes:,} bytes (DAGREP_MAX_PLAN_BYTES)."
        )
