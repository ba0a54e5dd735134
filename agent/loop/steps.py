"""The story of a question. Each step changes the turn, and returns the name of the next.

    plan ─► execute ─► join ─► the answer        iterate ─► the answer
            ▲ ▲  │      │                          ▲ │
            │ │  ▼      ▼                          │ ▼
            │ approve  replan                    execute ◄─► approve
            └───────────┘

A node starts as soon as the model has written it, so `execute` only waits. The iterative loop, on
the right, is the fallback and the baseline: each reply's tool calls are one round of nodes.
The turn is saved after every step, and the next may run in another process, days later.
"""

from collections.abc import Hashable
from typing import Literal

from dagrep.agent import prompts
from dagrep.agent.answer import template
from dagrep.agent.answer.caveats import caveat
from dagrep.agent.errors import PlanError, SetupError
from dagrep.agent.execute.job import Job
from dagrep.agent.loop import approval, evidence, structured
from dagrep.agent.loop.readers import AnswerReader, CallReader, PlanReader
from dagrep.agent.loop.state import Asking
from dagrep.agent.loop.transcript import Exchange
from dagrep.agent.loop.turn import Turn
from dagrep.agent.model.caller import Reply
from dagrep.agent.plan.nodes import Plan
from dagrep.agent.plan.parser import looks_like_plan
from dagrep.agent.record import CallRole, RunStatus
from dagrep.agent.retry import Failure
from dagrep.tools.core.humanize import first_few
from dagrep.tools.core.result import value_text

Step = Literal["plan", "execute", "approve", "join", "replan", "iterate", "end"]

# A round passes through replan, execute and join, and the graph must end.
_STEPS_PER_ROUND = 4
_SHOWN_ROWS = 20
_REASON_CHARS = 600
_LONG_EVIDENCE = 2_000  # characters


async def plan(turn: Turn) -> Step:
    run = turn.run
    if not turn.question:
        raise SetupError("The question is empty. Send it as the text of a user message.")
    await turn.look()
    if run.settings.mode == "iterative":
        run.journal.take_route("iterative", "the iterative mode was chosen")
        return "iterate"
    turn.open_round()
    if answer := await _write_plan(turn):
        run.journal.take_route("direct", "the planner needed no tools")
        if not run.writer.text:  # else it was streamed
            (await turn.profile()).say(
                answer.text.strip(), turn.state.look, turn.question, run.writer
            )
        if answer.cut:
            return _cut_off(turn, answer.cut)
        return await _answered(turn, replayable=bool(turn.state.look.findings))
    problems = [job.problem for job in run.dag.planned()] or ["no node could be read"]
    if not all(problems):
        return "execute"
    run.journal.take_route("iterative", f"the planner wrote no usable plan: {problems[0]}")
    turn.state.exchanges.clear()
    return "iterate"


async def execute(turn: Turn) -> Step:
    await turn.run.settle()
    turn.state.asking = approval.pending(turn)
    if turn.state.asking:
        return "approve"
    return "iterate" if turn.run.journal.facts.route == "iterative" else "join"


def approve(turn: Turn, asking: Asking, decisions: list[approval.Payload]) -> Step:
    approval.apply(turn, asking, decisions)
    turn.state.asking = None
    return "execute"


async def join(turn: Turn, steps_left: int) -> Step:
    """Answer from the plan's ANSWER if nothing is in doubt. Else the model answers or replans."""
    run, state = turn.run, turn.state
    await run.settle()
    if state.template and not template.doubt(state.template, run.dag):
        template.write(state.template, run.dag, run.writer)
        return await _answered(turn)
    profile = await turn.profile()
    if profile.show(state.look, run.dag, run.writer):
        failed = any(job.status == "failed" for job in run.dag.planned())
        return _end(turn, "limit") if failed else await _answered(turn)
    if spent := run.journal.spent(run.settings):
        return _give_up(turn, spent)
    limit = profile.plans_once or _last_round(turn, steps_left)
    await _show_evidence(turn, profile.after_results(turn.question, last_round=bool(limit)))
    reader = AnswerReader(turn, may_replan=not limit)
    reply = await turn.ask("joiner", reader)
    if reader.replanned and not limit:
        state.exchanges.append(Exchange(reply.text.strip()))
        return "replan"
    return await _end_with_reply(turn, reader, reply, limit)


async def replan(turn: Turn) -> Step:
    """The joiner's nodes are running already. The model is called only if they will not do."""
    await _repair(turn, "replan")
    return "execute"


async def iterate(turn: Turn, steps_left: int) -> Step:
    run = turn.run
    await run.settle()
    if not (await run.caller()).model.calls_tools:
        raise SetupError(
            f"The iterative loop is needed because {run.journal.facts.reason}, "
            "but this model cannot call tools. Reword the question, or use another model."
        )
    if spent := run.journal.spent(run.settings):
        return _give_up(turn, spent)
    limit = None
    if turn.state.exchanges:
        limit = _last_round(turn, steps_left)
        await _show_evidence(turn, prompts.LAST_CALL if limit else "")
    reader = CallReader(turn, may_call=not limit)
    offered = (await turn.profile()).actions.values()
    tools = [each.function for each in offered if not each.traits.calls_model]
    reply = await turn.ask("iterative", reader, tools=tools)
    if reader.jobs:
        turn.state.exchanges.append(reader.exchange(reply))
        return "execute"
    if limit and reply.message.tool_calls:
        run.writer.reset()
        return _give_up(turn, limit)
    return await _end_with_reply(turn, reader, reply, limit)


async def fail(turn: Turn, message: str) -> Step:
    """What follows any step that raised a DagrepError."""
    run = turn.run
    await run.cancel()
    run.scheduler.abandon("the run ended with an error")
    run.writer.reset()
    run.journal.emit("error", message=message)
    run.writer.text = message
    run.finish("error")
    return "end"


async def draft(turn: Turn) -> None:
    """In place of all the steps: end with the plan as the answer, and run none of it."""
    run = turn.run
    try:
        await turn.look()
        turn.open_round()
        run.scheduler.pause()
        answer = await _write_plan(turn)
    finally:
        await run.cancel()
    run.writer.reset()
    jobs = run.dag.planned()
    if answer:
        why = answer.cut or "the model needed no tools"
        run.journal.warn(f"There is no plan, since {why}: {answer.text.strip()}")
    elif jobs:
        run.writer.text = Plan(tuple(job.node for job in jobs), turn.state.template).text()
    else:
        raise PlanError("The model wrote no plan that could be read. Try another model.")
    run.finish("answered" if jobs and not any(job.problem for job in jobs) else "limit")


# Planning


async def _write_plan(turn: Turn) -> Reply | None:
    """Have the first round written. Returns the model's answer, if it needed no tools."""
    reply = await ask_for_nodes(turn, "planner")
    if not turn.run.dag.jobs and not looks_like_plan(reply.text):
        return reply
    turn.run.writer.reset()
    await _repair(turn, "planner")
    return None


async def _repair(turn: Turn, role: CallRole) -> None:
    """Send invalid nodes back to the model, once, while the valid ones run. Closes the round."""
    run, dag = turn.run, turn.run.dag
    problems = [(job.id, problem) for job, problem in dag.problems().items()]
    if (problems or not dag.planned(dag.round)) and not run.journal.spent(run.settings):
        turn.forget_replies()
        write_nodes = prompts.WRITE_NODES[run.settings.plan_format]
        turn.state.exchanges[-1].instruction = prompts.repair(problems) if problems else write_nodes
        reason = first_few([f"{id}: {problem}" for id, problem in problems], 3)
        try:
            await ask_for_nodes(turn, role, reason[:_REASON_CHARS] or "no node could be read")
        except Failure as failure:  # the valid nodes may still be enough
            run.journal.warn(f"The plan could not be repaired. {failure}")
    run.scheduler.close_round()


async def ask_for_nodes(turn: Turn, role: CallRole, reason: str | None = None) -> Reply:
    profile, look = await turn.profile(), turn.state.look
    reader = profile.plan_reader(PlanReader(turn), look, turn.question)
    reply = await turn.ask(role, reader, options=profile.plan_options(look), reason=reason)
    turn.state.exchanges.append(Exchange(reply.text.strip()))
    return reply


# Between rounds


async def _show_evidence(turn: Turn, instruction: str) -> None:
    """Put the results of the newest round after the reply that asked for them."""
    dag, last = turn.run.dag, turn.state.exchanges[-1]
    last.round, last.instruction = dag.round, instruction
    last.evidence = evidence.gather(dag, dag.round, (await turn.profile()).evidence_tokens)
    # Such a server keeps the newest message, and long results may push the question out.
    long = sum(map(len, [turn.state.look.text, *last.evidence.texts.values()])) > _LONG_EVIDENCE
    if long and (await turn.run.caller()).model.cuts_prompts:
        last.instruction = f"{instruction}\nThe question was: {turn.question}".strip()


def _last_round(turn: Turn, steps_left: int) -> str | None:
    """Why no round can follow this one, if none can."""
    dag, rounds = turn.run.dag, turn.run.settings.max_rounds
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


# Endings


async def _end_with_reply(
    turn: Turn, reader: AnswerReader, reply: Reply, limit: str | None
) -> Step:
    if reader.replanned:
        why = limit or "the model asked for more, but called no tool"
        return _give_up(turn, why, reader.reason)
    if reply.cut:
        return _cut_off(turn, reply.cut)
    return await _answered(turn)


def _cut_off(turn: Turn, why: str) -> Step:
    if not turn.run.writer.text:
        return _give_up(turn, why)
    return _end(turn, "limit", f"{why[0].upper()}{why[1:]}, so this answer is cut off.")


async def _answered(turn: Turn, replayable: bool = True) -> Step:
    if format := turn.run.engine.wanted.format:
        turn.run.structured = await structured.shape(turn, format)
    if replayable:
        await turn.keep_replies()
    return _end(turn, "answered")


def _give_up(turn: Turn, why: str, missing: str | None = None) -> Step:
    """End at a limit with the best there is: the model's words, or else the results."""
    if not turn.run.writer.text:
        turn.run.writer.paragraph("No full answer was found.")
        turn.run.show_results(_SHOWN_ROWS)
        template.write_doubts(turn.run.writer.used, turn.run.writer)
    lacking = f" Still missing: {missing.rstrip('.')}." if missing else ""
    return _end(turn, "limit", f"Stopped early: {why}.{lacking}")


def _end(turn: Turn, status: RunStatus, remark: str | None = None) -> Step:
    run, state = turn.run, turn.state
    shown = {key: n for each in state.exchanges for key, n in each.evidence.shown.items()}
    for line in (remark, caveat(run.dag, shown, run.writer.tables, state.gaps)):
        if line:
            run.writer.paragraph(line)
    run.finish(status)
    return "end"
