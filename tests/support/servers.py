"""Real servers on free loopback ports: `dagrep serve`, `langgraph dev`, and Aegra."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from langgraph_sdk import get_client

REPOSITORY = Path(__file__).parents[2]
LANGGRAPH = Path(sys.executable).with_name("langgraph")
DAGREP = Path(sys.executable).with_name("dagrep")
CLUSTER = [sys.executable, REPOSITORY / "scripts/cluster.py"]

_OFFLINE = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
}
# No real provider.
_DROPPED = ("DAGREP_", "OPENAI_", "AZURE_", "LANGSMITH_", "LANGCHAIN_", "LANGGRAPH_")
_DROPPED += ("ANTHROPIC_", "GEMINI_", "GOOGLE_", "OPENROUTER_", "DEEPSEEK_", "OLLAMA_")


@dataclass
class Server:
    port: int
    pid: int
    log: Path
    key: str | None = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def client(self):
        return get_client(url=self.url, api_key=self.key)


def environment(**variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED)}
    return kept | _OFFLINE | {name: str(value) for name, value in variables.items()}


@contextmanager
def page_server(folder, *arguments, port=0, **variables):
    """`dagrep serve` with `arguments`, run in `folder`."""
    command, log = [DAGREP, "serve", "--port", str(port), *arguments], folder / "serve.log"
    env = environment(**{"DAGREP_HOME": folder / "home", **variables})
    with (
        log.open("wb") as errors,
        running(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        address = process.stdout.readline().decode()
        assert address, log.read_text()
        yield Server(urlsplit(address).port, process.pid, log, env.get("DAGREP_API_KEY"))


@contextmanager
def dev_server(folder, graphs=None, **variables):
    """`langgraph dev` on the project's langgraph.json and any further `graphs`, run in `folder`.

    It has had no request yet when it is handed over.
    """
    _write_config(folder, graphs)
    port, log = free_port(), folder / "server.log"
    command = [LANGGRAPH, "dev", "--no-browser", "--no-reload", "--port", str(port)]
    command += ["--n-jobs-per-worker", "10"]
    env = environment(**{"DAGREP_HOME": folder / "home", **variables})
    with (
        log.open("wb") as output,
        running(command, cwd=folder, env=env, stdout=output, stderr=output) as process,
    ):
        while not _listens(port):
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield Server(port, process.pid, log, env.get("DAGREP_API_KEY"))


def cluster_lacks():
    """What must be installed before `cluster` can run, or an empty string."""
    return subprocess.run([*CLUSTER, "--check"], capture_output=True, text=True).stderr.strip()


@contextmanager
def cluster(folder, graphs=None, instances=2, **variables):
    """The servers of scripts/cluster.py by name: postgres, redis, aegra1, aegra2…"""
    command = [*CLUSTER, "--instances", str(instances), "--config", _write_config(folder, graphs)]
    env = environment(**{"DAGREP_HOME": folder / "home", **variables})
    with running(command, cwd=folder, env=env, stdout=subprocess.PIPE) as process:
        ready = process.stdout.readline()
        assert ready, "the cluster did not start: see its stderr"
        yield {
            name: Server(s["port"], s["pid"], Path(s["log"]), env.get("DAGREP_API_KEY"))
            for name, s in json.loads(ready).items()
        }


def by_question(scripts):
    """A mock model's `respond` for runs at once: each question has its own replies, in order."""
    left = {text: list(replies) for text, replies in scripts.items()}

    def respond(request):
        said = [m["content"] for m in request["messages"] if m["role"] == "user"]
        said = [text.rpartition("</data>\n\n")[2] for text in said]  # without the first look
        reply = left[next(text for text in reversed(said) if text in left)].pop(0)
        return reply(request) if callable(reply) else reply

    return respond


async def new_thread(client):
    return (await client.threads.create())["thread_id"]


def question(text):
    return {"messages": [{"role": "user", "content": text}]}


def record(state):
    """The run record of the newest answer."""
    return state["messages"][-1]["response_metadata"]["dagrep"]


def _write_config(folder, graphs):
    """A folder that has a langgraph.json of its own keeps it."""
    if (folder / "langgraph.json").exists():
        return folder / "langgraph.json"
    config = json.loads((REPOSITORY / "langgraph.json").read_text())
    config["graphs"] |= graphs or {}
    (folder / "graphs").symlink_to(REPOSITORY / "graphs")
    (folder / "langgraph.json").write_text(json.dumps(config))
    return folder / "langgraph.json"


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(45)
            except subprocess.TimeoutExpired:
                process.kill()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
