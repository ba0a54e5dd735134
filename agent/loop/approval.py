"""Asking a person, in the payload form of LangChain's human-in-the-loop middleware."""

from collections.abc import Mapping
from typing import Any

from dagrep.agent import prompts
from dagrep.agent.errors import PlanError
from dagrep.agent.execute.actions import Action
from dagrep.agent.execute.job import Job
from dagrep.agent.execute.saved import Decision
from dagrep.agent.execute.writes import Write, digest
from dagrep.agent.loop.state import Asking
from dagrep.agent.loop.turn import Turn
from dagrep.agent.plan.nodes import Plan
from dagrep.agent.plan.parser import parse_plan
from dagrep.agent.plan.shape import draw_text
from dagrep.tools.core.errors import ToolError

PLAN_ACTION = "run_plan"
_DECISIONS = ["approve", "edit", "reject"]

Payload = dict[str, Any]


def pending(turn: Turn) -> Asking | None:
    if turn.unreviewed:
        jobs = turn.run.dag.planned(turn.run.dag.round)
        plan = Plan(tuple(job.node for job in jobs), turn.state.template)
        drawing = draw_text([job.record() for job in jobs])
        return _request([], [(PLAN_ACTION, {"plan": plan.text()}, drawing)])
    if jobs := turn.run.scheduler.unapproved():
        calls = [(job.tool, job.to_approve, _why(job)) for job in jobs]
        asking = _request([job.key for job in jobs], calls)
        for job, action, config in zip(jobs, *asking.request.values(), strict=True):
            if job.over_budget:
                config["allowed_decisions"] = ["approve", "reject"]
            elif warning := _repetition(job, turn.writes):
                action |= {"description": f"{action['description']}. {warning}", "repeats": True}
        return asking
    return None


def read_decisions(request: Payload, reply: Any, tools: Mapping[str, Action]) -> list[Payload]:
    """One decision for each action. Raises ValueError, saying what is wrong with the reply."""
    actions = request["action_requests"]
    given = reply.get("decisions", reply) if isinstance(reply, dict) else reply
    if isinstance(given, str):  # one word, as is easy to type in Studio, decides them all
        given = [given] * len(actions)
    given = given if isinstance(given, list) else [given]
    if len(given) != len(actions):
        raise ValueError(f"there are {len(actions)} actions but {len(given)} decisions")
    allowed = (config["allowed_decisions"] for config in request["review_configs"])
    return [_decision(*each, tools) for each in zip(actions, given, allowed, strict=True)]


def apply(turn: Turn, asking: Asking, decisions: list[Payload]) -> None:
    if not asking.keys:
        _apply_to_plan(turn, decisions[0])
        return
    shown = [action["args"] for action in asking.request["action_requests"]]
    for key, args, given in zip(asking.keys, shown, decisions, strict=True):
        rejection = _rejection(given) if given["type"] == "reject" else None
        turn.run.scheduler.decide(
            key, Decision(shown=args, args=given["args"], rejection=rejection)
        )


def _apply_to_plan(turn: Turn, decision: Payload) -> None:
    if not turn.unreviewed:
        return
    state, dag, scheduler = turn.state, turn.run.dag, turn.run.scheduler
    state.reviewed = dag.round
    jobs = dag.planned(dag.round)
    if decision["type"] == "reject":
        scheduler.cancel()
        scheduler.abandon(_rejection(decision))
        state.template = None
    elif decision["type"] == "edit":
        plan = parse_plan(decision["args"]["plan"])
        for job in reversed(jobs):
            scheduler.withdraw(job)
        scheduler.add_plan(plan, jobs[0].iteration if jobs else None)
        scheduler.close_round()
        state.template = plan.answer
        exchange = state.exchanges[-1]
        exchange.reply, exchange.message = prompts.edited(plan.text()), None


def _why(job: Job) -> str:
    return f"{job.id}: {job.over_budget}" if job.over_budget else f"{job.id} has side effects"


def _repetition(job: Job, writes: list[Write]) -> str | None:
    wanted = digest(job)
    same = [write for write in writes if write.digest == wanted]
    if any(write.done for write in same):
        return "The same call was already done in this conversation"
    return "The same call was started before, and may have taken effect" if same else None


def _decision(
    action: Payload, given: Any, allowed: list[str], tools: Mapping[str, Action]
) -> Payload:
    decision = {"type": given} if isinstance(given, str) else given
    if not isinstance(decision, dict) or str(decision.get("type")).lower() not in allowed:
        raise ValueError(f"a decision's type is one of {', '.join(allowed)}")
    kind, args = decision["type"].lower(), action["args"]
    if kind == "edit":
        edited = decision.get("edited_action")
        if not isinstance(edited, dict) or not isinstance(args := edited.get("args"), dict):
            raise ValueError('an edit needs {"edited_action": {"name": ..., "args": {...}}}')
        if edited.get("name", action["name"]) != action["name"]:
            raise ValueError("an edit may change the arguments, but not the tool")
        try:
            _check_edit(action["name"], args, tools)
        except (PlanError, ToolError) as error:
            raise ValueError(str(error)) from error
    return {"type": kind, "args": args, "message": str(decision.get("message") or "")}


def _check_edit(name: str, args: Payload, tools: Mapping[str, Action]) -> None:
    if name == PLAN_ACTION:
        # Only the names: the values may refer to results of earlier rounds.
        for node in parse_plan(args.get("plan") or "").nodes:
            if node.tool in tools:
                tools[node.tool].canonical(node.args)
    elif name in tools:
        tools[name].check(tools[name].canonical(args), set(), None)


def _rejection(decision: Payload) -> str:
    return "the user rejected it" + (f": {decision['message']}" if decision["message"] else "")


def _request(keys: list[str], calls: list[tuple[str, Payload, str]]) -> Asking:
    request = {
        "action_requests": [
            {"name": name, "args": args, "description": description}
            for name, args, description in calls
        ],
        "review_configs": [
            {"action_name": name, "allowed_decisions": _DECISIONS} for name, _, _ in calls
        ],
    }
    return Asking(keys=keys, request=request)
