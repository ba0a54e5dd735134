"""Three ways to run the command line: in this process, on a terminal, and as a process."""

import io
import json
import os
import signal
import subprocess
import sys
import termios
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import pyte
import pytest

from dagrep.cli import program

ROWS, COLUMNS = 24, 100

TOOLS = '''
import os, time
from pathlib import Path
from langchain_core.tools import tool

HERE = Path(__file__).parent

def called(name, text):
    with open(HERE / "calls", "a") as log:
        log.write(f"{name} {text}\\n")
    while text == "slow" and not (HERE / "go").exists():
        time.sleep(0.01)
    return f"{name} did {text}"

@tool
def look(text: str) -> str:
    """Look something up."""
    print("looking")
    return called("look", text)

@tool
def send(text: str) -> str:
    """Send a message."""
    return called("send", text)

both = [look, send]
plain = 3
'''


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


@pytest.fixture
def until():
    return wait_until


@pytest.fixture(autouse=True)
def in_the_project(project, monkeypatch):
    monkeypatch.chdir(project)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name in ("EDITOR", "VISUAL", "NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"TERM": "xterm-256color", "LINES": ROWS, "COLUMNS": COLUMNS}.items():
        monkeypatch.setenv(name, str(value))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def events(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def complaint(self):
        """The one line of a run that failed and printed nothing else."""
        assert (self.code, self.out, self.err.count("\n")) == (2, "", 1), self
        assert self.err.startswith("dagrep: ")
        return self.err


@pytest.fixture
def dagrep(monkeypatch):
    def run(*arguments, input=b"", encoding="utf-8"):
        data = input.encode() if isinstance(input, str) else input
        out, err = io.BytesIO(), io.BytesIO()
        files = {"stdin": io.BytesIO(data), "stdout": out, "stderr": err}
        with monkeypatch.context() as patch:
            for name, file in files.items():
                patch.setattr(sys, name, io.TextIOWrapper(file, encoding, write_through=True))
            code = program.execute([str(argument) for argument in arguments])
            return Ran(code, out.getvalue().decode(encoding), err.getvalue().decode(encoding))

    return run


class Terminal:
    """A pseudo-terminal, with an emulator that says what a person would see on it."""

    def __init__(self):
        self._master, self._slave = os.openpty()
        termios.tcsetwinsize(self._slave, (ROWS, COLUMNS))
        self._received = b""
        self._replies, self._answered = [], 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def run(self, *arguments, replies=(), encoding="utf-8"):
        """Once. Each reply is a prompt to wait for, and what to type at it."""
        self._replies += replies
        with pytest.MonkeyPatch.context() as patch, ExitStack() as files:
            for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
                file = files.enter_context(open(os.dup(self._slave), mode, encoding=encoding))
                patch.setattr(sys, name, file)
            code = program.execute([str(argument) for argument in arguments])
        self.close()
        assert not self._replies, self.text
        return code

    def type(self, keys):
        os.write(self._master, keys.encode())

    @property
    def raw(self):
        return self._received.decode(errors="replace")

    @property
    def text(self):
        """The screen, after all that has scrolled off it."""
        screen = pyte.HistoryScreen(COLUMNS, ROWS, history=10_000)
        pyte.Stream(screen).feed(self.raw)
        past = ["".join(line[x].data for x in range(COLUMNS)) for line in screen.history.top]
        return "\n".join(line.rstrip() for line in [*past, *screen.display]).strip()

    def close(self):
        if self._reader.is_alive():
            os.close(self._slave)
            self._reader.join()
            os.close(self._master)

    def _read(self):
        with suppress(OSError):  # how Linux says that the other end has closed
            while data := os.read(self._master, 65536):
                self._received += data
                if (
                    self._replies
                    and self._replies[0][0].encode() in self._received[self._answered :]
                ):
                    self._answered = len(self._received)
                    self.type(self._replies.pop(0)[1])


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    terminal.close()


@pytest.fixture
def start():
    """Starts the real program, in a process group of its own as a shell would."""
    started = []

    def start(*arguments, python=(), **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, *python, "-m", "dagrep", *arguments]
        started.append(
            subprocess.Popen(command, text=True, start_new_session=True, **pipes | options)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


class OwnTools:
    """`look` and `send` log each call. Given "slow", they hang until `release`."""

    def __init__(self, folder):
        self.file = folder / "own.py"
        self.file.write_text(TOOLS)
        self._log = folder / "calls"
        self._log.touch()
        self.options = ("--tools", f"{self.file}:look", "--write-tools", f"{self.file}:send")

    @property
    def calls(self):
        return self._log.read_text().splitlines()

    def release(self):
        (self.file.parent / "go").touch()


@pytest.fixture
def own(tmp_path):
    return OwnTools(tmp_path)
