"""The questions that the fixtures hold, and how a user goes on with each.

`make.py` runs this on the release, and the tests on today's code. So nothing in this folder but
`make.py` may use more of dagrep than its public surface.
"""

import json
import runpy
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import Request, urlopen

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from dagrep import create_graph
from support.mock_openai import Stream, tool_calls
from support.servers import DAGREP, environment, page_server

HERE = Path(__file__).parent
FIXTURES = HERE / "fixtures"
# The fixtures were made in this folder, which the tests never touch.
MADE_IN = Path("/tmp/dagrep-released")

FILES = {
    "app.ini": b"[server]\nhost = localhost\nport = 8080\n",
    "README.md": b"# Shop\n\nRun it with main().\n",
    "src/main.py": b"def main():\n    # TODO: parse flags\n    serve()\n",
    "src/server.py": b"def serve():\n    # TODO: add TLS\n    # TODO: log errors\n    pass\n",
    "sales.csv": b"item,price\ntea,3\ncake,4.5\ntea,2\n",
    "menu.txt": "Le café est fermé en été, à côté de l'hôtel.\n".encode("cp1252"),
    "terms.rtf": rb"{\rtf1\ansi Refunds take 14 days.\par}",
    "long.log": b"a line\n" * 200,
    ".env": b"TOKEN=hidden\n",
}
CONVERSATIONS, CACHE, OWN = "home/conversations/conversations.db", "home/cache/cache.db", "own.db"
TOOLS = ["--tools", "team.py:look", "--write-tools", "team.py:send"]


def lay_out(folder):
    """The folder `shop` to ask about, and beside it the user's own tools."""
    for name, content in FILES.items():
        (folder / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "shop" / name).write_bytes(content)
    shutil.copy(HERE / "team.py", folder)
    (folder / "calls").write_text("")
    return folder


def edit_the_sources(folder):
    """After this, a finished node that ran again would give other rows."""
    for file in (folder / "shop/src").iterdir():
        file.write_text(file.read_text() + "# TODO: added since\n")


def take_calls(folder):
    calls = (folder / "calls").read_text().splitlines()
    (folder / "calls").write_text("")
    return calls


def restore(name, folder, place):
    """A dump as the SQLite file that it was, with the conversations now about `folder`."""
    (folder / place).parent.mkdir(parents=True, exist_ok=True)
    dump = (FIXTURES / f"{name}.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(folder / place)) as db:
        db.executescript(dump.replace(str(MADE_IN), json.dumps(str(folder.resolve()))[1:-1]))


def like(found, old):
    """`found` without the fields that `old` does not have."""
    if isinstance(found, dict) and isinstance(old, dict):
        return {key: like(found[key], old[key]) for key in old if key in found}
    if isinstance(found, list) and isinstance(old, list):
        return [*map(like, found, old), *found[len(old) :]]
    return found


def pinned(name):
    return json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8"))


def reply(text):
    """With a fixed usage, so that a record does not depend on the length of a prompt."""
    return Stream([text], usage=(100, 10))


def dagrep(folder, *arguments, **variables):
    env = environment(DAGREP_HOME=folder / "home", **variables)
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8"}
    return subprocess.run([DAGREP, *arguments], cwd=folder, env=env, **options)


class Page:
    """A client of `dagrep serve`."""

    def __init__(self, server):
        self.server = server

    def text(self, method, path, body=None, **headers):
        headers = {"content-type": "application/json", "x-api-key": self.server.key, **headers}
        data = None if body is None else json.dumps(body).encode()
        with urlopen(Request(self.server.url + path, data, headers, method=method)) as response:
            return response.read().decode()

    def json(self, method, path, body=None):
        return json.loads(self.text(method, path, body))

    def threads(self):
        found = self.json("POST", "/threads/search", {"limit": 100})
        return {thread["metadata"]["title"]: thread for thread in found}

    def state(self, title):
        return self.json("GET", f"{self._address(title)}/state")

    def ask(self, title, question):
        return self.run(title, input={"messages": [{"role": "user", "content": question}]})

    def run(self, title, **body):
        """The record of a run, or None if it paused."""
        runs = f"{self._address(title)}/runs"
        run = self.json("POST", runs, body)["run_id"]
        lines = self.text("GET", f"{runs}/{run}/stream").splitlines()
        events = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
        assert not [event for event in events if "message" in event and "error" in event]
        return next((event for event in events if event.get("type") == "done"), None)

    def _address(self, title):
        return f"/threads/{self.threads()[title]['thread_id']}"


@contextmanager
def serving(folder, model, **variables):
    variables |= {"DAGREP_API_KEY": "key", **model.env}
    with page_server(folder, "shop", *TOOLS, **variables) as server:
        yield Page(server)


THREAD = {"configurable": {"thread_id": "1"}}


@contextmanager
def own_graph(folder, **settings):
    """dagrep in a program that has its own checkpointer."""
    team = runpy.run_path(str(folder / "team.py"))
    with SqliteSaver.from_conn_string(str(folder / OWN)) as saver:
        yield create_graph(folder / "shop", None, [team["look"]], [team["send"]], saver, **settings)


@dataclass(frozen=True)
class Scene:
    question: str
    # What the model had said when the question stopped, and what it says afterwards.
    before: list
    after: list
    # The nodes that had not ended, and the calls of the user's tools that are still to come.
    unfinished: list
    calls: list
    settings: dict | None = None


# Rows with typed columns, notes, items with notes, a failure, a branch not taken, and own tools.
READS = """\
todos = grep(pattern="TODO: (?P<task>.*)", path="src")
port = grep(pattern="port = (?P<port>[0-9]+)", path="app.ini", context=1)
menu = cat(path="menu.txt")
some = head(path=["README.md", "gone.md"], lines=1)
sales = sql(query="SELECT item, sum(price) AS total FROM 'sales.csv' GROUP BY 1 ORDER BY 1")
files = wc(path=["src/main.py", "src/server.py", "menu.txt"])
ends = tail(path=#item.path, lines=1) FOR_EACH #files
asked = look(text=#item.task) FOR_EACH #todos
summed = look(text="#asked.rows asked, #ends.rows ends")
lost = cat(path="gone.txt")
other = look(text="no port") UNLESS #port
"""
CITED = "See app.ini:3, src/server.py:2, src/main.py:3 and menu.txt:1, but not README.md:3."

# On `dagrep serve`.
PAUSED = {
    "plan": Scene(
        "Tell the team.",
        [reply(READS + 'sent = send(text="port #port.port") AFTER #summed')],
        [reply(CITED)],
        unfinished=["sent"],
        calls=["send port 8080"],
    ),
    "iterative": Scene(
        "Tell the team, step by step.",
        [
            tool_calls(
                ("grep", {"pattern": "TODO", "path": "src"}),
                ("cat", {"path": "menu.txt"}),
                ("look", {"text": "first"}),
            ),
            tool_calls(
                ("cat", {"path": "app.ini"}),
                ("tail", {"path": "src/main.py", "lines": 1}),
                ("send", {"text": "#node1.rows TODOs"}),
            ),
        ],
        [reply(CITED)],
        unfinished=["node6"],
        calls=["send 3 TODOs"],
    ),
}
# On the command line. Whatever is told "hang" is running at the kill.
KILLED = Scene(
    "Look into it.",
    [
        reply(
            READS + 'slow = look(text="hang") AFTER #summed\n'
            'tally = count(input=#todos, by="path") AFTER #slow\n'
            'sent = send(text="#tally.rows files, port #port.port")'
        )
    ],
    [reply(CITED)],
    unfinished=["slow", "tally", "sent"],
    calls=["look hang", "send 2 files, port 8080"],
)
# In a program of the user's.
EMBEDDED = {
    "killed-in-round-two": Scene(
        "Dig deeper.",
        [
            reply(
                'todos = grep(pattern="TODO", path="src")\nmenu = cat(path="menu.txt")\n'
                'rated = llm(prompt="Rate #item.text") FOR_EACH #todos'
            ),
            *[reply("high")] * 3,
            reply(
                'REPLAN: the port is missing\nmenu = cat(path="app.ini")\n'
                'end = tail(path="src/main.py", lines=1)\n'
                'slow = look(text="hang") AFTER #menu, #end\n'
                'last = look(text="#todos.rows TODOs, #menu.rows lines") AFTER #slow'
            ),
        ],
        [reply(CITED)],
        unfinished=["slow", "last"],
        calls=["look hang", "look 3 TODOs, 3 lines"],
        settings={},
    ),
    "killed-in-a-write": Scene(
        "Send both.",
        [reply('n1 = send(text="first")\nn2 = send(text="hang") AFTER #n1')],
        [reply("One was sent.")],
        unfinished=["n2"],
        calls=[],
        settings={"approve_writes": False},
    ),
    "paused-for-review": Scene(
        "Which port?",
        [
            reply(
                'n1 = grep(pattern="port = (?P<port>[0-9]+)", path="app.ini")\n'
                "ANSWER: The port is #n1.port (#n1.path:#n1.line)."
            )
        ],
        [],
        unfinished=["n1"],
        calls=[],
        settings={"review_plan": True},
    ),
    # Only a digest of `big` was saved. It is read again, but what rests on it must be kept.
    "paused-with-a-large-result": Scene(
        "Report the length.",
        [
            reply(
                'big = cat(path="long.log")\nseen = look(text="#big.rows lines")\n'
                "sent = send(text=#seen.text)"
            )
        ],
        [reply("It ends at long.log:200.")],
        unfinished=["big", "sent"],
        calls=["send saw 200 lines"],
        settings={"checkpoint_node_kb": 1},
    ),
}


def finish_on_the_page(page, scene):
    return page.run(scene.question, command={"resume": "approve"})


def finish_in_the_terminal(folder, model):
    arguments = ["--resume", "--json", "shop", *TOOLS]
    done = dagrep(folder, *arguments, DAGREP_APPROVE_WRITES="false", **model.env)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout.splitlines()[-1])


def finish_in_a_program(folder, name):
    with own_graph(folder, **EMBEDDED[name].settings) as graph:
        go_on = Command(resume="approve") if name.startswith("paused") else None
        events = list(graph.stream(go_on, THREAD, stream_mode="custom"))
    assert events[-1]["type"] == "done", "it paused again"
    return events[-1]


# It fills the cache with each kind of entry that a plan can.
CACHED_PLAN = """\
terms = grep(pattern="Refunds", path="terms.rtf")
defined = outline(path="src")
sales = sql(query="SELECT item, sum(price) AS total FROM 'sales.csv' GROUP BY 1 ORDER BY 1")
lines = wc(path="src/*.py")
rated = llm(prompt="Rate #terms.text")
"""
