"""Turning a file into its UTF-8 copy."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import IO

from dagrep.tools.call.call import Call
from dagrep.tools.core.humanize import first_few
from dagrep.tools.formats import packed, parts
from dagrep.tools.formats.encodings import HEAD_BYTES
from dagrep.tools.formats.parts import Part, TooLargeError, UnreadableError
from dagrep.tools.formats.recoding import Recoder, chunks_of, read_at
from dagrep.tools.formats.registry import Format, format_of, unpacked_name
from dagrep.tools.process.cached import About, parsed
from dagrep.tools.process.isolation import ParserError

_LABELS_IN_A_PROBLEM = 3


@dataclass
class Facts:
    """Plain data about a file's text."""

    has_text: bool = True
    sections: list[tuple[int, str]] = field(default_factory=list)  # first line, and label
    guess: str | None = None  # the encoding, if it had to be guessed
    is_damaged: bool = False
    binary: str | None = None  # what the file is, if it holds no text
    problem: str | None = None  # why some or all of its text was not read


# A temporary file for the caller to close, or None if the original serves or there is no text.
Copy = tuple[IO[bytes] | None, Facts]


def convert(call: Call, descriptor: int, path: str, format: Format) -> Copy:
    """A function of the file's bytes, its name and `max_unpacked_mb`, unless the call is stopped.

    Raises OSError if the file cannot be read or the copy cannot be written.
    """
    if format.packer:
        return _unpack(call, descriptor, unpacked_name(path), format.packer)
    if format.text:
        file, facts = _extract(call, descriptor, path, format.text)
        # A notebook that does not parse, as after a merge conflict, is still text.
        if facts.has_text or not format.is_text or call.stopped():
            return file, facts
    if format.is_text:
        return _recode(call, descriptor, read_at(descriptor, 0, HEAD_BYTES))
    if format.refusal:
        return _refused(format.refusal)
    hint = ", which table and sql read" if format.tables else ""
    return None, Facts(has_text=False, binary=format.name + hint)


def _refused(problem: str) -> Copy:
    return None, Facts(has_text=False, problem=problem)


def _recode(call: Call, descriptor: int, head: bytes) -> Copy:
    recoder = Recoder(descriptor, head, call.stopped)
    if not any(recoder.changed for _ in recoder) and not recoder.changed:
        return None, Facts()
    file = _written(recoder)
    return file, Facts(guess=recoder.guess, is_damaged=recoder.is_damaged)


def _unpack(call: Call, descriptor: int, inner_path: str, module: str) -> Copy:
    format = format_of(inner_path, packed.unpacked_head(descriptor, module))
    if format.is_binary:
        return None, Facts(has_text=False, binary=f"packed {format.name}")
    if format.packer:
        return _refused("packed twice; unpack it")
    max_bytes, damage = call.limits.max_unpacked_mb << 20, None
    with ExitStack() as stack:
        inner = stack.enter_context(tempfile.TemporaryFile())
        try:
            for chunk in packed.unpacked(descriptor, module, max_bytes):
                if call.stopped():
                    return _refused("time ran out")
                inner.write(chunk)
        except TooLargeError:
            return _refused(parts.too_large(max_bytes))
        except UnreadableError as error:
            damage = str(error)
        inner.flush()
        file, facts = convert(call, inner.fileno(), inner_path, format)
        facts.problem = damage or facts.problem
        if file is None and facts.has_text:
            stack.pop_all()
            return inner, facts
        return file, facts


def _extract(call: Call, descriptor: int, path: str, reader: str) -> Copy:
    max_bytes = call.limits.max_unpacked_mb << 20
    if os.fstat(descriptor).st_size > max_bytes:
        return _refused(parts.too_large(max_bytes))
    data = b"".join(chunks_of(descriptor, 0, call.stopped))
    sections: list[tuple[int, str]] = []
    problems: dict[str, list[str | None]] = defaultdict(list)

    def texts() -> Iterable[bytes]:
        line, size = 1, 0
        about = About("text", [path])
        pieces = parsed(call, about, parts.parse, data, reader=reader, max_bytes=max_bytes)
        try:
            with closing(pieces):
                for label, text, problem in (Part(*json.loads(piece)) for piece in pieces):
                    if (size := size + len(text)) > max_bytes:
                        problems[parts.too_large(max_bytes)].append(None)
                        return
                    if problem:
                        problems[problem].append(label)
                    if label and text:
                        sections.append((line, label))
                    line += text.count("\n")
                    yield text.encode(errors="replace")
        except ParserError as error:
            problems[str(error)].append(None)

    file = _written(texts())
    problem = "; ".join(_located(*item) for item in problems.items()) or None
    if problem and not file.tell():
        file.close()
        return _refused(problem)
    return file, Facts(sections=sections, problem=problem)


def _located(problem: str, labels: list[str | None]) -> str:
    places = [label for label in labels if label]
    return f"{first_few(places, _LABELS_IN_A_PROBLEM)}: {problem}" if places else problem


def _written(chunks: Iterable[bytes]) -> IO[bytes]:
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        file.writelines(chunks)
        file.flush()
        stack.pop_all()
        return file
