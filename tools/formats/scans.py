"""When the text in scanned pages and pictures is recognised. It takes many seconds a page."""

import hashlib
import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec

from dagrep.tools.call.call import Call
from dagrep.tools.formats.parts import Part
from dagrep.tools.formats.registry import function
from dagrep.tools.process.cached import About, is_kept, parsed
from dagrep.tools.process.isolation import ParserError

_READER = ".ocr:recognise"
# One page uses every core, so pages take turns. A call that waits is not timed meanwhile.
_turn = threading.Lock()
_waiting: list[Call] = []


@cache
def can_recognise() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def advice() -> str:
    if can_recognise():
        return "name the file itself, or run `dagrep cache warm`"
    return "install the extra `ocr`: pip install '.[ocr]' in dagrep's clone"


class Scans:
    """Of one file. Unless it is `named`, only the pages that the cache has are recognised."""

    def __init__(self, call: Call, path: str, data: bytes, *, is_pdf: bool, named: bool) -> None:
        self._call = call
        self._about = About("text", [path])
        self._data = data
        self._is_pdf = is_pdf
        self._named = named
        self._digest = ""

    def has(self, page: int) -> bool:
        """Whether that page would be recognised."""
        return can_recognise() and (self._named or self._is_kept(page))

    def _is_kept(self, page: int) -> bool:
        self._digest = self._digest or hashlib.sha256(self._data).hexdigest()
        return is_kept(self._call, function(_READER), self._digest, page=page, is_pdf=self._is_pdf)

    def among(self, parts: Iterable[Part]) -> Iterator[Part]:
        """The parts, with what is recognised in place of those that are scans."""
        if can_recognise():
            parts = list(parts)  # to know how many scans there are
        total = sum(part.scan is not None for part in parts) if can_recognise() else 0
        done = 0
        for part in parts:
            if part.scan is None:
                yield part
            elif not self.has(part.scan):
                yield part._replace(problem=f"{part.problem}; to recognise it, {advice()}")
            else:
                self._call.advance(done, total)
                yield self._recognised(part, part.scan)
                self._call.advance(done := done + 1, total)

    def _recognised(self, part: Part, page: int) -> Part:
        options = {"page": page, "is_pdf": self._is_pdf}
        try:
            with nullcontext() if self._is_kept(page) else _in_turn(self._call):
                [piece] = parsed(self._call, self._about, function(_READER), self._data, **options)
        except ParserError as error:
            return part._replace(problem=str(error))
        found = Part(*json.loads(piece))
        return found if found.text else part._replace(problem=found.problem)


@contextmanager
def _in_turn(call: Call) -> Iterator[None]:
    _waiting.append(call)
    try:
        while not call.stopped():
            if _turn.acquire(timeout=0.1):
                break
        else:
            raise ParserError("time ran out")
    finally:
        _waiting.remove(call)
    try:
        call.advance()
        yield
    finally:
        for other in list(_waiting):
            other.advance()
        _turn.release()
