"""`--plan-only`: the model writes a plan, and nothing runs."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

from dagrep.agent.engine import Engine
from dagrep.agent.loop import steps
from dagrep.agent.loop.turn import Turn
from dagrep.cli.display.view import View
from dagrep.cli.engine import load_model
from dagrep.cli.exits import Exit


async def draft(engine: Engine, history: Sequence[BaseMessage], question: str, view: View) -> Exit:
    load_model(engine)
    turn = Turn(engine, engine.open(), engine.settings, [*history, HumanMessage(question)])
    turn.journal.listen(view.show)
    return await view.watch(_write(turn))


async def _write(turn: Turn) -> None:
    try:
        plan = await steps.draft(turn)
    finally:
        await turn.cancel()
    if plan.nodes:
        turn.writer.text = plan.text()
    else:
        turn.journal.warn(f"There is no plan, since the model needed no tools: {plan.answer}")
    usable = plan.nodes and not any(job.problem for job in turn.dag.planned())
    turn.finish("answered" if usable else "limit")
