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
    turn.run.journal.listen(view.show)
    return await view.watch(steps.draft(turn))
