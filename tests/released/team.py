"""The user's own tools. They are copied beside the folder, and log each call there."""

import os
import time
from pathlib import Path

from langchain_core.tools import tool


def _log(name, text):
    with Path(__file__).with_name("calls").open("a") as calls:
        calls.write(f"{name} {text}\n")
    if text == "hang" and os.environ.get("UNTIL_KILLED"):
        time.sleep(600)


@tool
def look(text: str) -> str:
    """Look something up."""
    _log("look", text)
    return f"saw {text}"


@tool
def send(text: str) -> str:
    """Send a message."""
    _log("send", text)
    return f"sent {text}"
