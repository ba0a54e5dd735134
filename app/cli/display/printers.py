"""What each kind of run prints once it is over."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from dagrep.agent.plan.nodes import Plan
from dagrep.agent.plan.references import references_in
from dagrep.agent.plan.shape import call_text, draw_text
from dagrep.agent.record import NodeRecord, RunRecord
from dagrep.cli.streams import err, out
from dagrep.text import one_line
from dagrep.tools.core.result import Row, columns_of, row_text, value_text
from dagrep.tools.fs.roots import Roots

_LINE_COLUMNS = {"path", "line", "text"}
_CELL_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n"})
_WIDEST_PADDING = 60


class Printer(ABC):
    # Whether the `token` events are what it will print.
    streamed = False
    # Whether it draws the plan itself.
    draws_plan = False
    # Whether charts may follow it on a terminal.
    draws_charts = True

    @abstractmethod
    def print(self, record: RunRecord) -> None: ...

    def remarks(self, record: RunRecord) -> Sequence[str]:
        """For stderr, unless it is to be quiet."""
        return ()


class AnswerPrinter(Printer):
    streamed = True

    def __init__(self, roots: Roots) -> None:
        self._roots = roots

    def print(self, record: RunRecord) -> None:
        if not out.isatty():
            out.print(record.answer)
            return
        from dagrep.cli.display.console import console_for
        from dagrep.cli.display.markdown import Answer, links_to

        console_for(out).print(Answer(record.answer, links_to(record, self._roots)))

    def remarks(self, record: RunRecord) -> Sequence[str]:
        """No model has read the notes under an ANSWER, so the reader gets them."""
        notes = (note for node in record.nodes if record.filled for note in node.notes)
        return [one_line(f"note: {note}") for note in dict.fromkeys(notes)]


class DataPrinter(Printer):
    """For when stdout carries data: the answer in the user's schema, or CSV that follows."""

    draws_charts = False

    def print(self, record: RunRecord) -> None:
        if record.structured is not None:
            out.print(json.dumps(record.structured, indent=2, ensure_ascii=out.encoding != "utf-8"))
        if record.structured is not None or record.status != "answered":
            # The answer's words have the caveats and the sources. Its tables would only repeat.
            words = (each for each in record.answer.split("\n\n") if not each.startswith("| "))
            err.print("\n".join(words))

    def remarks(self, record: RunRecord) -> Sequence[str]:
        notes = (f"{node.id}: {note}" for node in record.nodes for note in node.notes)
        return [*map(one_line, notes)]


class DraftPrinter(Printer):
    """The plan on stdout, ready for `dagrep run`, and its drawing on stderr."""

    draws_plan = True

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet

    def print(self, record: RunRecord) -> None:
        if record.nodes:
            out.print(record.answer)
            if not self._quiet:
                err.print(f"\n{draw_text(record.nodes)}")


class RowsPrinter(Printer):
    """The plan's ANSWER, or else every row of its final nodes."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def print(self, record: RunRecord) -> None:
        nodes = [node for node in record.nodes if node.item is None]
        if record.filled:
            out.print(record.answer)
        else:
            self._print_rows(nodes)
        for node in nodes:
            if node.error:
                err.print(one_line(f"{node.id} {node.status}: {node.error}"))
            for note in node.notes:
                err.print(one_line(f"{node.id}: {note}"))

    def _print_rows(self, nodes: Sequence[NodeRecord]) -> None:
        ids = {node.id for node in nodes}
        used = {reference.id for node in nodes for reference in references_in(node.args, ids)}
        used |= {id for n in self._plan.nodes for id in (n.for_each, n.when, n.unless) if id}
        final = [node for node in nodes if node.id not in used]
        for number, node in enumerate(node for node in final if node.status == "completed"):
            if len(final) > 1:
                out.print("\n" * (number > 0) + one_line(f"# {node.id}: {call_text(node)}"))
            if node.rows:
                out.print("\n".join(_lines(node.rows)) + "\n")
            else:
                err.print(f"{node.id}: no rows")


def _with_whole_path(row: Row) -> Row:
    """A line break in a file's name would read as the start of another row."""
    path = row.get("path")
    return {**row, "path": path.translate(_CELL_ESCAPES)} if isinstance(path, str) else row


def _lines(rows: list[Row]) -> Iterator[str]:
    """One column as it is, lines of files as grep prints them, and anything else as a table."""
    columns = columns_of(rows)
    if len(columns) == 1 or set(columns) - {"section"} == _LINE_COLUMNS:
        yield from (row_text(_with_whole_path(row)) for row in rows)
        return
    table = [columns, *([value_text(row.get(name)) for name in columns] for row in rows)]
    cells = [[cell.translate(_CELL_ESCAPES) for cell in line] for line in table]
    if not out.isatty():
        yield from map("\t".join, cells)
        return
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  ".join(map(str.ljust, line, widths)).rstrip()
