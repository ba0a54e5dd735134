"""Files packed with gzip, bzip2 or xz."""

import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from io import BufferedIOBase
from typing import IO

from dagrep.tools.formats.encodings import HEAD_BYTES
from dagrep.tools.formats.parts import TooLargeError, UnreadableError
from dagrep.tools.formats.recoding import CHUNK_BYTES, read_at

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)
_ENOUGH_TO_JUDGE = 1 << 20


def unpacked_head(descriptor: int, module: str) -> bytes:
    """As much of the start as can be unpacked."""
    head = b""
    with suppress(*DAMAGE), _opened(descriptor, module) as (_, stream):
        while len(head) < HEAD_BYTES and (piece := stream.read1(HEAD_BYTES - len(head))):
            head += piece
    return head


def unpacked(descriptor: int, module: str, max_bytes: int) -> Iterator[bytes]:
    """Raises TooLargeError, or UnreadableError after all that comes before the damage."""
    size, total = os.fstat(descriptor).st_size, 0
    # gzip ends with the unpacked size, but a file that was cut short ends with anything. So that
    # claim counts only if the rate so far bears it out.
    claim = read_at(descriptor, max(0, size - 4), 4) if module == "gzip" else b""
    suspect = max(size, int.from_bytes(claim, "little")) > max_bytes
    try:
        with _opened(descriptor, module) as (source, stream):
            while chunk := stream.read1(CHUNK_BYTES):
                total += len(chunk)
                can_judge = suspect and total > _ENOUGH_TO_JUDGE
                if (total * size // source.tell() if can_judge else total) > max_bytes:
                    raise TooLargeError
                yield chunk
    except DAMAGE as error:
        raise UnreadableError("damaged or cut short") from error


@contextmanager
def _opened(descriptor: int, module: str) -> Iterator[tuple[IO[bytes], BufferedIOBase]]:
    try:
        with open(descriptor, "rb", closefd=False) as source:
            source.seek(0)
            with import_module(module).open(source) as stream:
                yield source, stream
    finally:
        os.lseek(descriptor, 0, os.SEEK_SET)
