"""One planning call about a made-up folder, which shows whether a model is fit for the work."""

from dataclasses import dataclass

from langchain_core.messages import HumanMessage

from dagrep.agent.engine import Engine
from dagrep.agent.events import Listener
from dagrep.agent.loop import steps
from dagrep.agent.loop.turn import Turn
from dagrep.agent.record import ModelCall

# Too long to be shown whole, so the question needs a plan.
FILES = {"orders.csv": "city,amount\n" + "".join(f"C{n % 40},{n % 97}\n" for n in range(2_000))}
_QUESTION = "What is the total amount of all the orders?"


@dataclass(frozen=True)
class Trial:
    call: ModelCall
    streamed: bool
    # Why the reply is no usable plan, if it is not.
    problem: str | None
    warnings: list[str]


async def try_planning(engine: Engine, listener: Listener) -> Trial:
    """`engine` is about a folder of FILES. Nothing of the plan runs. Raises DagrepError."""
    settings = engine.settings.model_copy(update={"cache": False, "retries": 0})
    turn = Turn(engine, await engine.sandbox(), settings, [HumanMessage(_QUESTION)])
    run = turn.run
    run.journal.listen(listener)
    try:
        await turn.look()
        turn.open_round()
        run.scheduler.pause()
        reply = await steps.ask_for_nodes(turn, "planner")
    finally:
        await run.cancel()
    words = " ".join(reply.text.split())[:80]
    problems = [*run.dag.problems().values()] if run.dag.jobs else [f"it replied {words!r}"]
    facts = run.journal.facts
    problem = reply.cut or next(iter(problems), None)
    return Trial(facts.calls[-1], reply.pieces > 1, problem, facts.warnings)
