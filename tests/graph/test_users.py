"""`root=` as a function of the user and the thread."""

from types import SimpleNamespace

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command

from dagrep import FilesystemAgent, SetupError, create_graph
from support.plans import node

QUESTION = {"messages": [("user", "What is in my notes?")]}
NOTES = node("node1", "cat", path="notes.txt")


@pytest.fixture
def folders(tmp_path):
    for name in ("ada", "bob"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.txt").write_text(f"{name} was here\n")
    return tmp_path


def as_user(name, thread="1", **fields):
    user = name and SimpleNamespace(identity=name, **fields)
    return {"configurable": {"thread_id": thread, "langgraph_auth_user": user}}


def record(state):
    return state["messages"][-1].response_metadata["dagrep"]


def test_each_user_has_a_folder(folders, mock):
    async def root(user, thread):
        return folders / user.identity

    graph = create_graph(root)
    mock.says(*[NOTES + "ANSWER: #node1.text"] * 2)
    for name in ("ada", "bob"):
        assert record(graph.invoke(QUESTION, as_user(name)))["answer"].startswith(f"{name} was")


def test_users_share_no_cache_even_of_one_folder(folders, mock, home):
    graph = create_graph(lambda user, thread: folders / "ada")
    plan = node("node1", "search", query="here") + node("node2", "llm", prompt="#node1")
    mock.says(*[plan, "Short.", "It is short."] * 2)
    runs = [record(graph.invoke(QUESTION, as_user(name))) for name in ("ada", "../bob", "ada")]
    assert [run["usage"]["model_calls"] for run in runs] == [3, 3, 0]
    assert [path.name for path in home.iterdir()] == ["users"]
    assert len([*home.glob("users/*/cache/cache.db")]) == 2


def test_other_users_caches_are_withheld_from_a_folder_that_holds_them(folders, mock):
    graph = create_graph(lambda user, thread: folders, home=folders / "data")
    mock.says(*[node("node1", "find", path=".") + "ANSWER: #node1"] * 2)
    graph.invoke(QUESTION, as_user("ada"))
    answer = record(graph.invoke(QUESTION, as_user("bob")))["answer"]
    assert "notes.txt" in answer and "cache.db" not in answer


@pytest.mark.parametrize(
    "config",
    [
        as_user(None, "ada"),
        as_user("anonymous", "ada", is_authenticated=False),
        as_user("eve", "missing"),
        as_user("eve", "../ada"),
        as_user("eve", ".."),
    ],
)
def test_without_a_folder_the_answer_says_so_and_names_no_path(folders, mock, config):
    (folders / "threads/ada").mkdir(parents=True)
    graph = create_graph(lambda user, thread: user.identity and folders / "threads" / thread)
    refused = record(graph.invoke(QUESTION, config))
    assert (refused["status"], mock.requests) == ("error", [])
    assert refused["answer"] == "There is no folder for this user. Ask whoever runs the server."


def test_the_function_is_asked_again_after_a_pause(folders, mock):
    allowed = {"ada": folders / "ada"}
    graph = create_graph(
        lambda user, thread: allowed.get(user.identity, ""),
        checkpointer=InMemorySaver(),
        review_plan=True,
    )
    mock.says(NOTES)
    assert "__interrupt__" in graph.invoke(QUESTION, as_user("ada"))
    allowed.clear()
    assert "no folder" in record(graph.invoke(Command(resume="approve"), as_user("ada")))["answer"]


def test_an_agent_has_no_users(folders):
    with pytest.raises(SetupError, match="Only create_graph"):
        FilesystemAgent(lambda user, thread: folders)


@pytest.mark.parametrize("way", ["context", "config", "input"])
def test_a_run_is_told_that_its_root_and_rules_were_not_applied(folders, mock, way):
    wishes = {"root": str(folders / "bob"), "deny": ["notes.txt"]}
    ways = {"context": wishes, "config": {"configurable": wishes}, "input": QUESTION | wishes}
    mock.says(NOTES + "ANSWER: #node1.text")
    answered = record(create_graph(folders / "ada").invoke(**{"input": QUESTION, way: ways[way]}))
    assert answered["answer"].startswith("ada was here")
    told = [warning.partition(":")[0] for warning in answered["warnings"]]
    assert told == ["`root` was not applied", "`deny` was not applied"]


def test_a_root_in_the_input_is_not_kept_for_the_next_question(folders, mock):
    mock.says("One.", "Two.")
    graph = create_graph(folders / "ada", checkpointer=InMemorySaver())
    assert record(graph.invoke(QUESTION | {"root": "/"}, as_user("ada")))["warnings"]
    assert not record(graph.invoke(QUESTION, as_user("ada")))["warnings"]
    shown = graph.get_input_jsonschema()
    assert list(shown["properties"]) == shown["required"] == ["messages"]


def test_a_hosts_own_key_named_root_is_left_alone(folders, mock):
    class Host(MessagesState):
        root: str

    mock.says("One.", "Two.")
    parent = StateGraph(Host).add_node("files", create_graph(folders)).set_entry_point("files")
    state = parent.compile().invoke(QUESTION | {"root": "x"})
    assert (state["root"], record(state)["warnings"]) == ("x", [])
    own = create_graph(folders, state_schema=Host)
    assert not record(own.invoke(QUESTION | {"root": "x"}))["warnings"]
