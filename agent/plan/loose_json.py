"""JSON as models write it."""

import json
import re
from typing import Any

import orjson

_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|(?<!\w)'(?:[^'\\]|\\.)*'""", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_BARE_REFERENCE = re.compile(
    rf"({_STRING.pattern})|(#\w+(?:\.\w+)?|\$\w+\.output[.\w]*)", re.DOTALL
)
_MORE_JSON = re.compile(r"""[\s,{]*["']\w+["']\s*:""")
_MAX_DEPTH = 20


def is_open(text: str) -> bool:
    """Whether more lines must follow before the brackets balance."""
    bare = _STRING.sub("", text)
    return bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]")


def loads(text: str) -> Any:
    """The value that `text` starts with. Raises ValueError where repair would be a guess."""
    text = _STRING.sub(_keep_backslashes, text.strip().strip("`"))
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text)
        if _MORE_JSON.match(text, end):
            raise ValueError("more follows its closing bracket")
    except json.JSONDecodeError as error:
        if '"' in _STRING.sub("", text):
            raise ValueError("a string is never closed") from error
        value = _repair(text)
        if not value:
            raise ValueError(error.msg.lower()) from error
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    return _storable(value)


def strict(text: str) -> Any:
    """The value that is the whole of `text`, within the same limits and with no repair."""
    try:
        return _storable(json.loads(text))
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def unescape(inner: str) -> str:
    """The text that stands between two quotes of either kind."""
    requoted = re.sub(r'(?s)\\.|"', lambda m: {'"': '\\"', "\\'": "'"}.get(m[0], m[0]), inner)
    return str(json.loads(_STRING.sub(_keep_backslashes, f'"{requoted}"'), strict=False))


def _keep_backslashes(string: re.Match[str]) -> str:
    r"""A string with `\d` or `\b` in it is a regex or a Windows path that was not escaped."""
    escapes = _ESCAPE.findall(string[0])
    if all(len(escape) > 1 or escape in "\"'\\/nrt" for escape in escapes):
        return string[0]
    return _ESCAPE.sub(
        lambda m: m[0] if m[1] in "\"'\\" or len(m[1]) > 1 else "\\" + m[0], string[0]
    )


def _repair(text: str) -> Any:
    import json_repair

    # Unquoted, a reference would be dropped as a comment.
    quoted = _BARE_REFERENCE.sub(lambda m: m[1] or f'"{m[2]}"', text)
    try:
        return json_repair.loads(quoted)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def _storable(value: Any) -> Any:
    if _depth(value) > _MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    try:
        return orjson.loads(orjson.dumps(value))
    except orjson.JSONEncodeError as error:
        raise ValueError(str(error).lower()) from error


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [
        child
        for item in level
        if isinstance(item, dict | list)
        for child in (item.values() if isinstance(item, dict) else item)
    ]:
        depth += 1
    return depth
