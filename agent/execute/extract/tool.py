"""The tool itself: from its arguments to items, and from what was found in them to rows."""

import asyncio
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import pydantic

from dagrep.agent import prompts
from dagrep.agent.execute.actions import ActionContext, Builtin, needs_the_engine
from dagrep.agent.execute.extract import items
from dagrep.agent.execute.extract.batches import Batches
from dagrep.agent.execute.extract.fields import Field, fields_of
from dagrep.agent.execute.extract.items import Item, Part
from dagrep.agent.execute.extract.quotes import Finding
from dagrep.agent.execute.llm_tool import Asker
from dagrep.agent.tokens import estimate
from dagrep.tools.call.tool import Columns, Tool, Traits
from dagrep.tools.core.arguments import STRING, Arguments, Role, taken_by, words_for
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.humanize import counted, first_few, quoted
from dagrep.tools.core.note import Note, doubt, gap, info
from dagrep.tools.core.origin import Origin, located, origin_of
from dagrep.tools.core.result import Result, Row
from dagrep.tools.rows.inputs import rows_of
from dagrep.tools.scope.targets import Paths, Target

# Why a row's fields are null although they may not be absent. It is there only if some row has one.
PROBLEM = "extract_problem"

# Rows with no other columns only name files, and it is the files that are meant.
_ABOUT_FILES = {"path", "type", "size", "modified", "count", "lines", "words", "bytes"}
_DESCRIPTION = (
    "have a model read each file, or each row of input (thousands; no FOR_EACH), and fill in "
    'fields such as {"party": "text", "due": "date", "total": "number", "risk": ["low", "high"], '
    '"paid": "boolean"}; with many=true, a row for each thing found '
    "-> path or the input's columns, and the fields"
)


class ExtractArguments(Arguments):
    synonyms = Arguments.synonyms | words_for(
        input="inputs rows data from", fields="schema columns", prompt="instruction instructions"
    )

    path: Paths = pydantic.Field((), description="File, folder, glob, list or reference")
    input: Annotated[Result, taken_by(rows_of, STRING), Role.ROWS] = pydantic.Field(
        default_factory=Result, description="An earlier result, in place of path"
    )
    fields: Annotated[tuple[Field, ...], taken_by(fields_of, {"type": "object"})] = pydantic.Field(
        description="For each name: text, number, date, boolean or a list of labels"
    )
    prompt: str = pydantic.Field("", description="What the fields mean")
    many: bool = pydantic.Field(False, description="A row for each thing found in an item")

    @pydantic.model_validator(mode="after")
    def _one_source(self) -> Self:
        if len({"path", "input"} & self.model_fields_set) != 1:
            raise ValueError("give either path or input")
        return self


class Extract(Builtin):
    def __init__(self) -> None:
        traits = Traits[ExtractArguments](local=False, calls_model=True)
        super().__init__(
            Tool("extract", _DESCRIPTION, ExtractArguments, needs_the_engine, _columns, traits)
        )

    async def run(self, arguments: ExtractArguments, context: ActionContext) -> Result:
        fields, many = arguments.fields, arguments.many
        read, given = await _items(arguments, context)
        columns = _with_fields(given.columns, fields)
        system = prompts.extract(map(str, fields), arguments.prompt, many)
        batches = Batches(fields, many, await Asker.of(system, context), context)
        readings = await asyncio.to_thread(lambda: [_Reading.of(item, batches) for item in read])
        await batches.settle(part for reading in readings for part in reading.parts)
        readings = await asyncio.to_thread(lambda: [r.gathered(batches, many) for r in readings])
        if disputed := [reading for reading in readings if reading.digest]:
            await batches.settle(reading.digest for reading in disputed if reading.digest)
            for reading in disputed:
                reading.decide(batches)
        if readings and all(reading.problem and not reading.findings for reading in readings):
            raise ToolError(f"no item could be read; {_some(readings, failed=True)}")
        rows = [row for reading in readings for row in reading.rows(fields, many)]
        if any(PROBLEM in row for row in rows):
            columns = (*dict.fromkeys((*columns, PROBLEM)),)
            for row in rows:
                row.setdefault(PROBLEM, None)
        result = Result(rows, columns, cached=bool(rows) and not batches.made_calls)
        return result.noting(*given.notes, *_notes(readings, fields))


@dataclass
class _Reading:
    """One item, and what was found in all its parts."""

    item: Item
    parts: list[Part]
    findings: list[Finding] = field(default_factory=list)
    # Why it, or a part of it, could not be read.
    problem: str | None = None
    # Where parts give different values for a field: those fields, and their passages together.
    disputed: set[str] = field(default_factory=set)
    digest: Part | None = None

    @classmethod
    def of(cls, item: Item, batches: Batches) -> Self:
        return cls(item, [*items.parts_of(item, batches.part_tokens)], problem=item.problem)

    def gathered(self, batches: Batches, many: bool) -> Self:
        for part in self.parts:
            if isinstance(found := batches.findings(part), str):
                self.problem = found
            else:
                self.findings += found
        if not many:  # what a part that failed says might overrule the others
            self.findings = [] if self.problem else [self._merged(batches.part_tokens)]
        return self

    def decide(self, batches: Batches) -> None:
        assert self.digest
        verdicts, [finding] = batches.findings(self.digest), self.findings
        for verdict in [] if isinstance(verdicts, str) else verdicts[:1]:
            for name in self.disputed & verdict.values.keys():
                _take(name, verdict, finding)

    def rows(self, fields: Sequence[Field], many: bool) -> Iterator[Row]:
        for finding in self.findings if self.findings or many else [Finding()]:
            row = {**self.item.row, **{f.name: finding.values.get(f.name) for f in fields}}
            if self.problem and not many:
                row[PROBLEM] = f"failed: {self.problem}"
            elif finding.unsupported:
                row[PROBLEM] = f"unsupported: {_listed(finding.unsupported)}"
            yield located(row, self._origin(finding))

    def _merged(self, tokens: int) -> Finding:
        merged, lines = Finding(), list[int]()
        for finding in self.findings:
            merged.unsupported = finding.unsupported | merged.unsupported
        for name in {name for finding in self.findings for name in finding.values}:
            giving = [finding for finding in self.findings if name in finding.values]
            # That one part does not say so is no word against another that does.
            giving = [finding for finding in giving if finding.values[name] is True] or giving
            if all(finding.values[name] == giving[0].values[name] for finding in giving):
                _take(name, giving[0], merged)
            else:
                self.disputed.add(name)
                merged.unsupported[name] = "parts of the text give different values"
                lines += (line for finding in giving for line in finding.places.get(name, ()))
        if lines and estimate((digest := items.around(self.item, lines)).text) <= tokens:
            self.digest = digest
        return merged

    def _origin(self, finding: Finding) -> Origin | None:
        origin, lines = origin_of(self.item.row), self.item.lines
        if origin is None:
            return None
        values = [*(origin.values or ())]
        for name in sorted(finding.values):
            first, last = (lines[index].number for index in finding.places.get(name, (0, 0)))
            if name in finding.places and last:
                values.append((name, first or last, last))
            else:  # a verdict on the item as a whole, or a value from its name
                values.append((name, origin.first_line, origin.last_line))
        origin = origin._replace(values=tuple(values))
        if origin.first_line or not (spans := [span for _, *span in values if span[0]]):
            return origin
        first, last = min(map(min, spans)), max(map(max, spans))
        section = bisect_right(self.item.sections, first, key=lambda section: section[0])
        part = self.item.sections[section - 1][1] if section else None
        return origin._replace(first_line=first, last_line=last, part=part).anchored(
            self.item.anchors
        )


async def _items(arguments: ExtractArguments, context: ActionContext) -> tuple[list[Item], Result]:
    """Also their columns, and notes on reading them."""
    given, paths = arguments.input, arguments.path
    if _names_files(given.columns):
        files = (row["path"] for row in given.rows if row.get("type", "file") == "file")
        paths = tuple(dict.fromkeys(Target(str(path)) for path in files if path))
    elif "input" in arguments.model_fields_set:
        items.require_few(len(given.rows), context)
        read = await asyncio.to_thread(lambda: [*map(items.of_row, given.rows)])
        return read, Result(columns=given.columns)
    read, notes = await items.of_files(paths, context) if paths else ([], [])
    if _names_files(given.columns):
        by_path = {row["path"]: row for row in given.rows}
        for index, item in enumerate(read):
            row = dict.fromkeys(given.columns) | by_path.get(item.row["path"], item.row)
            read[index] = replace(item, row=located(row, origin_of(item.row)))
    return read, Result(columns=given.columns or ("path",), notes=notes)


def _names_files(columns: Sequence[str]) -> bool:
    return "path" in columns and _ABOUT_FILES.issuperset(columns)


def _columns(written: Mapping[str, Any], given: Columns) -> Columns:
    given = given if "input" in written else ("path",)
    try:
        return given and (*_with_fields(given, fields_of(written.get("fields"))), PROBLEM)
    except ValueError:  # the fields hold a reference
        return None


def _with_fields(columns: tuple[str, ...], fields: Sequence[Field]) -> tuple[str, ...]:
    for each in fields:
        if each.name in (*columns, PROBLEM):
            raise ToolError(f"the rows have a column {each.name!r} already; rename that field")
    return (*columns, *(each.name for each in fields))


def _take(name: str, source: Finding, target: Finding) -> None:
    target.values[name] = source.values[name]
    target.unsupported.pop(name, None)
    if name in source.inferred:
        target.inferred[name] = source.inferred[name]
    if name in source.places:
        target.places[name] = source.places[name]


def _notes(readings: list[_Reading], fields: Sequence[Field]) -> Iterator[Note]:
    of_all = f"of {counted(len(readings), 'item')}"
    if failed := sum(bool(reading.problem) for reading in readings):
        some = _some(readings, failed=True)
        yield gap("items_failed", f"{failed:,} {of_all} failed, so totals lack them: {some}")
    findings = [finding for reading in readings for finding in reading.findings]
    if wrong := sum(len(finding.unsupported) for finding in findings):
        left = f"The text does not bear out {counted(wrong, 'value')}, so totals lack them"
        yield gap("unsupported", f"{left}: {_some(readings, failed=False)}")
    present = Counter(name for f in findings for name in (*f.values, *f.unsupported))
    for each in fields:
        if absent := len(findings) - present[each.name]:
            # A total may rest on it, and a model can overlook what is there.
            note = doubt if each.kind == "number" else info
            yield note("absent", f"{each.name} is absent in {absent:,} of {len(findings):,} rows")
        if inferred := [(r, f) for r in readings for f in r.findings if each.name in f.inferred]:
            reading, first = inferred[0]
            yield doubt(
                "inferred",
                f"{each.name} is the model's reading, not the text's words, in {len(inferred):,} "
                f"of {len(findings):,} rows, such as {quoted(str(first.values[each.name]))} for "
                f"{quoted(first.inferred[each.name])} in {_name(reading, readings.index(reading))}",
            )


def _some(readings: list[_Reading], *, failed: bool) -> str:
    """The names of a few of the items that went wrong, and the first one's reason."""
    reasons = {}
    for index, reading in enumerate(readings):
        wrong = (f.unsupported for f in reading.findings if f.unsupported)
        if reason := reading.problem if failed else _listed(next(wrong, {})):
            reasons[_name(reading, index)] = reason
    return f"{first_few([*reasons], 3)} ({next(iter(reasons.values())).rstrip('.')})"


def _name(reading: _Reading, index: int) -> str:
    row = reading.item.row
    place = ":".join(str(row[name]) for name in ("path", "line") if name in row)
    return place or f"row {index + 1:,}"


def _listed(unsupported: Mapping[str, str]) -> str:
    return "; ".join(f"{name}: {why}" for name, why in unsupported.items())
