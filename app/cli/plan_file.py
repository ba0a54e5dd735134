"""Reads a plan however an editor or a shell has saved it."""

import sys
from pathlib import Path

from dagrep.agent.errors import PlanError
from dagrep.agent.plan.nodes import Plan
from dagrep.agent.plan.parser import parse_plan
from dagrep.cli.streams import complain
from dagrep.tools.core.note import GUESSED
from dagrep.tools.formats.encodings import decoded


def read_plan(name: str, max_bytes: int) -> Plan:
    """`name` is a file, or `-` for standard input."""
    most = max_bytes * 4  # the engine applies the real limit, to the decoded plan
    try:
        if name == "-":
            data = sys.stdin.buffer.read(most + 1) if sys.stdin else b""
        else:
            with Path(name).expanduser().open("rb") as file:
                data = file.read(most + 1)
    except OSError as error:
        raise PlanError(
            f"Cannot read the plan {name!r}: {error.strerror}. Name a plan file, or - for stdin."
        ) from error
    if len(data) > most:
        raise PlanError(f"The plan is over {max_bytes:,} bytes (DAGREP_MAX_PLAN_BYTES).")
    text, guess = decoded(data)
    plan = parse_plan(text)
    if guess:
        complain(f"{GUESSED.text}: the plan ({guess})")
    return plan
