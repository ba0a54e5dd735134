"""What a command leaves besides its answer: a table or a chart, a plan, and the verdict of a check.

All that can be refused is refused before the run, and no file is ever left half written.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagrep.agent.errors import DagrepError, PlanError
from dagrep.agent.kept import KeptRun, Memory
from dagrep.agent.record import NodeRecord
from dagrep.agent.wanted import ResponseFormat, Wanted
from dagrep.cli.exits import Exit, UsageError
from dagrep.cli.streams import complain, out
from dagrep.export import charts, tables
from dagrep.text import one_line, visible
from dagrep.tools.core.humanize import counted
from dagrep.tools.core.note import NO_FILES
from dagrep.tools.core.result import Result
from dagrep.tools.files import listing
from dagrep.tools.formats.encodings import decoded
from dagrep.tools.fs.paths import shown
from dagrep.tools.fs.roots import Roots

STDOUT = "-"

_MOST_SCHEMA_BYTES = 1 << 20


@dataclass(frozen=True)
class Outputs:
    output: str | None = None
    save_plan: str | None = None
    schema: str | None = None
    expect_empty: Sequence[str] = ()

    def check(self, *, as_json: bool, plan_only: bool, reads: Sequence[str] = ()) -> Wanted:
        """`reads` are the files that the command was named, which it must not overwrite."""
        if plan_only and (self.output or self.save_plan or self.schema or self.expect_empty):
            raise UsageError("--plan-only runs nothing, so it has no result to keep or to check.")
        if self.output == STDOUT and (as_json or self.schema):
            raise UsageError("--output - needs stdout for itself. Name a file.")
        if self.save_plan == STDOUT:
            raise UsageError("--save-plan needs a file. --plan-only prints a plan.")
        taken = [_path(name) for name in (*reads, self.schema) if name]
        for name in (self.output, self.save_plan):
            if name is not None and name != STDOUT:
                _require_writable(name, taken)
                taken.append(_path(name))
        if self.output and self._format not in (*tables.WRITERS, *charts.FORMATS):
            endings = ", ".join(f".{each}" for each in (*tables.WRITERS, *charts.FORMATS))
            raise UsageError(f"The name {self.output!r} implies no format. End it in {endings}.")
        if chart := self._format in charts.FORMATS:
            charts.require_library()
        format = ResponseFormat(_read_schema(self.schema)) if self.schema else None
        return Wanted(bool(self.output or self.save_plan), chart, format)

    def finish(self, code: Exit, memory: Memory, roots: Roots, quiet: bool) -> Exit:
        """One that cannot be given does not keep the others from being written."""
        if not (run := memory.last) or code not in (Exit.ANSWERED, Exit.LIMIT):
            return code
        tell = (lambda _: None) if quiet else complain
        steps: list[Callable[[], Exit]] = [lambda: _expect_empty(run, self.expect_empty)]
        steps += [lambda: self._write_result(run, roots, tell)] if self.output else []
        steps += [lambda: self._write_plan(run, memory, tell)] if self.save_plan else []
        for step in steps:
            try:
                code = max(code, step())
            except DagrepError as error:
                complain(str(error))
                code = Exit.ERROR
        return code

    @property
    def _format(self) -> str:
        return "csv" if self.output == STDOUT else Path(self.output or "").suffix[1:].lower()

    def _write_result(self, run: KeptRun, roots: Roots, tell: Callable[[str], None]) -> Exit:
        assert self.output
        inside = None if self.output == STDOUT else roots.beneath(str(_path(self.output)))
        if inside and any(source.path == shown(inside) for source in run.record.sources):
            raise UsageError(
                f"Nothing was written to {self.output}, since the answer was read from it. "
                "Name another file, or move it out of the folder if it is an earlier result."
            )
        try:
            if self._format in charts.FORMATS:
                result = run.chart()
                _write(self.output, charts.draw(result, self._format))
                tell(f"Wrote the chart to {self.output}.")
            else:
                result = self._write_table(run, tell)
        except UsageError:
            raise
        except DagrepError as error:
            raise UsageError(f"Nothing was written to {self.output}. {error}") from error
        if not result.complete:
            complain(f"What was written is partial: {_why_unsure(run, run.table()) or 'see above'}")
        return Exit.ANSWERED if result.complete else Exit.LIMIT

    def _write_table(self, run: KeptRun, tell: Callable[[str], None]) -> Result:
        assert self.output
        result = run.result((node := run.table()).key)
        if (count := len(run.record.tables)) > 1:
            complain(f"The answer has {count} tables. This is the largest, {node.id}.")
        if self.output == STDOUT:
            text = "".join(tables.delimited(result, guarded=False))
            out.write_exactly(visible(text) if out.isatty() else text)
            return result
        _write(self.output, tables.WRITERS[self._format](result))
        tell(f"Wrote {counted(len(result.rows), 'row')} to {self.output}.")
        cells = (value for row in result.rows for value in row.values())
        if self._format in ("csv", "tsv") and any(map(tables.looks_like_a_formula, cells)):
            tell("Text that a spreadsheet would run as a formula has an apostrophe before it.")
        return result

    def _write_plan(self, run: KeptRun, memory: Memory, tell: Callable[[str], None]) -> Exit:
        assert self.save_plan and memory.plan
        try:
            plan = memory.plan()
        except PlanError as error:
            raise UsageError(f"No plan was saved, since {error}.") from error
        _write(self.save_plan, f"# Q: {one_line(run.question)}\n\n{plan.text()}".encode())
        prints = "" if plan.answer else " The model worded this answer, so the plan prints rows."
        tell(f"Saved the plan to {self.save_plan}.{prints}")
        return Exit.ANSWERED


def _expect_empty(run: KeptRun, ids: Sequence[str]) -> Exit:
    code = Exit.ANSWERED
    for node in map(run.node, ids):
        if node.total:
            complain(f"{node.id} has {counted(node.total, 'row')}, where none was expected.")
        elif why := _why_unsure(run, node):
            complain(f"It is not sure that {node.id} is empty: {why}")
        else:
            continue
        code = Exit.LIMIT
    return code


def _why_unsure(run: KeptRun, node: NodeRecord) -> str | None:
    for each in _with_ancestors(run, node):
        result = run.results.get(each.key, Result())
        # That there is no such file is an answer for a listing, but not for a node that reads.
        reads = result.columns != listing.COLUMNS
        for note in result.notes:
            if note.is_doubt or (reads and note.code == NO_FILES.code):
                return f"{each.id}: {note.text}"
        if reads and (each.items == 0 or each.args.keys() & {"path", "glob"}):
            for need in filter(None, map(run.results.get, _needs(each))):
                if need.columns == listing.COLUMNS and not need.rows:
                    return f"{each.id} was given no file to read."
    if node.status != "completed":
        return node.error
    return None if node.complete else "it is incomplete"


def _with_ancestors(run: KeptRun, node: NodeRecord) -> Iterator[NodeRecord]:
    by_key, keys = {each.key: each for each in run.record.nodes}, [node.key]
    for key in keys:
        if each := by_key.get(key):
            yield each
            keys += [need for need in _needs(each) if need not in keys]


def _needs(node: NodeRecord) -> list[str]:
    return [f"{node.earlier.get(id, node.round)}:{id}" for id in node.depends_on]


def _read_schema(name: str) -> Any:
    try:
        with _path(name).open("rb") as file:
            return json.loads(decoded(file.read(_MOST_SCHEMA_BYTES))[0])
    except OSError as error:
        raise UsageError(f"Cannot read the schema {name!r}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The schema {name!r} is not JSON of up to 1 MB: {error}.") from error


def _path(name: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(name)))


def _require_writable(name: str, taken: Sequence[Path]) -> None:
    file = _path(name)
    if file in taken:
        raise UsageError(f"This command needs {name!r} for something else. Name another file.")
    if os.path.lexists(file) and not (file.is_file() and os.access(file, os.W_OK)):
        raise UsageError(f"Cannot write {name!r}: it is no file that you may change.")
    if not (os.path.isdir(file.parent) and os.access(file.parent, os.W_OK)):
        raise UsageError(f"Cannot write {name!r}: its folder is missing or read-only.")


def _write(name: str, content: bytes) -> None:
    file = _path(name)
    draft = file.with_name(f".dagrep-{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as opened:
            with suppress(FileNotFoundError):
                shutil.copymode(file, draft)
            opened.write(content)
            opened.flush()
            os.fsync(opened.fileno())
        draft.replace(file)
    except OSError as error:
        raise UsageError(f"Cannot write {name!r}: {error.strerror}. It is as it was.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
