"""A run on a terminal.

A terminal cannot erase what has scrolled away. So the live part never outgrows the screen: it has
the plan and the end of the answer so far. When the run is over it is erased, and both are printed
for good, once.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.segment import Segment, SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from dagrep.agent.record import RunRecord
from dagrep.cli.display.board import board
from dagrep.cli.display.console import console_for
from dagrep.cli.display.printers import Printer
from dagrep.cli.display.view import PlainView
from dagrep.cli.streams import err, out
from dagrep.text import one_line

_FRAME_SECONDS = 0.08
_LIVE_NODES = 12
_FINAL_NODES = 20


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
