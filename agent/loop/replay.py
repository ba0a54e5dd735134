"""The model's replies to a question, kept so that asking again need not call it.

A reply is kept under all that came before it: the question in its setting, what the first look
found, the earlier replies, and the evidence shown after each. So a plan is replayed and its nodes
run again, and what followed is replayed only for as long as the evidence is the same.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage

from dagrep.agent.execute.job import Job
from dagrep.agent.loop.run import Run
from dagrep.agent.loop.transcript import Exchange
from dagrep.agent.model.caller import Reply
from dagrep.agent.plan.shape import call_text
from dagrep.agent.profile import Look
from dagrep.tools.cache.store import Entry, Kind, key_of

_PATHS_OF_A_NODE = 200


class Replies:
    def __init__(self, run: Run, question: str, setting: str, look: Look) -> None:
        self._run, self._store = run, run.engine.store
        self._question, self._setting = question, setting
        self._map = key_of(look.map)
        # Of this turn, replayed or new.
        self._replies: dict[str, Entry] = {}

    def key(self, exchanges: Sequence[Exchange]) -> str:
        told = [(each.reply, each.evidence.texts, each.instruction) for each in exchanges]
        return key_of("reply", self._setting, told)

    async def recall(self, key: str) -> Reply | None:
        found = await asyncio.to_thread(self._store.get, key)
        if found is None or found.value.get("map", self._map) != self._map:
            self._store.count("answer" if self._replies else "plan", "misses")
            return None
        self._store.count(found.kind, "hits", found.cost_ms)
        self._replies[key] = found
        return Reply(found.value["reply"], AIMessage(found.value["reply"]))

    def note(self, key: str, reply: str, cost_ms: float, planned: bool) -> None:
        kind: Kind = "plan" if planned else "answer"
        # The map's sizes change with any edit, and matter only to an answer that ran no node.
        value = {"reply": reply} | ({} if planned or self._replies else {"map": self._map})
        self._replies[key] = Entry(kind, self._question, value, cost_ms)

    async def keep(self) -> None:
        """After a full answer. A plan that failed is not kept, nor an answer from partial rows."""
        dag, sandbox = self._run.dag, self._run.sandbox
        jobs = list(dag.jobs.values())
        if not all(map(_repeatable, jobs)) or any(
            j.status == "failed" for j in dag.planned(dag.round)
        ):
            return
        whole = all(job.result.complete for job in jobs)
        entries = {key: e for key, e in self._replies.items() if whole or e.kind == "plan"}
        if entries:  # the last also tells what it rests on, for `dagrep cache show`
            key, last = entries.popitem()
            roots = [*map(str, sandbox.roots.paths)]
            nodes = {job.key: _outline(job) for job in dag.planned()}
            entries[key] = replace(last, value=last.value | {"roots": roots, "nodes": nodes})
        for key, entry in entries.items():
            await asyncio.to_thread(self._store.put, key, entry)


def _repeatable(job: Job) -> bool:
    return job.traits.repeatable(job.arguments)


def _outline(job: Job) -> dict[str, Any]:
    paths = dict.fromkeys(str(row["path"]) for row in job.result.rows[:10_000] if "path" in row)
    return {
        "call": f"{job.id} {call_text(job.record(), 80)}",
        "needs": list(job.inputs.values()),
        "entries": [key for each in job.children or [job] for key in each.result.entries],
        "paths": list(paths)[:_PATHS_OF_A_NODE],
    }
