"""The nodes that gave an answer, from all its rounds, as one plan that runs by itself."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from dagrep.agent.errors import PlanError
from dagrep.agent.execute.job import Job
from dagrep.agent.loop.turn import Turn
from dagrep.agent.plan.nodes import Node, Plan


def plan_of(turn: Turn) -> Plan:
    """Raises PlanError, with the reason, if there is none."""
    run, dag = turn.run, turn.run.dag
    if run.record is None or run.record.status != "answered":
        raise PlanError("the question got no full answer")
    ends = run.writer.used
    if not run.writer.filled:  # the model may have drawn on all that it was shown
        ends = [*ends, *(job for job in dag.planned() if _was_of_use(job, turn))]
    jobs = sorted(dag.ancestors(ends), key=lambda job: job.position)
    if not jobs:
        raise PlanError("no tool gave the answer")
    for job in jobs:
        if job.traits.recalls:
            raise PlanError(f"it builds on #{job.id}, of the answer before. Ask it all at once")
        if job.writes:
            raise PlanError(f"it needs {job.id}, which has side effects")
    # Of the nodes that share an id, the newest keeps it, since ANSWER means that one.
    times, taken, ids = Counter(job.id for job in jobs), set(dag.ids), {}
    for job in jobs:
        ids[job.key] = job.id
        while times[job.id] > 1 and job is not dag.newest(job.id) and ids[job.key] in taken:
            ids[job.key] += f"_{job.round}"
        taken.add(ids[job.key])
    answer = turn.state.template if run.writer.filled else None
    return Plan(tuple(_renamed(job, ids) for job in jobs), answer)


def _was_of_use(job: Job, turn: Turn) -> bool:
    """What an earlier round did not find, or a later one did again, was a dead end."""
    dag = turn.run.dag
    if job.writes or not job.outcome or not (job.status == "completed" or job.outcome.not_chosen):
        return False
    return job.round == dag.round or (bool(job.result.rows) and job is dag.newest(job.id))


def _renamed(job: Job, ids: dict[str, str]) -> Node:
    node, new = job.node, {id: ids[key] for id, key in job.inputs.items()}
    reference = re.compile(r"(?<!#)#(\w+(?:-\w+)*)|\$(\w+(?:-\w+)*)(?=\.output\b)")

    def rewritten(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: rewritten(each) for name, each in value.items()}
        if isinstance(value, list):
            return [*map(rewritten, value)]
        if not isinstance(value, str):
            return value
        return reference.sub(lambda m: m[0][0] + new.get(m[0][1:], m[0][1:]), value)

    return replace(
        node,
        id=ids[job.key],
        args=rewritten(job.args),
        depends_on=tuple(new.get(id, id) for id in node.depends_on),
        for_each=new.get(node.for_each or ""),
        when=new.get(node.when or ""),
        unless=new.get(node.unless or ""),
    )
