"""Reads a plan as it streams. Lenient about form; the dag is strict about meaning."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from dagrep.agent.errors import PlanError
from dagrep.agent.plan import compact, loose_json
from dagrep.agent.plan.json_form import find_json_plan, from_json
from dagrep.agent.plan.nodes import Node, Plan, build_node
from dagrep.agent.plan.thinking import ThinkSplitter

# Models decorate a key with bullets, numbers, headings and bold.
_FIELD = re.compile(
    r"[\s>*#`\-\d.)]*(node|tool|args?|arguments|params|parameters|depends[_ -]?on|dependencies"
    r"|for[_ -]?each|when|unless|answer)[*`]*\s*:(?:\*\*)?[ \t]*(.*)",
    re.IGNORECASE,
)
_KEYS = {"node": "id", "foreach": "for_each"}
_KEYS |= dict.fromkeys(["arg", "arguments", "params", "parameters"], "args")
_KEYS |= dict.fromkeys(["dependson", "dependencies"], "depends_on")
_NUMBERED = re.compile(r"[\s>*#`\-]*node (\d+)[*`]*\s*(?::|$)", re.IGNORECASE)
# A line within a node that is no prose, so that to pass over it would change the call.
_STRAY = re.compile(
    r"[\s>*`\-]*(?!(?i:description|reason|thought|comment|note|purpose)\b)"
    r"(?:[A-Z][A-Z_ ]*[*`]*:|\w+[*`]*:[*\s]*[{\[#\"]|\{)"
)
_ARGUMENTS_IN_TOOL = re.compile(r"\{|\w\s*=|\(\s*[\"'#]")
_LINES = "they are NODE, TOOL, ARGS, DEPENDS_ON, FOR_EACH, WHEN and UNLESS"
_FENCE = re.compile(r"\s*(```|~~~)[\w-]*\s*$")
_LINE_END = re.compile(r"\r\n|\n|\r(?=.)", re.DOTALL)
_OPENING_FENCE = re.compile(r"\A\s*(?:(?:```|~~~)[\w-]*\s*\n\s*)?")
# A key, JSON, or as yet too little of a key or of `id = tool(`.
_PLAN_START = re.compile(
    r"\W*NODE\W{0,2}:|\[?\s*\{|\W*(?:N|NO|NOD|NODE\W{0,2}|[a-z_]\w*\s*(?:=\s*\w*)?)?\Z"
)
_ATTEMPT = re.compile(
    r"\b(NODE|TOOL|ARGS)\W{0,2}:|[\"'](tool|nodes)[\"']\s*:|<tool_call>|\bn\d+ = \w+\(\w+="
)


@dataclass
class _Block:
    line: int
    fields: dict[str, str] = field(default_factory=dict)
    last: str = ""
    shouted: bool = False  # a key in capitals is meant as a key, never as prose
    problem: str | None = None
    # Blank lines stand between its fields, so one does not end it.
    spaced: bool = False
    after_blank: bool = False

    def wants_more(self) -> bool:
        value = self.fields[self.last]
        if self.last == "args":
            return not value.strip() or loose_json.is_open(value)
        return self.last == "depends_on" and loose_json.is_open(value)


@dataclass
class _Call:
    """A one-line node, which goes on for as long as its bracket is open."""

    line: int
    text: str

    def takes(self, line: str) -> bool:
        if compact.is_numbered(line) or line.startswith("ANSWER:") or _FENCE.match(line):
            return False
        return not compact.starts_node(line) or compact.is_in_string(self.text)


class PlanParser:
    """`feed` returns each node the moment it is complete, however the text is chunked.

    A reply may be an answer with code in it, and code looks like the one-line form. So where
    `tools` are given, such lines are nodes only once one of them is numbered or calls a tool.
    """

    def __init__(self, tools: Container[str] | None = None) -> None:
        self._tools = tools
        self._call: _Call | None = None
        # One-line nodes that may yet be code. None once they cannot be.
        self._doubtful: list[Node] | None = []
        self._ids: set[str] = set()
        self._partial = ""
        self._lines: list[str] = []
        self._block: _Block | None = None
        self._done: list[Node] = []
        self._found = False
        self._fenced = False
        self._answer: list[str] = []
        self._answering = False
        self.has_prose = False

    @property
    def answer(self) -> str | None:
        return "\n".join(self._answer).strip() or None

    def feed(self, chunk: str) -> list[Node]:
        self._partial += chunk
        if "\n" in chunk or "\r" in self._partial[-len(chunk) - 1 :]:
            *lines, self._partial = _LINE_END.split(self._partial)
            for line in lines:
                self._read(line)
        done, self._done = self._done, []
        return done

    def close(self) -> list[Node]:
        """The stream ended properly. After a cut one, drop the parser and its half node."""
        nodes = self.feed("\n")
        self._finish_call()
        self._finish()
        if not self._found and (plan := find_json_plan("\n".join(self._lines))):
            self._answer = [plan.answer] if plan.answer else self._answer
            return list(plan.nodes)
        return nodes + self.feed("")

    def _read(self, line: str) -> None:
        self._lines.append(line)
        if self._call and self._call.takes(line):
            self._call.text += "\n" + line
            if ")" in line and not compact.is_open(self._call.text):
                self._finish_call()
            return
        self._finish_call()
        match = _FIELD.match(line)
        next_node = match[1] == "NODE" if match else compact.is_meant(line, self._tools or ())
        if self._answering and not next_node:
            self._answering = not (self._fenced and _FENCE.match(line))
            if self._answering:
                self._answer.append(line)
            return
        self._answering = False
        block = self._block
        if match:
            self._read_field(match[1], match[2])
        elif numbered := _NUMBERED.match(line):
            self._read_field("node", f"node{numbered[1]}")
        elif _FENCE.match(line):
            self._fenced = not self._fenced
            if block and block.last != "args":
                self._finish()
        elif block and block.wants_more():
            block.fields[block.last] += "\n" + line
        elif self._starts_call(line):
            self._finish()
            self._call = _Call(len(self._lines), line)
            if not compact.is_open(line):
                self._finish_call()
        elif block and block.last == "depends_on" and line.lstrip().startswith("- "):
            block.fields[block.last] += " " + line
        elif block and not line.strip():
            block.after_blank = True
            unfinished = "id" in block.fields and not {"tool", "args"} <= block.fields.keys()
            if not block.spaced and not unfinished:
                self._finish()
        elif block and not block.after_blank and _STRAY.match(line):
            block.problem = block.problem or f"{line.strip()[:40]!r} is no line of a node; {_LINES}"
        elif line.strip():
            self.has_prose = True

    def _starts_call(self, line: str) -> bool:
        if self._doubtful is None:
            return compact.starts_node(line) or compact.is_lone_clause(line)
        if self._block or self._found:  # among NODE blocks, the rest is prose
            return compact.starts_node(line) and compact.is_meant(line, self._tools or ())
        return compact.starts_node(line)

    def _finish_call(self) -> None:
        call, self._call = self._call, None
        if not call:
            return
        node = compact.read_node(call.text, f"line {call.line}", self._ids)
        self._ids.add(node.id)
        whole = self._tools is None and not node.misnamed
        if self._doubtful is None or whole or compact.is_meant(call.text, self._tools or ()):
            self._done += [*(self._doubtful or ()), node]
            self._doubtful, self._found = None, True
        else:
            self._doubtful.append(node)

    def _read_field(self, written: str, value: str) -> None:
        key = re.sub("[_ -]", "", written.lower())
        key = _KEYS.get(key, key)
        if key == "answer":
            self._finish()
            if self._found or written.isupper():  # else it is a preface
                self._answer, self._answering = [value], True
            return
        if self._block and key in self._block.fields and (key == "id" or self._block.after_blank):
            self._finish()
        block = self._block = self._block or _Block(len(self._lines))
        if key in block.fields:
            block.problem = f"{written.upper()} is given twice"
        if key == "tool" and _ARGUMENTS_IN_TOOL.search(value):
            block.problem = "TOOL takes only a name; put the arguments into ARGS, as JSON"
        block.spaced, block.after_blank = block.spaced or block.after_blank, False
        block.fields[key], block.last = value, key
        block.shouted |= written.isupper()

    def _finish(self) -> None:
        block, self._block = self._block, None
        if not block or not (block.shouted or {"id", "tool"} <= block.fields.keys()):
            return
        fields: dict[str, Any] = dict(block.fields)
        problem = block.problem
        try:
            fields["args"] = loose_json.loads(fields.get("args", "").strip() or "{}")
        except ValueError as error:
            fields["args"], problem = {}, f"ARGS is not valid JSON: {error}"
        self._done.append(build_node(fields, f"line {block.line}", problem))
        self._ids.add(self._done[-1].id)
        self._found = True


def looks_like_plan(text: str) -> bool:
    return bool(_ATTEMPT.search(text))


def may_start_a_plan(text: str, tools: Container[str]) -> bool:
    """Whether a reply that is still arriving starts with a node, or is too short to tell."""
    start = _OPENING_FENCE.sub("", text[:200], count=1)
    return bool(_PLAN_START.match(start) or compact.is_meant(start.partition("\n")[0], tools))


def is_only_a_plan(text: str, tools: Container[str]) -> bool:
    """Whether the text is well-formed calls of these tools, and nothing else but an ANSWER."""
    parser = PlanParser(tools)
    nodes = parser.feed(text) + parser.close()
    is_json = _OPENING_FENCE.sub("", text, count=1).rstrip("`~ \r\n").endswith(("}", "]"))
    valid = all(not node.problem and node.tool.lower() in tools for node in nodes)
    return bool(nodes) and valid and (is_json or not parser.has_prose)


def parse_plan(written: str | dict[str, Any] | list[Any]) -> Plan:
    """A whole plan in any form. Raises PlanError if it has no node."""
    if isinstance(written, str):
        splitter, parser = ThinkSplitter(), PlanParser()
        text = splitter.feed(written.removeprefix("\ufeff"))[1] + splitter.close()[1]
        nodes = parser.feed(text) + parser.close()
        plan = Plan(tuple(nodes), parser.answer) if nodes else None
    else:
        plan = from_json(written)
    if plan is None:
        raise PlanError(
            'The plan has no nodes. Write NODE:, TOOL: and ARGS: lines, n1 = tool(name="value"), '
            'or JSON with "nodes".'
        )
    return plan
