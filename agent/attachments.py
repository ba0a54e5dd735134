"""Files that came in the user's messages. They are sources for the rest of that conversation."""

import asyncio
import base64
import json
import mimetypes
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

from langchain_core.messages import BaseMessage, HumanMessage

from dagrep.agent.errors import SetupError
from dagrep.agent.settings import Settings
from dagrep.tools.formats.registry import format_of
from dagrep.tools.formats.scans import can_recognise
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.fs.secrets import SEARCHED_BYTES

# Where providers and chat pages put a block's fields, of which LangChain moves only some.
_NESTS = ("value", "file", "extras", "metadata", "source", "image_url")
_HEAD_BYTES = 8192


@dataclass(frozen=True)
class Attached:
    # With the files at its top.
    sandbox: Sandbox
    # In which a line of text stands for each file.
    messages: Sequence[BaseMessage]
    # About the files of the newest question.
    warnings: Sequence[str] = ()


class _Unusable(Exception):
    """Says why, as a clause."""


async def attach(sandbox: Sandbox, messages: Sequence[BaseMessage], settings: Settings) -> Attached:
    """The same messages give the same names, so that citations go on opening."""
    if all(next(_blocks(message), None) is None for message in messages):
        return Attached(sandbox, messages)
    return await asyncio.to_thread(_attach, sandbox, messages, settings.max_attachment_mb)


def _attach(sandbox: Sandbox, messages: Sequence[BaseMessage], max_mb: int) -> Attached:
    names: dict[tuple[str, bytes], str] = {}  # a client may send a file again with each question
    told: list[BaseMessage] = []
    warnings: list[str] = []
    for message in messages:
        lines = []
        if isinstance(message, HumanMessage):
            warnings = []
        for block in _blocks(message):
            name = _name(block)
            try:
                content = _content(block, max_mb)
                if (name, content) not in names:
                    _require_readable(name, content, sandbox)
                    sandbox = _with_file(sandbox, name, content)
                    names[name, content] = [*sandbox.roots.files][-1]
            except _Unusable as why:
                warnings.append(f"The attachment {_quoted(name)} was not used: {why}.")
                lines.append(f"[{warnings[-1]}]")
            else:
                lines.append(f"[Attached: the file {_quoted(names[name, content])}]")
        texts = [block for block in message.content_blocks if block["type"] == "text"]
        said = "\n".join([*(block["text"] for block in texts), *lines])
        told.append(message.model_copy(update={"content": said}) if lines else message)
    return Attached(sandbox, told, warnings)


def _blocks(message: BaseMessage) -> Iterator[dict[str, Any]]:
    if isinstance(message, HumanMessage) and not isinstance(message.content, str):
        for block in message.content_blocks:
            fields = _flat(block)
            if fields.get("type") not in ("text", "tool_result"):
                yield fields


def _flat(block: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(block)
    for nest in _NESTS:
        if isinstance(block.get(nest), Mapping):
            fields = fields | _flat(block[nest]) if nest == "value" else _flat(block[nest]) | fields
    return fields


def _text(block: dict[str, Any], *keys: str) -> str:
    return next((block[key] for key in keys if block.get(key) and isinstance(block[key], str)), "")


def _name(block: dict[str, Any]) -> str:
    written = _text(block, "filename", "name", "title").replace("\\", "/").rpartition("/")[2]
    name = "".join(filter(str.isprintable, written)).strip()[-200:] or "attachment"
    kind = _text(block, "mime_type", "mimeType", "media_type").partition(";")[0]
    return name if "." in name else name + (mimetypes.guess_extension(kind) or "")


def _content(block: dict[str, Any], max_mb: int) -> bytes:
    data = _text(block, "base64", "data", "file_data", "url")
    if isinstance(block.get("data"), bytes):
        content: bytes = block["data"]
    elif data.startswith("data:"):
        kind, _, rest = data.partition(",")
        content = _decoded(rest) if kind.endswith(";base64") else unquote_to_bytes(rest)
    elif data and data != block.get("url"):
        content = _decoded(data)
    elif data or block.get("file_id"):
        raise _Unusable("nothing is fetched from an address or a provider, so send it as base64")
    else:
        content = _text(block, "text").encode(errors="replace")
    if not content:
        raise _Unusable("it is empty")
    if len(content) > max_mb << 20:
        raise _Unusable(f"it is over {max_mb:,} MB (DAGREP_MAX_ATTACHMENT_MB)")
    return content


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        raise _Unusable("it is not valid base64") from error


def _require_readable(name: str, content: bytes, sandbox: Sandbox) -> None:
    format, secrets = format_of(name, content[:_HEAD_BYTES]), sandbox.secrets
    if secrets.withholds(name) or secrets.withholds_content(name, content[:SEARCHED_BYTES]):
        raise _Unusable("it looks like a secret, or its name is denied")
    if format.refusal:
        raise _Unusable(f"it is {format.refusal}")
    if format.is_binary and not (format.is_full or (format.is_picture and can_recognise())):
        raise _Unusable(f"no tool reads its format ({format.name})")


def _with_file(sandbox: Sandbox, name: str, content: bytes) -> Sandbox:
    try:
        return sandbox.with_files({name: content})
    except OSError as error:  # were it left out, later files might get other names
        raise SetupError(f"Cannot keep the attachment {_quoted(name)}: {error}.") from error


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
