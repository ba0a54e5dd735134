"""Makes the fixtures. Run it with the released commit, 7eb2b79, and with no other:

    git clone . /tmp/release && git -C /tmp/release checkout 7eb2b79
    cp -r tests/released /tmp/release/tests
    (cd /tmp/release/tests && ../run python -m released.make)

Then copy back only the fixtures that are new. A failing test is never a reason to make one again:
users have these files.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Literal, get_args, get_origin

import dagrep
from released import scenes, surface
from released.scenes import CACHE, CONVERSATIONS, FIXTURES, MADE_IN, OWN, TOOLS, reply
from support.mock_openai import MockOpenAI, Refusal
from support.servers import DAGREP, environment

RELEASE = "7eb2b79"
CHECKOUT = Path(dagrep.__file__).parents[1]

NODE_PLAN = """\
NODE: node1
TOOL: wc
ARGS: {"path": "src/*.py"}
DEPENDS_ON: []

NODE: node2
TOOL: filter
ARGS: {"input": "#node1", "field": "lines", "op": ">", "value": 2}
DEPENDS_ON: [node1]

NODE: node3
TOOL: head
FOR_EACH: #node2
WHEN: #node1
ARGS: {"path": "#item.path", "lines": 1}

NODE: node4
TOOL: grep
ARGS: {"pattern": "café", "path": "menu.txt", "mode": "count"}

ANSWER: #node2.rows files begin so, and #node4.count line has a café:
#node3
"""
COMPACT_PLAN = """\
yaml = find(name_pattern="*.yaml")
code = wc(path="src/*.py") UNLESS #yaml
tops = head(path=#item.path, lines=1) FOR_EACH #code
port = grep(pattern="port = (?P<port>\\\\d+)", glob="*.ini") WHEN #code AFTER #tops  # a comment
ANSWER: #tops.rows first lines, and port #port.port (#port.path:#port.line).
"""
JSON_PLAN = {
    "nodes": [
        {"id": 1, "tool": "grep", "args": {"pattern": "TODO"}},
        {"id": 2, "tool": "count", "args": {"input": "$1.output"}, "depends_on": [1]},
    ],
    "answer": "There are $2.output.count TODOs.",
}
ROWS_PLAN = """\
n1 = sql(query="SELECT item, sum(price) AS total FROM 'sales.csv' GROUP BY 1 ORDER BY 1")
n2 = grep(pattern="TODO")
n3 = grep(pattern="TODO", mode="files")
"""


def keep(name, value):
    text = json.dumps(value, indent=1, ensure_ascii=False)
    # What has nothing nested in it fits on a line.
    text = re.sub(r"(?<= )\{\n[^{}\[\]]*\n *\}", lambda flat: re.sub(r"\n *", " ", flat[0]), text)
    (FIXTURES / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def dump(name, place):
    with closing(sqlite3.connect(MADE_IN / place)) as db:
        pragmas = [
            f"PRAGMA {pragma} = {db.execute(f'PRAGMA {pragma}').fetchone()[0]};"
            for pragma in ("auto_vacuum", "journal_mode", "user_version")
        ]
        text = "\n".join([*pragmas, *db.iterdump(), ""])
    (FIXTURES / f"{name}.sql").write_text(text, encoding="utf-8")


def afresh():
    for entry in MADE_IN.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    scenes.lay_out(MADE_IN)
    time.sleep(0.1)  # the cache keeps nothing about a file that has only just changed


def printed(*arguments, code=0, **variables):
    done = scenes.dagrep(MADE_IN, *arguments, **variables)
    assert done.returncode == code, done.stderr
    return done.stdout


def kill(command, **variables):
    env = environment(UNTIL_KILLED=1, DAGREP_HOME=MADE_IN / "home", **variables)
    env["PYTHONPATH"] = str(scenes.HERE.parent)
    with subprocess.Popen(command, cwd=MADE_IN, env=env, stdin=subprocess.DEVNULL) as process:
        while "hang" not in (MADE_IN / "calls").read_text():
            assert process.poll() is None
            time.sleep(0.1)
        time.sleep(5)  # for the other nodes to end and be saved
        process.kill()


def ending(scene, model, finish, *arguments):
    """The record that the release ends with, less what the time after the pause decides."""
    assert not model.script
    scenes.take_calls(MADE_IN)
    model.says(*scene.after)
    record = finish(*arguments)
    assert (scenes.take_calls(MADE_IN), model.script) == (scene.calls, [])
    del record["latency_ms"]
    for call in record["calls"][len(scene.before) :]:
        del call["started_ms"], call["duration_ms"]
    for node in record["nodes"]:
        if node["id"] in scene.unfinished:
            del node["started_ms"], node["duration_ms"], node["error"], node["cached"]
    return record


def conversations(model):
    afresh()
    model.says(reply(scenes.READS), reply(scenes.CITED))
    printed("What is there to do?", "shop", *TOOLS, **model.env)
    model.says(reply("Bonjour ! Ça va ?"))
    printed("-c", "Dis bonjour, s’il te plaît.", "shop", **model.env)
    model.says(Refusal(400, "out of order"))
    printed("-c", "And now?", "shop", code=2, **model.env)
    with scenes.serving(MADE_IN, model) as page:
        model.says(reply(scenes.CACHED_PLAN.rpartition("rated")[0]), reply("See terms.rtf:1."))
        page.ask("What is there to do?", "How long do refunds take?")
    last_run = printed("show", "shop")
    for mode, scene in scenes.PAUSED.items():
        with scenes.serving(MADE_IN, model, DAGREP_MODE=mode) as page:
            page.json("POST", "/threads", {"metadata": {"title": scene.question}})
            model.says(*scene.before)
            ended = page.ask(scene.question, scene.question)
            assert ended is None, ended
    dump("conversations", CONVERSATIONS)
    scenes.edit_the_sources(MADE_IN)
    with scenes.serving(MADE_IN, model) as page:
        threads = page.threads()
        states = {title: page.state(title) for title in threads}
        keep("conversations", {"threads": threads, "states": states, "last_run": last_run})
        for mode, scene in scenes.PAUSED.items():
            keep(f"paused-{mode}", ending(scene, model, scenes.finish_on_the_page, page, scene))


def killed(model):
    afresh()
    model.says(*scenes.KILLED.before)
    command = [DAGREP, "-q", scenes.KILLED.question, "shop", *TOOLS]
    kill(command, DAGREP_APPROVE_WRITES="false", **model.env)
    dump("killed", CONVERSATIONS)
    scenes.edit_the_sources(MADE_IN)
    keep("killed", ending(scenes.KILLED, model, scenes.finish_in_the_terminal, MADE_IN, model))


def start_embedded(name):
    scene = scenes.EMBEDDED[name]
    with scenes.own_graph(MADE_IN, **scene.settings) as graph:
        messages = [("system", "Be brief."), ("user", scene.question)]
        assert graph.invoke({"messages": messages}, scenes.THREAD, durability="sync")[
            "__interrupt__"
        ]


def embedded(model):
    for name, scene in scenes.EMBEDDED.items():
        afresh()
        model.says(*scene.before)
        if name.startswith("killed"):
            program = f"from released.make import start_embedded; start_embedded({name!r})"
            kill([sys.executable, "-c", program], **model.env)
        else:
            start_embedded(name)
        dump(name, OWN)
        scenes.edit_the_sources(MADE_IN)
        keep(name, ending(scene, model, scenes.finish_in_a_program, MADE_IN, name))


def cache_and_records(model):
    afresh()
    agent = dagrep.FilesystemAgent(MADE_IN / "shop", input_price=1, output_price=4)
    model.says(reply(scenes.CACHED_PLAN), reply("Fair."), reply("See terms.rtf:1."))
    answered = agent.chat("How long do refunds take?")
    model.says(Refusal(503), reply('n1 = cat(path="gone.txt")'), reply("REPLAN: the file"))
    limited = dagrep.FilesystemAgent(MADE_IN / "shop", max_rounds=1, retry_delay=0).chat("Read it.")
    assert (answered.status, limited.status) == ("answered", "limit")
    keep("cache", agent.get_cache_stats())
    dump("cache", CACHE)
    keep("records", {r.status: r.model_dump(mode="json") for r in (answered, limited)})


def plans(model):
    afresh()
    model.says(reply(COMPACT_PLAN))
    written = printed("--plan-only", "Which port?", "shop", **model.env)
    files = {
        "node.plan": NODE_PLAN.encode(),
        "node-notepad.plan": NODE_PLAN.replace("\n", "\r\n").encode("utf-16"),
        "node-1252.plan": NODE_PLAN.encode("cp1252"),
        "compact.plan": COMPACT_PLAN.encode(),
        "json.plan": json.dumps({"dag": JSON_PLAN}, indent=1).encode(),
        "plan-only.plan": written.encode(),
        "rows.plan": ROWS_PLAN.encode(),
    }
    (FIXTURES / "plans").mkdir(exist_ok=True)
    for name, content in files.items():
        (FIXTURES / "plans" / name).write_bytes(content)
    keep("plans", {name: printed("run", FIXTURES / "plans" / name, "shop") for name in files})


def choices(annotation):
    parts = surface._parts(annotation)
    return [value for part in parts if get_origin(part) is Literal for value in get_args(part)]


def public_surface(model):
    # Only the inside can say that a list is whole.
    from dagrep.agent.engine import Engine
    from dagrep.agent.events import EventType
    from dagrep.agent.plan.parser import parse_plan
    from dagrep.agent.settings import Settings
    from dagrep.cli.commands import COMMANDS
    from dagrep.tools.catalog import TOOLS

    afresh()
    nodes = parse_plan(surface.EVERY_TOOL).nodes
    assert {node.tool for node in nodes} == set(Engine(".").actions)
    for tool in TOOLS.values():
        for name, field in tool.arguments.model_fields.items():
            used = [n.args[name] for n in nodes if n.tool == tool.name and name in n.args]
            assert used and all(each in used for each in choices(field.annotation)), (tool, name)
    tools = surface.tools(MADE_IN, model)
    assert {f"{node.id} runs" for node in nodes} <= tools
    events = surface.events(MADE_IN, model)
    assert {fact.split(".")[0] for fact in events} == set(get_args(EventType)), sorted(events)

    settings = {
        name: choices(field.annotation) or [None if field.default_factory else field.default]
        for name, field in Settings.model_fields.items()
    }
    settings |= {"home": ["home"], "passes": [[name] for name in settings["passes"]]}
    del settings["root"]  # as a keyword it is the first argument
    names = ["", *COMMANDS, *(f"cache {name}" for name in ("stats", "show", "warm", "clear"))]
    names = [f"dagrep {name}".strip() for name in names]
    commands = surface.commands(MADE_IN, names)
    assert commands >= set(names)
    config = json.loads((CHECKOUT / "langgraph.json").read_text())
    facts = {
        "python": surface.python(),
        "record": surface.record(),
        "graph": surface.graph(MADE_IN),
        "commands": commands,
        "events": events,
        "tools": tools,
    }
    keep(
        "surface",
        {name: sorted(found) for name, found in facts.items()}
        | {
            "settings": settings,
            "graphs": {name: graph["path"] for name, graph in config["graphs"].items()},
            "app": config["http"]["app"],
        },
    )


def main():
    git = ["git", "-C", CHECKOUT, "diff", "--quiet", RELEASE, "--", "app", "agent", "graphs"]
    if subprocess.run([*git, "tools"]).returncode:
        sys.exit(f"{CHECKOUT} is not at {RELEASE}.")
    FIXTURES.mkdir(exist_ok=True)
    MADE_IN.mkdir()
    try:
        with MockOpenAI() as model:
            variables = environment(DAGREP_HOME=MADE_IN / "home", **model.env)
            os.environ.clear()
            os.environ.update(variables)
            for make in (conversations, killed, embedded, cache_and_records, plans, public_surface):
                if make.__name__ in sys.argv or len(sys.argv) == 1:
                    make(model)
    finally:
        shutil.rmtree(MADE_IN)


if __name__ == "__main__":
    main()
