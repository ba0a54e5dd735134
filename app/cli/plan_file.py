"""Reads a plan however an editor or a shell has saved it."""

import codecs
import re
import sys
from pathlib import Path

from dagrep.agent.errors import PlanError
from dagrep.agent.plan.nodes import Plan
from dagrep.agent.plan.parser import parse_plan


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
    return parse_plan(re.sub("\r\n?", "\n", _decode(data)))


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32", "replace")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    if b"\0" in data:  # UTF-16 with no mark: the zeros are the high bytes of ASCII
        big_endian = data[0::2].count(0) > data[1::2].count(0)
        return data.decode("utf-16-be" if big_endian else "utf-16-le", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
