"""Runs parsers that may hang or crash in a child process, which a stop can end.

The child gets a file's bytes and may open none of the user's files, unless it is told of some.
Idle children are reused, and end when dagrep does.
"""

import atexit
import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from dagrep.tools.call.call import Call
from dagrep.tools.core.errors import ToolError
from dagrep.tools.process import landlock, worker

MAX_MEMORY = 4 << 30

# By what they may read besides.
_idle: defaultdict[Hashable, list[subprocess.Popen[bytes]]] = defaultdict(list)
_MOST_POOLS = 6


class Elsewhere(NamedTuple):
    """A function that only the child imports, and the paths that it may read."""

    module: str
    name: str
    readable: Sequence[str] = ()


class ParserError(ToolError):
    """The parser raised, crashed or was stopped. The message is the reason, without the file."""


def isolated(
    call: Call,
    parse: Callable[..., Iterable[bytes]] | Elsewhere,
    data: bytes,
    *,
    descriptors: Sequence[int] = (),
    memory: int = MAX_MEMORY,
    **options: Any,
) -> Generator[bytes, None, None]:
    """What `parse(data, **options)` yields. It is a module's function, and `options` are JSON.

    A child that may read the files of `descriptors`, or use more memory, serves this call alone.
    """
    there = parse if isinstance(parse, Elsewhere) else Elsewhere(parse.__module__, parse.__name__)
    # Landlock binds a child to the very folder, and not to whatever comes to have its name.
    pool = tuple((path, os.stat(path).st_ino) for path in there.readable if os.path.exists(path))
    is_special, reusable = bool(descriptors) or memory > MAX_MEMORY, False
    child = (
        _start(there.readable, descriptors, memory) if is_special else _take(pool, there.readable)
    )
    requests, replies = cast(IO[bytes], child.stdin), cast(IO[bytes], child.stdout)
    try:
        with call.stopping(child.kill):
            request = json.dumps([there.module, there.name, options])
            worker.send(requests, worker.PIECE, request.encode())
            worker.send(requests, worker.PIECE, data)
            while (frame := worker.receive(replies))[0] == worker.PIECE:
                yield frame[1]
        reusable = not (is_special or call.stopped())
    except (EOFError, OSError) as error:
        raise ParserError("time ran out" if call.stopped() else "its parser crashed") from error
    finally:
        if reusable and len(_idle[pool]) < (os.cpu_count() or 1):
            _idle[pool].append(child)
        else:
            _end(child)
    if frame[0] == worker.ERROR:
        raise ParserError(" ".join(frame[1].decode().split())[:200])


def start_early(prepare: Callable[[], object]) -> None:
    """Unless a child is idle, start one and have it call this module's function. Does not wait."""
    if _idle.get(()):
        return
    child, request = _start((), (), MAX_MEMORY), [prepare.__module__, prepare.__name__, {}]
    with suppress(OSError):  # it has ended, which `_take` will notice
        worker.send(cast(IO[bytes], child.stdin), worker.PREPARE, json.dumps(request).encode())
    _idle[()].append(child)


def limit_memory(child: subprocess.Popen[bytes], size: int) -> None:
    if sys.platform == "linux":
        import resource

        with suppress(OSError):  # it has already ended, or has a lower limit
            resource.prlimit(child.pid, resource.RLIMIT_DATA, (size, size))


def _take(pool: Hashable, readable: Sequence[str]) -> subprocess.Popen[bytes]:
    _idle[pool] = idle = _idle.pop(pool, [])  # now the last to have been used
    _end_idle(sparing=_MOST_POOLS)
    with suppress(IndexError):
        while (child := idle.pop()).poll() is not None:
            _end(child)
        return child
    return _start(readable, (), MAX_MEMORY)


def _start(
    readable: Sequence[str], descriptors: Sequence[int], memory: int
) -> subprocess.Popen[bytes]:
    # Not the current folder, whose files could pose as a parser.
    paths = [p for p in sys.path if os.path.isabs(p) and Path(p) != Path.cwd()]
    packages = [*sys.modules["dagrep"].__path__, *sys.modules["dagrep.tools"].__path__]
    kept = ("SYSTEMROOT", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "TZ")
    child = landlock.spawn(
        [sys.executable, "-P", "-B", "-m", worker.__name__],
        [sys.prefix, sys.base_prefix, *paths, *packages, *readable],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=_null(),
        pass_fds=descriptors,
        env={name: os.environ[name] for name in kept if name in os.environ}
        | {"PYTHONPATH": os.pathsep.join(paths)},
        start_new_session=True,  # Ctrl-C is for dagrep, which then stops the call
    )
    limit_memory(child, max(memory, MAX_MEMORY))
    return child


@cache
def _null() -> int:
    """Opened here, since the thread that starts a child may open nothing for writing."""
    return os.open(os.devnull, os.O_WRONLY)


def _end(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    with suppress(OSError), child:  # closes its pipes, and waits
        pass
    child.wait()


@atexit.register
def _end_idle(sparing: int = 0) -> None:
    for pool in list(_idle)[: -sparing or None]:
        idle = _idle.pop(pool, [])
        with suppress(IndexError):
            while True:
                _end(idle.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
