"""The planner, the joiner and replanning. Each step returns the name of the next."""

from typing import Any

from dagrep.agent import prompts
from dagrep.agent.answer import template
from dagrep.agent.errors import PlanError, SetupError
from dagrep.agent.local import prompts as local_prompts
from dagrep.agent.loop.limits import last_round
from dagrep.agent.loop.readers import AnswerReader, PlanReader, RecipeReader
from dagrep.agent.loop.transcript import Exchange
from dagrep.agent.loop.turn import Step, Turn
from dagrep.agent.model.caller import OUTPUT_LIMIT, Reply
from dagrep.agent.plan.nodes import Plan
from dagrep.agent.plan.parser import looks_like_plan
from dagrep.agent.record import CallRole
from dagrep.agent.retry import Failure


async def plan(turn: Turn) -> Step:
    if not turn.transcript.question:
        raise SetupError("The question is empty. Send it as the text of a user message.")
    await turn.look_around()
    if turn.settings.mode == "iterative":
        turn.take_route("iterative", "the iterative mode was chosen")
        return "iterative"
    turn.open_round()
    reply = await _ask_for_nodes(turn, "planner")
    if not turn.dag.jobs and not looks_like_plan(reply.text):
        turn.take_route("direct", "the planner needed no tools")
        turn.writer.verbatim(reply.text.strip().removeprefix("ANSWER:").strip())
        return turn.conclude("answered")
    await _repair(turn, "planner")
    if any(not job.problem for job in turn.dag.planned()):
        return "task_fetching_unit"
    problems = [job.problem for job in turn.dag.planned()] or ["no node could be read"]
    turn.take_route("iterative", f"the planner wrote no usable plan: {problems[0]}")
    turn.transcript.exchanges.clear()
    return "iterative"


async def join(turn: Turn, steps_left: int) -> Step:
    if turn.template and not template.doubt(turn.template, turn.dag):
        template.write(turn.template, turn.dag, turn.writer)
        return await turn.answered()
    model = (await turn.caller()).model
    if model.weak:
        from dagrep.agent.local.showing import show

        show(turn.transcript.question, turn.template, turn.dag, turn.writer)
        failed = any(job.status == "failed" for job in turn.dag.planned())
        return turn.conclude("limit") if failed else await turn.answered()
    if spent := turn.journal.spent(turn.settings):
        return turn.give_up(spent)
    limit = last_round(turn, steps_left)
    instruction = prompts.LAST_CALL if limit else prompts.ANSWER_OR_REPLAN
    if model.embedded:
        limit = "the embedded model plans only once"
        instruction = local_prompts.short_answer(turn.transcript.question)
    turn.show_evidence(model, instruction)
    reader = AnswerReader(turn, may_replan=not limit)
    reply = await turn.call("joiner", reader)
    if reader.replanned and not limit:
        turn.transcript.exchanges.append(Exchange(reply.text.strip()))
        return "replan"
    return await conclude(turn, reader, reply, limit)


async def replan(turn: Turn) -> Step:
    """The joiner's nodes are running already. The model is called only if they will not do."""
    await _repair(turn, "replan")
    return "task_fetching_unit"


async def conclude(turn: Turn, reader: AnswerReader, reply: Reply, limit: str | None) -> Step:
    if reader.replanned:
        return turn.give_up(limit or "the model asked for more, but called no tool", reader.reason)
    if reply.cut:
        return turn.conclude("limit", f"{OUTPUT_LIMIT}, so this answer is cut off.")
    return await turn.answered()


async def draft(turn: Turn) -> Plan:
    """The plan for the question, with nothing run."""
    await turn.look_around()
    turn.scheduler.open_round()
    turn.scheduler.pause()
    reply = await _ask_for_nodes(turn, "planner")
    if not turn.dag.jobs and not looks_like_plan(reply.text):
        return Plan((), reply.text.strip())
    written = await _repair(turn, "planner")
    if not written.nodes:
        raise PlanError("The model wrote no plan that could be read. Try another model.")
    return written


async def _repair(turn: Turn, role: CallRole) -> Plan:
    """Send invalid nodes back to the model, once, while the valid ones run. Closes the round."""
    dag = turn.dag
    problems = [(job.id, problem) for job, problem in dag.problems().items()]
    if (problems or not dag.planned(dag.round)) and not turn.journal.spent(turn.settings):
        write_nodes = prompts.WRITE_NODES[turn.settings.plan_format]
        instruction = prompts.repair(problems) if problems else write_nodes
        turn.transcript.exchanges[-1].instruction = instruction
        try:
            await _ask_for_nodes(turn, role)
        except Failure as failure:  # the valid nodes may still be enough
            turn.journal.warn(f"The plan could not be repaired. {failure}")
    turn.scheduler.close_round()
    return Plan(tuple(job.node for job in dag.planned(dag.round)), turn.template)


async def _ask_for_nodes(turn: Turn, role: CallRole) -> Reply:
    options: dict[str, Any] = {}
    reader = PlanReader(turn)
    if turn.mentions:
        from dagrep.agent.local.choices import recipe_grammar

        options["grammar"], reader = recipe_grammar(turn.mentions), RecipeReader(turn)
    elif (await turn.caller()).model.embedded:
        from dagrep.agent.local.grammar import plan_grammar

        options["grammar"] = plan_grammar(turn.embedded_tools())
    reply = await turn.call(role, reader, options=options)
    turn.transcript.exchanges.append(Exchange(reply.text.strip()))
    return reply
