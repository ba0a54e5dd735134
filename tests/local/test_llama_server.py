"""The whole graph against llama.cpp's own server, with a real model and a real window.

The model is too small to plan or to choose a tool, so it is led to its first reply. All that the
server does with that reply, and every later one, is its own.
"""

import json
import os
import shutil
import subprocess
import time
from contextlib import suppress

import httpx2
import pytest

from dagrep import FilesystemAgent
from dagrep.agent.model import openai
from dagrep.agent.profile import Profile
from support.plans import of_type
from support.servers import free_port, running

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

WINDOW = 1024
QUESTION = "Which colour is first in the list?"
# The model's own template has no tools. This one shows a call that the model can copy.
TEMPLATE = r"""
{%- macro say(role, text) %}{{ "<|im_start|>" + role + "\n" + text + "<|im_end|>\n" }}{% endmacro %}
{%- for message in messages %}
  {%- if tools and loop.last and message.content == QUESTION %}
    {%- for _ in range(3) %}{{ say("user", QUESTION) + say("assistant", CALL) }}{% endfor %}
  {%- endif %}
  {{- "<|im_start|>" + message.role + "\n" + (message.content or "") }}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' }}
    {{- call.function.arguments | tojson }}{{ "}\n</tool_call>" }}
  {%- endfor %}
  {{- "<|im_end|>\n" }}
{%- endfor %}
{%- if add_generation_prompt %}{{ "<|im_start|>assistant\n" }}{% endif -%}
"""
PLAN = 'a = cat(path="list.txt")\n'
CALL = '<tool_call>\n{"name": "cat", "arguments": {"path": "list.txt"}}\n</tool_call>'


@pytest.fixture(scope="module")
def address(request, tmp_path_factory):
    program = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("llama-server is not installed: conda-forge has it, in llama.cpp")
    template = tmp_path_factory.mktemp("llama") / "template.jinja"
    text = TEMPLATE.strip().replace("QUESTION", json.dumps(QUESTION))
    template.write_text(text.replace("CALL", json.dumps(CALL)))
    port = free_port()
    command = [program, "-m", request.getfixturevalue("tiny_model_file"), "--jinja"]
    command += ["--chat-template-file", template, "--host", "127.0.0.1", "--port", str(port)]
    command += f"-c {WINDOW} --threads 1 --parallel 1 --predict 40 --temp 0".split()
    with running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        while True:
            assert server.poll() is None, "llama-server did not start"
            with suppress(httpx2.TransportError):
                if httpx2.get(f"http://127.0.0.1:{port}/health").is_success:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture
def ask(address, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    forced = {"extra_body": {"grammar": f"root ::= {json.dumps(PLAN)}"}}
    monkeypatch.setattr(Profile, "plan_options", lambda *_: forced)
    # It cannot follow the real ones, and would take a quarter of a minute to read them.
    monkeypatch.setattr(Profile, "instructions", lambda *_, **__: "Answer in a few words.")

    def ask(lines, **settings):
        (tmp_path / "list.txt").write_text("".join(f"{line}\n" for line in lines))
        agent = FilesystemAgent(tmp_path, max_rounds=1, **settings)
        ask.events = list(agent.chat_stream(QUESTION))
        return ask.events[-1]

    return ask


def assert_answered_by_the_model(done, roles):
    assert [call["role"] for call in done["calls"]] == roles, done["answer"]
    assert [call["error"] for call in done["calls"]] == [None] * len(done["calls"])
    assert (done["nodes"][0]["tool"], done["nodes"][0]["status"]) == ("cat", "completed")
    # It seldom knows when to stop, and then the answer must say so.
    stopped = "this answer is cut off" in done["answer"] or "Stopped early" in done["answer"]
    assert done["status"] == ("limit" if stopped else "answered")
    assert stopped or done["calls"][-1]["tokens"]["output"] < 40


def test_a_plan(ask):
    done = ask(["red", "green"])
    assert_answered_by_the_model(done, ["planner", "joiner"])
    planner, joiner = (call["tokens"] for call in done["calls"])
    assert joiner["cached"] >= planner["input"] - 5
    assert done["calls"][0]["model"].endswith(".gguf")
    assert done["warnings"] == []


@pytest.mark.parametrize("window_is_told", [True, False])
def test_a_window_too_small_for_the_results(ask, monkeypatch, window_is_told):
    if not window_is_told:  # as by older builds, and behind some proxies
        monkeypatch.setattr(openai, "_served", lambda *_: {})
    done = ask([f"the colour of this line is shade {n}" for n in range(180)])
    assert_answered_by_the_model(done, ["planner", "joiner"])
    assert done["calls"][1]["tokens"]["input"] < WINDOW
    assert "window is too small" in done["warnings"][0]
    refusals = [e for e in of_type(ask.events, "retry") if "exceeds the available" in e["reason"]]
    assert window_is_told or refusals


def test_the_iterative_loop(ask):
    assert_answered_by_the_model(ask(["red", "green"], mode="iterative"), ["iterative"] * 2)
