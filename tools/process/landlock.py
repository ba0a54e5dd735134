"""A second wall: child processes that Linux itself keeps from reading elsewhere, or writing."""

import ctypes
import os
import stat
import struct
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
Paths = Iterable[str | os.PathLike[str]]

# Programs, their libraries and time zones, and the number of cores.
_SYSTEM = (
    *("/usr", "/bin", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache", "/etc/localtime"),
    *("/dev/null", "/dev/urandom", "/sys/devices/system/cpu", "/sys/fs/cgroup"),
)

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER = 1, 2, 4, 8
# How many kinds of file access each version of Landlock knows.
_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}
_NEWEST_FILE_RIGHTS = 16
_TCP_VERSION, _BIND_AND_CONNECT = 4, 3


@cache
def version() -> int:
    """0 where the system has no Landlock."""
    return max(0, _call(_CREATE_RULESET, None, 0, _ASK_VERSION)) if sys.platform == "linux" else 0


def spawn(command: Sequence[str], readable: Paths, **options: Any) -> subprocess.Popen[bytes]:
    """`Popen`, for a child that can read only `readable`, the system and its `pass_fds`."""
    return confined(
        lambda: subprocess.Popen(command, **options),
        [command[0], *readable],
        descriptors=options.get("pass_fds", ()),
    )


def confined(
    work: Callable[[], T], readable: Paths, writable: Paths = (), descriptors: Iterable[int] = ()
) -> T:
    """Do the work where it, and each process that it starts, can reach only these files."""
    if not version():
        return work()

    def restricted() -> T:
        _restrict([*_SYSTEM, *readable], writable, descriptors)
        return work()

    # Landlock binds a thread and its children for good, so this thread is used for nothing else.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(restricted).result()


def _restrict(readable: Paths, writable: Paths, descriptors: Iterable[int]) -> None:
    files = (1 << _FILE_RIGHTS.get(version(), _NEWEST_FILE_RIGHTS)) - 1
    handled = struct.pack("=QQ", files, _BIND_AND_CONNECT if version() >= _TCP_VERSION else 0)
    ruleset = _checked(_call(_CREATE_RULESET, handled, len(handled), 0))
    try:
        for paths, more in ((readable, 0), (writable, files)):
            for path in paths:
                with suppress(OSError):  # not every system has every path
                    descriptor = os.open(path, os.O_PATH)
                    _allow(ruleset, descriptor, more)
                    os.close(descriptor)
        for descriptor in descriptors:
            _allow(ruleset, descriptor)
        _checked(_libc().prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))))
        _checked(_call(_RESTRICT_SELF, ruleset, 0))
    finally:
        os.close(ruleset)


def _allow(ruleset: int, descriptor: int, more: int = 0) -> None:
    is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
    rights = _EXECUTE | _READ_FILE | (_READ_FOLDER | more if is_folder else _WRITE_FILE & more)
    # This fails for a pipe or a file in memory, which need no rule.
    _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)


def _call(*arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(word) if isinstance(word, int) else word for word in arguments)
    return int(_libc().syscall(*words))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


def in_memory_file() -> int:
    """The only kind that a confined child can make. conda-forge's Python has no os.memfd_create."""
    if (descriptor := int(_libc().memfd_create(b"dagrep", 1))) < 0:  # 1 is MFD_CLOEXEC
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
