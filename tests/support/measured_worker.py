"""Line coverage of the parsers, which run in children that can open no file for writing.

Such a child is handed a file that is open already, and rewrites it after each request, since it
may be killed at any moment.
"""

import os
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import coverage

WORKER = "dagrep.tools.process.worker"
TOOLS = str(Path(__file__).parents[2] / "tools")


@contextmanager
def measuring_workers(into):
    from dagrep.tools.process import landlock

    spawn, files = landlock.spawn, []

    def measured(command, readable, **options):
        if command[-1] == WORKER:
            files.append(stack.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
            options["pass_fds"] = [*options["pass_fds"], files[-1].fileno()]
            command = [*command[:-1], __name__, str(files[-1].fileno())]
        return spawn(command, readable, **options)

    with ExitStack() as stack, patch.object(landlock, "spawn", measured):
        yield
        for file in files:
            file.seek(0)
            if dump := file.read():
                data = coverage.CoverageData(no_disk=True)
                data.loads(dump)
                into.get_data().update(data)


if __name__ == "__main__":
    measure = coverage.Coverage(data_file=None, config_file=False, include=f"{TOOLS}/*")
    measure.start()
    from dagrep.tools.process import worker

    def send(pipe, kind, data=b"", send=worker.send):
        if kind != worker.PIECE:  # before the parent can end this process
            os.pwrite(int(sys.argv[1]), measure.get_data().dumps(), 0)
        send(pipe, kind, data)

    worker.send = send
    worker.main()
