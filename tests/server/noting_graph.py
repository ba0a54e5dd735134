"""A user's own graph for a server, with a tool that has side effects."""

from pathlib import Path

from langchain_core.tools import tool

from dagrep import create_graph


@tool
def note(name: str, text: str) -> str:
    """Add a line to a note."""
    with Path(f"{name}.note").open("a") as file:
        file.write(text + "\n")
    return "noted"


graph = create_graph("shop", write_tools=[note], name="noting")
