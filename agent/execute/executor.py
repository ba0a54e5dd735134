"""Calls one job's tool, with retries and a trace. Whatever happens becomes an outcome."""

import logging
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from dagrep.agent.errors import DagrepError
from dagrep.agent.execute.actions import ActionContext, Injector
from dagrep.agent.execute.job import Job, Outcome
from dagrep.agent.execute.prefetch import Prefetch
from dagrep.agent.execute.spending import OverBudget
from dagrep.agent.execute.tracing import Tracer
from dagrep.agent.execute.writes import MAY_HAVE_RUN, Ledger
from dagrep.agent.retry import Breaker, retrying
from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.result import Result

logger = logging.getLogger(__name__)


class Executor:
    def __init__(
        self,
        context: ActionContext,
        tracer: Tracer,
        breakers: Mapping[str, Breaker],
        new_cache: Callable[[], CallCache | None],
    ) -> None:
        self.ledger: Ledger | None = None
        self.context = context
        self.prefetch = Prefetch(lambda: self.context.new_call())
        self._tracer, self._breakers, self._new_cache = tracer, breakers, new_cache
        self.look_afresh()

    def look_afresh(self) -> None:
        """Drop the snapshot of the tree, since it may have changed."""
        self.context = replace(self.context, cache=self._new_cache())

    def inject_with(self, inject: Injector) -> None:
        self.context = replace(self.context, inject=inject)

    async def run(self, job: Job) -> Outcome:
        outcome = None
        try:
            config = await self._tracer.start(job)
            report = partial(self.context.journal.emit, "progress", id=job.id, round=job.round)
            context = replace(self.context, config=config, report=report, approved=job.approved)
            with self.prefetch.giving_way() if job.traits.local else nullcontext():
                outcome = job.foregone or Outcome("completed", await self._call(job, context))
        except (ToolError, DagrepError) as error:
            job.over_budget = error if isinstance(error, OverBudget) else None
            outcome = Outcome("failed", error=str(error))
        except Exception as error:  # one broken tool must not hang the plan
            logger.debug("%s failed", job.key, exc_info=True)
            outcome = Outcome("failed", error=f"{type(error).__name__}: {error}")
        finally:
            if job.writes:
                self.look_afresh()
            await self._tracer.end(job, outcome)
        return outcome

    async def _call(self, job: Job, context: ActionContext) -> Result:
        action = job.action
        assert action
        ledger = self.ledger if job.writes else None
        if ledger and not await ledger.begin(job):
            raise ToolError(MAY_HAVE_RUN)

        if job.shared:
            return await job.shared.result(job.key, context)

        async def attempt(number: int) -> Result:
            job.retries = number
            return await action.run(job.arguments, context)

        result = await retrying(
            attempt,
            target=job.id,
            retries=context.settings.retries if job.traits.idempotent else 0,
            breaker=self._breakers.get(action.name) or Breaker(action.name, context.settings),
            journal=context.journal,
            settings=context.settings,
        )
        if ledger:
            await ledger.done()
        return result
