"""What a user's tool returned, as rows: plain values, tool messages, and MCP's content."""

import dataclasses
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

import orjson
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from pydantic import BaseModel

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import Note, doubt, gap, info
from dagrep.tools.core.result import Result, Row, value_text

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
_BLOCK_KEYS = {"type", "id", "text", "base64", "url", "mime_type", "annotations", "extras"}
# Fields that stand beside one page of a list: those that say that more follow, and the others.
_MORE = re.compile(r"(?i)has_?(more|next_?(page)?)|next_?(cursor|page|page_?token)?|incomplete.*")
_TOTAL = re.compile(r"(?i)count|total_?(count|results|items)?")
_NEST = re.compile(r"(?i)page_?info|pagination|paging|(response_?)?meta(data)?")
_PLACE = re.compile(
    r"(?i)cursor|limit|offset|page|per_?page|page_?size|previous|start_?at|max_?results"
    r"|ok|success|object"
)
_PAGING = (_MORE, _TOTAL, _NEST, _PLACE)


def as_result(returned: Any) -> Result:
    """A dict is a row, a list is rows, anything else is one row's text. Raises ToolError."""
    if isinstance(returned, ToolMessage):
        return _from_message(returned)
    if isinstance(returned, ToolOutputMixin):
        return _from_command(returned)
    if _are_blocks(returned):
        return _from_blocks(returned)
    return Result(_rows(returned))


def list_field(fields: Collection[str], lists: Collection[str]) -> str | None:
    """The field that holds the rows, if the object is only a wrapper around one of its `lists`.

    An issue with a list of labels is none, or `#node1.id` would give the labels' ids.
    """
    rest = [name for name in fields if not any(each.fullmatch(name) for each in _PAGING)]
    return rest[0] if len(rest) == 1 and rest[0] in lists else None


def _from_message(message: ToolMessage) -> Result:
    if message.status == "error":
        raise ToolError(" ".join(message.text.split())[:500] or "it failed, and did not say why")
    artifact, content = message.artifact, message.content
    # Where LangChain's MCP adapters put it.
    structured = artifact.get("structured_content") if isinstance(artifact, Mapping) else None
    if structured is not None:
        return _from_json(structured)
    if isinstance(content, str):
        return _from_json(content)
    return _from_blocks(content) if _are_blocks(content) else Result(_rows(content))


def _from_command(command: Any) -> Result:
    """LangGraph's Command, by which a tool replies and also changes the graph's state."""
    update = getattr(command, "update", None)
    changes = dict(update) if isinstance(update, Mapping) else {}
    replies = [each for each in changes.pop("messages", ()) if isinstance(each, ToolMessage)]
    result = _from_message(replies[-1]) if replies else Result()
    if changes or not replies or getattr(command, "goto", None):
        text = "the tool's Command was not applied: only its message is used"
        return result.noting(doubt("command", text))
    return result


def _are_blocks(value: Any) -> bool:
    def is_block(item: Any) -> bool:
        return (
            isinstance(item, dict)
            and item.get("type") in ("text", "image", "audio", "file")
            and item.keys() <= _BLOCK_KEYS
            and bool(item.keys() & {"text", "base64", "url"})
            and str(item.get("id") or "lc_").startswith("lc_")  # any other id is the user's data
        )

    return isinstance(value, list) and bool(value) and all(map(is_block, value))


def _from_blocks(blocks: list[Any]) -> Result:
    parts = [_from_json(block["text"]) for block in blocks if "text" in block]
    rows = [row for part in parts for row in part.rows]
    rows += [{"url": block["url"]} for block in blocks if "url" in block]
    notes = [note for part in parts for note in part.notes]
    if unread := [block.get("mime_type") or block["type"] for block in blocks if "base64" in block]:
        notes.append(gap("not_text", f"what is not text was left out: {', '.join(unread)}"))
    return Result(rows).noting(*notes)


def _from_json(value: Any) -> Result:
    if isinstance(value, dict) and value.keys() == {"result"}:  # how MCP wraps what is no object
        value = value["result"]
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return _from_json(json.loads(value))
        except (ValueError, RecursionError):
            pass
    if isinstance(value, dict):
        lists = [name for name, held in value.items() if isinstance(held, list)]
        failed = value.get("ok") is False or value.get("success") is False  # no rows is no answer
        if not failed and (name := list_field(value, lists)):
            beside = {key: held for key, held in value.items() if key != name}
            inner = Result(_rows(value[name]))
            if beside.keys().isdisjoint(
                inner.columns
            ):  # as an order's total and its items' are not
                return inner.noting(*_paging_notes(beside, len(inner.rows)))
    return Result([] if value is None else _rows(value))


def _paging_notes(fields: dict[str, Any], rows: int) -> list[Note]:
    for name, nest in list(fields.items()):
        if _NEST.fullmatch(name) and isinstance(nest, dict):
            fields = {key: held for key, held in fields.items() if key != name} | nest
    said = ", ".join(f"{name}: {value_text(value)}" for name, value in fields.items())
    if any(
        (_MORE.fullmatch(name) and value)
        or (_TOTAL.fullmatch(name) and isinstance(value, int) and value > rows)
        for name, value in fields.items()
    ):
        return [gap("one_page", f"these rows may be only one page ({said})")]
    return [info("beside_rows", f"beside the rows stood {said}")] if fields else []


def _rows(value: Any) -> list[Row]:
    return [_row(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _row(item: Any) -> Row:
    if isinstance(item, BaseMessage):
        item = item.text
    elif isinstance(item, BaseModel):
        item = item.model_dump()
    elif dataclasses.is_dataclass(item) and not isinstance(item, type):
        item = dataclasses.asdict(item)
    fields = item if isinstance(item, Mapping) else {"text": item}
    return {str(name): _cell(value) for name, value in fields.items()}


def _cell(value: Any) -> Any:
    """A scalar that a checkpoint can store."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    try:
        stored = orjson.loads(orjson.dumps(value, default=str, option=_OPTIONS))
    except orjson.JSONEncodeError:
        return str(value).encode(errors="replace").decode()
    return value_text(stored) if isinstance(stored, dict | list) else stored
