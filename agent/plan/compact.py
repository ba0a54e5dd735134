"""The one-line form of a node: `n2 = grep(pattern="TODO", path=#n1) WHEN #n0`."""

import json
import re
from collections.abc import Container
from typing import Any

from dagrep.agent.plan import loose_json
from dagrep.agent.plan.nodes import NUMBERED, Node, build_node, ids_in, node_id
from dagrep.agent.plan.references import ITEM

_DECORATION = r"(?:[\s>*#`\-]|\d+[.)]\s)*+"
_CALL = re.compile(
    rf"{_DECORATION}(?:(?P<id>\w+(?:-\w+)*)[*`]*\s*(?P<sign>:?=|:)[\s*`]*)?"
    r"(?P<tool>[^\W\d][\w-]*)[*`]*(?(id)\s*)\("
)
_ASSIGNMENT = re.compile(rf"{_DECORATION}(?P<id>{NUMBERED.pattern})[*`]*\s*=", re.IGNORECASE)
_CLAUSE = re.compile(
    r"(?<![#\w.])(for[_ -]?each|when|unless|after|depends[_ -]?on)\b\s*[:=]?", re.IGNORECASE
)
_LONE_CLAUSE = re.compile(rf"{_DECORATION}(?:{_CLAUSE.pattern})[\s\[]*#\w+[\w#,\]\s]*$", re.I)
_CLAUSES = {"foreach": "for_each", "after": "depends_on", "dependson": "depends_on"}
_COMMENT = re.compile(r"(?:^|\s)(?:#\s|//).*")
_TOKEN = re.compile(
    r"""r?(?:"{3}.*?"{3}|'{3}.*?'{3}|(?!"{3})"(?:[^"\\]|\\.)*"|(?!'{3})'(?:[^'\\]|\\.)*')"""
    r"""|(?P<unclosed>["'].*)|(?P<comment>(?:#|//)[ \t][^\n]*)|[^\s"'()\[\]{},:=]+|\S""",
    re.DOTALL,
)
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_SHAPE = 'write it as n2 = tool(name="value", name=#n1)'


def starts_node(line: str) -> bool:
    """Whether the line has the shape of a node. A line of program code may have it too."""
    call = _CALL.match(line)
    labelled_prose = call and call["sign"] == ":" and not is_numbered(line)
    return bool((call and not labelled_prose) or _ASSIGNMENT.match(line))


def is_numbered(line: str) -> bool:
    head = _CALL.match(line) or _ASSIGNMENT.match(line)
    return bool(head and NUMBERED.fullmatch((head["id"] or "").lower()))


def is_meant(line: str, tools: Container[str]) -> bool:
    """Whether the line is surely a node, and no code in an answer."""
    call = _CALL.match(line)
    return bool(call and (is_numbered(line) or call["tool"].lower() in tools))


def is_lone_clause(line: str) -> bool:
    return bool(_LONE_CLAUSE.match(line))


def is_open(text: str) -> bool:
    """Whether more lines must follow before the call is closed."""
    call = _CALL.match(text)
    return bool(call and _cut(text[call.end() :])[1] is None)


def is_in_string(text: str) -> bool:
    return any(token["unclosed"] for token in _TOKEN.finditer(text))


def read_node(text: str, place: str, ids: Container[str]) -> Node:
    """`ids` are the nodes before it, whose names need no `#`."""
    call = _CALL.match(text)
    if not call:
        head = _ASSIGNMENT.match(text)
        if head:
            return build_node({"id": head["id"]}, place, f"it calls no tool; {_SHAPE}")
        return build_node({}, place, f"{text.strip()[:40]!r} must stand on the line of its node")
    fields: dict[str, Any] = {"id": call["id"], "tool": call["tool"]}
    tokens, rest = _cut(text[call.end() :])
    try:
        if rest is None:
            raise ValueError(f"{'a string' if is_in_string(text) else 'a bracket'} is never closed")
        fields["args"], referred = _arguments(tokens, ids)
        fields |= _clauses(rest)
    except ValueError as error:
        return build_node(fields, place, str(error))
    # Outside quotes `#name` cannot be text, so an unknown one must be reported.
    named = [*referred, *ids_in(fields.get("depends_on"))]
    fields["depends_on"] = [f"#{name}" for name in named]
    return build_node(fields, place)


def _cut(text: str) -> tuple[list[str], str | None]:
    """The tokens up to the call's closing bracket, and what follows it if it has one."""
    tokens: list[str] = []
    depth = 1
    for token in _TOKEN.finditer(text):
        depth += _DEPTH.get(token[0], 0)
        if depth == 0:
            return tokens, text[token.end() :]
        if not token["comment"]:
            tokens.append(token[0])
    return tokens, None


def _arguments(tokens: list[str], ids: Container[str]) -> tuple[dict[str, Any], list[str]]:
    """The arguments, and the ids that they refer to outside quotes."""
    pairs: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += _DEPTH.get(token, 0)
        if token == "," and depth == 0:
            pairs.append([])
        else:
            pairs[-1].append(token)
    args: dict[str, Any] = {}
    referred: list[str] = []
    for pair in filter(None, pairs):
        if pair[0] == "{" and len(pairs) == 1:
            return _value("the arguments", pair, ids, referred), referred
        if len(pair) < 3 or pair[1] not in ("=", ":"):
            raise ValueError(f"{' '.join(pair)[:40]!r} needs a name and a value; {_SHAPE}")
        name = pair[0].strip("\"'")
        if name in args:
            raise ValueError(f"the argument {name} is given twice")
        args[name] = _value(name, pair[2:], ids, referred)
    return args, referred


def _value(name: str, tokens: list[str], ids: Container[str], referred: list[str]) -> Any:
    pieces: list[str] = []
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        word, dot, column = token.removeprefix("#").partition(".")
        bare = node_id(word)
        if token[-1] in "\"'":
            pieces.append(json.dumps(_string(token)))
        elif token in "[]{}:" or _NUMBER.fullmatch(token):
            pieces.append(token)
        elif token == ",":
            pieces.append("" if following in ("]", "}") else token)
        elif token.lower() in _CONSTANTS:
            pieces.append(_CONSTANTS[token.lower()])
        elif following != ":" and (token[0] == "#" or _is_reference(token, bare, ids)):
            referred += [bare] * (bare != ITEM)
            pieces.append(json.dumps(f"#{bare}{dot}{column}"))
        else:
            pieces.append(json.dumps(token))
    try:
        return loose_json.strict(" ".join(pieces))
    except json.JSONDecodeError as error:
        raise ValueError(f"{name} is not one value; quote text, and part with commas") from error


def _is_reference(token: str, name: str, ids: Container[str]) -> bool:
    return name in ids or bool(NUMBERED.fullmatch(name)) or token.startswith(f"{ITEM}.")


def _string(token: str) -> str:
    quoted = token.removeprefix("r")
    width = 3 if quoted[:3] in ('"""', "'''") else 1
    inner = quoted[width:-width]
    return inner if quoted != token else loose_json.unescape(inner)


def _clauses(text: str) -> dict[str, str]:
    before, *parts = _CLAUSE.split(_COMMENT.sub("", text))
    if stray := before.strip(" \t`*,;.|"):
        raise ValueError(
            f"{stray[:40]!r} follows the call; only FOR_EACH, WHEN, UNLESS and AFTER may"
        )
    clauses: dict[str, str] = {}
    for written, value in zip(parts[::2], parts[1::2], strict=True):
        key = re.sub("[_ -]", "", written.lower())
        key = _CLAUSES.get(key, key)
        if key in clauses:
            raise ValueError(f"{written.upper()} is given twice")
        if "(" in value or not (ids_in(value) or key == "depends_on"):
            raise ValueError(f"{written.upper()} takes a reference such as #n1, nothing more")
        clauses[key] = value
    return clauses
