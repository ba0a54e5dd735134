"""Whole runs in their conversation, and follow-ups that build on them."""

import io
import json
import zipfile

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from dagrep import DagrepError, FilesystemAgent, create_graph
from dagrep.agent.kept import KeptRun, NotKeptError
from dagrep.conversations import Conversations
from dagrep.graphs.keeper import Keeper
from dagrep.tools.core.origin import origin_of
from support.mock_openai import tool_calls
from support.plans import node
from support.servers import question, record

LINES = node("node1", "grep", pattern="^row", path="big.txt") + "ANSWER:\n#node1"
COUNT = node("node1", "count", input="#prev1") + "ANSWER: #node1.count lines."


@pytest.fixture(autouse=True)
def big(project):
    (project / "big.txt").write_text("".join(f"row {n} {'x' * 100}\n" for n in range(1, 3001)))


def thread(name="a"):
    return {"configurable": {"thread_id": name}}


async def test_a_follow_up_has_every_row_after_a_restart_and_no_other_thread_does(
    project, mock, home
):
    mock.says(LINES, COUNT, "Which ones?")
    async with Conversations.open(home) as store:
        graph = create_graph(project, checkpointer=store.checkpointer)
        kept = record_of(await graph.ainvoke(question("Rows?"), thread()))["kept"]
        await store.compact("a")
    (project / "big.txt").unlink()
    async with Conversations.open(home) as store:
        graph = create_graph(project, checkpointer=store.checkpointer)
        state = await graph.ainvoke(question("How many?"), thread())
        assert state["messages"][-1].text.replace(",", "").startswith("3000 lines.")
        assert "#prev1 (from grep), 3,000 rows: path (big.txt), line (1)" in mock.told()

        await graph.ainvoke({"messages": [*state["messages"], ("user", "And?")]}, thread("b"))
        assert "#prev1" not in mock.told()

        run = await Keeper(store.checkpointer, "a").get(kept)
        assert origin_of(run.result("node1").rows[-1])[:3] == ("big.txt", 3000, 3000)
        await store.delete("a")
        with pytest.raises(NotKeptError):
            await Keeper(store.checkpointer, "a").get(kept)


@pytest.mark.parametrize(
    ("query", "lines"),
    [
        ("SELECT sum(line) n FROM #prev1 WHERE line IN (7, 8, 20)", "7-8, 20"),
        ("SELECT line n FROM #prev1 ORDER BY line DESC LIMIT 1", "3000"),
        ("SELECT count(*) + 1 n FROM #prev1 WHERE line < 0", "1-3000"),
        ("SELECT line n FROM #prev1 WHERE line = (SELECT max(line) FROM #prev1)", "1-3000"),
    ],
)
def test_a_query_cites_only_the_earlier_rows_that_it_chose(project, mock, query, lines):
    mock.says(LINES, node("node1", "sql", query=query) + "ANSWER: #node1.n", "None.")
    agent = FilesystemAgent(project)
    history = [("user", "Rows?"), ("assistant", agent.chat("Rows?").answer)]
    history = [{"role": role, "content": content} for role, content in history]
    assert agent.chat("Those?", history=history).answer.endswith(f"Sources: big.txt:{lines}")


def record_of(state):
    return record({"messages": [state["messages"][-1].model_dump()]})


@pytest.mark.slow
async def test_the_oldest_runs_make_room_and_one_too_large_says_so(project, mock):
    saver = InMemorySaver()
    graph = create_graph(project, checkpointer=saver, kept_mb=1)
    mock.says(
        LINES, LINES, node("node1", "cat", path="huge.txt") + "ANSWER:\n#node1", COUNT, "Some."
    )
    (project / "huge.txt").write_text(("y" * 200 + "\n") * 10_000)
    first, second = [record_of(await graph.ainvoke(question(q), thread())) for q in "12"]
    keeper = Keeper(saver, "a")
    with pytest.raises(NotKeptError, match="DAGREP_KEPT_MB"):
        await keeper.get(first["kept"])
    assert len((await keeper.get(second["kept"])).result("node1").rows) == 3000

    await graph.ainvoke(question("3"), thread())
    answer = (await graph.ainvoke(question("How many?"), thread()))["messages"][-1].text
    assert "of its 10,000 rows were kept" in answer


@pytest.mark.slow
async def test_a_full_disk_costs_the_keeping_and_not_the_answer(project, mock, home):
    (project / "big.txt").write_text("".join(f"row {hash(str(n))}\n" for n in range(60_000)))
    mock.says(LINES)
    async with Conversations.open(home) as store:
        await store.checkpointer.conn.execute("PRAGMA max_page_count = 100")
        graph = create_graph(project, checkpointer=store.checkpointer)
        saved = record_of(await graph.ainvoke(question("Rows?"), thread()))
        assert (saved["status"], saved["kept"]) == ("answered", None)
        assert "could not be kept: database or disk is full" in saved["warnings"][0]
        assert len((await graph.aget_state(thread())).values["messages"]) == 2


def test_a_follow_up_survives_a_pause_and_stricter_rules_end_it(project, mock):
    saver = InMemorySaver()
    mock.says(LINES, LINES, COUNT, "No.")
    for name in "ab":
        create_graph(project, checkpointer=saver, cache=False).invoke(
            question("Rows?"), thread(name)
        )
    reviewing = create_graph(project, checkpointer=saver, review_plan=True)
    assert "__interrupt__" in reviewing.invoke(question("How many?"), thread())
    state = reviewing.invoke(Command(resume="approve"), thread())
    assert state["messages"][-1].text.replace(",", "").startswith("3000 lines.")

    create_graph(project, checkpointer=saver, deny=["big.*"]).invoke(question("And?"), thread("b"))
    assert "#prev1" not in mock.told()


@pytest.mark.parametrize(
    ("replies", "settings", "rows"),
    [
        ([COUNT], {}, [{"count": 3000}]),
        (
            [node("n1", "sql", query="SELECT max(line) m FROM #prev1") + "ANSWER: #n1.m"],
            {},
            [{"m": 3000}],
        ),
        ([node("prev1", "find", path="app.ini") + COUNT], {}, [{"count": 1}]),
        (
            [COUNT.replace("ANSWER", node("prev1", "find", path="app.ini") + "ANSWER")],
            {},
            [{"count": 1}],
        ),
        (
            [tool_calls(("count", {"input": "#prev1"})), "Many."],
            {"mode": "iterative"},
            [{"count": 3000}],
        ),
    ],
)
@pytest.mark.slow
def test_python_follows_up_when_the_history_ends_with_the_last_run(
    project, mock, replies, settings, rows
):
    agent = FilesystemAgent(project, **settings)
    grep = tool_calls(("grep", {"pattern": "^row", "path": "big.txt"}))
    mock.says(*([grep, "#node1"] if settings else [LINES]), *replies, "Which?")
    first = agent.chat("Rows?")
    assert (len(first.nodes[0].rows), len(agent.rows()), len(agent.rows("node1"))) == (
        10,
        3000,
        3000,
    )
    assert agent.chat("How many?", [("user", "Rows?"), ("ai", first.answer)]).status == "answered"
    assert agent.rows() == rows

    agent.chat("And?", [("user", "Somebody else's"), ("ai", "conversation")])
    assert "#prev1" not in mock.told()


def test_rows_says_what_is_wrong(project):
    agent = FilesystemAgent(project)
    with pytest.raises(DagrepError, match="Nothing has run yet"):
        agent.rows()
    agent.run_plan(node("node1", "cat", path="absent"))
    for name, why in ((None, "no table"), ("node1", "has no result"), ("nod1", "mean 'node1'")):
        with pytest.raises(DagrepError, match=why):
            agent.rows(name)


def test_a_newer_or_damaged_run_is_refused_in_words():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("run.json", json.dumps({"v": 2}))
    for packed, why in ((file.getvalue(), "newer dagrep"), (b"PK", "damaged")):
        with pytest.raises(NotKeptError, match=why):
            KeptRun.unpack(packed)
