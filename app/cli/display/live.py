"""A run on a terminal.

A terminal cannot erase what has scrolled away. So the live part never outgrows the screen: it has
the plan and the end of the answer so far. When the run is over it is erased, and both are printed
for good, once.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.segment import Segment, SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from dagrep.agent.events import Event
from dagrep.agent.plan.shape import call_text
from dagrep.agent.record import NodeRecord, NodeStatus, RunRecord
from dagrep.cli.display.console import console_for
from dagrep.cli.display.printers import Printer
from dagrep.cli.display.progress import Progress
from dagrep.cli.display.view import PlainView
from dagrep.cli.streams import err, out
from dagrep.text import duration, one_line
from dagrep.tools.core.humanize import counted

# A symbol, the same for a terminal without Unicode, and a style. The most urgent comes first.
_LOOKS: dict[NodeStatus, tuple[str, str, str]] = {
    "running": ("●", "*", "cyan"),
    "failed": ("✗", "x", "red"),
    "pending": ("○", ".", "dim"),
    "completed": ("✓", "+", "green"),
    "skipped": ("–", "-", "dim"),
}
_URGENCY = list(_LOOKS)
_SHORTEST_CALL = 24
_FRAME_SECONDS = 0.08
_LIVE_NODES = 12
_FINAL_NODES = 20


def board(progress: Progress, width: int, height: int, unicode: bool) -> list[Text]:
    nodes = list(progress.nodes.values())
    hidden: list[NodeRecord] = []
    if len(nodes) > height:
        ranked = sorted(nodes, key=lambda node: (_URGENCY.index(node.status), -node.round))
        hidden = ranked[height - 1 :]
        kept = {(node.round, node.id) for node in ranked[: height - 1]}
        nodes = [node for node in nodes if (node.round, node.id) in kept]
    rounds = any(node.round > 1 for node in progress.nodes.values())
    names = [f"{node.round}:{node.id}" if rounds else node.id for node in nodes]
    longest = max(map(len, names), default=0)
    lines = []
    for name, node in zip(names, nodes, strict=True):
        items = progress.items.get((node.round, node.id), {}).values()
        facts = _facts(node, items, progress.counts.get((node.round, node.id)))
        lines.append(_line(name.ljust(longest), node, facts, width, unicode))
    if hidden:
        states = Counter(node.status for node in hidden)
        summary = ", ".join(f"{count:,} {status}" for status, count in states.items())
        lines.append(Text(f"  and {len(hidden):,} more: {summary}", style="dim"))
    for line in lines:
        line.truncate(width, overflow="ellipsis" if unicode else "crop")
    return lines


def _line(name: str, node: NodeRecord, facts: list[str], width: int, unicode: bool) -> Text:
    symbol, plain_symbol, style = _LOOKS[node.status]
    line = Text.assemble((symbol if unicode else plain_symbol, style), " ", (name, "bold"), " ")
    tail = Text()
    if node.depends_on:
        needs = [f"{node.earlier[id]}:{id}" if id in node.earlier else id for id in node.depends_on]
        more = f" +{len(needs) - 3}" if len(needs) > 3 else ""
        tail.append(f" {'←' if unicode else '<-'} {', '.join(needs[:3])}{more}", "dim")
    if facts:
        tail.append(f"  {one_line(', '.join(facts))}", style)
    text = one_line(call_text(node, 300))
    call = Text(text if unicode else text.encode("ascii", "replace").decode())
    room = max(_SHORTEST_CALL, width - line.cell_len - tail.cell_len)
    call.truncate(room, overflow="ellipsis" if unicode else "crop")
    return line + call + tail


def _facts(node: NodeRecord, items: Collection[NodeRecord], counts: Event | None) -> list[str]:
    facts = []
    if counts and node.status == "running":
        facts.append(f"{counts['done']:,}/{counts['total']:,} read")
        facts += [f"{counts['failed']:,} failed"] if counts["failed"] else []
    if items:
        states = Counter(item.status for item in items)
        facts.append(f"{states['completed']:,}/{counted(len(items), 'item')}")
        facts += [f"{states['failed']:,} failed"] if states["failed"] else []
    if node.total is not None:
        facts.append(counted(node.total, "row") + ("" if node.complete else " (incomplete)"))
    if node.cached:
        facts.append("cached")
    if node.retries:
        facts.append(f"tried {node.retries + 1} times")
    if node.error:
        facts.append(node.error)
    elif node.duration_ms is not None:
        facts.append(duration(node.duration_ms))
    return facts


class LiveView(PlainView):
    def __init__(self, printer: Printer, quiet: bool, *, shows_plan: bool, shows_answer: bool):
        super().__init__(printer, quiet)
        self._shows_plan, self._shows_answer = shows_plan, shows_answer
        self._console = console_for(err if shows_plan else out)
        self._unicode = not self._console.options.ascii_only
        self._spinner = Spinner("dots" if self._unicode else "line", style="cyan")
        self._rendered: tuple[str, list[list[Segment]]] = ("", [])

    @contextmanager
    def following(self) -> Iterator[None]:
        self._start()
        try:
            yield
        finally:
            self._stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._stop()
        try:
            yield
        finally:
            self._start()

    def wait(self, waited_ms: float) -> None:
        if not self._shows_plan:  # else the status line has it
            super().wait(waited_ms)

    def remark(self, line: str) -> None:
        if err.isatty():  # through the console, which keeps the live part below it
            style = "yellow" if line.startswith("warning") else "dim"
            self._console.print(line, style=style, soft_wrap=True)
        else:
            super().remark(line)

    def finish(self, record: RunRecord) -> None:
        if not self.printer.draws_plan:
            self._print_plan()
        super().finish(record)

    def break_off(self, message: str) -> None:
        self._print_plan()
        if self._shows_answer and self.progress.answer:
            self.printer.print(self.progress.broken_off(self.progress.answer))

    def _print_plan(self) -> None:
        if self._shows_plan and self.progress.nodes:
            self._console.print(Group(*self._board(_FINAL_NODES), ""))

    def _start(self) -> None:
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            vertical_overflow="crop",
            redirect_stdout=err.isatty(),
            redirect_stderr=err.isatty(),
        )
        self._live.start()
        self._draw()

    def _stop(self) -> None:
        self._timer.cancel()
        self._live.update("")
        self._live.stop()

    def _draw(self) -> None:
        started = time.perf_counter()
        self._live.update(Group(*self._frame()), refresh=True)
        # A long answer is slow to lay out, and drawing shares the loop with the run itself.
        pause = max(_FRAME_SECONDS, 4 * (time.perf_counter() - started))
        self._timer = asyncio.get_running_loop().call_later(pause, self._draw)

    def _frame(self) -> list[RenderableType]:
        height = self._console.height - 2
        plan = self._board(max(1, min(_LIVE_NODES, height // 2))) if self._shows_plan else []
        frame: list[RenderableType] = [*plan]
        if self._shows_answer and self.progress.answer:
            room = max(1, height - len(plan) - 2)
            frame += [""] if plan else []
            frame.append(SegmentLines(self._answer_lines()[-room:], new_lines=True))
        return [*frame, self._status()] if self._shows_plan else frame

    def _board(self, height: int) -> list[Text]:
        return board(self.progress, self._console.width, height, self._unicode)

    def _answer_lines(self) -> list[list[Segment]]:
        from dagrep.cli.display.markdown import Answer  # slow, and not needed before the request

        text = self.progress.answer
        if text != self._rendered[0]:
            self._rendered = text, self._console.render_lines(Answer(text), pad=False)
        return self._rendered[1]

    def _status(self) -> RenderableType:
        progress = self.progress
        status = Text(f"{progress.activity}, {progress.elapsed_ms / 1000:.1f} s", style="dim")
        if progress.retry:
            status.append(f"  {one_line(progress.retry)}", "not dim yellow")
        status.truncate(self._console.width - 2, overflow="crop")
        self._spinner.update(text=status)
        return self._spinner
