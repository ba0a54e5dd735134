"""When a search has to end. Tokens and seconds are in `Run.spent`."""

from collections.abc import Hashable

from dagrep.agent.execute.job import Job
from dagrep.agent.loop.turn import Turn
from dagrep.tools.core.result import value_text

# A round passes through replan, the task fetching unit and the joiner, and the graph must end.
_STEPS_PER_ROUND = 4


def last_round(turn: Turn, steps_left: int) -> str | None:
    """Why no round can follow this one, if none can."""
    dag, rounds = turn.dag, turn.settings.max_rounds
    if dag.round >= rounds:
        return f"the limit of {rounds} round{'s' * (rounds > 1)} was reached (DAGREP_MAX_ROUNDS)"
    if steps_left <= _STEPS_PER_ROUND:
        return "the graph's recursion_limit leaves no room for another round"
    if dag.round > 1:
        known = {_news(job) for job in dag.planned() if job.round < dag.round}
        if all(_news(job) in known for job in dag.planned(dag.round)):
            return "the last round found nothing new"
    return None


def _news(job: Job) -> Hashable:
    """Rows are news once, whichever call found them. So is each call that found nothing."""
    assert job.outcome
    if job.result.rows and not job.writes:
        return job.outcome.fingerprint
    return job.node.tool, value_text(job.args), job.outcome.fingerprint
