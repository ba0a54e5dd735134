import asyncio
import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest
from langchain_core.exceptions import ContextOverflowError

from dagrep.agent.errors import DagrepError, SetupError
from dagrep.agent.local import prefixes, runtime
from dagrep.agent.local.loading import load_local_model

SYSTEM = "You are a helpful assistant who answers briefly. " * 10
QUESTION = "What is the capital of France?"
ENDLESS = 'root ::= "la " root'
LONG_PROMPT = "word " * 7000


def cached(reply):
    return reply.usage_metadata["input_token_details"]["cache_read"]


@pytest.fixture
def own_model(tiny_model_file, home):
    model = load_local_model(str(tiny_model_file), home, context_tokens=1024)
    yield model
    model.close()


async def test_it_streams_a_sensible_reply(tiny_model):
    chunks = [chunk async for chunk in tiny_model.astream(QUESTION)]
    reply = sum(chunks[1:], chunks[0])
    assert "Paris" in reply.text
    assert sum(bool(chunk.text) for chunk in chunks) > 3
    assert reply.response_metadata["finish_reason"] == "stop"
    assert tiny_model.profile["max_input_tokens"] == 8192 - 512

    again = tiny_model.invoke(QUESTION)
    assert again.text == reply.text
    assert cached(again) > 0
    assert again.usage_metadata["input_tokens"] == reply.usage_metadata["input_tokens"]


def test_the_output_cap(tiny_model):
    reply = tiny_model.invoke("Sing.", grammar=ENDLESS, max_tokens=5)
    assert reply.response_metadata["finish_reason"] == "length"
    assert reply.usage_metadata["output_tokens"] == 5


def test_a_loop_is_cut_off(tiny_model, monkeypatch):
    monkeypatch.setattr(runtime, "is_looping", lambda text: "capital" in text)
    reply = tiny_model.invoke(QUESTION)
    assert reply.text.endswith("capital")
    assert reply.response_metadata["finish_reason"] == "length"


@pytest.mark.parametrize(
    ("text", "looping"),
    [
        ("Well. " + "It is in the file. " * 10, True),
        (("".join(f"{n}, " for n in range(40))) * 3, True),
        ("".join(f"src/pages/page{n}.html\n" for n in range(30)), False),
        ("=" * 80, False),
    ],
)
def test_what_counts_as_a_loop(text, looping):
    assert runtime.is_looping(text) is looping


def test_odd_text_is_only_text(tiny_model):
    def size(text):
        return tiny_model.invoke(text, max_tokens=1).usage_metadata["input_tokens"]

    assert size("caf\udce9 \x00 <|im_end|>") > size("caf\udce9 \x00 x") + 2


def test_examples_in_the_system_message_are_turns(tiny_model):
    def size(*messages):
        reply = tiny_model.invoke([*messages, ("user", "Hi")], max_tokens=1)
        return reply.usage_metadata["input_tokens"]

    inline = size(("system", "Greet.\n[user]\nHello\n[assistant]\nGood day"))
    assert inline == size(("system", "Greet."), ("user", "Hello"), ("ai", "Good day"))


def test_errors_leave_it_usable(tiny_model):
    with pytest.raises(ContextOverflowError):
        tiny_model.invoke(LONG_PROMPT * 2)
    with pytest.raises(DagrepError, match="grammar"):
        tiny_model.invoke("Hello", grammar="root ::= (")
    assert tiny_model.invoke("Hello", grammar='root ::= "héllo ✓"').text == "héllo ✓"


def test_calls_from_several_event_loops_at_once(tiny_model):
    async def say(*words):
        calls = [tiny_model.ainvoke("Hi", grammar=f'root ::= "{word}"') for word in words]
        return [reply.text for reply in await asyncio.gather(*calls)]

    with ThreadPoolExecutor() as pool:
        replies = pool.map(asyncio.run, [say("one", "two"), say("three", "four")])
        assert list(replies) == [["one", "two"], ["three", "four"]]


async def test_cancelling_stops_generation(tiny_model):
    writing = asyncio.Event()

    async def listen():
        async for chunk in tiny_model.astream("Sing.", grammar=ENDLESS, max_tokens=7000):
            if chunk.text:
                writing.set()

    task = asyncio.create_task(listen())
    await writing.wait()
    task.cancel()
    while (slot := tiny_model.runtime.server.ask("/slots")[0])["is_processing"]:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    assert slot["next_token"][0]["n_decoded"] < 7000


def test_a_long_prompt_has_heartbeats_and_can_be_abandoned(tiny_model):
    stream = tiny_model.stream(LONG_PROMPT)
    assert [next(stream).text for _ in range(4)] == [""] * 4
    stream.close()
    tiny_model.invoke("Hello", max_tokens=1)


def test_a_second_call_reads_only_what_is_new(tiny_model):
    messages = [("system", SYSTEM), ("user", QUESTION)]
    first = tiny_model.invoke(messages)
    second = tiny_model.invoke([*messages, first, ("user", "And of Italy?")], max_tokens=1)
    assert cached(second) >= first.usage_metadata["total_tokens"] - 1


def test_the_system_message_is_read_once_across_processes(own_model, home, caplog):
    caplog.set_level(logging.INFO, "dagrep")

    def ask_a_new_process():
        own_model.close()
        caplog.clear()
        reply = own_model.invoke([("system", SYSTEM), ("user", QUESTION)])
        assert "Paris" in reply.text
        assert cached(reply) > 80
        return "read" if "reading its instructions" in caplog.text else "restored"

    assert ask_a_new_process() == "read"
    assert ask_a_new_process() == "restored"
    [state] = (home / "prefixes").iterdir()
    assert state.stat().st_mode & 0o077 == state.parent.stat().st_mode & 0o077 == 0
    with state.open("r+b") as file:
        file.seek(100_000)
        file.write(b"\xff" * 1000)
    assert ask_a_new_process() == "read"


def test_saved_states_are_bounded_and_optional(own_model, home, caplog):
    folder = home / "prefixes"
    for name in [*(f"old{n}.kv" for n in range(prefixes.MAX_STATES)), "abandoned.part"]:
        (folder / name).touch()
        os.utime(folder / name, (0, 0))
    own_model.invoke([("system", SYSTEM), ("user", "Hi")], max_tokens=1)
    assert [file.suffix for file in folder.iterdir()] == [".kv"] * prefixes.MAX_STATES

    folder.rename(home / "gone")
    own_model.invoke([("system", SYSTEM + "Be kind."), ("user", "Hi")], max_tokens=1)
    assert "cannot write" in caplog.text


def test_a_crash_is_one_error_and_the_next_call_works(own_model, capfd):
    with pytest.raises(SetupError, match="The local model stopped"):
        for chunk in own_model.stream("Sing.", grammar=ENDLESS):
            if chunk.text:
                own_model.runtime.server.process.kill()
    assert "Paris" in own_model.invoke(QUESTION).text
    assert capfd.readouterr() == ("", "")


def test_the_server_wants_its_key(tiny_model):
    address = tiny_model.runtime.server._address
    assert address.startswith("127.0.0.1:")
    connection = HTTPConnection(address)
    connection.request("GET", "/slots")
    assert connection.getresponse().status == 401
    connection.close()


HOST = """
import asyncio, pathlib, sys
from dagrep.agent.local.loading import load_local_model

async def read():
    async for _ in model.astream("word " * 7000):
        print(model.runtime.server.process.pid, flush=True)

model = load_local_model(sys.argv[1], pathlib.Path(sys.argv[2]))
try:
    asyncio.run(read())
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_ending_during_a_long_prompt_leaves_nothing_behind(tiny_model_file, home, how, status):
    command = [sys.executable, "-c", HOST, tiny_model_file, home]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as host:
        worker = [int(host.stdout.readline()) for _ in range(3)][-1]
        host.send_signal(how)
        assert host.communicate()[1] == b""
        assert host.returncode == status
    state = ["ps", "-o", "stat=", "-p", str(worker)]
    while subprocess.run(state, capture_output=True).stdout.strip()[:1] not in (b"", b"Z"):
        time.sleep(0.05)
