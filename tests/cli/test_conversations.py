"""The store of conversations."""

import asyncio
import logging
import resource
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from dagrep import SetupError, create_graph
from dagrep.conversations import VERSION, Conversations, StoreError
from dagrep.graphs.keeper import Keeper
from dagrep.graphs.write_log import WriteLog
from dagrep.tools.core.errors import ToolError
from support.plans import node

A, B = [Path("/a")], [Path("/b")]


async def test_conversations_are_listed_by_folder_and_last_use(home):
    async with Conversations.open(home) as store:
        first = await store.create(A, "first\n  question " + "x" * 200)
        second, other = await store.create(A, "second"), await store.create(B, "other")
        assert await store.latest(A) == second
        await store.touch(first.thread_id)
        await store.rename(second.thread_id, "'); DROP TABLE conversations; --")
    async with Conversations.open(home) as store:
        assert [c.title for c in await store.list(A)] == [
            "first question " + "x" * 65,
            "'); DROP TABLE conversations; --",
        ]
        assert (await store.list())[1] == other
        assert await store.latest([Path("/c")]) is None
    assert (home / "conversations").stat().st_mode & 0o777 == 0o700


async def test_compacting_keeps_the_messages_and_deleting_spares_the_others(home, project, mock):
    mock.respond = lambda _: "Fine."
    async with Conversations.open(home) as store:
        graph = create_graph(project, checkpointer=store.checkpointer)
        ids = [(await store.create(A, title)).thread_id for title in ("kept", "deleted")]
        kept, deleted = ({"configurable": {"thread_id": id}} for id in ids)
        for config in (kept, kept, deleted):
            await graph.ainvoke({"messages": [("user", "Hi")]}, config)
        await store.compact(ids[0])
        await store.delete(ids[1])
        [state] = [state async for state in graph.aget_state_history(kept)]
        assert [message.text for message in state.values["messages"]] == ["Hi", "Fine."] * 2
        assert not (await graph.aget_state(deleted)).values
        assert [conversation.title for conversation in await store.list()] == ["kept"]


async def test_one_conversation_is_held_by_one_at_a_time(home, caplog):
    caplog.set_level(logging.INFO, "dagrep")
    order = []

    async def hold(name):
        async with Conversations.open(home) as store, store.hold(name):
            order.append(name)

    async with Conversations.open(home) as store, store.hold("same"):
        waiting = asyncio.create_task(hold("same"))
        await hold("other")
        while "Waiting for another dagrep" not in caplog.text:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        order.append("released")
    await waiting
    assert order == ["other", "released", "same"]


async def test_many_can_open_a_new_store_at_once(home):
    async def add(number):
        async with Conversations.open(home) as store:
            await store.create(A, str(number))

    await asyncio.gather(*map(add, range(6)))
    async with Conversations.open(home) as store:
        assert len(await store.list()) == 6


async def test_a_newer_format_is_refused(home):
    (home / "conversations").mkdir()
    with closing(sqlite3.connect(home / "conversations/conversations.db")) as file:
        file.execute(f"PRAGMA user_version = {VERSION + 1}")
    with pytest.raises(SetupError, match="A newer dagrep"):
        async with Conversations.open(home):
            pass


async def test_a_home_that_is_no_folder_is_explained(home):
    (home / "file").touch()
    with pytest.raises(StoreError, match="set DAGREP_HOME"):
        async with Conversations.open(home / "file"):
            pass


@pytest.mark.slow
@pytest.mark.parametrize("room", [60_000, 100_000, 160_000])
def test_a_nearly_full_disk_costs_the_saving_and_not_the_answer(start, mock, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    mock.says("".join(node(f"n{n}", "grep", pattern=f".|{n}") for n in range(30)), "It is 8080.")
    process = start("--no-cache", "Which port?", preexec_fn=limit)
    out, err = process.communicate(timeout=90)
    assert (process.returncode, out.startswith("It is 8080.")) == (0, True), err
    assert "not saved" in err


async def test_a_write_that_cannot_be_recorded_says_that_it_did_not_run(home):
    async def claim(name):
        return True

    job = SimpleNamespace(key="1:a", tool="send", arguments={"text": "x"})
    async with Conversations.open(home) as store:
        log = WriteLog(Keeper(store.checkpointer, "t"), claim, None, "turn" * 5000, [])
        await store.checkpointer.conn.execute("PRAGMA max_page_count = 1")
        with pytest.raises(ToolError, match=r"was not run.*full"):
            await log.begin(job)
        assert log.writes == []


async def test_a_store_opens_when_it_cannot_grow(home):
    async with Conversations.open(home) as store:
        saved = await store.create(A, "saved")
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        size = (home / "conversations/conversations.db-wal").stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            async with Conversations.open(home) as second:
                listed = await second.list(A)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert listed == [saved]


async def test_what_found_no_room_is_saved_once_there_is_some(project, mock, home):
    async def ask(graph, text):
        await graph.ainvoke({"messages": [("user", text)]}, thread)

    mock.says("Long. " * 20_000, "Short.")
    async with Conversations.open(home) as store:
        id = (await store.create(A, "first")).thread_id
        thread = {"configurable": {"thread_id": id}}
        graph = create_graph(project, checkpointer=store.checkpointer)
        await store.checkpointer.conn.execute("PRAGMA max_page_count = 12")
        await ask(graph, "First?")
        assert "no room" in store.why_unsaved(id)
        await store.checkpointer.conn.execute("PRAGMA max_page_count = 100000")
        await ask(graph, "Second?")
        assert store.why_unsaved(id) is None
    async with Conversations.open(home) as store:
        saved = await store.checkpointer.aget(thread)
    texts = [message.text[:5] for message in saved["channel_values"]["messages"]]
    assert texts == ["First", "Long.", "Secon", "Short"]
