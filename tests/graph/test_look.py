"""The first look within a question: the prompt, the record, the drawing and the trace."""

from langchain_core.messages import HumanMessage
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from dagrep import FilesystemAgent, create_graph
from dagrep.agent.engine import Engine
from dagrep.agent.loop import steps
from dagrep.agent.loop.state import TurnState
from dagrep.agent.loop.turn import Turn
from dagrep.export.text import to_text
from dagrep.export.vertices import Subject
from support.plans import node

QUESTION = "What is left to do in serve()?"


def test_it_follows_the_stable_prompt_and_can_settle_the_question(project, mock):
    mock.says("ANSWER: TLS (src/server.py:2), not src/main.py:2.", "ANSWER: Hello.")
    agent = FilesystemAgent(project)
    record, greeting = agent.chat(QUESTION), agent.chat("Hello")
    (system, asked), (same_system, greeted) = (each["messages"] for each in mock.requests)
    assert system == same_system
    assert "2:    # TODO: add TLS" in asked["content"]
    assert asked["content"].endswith(QUESTION)
    assert (greeted["content"], greeting.look) == ("Hello", None)

    assert (record.route, record.nodes) == ("direct", [])
    assert [each.verified for each in record.citations] == [True, False]
    assert record.look.findings[0].model_dump() == {
        "kind": "definition",
        "name": "src/server.py",
        "first_line": 1,
        "last_line": 4,
    }
    assert (
        to_text(Subject(QUESTION, record)).splitlines()[1].startswith("First look  src/server.py")
    )


def test_a_bare_answer_rests_on_what_the_look_showed(project, mock):
    mock.says("ANSWER: Yes.")
    assert FilesystemAgent(project).chat(QUESTION).sources[0].path == "src/server.py"


def test_a_budget_of_zero_turns_it_off(project, mock):
    mock.says("ANSWER: No idea.")
    assert FilesystemAgent(project, first_look_tokens=0).chat(QUESTION).look is None
    assert "TLS" not in str(mock.requests)


async def test_a_resumed_question_keeps_what_it_saw(project, mock):
    mock.says(node("a", "ls"), "TLS (src/server.py:2).")
    engine = Engine(project)
    needs = (engine, engine.open(), engine.settings, [HumanMessage(QUESTION)])
    turn = Turn(*needs)
    await steps.plan(turn)
    await steps.execute(turn)
    (project / "src/server.py").write_text("")

    resumed = Turn(*needs, TurnState.load(turn.save().dump()))
    await steps.join(resumed, 100)
    assert mock.requests[1]["messages"][1] == mock.requests[0]["messages"][1]
    assert resumed.run.record.look == turn.run.journal.facts.look
    assert resumed.run.record.citations[0].verified


async def test_a_trace_has_it_whole(project, mock):
    mock.says("ANSWER: TLS.")
    collector = RunCollectorCallbackHandler()
    await create_graph(project).ainvoke({"messages": [QUESTION]}, {"callbacks": [collector]})
    runs = list(collector.traced_runs)
    for each in runs:
        runs += each.child_runs
    (run,) = (each for each in runs if each.name == "first look")
    assert "add TLS" in run.outputs["found"]
