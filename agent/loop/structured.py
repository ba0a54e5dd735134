"""The answer once more, as JSON of the caller's schema. Its caveats and citations stay behind."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dagrep.agent import prompts
from dagrep.agent.answer.filling import parts_of
from dagrep.agent.execute.dag import Dag
from dagrep.agent.execute.job import Job
from dagrep.agent.execute.llm_tool import Asker
from dagrep.agent.loop import evidence
from dagrep.agent.loop.turn import Turn
from dagrep.agent.plan.references import Reference
from dagrep.agent.retry import Failure
from dagrep.agent.wanted import ResponseFormat
from dagrep.tools.cache.call_cache import Stopwatch
from dagrep.tools.core.errors import ToolError

_FENCED = re.compile(r"(?ms)^```\w*\s*(.*)^```")
_CANNOT = re.compile(r"\W*CANNOT\W*(.*)")


async def shape(turn: Turn, format: ResponseFormat) -> Any:
    """Raises Failure if the model cannot give a valid value, even with one repair."""
    run = turn.run
    for value in _as_it_is(run.writer.used if run.writer.filled else [], format.schema):
        if not format.problems(value):
            return value
    seen = evidence.gather(run.dag, run.dag.round, (await turn.profile()).evidence_tokens)
    prompt = prompts.to_shape(turn.question, run.writer.text, seen.texts.values())
    asker = await Asker.of(prompts.shape(format.schema), run.executor.context)
    [kept], repair, watch = await asker.recall([prompt]), "", Stopwatch()
    for _ in range(2):
        text = kept or await _reply(asker, prompt + repair)
        filler = _Filler(run.dag)
        try:
            value = filler.filled(_json(text))
            problems = format.problems(value)
        except (ValueError, ToolError, RecursionError) as error:
            problems = str(error)
        if not problems:
            await asker.keep({} if kept else {prompt: text}, watch)
            turn.state.gaps += _retyped(seen, filler.used, value, run.dag)
            return value
        kept, repair = None, prompts.reshape(text, problems)
    raise Failure(f"The answer does not fit the schema, even after a repair: {problems}.")


def _as_it_is(used: list[Job], schema: dict[str, Any]) -> Iterator[Any]:
    """The answer's one result, if its columns are just the schema's: that takes no call."""
    for result in [job.result for job in used] if len(used) == 1 else ():
        if len(result.rows) == 1 and {*result.columns} == {*schema.get("properties", ())}:
            yield dict(result.rows[0])
        items = schema.get("items")
        if isinstance(items, dict) and {*result.columns} == {*items.get("properties", ())}:
            yield [*map(dict, result.rows)]


async def _reply(asker: Asker, prompt: str) -> str:
    try:
        reply = await asker.call(lambda: prompt)
    except ToolError as error:
        raise Failure(f"The answer could not be put into the schema: {error}.") from error
    if reply.cut:
        raise Failure(f"The answer in the schema's form was cut off, since {reply.cut}.")
    if refusal := _CANNOT.match(reply.text):
        raise Failure(f"The answer lacks what the schema requires: {refusal[1][:300]}")
    return reply.text


def _json(text: str) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is no JSON")

    fenced = _FENCED.search(text)
    try:
        return json.loads(fenced[1] if fenced else text, parse_constant=refuse)
    except json.JSONDecodeError as error:
        raise ValueError(f"the reply is not JSON ({error})") from error


def _retyped(seen: evidence.Evidence, used: set[Job], value: Any, dag: Dag) -> Iterator[str]:
    """A list that the model wrote out itself can hold only the rows that it saw."""
    for key, count in seen.shown.items() if "[" in json.dumps(value) else ():
        if (job := dag.jobs[key]) not in used:
            yield f"the JSON rests on {count:,} of {len(job.result.rows):,} rows of {job.id}"


class _Filler:
    """Puts values in place of references, so that the model need not see or retype every row."""

    def __init__(self, dag: Dag) -> None:
        self._dag = dag
        self.used: set[Job] = set()

    def filled(self, value: Any, row: int | None = None) -> Any:
        if isinstance(value, dict):
            return {name: self.filled(each, row) for name, each in value.items()}
        if isinstance(value, list):
            jobs = {*self._repeated_for(value[0])} if len(value) == 1 and row is None else set()
            if len(jobs) == 1:
                return [self.filled(value[0], n) for n in range(len(jobs.pop().result.rows))]
            return [self.filled(each, row) for each in value]
        if not (found := self._reference(value)):
            return value
        reference, job = found
        if reference.column is None:
            return [*map(dict, job.result.rows)] if row is None else dict(job.result.rows[row])
        if row is None or reference.counts_rows:
            return reference.data(job.result).one()
        job.result.require(reference.column)
        return job.result.rows[row].get(reference.column)

    def _repeated_for(self, value: Any) -> Iterator[Job]:
        for each in value.values() if isinstance(value, dict) else ():
            yield from self._repeated_for(each)
        if (found := self._reference(value)) and not found[0].counts_rows:
            yield found[1]

    def _reference(self, value: Any) -> tuple[Reference, Job] | None:
        parts = parts_of(value, self._dag) if isinstance(value, str) else []
        if len(parts) != 1 or isinstance(reference := parts[0], str):
            return None
        job = self._dag.newest(reference.id)
        if job is None or job.status != "completed":
            raise ToolError(f"{reference} has no result")
        self.used.add(job)
        return reference, job
