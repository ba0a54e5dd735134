"""The members of ZIP and tar archives."""

import io
import stat
import tarfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from dagrep.tools.formats.members import Packed
from dagrep.tools.formats.packed import DAMAGE
from dagrep.tools.formats.parts import UnreadableError

_ENCRYPTED, _NAMED_IN_UTF8 = 1, 0x800
_CUT_SHORT = "damaged or cut short"


def in_zip(data: bytes) -> Iterator[Packed]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise UnreadableError(_CUT_SHORT) from error
    for member in archive.infolist():
        name = member.filename
        if name.endswith(("/", "\\")):
            continue
        if not member.flag_bits & _NAMED_IN_UTF8:  # macOS writes UTF-8, and does not say so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        read = (
            None if stat.S_ISLNK(member.external_attr >> 16) else partial(_unzip, archive, member)
        )
        yield Packed(name, member.file_size, read, time.mktime((*member.date_time, 0, 0, -1)))


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.flag_bits & _ENCRYPTED:
        raise UnreadableError("encrypted")
    try:
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)
    except NotImplementedError as error:
        raise UnreadableError("packed by a method that is not read; unpack it") from error
    except (zipfile.BadZipFile, ValueError, *DAMAGE) as error:
        raise UnreadableError("damaged") from error


def in_tar(data: bytes) -> Iterator[Packed]:
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:", encoding="utf-8") as archive:
            for member in archive:
                if not member.isdir():
                    read = partial(_untar, archive, member) if member.isfile() else None
                    yield Packed(member.name, member.size, read, member.mtime)
            # tarfile takes a damaged header for the end, which is a block of zeros.
            if data[archive.offset : archive.offset + 512] != bytes(512):
                raise UnreadableError(_CUT_SHORT)
    except tarfile.TarError as error:
        raise UnreadableError(_CUT_SHORT) from error


def _untar(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    try:
        return stream.read() if (stream := archive.extractfile(member)) else b""
    except tarfile.TarError as error:
        raise UnreadableError(_CUT_SHORT) from error
