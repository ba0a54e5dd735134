"""Jobs as plain dicts, for checkpoints."""

from typing import Any

from dagrep.agent.execute.job import Job, Outcome
from dagrep.agent.plan.nodes import Node
from dagrep.tools.core.result import Result

Saved = dict[str, Any]


def save_node(job: Job) -> Saved:
    node = vars(job.node) | {"depends_on": list(job.node.depends_on)}
    return {"node": node, "round": job.round, "iteration": job.iteration, "inputs": job.inputs}


def load_node(saved: Saved) -> Node:
    return Node(**saved["node"] | {"depends_on": tuple(saved["node"]["depends_on"])})


def save_outcome(job: Job, max_bytes: int) -> Saved:
    """Large or abridged results and the sums of a FOR_EACH are made again after a resume."""
    assert job.outcome
    result = job.result
    digest, size = job.outcome.fingerprint
    fields: Saved = vars(result) | {"columns": list(result.columns)}
    keep = job.children is None and not job.abridged and (size <= max_bytes or job.writes)
    if keep and size > max_bytes:  # a write is never repeated, so keep what fits
        kept = result.rows[: len(result.rows) * max_bytes // size]
        note = "the result was too large to keep whole across a pause (DAGREP_CHECKPOINT_NODE_KB)"
        fields |= {"rows": kept, "complete": False, "notes": [*result.notes, note]}
    return {
        "status": job.outcome.status,
        "result": fields if keep else None,
        "error": job.outcome.error,
        "not_chosen": job.outcome.not_chosen,
        "digest": digest,
        "started_ms": job.started_ms,
        "duration_ms": job.duration_ms,
    }


def load_outcome(saved: Saved) -> Outcome | None:
    if saved["result"] is None:
        return None
    result = Result(**saved["result"] | {"columns": tuple(saved["result"]["columns"])})
    return Outcome(saved["status"], result, saved["error"], saved["not_chosen"])
