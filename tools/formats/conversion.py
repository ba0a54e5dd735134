"""Turning a file into its UTF-8 copy."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import IO

from dagrep.tools.call.call import Call
from dagrep.tools.core.humanize import first_few
from dagrep.tools.core.origin import Anchor
from dagrep.tools.formats import packed, parts
from dagrep.tools.formats.encodings import HEAD_BYTES
from dagrep.tools.formats.parts import Part, Remark, TooLargeError, UnreadableError
from dagrep.tools.formats.recoding import Recoder, chunks_of, read_at
from dagrep.tools.formats.registry import Format, format_of, unpacked_name
from dagrep.tools.formats.scans import Scans, can_recognise
from dagrep.tools.process.cached import About, parsed
from dagrep.tools.process.isolation import ParserError

_LABELS_IN_A_PROBLEM = 3
_PICTURE = ".ocr:frames"


@dataclass
class Facts:
    """Plain data about a file's text."""

    has_text: bool = True
    sections: list[tuple[int, str]] = field(default_factory=list)  # first line, and label
    wraps: dict[int, int] = field(default_factory=dict)  # a line, and where its paragraph goes on
    anchors: list[Anchor] = field(default_factory=list)
    remarks: dict[Remark, str] = field(default_factory=dict)  # and where each holds
    guess: str | None = None  # the encoding, if it had to be guessed
    is_damaged: bool = False
    binary: Format | None = None  # what the file is, if it is not read as text
    problem: str | None = None  # why some or all of its text was not read


# A temporary file for the caller to close, or None if the original serves or there is no text.
Copy = tuple[IO[bytes] | None, Facts]


def convert(call: Call, descriptor: int, path: str, format: Format, named: bool = False) -> Copy:
    """A function of the file's bytes, its name and `max_unpacked_mb`, unless the call is stopped.

    Scans are the exception: they are recognised if the file is `named`, or the cache has them.
    Raises OSError if the file cannot be read or the copy cannot be written.
    """
    if format.packer:
        return _unpack(call, descriptor, unpacked_name(path), format.packer, named)
    if format.text:
        file, facts = _extract(call, descriptor, path, format.text, named)
        # A notebook that does not parse, as after a merge conflict, is still text.
        if facts.has_text or not format.is_text or call.stopped():
            return file, facts
    if format.is_text:
        return _recode(call, descriptor, read_at(descriptor, 0, HEAD_BYTES))
    if format.is_picture and can_recognise():
        file, facts = _extract(call, descriptor, path, _PICTURE, named)
        if facts.has_text or facts.problem:
            return file, facts
    if format.refusal:
        return _refused(format.refusal)
    return None, Facts(has_text=False, binary=format)


def _refused(problem: str) -> Copy:
    return None, Facts(has_text=False, problem=problem)


def _recode(call: Call, descriptor: int, head: bytes) -> Copy:
    recoder = Recoder(descriptor, head, call.stopped)
    if not any(recoder.changed for _ in recoder) and not recoder.changed:
        return None, Facts()
    file = _written(recoder)
    return file, Facts(guess=recoder.guess, is_damaged=recoder.is_damaged)


def _unpack(call: Call, descriptor: int, inner_path: str, module: str, named: bool) -> Copy:
    format = format_of(inner_path, packed.unpacked_head(descriptor, module))
    if format.is_binary:
        return None, Facts(has_text=False, binary=replace(format, name=f"packed {format.name}"))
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
        file, facts = convert(call, inner.fileno(), inner_path, format, named)
        facts.problem = damage or facts.problem
        if file is None and facts.has_text:
            stack.pop_all()
            return inner, facts
        return file, facts


def _extract(call: Call, descriptor: int, path: str, reader: str, named: bool) -> Copy:
    max_bytes = call.limits.max_unpacked_mb << 20
    if os.fstat(descriptor).st_size > max_bytes:
        return _refused(parts.too_large(max_bytes))
    data = b"".join(chunks_of(descriptor, 0, call.stopped))
    scans = Scans(call, path, data, is_pdf=reader != _PICTURE, named=named)
    if reader == _PICTURE and not scans.has(0):
        return None, Facts(has_text=False)
    about = About("text", [path])
    with closing(
        parsed(call, about, parts.parse, data, reader=reader, max_bytes=max_bytes)
    ) as pieces:
        return _copied(scans.among(_parts(pieces)), max_bytes)


def _parts(pieces: Iterable[bytes]) -> Iterator[Part]:
    try:
        yield from (Part(*json.loads(piece)) for piece in pieces)
    except ParserError as error:
        yield Part(None, "", str(error))


def _copied(found: Iterable[Part], max_bytes: int) -> Copy:
    facts = Facts()
    problems: dict[str, list[str | None]] = defaultdict(list)
    remarks: dict[Remark, list[str | None]] = defaultdict(list)

    def texts() -> Iterable[bytes]:
        line, size, unfinished = 1, 0, 0
        for part in found:
            if (size := size + len(part.text)) > max_bytes:
                problems[parts.too_large(max_bytes)].append(None)
                return
            if part.problem:
                problems[part.problem].append(part.label)
            if part.remark:
                remarks[part.remark].append(part.label)
            if part.label and part.text:
                facts.sections.append((line, part.label))
            facts.anchors += [(at, sheet, row) for at, sheet, row in part.anchors]
            unfinished = _link(facts.wraps, part, line, unfinished)
            line += part.text.count("\n")
            yield part.text.encode(errors="replace")

    file = _written(texts())
    facts.remarks = {remark: _places(labels) for remark, labels in remarks.items()}
    located = (": ".join(filter(None, [_places(at), why])) for why, at in problems.items())
    facts.problem = "; ".join(located) or None
    if facts.problem and not file.tell():
        file.close()
        return _refused(facts.problem)
    return file, facts


def _link(wraps: dict[int, int], part: Part, first: int, unfinished: int) -> int:
    """Add the part's wraps. `unfinished`, and the result, is a line that waits for its next."""
    wrapping, asides = set(part.wraps), set(part.asides)
    for index in range(part.text.count("\n")) if wrapping or unfinished else ():
        if index not in asides:
            if unfinished:
                wraps[unfinished] = first + index
            unfinished = first + index if index in wrapping else 0
        elif index in wrapping:
            wraps[first + index] = first + index + 1
    return unfinished


def _places(labels: list[str | None]) -> str:
    places = [label for label in dict.fromkeys(labels) if label]
    return first_few(places, _LABELS_IN_A_PROBLEM) if places else ""


def _written(chunks: Iterable[bytes]) -> IO[bytes]:
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        file.writelines(chunks)
        file.flush()
        stack.pop_all()
        return file
