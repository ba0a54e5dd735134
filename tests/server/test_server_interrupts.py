"""Answering a pause through the server's API, in the forms that Studio and the SDKs send."""

import asyncio

from support.plans import node
from support.servers import by_question, new_thread, question, record

PORT = node("node1", "grep", pattern=r"^port = (?P<port>\d+)")


async def pause(client, graph, text, **options):
    """The thread, its state, and the interrupt that it waits at."""
    thread = await new_thread(client)
    await client.runs.wait(thread, graph, input=question(text), **options)
    state = await client.threads.get_state(thread)
    assert state["next"] == ["approve"]
    return thread, state, state["tasks"][0]["interrupts"][0]


def edit(name, /, **args):
    return {"decisions": [{"type": "edit", "edited_action": {"name": name, "args": args}}]}


async def test_a_plan_is_approved_edited_or_rejected(client, model):
    reviewing = {"context": {"review_plan": True}}

    async def review(text, reply, **options):
        thread, _, interrupt = await pause(client, "dagrep", text, **reviewing)
        assert "TOOL: grep" in interrupt["value"]["action_requests"][0]["args"]["plan"]
        state = await client.runs.wait(thread, "dagrep", command={"resume": reply}, **options)
        return [(n["tool"], n["status"]) for n in record(state)["nodes"]]

    other_plan = edit("run_plan", plan=node("node1", "ls"))
    model.respond = by_question({text: [PORT, "Done."] for text in "abcde"})
    assert await asyncio.gather(
        review("a", "approve", **reviewing),
        review("b", other_plan, **reviewing),
        review("c", "reject", **reviewing),
        # A client need not repeat its context with the reply.
        review("d", other_plan),
        review("e", "reject"),
    ) == [
        [("grep", "completed")],
        [("ls", "completed")],
        [("grep", "skipped")],
        [("ls", "completed")],
        [("grep", "skipped")],
    ]


async def test_a_write_waits_for_its_decision_and_runs_once(client, model, folder):
    async def decide(name, reply):
        thread, state, interrupt = await pause(client, "noting", name)
        [action] = interrupt["value"]["action_requests"]
        assert (action["name"], action["args"]) == ("note", {"name": name, "text": "Port 8080"})
        note = folder / f"{name}.note"
        assert not note.exists()
        # A page addresses the interrupt by its id, and the checkpoint that it shows.
        resume = {
            "command": {"resume": {interrupt["id"]: reply}},
            "checkpoint": state["checkpoint"],
        }
        assert record(await client.runs.wait(thread, "noting", **resume))["answer"].startswith("Ok")
        return note.read_text() if note.exists() else None

    replies = {
        "yes": {"decisions": [{"type": "approve"}]},
        "changed": edit("note", name="changed", text="Port 80"),
        "no": "reject",
    }
    model.respond = by_question(
        {n: [PORT + node("node2", "note", name=n, text="Port #node1.port"), "Ok."] for n in replies}
    )
    notes = await asyncio.gather(*(decide(name, reply) for name, reply in replies.items()))
    assert notes == ["Port 8080\n", "Port 80\n", None]
