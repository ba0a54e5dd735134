"""Showing a run. A view follows its events, and a printer prints what came of it."""

from dagrep.cli.display.printers import Printer
from dagrep.cli.display.view import JsonView, PlainView, View
from dagrep.cli.streams import err, out


def choose_view(printer: Printer, *, quiet: bool, as_json: bool = False) -> View:
    if as_json:
        return JsonView()
    shows_plan, shows_answer = err.isatty() and not quiet, out.isatty() and printer.streamed
    if not (shows_plan or shows_answer):
        return PlainView(printer, quiet)
    from dagrep.cli.display.live import LiveView  # only a terminal pays for importing rich

    return LiveView(printer, quiet, shows_plan=shows_plan, shows_answer=shows_answer)
