"""Following a run to its end, however it ends."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, redirect_stdout

from dagrep.agent.events import Event, event
from dagrep.agent.kept import KeptRun, Memory
from dagrep.agent.record import RunRecord
from dagrep.cli import exits
from dagrep.cli.display.printers import Printer
from dagrep.cli.display.progress import Progress
from dagrep.cli.exits import Exit
from dagrep.cli.streams import complain, err, out
from dagrep.text import closing_line, one_line


class View(ABC):
    def __init__(self) -> None:
        self.progress = Progress()
        # The run leaves itself here, whole.
        self.memory = Memory()

    def show(self, event: Event) -> None:
        self.progress.take(event)

    async def watch(self, work: Awaitable[object], way_back: str = "") -> Exit:
        """Wait for `work`, which sends its events to `show`, and report how it ended.

        `way_back` tells the person how to go on after an interruption.
        """
        self.progress, self.memory.last = Progress(), None
        try:
            # What a user's tool prints is no part of the answer.
            with redirect_stdout(sys.stderr), self.following():
                await work
        except BaseException as error:
            code, message = exits.explain(error)
            if code is Exit.INTERRUPTED and way_back and not self.progress.record:
                message = f"{message} {way_back}"
            if self.progress.record:  # the answer came, and something went wrong after it
                self.finish(self.progress.record)
            elif message:
                self.break_off(message)
            if message:
                complain(message)
            return code
        record = self.progress.record
        assert record, "a run ends with `done`"
        self.finish(record)
        if record.status == "error":
            complain(record.answer)
        return exits.for_status(record.status)

    @contextmanager
    def following(self) -> Iterator[None]:
        yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the terminal to a prompt."""
        yield

    @abstractmethod
    def finish(self, record: RunRecord) -> None: ...

    @abstractmethod
    def break_off(self, message: str) -> None:
        """The run ended with no record."""


class JsonView(View):
    def show(self, event: Event) -> None:
        super().show(event)
        out.json(event)

    def finish(self, record: RunRecord) -> None:
        """`done` has said it all."""

    def break_off(self, message: str) -> None:
        out.json(event("error", message=message))
        out.json(event("done", **self.progress.broken_off(message).model_dump()))


class PlainView(View):
    """Prints the result at the end, since a pipe cannot take back text after a `reset`."""

    def __init__(self, printer: Printer, quiet: bool) -> None:
        super().__init__()
        self.printer, self._quiet = printer, quiet

    def show(self, event: Event) -> None:
        super().show(event)
        if event["type"] == "warning":
            self.remark(f"warning: {one_line(event['message'])}")
        elif event["type"] == "waiting" and not self._quiet:
            self.wait(event["waited_ms"])

    def wait(self, waited_ms: float) -> None:
        self.remark(f"waiting for the model, {waited_ms / 1000:.0f} s so far")

    def remark(self, line: str) -> None:
        err.print(line)

    def finish(self, record: RunRecord) -> None:
        if record.status != "error":
            self.printer.print(record)
            if self.memory.last and self.printer.draws_charts and out.isatty():
                _print_charts(self.memory.last)
            if not self._quiet:
                for line in self.printer.remarks(record):
                    self.remark(line)
                self.remark("\n" * (out.isatty() and err.isatty()) + closing_line(record))

    def break_off(self, message: str) -> None:
        """Half an answer in a pipe would pass for a whole one."""


def _print_charts(run: KeptRun) -> None:
    for node in (node for node in run.record.nodes if node.chart and node.item is None):
        from dagrep.export.charts import bars

        out.print("\n".join(["", *bars(run.results[node.key], out.encoding == "utf-8")]))
