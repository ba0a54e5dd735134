"""The jobs of one question, and what each id means. Strict about meaning, and runs nothing."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from dagrep.agent.execute.actions import Action
from dagrep.agent.execute.job import Job, job_key
from dagrep.agent.plan.nodes import Node, node_id
from dagrep.agent.plan.references import ITEM, Reference, references_in, split
from dagrep.tools.call.tool import Columns
from dagrep.tools.core.arguments import Role
from dagrep.tools.core.errors import ToolError, unknown
from dagrep.tools.core.result import Result, Row


class Dag:
    def __init__(self, actions: Mapping[str, Action]) -> None:
        self.actions = actions
        self.jobs: dict[str, Job] = {}
        self.round = 0
        # Every name that `#name` refers to. A plan that is known whole declares its ids up front.
        self.ids: set[str] = set()
        self._dependents: dict[str, dict[str, Job]] = defaultdict(dict)
        self._declared = 0

    def planned(self, round: int | None = None) -> list[Job]:
        """The jobs that a plan declared, without the items of a FOR_EACH."""
        return [job for job in self.jobs.values() if not job.parent and round in (None, job.round)]

    def newest(self, id: str) -> Job | None:
        keys = (job_key(round, id) for round in range(self.round, 0, -1))
        return next((self.jobs[key] for key in keys if key in self.jobs), None)

    def sources(self, job: Job) -> list[Job]:
        return [self.jobs[key] for key in job.inputs.values() if key in self.jobs]

    def dependents(self, job: Job) -> list[Job]:
        return list(self._dependents[job.key].values())

    def is_final(self, job: Job) -> bool:
        """Whether its result is an end of the plan, rather than a step on the way."""
        return not any(
            other.round == job.round and other.result.rows and job.id in other.reads
            for other in self.dependents(job)
        )

    def ancestors(self, jobs: Iterable[Job]) -> list[Job]:
        """The jobs themselves, and all that they rest on."""
        return _reach(jobs, self.sources)

    def descendants(self, job: Job) -> list[Job]:
        """The job itself, then all that rests on it."""
        return _reach([job], self.dependents)

    def add(self, node: Node, iteration: int | None, bound: Mapping[str, str] = {}) -> Job:
        """Declare a node. An invalid one is declared too, with its `problem`."""
        if job_key(self.round, node.id) in self.jobs:
            problem = f"the id {node.id} is already taken; give each node its own"
            node = replace(
                node, id=f"{node.id}_{self._declared + 1}", problem=problem, misnamed=True
            )
        self._declared += 1
        job = Job(node, self.round, iteration, args=node.args, position=(self._declared, 0))
        self.compile(job, bound)
        self.ids.add(job.id)
        self.jobs[job.key] = job
        return job

    def compile(self, job: Job, bound: Mapping[str, str] = {}) -> None:
        """Check a job against those that it needs. Again, when one of them has been replaced."""
        job.problem = None
        try:
            self._compile(job, bound)
        except ToolError as error:
            job.problem = _placed(job.node, str(error))
        for key in job.inputs.values():
            self._dependents[key][job.key] = job

    def add_item(self, parent: Job, index: int, item: Row) -> Job:
        node = Node(f"{parent.id}[{index}]", parent.node.tool)
        position = (parent.position[0], index + 1)
        job = replace(parent, node=node, parent=parent, item=item, position=position)
        self.jobs[job.key] = job
        return job

    def remove(self, job: Job) -> None:
        del self.jobs[job.key]
        for key in job.inputs.values():
            self._dependents[key].pop(job.key, None)

    def problems(self) -> dict[Job, str]:
        """What is wrong with this round, supposing that no more nodes come."""
        jobs = {job.key: job for job in self.planned(self.round) if not job.outcome}
        found = {job: job.problem for job in jobs.values() if job.problem}
        for job in jobs.values():
            for id, key in job.inputs.items():
                if key not in self.jobs:
                    others = sorted(self.ids - {job.id, id})
                    found.setdefault(job, _placed(job.node, unknown("node", id, others)))
        needs = {key: jobs.keys() & job.inputs.values() for key, job in jobs.items()}
        while cycle := _find_cycle(needs):
            path = " → ".join(jobs[key].id for key in cycle)
            for key in cycle:
                needs[key] = set()
                found.setdefault(jobs[key], _placed(jobs[key].node, f"a cycle: {path}"))
        return found

    def visible_ids(self, job: Job) -> "_Names":
        return _Names(self.ids, {*job.inputs, *([ITEM] if job.node.for_each or job.parent else [])})

    def _compile(self, job: Job, bound: Mapping[str, str]) -> None:
        node = job.node
        for id in (*node.depends_on, node.for_each, node.when, node.unless):
            if id and id != ITEM:
                self._bind(job, id, bound)
        if node.problem:
            raise ToolError(node.problem)
        action = job.action = self.actions.get(node.tool) or self.actions.get(node.tool.lower())
        if not action:
            raise ToolError(unknown("tool", node.tool, self.actions))
        job.args = action.canonical(node.args)
        for id in _complete_inputs(job, action):
            self._bind(job, id, bound)
        implied = (ITEM,) if node.for_each else node.depends_on
        default, written = (
            action.traits.default_input,
            references_in(job.args, self.visible_ids(job)),
        )
        if default and len(implied) == 1 and not any(written):
            job.args.setdefault(default, _spell(implied[0]))
        deferred: set[str] = set()
        input_columns: Columns = None
        for name, value in job.args.items():
            references = self._references(job, value, bound)
            if references:
                deferred.add(name)
            if action.role(name) is Role.ROWS and len(references) == 1:
                [only] = references
                input_columns = (only.column,) if only.column else self._columns(job, only.id)
        columns = action.check(job.args, deferred, input_columns)
        if node.for_each:
            job.reads.add(node.for_each)
            carried = self._columns(job, ITEM)
            columns = None if columns is None or carried is None else (*columns, *carried)
        job.columns = columns

    def _references(self, job: Job, value: Any, bound: Mapping[str, str]) -> list[Reference]:
        if not isinstance(value, str | list | dict):
            return []
        ids = self.visible_ids(job)
        for reference in references_in(value, ids):
            if reference.id != ITEM or not job.node.for_each:
                self._bind(job, reference.id, bound)
                job.reads.add(reference.id)
        if isinstance(value, str) and re.fullmatch(r"#item(\.\w+)?", value) and ITEM not in ids:
            raise ToolError("#item needs a FOR_EACH line")
        references = list(references_in(value, ids, lambda id: self._columns(job, id) or ()))
        for reference in references:
            reference.data(Result(columns=self._columns(job, reference.id) or ()))
        return references

    def _bind(self, job: Job, id: str, bound: Mapping[str, str]) -> None:
        """An id means the newest node declared under it, or else one that is still to come."""
        if id not in job.inputs:
            newest = self.newest(id)
            job.inputs[id] = bound.get(id) or (newest.key if newest else job_key(self.round, id))

    def _columns(self, job: Job, id: str) -> Columns:
        source = self.jobs.get(job.inputs.get((id == ITEM and job.node.for_each) or id, ""))
        if source is None:
            return None
        # Within a round, what is reported must not depend on what happens to have ended.
        return (source.round < job.round and source.result.columns) or source.columns


class _Names:
    """The union of two sets, without the cost of building it for every node."""

    def __init__(self, shared: set[str], own: set[str]) -> None:
        self._shared, self._own = shared, own

    def __contains__(self, name: object) -> bool:
        return name in self._own or name in self._shared


def _complete_inputs(job: Job, action: Action) -> list[str]:
    """Give a row tool the input that its plan left implied, and name the ids that it takes."""
    ids = []
    for name, schema in action.schema["properties"].items():
        if action.role(name) is not Role.ROWS:
            continue
        several = schema.get("type") == "array"
        waits_for = list(job.node.depends_on)
        given = name in job.args or Role.PATHS in map(action.role, job.args)
        if not given and waits_for and (several or len(waits_for) == 1):
            job.args[name] = waits_for if several else waits_for[0]
        value = job.args.get(name)
        written = value if isinstance(value, list) else [value]
        # Such an argument cannot be text, so `node1` and an id yet to come are references.
        named = [
            re.fullmatch(r"#?([\w-]+)", text) if isinstance(text, str) else None for text in written
        ]
        ids += [id for match in named if match and (id := node_id(match[1])) != ITEM]
        spelled = [
            _spell(match[1]) if match else text for match, text in zip(named, written, strict=True)
        ]
        if value is not None:
            job.args[name] = spelled if isinstance(value, list) else spelled[0]
    return ids


def _spell(id: str) -> str:
    return f"#{id}" if split(f"#{id}", {id}) != [f"#{id}"] else f"${id}.output"


def _reach(start: Iterable[Job], neighbours: Callable[[Job], list[Job]]) -> list[Job]:
    found = dict.fromkeys(start)
    stack = list(found)
    while stack:
        fresh = [job for job in neighbours(stack.pop()) if job not in found]
        found.update(dict.fromkeys(fresh))
        stack += fresh
    return list(found)


def _find_cycle(needs: Mapping[str, set[str]]) -> list[str] | None:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(error.args[1])
    return None


def _placed(node: Node, message: str) -> str:
    return f"{node.place}: {message}" if node.place else message
