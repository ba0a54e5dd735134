"""The profile of the embedded model, which is small and slow, and so is asked for little.

The first look does the finding. The model says in a sentence what a few lines hold, or writes one
query. Code checks either, and shows the evidence or says that there is no answer.
"""

from typing import Any

from dagrep.agent.answer import markdown, template
from dagrep.agent.answer.writer import AnswerWriter
from dagrep.agent.execute.dag import Dag
from dagrep.agent.local import prompts, queries
from dagrep.agent.local.offer import Offer, offer
from dagrep.agent.local.support import supporting
from dagrep.agent.model.caller import Reader, Reply
from dagrep.agent.profile import Look, Profile
from dagrep.agent.record import FindingRecord
from dagrep.agent.tokens import characters
from dagrep.tools.call.call import Call
from dagrep.tools.core.origin import Origin
from dagrep.tools.core.result import Row

NO_ANSWER = "I found no answer to this."
_ADVICE = (
    "The embedded model is small, and looks only once. Try the words that the files would use, or "
    "a better model: set a key such as OPENAI_API_KEY, or name one, as in `-m ollama:qwen3:8b`."
)
_LOOK_TOKENS, _REPLY_TOKENS = 300, 120
_ROWS = 15


class Embedded(Profile):
    plans_once = "the embedded model plans only once"
    takes_wishes = False

    @property
    def first_look_tokens(self) -> int:
        is_chosen = "first_look_tokens" in self.settings.model_fields_set
        return super().first_look_tokens if is_chosen else _LOOK_TOKENS

    def look(self, call: Call, question: str, earlier: str = "") -> Look:
        found = offer(call, question, earlier, characters(self.first_look_tokens))
        return Look(
            text=str(found),
            kept={**found.model_dump(mode="json"), "grammar": _grammar(found, question)},
            origins=tuple(Origin(path, n, n) for path, n, *_ in found.lines if n),
            findings=_records(found),
        )

    def instructions(self, iterative: bool) -> str:
        return prompts.READING + prompts.QUERYING

    def opening(self, instructions: str, today: str, look: Look, question: str) -> tuple[str, str]:
        task = prompts.QUERYING if Offer(**look.kept).tables else prompts.READING
        return task, prompts.question(look.text, question)

    def plan_options(self, look: Look) -> dict[str, Any]:
        return {"grammar": look.kept.get("grammar"), "max_tokens": _REPLY_TOKENS}

    def plan_reader(self, reader: Reader, look: Look, question: str) -> Reader:
        return _QueryReader(reader, Offer(**look.kept), question)

    def say(self, reply: str, look: Look, question: str, writer: AnswerWriter) -> None:
        lines = supporting(reply, question, Offer(**look.kept).lines)
        if not lines or reply.startswith(prompts.NONE):
            _decline(writer)
            return
        writer.prose(reply)
        writer.paragraph("")
        for path, number, text, _ in lines:
            if number:
                writer.quote(path, number, text)
            else:
                writer.verbatim(f"- {markdown.inline(text if path == '.' else f'{path}: {text}')}")

    def show(self, look: Look, dag: Dag, writer: AnswerWriter) -> bool:
        """The query's rows as they are, since a small model garbles what it retells."""
        job = dag.planned()[-1]
        if "query" not in job.args:  # the plan was edited, or is that of an earlier release
            for each in filter(dag.is_final, dag.planned()):
                writer.label(each)
                writer.table(each, limit=_ROWS)
            return True
        query, rows = str(job.args["query"]), job.result.rows
        views = [table for table in Offer(**look.kept).tables if table.nodes]
        for view in views:
            query = query.replace(view.source, f"({view.about})")
        if job.status != "completed":
            _decline(writer)
        elif _is_empty(rows, query):
            _decline(writer, f"Nothing matches {markdown.inline(query)}.")
        else:
            writer.table(job, limit=_ROWS)
            writer.paragraph(f"That is the result of {markdown.inline(query)}.")
            template.write_doubts([job], writer)
            if not views:  # a view says what it holds
                writer.sources_line()
        return True


class _QueryReader(Reader):
    """Passes on the plan that runs a query, once the query is whole and fits the question."""

    def __init__(self, plans: Reader, found: Offer, question: str) -> None:
        self._plans, self._tables, self._question = plans, found.tables, question

    def begin(self, iteration: int | None) -> None:
        self._plans.begin(iteration)

    def end(self, reply: Reply) -> int:
        table = queries.table_of(reply.text, self._tables)
        if reply.cut or not table or not queries.fits(reply.text, table, self._question):
            return 0
        self._plans.feed(queries.plan(reply.text, table))
        return self._plans.end(reply)


def _grammar(found: Offer, question: str) -> str:
    if found.tables:
        return queries.grammar(found.tables, question)
    return prompts.SENTENCE_GRAMMAR if found.lines else prompts.NONE_GRAMMAR


def _decline(writer: AnswerWriter, why: str = "") -> None:
    writer.paragraph(f"{NO_ANSWER} {why}".strip())
    writer.paragraph(_ADVICE)


def _is_empty(rows: list[Row], query: str) -> bool:
    """A count of none is as likely to come from a misspelled value."""
    values = rows[0].values() if rows else ()
    return all(v is None for v in values) or (rows == [{"count": 0}] and " WHERE " in query)


def _records(found: Offer) -> tuple[FindingRecord, ...]:
    numbers: dict[str, list[int]] = {}
    for line in found.lines:
        numbers.setdefault(line.path, []).append(line.number)
    passages = (
        FindingRecord(kind="passage", name=path, first_line=min(all), last_line=max(all))
        for path, all in numbers.items()
        if min(all)
    )
    tables = (FindingRecord(kind="table", name=table.name) for table in found.tables)
    return (*passages, *tables)
