"""A tool of your own that reads, and one that writes and so needs approval.

Usage: python examples/own_tools.py QUESTION FOLDER
"""

import sys
from typing import Any

from langchain_core.tools import tool

from dagrep import FilesystemAgent

question, folder = sys.argv[1:]


@tool
def owner(path: str) -> dict[str, str]:
    """Look up the team that owns a file -> team"""
    return {"team": "platform" if "server" in path else "product"}


owner.metadata = {"idempotent": True}  # so that it may be merged with a twin, and retried


@tool
def file_ticket(team: str, title: str) -> str:
    """File a ticket for a team."""
    print(f"Filed for {team}: {title}")
    return "filed"


def approve(request: dict[str, Any]) -> list[str]:
    return [
        "approve" if input(f"{call['name']} {call['args']}? [y/N] ") == "y" else "reject"
        for call in request["action_requests"]
    ]


agent = FilesystemAgent(folder, tools=[owner], write_tools=[file_ticket], approve=approve)
print(agent.chat(question).answer)
