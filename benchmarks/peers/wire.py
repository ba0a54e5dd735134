"""Requests and replies of the chat API: their text, their tokens and their pace."""

import base64
import json
import re
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from support.mock_openai import Stream

Request = dict[str, Any]
# `text`, and `calls`, each a `tool` with its `args`.
Reply = dict[str, Any]

# Cuts where the tokenizers of hosted models cut before they merge, and splits long words.
# Their vocabularies need a download. A count of characters would overcharge indented code.
_TOKEN = re.compile(
    r"[^\r\nA-Za-z\d]?(?:[A-Z]?[a-z]{1,9}|[A-Z]{1,4})|\d{1,3}| ?[^\sA-Za-z\d]{1,3}\n*|\s*\n|\s+"
)
_TOKENS_AROUND_A_MESSAGE = 4


@dataclass(frozen=True)
class Pace:
    first_token: float = 0.6
    output_rate: float = 60
    input_rate: float = 10_000


INSTANT = Pace(0, float("inf"), float("inf"))


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(map(_block_text, content))


def _block_text(block: dict[str, Any]) -> str:
    if block["type"] == "text":
        return block["text"]
    kind, _, data = block.get("file", {}).get("file_data", "").partition(";base64,")
    if kind != "data:application/pdf":
        return f"[an attachment of the type {block['type']}, which cannot be shown]"
    import pypdfium2

    # A provider gives its model the text of a PDF. The pictures of its pages are not charged.
    with pypdfium2.PdfDocument(base64.b64decode(data)) as pdf:
        return "\n".join(["[a PDF]", *(page.get_textpage().get_text_range() for page in pdf)])


def plain(request: Request) -> Request:
    """All that a model would see of a request, as text."""
    messages, numbers = [], {}
    for message in request["messages"]:
        role, lines = message["role"], [text_of(message)]
        for number, call in enumerate(message.get("tool_calls") or (), 1):
            name, args = call["function"]["name"], call["function"]["arguments"]
            numbers[call["id"]] = f"result of call {number}, {name}"
            lines.append(json.dumps({"tool": name, "args": json.loads(args)}, ensure_ascii=False))
        if role == "tool":
            role = numbers[message["tool_call_id"]]
        messages.append({"role": role, "text": "\n".join(filter(None, lines))})
    tools = [json.dumps(tool["function"], ensure_ascii=False) for tool in request.get("tools", ())]
    return {"messages": messages, "tools": tools}


def input_tokens(request: Request) -> int:
    texts = [*request["tools"], *(message["text"] for message in request["messages"])]
    return sum(len(_TOKEN.findall(text)) + _TOKENS_AROUND_A_MESSAGE for text in texts)


def paced(request: Request, reply: Reply, key: str, pace: Pace, arrived: float) -> Stream:
    """The reply to a plain request, each token after a wait until it is due."""
    deltas: list[Any] = _TOKEN.findall(reply.get("text", ""))
    for index, call in enumerate(reply.get("calls", ())):
        function = {"name": call["tool"], "arguments": json.dumps(call["args"], ensure_ascii=False)}
        head = {"index": index, "id": f"call_{key}_{index}", "type": "function"}
        waits = len(_TOKEN.findall(function["name"] + function["arguments"])) - 1
        deltas += [*[None] * waits, {"tool_calls": [head | {"function": function}]}]
    read = input_tokens(request)
    # Every wait is until a time of day, so that delays do not add up.
    first = arrived + pace.first_token + read / pace.input_rate
    pieces = []
    for number, delta in enumerate(deltas):
        pieces += [partial(_wait_until, first + number / pace.output_rate), *filter(None, [delta])]
    return Stream(pieces, "tool_calls" if reply.get("calls") else "stop", (read, len(deltas)))


def _wait_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))
