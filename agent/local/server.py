"""llama.cpp in a child process, and the HTTP calls to it.

A process of its own cannot print to the terminal, take dagrep down when it meets a damaged file,
or delay an exit while it reads a long prompt.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import IO, Any

from langchain_core.exceptions import ContextOverflowError

from dagrep.agent.errors import DagrepError, SetupError

Json = dict[str, Any]

# A busy server pings every second, so this much silence means that it is stuck.
SILENCE_SECONDS = 120


class RequestError(DagrepError):
    """llama.cpp turned a request down, and is still running."""


class Server:
    def __init__(self, model: Path, context_tokens: int, states: Path) -> None:
        self.model = model
        self._key = secrets.token_urlsafe(32)
        self._settings = {
            "model": str(model),
            "context_tokens": context_tokens,
            "states": f"{states}{os.sep}",
            "key": self._key,
        }
        self.start()

    def start(self) -> None:
        """Start the process, and wait until it has loaded the model."""
        with ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self.process = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._log,
                    bufsize=0,
                    # Threads that spin while they wait crawl when other programs want the cores.
                    env={"GOMP_SPINCOUNT": "1000", **os.environ},
                    # Ctrl-C cancels a question; it must not unload the model.
                    start_new_session=True,
                )
            )
            stack.callback(self.process.kill)
            assert self.process.stdin and self.process.stdout
            # The key goes through the pipe because other users can read a command line.
            with suppress(BrokenPipeError):
                self.process.stdin.write(json.dumps(self._settings).encode() + b"\n")
            self._address = self.process.stdout.readline().decode().strip().removeprefix("http://")
            if not self._address:
                raise _why_not_started(self.model, self.process.wait(), self._log)
            self._stop = weakref.finalize(self, stack.pop_all().close)

    def stop(self) -> None:
        self._stop()

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def ask(self, path: str, body: Json | None = None) -> Json:
        with self._request(path, body) as response:
            reply: Json = json.load(response)
        return reply

    def render(self, messages: list[Json]) -> str:
        """The messages as one prompt, in the model's own chat template."""
        body = {"messages": messages, "chat_template_kwargs": {"enable_thinking": False}}
        return str(self.ask("/apply-template", body)["prompt"])

    def complete(self, body: Json) -> Generator[Json]:
        """Stream a completion, with `{}` for each ping. Closing the generator stops the work."""
        body = {**body, "stream": True, "return_progress": True}
        with self._request("/completion", body) as response:
            for line in response:
                if line.startswith(b":"):
                    yield {}
                elif line.startswith(b"data:"):
                    event = json.loads(line.removeprefix(b"data:"))
                    if "error" in event:
                        raise _refusal(event["error"])
                    yield event
                    if event.get("stop"):
                        return
            raise ConnectionError("the reply broke off")

    @contextmanager
    def _request(self, path: str, body: Json | None) -> Iterator[HTTPResponse]:
        # A file name that is not UTF-8 leaves lone surrogates, which llama.cpp's JSON rejects.
        data = json.dumps(body, ensure_ascii=False).encode(errors="replace") if body else None
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        try:
            with closing(HTTPConnection(self._address, timeout=SILENCE_SECONDS)) as connection:
                connection.request("POST" if body else "GET", path, data, headers)
                with connection.getresponse() as response:
                    if response.status != 200:
                        raise _refusal(json.load(response)["error"])
                    yield response
        except (OSError, HTTPException) as error:
            self.stop()  # so that the next call starts afresh
            raise SetupError(
                f"The local model stopped ({error}), perhaps for lack of memory. "
                "Ask again, or lower DAGREP_CONTEXT_TOKENS."
            ) from error


def _refusal(error: Json) -> Exception:
    if error.get("type") == "exceed_context_size_error":
        return ContextOverflowError(f"The local model's window is full: {error['message']}")
    return RequestError(f"The local model refused the request: {error['message']}")


def _why_not_started(model: Path, status: int, log: IO[bytes]) -> SetupError:
    log.seek(0)
    lines = log.read().decode(errors="replace").splitlines() or [f"exit status {status}"]
    if any("libgomp" in line for line in lines):
        return SetupError(
            "The local model needs the system library libgomp. "
            "Install it with `apt install libgomp1` or `dnf install libgomp`."
        )
    if lines[-1].startswith(("ImportError", "ModuleNotFoundError")):
        return SetupError(
            f"llama.cpp cannot run here ({lines[-1]}). "
            "Reinstall xllamacpp, or choose a hosted model with -m."
        )
    if status == -9 or any("failed to allocate" in line for line in lines):
        return SetupError(
            f"There is not enough memory for {model.name}. "
            "Lower DAGREP_CONTEXT_TOKENS, or choose a smaller model with -m."
        )
    cause = next((line for line in lines if "error" in line.lower()), lines[-1])
    return SetupError(
        f"llama.cpp cannot load {model.resolve()} ({cause.rpartition(': ')[2].strip()[:200]}). "
        "If the file is damaged, delete it and fetch it again; otherwise choose another model."
    )
