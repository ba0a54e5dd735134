"""The agents that are compared, each behind the same function."""

import asyncio
import json
import os
import shutil
import sysconfig
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCHMARKS = Path(__file__).resolve().parents[1]
QUESTIONS = BENCHMARKS / "questions/questions.jsonl"
CORPORA = BENCHMARKS / "data/corpora"
DAGREP_SETTINGS: dict[str, dict[str, Any]] = {
    "dagrep": {},
    "dagrep-compact": {"plan_format": "compact"},
    "dagrep-iterative": {"mode": "iterative"},
}
AGENTS = (*DAGREP_SETTINGS, "deepagents")
# Asked first and answered at once, so that no agent is timed while it imports or connects.
WARM_UP = "Are you ready?"
# deepagents has no prompt of its own. This says what dagrep's prompts say, in its terms.
DEEPAGENTS_PROMPT = (
    "You answer questions about the folder at /, with the tools provided. Make all independent "
    "calls at once. Answer briefly, from their results alone, citing path:line."
)
_PATIENCE = 7 * 24 * 3600.0


@dataclass
class Outcome:
    answer: str
    status: str = "answered"
    valid_plan: bool | None = None
    seconds: float = 0.0


Asker = Callable[[str], Awaitable[Outcome]]


def compared(file: Path) -> list[dict[str, Any]]:
    questions = map(json.loads, file.read_text().splitlines())
    return [question for question in questions if question["end_to_end"]]


def ask(agent: str, folder: Path, question: str, url: str, model: str) -> Outcome:
    """One timed question to a fresh agent, whose model is `model` at `url`."""
    for name in list(os.environ):
        if name.startswith(("DAGREP_", "OPENAI_", "AZURE_OPENAI_", "LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]
    os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="unused")
    with tempfile.TemporaryDirectory() as scratch:
        if agent == "deepagents":
            asker = _deepagents(folder, Path(scratch), model)
        else:
            asker = _dagrep(folder, Path(scratch), model, DAGREP_SETTINGS[agent])
        return asyncio.run(_timed(asker, question))


async def _timed(asker: Asker, question: str) -> Outcome:
    await asker(WARM_UP)
    started = time.perf_counter()
    outcome = await asker(question)
    outcome.seconds = time.perf_counter() - started
    return outcome


def _dagrep(folder: Path, scratch: Path, model: str, settings: dict[str, Any]) -> Asker:
    from dagrep import FilesystemAgent
    from dagrep.evaluation.results import first_plan_is_valid

    # An `llm` node is a tool call too, and must wait for whoever writes the reply.
    patient = {"stream_timeout": _PATIENCE, "tool_timeout": _PATIENCE, "retries": 0}
    agent = FilesystemAgent(
        folder, f"openai:{model}", cache=False, home=scratch, **patient, **settings
    )

    async def asker(question: str) -> Outcome:
        record = await agent.achat(question)
        return Outcome(record.answer, record.status, first_plan_is_valid(record))

    return asker


def _deepagents(folder: Path, scratch: Path, model: str) -> Asker:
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
    agent = create_deep_agent(
        chat, system_prompt=DEEPAGENTS_PROMPT, backend=FilesystemBackend(copy, virtual_mode=True)
    )

    async def asker(question: str) -> Outcome:
        try:
            state = await agent.ainvoke({"messages": [("user", question)]})
        except openai.APIError as error:
            return Outcome(str(error), "error")
        return Outcome(state["messages"][-1].text)

    return asker
