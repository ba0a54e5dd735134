"""The child's side of `isolation`: it reads requests, and answers each with a run of frames."""

import json
import os
import struct
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import IO

PIECE, END, ERROR, PREPARE = range(4)
_HEADER = struct.Struct("<BQ")


def send(pipe: IO[bytes], kind: int, data: bytes = b"") -> None:
    pipe.write(_HEADER.pack(kind, len(data)))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[int, bytes]:
    """Raises EOFError if the other side is gone."""
    header = pipe.read(_HEADER.size)
    if len(header) == _HEADER.size:
        kind, size = _HEADER.unpack(header)
        if len(data := pipe.read(size)) == size:
            return kind, data
    raise EOFError


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    while True:
        kind, request = receive(requests)
        module, name, options = json.loads(request)
        if kind == PREPARE:  # it has no answer, and a real request will meet any error again
            with suppress(Exception):
                getattr(import_module(module), name)()
            continue
        data = receive(requests)[1]
        try:
            for piece in getattr(import_module(module), name)(data, **options):
                send(replies, PIECE, piece)
        except BaseException as error:  # a parser may raise anything, a Rust panic included
            reason = "it needs too much memory" if isinstance(error, MemoryError) else str(error)
            send(replies, ERROR, (reason or type(error).__name__).encode(errors="replace"))
        else:
            send(replies, END)
        del data  # or an idle child would hold the last file


def _end_with(parent: int) -> None:
    """A parser that hangs reads no more requests, so it would not notice that dagrep was killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def main() -> None:
    own_output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that what a parser prints is not taken for a frame
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    serve(sys.stdin.buffer, own_output)


if __name__ == "__main__":
    main()
