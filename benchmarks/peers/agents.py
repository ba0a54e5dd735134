"""The agents that are compared, each behind the same function."""

import argparse
import asyncio
import json
import os
import shutil
import sys
import sysconfig
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

BENCHMARKS = Path(__file__).resolve().parents[1]
QUESTIONS = BENCHMARKS / "questions/questions.jsonl"
CORPORA = BENCHMARKS / "data/corpora"
TRANSCRIPTS = BENCHMARKS / "peers/transcripts"
DAGREP_SETTINGS: dict[str, dict[str, Any]] = {
    "dagrep": {},
    "dagrep-compact": {"plan_format": "compact"},
    "dagrep-iterative": {"mode": "iterative"},
}
AGENTS = (*DAGREP_SETTINGS, "deepagents", "deepagents-shell")
# Asked first and answered at once, so that no agent is timed while it imports or connects.
WARM_UP = "Are you ready?"
# deepagents has no prompt of its own. This says what dagrep's prompts say, in its terms.
DEEPAGENTS_PROMPT = (
    "You answer questions about the folder at /, with the tools provided. Make all independent "
    "calls at once. Answer briefly, from their results alone, citing path:line."
)
SHELL_PROMPT = (
    " The shell starts in that folder, so give it relative paths, and it can write only there. "
    "It has python with pandas, and rg."
)
_PATIENCE = 7 * 24 * 3600.0


@dataclass
class Outcome:
    answer: str
    status: str = "answered"
    valid_plan: bool | None = None
    seconds: float = 0.0
    # Seconds until the first word of the answer that stood.
    first_word: float = 0.0
    # Whether it comes with a source: for dagrep in its record, for others a file that it names.
    sourced: bool = False


Asker = Callable[[str], Awaitable[Outcome]]


def compared(file: Path) -> list[dict[str, Any]]:
    questions = map(json.loads, file.read_text().splitlines())
    return [question for question in questions if question["end_to_end"]]


def add_places(parser: argparse.ArgumentParser) -> None:
    """Each may lie outside the repository."""
    parser.add_argument("--questions", type=Path, default=QUESTIONS, help="a JSON Lines file")
    parser.add_argument(
        "--corpora", type=Path, default=CORPORA, help="holds the questions' folders"
    )
    parser.add_argument("--transcripts", type=Path, default=TRANSCRIPTS)


def ask(agent: str, folder: Path, question: str, url: str, model: str) -> Outcome:
    """One timed question to a fresh agent, whose model is `model` at `url`."""
    for name in list(os.environ):
        if name.startswith(("DAGREP_", "OPENAI_", "AZURE_OPENAI_", "LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]
    os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="unused")
    with tempfile.TemporaryDirectory() as scratch:
        if agent in DAGREP_SETTINGS:
            asker = _dagrep(folder, Path(scratch), model, DAGREP_SETTINGS[agent])
        else:
            asker = _deepagents(folder, Path(scratch), model, shell=agent == "deepagents-shell")
        return asyncio.run(_timed(asker, question))


async def _timed(asker: Asker, question: str) -> Outcome:
    await asker(WARM_UP)
    started = time.perf_counter()
    outcome = await asker(question)
    outcome.seconds = time.perf_counter() - started
    outcome.first_word = outcome.first_word - started if outcome.first_word else outcome.seconds
    return outcome


def _dagrep(folder: Path, scratch: Path, model: str, settings: dict[str, Any]) -> Asker:
    from dagrep import FilesystemAgent, RunRecord
    from dagrep.evaluation.results import first_plan_is_valid

    # An `llm` node is a tool call too, and must wait for whoever writes the reply.
    patient = {"stream_timeout": _PATIENCE, "tool_timeout": _PATIENCE, "retries": 0}
    agent = FilesystemAgent(
        folder, f"openai:{model}", cache=False, home=scratch, **patient, **settings
    )

    async def asker(question: str) -> Outcome:
        first_word = 0.0
        async for event in agent.achat_stream(question):
            if event["type"] in ("token", "reset"):
                first_word = (first_word or time.perf_counter()) * (event["type"] == "token")
        record = RunRecord.model_validate(event)
        valid, sourced = first_plan_is_valid(record), bool(record.sources)
        return Outcome(record.answer, record.status, valid, first_word=first_word, sourced=sourced)

    return asker


def _deepagents(folder: Path, scratch: Path, model: str, shell: bool) -> Asker:
    import openai
    from deepagents import create_deep_agent
    from deepagents.backends import FilesystemBackend
    from langchain_openai import ChatOpenAI

    # Without rg on the PATH its grep falls back to Python, which is much slower.
    scripts = sysconfig.get_path("scripts")
    if scripts not in os.environ["PATH"].split(os.pathsep):
        os.environ["PATH"] += os.pathsep + scripts
    chat = ChatOpenAI(
        model=model,
        use_responses_api=False,
        timeout=_PATIENCE,
        max_retries=0,
        http_async_client=openai.DefaultAsyncHttpxClient(),
        # As with a hosted model that takes PDFs, so that read_file can send one.
        profile={"tool_calling": True, "pdf_inputs": True, "pdf_tool_message": True},
    )
    # It can write and delete, and it keeps long results as files.
    copy = shutil.copytree(folder, scratch / folder.name)
    backend = _shell(copy, scratch) if shell else FilesystemBackend(copy, virtual_mode=True)
    prompt = DEEPAGENTS_PROMPT + SHELL_PROMPT * shell
    agent = create_deep_agent(chat, system_prompt=prompt, backend=backend)
    names = {path.name for path in folder.rglob("*.*")}

    async def asker(question: str) -> Outcome:
        began: dict[str, float] = {}
        asked = {"messages": [("user", question)]}
        try:
            async for mode, item in agent.astream(asked, stream_mode=["messages", "values"]):
                if mode == "values":
                    last = item["messages"][-1]
                elif item[0].text:
                    began.setdefault(item[0].id, time.perf_counter())
        except openai.APIError as error:
            return Outcome(str(error), "error")
        sourced = any(name in last.text for name in names)
        return Outcome(last.text, first_word=began.get(last.id, 0.0), sourced=sourced)

    return asker


def _shell(copy: Path, scratch: Path) -> Any:
    """Its commands come from a transcript, so they are kept to the copy, and off the network."""
    from deepagents.backends import LocalShellBackend

    from dagrep.tools.process import landlock

    if not landlock.version():
        sys.exit("The peer with a shell needs Linux with Landlock, which keeps it in its folder.")

    class Confined(LocalShellBackend):
        def execute(self, command: str, *, timeout: int | None = None) -> Any:
            run = partial(super().execute, command, timeout=timeout)
            programs = [sys.prefix, sys.base_prefix, "/etc/alternatives"]
            return landlock.confined(run, programs, writable=[scratch, os.devnull])

    path = os.pathsep.join([sysconfig.get_path("scripts"), os.defpath])
    env = {"PATH": path, "HOME": str(scratch), "TMPDIR": str(scratch), "LANG": "C.UTF-8"}
    return Confined(copy, virtual_mode=True, env=env)
