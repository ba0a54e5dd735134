"""The saved turn. tests/released also finishes the questions that version 1 paused."""

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from dagrep import SetupError
from dagrep.agent.engine import Engine
from dagrep.agent.execute.saved import SavedOutcome
from dagrep.agent.loop import steps
from dagrep.agent.loop.state import Progress, TurnState
from dagrep.agent.loop.transcript import Exchange
from dagrep.agent.loop.turn import Turn
from dagrep.tools.core.note import TIE
from dagrep.tools.core.origin import Origin, origin_of
from released import scenes
from support.plans import node


@pytest.mark.parametrize("name", scenes.EMBEDDED)
def test_version_1_loses_nothing(name, tmp_path):
    scenes.restore(name, tmp_path, scenes.OWN)
    with SqliteSaver.from_conn_string(str(tmp_path / scenes.OWN)) as saver:
        values = [each.checkpoint["channel_values"] for each in saver.list(None)]
    turns = [each["turn"] for each in values if each.get("turn")]
    assert turns
    for old in turns:
        new = TurnState.load(old).dump()
        assert (old.pop("v"), new["v"]) == (1, 2)
        assert TurnState.load(new).dump() == new
        flat = new | new["journal"] | new["work"] | {"folder_map": new["look"]["map"]}
        # Their form has changed, and tests/released compares what comes of them.
        for changed in ("nodes", "outcomes", "decisions"):
            assert len(flat[changed]) == len(old.pop(changed))
        del old["token"]
        assert scenes.like(flat, old) == old


async def test_a_restored_turn_saves_the_same_state_and_ends_alike(project, mock):
    mock.says(node("a", "grep", pattern="port") + "ANSWER: #a.text")
    engine = Engine(project)
    needs = (engine, engine.open(), engine.settings, [HumanMessage("Port?")])
    turn = Turn(*needs)
    assert (await steps.plan(turn), await steps.execute(turn)) == ("execute", "join")
    saved = turn.save().dump()
    assert "app.ini" in saved["look"]["map"]

    (project / "app.ini").unlink()
    restored = Turn(*needs, TurnState.load(saved))
    again = restored.save().dump()
    assert again["journal"].pop("elapsed_ms") >= saved["journal"].pop("elapsed_ms")
    assert again == saved
    for each in (turn, restored):
        assert await steps.join(each, steps_left=10) == "end"
        assert each.run.record.answer.startswith("port = 8080")


def test_bytes_in_a_providers_message_are_kept():
    state = TurnState(exchanges=[Exchange("", {"signature": b"\xff\x00"})])
    assert TurnState.load(state.dump()) == state


def test_progress_of_version_1_leaves_the_rest_of_the_journal():
    state = TurnState(journal={"route": "plan", "warnings": ["Careful."]})
    state.catch_up(Progress(outcomes={}, calls=[], tokens_spent=7, elapsed_ms=1.0))
    journal = state.journal
    assert (journal.route, journal.warnings, journal.tokens_spent) == ("plan", ["Careful."], 7)


def test_a_damaged_state_is_refused_with_the_place():
    with pytest.raises(SetupError, match=r"damaged at work\.round"):
        TurnState.load({"v": 2, "work": {"round": "many"}})


def test_an_outcome_of_version_1_keeps_its_tie_and_origins_when_saved_again():
    rows = [{"path": "a.py", "line": 2, "end_line": 9}, {"count": 3}]
    result = {"rows": rows, "columns": [], "notes": [TIE.text], "complete": True, "cut_tie": True}
    old = {"status": "completed", "result": result, "error": None, "not_chosen": False}
    saved = SavedOutcome.model_validate(old | {"digest": "", "started_ms": 1, "duration_ms": 2})
    again = SavedOutcome.model_validate(saved.model_dump(mode="json")).restored().result
    assert (again.rows, again.notes) == (rows, [TIE])
    assert [*map(origin_of, again.rows)] == [Origin("a.py", 2, 9, holds_text=False), None]
