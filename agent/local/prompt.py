"""What a small model is told. It learns from examples, and every token costs it time."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from dagrep.tools.definition import Tool

# The same for every folder and day, so that the state after reading it can be kept on disk.
# LocalChatModel shows each [user] and [assistant] part to the model as a turn of its own.
SHORT_PROMPT = """\
You answer questions about a folder. First write the shortest plan of tool calls. \
"#node1" stands for the rows of node1.

Tools:
{tools}
[user]
Question: How many photos are in albums?
[assistant]
NODE: node1
TOOL: find
ARGS: {{"path": "albums", "name_pattern": "*.jpg"}}

NODE: node2
TOOL: count
ARGS: {{"input": "#node1"}}


[user]
Results:
count: 14

Answer in words: How many photos are in albums?
[assistant]
There are 14 photos in albums.
[user]
Question: Which Go file is the longest?
[assistant]
NODE: node1
TOOL: wc
ARGS: {{"path": "**/*.go"}}

NODE: node2
TOOL: sort
ARGS: {{"input": "#node1", "by": "lines", "descending": true, "limit": 3}}


[user]
Question: What is NOTES.txt about?
[assistant]
NODE: node1
TOOL: head
ARGS: {{"path": "NOTES.txt", "lines": 20}}


[user]
The folder:
lib/ 12 files
todo.txt

Question: Where is send_invoice defined?
[assistant]
NODE: node1
TOOL: grep
ARGS: {{"pattern": "send_invoice"}}

"""

QUESTION_MESSAGE = """\
Today is {today}. The folder:
{folder_map}

Question: {question}"""

RESULTS_MESSAGE = """\
Results:
{evidence}

Answer in words: {question}"""


def short_prompt(tools: Iterable[Tool[Any]]) -> str:
    return SHORT_PROMPT.format(tools="\n".join(map(_tool_line, tools)))


def question_message(today: date | str, folder_map: str, question: str) -> str:
    return QUESTION_MESSAGE.format(today=today, folder_map=folder_map, question=question)


def results_message(evidence: str, question: str) -> str:
    return RESULTS_MESSAGE.format(evidence=evidence, question=question)


def _tool_line(tool: Tool[Any]) -> str:
    return f"{tool.name}({', '.join(tool.arguments.model_fields)}): {tool.description}"
