"""Send a server a file with a question, and see the plan's nodes as tool calls.

Usage: python examples/attachment.py QUESTION FILE URL [TOKEN]
"""

import base64
import sys
from pathlib import Path

from langgraph_sdk import get_sync_client

question, name, url, *token = sys.argv[1:]
file = Path(name)
content = [
    {"type": "text", "text": question},
    {"type": "file", "filename": file.name, "base64": base64.b64encode(file.read_bytes()).decode()},
]
headers = {"Authorization": f"Bearer {token[0]}"} if token else {}

with get_sync_client(url=url, api_key=None, headers=headers) as client:
    state = client.runs.wait(
        client.threads.create()["thread_id"],
        "dagrep",
        input={"messages": [{"role": "user", "content": content}]},
        context={"tool_messages": True},
    )
for message in state["messages"][1:]:
    for call in message.get("tool_calls", ()):
        print(call["name"], call["args"])
    if message["content"]:
        print(message["content"])
