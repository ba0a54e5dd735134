"""A folder for each user. In this folder, make data/ada and data/bob, and then run:

ADA_TOKEN=... BOB_TOKEN=... OPENAI_API_KEY=... langgraph dev
"""

from pathlib import Path

from dagrep import create_graph

FOLDERS = {name: Path("data", name).resolve() for name in ("ada", "bob")}


def folder_of(user, thread_id):
    return FOLDERS.get(user.identity) if user else None


graph = create_graph(folder_of, deny=["payroll.*"])
