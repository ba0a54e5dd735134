"""The model's replies to a question, kept so that asking again need not call it.

A reply is kept under all that came before it: the question in its setting, the earlier replies,
and the evidence shown after each. So a plan is replayed and its nodes run again, and what followed
is replayed only for as long as the evidence is the same.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage

from dagrep.agent.execute.job import Job
from dagrep.agent.loop.run import Run
from dagrep.agent.loop.transcript import Exchange
from dagrep.agent.model.caller import Reply
from dagrep.agent.plan.shape import call_text
from dagrep.tools.cache.store import Entry, Kind, key_of
from dagrep.tools.look.folder_map import samples_in

_PATHS_OF_A_NODE = 200
_ANSWER = re.compile(r"^\W*ANSWER\W*:", re.IGNORECASE | re.MULTILINE)


class Replies:
    def __init__(self, run: Run, question: str, setting: str, folder_map: str) -> None:
        self._run, self._store = run, run.engine.store
        self._question, self._setting = question, setting
        self._data_tools = {name for name, a in run.dag.actions.items() if a.traits.reads_data}
        self._samples = samples_in(folder_map)
        # Of this turn, replayed or new.
        self._replies: dict[str, Entry] = {}

    def key(self, exchanges: Sequence[Exchange]) -> str:
        told = [(each.reply, each.evidence.texts, each.instruction) for each in exchanges]
        samples = [self._seen_for(each.reply) for each in exchanges]
        return key_of("reply", self._setting, told, samples)

    async def recall(self, key: str) -> Reply | None:
        found = await asyncio.to_thread(self._store.get, key)
        if found and found.value["samples"] != self._seen_for(found.value["reply"]):
            found = self._without_answer(found)
        if found is None:
            self._store.count("answer" if self._replies else "plan", "misses")
            return None
        self._store.count(found.kind, "hits", found.cost_ms)
        self._replies[key] = found
        return Reply(found.value["reply"], AIMessage(found.value["reply"]))

    def note(self, key: str, reply: str, cost_ms: float, planned: bool) -> None:
        kind: Kind = "plan" if planned else "answer"
        self._replies[key] = Entry(kind, self._question, self._value(reply), cost_ms)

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

    def _value(self, reply: str) -> dict[str, str]:
        return {"reply": reply, "samples": self._seen_for(reply)}

    def _seen_for(self, reply: str) -> str:
        """A digest of the folder map's sample rows that a reply may have drawn on."""
        reads_data = self._data_tools.intersection(re.findall(r"\w+", reply.lower()))
        return key_of([each for each in self._samples.items() if reads_data or each[0] in reply])

    def _without_answer(self, entry: Entry) -> Entry | None:
        """The nodes still hold, but words such as a currency may have come from the old sample."""
        nodes = _ANSWER.split(entry.value["reply"])[0]
        separable = entry.kind == "plan" and '"answer"' not in nodes.lower()
        return replace(entry, value=self._value(nodes)) if separable else None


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
